"""Flips rows to a target's effect alleles, or says why it cannot."""

from collections.abc import Callable
from dataclasses import replace
from enum import IntEnum
from functools import cached_property

import numpy as np
import polars as pl
from numpy.typing import NDArray

from omicmr.base.types import Bools, Floats, Ints
from omicmr.data.variant_index import id_keys
from omicmr.harmonisation.alleles import Relation
from omicmr.harmonisation.matching import Pairs, Target, find_pairs, with_variant_columns
from omicmr.harmonisation.rules import (
    AMBIGUOUS_FREQUENCIES,
    FREQUENCY_TOLERANCE,
    STRAND_UNKNOWN,
    AlignmentRules,
)
from omicmr.io.sumstats import dropped_rows
from omicmr.io.sumstats.long_table import per_allele

# Values this close are one number, as written by two programs or flipped twice.
_ROUNDING = 1e-9
# Minor frequencies this many times apart, and by this much, are not those of one indel.
_INDEL_RATIO, _INDEL_GAP = 5, 0.02
# Indexing the ids of a larger target costs more than the better reason is worth.
_MAX_INDEXED_IDS = 2_000_000
_RS_ID = r"^(?i:rs)\d+$"


class Fate(IntEnum):
    KEPT = 0
    COLLAPSED = 1
    ABSENT = 2
    ALLELES_DIFFER = 3
    NO_ALLELES = 4
    SEVERAL_MATCHES = 5
    PALINDROME_NO_FREQUENCY = 6
    PALINDROME_NEAR_HALF = 7
    ONE_ALLELE = 8
    FREQUENCY_DIFFERS = 9
    CONTRADICTED = 10
    OTHER_RECORD = 11
    OTHER_INDEL = 12
    OTHER_POSITION = 13


REPEATS = [int(Fate.CONTRADICTED), int(Fate.OTHER_RECORD)]
REASONS = {
    Fate.ABSENT: "absent from {}",
    Fate.ALLELES_DIFFER: "alleles differ from those in {}",
    Fate.NO_ALLELES: "no effect allele to compare with {}",
    Fate.SEVERAL_MATCHES: "matches several variants of {}",
    Fate.PALINDROME_NO_FREQUENCY: "palindromic, with no frequency to tell the strand",
    Fate.PALINDROME_NEAR_HALF: "palindromic, with a frequency too near 0.5 to tell the strand",
    Fate.ONE_ALLELE: "only one allele is known, and nothing confirms the strand",
    Fate.FREQUENCY_DIFFERS: f"frequency differs from that in {{}} by {FREQUENCY_TOLERANCE} or more",
    Fate.CONTRADICTED: "repeated with different values",
    Fate.OTHER_RECORD: "another row is a closer match to the same variant of {}",
    Fate.OTHER_INDEL: "seems to be another indel than the one with the same alleles in {}",
    Fate.OTHER_POSITION: "its id is at another position in {}",
}


class Alignment:
    """The rows that were aligned, in their order, and the others. An exact repeat of a kept row is neither.

    Attributes:
        kept: The rows' own columns, flipped to the target's alleles, then `target_row`, and `sign`, which is
            -1 where they were flipped. A trait has at most one row for each target row.
    """

    def __init__(self, kept: pl.DataFrame, lost: pl.LazyFrame) -> None:
        # Against a small target nearly every row is lost, so they are copied only on demand.
        self.kept, self._lost = kept, lost

    @cached_property
    def lost(self) -> pl.DataFrame:
        """The other rows as they were, with their `fate` and its `reason`."""
        return self._lost.collect()

    @cached_property
    def dropped(self) -> pl.DataFrame:
        """trait, variant and reason, for each lost row."""
        return dropped_rows(self._lost.select("^(trait|variant|reason)$").collect(), pl.col("reason"))


