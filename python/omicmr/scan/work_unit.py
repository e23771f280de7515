"""A work unit, and the way from its rows to an aligned and checked locus."""

import logging
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from omicmr.base.errors import InputError, require
from omicmr.base.types import Ints
from omicmr.data.marginals import Marginals
from omicmr.harmonisation import AlignmentRules
from omicmr.scan.aligning import Aligner
from omicmr.scan.checks import NONE_DROPPED, Seen, dropped_variants
from omicmr.scan.execution import Tables, join_tables
from omicmr.scan.locus import EVERY_TRAIT, MAX_LISTED_APART, Exposure, Locus, OutcomeRegion, Outcomes
from omicmr.scan.outcomes import AlignedOutcomes, OutcomeRows, TraitRows
from omicmr.studies.reference import RegionVariants
from omicmr.studies.study import PlacedRows
from omicmr.studies.windows import Window

# Takes a locus and a number of threads. It is pickled for a cluster.
Analysis = Callable[[Locus, int], Tables]

FAILURE_SCHEMA = pl.Schema({"exposure": pl.String(), "cause": pl.String()})

_logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class WorkUnit:
    """Some exposures' windows and some of the outcomes, with all that they need but the genotypes themselves.

    Attributes:
        bounds: The first and last place of each window. `exposure_rows` number their series as the windows.
        outcomes: None in a pass over the exposures alone.
    """

    region: RegionVariants
    windows: list[Window]
    bounds: Ints
    exposure_rows: list[PlacedRows]
    outcomes: OutcomeRows | None

    @property
    def names(self) -> list[str]:
        return [window.exposure.name for window in self.windows]


@dataclass(frozen=True)
class UnitSignals:
    """Finds the signals of a work unit's exposures. The core takes each from its tiles to its stored signals."""

    aligner: Aligner
    min_z: float

    def __call__(self, unit: WorkUnit, threads: int) -> Tables:
        """`signals`, with the tables of `Seen`."""
        region, names = unit.region, unit.names
        rows, dropped = self.aligner(unit.exposure_rows, names, region, unit.bounds)
        found, columns = rows.fine_map(region.ld, region.variants["row"].to_numpy(), self.min_z, threads)
        seen = Seen(**found)
        signals = pl.DataFrame(
            {"exposure": pl.Series(names).filter(seen.is_usable), **columns}, nan_to_null=True
        )
        tables = seen.tables(names, region.variants, self.aligner.ld_label)
        return join_tables([tables, {"dropped": dropped, "signals": signals}])


