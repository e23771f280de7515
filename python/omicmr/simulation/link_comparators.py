"""The methods of `cis` in the link design. They see the outcome's summary statistics and the reference's LD."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import NamedTuple
from weakref import WeakKeyDictionary

import numpy as np

from omicmr.analyses.estimators import CisEstimate, CisRegion, CisSettings, link2_estimate
from omicmr.base.seeds import named_seed
from omicmr.base.types import Floats, Ints
from omicmr.data.marginals import Marginals
from omicmr.methods.classical.instrument_effects import InstrumentEffects
from omicmr.methods.classical.univariable import UNIVARIABLE
from omicmr.methods.coloc import COLOC
from omicmr.methods.joint_selection import Statistics, as_ld
from omicmr.methods.link2 import (
    DEFAULT_MAF,
    MAX_VARIANTS,
    VAR_EXPLAINED,
    components,
    fit_components,
    in_own_units,
    standardise,
)
from omicmr.methods.near_copies import prune
from omicmr.simulation.link_design import Replicate
from omicmr.simulation.link_population import Cohort, Population
from omicmr.simulation.link_runs import Run, sparse_settings

_CLUMP_R2, _CLUMP_WINDOW = 0.1, 1_000_000
# A replicate's kernels are short, and those of several replicates run side by side in the widest pool.
_THREADS = 0


def _marginals(study: Statistics, cohort: Cohort, variants: Ints) -> Marginals:
    sizes = np.full(len(study.beta), float(cohort.people))
    return Marginals(study.beta, study.se, study.frequency, sizes, study.phenotypic_variance).take(variants)


def _usable(population: Population) -> Ints:
    varies = (population.exposure.squares > 0) & population.reference.panel.is_common(DEFAULT_MAF)
    return np.flatnonzero(varies)


def _region(replicate: Replicate) -> CisRegion:
    population, variants = replicate.population, _usable(replicate.population)
    reference, exposure = population.reference, _marginals(replicate.exposure, population.exposure, variants)
    settings = CisSettings(ld_people=reference.people)
    return CisRegion(reference.panel, variants, reference.positions[variants], exposure, settings, _THREADS)


def _outcomes(replicate: Replicate, variants: Ints, method: str) -> Iterator[tuple[Marginals, int]]:
    """Each scenario's, with a seed."""
    for at, scenario in enumerate(replicate.scenarios):
        outcome = _marginals(replicate.outcome_statistics(at), replicate.population.outcome, variants)
        yield outcome, named_seed(replicate.seed, method, *map(str, scenario))


def _normal(fit: CisEstimate) -> Run:
    return Run.normal(fit.beta, fit.se, fit.p)


def _sparse(replicate: Replicate) -> list[Run]:
    region = _region(replicate)
    outcomes = zip(_outcomes(replicate, region.variants, "sparse"), replicate.scenarios, strict=True)
    fits = (region.sparse(*outcome, sparse_settings(scenario))[0] for outcome, scenario in outcomes)
    return [Run(fit.beta, fit.se, fit.p, fit.ci_low, fit.ci_high, fit.prob_pleiotropy) for fit in fits]


def _classical(method: str, replicate: Replicate) -> list[Run]:
    region = _region(replicate)
    return [
        _normal(region.classical(method, *each)) for each in _outcomes(replicate, region.variants, method)
    ]


def _ivw_clumped(replicate: Replicate) -> list[Run]:
    """As clumping is commonly used: its instruments are taken to be independent."""
    region = _region(replicate)
    chosen = region.leads(region.common, _CLUMP_R2, _CLUMP_WINDOW)
    x, outcomes = region.exposure.take(chosen), _outcomes(replicate, region.variants[chosen], "ivw")
    fits = (UNIVARIABLE["ivw"](InstrumentEffects(x.beta, x.se, y.beta, y.se)) for y, _ in outcomes)
    return [Run.normal(fit.beta, fit.se, fit.p) for fit in fits]


def _coloc(method: str, replicate: Replicate) -> list[Run]:
    """Half of 1 - pp4 stands for p, so that the level 0.05 is the usual pp4 > 0.9. The best pair of signals counts."""
    region = _region(replicate)
    exposure, outcomes = region.exposure, _outcomes(replicate, region.variants, method)
    results = (region.coloc(method, exposure, outcome) for outcome, _ in outcomes)
    return [Run(p=min(float(pair.pp[:4].sum()) for pair in pairs) / 2) for pairs in results]


class _Basis(NamedTuple):
    """MR-link-2's components of a whole region, with an eigenvector in each row."""

    variants: Ints
    values: Floats
    vectors: Floats


_BASES: WeakKeyDictionary[Population, _Basis] = WeakKeyDictionary()


def _basis(population: Population) -> _Basis:
    if population not in _BASES:
        panel = population.reference.panel
        variants, ld = prune(_usable(population), as_ld(panel), MAX_VARIANTS, _THREADS)
        assert ld is not None
        _BASES[population] = _Basis(variants, *components(ld, np.eye(len(ld)), VAR_EXPLAINED, _THREADS))
    return _BASES[population]


def _link2(replicate: Replicate) -> list[Run]:
    variants, values, vectors = _basis(replicate.population)
    exposure = _marginals(replicate.exposure, replicate.population.exposure, variants)
    outcomes = [outcome for outcome, _ in _outcomes(replicate, variants, "link2")]
    z, n = (np.array([getattr(trait, name) for trait in (exposure, *outcomes)]) for name in ("z", "n"))
    pairs = [(0, 1 + at) for at in range(len(outcomes))]
    projections = vectors @ standardise(z, n).T
    fits = fit_components(values, projections, pairs, n[:, 0], np.arange(len(variants)))
    variances = np.array([trait.sizes / trait.information for trait in (exposure, *outcomes)])
    return [_normal(link2_estimate(fit)) for fit in in_own_units(fits, variances, np.array(pairs))]


COMPARATORS: dict[str, Callable[[Replicate], list[Run]]] = {
    "cis_sparse": _sparse,
    "link2": _link2,
    **{name: partial(_classical, name) for name in UNIVARIABLE},
    "ivw_clumped": _ivw_clumped,
    **{name: partial(_coloc, name) for name in COLOC},
}