def align(rows: pl.DataFrame, target: pl.DataFrame | Target, rules: AlignmentRules) -> Alignment:
    """Aligns rows of a long table, or a panel's variants. A row's fate depends only on its own site."""
    rows, target = with_variant_columns(rows), Target.of(target)
    pairs, fates = decide(rows, target, rules)
    lost = rows.with_columns(fate=fates).lazy().filter(pl.col("fate") > int(Fate.COLLAPSED))
    lost = lost.with_columns(reason=pl.lit(reasons_of(rules)).gather(pl.col("fate")))
    return Alignment(_flipped(rows, target, pairs, rules), lost)


def decide(rows: pl.DataFrame, target: Target, rules: AlignmentRules) -> tuple[Pairs, NDArray[np.uint8]]:
    """The pairs to keep, with their final signs, and the fate of every row."""
    pairs, fates = match_sites(rows, target, rules)
    fates[pairs.row] = _among_repeats(pairs, rows, target)
    kept = fates[pairs.row] == Fate.KEPT
    return pairs if kept.all() else pairs.take(kept), fates


def reasons_of(rules: AlignmentRules) -> pl.Series:
    """The sentence for each fate, by its number."""
    return pl.Series([REASONS.get(fate, "").format(rules.target_label) for fate in Fate])


def match_sites(rows: pl.DataFrame, target: Target, rules: AlignmentRules) -> tuple[Pairs, NDArray[np.uint8]]:
    """As `decide`, for each row by itself: several rows may be kept for one record of the target."""
    fates = np.full(rows.height, Fate.ABSENT, np.uint8)

    def drop(pairs: Pairs, which: Bools, fate: Fate) -> Pairs:
        if not which.any():
            return pairs
        fates[pairs.row[which]] = fate
        return pairs.take(~which)

    pairs = find_pairs(rows, target, rules.match_by)
    pairs = drop(pairs, pairs.relation == Relation.DIFFERENT, Fate.ALLELES_DIFFER)
    if rules.match_by == "position" and target.variants.height <= _MAX_INDEXED_IDS:
        fates[_at_other_positions(rows, pairs, target, fates)] = Fate.OTHER_POSITION
    if rules.need_alleles:
        pairs = drop(pairs, pairs.relation == Relation.NO_ALLELES, Fate.NO_ALLELES)
    pairs = drop(pairs, _outranked(pairs, rows, target), Fate.SEVERAL_MATCHES)
    in_doubt = np.full(rows.height, not rules.one_strand)
    if STRAND_UNKNOWN in rows.columns:
        in_doubt |= rows[STRAND_UNKNOWN].to_numpy()
    if in_doubt.any():
        pairs = _by_frequency(pairs, in_doubt, rules, drop)
    gap = frequency_gap(pairs, folded=rules.minor_frequencies is not None)
    pairs = drop(pairs, gap >= FREQUENCY_TOLERANCE - _ROUNDING / 1000, Fate.FREQUENCY_DIFFERS)
    pairs = drop(pairs, _mirrored_indels(pairs, rows, target), Fate.OTHER_INDEL)
    fates[pairs.row] = Fate.KEPT
    return pairs, fates


def _by_frequency(
    pairs: Pairs, in_doubt: Bools, rules: AlignmentRules, drop: Callable[[Pairs, Bools, Fate], Pairs]
) -> Pairs:
    """Settles the strand of the rows that are in doubt, where their letters cannot."""

    def unknown(pairs: Pairs) -> Bools:
        return np.isnan(pairs.eaf + pairs.target_eaf) | (rules.minor_frequencies is not None)

    def palindromes(pairs: Pairs) -> Bools:
        return pairs.palindromic & in_doubt[pairs.row]

    if rules.need_alleles:
        unconfirmed = in_doubt[pairs.row] & (unknown(pairs) | pairs.palindromic | _near_half(pairs))
        pairs = drop(pairs, (pairs.relation == Relation.ONE_ALLELE) & unconfirmed, Fate.ONE_ALLELE)
        pairs = drop(pairs, palindromes(pairs) & unknown(pairs), Fate.PALINDROME_NO_FREQUENCY)
        pairs = drop(pairs, palindromes(pairs) & _near_half(pairs), Fate.PALINDROME_NEAR_HALF)
    opposed = palindromes(pairs) & ((pairs.flipped_eaf() - 0.5) * (pairs.target_eaf - 0.5) < 0)
    return replace(pairs, sign=np.where(opposed, -pairs.sign, pairs.sign))


