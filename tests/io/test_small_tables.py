"""The lists that go with an analysis, as people save them."""

import numpy as np
import pytest

import omicmr
from omicmr.data.intervals import Interval
from omicmr.io.genes import read_genes
from omicmr.io.instrument_list import read_instruments
from omicmr.io.ld_matrix import read_ld_matrix


def saved(folder, name, text):
    (folder / name).write_bytes(text if isinstance(text, bytes) else text.encode())
    return folder / name


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("g.bed", "\ufefftrack name=genes\r\nchr19\t99\t200\tAPOE\r\n\r\n"),
        ("g.csv", "Gene name,Chromosome/scaffold name,Gene start (bp),Gene end (bp)\nAPOE,19,100,200\n"),
    ],
)
def test_genes(tmp_path, name, text):
    assert read_genes(saved(tmp_path, name, text)).find("apoe") == Interval("19", 100, 200)


@pytest.mark.parametrize(
    ("text", "message"),
    [(b"1 5 9 A\n1 1,000,000 2,000,000 B\n", "1,000,000"), (b"1 5 9 \xe9\n", "not UTF-8")],
)
def test_an_unreadable_gene_is_not_passed_over(tmp_path, text, message):
    with pytest.raises(omicmr.InputError, match=message):
        read_genes(saved(tmp_path, "g.bed", text))


def test_an_empty_column_of_instruments_is_refused(tmp_path):
    with pytest.raises(omicmr.InputError, match="lists no variant"):
        read_instruments(saved(tmp_path, "t", "variant,beta\n,0.1\n,0.2\n"))


@pytest.mark.parametrize("text", ["SNP,RS2,RS1\nrs1,0.5,1\nrs2,1,0.5\n", "rs1 rs2\nrs1 1 0.5\nrs2 0.5 1\n"])
def test_ld_with_a_header_in_another_case_or_from_r(tmp_path, text):
    matrix = read_ld_matrix(saved(tmp_path, "t", text))
    assert (matrix.variants["variant"].to_list(), matrix.r.tolist()) == (["rs1", "rs2"], [[1, 0.5], [0.5, 1]])


def test_calibrate_takes_an_outcome_in_any_letter_case(tmp_path):
    path = saved(tmp_path, "t", "exposure,outcome,p_raw\na,LDL,0.1\nb,ldl,0.2\n")
    np.testing.assert_allclose(omicmr.calibrate(path, a=1, b=1).estimates.p_bonferroni, [0.2, 0.4])
