"""A work unit, and its summary statistics aligned to the reference."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl

from omicmr.base.types import Bools, Floats, Ints
from omicmr.data.marginals import implied_variances
from omicmr.harmonisation import AlignmentRules, Target, align
from omicmr.io.sumstats import DROPPED_SCHEMA
from omicmr.ld.access import Linkage
from omicmr.loci.genome import Region
from omicmr.loci.planning import Locus
from omicmr.store.spool import Records, Rows

# In `dropped`, the trait of a variant that every exposure of a large scan loses alike.
EVERY_TRAIT = "(all)"


@dataclass(frozen=True)
class Unit:
    """Neighbouring loci, with all that their analysis needs but the genotypes themselves.

    Attributes:
        rows: One trait for each locus.
        regions: By name: "reference", and any other genotypes that the analysis asked for.
        list_once: Whether a lost variant is listed once, and not for each exposure.
        scan_size: How many exposures the whole scan has.
        outcomes: Their summary statistics, if the scan has any here, each as a locus that spans the unit.
    """

    loci: list[Locus]
    rows: Rows
    verdicts: Mapping[int, AlignmentRules]
    regions: Mapping[str, Region]
    list_once: bool
    scan_size: int
    outcomes: "Unit | None" = None


@dataclass(frozen=True)
class AlignedTrait:
    """One locus's usable rows, in position order, for the alleles that the reference counts.

    Attributes:
        variants: Places in the reference's region.
        eaf: The trait's own frequency, or else the reference's.
        sign: -1 where the input's effect allele is the other one.
        variance: The trait's, as the median over all the locus's rows.
    """

    variants: Ints
    beta: Floats
    se: Floats
    eaf: Floats
    n: Floats
    neg_log10_p: Floats
    sign: Floats
    variance: float


def too_rare(panel: Linkage, maf: float) -> tuple[Bools, str]:
    reason = (
        f"minor allele frequency of {maf:g} or less in the reference"
        if maf
        else "does not vary in the reference"
    )
    return ~panel.is_common(maf), reason


def align_unit(
    unit: Unit, panel: Linkage, excluded: Sequence[tuple[Bools, str | pl.Series]]
) -> tuple[list[AlignedTrait], pl.DataFrame]:
    """Each locus's statistics, and the `dropped` table.

    Args:
        excluded: Variants of the reference's region not to use, each set with its reason or reasons.
    """
    target = Target(
        unit.regions["reference"].variants.with_columns(eaf=pl.Series(panel.frequencies, nan_to_null=True))
    )
    sites = _Sites(unit, target, excluded)
    traits, lost_sites, dropped = [], [], [pl.DataFrame(schema=DROPPED_SCHEMA)]
    for locus, records in zip(unit.loci, unit.rows.traits, strict=True):
        variance = sites.trait_variance(records)
        usable = sites.usable[records["site"]]
        if not usable.all():
            lost_sites.append((locus.exposure.name, np.unique(records["site"][~usable])))
            records = records[usable]
        variants = sites.variant[records["site"]]
        if (variants[1:] <= variants[:-1]).any():
            records, lost = _ordered_without_repeats(unit, records, variants, target)
            dropped.append(
                lost.with_columns(trait=pl.lit(locus.exposure.name)).select(DROPPED_SCHEMA.names())
            )
        traits.append(sites.turn(records, variance))
    if unit.list_once and lost_sites:
        lost_sites = [(EVERY_TRAIT, np.unique(np.concatenate([lost for _, lost in lost_sites])))]
    if lost_sites:
        names, lost_each = zip(*lost_sites, strict=True)
        lost_all = np.concatenate(lost_each)
        trait = pl.Series(names)[np.repeat(np.arange(len(names)), list(map(len, lost_each)))]
        columns = {
            "trait": trait,
            "variant": unit.rows.sites["variant"][lost_all],
            "reason": sites.reason[lost_all],
        }
        dropped.append(pl.DataFrame(columns, DROPPED_SCHEMA))
    return traits, pl.concat(dropped)


class _Sites:
    """The fate of each distinct site, which all the traits that have it share."""

    def __init__(self, unit: Unit, target: Target, excluded: Sequence[tuple[Bools, str | pl.Series]]) -> None:
        count = unit.rows.sites.height
        # An effect of 1 comes back as the factor that turns and rescales a real one. As its own trait, no site
        # competes with another.
        sites = unit.rows.sites.with_columns(trait=np.arange(count), beta=1.0, se=1.0)
        self.variant, self.factor = np.full(count, -1), np.ones(count)
        self.eaf = sites["eaf"].to_numpy(writable=True)
        self.eaf[(sites["unit"] != "allele").to_numpy()] = np.nan
        self.reason = pl.repeat(None, count, dtype=pl.String, eager=True)
        for (file,), own in sites.partition_by("file", as_dict=True).items():
            alignment = align(own, target, unit.verdicts[file])
            kept, lost = alignment.kept, alignment.lost
            at, variant, eaf = (kept[name].to_numpy() for name in ("trait", "target_row", "eaf"))
            self.variant[at], self.factor[at] = variant, kept["beta"].to_numpy()
            self.eaf[at] = np.where(np.isnan(eaf), target.eaf[variant], eaf)
            self.reason.scatter(lost["trait"], lost["reason"])
        for which, reason in excluded:
            at = np.flatnonzero(self.variant >= 0)
            at = at[which[self.variant[at]]]
            if len(at):
                self.reason.scatter(at, reason if isinstance(reason, str) else reason[self.variant[at]])
                self.variant[at] = -1
        self.usable = self.variant >= 0

    def trait_variance(self, records: Records) -> float:
        scale, eaf = self.factor[records["site"]], self.eaf[records["site"]]
        with np.errstate(all="ignore"):
            implied = implied_variances(records["beta"] * scale, records["se"] * scale, eaf, records["n"])
        implied = implied[np.isfinite(implied)]
        return float(np.median(implied)) if len(implied) else np.nan

    def turn(self, records: Records, variance: float) -> AlignedTrait:
        site = np.ascontiguousarray(records["site"])
        factor = self.factor[site]
        return AlignedTrait(
            self.variant[site],
            records["beta"] * factor,
            records["se"] * np.abs(factor),
            self.eaf[site],
            records["n"],
            records["neg_log10_p"],
            np.sign(factor),
            variance,
        )


def _ordered_without_repeats(
    unit: Unit, records: Records, variants: Ints, target: Target
) -> tuple[Records, pl.DataFrame]:
    """Where a trait has several rows for one variant, their values decide, so they are aligned in full."""
    order = np.argsort(variants, kind="stable")
    records, variants = records[order], variants[order]
    same = variants[1:] == variants[:-1]
    keep = ~(np.append(same, False) | np.append(False, same))
    lost = pl.DataFrame(schema=DROPPED_SCHEMA)
    if not keep.all():
        rivals = unit.rows.long_table(records[~keep]).with_columns(record=np.flatnonzero(~keep))
        alignment = align(rivals, target, unit.verdicts[int(rivals["file"].to_numpy().min())])
        keep[alignment.kept["record"].to_numpy()] = True
        lost = alignment.dropped
    return records[keep], lost
