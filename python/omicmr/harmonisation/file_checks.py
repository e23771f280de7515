"""Judges a file as a whole against a target: its build, its strand and its frequencies."""

import math
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np
import polars as pl

from omicmr.base.errors import InputError, listing, require
from omicmr.data.variant_index import distinct_keys, id_keys, position_keys, sample_hashes
from omicmr.harmonisation.alignment import Fate, decide, frequency_gap
from omicmr.harmonisation.alleles import Relation
from omicmr.harmonisation.matching import (
    VARIANT_COLUMNS,
    Pairs,
    Target,
    find_pairs,
    same_sites,
    with_variant_columns,
)
from omicmr.harmonisation.rules import FREQUENCY_TOLERANCE, AlignmentRules
from omicmr.io.sumstats import ReadOptions, require_columns

# Fewer variants than this say nothing about a whole file.
ENOUGH = 10
_SURVEYED_ROWS = 30_000
# The share of variants that may be on the other strand in a file that still counts as on one.
STRAY_STRAND = 0.01
# How often the alleles at a shared position fit, on one build and by chance.
_FIT_ON_ONE_BUILD, _FIT_BY_CHANCE = 0.95, 0.4


@dataclass(frozen=True)
class _Context:
    label: str
    target_label: str
    options: ReadOptions

    @property
    def both(self) -> str:
        return f"{self.label} and {self.target_label}"


def check_file(
    rows: pl.DataFrame,
    target: pl.DataFrame | Target,
    label: str = "the summary statistics",
    target_label: str = "the reference",
    *,
    options: ReadOptions | None = None,
    need_alleles: bool = True,
    forward_strand: bool = False,
) -> AlignmentRules:
    """Decides how to align a file from a sample of its rows, or refuses it.

    The sample should lie in regions that the target covers. A few thousand variants are plenty, and more are thinned.
    `options` lets a message name the right flag. `need_alleles=False` is for analyses that use no sign.
    `forward_strand` is the user's word that both are on one strand, which the letters must not belie.
    """
    rows, target = with_variant_columns(rows), Target.of(target)
    context = _Context(label, target_label, options or ReadOptions())
    if need_alleles:
        require_columns(rows, ["effect_allele"], "Aligning effects", label, options)
        require_columns(target.variants, ["effect_allele"], "Aligning effects", target_label)
    has_positions = position_keys(rows).any() and target.positions.any()
    match_by: Literal["position", "id"] = "position" if has_positions else "id"
    rows = _thinned(rows, target, match_by)
    variants = rows.group_by(VARIANT_COLUMNS[:-1]).agg(pl.col("eaf").median()).sort("chrom", "pos", "variant")
    pairs = _best_pairs(find_pairs(variants, target, match_by))
    if has_positions:
        _check_build(variants, target, pairs, context)
    _check_overlap(variants, target, pairs, context)
    fitting = pairs.take(pairs.relation < Relation.NO_ALLELES)
    minor = _judge_frequencies(variants, target, fitting.take(~fitting.palindromic), context)
    n_same, n_other = _count_strands(variants, pairs)
    stray = n_other > STRAY_STRAND * (n_same + n_other)
    require(
        not (forward_strand and stray),
        f"{context.both} are not on one strand: {n_other:,} of {n_same + n_other:,} variants that are not "
        "palindromes match only on the other strand. Leave out `forward_strand`.",
    )
    one_strand = forward_strand or (
        n_same >= ENOUGH and not stray and (minor is not None or _palindromes_agree(pairs))
    )
    rules = AlignmentRules(match_by, one_strand, minor, need_alleles, target_label)
    _check_repeats(rows, target, rules, context)
    return replace(rules, notes=_notes(rules, context))


def _thinned(rows: pl.DataFrame, target: Target, match_by: str) -> pl.DataFrame:
    """Whole sites, of those in the target and of the others apart, since either kind may be rare."""
    if rows.height <= 2 * _SURVEYED_ROWS:
        return rows
    shared = np.zeros(rows.height, bool)
    shared[same_sites(rows, target, match_by)[0]] = True
    alike = np.where(shared, shared.sum(), rows.height - shared.sum())
    hashes = sample_hashes(rows) / 2.0**64
    # With thousands of traits at each of few sites, the quota of rows would leave too few sites.
    repeats = rows.height / pl.Series(hashes).n_unique()
    return rows.filter(hashes * alike < max(_SURVEYED_ROWS, 2_000 * repeats))


