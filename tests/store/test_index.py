import json
import shutil
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import polars as pl
import pyarrow.parquet as pq
import pytest

import omicmr
from omicmr.commands.designs.transcriptome import OUTCOME_STATS, SUMSTATS
from omicmr.io.sumstats import DatasetReader
from omicmr.store import building
from tests.studies import WINDOW


@pytest.fixture(scope="module")
def gene_files(study, tmp_path_factory):
    folder = tmp_path_factory.mktemp("genes")
    for gene, rows in study.stats.groupby("trait"):
        rows.drop(columns="trait").to_csv(folder / f"{gene}.tsv", sep="\t", index=False)
    return sorted(folder.iterdir())


@pytest.fixture
def store(gene_files, tmp_path):
    omicmr.index(gene_files[:4], out=tmp_path / "store")
    return tmp_path / "store"


@pytest.fixture
def parsed(monkeypatch):
    """The names of the datasets that this process reads."""
    read, names = DatasetReader.read, []
    monkeypatch.setattr(DatasetReader, "read", lambda self, one: names.append(one.name) or read(self, one))
    return names


def rows_of(sources):
    return omicmr.convert(sources).sumstats.sort_values(["trait", "pos", "variant"], ignore_index=True)


def assert_same_rows(found, expected):
    pd.testing.assert_frame_equal(rows_of(found), rows_of(expected), rtol=3e-6, atol=0)


def contents(folder):
    return {
        path: path.read_bytes() for path in folder.rglob("*") if path.is_file() and "lock" not in path.name
    }


@pytest.mark.parametrize("command", ["cis", "coloc", "link", "cojo", "clump", "harmonise"])
def test_a_store_gives_the_files_results_to_single_precision(command, study, tmp_path):
    files = [study.folder / SUMSTATS, study.folder / OUTCOME_STATS]
    stores = [tmp_path / "exposures", tmp_path / "outcomes"]
    for file, store in zip(files, stores, strict=True):
        omicmr.index(file, out=store)
    where = {"reference": study.reference, "genes": study.genes, "window": WINDOW}

    def run(exposures, outcomes):
        pair = {"exposure_stats": exposures, "outcome_stats": outcomes}
        if command == "link":
            return study.link(exposure_stats=exposures)
        if command == "harmonise":
            return omicmr.harmonise(**pair, reference=study.reference, outcome="outcome", exposures="GENE02")
        extra = {"cis": pair | where | {"methods": ["ivw", "abf"]}, "coloc": pair}
        return getattr(omicmr, command)(**extra.get(command, {"sumstats": exposures} | where))

    found, expected = run(*stores), run(*files)
    for name, table in expected.tables.items():
        # A p-value of 1e-100 moves 500 times as far as its z-score.
        pd.testing.assert_frame_equal(found.tables[name], table, rtol=1e-4, atol=1e-9)


def test_rows_come_back_with_strong_p_values_missing_cells_and_faults(study, tmp_path):
    rows = study.stats.head(900).copy()
    rows["neg_log10_p"] = (rows.beta / rows.se) ** 2 / (2 * np.log(10)) + 0.3
    rows.loc[::7, "eaf"], rows.loc[::11, "n"], rows.loc[5, "se"] = np.nan, np.nan, -1
    rows.loc[8, ["chrom", "pos"]] = None
    omicmr.index(rows, out=tmp_path / "store")
    found, expected = rows_of(tmp_path / "store"), rows_of(rows)
    is_weak = expected.neg_log10_p < 2
    pd.testing.assert_frame_equal(found[~is_weak], expected[~is_weak], rtol=5e-6, atol=0)
    pd.testing.assert_frame_equal(
        *(t.drop(columns="neg_log10_p") for t in (found, expected)), rtol=5e-6, atol=0
    )
    pd.testing.assert_frame_equal(omicmr.convert(tmp_path / "store").dropped, omicmr.convert(rows).dropped)


