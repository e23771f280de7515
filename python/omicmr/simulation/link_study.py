"""Runs the analyses of `link` and `cis` on the replicates of the link design."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from omicmr.analyses.scans.pair_analysis import PairAnalysis
from omicmr.analyses.scans.pairs import (
    CohortOutcomes,
    LocusPairs,
    PairOptions,
    common_part,
    figures,
    own_instruments,
)
from omicmr.analyses.scans.registry import COHORT_METHODS, SUMMARY_METHODS, Method
from omicmr.analyses.scans.rows import Rows
from omicmr.analyses.scans.schemas import counts, numbers, text
from omicmr.analyses.scans.settings import ScanSettings
from omicmr.base.seeds import named_seed
from omicmr.base.types import Ints
from omicmr.methods.classical.from_marginals import classical_mr
from omicmr.methods.clump import ClumpSettings, clump
from omicmr.methods.cojo import z_of
from omicmr.methods.link.sparse import SparseSettings
from omicmr.scan.locus import Exposure, Locus, OutcomeRegion, Outcomes
from omicmr.simulation.checking import check_locus
from omicmr.simulation.link_design import VARIATIONS, Replicate, Scenario, draw_replicates
from omicmr.simulation.link_population import Population

# The genotypes are decoded once for this many replicates.
REPLICATES_AT_ONCE = 64

_EXPOSURE = "exposure"
_FIGURES = numbers("beta se p ci_low ci_high prob_pleiotropy")
_RUNS = pl.Schema(
    text("variation")
    | counts("causal_variants")
    | text("pleiotropy")
    | numbers("b_u b_e")
    | text("method")
    | counts("replicate n_instruments")
    | _FIGURES
)
# No table tells a causal run's p-values apart below this, and refining them would take most of the time.
_CAUSAL_SETTINGS = ScanSettings(sparse=SparseSettings(least_p=2e-4))
_COMMON_CLUMPING = ClumpSettings(0.1, 1_000_000)
# Replicates run side by side, so each takes one thread.
_THREADS = 1


def _fit_clumped(pairs: LocusPairs) -> Iterator[Rows]:
    """IVW as clumping is commonly used: its instruments are taken to be independent."""
    ld, options = pairs.locus.ld, pairs.options
    assert ld is not None
    for exposure in pairs.locus.exposures:
        common = common_part(exposure, ld, options.maf)
        strong = common.take(np.abs(common.effects.z) >= z_of(options.settings.cojo.p_threshold))
        leads = strong.take(np.unique(clump(strong.effects, ld.take(strong.variants), _COMMON_CLUMPING)))
        fits = classical_mr(leads.effects, pairs.effects(pairs.everyone, leads.variants), method="ivw")
        yield pairs.rows("estimates", exposure.name, pairs.everyone, figures(fits))


_FROM_SUMMARIES = {
    "cis_sparse" if name in COHORT_METHODS else name: one for name, one in SUMMARY_METHODS.items()
}
_FROM_SUMMARIES["ivw_clumped"] = Method("ivw_clumped", _fit_clumped)
METHODS = {
    name: method._replace(name=name, instruments=False)
    for name, method in (COHORT_METHODS | _FROM_SUMMARIES).items()
}


def replicate_seed(seed: int, variation: str, causal: int, number: int) -> int:
    return named_seed(seed, "link", variation, str(causal), str(number))


def in_batches(numbers: range) -> list[range]:
    return [numbers[at : at + REPLICATES_AT_ONCE] for at in range(0, len(numbers), REPLICATES_AT_ONCE)]


@dataclass(frozen=True)
class Task:
    variation: str
    causal: int
    scenarios: Sequence[Scenario]
    numbers: range
    methods: Sequence[str]

    def run(self, population: Population, seed: int) -> pl.DataFrame:
        """A row for each replicate, scenario and method, with or without an instrument."""
        seeds = [replicate_seed(seed, self.variation, self.causal, number) for number in self.numbers]
        replicates = draw_replicates(
            population, VARIATIONS[self.variation], self.causal, self.scenarios, seeds
        )
        fits, instruments = [pl.DataFrame(schema=text("outcome method") | _FIGURES | counts("replicate"))], []
        for number, replicate in zip(self.numbers, replicates, strict=True):
            locus = checked_locus(replicate)
            instruments.append(instrument_count(locus))
            if instruments[-1]:
                fits += [
                    part.with_columns(replicate=pl.lit(number, pl.Int64))
                    for part in self._fit(replicate, locus)
                ]
        scenarios = pl.DataFrame(self.scenarios, list(Scenario._fields), orient="row")
        return (
            pl.DataFrame({"replicate": self.numbers, "n_instruments": instruments})
            .join(pl.DataFrame({"method": self.methods}), how="cross", maintain_order="left_right")
            .join(
                scenarios.with_columns(outcome=pl.Series(_names(self.scenarios))),
                how="cross",
                maintain_order="left_right",
            )
            .join(
                pl.concat(fits, how="diagonal_relaxed"),
                ["replicate", "method", "outcome"],
                "left",
                maintain_order="left",
            )
            .with_columns(variation=pl.lit(self.variation), causal_variants=self.causal)
            .select(_RUNS.names())
            .cast(_RUNS)
        )

    def _fit(self, replicate: Replicate, locus: Locus) -> Iterator[pl.DataFrame]:
        is_causal = np.array([scenario.b_e != 0 for scenario in self.scenarios])
        for wanted, settings in ((~is_causal, ScanSettings()), (is_causal, _CAUSAL_SETTINGS)):
            scenarios, options = np.flatnonzero(wanted), PairOptions(settings, replicate.seed)
            of_cohort = tuple(METHODS[name] for name in self.methods if name in COHORT_METHODS)
            others = tuple(METHODS[name] for name in self.methods if name not in COHORT_METHODS)
            if len(scenarios) and of_cohort:
                cohort = _cohort_outcomes(replicate, scenarios)
                yield from _runs(PairAnalysis(of_cohort, replace(options, cohort=cohort)), locus)
            if len(scenarios) and others and locus.outcomes:
                outcomes = locus.outcomes.take(
                    np.isin(locus.outcomes.names, _names(self.scenarios, scenarios))
                )
                yield from _runs(PairAnalysis(others, options), replace(locus, outcomes=outcomes))


def checked_locus(replicate: Replicate) -> Locus:
    """The replicate as the commands would see it, after their filter on frequency and their check of the LD."""
    reference, cohort = replicate.population.reference, replicate.population.outcome
    variants = cohort.genotypes.variant_table.with_columns(row=pl.int_range(pl.len()))
    everything = np.arange(variants.height)
    usable = np.flatnonzero(replicate.exposure.present & reference.ld.is_common(PairOptions.link2_maf))
    exposure = Exposure.of(_EXPOSURE, replicate.exposure.take(usable), usable)
    locus = Locus(
        variants,
        reference.positions,
        reference.ld,
        [exposure],
        Outcomes.of(_names(replicate.scenarios), replicate.outcome_statistics),
        outcome_region=OutcomeRegion(
            variants=variants,
            ld=cohort.ld,
            place=everything,
            sign=np.ones(len(everything)),
            windows={_EXPOSURE: (0, len(everything))},
        ),
    )
    return check_locus(locus, _THREADS)


def instrument_count(locus: Locus) -> int:
    return sum(len(found.places) for found in own_instruments(locus, PairOptions(), _THREADS))


def _names(scenarios: Sequence[Scenario], which: Ints | None = None) -> list[str]:
    return [" ".join(map(str, scenarios[at])) for at in (range(len(scenarios)) if which is None else which)]


def _cohort_outcomes(replicate: Replicate, scenarios: Ints) -> CohortOutcomes:
    case_control = np.full(len(scenarios), replicate.case_control)
    return CohortOutcomes(_names(replicate.scenarios, scenarios), case_control, [replicate.group(scenarios)])


def _runs(analysis: PairAnalysis, locus: Locus) -> Iterator[pl.DataFrame]:
    """The ridge's p is raw. For colocalisation, half of 1 - pp4 stands for p, so that the level 0.05 is the usual
    pp4 > 0.9, and the best pair of signals counts."""
    tables = analysis(locus, _THREADS)
    if "estimates" in tables:
        yield (
            tables["estimates"]
            .with_columns(p=pl.coalesce("p", "p_raw"))
            .select("outcome", "method", *_FIGURES)
        )
    if "coloc" in tables:
        not_shared = pl.col("pp0") + pl.col("pp1") + pl.col("pp2") + pl.col("pp3")
        yield tables["coloc"].group_by("outcome", "method").agg(p=not_shared.min() / 2)
