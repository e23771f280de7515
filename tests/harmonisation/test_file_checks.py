import polars as pl
import pytest

from omicmr import InputError
from omicmr.harmonisation import align, check_file, file_checks
from tests.harmonisation.studies import OTHER_STRAND, PALINDROMIC, changed, panel, some, study, swapped

TARGET = panel()
ROWS = study(TARGET)
AS_MAF = pl.min_horizontal("eaf", 1 - pl.col("eaf"))
RENAMED = "other_" + pl.col("variant")


def test_strands():
    assert check_file(ROWS, TARGET).one_strand
    assert not check_file(ROWS[:5], TARGET).one_strand
    assert not check_file(changed(ROWS, some(ROWS, 1, 0.05), OTHER_STRAND), TARGET).one_strand


def test_palindromes_left_on_the_other_strand_are_noticed():
    rows = changed(ROWS, ROWS.select(PALINDROMIC).to_series() & some(ROWS, 1), OTHER_STRAND)
    assert align(rows, TARGET, check_file(rows, TARGET)).kept["beta"].equals(ROWS["beta"])


def test_a_column_of_mafs_is_read_as_such():
    rows = swapped(ROWS, some(ROWS, 1)).with_columns(eaf=AS_MAF)
    verdict = check_file(rows, TARGET)
    kept = align(rows, TARGET, verdict).kept
    assert verdict.minor_frequencies == "rows"
    assert kept["beta"].equals(ROWS["beta"])
    assert kept["eaf"].to_list() == pytest.approx(ROWS["eaf"].to_list())
    assert check_file(ROWS, rows).minor_frequencies == "target"


def test_mafs_settle_no_palindrome():
    rows = changed(ROWS, some(ROWS, 1), OTHER_STRAND).with_columns(eaf=AS_MAF)
    assert (
        align(rows, TARGET, check_file(rows, TARGET)).kept["beta"].equals(ROWS.filter(~PALINDROMIC)["beta"])
    )


def test_minor_effect_alleles_are_not_taken_for_mafs():
    rows = swapped(ROWS, ROWS["eaf"] > 0.5)
    assert check_file(rows, TARGET).minor_frequencies is None
    # A few wrong frequencies are those rows' fault, and not a sign of MAFs.
    rows = changed(rows, some(ROWS, 1, 0.03), effect_allele="other_allele", other_allele="effect_allele")
    assert check_file(rows, TARGET).minor_frequencies is None


def test_wrong_frequencies_are_not_blamed_on_a_trait_of_minor_effect_alleles():
    rows = changed(ROWS, some(ROWS, 1, 0.1), eaf=1 - pl.col("eaf"))
    assert check_file(rows, swapped(ROWS, ROWS["eaf"] > 0.5)).minor_frequencies is None


def test_a_minority_of_wrong_frequencies_is_dropped():
    wrong = some(ROWS, 1, 0.1)
    rows = changed(ROWS, wrong, eaf=1 - pl.col("eaf"))
    assert (
        align(rows, TARGET, check_file(rows, TARGET)).dropped["variant"].equals(ROWS.filter(wrong)["variant"])
    )


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        (ROWS.with_columns(pl.col("pos") + 12_345), "different genome builds: rs.* .columns. pos="),
        (ROWS.with_columns(eaf=1 - pl.col("eaf")), "inverted"),
        (ROWS.with_columns(pl.col("eaf").shuffle(1)), "differ by 0.2 or more"),
        (ROWS.with_columns(variant=RENAMED, chrom=pl.lit("3")), "share no variant.*other_rs0 at 3:"),
        (
            ROWS.with_columns(effect_allele=pl.lit("1"), other_allele=pl.lit("2")),
            "alleles of .* differ at 400",
        ),
        (ROWS.with_columns(effect_allele=None), "needs effect alleles"),
        (pl.concat([ROWS, study(TARGET, seed=5)]), "repeats most of its variants"),
    ],
)
def test_a_file_that_is_wrong_as_a_whole_is_refused(rows, message):
    with pytest.raises(InputError, match=message):
        check_file(rows, TARGET)


@pytest.mark.parametrize("spacing", [3, 30, 150])
@pytest.mark.parametrize("seed", range(5))
def test_a_wrong_build_is_found_without_shared_ids(spacing, seed):
    target = panel(2000, seed, spacing)
    rows = study(target).with_columns(variant=RENAMED)
    assert check_file(rows, target).match_by == "position"
    with pytest.raises(InputError, match="build"):
        check_file(rows.with_columns(pl.col("pos") + 777), target)


def test_an_analysis_without_signs_needs_no_alleles():
    rows = swapped(ROWS, some(ROWS, 1)).drop("effect_allele", "other_allele")
    assert align(rows, TARGET, check_file(rows, TARGET, need_alleles=False)).kept.height == 400


def test_a_long_file_is_thinned_without_losing_a_small_overlap(monkeypatch):
    monkeypatch.setattr(file_checks, "_SURVEYED_ROWS", 100)
    target = panel(20_000)
    assert check_file(study(target), target[:40]).one_strand
    with pytest.raises(InputError, match="build"):
        check_file(study(target).with_columns(pl.col("pos") + 1), target[:400])