@dataclass(frozen=True)
class UnitAnalysis:
    """Takes a work unit through an analysis.

    Attributes:
        to_outcomes: How the reference aligns to the outcomes' own, if they have one.
        same_units: Whether the analysis divides the outcomes' effects by the exposures'.
    """

    analysis: Analysis
    aligner: Aligner
    outcome_aligner: Aligner
    to_outcomes: AlignmentRules | None
    same_units: bool
    scan_shape: tuple[int, int]

    def __call__(self, unit: WorkUnit, threads: int) -> Tables:
        """The analysis's tables, with those of `Seen`."""
        region, is_large = unit.region, max(self.scan_shape) > MAX_LISTED_APART
        exposures, found = self._exposures(unit, threads)
        seen, parts, has_outcome = found.pop("seen"), [found], False
        locus = Locus(region.variants, region.positions, region.ld, exposures, scan_shape=self.scan_shape)
        if unit.outcomes is not None:
            self._require_one_unit(unit, unit.outcomes.read)
            locus, lacking = _on_both_references(
                locus, unit, unit.outcomes.region, self.to_outcomes, self.aligner.list_once
            )
            parts.append({"dropped": lacking})
        if unit.outcomes is not None and unit.outcomes.read.traits:
            aligned = AlignedOutcomes(unit.outcomes, self.outcome_aligner, threads)
            parts.append({"dropped": aligned.dropped})
            for outcomes, checks in aligned.blocks():
                parts.append(checks)
                if locus.exposures and outcomes:
                    if self.to_outcomes and (own := locus.outcome_region):
                        outcomes = outcomes.at(own.place, own.sign)
                    has_outcome, used = True, [exposure.variants for exposure in locus.exposures]
                    parts.append({"dropped": absent_from_outcomes(region.variants, used, outcomes, is_large)})
                    parts.append(self._guarded(replace(locus, outcomes=outcomes), threads))
                del outcomes
        if locus.exposures and not has_outcome:
            parts.append(self._guarded(locus, threads))
        is_left = seen["exposure"].is_in([exposure.name for exposure in locus.exposures])
        status = pl.when(~is_left).then(pl.col("status").fill_null("no_variants"))
        return join_tables(
            [{"seen": seen.with_columns(status=status, has_outcome=is_left & has_outcome)}, *parts]
        )

    def _exposures(self, unit: WorkUnit, threads: int) -> tuple[list[Exposure], Tables]:
        region, exposures = unit.region, []
        rows, dropped = self.aligner(unit.exposure_rows, unit.names, region, unit.bounds)
        found, gathered = rows.gather(threads)
        seen = Seen(**found)
        for at, (variants, variance, columns) in zip(np.flatnonzero(seen.is_usable), gathered, strict=True):
            (beta, se, eaf, n, neg_log10_p, sign), window = columns, unit.windows[at]
            trait = window.exposure
            # Beside a very strong signal, every variant of a small region can be significant.
            is_whole = trait.significant_only and region.ld is not None and region.is_filled_by(variants)
            exposures.append(
                Exposure(
                    trait.name,
                    trait.trait,
                    window.gene,
                    region.span_of(window.interval),
                    variants,
                    Marginals.unchecked(beta, se, eaf, n, np.array(variance), np.array(trait.binary)),
                    sign,
                    neg_log10_p,
                    trait.significant_only and not is_whole,
                    not np.isnan(seen.kept_z[at]),
                )
            )
        tables = seen.tables(unit.names, region.variants, self.aligner.ld_label)
        return exposures, join_tables([tables, {"dropped": dropped}])

    def _require_one_unit(self, unit: WorkUnit, outcomes: TraitRows) -> None:
        if self.same_units and outcomes.traits and np.isnan(unit.region.frequencies).all():
            standardised = ((pl.col("unit") == "genotype_sd") & pl.col("eaf").is_null()).any()
            sides = {
                any(placed.rows.sites.select(standardised).item() for placed in side)
                for side in (unit.exposure_rows, outcomes.rows)
            }
            require(
                len(sides) == 1,
                "One trait's effects are per allele and the other's per standard deviation of genotype. "
                "Give `exposure_frequencies`, so that they can be compared.",
            )

    def _guarded(self, locus: Locus, threads: int) -> Tables:
        """Keeps an exposure that fails unforeseen from taking the scan with it. These analyses fit each alone."""
        try:
            return self.analysis(locus, threads)
        except (ArithmeticError, ValueError) as error:
            if isinstance(error, InputError):
                raise
            if len(locus.exposures) == 1:
                _logger.debug("An exposure failed.", exc_info=True)
                return {"failures": pl.DataFrame([[locus.exposures[0].name], [repr(error)]], FAILURE_SCHEMA)}
        alone = (replace(locus, exposures=[exposure], memo={}) for exposure in locus.exposures)
        return join_tables([self._guarded(one, threads) for one in alone])


def absent_from_outcomes(
    variants: pl.DataFrame, used_by_each: Sequence[Ints], outcomes: Outcomes, list_once: bool
) -> pl.DataFrame:
    """The exposures' variants that an outcome lacks, if it has any of that exposure's."""
    present, used = outcomes.effects.present, np.zeros(variants.height, bool)
    used[np.concatenate(used_by_each)] = True
    if not len(lacking := np.flatnonzero(used & ~present.all(axis=0))):
        return NONE_DROPPED
    if list_once:
        reason = "unusable in an outcome, and not used against it"
        return dropped_variants(variants, [(EVERY_TRAIT, lacking)], reason)
    lacks = np.zeros(present.shape, bool)
    for places in used_by_each:
        own = present[:, places]
        lacks[:, places] |= ~own & own.any(axis=1, keepdims=True)
    lost = list(zip(outcomes.names, map(np.flatnonzero, lacks), strict=True))
    return dropped_variants(variants, lost, "not in this outcome")


def _on_both_references(
    locus: Locus, unit: WorkUnit, other: RegionVariants, rules: AlignmentRules | None, list_once: bool
) -> tuple[Locus, pl.DataFrame]:
    """Finds each variant in the outcomes' reference, and takes those that it lacks from the exposures."""
    if other.ld is None:
        return locus, NONE_DROPPED
    count, lacking = locus.variants.height, NONE_DROPPED
    place, sign = np.arange(count), np.ones(count)
    if rules is not None:
        place, sign, reasons = other.places_of(unit.region.target().variants, rules)
        is_absent = place < 0
        lost = [(one.name, one.variants[is_absent[one.variants]]) for one in locus.exposures]
        if list_once and lost:
            lost = [(EVERY_TRAIT, np.unique(np.concatenate([places for _, places in lost])))]
        lacking = dropped_variants(locus.variants, lost, reasons)
        kept = [one.take(own) for one in locus.exposures if (own := ~is_absent[one.variants]).any()]
        # A variant that is absent is in no trait, so any place will do for it.
        locus, place = replace(locus, exposures=kept), np.maximum(place, 0)
    windows = {window.exposure.name: other.span_of(window.interval) for window in unit.windows}
    return replace(
        locus, outcome_region=OutcomeRegion(other.variants, other.ld, place, sign, windows)
    ), lacking
