import bz2
import gzip
import lzma

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pysam
import pytest

from omicmr import InputError, Result
from omicmr.io import delimited
from omicmr.io.column_types import as_neg_log10
from omicmr.io.tables import find_column, numbers, open_table, read_table, read_whole

CLEAN = "id\tname\tx\n001\tLDL\t0.5\n002\tHDL\t-1e-3\n003\tNA\tNA\n"
FORMS = {
    "clean": CLEAN,
    "commas": CLEAN.replace("\t", ","),
    "semicolons with decimal commas": CLEAN.replace("\t", ";").replace(".", ","),
    "padded with spaces": " id  name   x \n001   LDL  0.5\n002   HDL -1e-3  \n003    NA   NA\n",
    "spaces in the header only": CLEAN.replace("\t", " ", 2),
    "padded cells": CLEAN.replace("\t", " \t\u00a0"),
    "windows": "\ufeff" + CLEAN.replace("\n", "\r\n"),
    "old mac": CLEAN.replace("\n", "\r"),
    "no last line end": CLEAN.rstrip(),
    "title": "Table 1: some results\n\n" + CLEAN,
    "title from a spreadsheet": "Table 1\t\t\n\t\t\n" + CLEAN + "\t\t\n",
    "comments": "## made today\n#" + CLEAN.replace("002", "# a remark\n002"),
    "joined files": CLEAN.replace("002", "id\tname\tx\n002"),
    "quoted": '"id","name","x"\n"001","LDL","0.5"\n"002","HDL",-1e-3\n"003",,#N/A\n',
    "row names from R": '"id" "name" "x"\n"1" "001" "LDL" 0.5\n"2" "002" "HDL" -1e-3\n"3" "003" NA NA\n',
    "words as row names": '"id" "name" "x"\n"a" "001" "LDL" 0.5\n"b" "002" "HDL" -1e-3\n"c" "003" NA NA\n',
    "a column as bare row names": "id name x\nLDL 001 LDL 0.5\nHDL 002 HDL -1e-3\nNA 003 NA NA\n",
    "a separator after each row": "id,name,x\n001,LDL,0.5,\n002,HDL,-1e-3,\n003,NA,NA,\n",
    "unicode minus": CLEAN.replace("-1", "−1"),
}


def assert_is_clean(table):
    assert table["id", "name"].rows() == [("001", "LDL"), ("002", "HDL"), ("003", None)]
    np.testing.assert_array_equal(numbers(table, "x", "t"), [0.5, -1e-3, np.nan])


@pytest.mark.parametrize("form", FORMS)
def test_files_as_people_save_them(tmp_path, form):
    (tmp_path / "t").write_bytes(FORMS[form].encode())
    assert_is_clean(read_table(tmp_path / "t", "test"))


@pytest.mark.parametrize(
    "compress",
    [
        gzip.compress,
        lambda text: (
            gzip.compress(text[:20]) + gzip.compress(text[20:]) + gzip.compress(b"")
        ),  # As bgzip does.
        lambda text: pa.compress(text, "zstd", asbytes=True),
        bz2.compress,
        lambda text: bz2.compress(text, 1),
        lzma.compress,
    ],
)
def test_compression_is_known_by_content_and_truncation_is_refused(tmp_path, compress):
    path = tmp_path / "t.txt"
    path.write_bytes(compress(CLEAN.encode()))
    assert_is_clean(read_table(path, "test"))
    path.write_bytes(path.read_bytes()[:-6])
    with pytest.raises(InputError, match="cut short"):
        read_table(path, "test")


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "is empty"),
        (b"id\tx\n", "no rows"),
        (CLEAN.encode()[:-4], "line 4, has 2 fields"),
        (CLEAN.replace("HDL", "HDL\textra").encode(), "line 3, has 4 fields"),
        (CLEAN.replace("0.5", '"two\nlines"').encode(), "line 2, opens a quote"),
        (b"id x\na 1 2\nb 3 4\n", "2 names in its header and 3 fields .* row.names = FALSE"),
        (b"x;n\n0,5;17.477\n", "the point may mark thousands"),
        (CLEAN.encode("utf-16"), "not UTF-8"),
        (CLEAN.replace("name", "x").encode(), "more than one column named x"),
        (b"PK\x03\x04", "spreadsheet"),
        (b"PAR1 and no more", "cut short"),
    ],
)
def test_bad_files_are_refused_with_the_cause(tmp_path, content, message):
    (tmp_path / "t").write_bytes(content)
    with pytest.raises(InputError, match=message):
        read_table(tmp_path / "t", "test")