def _best_pairs(pairs: Pairs) -> Pairs:
    """One pair for each row: at a site of several alleles, the one that fits best."""
    order = np.lexsort((pairs.relation, pairs.row))
    return pairs.take(order[np.diff(pairs.row[order], prepend=-1) > 0])


def _check_build(variants: pl.DataFrame, target: Target, pairs: Pairs, context: _Context) -> None:
    keys = position_keys(variants)
    confirmed = int(pairs.same_id(variants, target).sum())
    # Indexing a large target's ids is slow, and needless where many positions are plainly shared.
    if np.sum(pairs.relation != Relation.DIFFERENT) < max(10 * ENOUGH, 0.9 * len(pairs.row)):
        row, target_row = target.by_id.pairs(id_keys(variants["variant"]))
        moved = (
            (keys[row] != target.positions[target_row]) & (keys[row] > 0) & (target.positions[target_row] > 0)
        )
        moved &= ~np.isin(row, pairs.row[pairs.same_id(variants, target)])
        if len(np.unique(row[moved])) > confirmed:
            here, there = (
                variants.row(row[moved][0], named=True),
                target.variants.row(target_row[moved][0], named=True),
            )
            raise InputError(
                f"{context.both} seem to be on different genome builds: {here['variant']} is at "
                f"{here['chrom']}:{here['pos']} in one and {there['chrom']}:{there['pos']} in the other, and most "
                f"shared ids differ likewise. Give a `chain`, "
                f"or match by id with {context.options.flag('columns')} pos=."
            )
    compared = pairs.take(pairs.relation != Relation.NO_ALLELES)
    sites = distinct_keys(keys[compared.row])
    n_fit = len(distinct_keys(keys[compared.row[compared.relation != Relation.DIFFERENT]]))
    if not len(sites) or 2 * confirmed >= len(sites):
        return
    evidence = n_fit * math.log(_FIT_ON_ONE_BUILD / _FIT_BY_CHANCE) + (len(sites) - n_fit) * math.log(
        (1 - _FIT_ON_ONE_BUILD) / (1 - _FIT_BY_CHANCE)
    )
    mostly_unfit = len(sites) >= ENOUGH and n_fit < 0.6 * len(sites)
    if mostly_unfit or (
        evidence < math.log(100) and len(sites) < 0.05 * _could_share(variants, target.variants)
    ):
        raise InputError(
            f"{context.both} seem to be on different genome builds: they share {len(sites):,} positions, "
            f"and the alleles fit at {n_fit:,}, as they could by chance. Give a `chain` to lift one over."
        )


def _could_share(first: pl.DataFrame, second: pl.DataFrame) -> int:
    """The smaller number of positions that either has within the other's span."""

    def within(variants: pl.DataFrame, other: pl.DataFrame) -> int:
        spans = other.group_by("chrom").agg(start=pl.col("pos").min(), end=pl.col("pos").max())
        inside = (
            variants["chrom", "pos"].join(spans, on="chrom").filter(pl.col("pos").is_between("start", "end"))
        )
        return inside["pos"].n_unique()

    return min(within(first, second), within(second, first))


def _check_overlap(variants: pl.DataFrame, target: Target, pairs: Pairs, context: _Context) -> None:
    require(
        len(pairs.row),
        f"{context.both} share no variant. The first has {_examples(variants)}; the second has "
        f"{_examples(target.variants)}. Check that they cover one region. If they are on different genome builds "
        "and share no ids, give `chain`.",
    )
    unfit = pairs.take(pairs.relation == Relation.DIFFERENT)
    if len(unfit.row) == len(pairs.row) or (
        len(pairs.row) >= ENOUGH and len(unfit.row) > 0.6 * len(pairs.row)
    ):
        here, there = (
            variants.row(unfit.row[0], named=True),
            target.variants.row(unfit.target_row[0], named=True),
        )
        raise InputError(
            f"The alleles of {context.both} differ at {len(unfit.row):,} of {len(pairs.row):,} shared variants: "
            f"{here['variant']} is {here['effect_allele']}/{here['other_allele']} in one and "
            f"{there['effect_allele']}/{there['other_allele']} in the other. Check the allele columns and the build."
        )


def _examples(variants: pl.DataFrame) -> str:
    shown = variants.head(2).select("variant", "chrom", "pos").rows()
    return listing(f"{name} at {chrom}:{pos}" if pos else name for name, chrom, pos in shown) or "none"


