"""Summary-statistics MR and colocalisation for the loci of one unit."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from omicmr.analyses.estimators import CisEstimate, CisRegion, CisSettings, Colocalisation, link2_estimates
from omicmr.analyses.instruments import instrument_table
from omicmr.analyses.link import PLEIOTROPY_SCHEMA
from omicmr.analyses.locus_table import MAX_PAIRS_IN_FULL, REGIONAL_SCHEMA, regional_table
from omicmr.base.errors import require
from omicmr.base.seeds import named_seed
from omicmr.base.types import Floats, Ints
from omicmr.data.marginals import Marginals
from omicmr.loci.execution import Tables
from omicmr.loci.prepare import LD_MISMATCH, Checker, Trait
from omicmr.loci.units import EVERY_TRAIT, Unit
from omicmr.methods.coloc import COLOC

_TEXT, _NUMBER, _COUNT = pl.String(), pl.Float64(), pl.Int64()
_PAIR = {"exposure": _TEXT, "outcome": _TEXT}
SCHEMAS = {
    # Pairs that no method could take.
    "skipped": pl.Schema(_PAIR | {"status": _TEXT}),
    "fits": pl.Schema(
        _PAIR
        | {"method": _TEXT}
        | dict.fromkeys(CisEstimate._fields, _NUMBER)
        | {"status": _TEXT, "n_instruments": _COUNT, "n_variants": _COUNT}
    ),
    "coloc": pl.Schema(
        _PAIR
        | {"method": _TEXT}
        | {f"pp{hypothesis}": _NUMBER for hypothesis in range(5)}
        | {"status": _TEXT, "n_variants": _COUNT}
        | dict.fromkeys(("exposure_hit", "outcome_hit", "best_variant"), _TEXT)
        | {"best_variant_pp": _NUMBER}
    ),
    "pleiotropy": PLEIOTROPY_SCHEMA,
    "variants": REGIONAL_SCHEMA,
}


@dataclass(frozen=True)
class CisAnalysis:
    """
    Attributes:
        methods: Estimators and methods of colocalisation.
        maf: Rarer variants are used by no method.
        ld_label: What messages call the LD, or None if there is none.
        binary: The traits whose effects are log odds ratios.
        sds: The exposures' and the outcomes', if known.
    """

    methods: tuple[str, ...]
    settings: CisSettings
    maf: float
    ld_label: str | None
    seed: int = 0
    binary: frozenset[str] = frozenset()
    sds: tuple[float | None, float | None] = (None, None)

    def __call__(self, unit: Unit, threads: int) -> Tables:
        return _UnitRun(self, unit, threads).run()


class _UnitRun:
    def __init__(self, analysis: CisAnalysis, unit: Unit, threads: int) -> None:
        self.analysis, self.unit, self.threads = analysis, unit, threads
        self.checker = Checker(unit, analysis.ld_label, threads)
        self.region, self.ld = self.checker.region, self.checker.ld
        self.sites = self.region.variants["variant", "chrom", "pos"]
        self.names = self.sites["variant"]
        self.in_full = unit.outcomes and unit.scan_size * unit.outcomes.scan_size <= MAX_PAIRS_IN_FULL
        self.estimators = [method for method in analysis.methods if method not in COLOC]
        self.rows: dict[str, list[tuple[Any, ...]]] = {name: [] for name in SCHEMAS if name != "variants"}
        self.variant_tables = [pl.DataFrame(schema=SCHEMAS["variants"])]
        self.instruments: list[dict[str, Any]] = []
        self.unmatched: dict[str, list[Ints]] = defaultdict(list)
        # Exposures with the same variants and outcomes share MR-link-2's decomposition.
        self.link2_jobs: dict[tuple[Any, ...], tuple[list[Trait], list[Trait]]] = {}

    def run(self) -> Tables:
        unit, checker = self.unit, self.checker
        exposures = checker.aligned(unit, self.analysis.maf)
        outcomes = checker.aligned(unit.outcomes, self.analysis.maf) if unit.outcomes else []
        self._require_one_unit()
        for locus, exposure in zip(unit.loci, exposures, strict=True):
            kept = checker.exposure(exposure)
            if kept is None or not len(kept.variants):
                self.rows["skipped"].append((exposure.name, None, "no_variants" if kept else LD_MISMATCH))
                continue
            span, usable = self.region.span_of(locus.interval), []
            for outcome in outcomes:
                if (inside := checker.outcome(outcome, exposure.name, span)) is None:
                    self.rows["skipped"].append((exposure.name, outcome.name, LD_MISMATCH))
                else:
                    usable.append(inside)
            self._analyse(kept, usable)
        self._fit_link2()
        for name, variants in self.unmatched.items():
            reason = (
                "unusable in an outcome, and not used against it"
                if name == EVERY_TRAIT
                else "not in this outcome"
            )
            checker.drop(name, np.unique(np.concatenate(variants)), reason)
        tables = {
            name: pl.DataFrame(rows, SCHEMAS[name], orient="row").fill_nan(None)
            for name, rows in self.rows.items()
        }
        tables["variants"] = pl.concat(self.variant_tables)
        if self.instruments:
            columns = {
                name: np.concatenate([part[name] for part in self.instruments])
                for name in self.instruments[0]
            }
            tables["instruments"] = instrument_table(self.region, columns)
        return tables | checker.tables()

    def _require_one_unit(self) -> None:
        if self.estimators and self.unit.outcomes and np.isnan(self.ld.frequencies).all():
            standardised = (pl.col("unit") == "genotype_sd") & pl.col("eaf").is_null()
            sides = {
                unit.rows.sites.select(standardised.any()).item() for unit in (self.unit, self.unit.outcomes)
            }
            require(
                len(sides) == 1,
                "One trait's effects are per allele and the other's per standard deviation of genotype. "
                "Give --exposure-frequencies, so that they can be compared.",
            )

    def _analyse(self, exposure: Trait, outcomes: Sequence[Trait]) -> None:
        alike: dict[bytes, tuple[Ints, list[Trait]]] = {}
        for outcome in outcomes:
            own, theirs = _shared(exposure.variants, outcome.variants)
            if len(own):
                alike.setdefault(own.tobytes(), (own, []))[1].append(outcome.take(theirs))
            if 0 < len(own) < len(exposure.variants):
                label = EVERY_TRAIT if self.unit.list_once else outcome.name
                self.unmatched[label].append(np.delete(exposure.variants, own))
        for own, group in alike.values():
            self._analyse_alike(exposure.take(own), group)
        if "link2" in self.estimators and alike:
            self._plan_link2(exposure, [outcome for _, group in alike.values() for outcome in group])

    def _region_of(self, exposure: Trait) -> CisRegion:
        positions, settings = self.region.positions[exposure.variants], self.analysis.settings
        return CisRegion(self.ld, exposure.variants, positions, exposure.effects, settings, self.threads)

    def _analyse_alike(self, exposure: Trait, outcomes: Sequence[Trait]) -> None:
        """All these traits have the same variants."""
        analysis, region = self.analysis, self._region_of(exposure)
        first = exposure.effects.replace(binary=exposure.name in analysis.binary)
        for outcome in outcomes:
            pair = exposure.name, outcome.name
            second = outcome.effects.replace(binary=outcome.name in analysis.binary)
            for method in analysis.methods:
                seed = named_seed(analysis.seed, *pair, method)
                if method in COLOC:
                    self._list_coloc(
                        (*pair, method), exposure.variants, region.coloc(method, first, second, analysis.sds)
                    )
                elif method == "sparse":
                    fit, carriers = region.sparse(outcome.effects, seed)
                    self.rows["fits"].append((*pair, method, *fit))
                    for place, probability in carriers.items():
                        site = self.sites.row(exposure.variants[place])
                        self.rows["pleiotropy"].append((*pair, *site, probability))
                elif method != "link2":
                    fit = region.classical(method, outcome.effects, seed)
                    self.rows["fits"].append((*pair, method, *fit))
            if self.estimators:
                self._list_instruments(region, exposure, outcome)
            if self.in_full:
                self._list_variants(region, exposure, outcome)

    def _list_coloc(self, labels: tuple[str, ...], variants: Ints, results: list[Colocalisation]) -> None:
        for found in results:
            hits = (self.names[hit] for hit in variants[[found.hit1, found.hit2, found.best_shared]].tolist())
            row = *labels, *found.pp.tolist(), "ok", len(variants), *hits, found.best_shared_pp
            self.rows["coloc"].append(row)

    def _list_instruments(self, region: CisRegion, exposure: Trait, outcome: Trait) -> None:
        joint = region.instruments
        x, y, count = exposure.take(joint.selected), outcome.take(joint.selected), len(joint.selected)
        self.instruments.append(
            {
                "exposure": np.full(count, exposure.name),
                "place": x.variants,
                "sign": x.sign,
                "beta": joint.beta,
                "se": joint.se,
                "neg_log10_p": np.full(count, np.nan),
                "eaf": x.effects.eaf,
                "marginal_beta": x.effects.beta,
                "marginal_se": x.effects.se,
                "outcome": np.full(count, outcome.name),
                "outcome_beta": y.effects.beta * x.sign,
                "outcome_se": y.effects.se,
            }
        )

    def _list_variants(self, region: CisRegion, exposure: Trait, outcome: Trait) -> None:
        variants, ld_rows = self.region.variants[exposure.variants], region.ld_rows
        z = exposure.effects.z * exposure.sign, outcome.effects.z * exposure.sign
        self.variant_tables.append(
            regional_table(
                variants, exposure.name, outcome.name, z, ld_rows if self.analysis.ld_label else None
            )
        )

    def _plan_link2(self, exposure: Trait, outcomes: list[Trait]) -> None:
        near = exposure.take(self._region_of(exposure).link2_variants())
        if not len(near.variants):
            unfitted = CisEstimate("no_instruments")
            self.rows["fits"] += [(exposure.name, outcome.name, "link2", *unfitted) for outcome in outcomes]
            return
        outcomes = [outcome.take(_shared(near.variants, outcome.variants)[1]) for outcome in outcomes]
        outcomes = [outcome for outcome in outcomes if len(outcome.variants)]
        key = tuple((outcome.name, hash(outcome.variants.tobytes())) for outcome in outcomes)
        if outcomes:
            self.link2_jobs.setdefault((near.variants.tobytes(), *key), ([], outcomes))[0].append(near)

    def _fit_link2(self) -> None:
        for exposures, outcomes in self.link2_jobs.values():
            variants = exposures[0].variants
            spread = [_spread(outcome, variants) for outcome in outcomes]
            effects, share = (
                [exposure.effects for exposure in exposures],
                self.analysis.settings.var_explained,
            )
            fits = link2_estimates(self.ld, variants, effects, spread, share, self.threads)
            for exposure, row in zip(exposures, fits, strict=True):
                named = zip(outcomes, row, strict=True)
                self.rows["fits"] += [(exposure.name, outcome.name, "link2", *fit) for outcome, fit in named]


def _shared(first: Ints, second: Ints) -> tuple[Ints, Ints]:
    """Where the variants that both lists have are in each."""
    place = np.full(max(first.max(initial=0), second.max(initial=0)) + 1, -1)
    place[second] = np.arange(len(second))
    own = np.flatnonzero(place[first] >= 0)
    return own, place[first[own]]


def _spread(trait: Trait, variants: Ints) -> Marginals:
    """At all these variants, with NaN for those that it lacks."""
    effects, places = trait.effects, np.searchsorted(variants, trait.variants)
    columns: Floats = np.full((4, len(variants)), np.nan)
    columns[:, places] = effects.beta, effects.se, effects.eaf, effects.n
    return Marginals(*columns)