def test_a_missing_file_and_a_folder_are_refused(tmp_path):
    for path in (tmp_path / "absent", tmp_path):
        with pytest.raises(InputError, match="Cannot read"):
            read_table(path, "test")


@pytest.mark.parametrize("cell", ["1,234", "12%", "0.5 mg"])
def test_an_unclear_number_is_refused_with_its_place(cell):
    with pytest.raises(InputError, match=rf"t, row 2 \(b\): x is '{cell}'"):
        numbers(pl.DataFrame({"id": ["a", "b"], "x": ["1", cell]}), "x", "t")


def test_lines_are_counted_across_blocks(tmp_path, monkeypatch):
    monkeypatch.setattr(delimited, "BLOCK_BYTES", 16)
    monkeypatch.setattr(delimited, "_BYTES_A_COLUMN", 0)
    (tmp_path / "t").write_text(
        "## a long remark above the table\n" * 3 + "id x\n" + "a 1\n\n" * 50 + "b one\n"
    )
    with pytest.raises(InputError, match="line 105: x is 'one'"):
        list(delimited.TextTable(tmp_path / "t").batches({"x": "number"}))


def test_our_own_output_reads_back(tmp_path):
    names = ["=SUM(A1)", "-x", "'+y", "5' UTR", 'a "b"\tc']
    Result({"t": pd.DataFrame({"@name": names, "x": -1.5})}).save(tmp_path)
    assert read_table(tmp_path / "t.tsv", "test")["@name"].to_list() == names


def test_dataframes_and_parquet(tmp_path):
    frame = pd.DataFrame({"name": ["LDL ", "HDL", None], "x": [0.5, "-1e-3", None]}, ["001", "002", "003"])
    assert_is_clean(read_table(frame.rename_axis("id"), "test"))
    frame.astype({"x": float}).rename_axis("id").reset_index().to_parquet(tmp_path / "t")
    assert_is_clean(read_table(tmp_path / "t", "test"))


def test_columns_are_found_in_any_case():
    table = pl.DataFrame({"Effect Allele": [1], "p": [1], "P": [1]})
    assert [find_column(table, name) for name in ("effect_allele", "P", "q")] == ["Effect Allele", "P", None]


def test_p_values_of_any_exponent():
    cells = pl.Series(["0.01", "2.5E-1000", "4.9e-324", "0", "<1e-16", "<0.001", None, "-0.1"])
    expected = [2, 1000 - np.log10(2.5), 324 - np.log10(4.9), np.inf, np.inf, np.nan, np.nan, -1]
    np.testing.assert_allclose(as_neg_log10(cells, str).to_numpy(), expected, rtol=1e-14)


def test_zstd_from_pzstd_and_with_the_longest_window(tmp_path):
    raw_block = (len(CLEAN) << 3 | 1).to_bytes(3, "little") + CLEAN.encode()
    frame = b"\x28\xb5\x2f\xfd\x00" + bytes([21 << 3]) + raw_block
    (tmp_path / "t").write_bytes(b"\x50\x2a\x4d\x18\x04\x00\x00\x00" + bytes(4) + frame)
    assert_is_clean(read_table(tmp_path / "t", "test"))


def test_bgzip_without_its_last_block_is_cut_short(tmp_path):
    (tmp_path / "t").write_text(CLEAN)
    pysam.tabix_compress(str(tmp_path / "t"), str(path := tmp_path / "t.gz"))
    assert_is_clean(read_table(path, "test"))
    path.write_bytes(path.read_bytes()[:-28])
    with pytest.raises(InputError, match="cut short"):
        read_table(path, "test")


@pytest.mark.parametrize("above", ["", "a\tb\n" + "1\t2\n" * 5000], ids=["header", "row"])
@pytest.mark.parametrize("separator", "\t ")
def test_a_line_of_millions_of_fields_is_refused_unsplit(tmp_path, above, separator):
    (tmp_path / "t").write_text(above + f"1{separator}" * 3_000_000 + "\n")
    with pytest.raises(InputError, match="over 1,000,000 fields"):
        read_table(tmp_path / "t", "test")


def test_polars_frames_and_thousands_of_columns(tmp_path):
    assert_is_clean(read_table(pl.read_csv(CLEAN.encode(), separator="\t", infer_schema=False), "test"))
    wide = pl.DataFrame(np.arange(4004.0).reshape(2, -1))
    wide.write_parquet(tmp_path / "t")
    for source in (wide, wide.to_pandas(), tmp_path / "t"):
        assert read_whole(open_table(source, "test"), dict.fromkeys(wide.columns, "number")).equals(wide)
