import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

from omicmr import InputError
from omicmr.harmonisation import AlignmentRules, align, check_file
from omicmr.io.sumstats import stream_sumstats
from tests.harmonisation.studies import OTHER_STRAND, changed, panel, shuffled, some, study, swapped

ONE_STRAND = AlignmentRules(one_strand=True)
# Where TwoSampleMR's own behaviour is a fault: whether we keep the variant.
DIFFERENCES = {"same_frequency_mismatch": False, "indel_complement": False, "indel_reverse_complement": True}


def aligned(rows, target):
    return align(rows, target, check_file(rows, target))


def site(*records):
    """Records at one position, each "id effect other eaf beta"."""
    cells = [[None if word == "NA" else word for word in record.split()] for record in records]
    rows = pl.DataFrame(cells, ["variant", "effect_allele", "other_allele", "eaf", "beta"], orient="row")
    rows = rows.cast({"other_allele": pl.String, "eaf": pl.Float64, "beta": pl.Float64})
    return rows.with_columns(chrom=pl.lit("1"), pos=pl.lit(5, pl.Int64))


def test_agrees_with_twosamplemr(shared):
    folder = shared / "oracles/harmonise"
    (exposure,), (outcome,) = (stream_sumstats(folder / f"{name}.tsv") for name in ("exposure", "outcome"))
    exposure = exposure.rows
    alignment = aligned(outcome.rows, exposure)
    expected = pl.read_csv(folder / "expected_action2.tsv", separator="\t", null_values="NA")
    kept = {row["variant"]: row for row in alignment.kept.iter_rows(named=True)}
    theirs = set(expected.filter("keep")["variant"])
    assert {name: name in kept for name in theirs ^ set(kept)} == DIFFERENCES
    assert {*alignment.dropped["variant"], *outcome.dropped["variant"]} >= set(expected["variant"]) - set(
        kept
    )
    for row in expected.filter("keep", pl.col("variant").is_in(list(kept))).iter_rows(named=True):
        ours = kept[row["variant"]]
        # In one case they turn the exposure, where we turn the outcome.
        turn = exposure["beta"][ours["target_row"]] / row["exposure_beta"]
        eaf = row["outcome_eaf"] if turn > 0 else 1 - row["outcome_eaf"]
        assert (ours["beta"], ours["eaf"]) == pytest.approx((turn * row["outcome_beta"], eaf), abs=1e-12)


@pytest.mark.parametrize("seed", range(5))
@pytest.mark.parametrize("flipped_share", [0, 0.3, 1])
@pytest.mark.parametrize("unknown", [[], ["chrom", "pos"]])
def test_swaps_strands_and_order_change_nothing(seed, flipped_share, unknown):
    target = panel(seed=seed)
    rows = pl.concat([study(target, "x", 1), study(target, "y", 2)])
    disguised = swapped(changed(rows, some(rows, seed, flipped_share), OTHER_STRAND), some(rows, seed + 9))
    result = aligned(shuffled(disguised, seed).drop(unknown), target)
    assert result.dropped.is_empty()
    assert_frame_equal(result.kept.sort("trait", "target_row")[rows.columns], rows, rel_tol=1e-12)


def test_the_result_does_not_depend_on_the_cut():
    target = panel()
    rows = swapped(study(target), some(target, 1))
    rows = pl.concat([rows, rows[:20], study(target[10:40], seed=3)]).sort("pos")
    verdict = check_file(rows, target)
    whole = align(rows, target[5:], verdict)
    left = pl.col("pos") < target["pos"][25]
    parts = [align(rows.filter(side), target[5:].filter(side), verdict) for side in (left, ~left)]
    assert_frame_equal(
        pl.concat(part.kept for part in parts).drop("target_row"), whole.kept.drop("target_row")
    )
    assert_frame_equal(pl.concat(part.dropped for part in parts), whole.dropped)
    counts = dict(whole.dropped["reason"].value_counts().rows())
    assert counts == {"absent from the reference": 10, "repeated with different values": 70}
    assert whole.kept.height == 400 - 5 - 30


