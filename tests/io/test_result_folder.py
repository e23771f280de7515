import json
import shutil

import numpy as np
import pandas as pd
import polars as pl
import pytest

import omicmr


@pytest.fixture
def saved(tmp_path):
    table = pd.DataFrame({"beta": np.arange(40) + 0.5, "se": np.arange(40) + 0.25})
    omicmr.Result({"estimates": table}).save(tmp_path / "result")
    return tmp_path / "result"


def with_record(folder, **changes):
    record = json.loads((folder / "run.json").read_text()) | changes
    (folder / "run.json").write_text(json.dumps({k: v for k, v in record.items() if v is not None}))


def test_tables_come_back_to_the_bit_and_formulas_stay_text(tmp_path):
    names = ["=1+1", "+A", "-2", "@x", "'=quoted", "'plain", "007", "NA", 'tab\t"and" quote', "-"]
    values = np.random.default_rng(0).normal(size=10) * 1e-300
    table = pd.DataFrame({"exposure": names, "=beta": values, "count": range(10), "flag": values > 0})
    table["gapped"] = pd.array([None, *range(9)], "Int64")
    omicmr.Result({"estimates": table, "empty": table[:0]}, ["A note."], {"a": np.float64(2)}).save(tmp_path)
    lines = (tmp_path / "estimates.tsv").read_text().splitlines()
    assert [line.split("\t")[0] for line in lines[1:5]] == ["'=1+1", "'+A", "'-2", "'@x"]
    assert "\t'=beta\t" in lines[0]
    loaded = omicmr.load(tmp_path)
    pd.testing.assert_frame_equal(loaded.estimates, table, check_exact=True)
    assert (loaded.empty.shape, loaded.notes, loaded.details) == ((0, 5), ["A note."], {"a": 2})


def test_a_streamed_table_is_written_as_a_held_one_and_outlives_its_source(tmp_path):
    table = pl.DataFrame(
        {"exposure": ["=A", "B"], "p": [np.nan, 0.5], "n": pl.Series([1, None], dtype=pl.UInt8)}
    )
    table.write_ipc(source := tmp_path / "part.arrow")
    result = omicmr.Result({"held": table, "streamed": pl.scan_ipc(source)})
    result.save(tmp_path)
    source.unlink()
    for name in result.tables:
        assert (tmp_path / f"{name}.tsv").read_text() == "exposure\tp\tn\n'=A\t\t1\nB\t0.5\t\n"
    pd.testing.assert_frame_equal(result.streamed, omicmr.load(tmp_path).held)


def test_a_change_to_a_table_is_saved(tmp_path):
    result = omicmr.Result({"estimates": pl.DataFrame({"p": [0.5]})})
    result.estimates["mine"] = 3
    result.save(tmp_path)
    assert omicmr.load(tmp_path).estimates.mine.tolist() == [3]


def test_a_new_result_replaces_the_old_tables_and_no_other_file(tmp_path):
    table = pd.DataFrame({"x": [1]})
    (tmp_path / "mine.tsv").write_text("kept")
    omicmr.Result({"old": table}).save(tmp_path)
    omicmr.Result({"new": table}).save(tmp_path)
    assert sorted(path.name for path in tmp_path.glob("*.tsv")) == ["mine.tsv", "new.tsv"]
    with pytest.raises(omicmr.InputError, match=r"mine\.tsv was not written by omicmr"):
        omicmr.Result({"mine": table}).save(tmp_path)
    assert (tmp_path / "mine.tsv").read_text() == "kept"
    with pytest.raises(omicmr.InputError, match="cannot be named"):
        omicmr.Result({"../mine": table}).save(tmp_path)


def test_a_newer_or_absent_folder_is_refused(tmp_path):
    with pytest.raises(omicmr.InputError, match="not a whole result folder"):
        omicmr.load(tmp_path)
    (tmp_path / "run.json").write_text(json.dumps({"format_version": 99}))
    with pytest.raises(omicmr.InputError, match="newer omicmr"):
        omicmr.load(tmp_path)


@pytest.mark.parametrize(
    ("damage", "cause"),
    [
        (lambda text: text.replace("beta\tse", "se\tbeta"), "the columns of estimates.tsv"),
        (lambda text: "".join(text.splitlines(keepends=True)[:21]), "has 20 rows, and was written with 40"),
        (lambda text: text[:-2], "cut short"),
        (lambda text: text + "1\t2\n", "has 41 rows"),
        (lambda text: text.replace("0.5", "half"), "not a whole result folder"),
        (lambda text: "", "not a whole result folder"),
    ],
)
def test_a_damaged_table_is_refused(saved, damage, cause):
    path = saved / "estimates.tsv"
    path.write_text(damage(path.read_text()))
    with pytest.raises(omicmr.InputError, match=cause):
        omicmr.load(saved)


@pytest.mark.parametrize(
    "change",
    [{"format_version": "1"}, {"tables": []}, {"notes": None}, {"rows": None}, {"settings": 3}]
    + [{"tables": {"estimates": kinds}} for kinds in ([], {"beta": "complex"}, {"beta": []})],
)
def test_a_damaged_record_is_refused(saved, change):
    with_record(saved, **change)
    with pytest.raises(omicmr.InputError, match=r"run\.json"):
        omicmr.load(saved)


def test_loading_stays_inside_the_folder(saved):
    outside = shutil.move(saved / "estimates.tsv", saved.parent / "outside.tsv")
    (saved / "estimates.tsv").symlink_to(outside)
    with pytest.raises(omicmr.InputError, match="outside it"):
        omicmr.load(saved)
    for name in ("../outside", str(saved.parent / "outside")):
        with_record(saved, tables={name: {"beta": "float", "se": "float"}})
        with pytest.raises(omicmr.InputError, match="not a table's name"):
            omicmr.load(saved)
