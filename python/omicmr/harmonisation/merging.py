"""Merges many traits on the variants that all of them hold."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from omicmr.base.errors import listing, require
from omicmr.harmonisation.alignment import REASONS, Fate, align
from omicmr.harmonisation.file_checks import check_file
from omicmr.harmonisation.gathering import Chooser, Gathered
from omicmr.harmonisation.matching import VARIANT_COLUMNS, Target, same_sites
from omicmr.harmonisation.rules import AlignmentRules
from omicmr.io.sumstats import ReadOptions, dropped_rows, require_columns, significance
from omicmr.io.sumstats.long_table import per_allele

MAX_CELLS = 20_000_000

_CHROMOSOME_ORDER = (
    pl.when(pl.col("chrom").str.contains(r"^\d$")).then("0" + pl.col("chrom")).otherwise("chrom")
)
_SITE = ["trait", *VARIANT_COLUMNS, "reason"]


@dataclass(frozen=True)
class Side:
    """The exposures' files, or the outcomes'."""

    files: list[Gathered]
    options: ReadOptions

    @property
    def traits(self) -> list[str]:
        return list(dict.fromkeys(trait for file in self.files for trait in file.traits))


@dataclass(frozen=True)
class Merged:
    """The candidate instruments that every trait holds, on one set of alleles.

    Attributes:
        variants: `site`, the variant's columns, and the `exposure` in which it is strongest with its `strength`
            as -log10 p. In order of position.
        effects: The long table's rows at those sites, with `site`.
        sample: More of the exposures' variants, by which to judge a reference.
    """

    variants: pl.DataFrame
    effects: pl.DataFrame
    traits: list[str]
    dropped: pl.DataFrame
    notes: list[str]
    sample: pl.DataFrame

    def without(self, sites: pl.Series, reason: str | pl.Series) -> "Merged":
        """Drops these sites, under the name of each one's strongest exposure."""
        leaving = sites.to_frame("site").join(self.variants, on="site", maintain_order="left")
        dropped = dropped_rows(leaving.rename({"exposure": "trait"}), reason)
        stays = ~pl.col("site").is_in(sites.implode())
        return replace(
            self,
            variants=self.variants.filter(stays),
            effects=self.effects.filter(stays),
            dropped=pl.concat([self.dropped, dropped]),
        )


def merge(exposures: Side, outcomes: Side, is_candidate: Chooser) -> Merged:
    """Aligns every file to the best-described exposure. `is_candidate` chooses among the exposures' rows."""
    shared_names = set(exposures.traits) & set(outcomes.traits)
    require(
        not shared_names,
        f"{listing(sorted(shared_names))} is both an exposure and an outcome. Pick traits with --exposures and "
        "--outcome, or rename the outcome with --outcome-columns trait:NAME.",
    )
    for side in (exposures, outcomes):
        for file in side.files:
            require_columns(file.rows, ["effect_allele", "beta"], "A wide table", file.label, side.options)
    anchor, target = _anchor(exposures)
    kept, lost, notes, minor_anchor = [], [], [], False
    for side in (exposures, outcomes):
        for file in side.files:
            rows = file.rows.with_columns(candidate=is_candidate(file.rows) & (side is exposures))
            verdict = AlignmentRules(one_strand=True, target_label=anchor)
            if anchor not in file.traits:
                verdict = check_file(rows, target, file.label, anchor, options=side.options)
            elif others := [trait for trait in file.traits if trait != anchor]:
                # Traits of one file may come from different studies, and the anchor would vouch for itself.
                own = align(rows.filter(trait=anchor), target, verdict)
                kept.append(own.kept)
                lost.append(own.lost)
                rows = rows.filter(pl.col("trait").is_in(others))
                verdict = check_file(rows, target, file.label, anchor, options=side.options)
            alignment = align(rows, target, verdict)
            kept.append(alignment.kept)
            lost += [alignment.lost, file.unusable.with_columns(candidate=side is exposures)]
            notes += [*file.notes, *verdict.notes]
            minor_anchor |= verdict.minor_frequencies == "target"
    effects = _one_row_a_site(pl.concat(kept), lost)
    traits = [*exposures.traits, *outcomes.traits]
    variants = _candidates(effects, target, traits, anchor, minor_anchor)
    unaligned = pl.concat([rows.select(*_SITE, "candidate") for rows in lost])
    missing = _missing(variants, effects, traits, unaligned, target)
    variants = variants.join(missing, on="site", how="anti", maintain_order="left")
    dropped = pl.concat(
        [dropped_rows(rows, pl.col("reason")) for rows in (unaligned.filter("candidate"), missing)]
    )
    return Merged(
        variants,
        effects.join(variants, on="site", how="semi"),
        traits,
        dropped.unique(),
        notes,
        target.variants,
    )