def test_panels_align_to_each_other():
    target, turned = panel(), some(panel(), 3)
    kept = aligned(swapped(target, turned).drop("eaf").reverse(), target).kept.reverse()
    assert kept["target_row"].to_list() == list(range(400))
    assert (kept["sign"] < 0).equals(turned)


@pytest.mark.parametrize(
    ("rows", "target", "expected"),
    [
        (["a T A .1 1", "a G A .2 2"], ["b A G .8 0", "c A T .9 0"], [(1, -1), (0, -2)]),  # Three alleles.
        (["a TA T .1 1", "b T TA .6 2"], ["c TA T .4 0", "d TA T .1 0"], [(1, 1), (0, -2)]),  # In and out.
        (["a TA T NA 1"], ["b TA T NA 0", "a T TA NA 0"], [(1, -1)]),
        (["a TA T NA 1", "b T TA NA 2"], ["b TA T NA 0"], [(0, -2)]),
        (["a TA T NA 1"], ["b TA T NA 0", "c T TA NA 0"], "matches several variants"),
        (["a A G .2 1", "b G A .8 -1"], ["c A G .2 0"], [(0, 1)]),  # One result under two ids.
        (["rs7 TG T .003 1"], ["rs1 T TG .88 0"], "another indel"),  # An insertion and a deletion.
        (["1:5 TG T .003 1"], ["1:5 TG T .12 0"], "another indel"),
        (["rs7 TG T NA 1"], ["rs1 T TG NA 0"], "another indel"),
        (["rs7 TG T .11 1"], ["rs1 T TG .88 0"], [(0, -1)]),  # Merged ids.
        (["rs1 TG T .01 1"], ["rs1 T TG .88 0"], [(0, -1)]),
        (["a - CA NA 1"], ["b TCA T NA 0"], [(0, -1)]),
        (["a - CA NA 1"], ["b TC T NA 0"], "alleles differ"),
        (["a D R NA 1"], ["b TC T NA 0"], [(0, -1)]),
        (["a A T .5 1"], ["a T A .5 0"], [(0, -1)]),
        (["a G NA NA 1"], ["a A G .2 0"], [(0, -1)]),
        (["a A G .399 1"], ["a A G .2 0"], [(0, 1)]),
        (["a A G .6 1"], ["a A G .4 0"], "frequency differs"),
    ],
)
def test_one_site(rows, target, expected):
    result = align(site(*rows), site(*target), ONE_STRAND)
    if isinstance(expected, str):
        assert result.kept.is_empty()
        assert expected in result.dropped["reason"][0]
    else:
        assert result.kept["target_row", "beta"].rows() == expected


def test_an_id_at_another_position_is_named_as_such():
    rows = study(panel())
    rows = changed(rows, rows["variant"].is_in(["rs3", "rs4"]), pos=pl.col("pos") + 1, variant=pl.lit("rs3"))
    assert (
        aligned(rows, panel()).dropped["reason"].to_list()
        == ["its id is at another position in the reference"] * 2
    )


def test_a_declared_strand_keeps_palindromes_unless_the_letters_belie_it():
    target = panel(8).drop("eaf")
    rows = study(panel(8)).drop("eaf")
    assert aligned(rows, target).kept.height < 8
    assert (
        align(rows, target, check_file(rows, target, forward_strand=True)).kept["beta"].equals(rows["beta"])
    )
    with pytest.raises(InputError, match="not on one strand"):
        check_file(rows.with_columns(OTHER_STRAND), target, forward_strand=True)


def test_standardised_effects_become_per_allele():
    target = panel()
    rows = study(target).with_columns(unit=pl.lit("genotype_sd"), eaf=None)
    kept, eaf = aligned(rows, target).kept, target["eaf"].to_numpy()
    np.testing.assert_allclose(
        kept["beta", "se"], rows["beta", "se"] / pl.Series(np.sqrt(2 * eaf * (1 - eaf)))
    )
    assert set(kept["unit"]) == {"allele"}
    assert set(aligned(rows, target.drop("eaf")).kept["unit"]) == {"genotype_sd"}


def test_no_rows_and_no_targets():
    rows = study(panel())
    assert align(rows[:0], panel(), ONE_STRAND).kept.columns[-2:] == ["target_row", "sign"]
    assert align(rows, panel()[:0], AlignmentRules()).dropped.height == 400
