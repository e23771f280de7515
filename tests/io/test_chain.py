import numpy as np
import polars as pl
import pytest

from omicmr import InputError
from omicmr.data.intervals import Interval
from omicmr.io.chain import read_chain

# Bases 101-110 and 113-120 move up by 1000, and the two between are lost. 201-210 turn over, onto chromosome 2.
# 306-310 are in two blocks. The last chain repeats the first, as Ensembl's files do.
CHAIN = """\
chain 9 chr1 1000 + 100 120 chr1 5000 + 1100 1118 1
10 2 0
8

chain 9 chr1 1000 + 200 210 chr2 500 - 0 10 2
10

chain 9 chr1 1000 + 300 310 chr1 5000 + 300 310 3
10

chain 9 chr1 1000 + 305 315 chr1 5000 + 4000 4010 4
10

chain 9 1 1000 + 100 120 1 5000 + 1100 1118 1
10\t2\t0
8
"""


@pytest.fixture
def chain(tmp_path):
    (tmp_path / "a.chain").write_text(CHAIN)
    return read_chain(tmp_path / "a.chain")


def variants(*records):
    schema = {"chrom": pl.String, "pos": pl.Int64, "effect_allele": pl.String, "other_allele": pl.String}
    return pl.DataFrame(records, schema, orient="row")


@pytest.mark.parametrize(
    ("variant", "expected"),
    [
        (("1", 101, "A", "G"), ("1", 1101, "A", "G")),
        (("1", 120, "A", "G"), ("1", 1118, "A", "G")),
        # The other build lacks the deleted bases, and so calls the same two alleles an insertion.
        (("1", 110, "T", "TGG"), ("1", 1110, "T", "TGG")),
        (("1", 201, "A", "C"), ("2", 500, "T", "G")),
        (("1", 201, "A", None), ("2", 500, "T", None)),
        (("1", 203, "AC", "GG"), ("2", 497, "GT", "CC")),
        (("1", 312, "A", "G"), ("1", 4007, "A", "G")),
        (("1", 203, "A", "AT"), "opposite strands"),
        (("1", 203, "I", "D"), "opposite strands"),
        (("1", 100, "A", "G"), "absent"),
        (("1", 111, "A", "G"), "absent"),
        (("7", 101, "A", "G"), "absent"),
        (("1", 306, "A", "G"), "several places"),
        (("1", None, "A", "G"), "no position"),
    ],
)
def test_each_kind_of_variant(chain, variant, expected):
    *lifted, reason = chain.lift(variants(variant)).row(0)
    if isinstance(expected, str):
        assert lifted[:2] == [None, None]
        assert expected in reason
    else:
        assert (tuple(lifted), reason) == (expected, None)
        assert chain.inverse().lift(variants(expected)).row(0)[:4] == variant


def test_intervals_move_with_most_of_their_bases(chain):
    assert chain.lift_interval(Interval("1", 105, 203)) == Interval("1", 1105, 1118)
    assert chain.lift_interval(Interval("1", 202, 205)) == Interval("2", 496, 499)
    assert chain.lift_interval(Interval("1", 111, 112)) is None
    assert chain.lift_interval(Interval("1")) == Interval("1")
    assert chain.lift(variants()).is_empty()


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (CHAIN[:-2], "cut short"),
        ("", "not a chain"),
        ("gene chrom\nA 1\n", "not a chain"),
        (CHAIN[:30], "not a chain"),
    ],
)
def test_a_bad_file_is_refused(tmp_path, text, cause):
    (tmp_path / "a").write_text(text)
    with pytest.raises(InputError, match=cause):
        read_chain(tmp_path / "a")


def test_positions_equal_crossmaps(shared):
    """The expected places are from CrossMap 0.7.4. The first two are on the minus strand."""
    chain = read_chain(shared / "data/chains/GRCh37_to_GRCh38.chain.gz")
    assert (chain.source, chain.target) == ("GRCh37", "GRCh38")
    places = [("22", 16124469), ("15", 23074476), ("11", 48620801), ("12", 62520437), ("22", 9064471)]
    lifted = chain.lift(variants(*((*place, "A", "C") for place in places)))
    assert lifted["pos"].to_list() == [15853494, 22798592, 48599249, 62126656, None]
    assert lifted["effect_allele"].to_list() == list("TTAAA")
    rows = variants(*(("2", int(pos), "A", "C") for pos in np.linspace(1e6, 8e7, 1000)))
    back = read_chain(shared / "data/chains/GRCh38_to_GRCh37.chain.gz").lift(chain.lift(rows))
    assert (back["pos"] == rows["pos"]).sum() == back["pos"].count() > 990