def _judge_frequencies(
    variants: pl.DataFrame, target: Target, pairs: Pairs, context: _Context
) -> Literal["rows", "target"] | None:
    """Which side, if any, gives minor allele frequencies. The pairs are those whose letters settle the sign."""
    pairs = pairs.take(~np.isnan(pairs.eaf + pairs.target_eaf))
    telling = pairs.take(np.abs(pairs.target_eaf - 0.5) > FREQUENCY_TOLERANCE / 2)
    inverted = (telling.flipped_eaf() - 0.5) * (telling.target_eaf - 0.5) < 0
    require(
        len(inverted) < ENOUGH // 2 or inverted.mean() < 0.9,
        f"The allele frequencies of {context.label} are inverted: at {inverted.sum():,} of {len(inverted):,} variants "
        f"they are those of the other allele in {context.target_label}. Either the effect allele or the frequency "
        f"is mislabelled. Correct it, or if the effects are right ignore the frequencies with "
        f"{context.options.flag('columns')} eaf=.",
    )
    minor: Literal["rows", "target"] | None = None
    # A column of MAFs never passes 0.5, and so is inverted wherever its effect allele is the major one.
    # Wrong frequencies in the rows look the same as MAFs in the target, so that takes more of them.
    share = inverted.mean() if inverted.sum() >= 2 else 0.0
    if share >= 0.05 and _all_minor(variants["eaf"]):
        minor = "rows"
    elif share >= 0.15 and target.is_trait and _all_minor(target.variants["eaf"]):
        minor = "target"
    far = frequency_gap(pairs, folded=minor is not None) >= FREQUENCY_TOLERANCE
    require(
        len(far) < ENOUGH or far.mean() <= 0.4,
        f"The allele frequencies of {context.both} differ by {FREQUENCY_TOLERANCE} or more at {far.sum():,} of "
        f"{len(far):,} variants. Check the allele and frequency columns, and that both are of one ancestry.",
    )
    return minor


def _count_strands(variants: pl.DataFrame, pairs: Pairs) -> tuple[int, int]:
    """Of the variants that are not palindromes, how many match by letter and how many on the other strand."""
    plain = pairs.take(~pairs.palindromic)
    n_same = np.isin(plain.relation, [Relation.SAME_LETTERS, Relation.ONE_ALLELE]).sum()
    # A lone allele from the other strand looks like a different allele.
    lone = variants["other_allele"].is_null().to_numpy()[plain.row]
    n_other = np.sum(
        (plain.relation == Relation.OTHER_STRAND) | (lone & (plain.relation == Relation.DIFFERENT))
    )
    return int(n_same), int(n_other)


def _palindromes_agree(pairs: Pairs) -> bool:
    """An earlier strand correction mends every variant but the palindromes, and only frequencies show it."""
    clear = pairs.take(
        (pairs.sign != 0) & (np.abs(pairs.target_eaf - 0.5) > 0.15) & (np.abs(pairs.eaf - 0.5) > 0.15)
    )
    opposed = (clear.flipped_eaf() - 0.5) * (clear.target_eaf - 0.5) < 0
    n_palindromes, n_opposed = clear.palindromic.sum(), opposed[clear.palindromic].sum()
    expected = n_palindromes * opposed[~clear.palindromic].sum() / max(1, np.sum(~clear.palindromic))
    return bool(n_opposed <= expected + 4 * math.sqrt(expected) + max(1, 0.05 * n_palindromes))


def _all_minor(frequencies: pl.Series) -> bool:
    return not (frequencies > 0.5).any()


def _check_repeats(rows: pl.DataFrame, target: Target, rules: AlignmentRules, context: _Context) -> None:
    fates = decide(rows, target, rules)[1]
    n_contradicted, n_kept = np.sum(fates == Fate.CONTRADICTED), np.sum(fates <= Fate.COLLAPSED)
    require(
        n_contradicted < ENOUGH or n_contradicted <= 2 * n_kept,
        f"{context.label} repeats most of its variants with different values. If it holds several traits, "
        f"name their column with {context.options.flag('columns')} trait=COLUMN.",
    )


def _notes(rules: AlignmentRules, context: _Context) -> tuple[str, ...]:
    strand = (
        "They use one strand, so palindromic variants were aligned by letter."
        if rules.one_strand
        else "They are not shown to use one strand, so palindromic variants were aligned by frequency or dropped. "
        "If both are on the forward strand, give `forward_strand`."
    )
    notes = [f"Matched {context.label} to {context.target_label} by {rules.match_by}. {strand}"]
    if rules.minor_frequencies:
        which = context.label if rules.minor_frequencies == "rows" else context.target_label
        notes.append(
            f"The frequencies of {which} are of the minor allele, not the effect allele, and were read so."
        )
    return tuple(notes)