def frequency_gap(pairs: Pairs, folded: bool) -> Floats:
    """How far the two frequencies are apart: those of the minor alleles if `folded`, or if no allele is known."""
    gap: Floats = np.abs(pairs.flipped_eaf() - pairs.target_eaf)
    fold = (pairs.relation == Relation.NO_ALLELES) | folded
    return (
        np.where(fold, np.abs(np.abs(pairs.eaf - 0.5) - np.abs(pairs.target_eaf - 0.5)), gap)
        if fold.any()
        else gap
    )


def _at_other_positions(rows: pl.DataFrame, pairs: Pairs, target: Target, fates: NDArray[np.uint8]) -> Ints:
    """The rows that found nothing at their position, though the target has their id."""
    absent = fates == Fate.ABSENT
    absent[pairs.row] = False
    if not len(places := np.flatnonzero(absent)):
        return places
    return places[target.by_id.pairs(id_keys(rows["variant"].gather(places)))[0]]


def _mirrored_indels(pairs: Pairs, rows: pl.DataFrame, target: Target) -> Bools:
    """A deletion and an insertion at one position have the same two alleles, so only ids and frequencies differ."""
    suspect = target.indel[pairs.target_row]
    if not suspect.any():
        return suspect
    indels = pairs.take(suspect)
    ours, theirs = rows["variant"].gather(indels.row), target.variants["variant"].gather(indels.target_row)
    both_rs = (ours.str.contains(_RS_ID) & theirs.str.contains(_RS_ID)).fill_null(False).to_numpy()
    minor = 0.5 - np.abs(np.array([indels.eaf, indels.target_eaf]) - 0.5)
    low, high = minor.min(0), minor.max(0)
    far = (high > _INDEL_RATIO * low) & (high - low > _INDEL_GAP)
    # dbSNP merges ids, so two of them prove nothing where the frequencies agree.
    unconfirmed = both_rs & np.isnan(low) & (indels.sign < 0)
    suspect[suspect] = (far | unconfirmed) & ~(both_rs & indels.same_id(rows, target))
    return suspect


def _near_half(pairs: Pairs) -> Bools:
    reach = 0.5 - AMBIGUOUS_FREQUENCIES[0] - _ROUNDING
    return (np.abs(pairs.eaf - 0.5) < reach) | (np.abs(pairs.target_eaf - 0.5) < reach)


def _outranked(pairs: Pairs, rows: pl.DataFrame, target: Target) -> Bools:
    """Where a row fits several records, all but a clear best: by alleles, then id, then frequency.

    The order of the alleles is no evidence, though it alone tells an insertion from a deletion.
    """
    repeats = pairs.row[1:] == pairs.row[:-1]
    contested = np.zeros(len(pairs.row), bool)
    contested[1:] |= repeats
    contested[:-1] |= repeats
    if contested.any():
        rivals = pairs.take(contested)
        table = pl.DataFrame(
            {
                "row": rivals.row,
                "rank": 2 * rivals.relation + ~rivals.same_id(rows, target),
                "gap": np.nan_to_num(frequency_gap(rivals, folded=False)),
            }
        )
        leads = pl.col("rank") == pl.col("rank").min().over("row")
        table = table.with_columns(gap=pl.when(leads).then("gap"))
        close = (pl.col("gap") <= 3 * pl.col("gap").min().over("row") + _ROUNDING).fill_null(False)
        wins = table.with_columns(close=close).select(
            pl.col("close") & (pl.col("close").sum().over("row") == 1)
        )
        contested[contested] = ~wins.to_series().to_numpy()
    return contested