def test_traits_that_share_variants_take_under_8_bytes_a_row_and_other_tools_can_read_them(study, tmp_path):
    base, random = pl.from_pandas(study.stats.drop_duplicates("variant")), np.random.default_rng(0)
    rows = base.drop("trait").join(pl.DataFrame({"trait": [f"t{i:03}" for i in range(150)]}), how="cross")
    noise = random.normal(size=(3, rows.height))
    rows = rows.with_columns(
        beta=pl.col("se") * noise[0],
        se=pl.col("se") * (1 + noise[1] / 1000),
        eaf=(pl.col("eaf") * (1 + noise[2] / 3000)).clip(0, 1),
    )
    omicmr.index(rows, out=tmp_path / "store")
    assert sum(map(len, contents(tmp_path / "store").values())) <= 8 * rows.height
    (segment,) = (tmp_path / "store").glob("segment-*")
    stored, sites = (pl.read_parquet(segment / f"{kind}-00000.parquet") for kind in ("rows", "sites"))
    first = stored.filter(series=0)
    expected = rows.filter(trait="t000").sort("pos")
    np.testing.assert_allclose(first["se_ratio"] * sites["se"][first["site"]], expected["se"], rtol=1e-6)


def test_a_store_is_extended_and_reads_no_file_twice(store, gene_files, parsed):
    before = contents(next(store.glob("segment-*")))
    result = omicmr.index(gene_files[:6], out=store)
    assert parsed == ["GENE05", "GENE06"]
    assert result.traits.trait.tolist() == [file.stem for file in gene_files[:6]]
    assert before.items() <= contents(store).items()
    assert_same_rows(store, gene_files[:6])


def test_a_changed_file_or_other_settings_never_join_the_store(store, gene_files, tmp_path):
    before, changed = contents(store), tmp_path / gene_files[0].name
    changed.write_bytes(gene_files[5].read_bytes())
    with pytest.raises(omicmr.InputError, match="holds GENE01 from"):
        omicmr.index(changed, out=store)
    with pytest.raises(omicmr.InputError, match="other settings"):
        omicmr.index(gene_files[0], out=store, columns="eaf=")
    with pytest.raises(omicmr.InputError, match="absent"):
        omicmr.index(tmp_path / "absent.tsv", out=store)
    assert contents(store) == before


KILLED_IN_THE_THIRD_SEGMENT = """
import os, signal, sys, omicmr
from omicmr.store import building
write, written = building.write_segment, []
def write_and_die(*arguments):
    written.append(write(*arguments))
    return written[-1] if len(written) < 3 else os.kill(os.getpid(), signal.SIGKILL)
building.write_segment, building.SEGMENT_FILES = write_and_die, 2
omicmr.index(sys.argv[2:], out=sys.argv[1])
"""


def test_a_killed_build_leaves_the_old_store_and_resumes(store, gene_files, parsed):
    killed = subprocess.run([sys.executable, "-c", KILLED_IN_THE_THIRD_SEGMENT, store, *gene_files])
    assert killed.returncode == -signal.SIGKILL
    assert set(rows_of(store).trait) == {file.stem for file in gene_files[:4]}
    omicmr.index(gene_files, out=store)
    assert sorted(parsed) == [file.stem for file in gene_files[8:]]
    assert len(list(store.glob("segment-*"))) == 4
    assert_same_rows(store, gene_files)


def test_a_bad_file_stops_a_first_build_which_is_refused_until_it_is_finished(
    gene_files, tmp_path, monkeypatch
):
    monkeypatch.setattr(building, "SEGMENT_FILES", 2)
    (bad := tmp_path / "bad.tsv").write_text("nothing\tuseful\n1\t2\n")
    with pytest.raises(omicmr.InputError, match=r"bad.tsv"):
        omicmr.index([*gene_files[:2], bad], out=tmp_path / "store")
    with pytest.raises(omicmr.InputError, match="never finished"):
        rows_of(tmp_path / "store")
    omicmr.index(gene_files[2:4], out=tmp_path / "store")
    assert_same_rows(tmp_path / "store", gene_files[2:4])


