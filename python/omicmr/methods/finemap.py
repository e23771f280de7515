"""Fine-mapping from z-scores and LD. docs/fine-mapping.md gives the model."""

from dataclasses import dataclass
from math import log, nan
from typing import NamedTuple

import numpy as np

from omicmr import _core
from omicmr.base.errors import listing, require
from omicmr.base.types import Floats, Ints
from omicmr.data.marginals import Marginals
from omicmr.ld import Ld
from omicmr.methods.further_signals import robust_susie
from omicmr.methods.susie import SusieSettings

FINEMAP_METHODS = ("subsets", "susie")
MAX_CAUSAL = 30
MIN_PRIOR_Z = 5.0
CONFIGURATIONS = 10
_PRECISION, _MAX_SWEEPS = 0.01, 8_000
_PURITY_SAMPLE = 100


@dataclass(frozen=True)
class FinemapSettings:
    """
    Attributes:
        prior_z: The prior SD of a causal variant's z-score. By default `subsets` takes the region's largest, or
            5 if more, and `susie` estimates it for each signal.
        expected_causal: How many of the region's variants the prior expects to be causal.
        max_unscreened: Of more variants than this, only a shortlist is sampled.
        method: `subsets` weighs sets of causal variants. `susie` fits `max_causal` single effects.
        min_purity: For `susie`, the least |r| within a credible set that is reported.
    """

    max_causal: int = 10
    coverage: float = 0.95
    prior_z: float | None = None
    expected_causal: float = 1.0
    max_unscreened: int = 600
    method: str = "subsets"
    min_purity: float = 0.5

    def __post_init__(self) -> None:
        require(
            self.method in FINEMAP_METHODS,
            f"`method` must be one of {listing(FINEMAP_METHODS)}, not {self.method}.",
        )
        require(1 <= self.max_causal <= MAX_CAUSAL, f"`max_causal` must be from 1 to {MAX_CAUSAL}.")
        require(0 < self.coverage < 1, f"`coverage` must lie between 0 and 1, not {self.coverage}.")
        require(
            self.prior_z is None or 0.1 <= self.prior_z <= 1000,
            f"`prior_z` must be from 0.1 to 1,000, not {self.prior_z}.",
        )
        require(
            0 < self.expected_causal <= MAX_CAUSAL,
            f"`expected_causal` must be above 0 and at most {MAX_CAUSAL}.",
        )


DEFAULT_FINEMAP = FinemapSettings()


class SearchPlan(NamedTuple):
    """The prior and the effort, as the core's `fine_mapping::Settings` describes them."""

    max_causal: int
    log_odds: float
    prior_variance: float
    max_unscreened: int
    precision: float = _PRECISION
    max_sweeps: int = _MAX_SWEEPS
    keep: int = CONFIGURATIONS


class CredibleSet(NamedTuple):
    """
    Attributes:
        members: The likeliest first.
        probability: That at least one of them is causal.
        purity: Their least |r|.
    """

    members: Ints
    probability: float
    purity: float


class Configuration(NamedTuple):
    members: list[int]
    posterior: float
    log_bf: float


class FineMap(NamedTuple):
    """
    Attributes:
        pip_se: The Monte Carlo error, which is 0 if every configuration was scored.
        best: The likeliest configurations. SuSiE has one, of its sets' leads, without a Bayes factor.
        by_size: The probability of each number of causal variants, from 0. For SuSiE it marks the number of sets.
        converged: False if SuSiE ran out of iterations.
    """

    pip: Floats
    pip_se: Floats
    sets: list[CredibleSet]
    best: list[Configuration]
    by_size: Floats
    converged: bool = True


def plan_search(z: Floats, settings: FinemapSettings) -> SearchPlan:
    prior_z = settings.prior_z or max(MIN_PRIOR_Z, float(np.abs(z).max()))
    log_odds = -log(max(len(z) / settings.expected_causal - 1, 1))
    return SearchPlan(settings.max_causal, log_odds, prior_z**2, settings.max_unscreened)