def _among_repeats(pairs: Pairs, rows: pl.DataFrame, target: Target) -> NDArray[np.uint8]:
    """The fates of rows when a trait has several for one target record."""
    fates = np.full(len(pairs.row), Fate.KEPT, np.uint8)
    keys = pairs.target_row.astype(np.uint64)
    if "trait" in rows.columns:
        keys += rows["trait"].hash().to_numpy()[pairs.row]
    ordered = np.sort(keys)
    repeated_keys = ordered[1:][ordered[1:] == ordered[:-1]]
    if not len(repeated_keys):
        return fates
    repeated = pl.Series(keys).is_in(pl.Series(repeated_keys).implode()).to_numpy()
    rivals = pairs.take(repeated)
    values = {
        name: rows[name].gather(rivals.row) for name in ("beta", "se", "n", "neg_log10_p") if name in rows
    }
    if "beta" in values:
        values["beta"] = values["beta"] * pl.Series(rivals.sign)
    # A panel's records have no values to compare, and may hold different genotypes.
    values = (
        values | {"eaf": pl.Series(rivals.flipped_eaf(), nan_to_null=True)}
        if values
        else {"row": pl.Series(rivals.row)}
    )
    table = pl.DataFrame(values).with_columns(
        key=pl.Series(keys[repeated]),
        rank=pl.Series(2 * rivals.relation + ~rivals.same_id(rows, target)),
        name=rows["variant"].gather(rivals.row),
    )
    leads = pl.col("rank") == pl.col("rank").min().over("key")
    table = table.with_columns(leads=leads)

    def agree(*group: str) -> pl.Expr:
        spreads = [pl.col(n).max() - pl.col(n).min() <= _ROUNDING * pl.col(n).abs().max() for n in values]
        return pl.all_horizontal(spread.over(group).fill_null(True) for spread in spreads)

    first = pl.col("name").rank("ordinal").over("key", "leads") == 1
    fate = (
        pl.when(~pl.col("leads"))
        .then(pl.when(agree("key")).then(int(Fate.COLLAPSED)).otherwise(int(Fate.OTHER_RECORD)))
        .when(~agree("key", "leads"))
        .then(int(Fate.CONTRADICTED))
        .when(first)
        .then(int(Fate.KEPT))
        .otherwise(int(Fate.COLLAPSED))
    )
    fates[repeated] = table.select(fate).to_series().to_numpy()
    return fates


def _flipped(rows: pl.DataFrame, target: Target, pairs: Pairs, rules: AlignmentRules) -> pl.DataFrame:
    kept = rows
    if len(pairs.row) < rows.height:
        chosen = np.zeros(rows.height, bool)
        chosen[pairs.row] = True
        kept = rows.filter(chosen)
    eaf = pairs.flipped_eaf()
    if rules.minor_frequencies == "rows":
        eaf = np.where(
            pairs.target_eaf > 0.5, 1 - pairs.eaf, np.where(np.isnan(pairs.target_eaf), np.nan, pairs.eaf)
        )
    sign, index = pl.Series("sign", pairs.sign), pl.Series("target_row", pairs.target_row)
    changed = [pl.Series("eaf", eaf, nan_to_null=True), index, sign]
    for name, opposite in (("effect_allele", "other_allele"), ("other_allele", "effect_allele")):
        alleles = target.variants[name].gather(index)
        changed.append(
            alleles.fill_null(kept[name].zip_with(sign > 0, kept[opposite]))
            if alleles.has_nulls()
            else alleles
        )
    for name in ("chrom", "pos"):
        if kept[name].has_nulls():
            changed.append(kept[name].fill_null(target.variants[name].gather(index)))
    if "beta" in kept.columns:
        changed.append(kept["beta"] * sign)
    kept = kept.with_columns(changed)
    if "unit" in kept.columns and (kept["unit"] == "genotype_sd").any():
        kept = per_allele(kept, pl.col("eaf").fill_null(pl.Series(pairs.target_eaf, nan_to_null=True)))
    return kept