def test_readers_see_a_whole_store_while_it_is_extended(store, gene_files):
    with ThreadPoolExecutor(1) as pool:
        extending, seen = pool.submit(omicmr.index, gene_files, out=store), set()
        while not extending.done():
            seen.add(rows_of(store).trait.nunique())
    assert extending.result().traits.trait.nunique() == 12
    assert seen <= {4, 12}


@pytest.mark.parametrize(
    "name", ["store.json", "files.json", "stretches.parquet", "sites-00000.parquet", "rows-*"]
)
@pytest.mark.parametrize("harm", ["cut", "flipped", "footer", "removed"])
def test_a_damaged_store_is_refused_with_its_file(store, name, harm):
    (path,) = store.rglob(name)
    content = bytearray(path.read_bytes())
    if harm == "removed":
        path.unlink()
    else:
        content[len(content) // 3 if harm == "flipped" else -40] ^= 1
        path.write_bytes(content[:-50] if harm == "cut" else content)
    with pytest.raises(omicmr.InputError, match=f"damaged.*{path.name}"):
        rows_of(store)


def test_a_newer_store_is_refused(store):
    record = json.loads((store / "store.json").read_text())
    (store / "store.json").write_text(json.dumps(record | {"format_version": 3}))
    with pytest.raises(omicmr.InputError, match="newer omicmr"):
        rows_of(store)


@pytest.mark.parametrize("name", ["notes.txt", "store.json", "segment-0123456789abcdef"])
def test_a_folder_with_files_of_others_is_left_alone(gene_files, tmp_path, name):
    (tmp_path / name).write_text("{}")
    with pytest.raises(omicmr.InputError, match="not a store"):
        omicmr.index(gene_files[0], out=tmp_path)
    assert contents(tmp_path) == {tmp_path / name: b"{}"}


def test_a_cut_keeps_a_genes_own_window_and_an_outcomes_every_window(study, tmp_path):
    genes, gene = study.genes.iloc[[0, 5]], study.genes.iloc[0]
    rows = study.stats.drop_duplicates("variant")
    both = pd.concat([rows.assign(trait=gene.gene), rows.assign(trait="disease")])
    omicmr.index(both, out=tmp_path / "store", genes=genes, window=10_000)
    kept = rows_of(tmp_path / "store").groupby("trait").variant.agg(set)
    near = [set(rows.variant[rows.pos.between(g.start - 10_000, g.end + 10_000)]) for g in genes.itertuples()]
    assert kept.to_dict() == {gene.gene: near[0], "disease": near[0] | near[1]}
    with pytest.raises(omicmr.InputError, match="every_gene"):
        omicmr.coloc(exposure_stats=study.stats, outcome_stats=tmp_path / "store", genes=genes, window=10_000)


def test_rows_with_only_ids_are_found_with_or_without_a_reference(study, tmp_path):
    rows, where = study.stats.drop(columns=["chrom", "pos"]), {"genes": study.genes, "window": WINDOW}
    expected = omicmr.cojo(sumstats=study.stats, reference=study.reference, **where).instruments
    for name, reference in (("bare", None), ("placed", study.reference)):
        omicmr.index(rows, out=tmp_path / name, reference=reference)
        found = omicmr.cojo(sumstats=tmp_path / name, reference=study.reference, **where).instruments
        pd.testing.assert_frame_equal(found, expected, rtol=1e-4)


def test_values_beyond_single_precision_are_refused(study, tmp_path):
    with pytest.raises(omicmr.InputError, match="cannot hold"):
        omicmr.index(study.stats.eval("beta = beta * 1e-45").eval("se = se * 1e-45"), out=tmp_path / "store")


def test_the_command_line_builds_a_store(gene_files, tmp_path, cli):
    assert "rows of 2 traits" in cli("index", *gene_files[:2], "--out", tmp_path / "store").output


def test_a_store_remembers_who_was_in_the_study_that_made_it(study, tmp_path):
    omicmr.assoc(genotypes=study.cohort, phenotype=study.phenotype, region="1:1-9000", out=tmp_path / "a")
    omicmr.index(tmp_path / "a", out=tmp_path / "store")
    with pytest.raises(omicmr.InputError, match="people of the outcome cohort"):
        study.link(exposure_stats=tmp_path / "store", genes=None)


def test_every_layouts_sample_comes_back_from_a_store(shared, tmp_path):
    samples = shared / "formats/samples"
    names = pd.read_csv(samples / "expected.tsv", sep="\t").file.unique()
    assert len(names) > 15
    for name in names:
        omicmr.index(samples / name, out=tmp_path / name, sample_size=1000)
        found, expected = (
            omicmr.convert(source, sample_size=1000).sumstats.drop(columns="neg_log10_p")
            for source in (tmp_path / name, samples / name)
        )
        found, expected = (
            t.sort_values(["trait", "variant", "beta"], ignore_index=True) for t in (found, expected)
        )
        pd.testing.assert_frame_equal(found, expected, rtol=5e-6, atol=0, obj=name)


def test_genes_far_from_every_row_leave_a_store_that_says_so(study, gene_files, tmp_path):
    result = omicmr.index(gene_files[0], out=tmp_path / "store", genes=study.genes.assign(chrom="7"))
    assert result.traits.n_rows.tolist() == [0]
    assert any("outside the genes' windows" in note for note in result.notes)
    with pytest.raises(omicmr.InputError, match="no row near"):
        omicmr.coloc(exposure_stats=tmp_path / "store", outcome_stats=study.stats)


def test_equal_values_stay_equal_whatever_the_other_traits_have_there(study, tmp_path):
    rows, random = study.stats.drop_duplicates("variant"), np.random.default_rng(0)
    first = rows.assign(
        trait="a", se=random.lognormal(size=len(rows)), eaf=random.uniform(0, 0.37, len(rows))
    )
    tied = [rows.assign(trait=f"b{n}", se=random.lognormal(), eaf=random.uniform(0, 0.3)) for n in range(30)]
    omicmr.index(pd.concat([first, *tied]), out=tmp_path / "store")
    stored = rows_of(tmp_path / "store").query("trait != 'a'")
    assert (stored.groupby("trait")[["se", "eaf"]].nunique() == 1).all(axis=None)


def test_a_released_store_is_read_scanned_and_extended(shared, tmp_path):
    folder = shared / "released/store-v1"
    for name, total in (("proteins", 58_091.46), ("diseases", 11_000.03)):
        rows = omicmr.convert(folder / name).sumstats
        assert (len(rows), (rows.beta / rows.se).abs().sum()) == (9000, pytest.approx(total, abs=0.01))
    stats = {"exposure_stats": folder / "proteins", "outcome_stats": folder / "diseases"}
    found = omicmr.cis(**stats, genes=folder / "genes.tsv", methods="wald", window=250_000)
    assert (found.estimates.status == "ok").sum() > 60
    store = shutil.copytree(folder / "proteins", tmp_path / "store", copy_function=shutil.copyfile)
    store.chmod(0o755)
    assert len(omicmr.index(rows.assign(trait="new")[:100], out=store).traits) == 31


@pytest.mark.parametrize("name", ["sites-00000.parquet", "rows-00000.parquet"])
def test_a_changed_header_of_a_page_is_refused_or_changes_nothing(store, name):
    """No checksum covers these headers."""
    (path,), expected = store.rglob(name), rows_of(store)
    whole, group, n_refused = path.read_bytes(), pq.read_metadata(path).row_group(0), 0
    columns = [group.column(number) for number in range(group.num_columns)]
    starts = [at for one in columns for at in (one.dictionary_page_offset, one.data_page_offset) if at]
    places = [(start + at, 1 << bit) for start in starts for at in range(32) for bit in range(8)]
    for at, mask in np.random.default_rng(1).permutation(places)[:100].tolist():
        path.write_bytes(whole[:at] + bytes([whole[at] ^ mask]) + whole[at + 1 :])
        try:
            pd.testing.assert_frame_equal(rows_of(store), expected)
        except omicmr.InputError as error:
            assert "damaged" in str(error)
            n_refused += 1
    assert n_refused > 20