def wide_table(merged: Merged, exposure_options: ReadOptions) -> tuple[pl.DataFrame, list[str]]:
    """The wide table, and a note if its effects are not per allele."""
    effects = merged.effects.join(merged.variants.select("site", known_eaf="eaf"), on="site")
    effects = per_allele(effects, pl.col("known_eaf"))
    standardised = effects.filter(unit="genotype_sd")
    require(
        standardised.height in (0, effects.height),
        f"The effects of {listing(standardised['trait'].unique().sort())} are per standard deviation of genotype, "
        f"and need allele frequencies to become effects per allele. Give {exposure_options.flag('frequencies')} "
        "or --reference.",
    )
    effects = effects.with_columns(p=pl.Series(10.0 ** -significance(effects).to_numpy()))
    place = pl.col("site").replace_strict(merged.variants["site"], np.arange(merged.variants.height))
    by_trait = effects.sort(place).partition_by("trait", as_dict=True)
    columns = [
        by_trait[trait,][statistic].alias(f"{statistic}_{trait}")
        for trait in merged.traits
        for statistic in ("beta", "se", "p", "n")
        if by_trait[trait,][statistic].count()
    ]
    notes = ["All effects are per standard deviation of genotype, since no input has allele frequencies."]
    return merged.variants.select(VARIANT_COLUMNS).hstack(columns), notes if standardised.height else []


def in_position_order(variants: pl.DataFrame) -> pl.DataFrame:
    return variants.sort(_CHROMOSOME_ORDER, "pos", "site", nulls_last=True)


def _anchor(exposures: Side) -> tuple[str, Target]:
    """The first exposure of those that describe their variants best, and its variants."""
    rows = pl.concat([file.rows for file in exposures.files])
    described = rows.group_by("trait").agg(pl.col("other_allele", "eaf", "pos").count() > 0)
    scores = {trait: tuple(score) for trait, *score in described.rows()}
    trait = max(exposures.traits, key=lambda name: scores.get(name, ()))
    alleles = "effect_allele", "other_allele"
    # An insertion and a deletion can have the same two alleles, and then only their values tell them apart.
    is_indel = pl.col(alleles[0]).str.len_bytes() != pl.col(alleles[1]).str.len_bytes()
    identity = pl.struct(
        "chrom",
        "pos",
        name=pl.when(pl.col("pos").is_null() | pl.col("chrom").is_null()).then("variant"),
        first=pl.min_horizontal(alleles),
        second=pl.max_horizontal(alleles),
        size=pl.when(is_indel).then(pl.col("beta").abs()),
    )
    in_order = rows.filter(trait=trait).sort(
        _CHROMOSOME_ORDER, "pos", "variant", *alleles, "beta", nulls_last=True
    )
    return trait, Target(in_order.filter(identity.is_first_distinct()))


def _one_row_a_site(kept: pl.DataFrame, lost: list[pl.DataFrame]) -> pl.DataFrame:
    """Settles repeats between files of one trait, and adds those that disagree to `lost`."""
    effects = kept.rename({"target_row": "site"})
    effects = effects.filter(pl.struct("trait", "site", "beta", "se").is_first_distinct())
    contradicted = pl.struct("trait", "site").is_duplicated()
    lost.append(effects.filter(contradicted).with_columns(reason=pl.lit(REASONS[Fate.CONTRADICTED])))
    return effects.filter(~contradicted)


def _candidates(
    effects: pl.DataFrame, target: Target, traits: Sequence[str], anchor: str, minor_anchor: bool
) -> pl.DataFrame:
    """The sites where some exposure has a candidate, each described by the first trait that can."""
    chosen = effects.filter("candidate")
    strongest = (
        chosen.select("site", exposure="trait", strength=significance(chosen))
        .sort("site", "strength", "exposure", descending=[False, True, False])
        .filter(pl.col("site").is_first_distinct())
    )
    require(
        strongest.height * len(traits) <= MAX_CELLS,
        f"{strongest.height:,} candidate variants by {len(traits):,} traits is over the limit of {MAX_CELLS:,} "
        "cells. Pick fewer --exposures, or give --instruments.",
    )
    precedence = {trait: place for place, trait in enumerate(traits)} | {anchor: -1}
    usable_eaf = pl.when((pl.col("trait") != anchor) | (not minor_anchor)).then("eaf")
    described = (
        effects.join(strongest, on="site", how="semi")
        .with_columns(eaf=usable_eaf)
        .sort(pl.col("trait").replace_strict(precedence, return_dtype=pl.Int64))
        .group_by("site")
        .agg(pl.col("effect_allele", "other_allele", "chrom", "pos", "eaf").drop_nulls().first())
    )
    named = strongest.with_columns(target.variants["variant"].gather(strongest["site"]))
    return in_position_order(named.join(described, on="site"))


def _missing(
    variants: pl.DataFrame,
    effects: pl.DataFrame,
    traits: Sequence[str],
    unaligned: pl.DataFrame,
    target: Target,
) -> pl.DataFrame:
    """Each trait that lacks a candidate, with the reason that its own row was lost, if it had one."""
    row, site = same_sites(unaligned, target, "position")
    reasons = unaligned["trait", "reason"][row].with_columns(site=site)
    return (
        variants["site", "variant"]
        .join(pl.DataFrame({"trait": traits}), how="cross")
        .join(effects, on=["trait", "site"], how="anti")
        .join(reasons, on=["trait", "site"], how="left")
        .with_columns(pl.col("reason").fill_null("absent from " + pl.col("trait")))
    )