def fine_map(
    trait: Marginals, ld: Ld, settings: FinemapSettings = DEFAULT_FINEMAP, seed: int = 1, threads: int = 1
) -> FineMap:
    """Which of the variants are causal for one trait. A variant with an absent effect has a `pip` of NaN."""
    effects, ld, places = ld.at_present(trait)
    require(len(places), "Fine-mapping needs at least one variant with an effect.")
    found = (
        _by_susie(effects, ld, settings)
        if settings.method == "susie"
        else _search(effects, ld, settings, seed, threads)
    )
    pip, pip_se = np.full((2, trait.n_variants), np.nan)
    pip[places], pip_se[places] = found.pip, found.pip_se
    sets = [credible._replace(members=places[credible.members]) for credible in found.sets]
    sets.sort(key=lambda credible: -abs(trait.z[credible.members[0]]))
    best = [each._replace(members=places[each.members].tolist()) for each in found.best]
    return found._replace(pip=pip, pip_se=pip_se, sets=sets, best=best)


def _by_susie(trait: Marginals, ld: Ld, settings: FinemapSettings) -> FineMap:
    variance = settings.prior_z and settings.prior_z**2
    fit = robust_susie(
        trait, ld, SusieSettings(settings.max_causal, variance, settings.coverage, settings.min_purity)
    )
    sets = [CredibleSet(found.variants, found.coverage, found.purity) for found in fit.sets]
    leads = sorted(int(found.variants[0]) for found in fit.sets)
    best = Configuration(leads, float(np.prod([fit.alpha[found.effect].max() for found in fit.sets])), nan)
    by_size = np.eye(settings.max_causal + 1)[len(sets)]
    return FineMap(fit.pip, np.zeros(len(ld)), sets, [best], by_size, fit.converged)


def _search(trait: Marginals, ld: Ld, settings: FinemapSettings, seed: int, threads: int) -> FineMap:
    search = plan_search(trait.score_z, settings)
    found = _core.fine_map(trait, ld, search, seed, threads)
    pip, signals, error = found["inclusion"], found["signals"], found["inclusion_se"]
    sets = []
    for signal in range(signals.max() + 1):
        members = np.flatnonzero(signals == signal)
        members = members[_core.rank(pip[members])]
        covered = _coverage(members, pip, found["draws"], found["draw_shares"])
        if len(enough := np.flatnonzero(covered >= settings.coverage)):
            # Variants that the data cannot tell apart are in or out together.
            members = members[pip[members] >= pip[members[enough[0]]] * (1 - 1e-9)]
            sample = members[:: -(-len(members) // _PURITY_SAMPLE)]
            purity = float(np.abs(ld.matrix(sample, threads)).min())
            sets.append(CredibleSet(members, min(float(covered[len(members) - 1]), 1.0), purity))
    best = [
        Configuration(
            members, min(np.exp(weight - found["log_evidence"]), 1.0), weight - len(members) * search.log_odds
        )
        for members, weight in zip(found["best"], found["best_log_weights"].tolist(), strict=True)
    ]
    return FineMap(pip, np.zeros(len(pip)) if error is None else error, sets, best, found["by_size"])


def _coverage(members: Ints, pip: Floats, draws: Ints, shares: Floats) -> Floats:
    """The probability that the first so many members hold a causal variant.

    The sum of their PIPs counts a configuration once for each member that it has, so the repeats come off.
    """
    rank = np.full(len(pip) + 1, len(members))
    rank[members] = np.arange(len(members))
    repeats = np.sort(rank[draws], axis=1)[:, 1:]
    counted_again = np.bincount(repeats.ravel(), np.repeat(shares, repeats.shape[1]), len(members) + 1)
    return np.asarray(np.cumsum(pip[members] - counted_again[:-1]))
