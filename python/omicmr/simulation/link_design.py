"""The simulation of the MR-link paper (van der Graaf et al. 2020), and variations on it."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy.special import expit

from omicmr.base.errors import InputError
from omicmr.base.seeds import named_seed
from omicmr.base.types import Floats, Ints
from omicmr.data.marginals import Marginals
from omicmr.methods.outcome_groups import OutcomeGroup, group_outcomes
from omicmr.simulation.link_population import Cohort, Population

PLEIOTROPY = ("none", "ld", "partial", "overlap")
LARGEST_EFFECT = 0.5
CONFOUNDER_SD = 0.5

_Weights = Sequence[dict[int, float]]


class Variation(NamedTuple):
    """How a design departs from the paper's.

    Attributes:
        split: Each direct effect in LD becomes this many, with the same total variance.
        hide: Whether the causal variants are missing from the genotypes.
        strength: Multiplies the variants' effects on the exposure.
        intercept: The log odds of being a case, if the outcome is cases and controls.
    """

    split: int = 1
    hide: bool = False
    strength: float = 1.0
    reference_size: int | None = None
    intercept: float | None = None


VARIATIONS = {
    "paper": Variation(),
    "polygenic": Variation(split=20),
    "untyped": Variation(hide=True),
    "weak": Variation(strength=0.4),
    "small_reference": Variation(reference_size=500),
    "case_control": Variation(intercept=-1.0),
}


class Scenario(NamedTuple):
    """An outcome: b_e times the exposure, plus b_u times an unobserved one."""

    pleiotropy: str
    b_u: float
    b_e: float


class Effects(NamedTuple):
    """Causal variants, among the population's, and their effects per allele."""

    variants: Ints
    sizes: Floats


@dataclass(frozen=True)
class Replicate:
    """One exposure, and an outcome for each scenario.

    Places count the variants that the methods see, and all cohorts count the same alleles.

    Attributes:
        outcomes: People by scenarios.
        xty: Variants by scenarios, for the outcomes as `group` holds them. `yty` has their sums of squares.
    """

    population: Population
    scenarios: Sequence[Scenario]
    seed: int
    causal: Effects
    exposure: Marginals
    unobserved: Sequence[Effects]
    case_control: bool
    outcomes: Floats
    xty: Floats
    yty: Floats

    def group(self, scenarios: Ints | slice = slice(None)) -> OutcomeGroup:
        return _group(self.outcomes[:, scenarios], self.case_control)

    @cached_property
    def outcome_statistics(self) -> Marginals:
        """A row for each scenario."""
        return _marginal_statistics(self.population.outcome, self.xty.T, self.yty[:, None], self.case_control)


def draw_replicates(
    population: Population,
    variation: Variation,
    causal: int,
    scenarios: Sequence[Scenario],
    seeds: Sequence[int],
) -> Iterator[Replicate]:
    """A replicate for each seed. Rounding aside, it depends on no other seed, and an outcome on no other scenario.

    A replicate's outcomes share their noise. So one pass over the people serves them all, and the differences
    between scenarios are more precise than the scenarios.
    """
    streams = [np.random.default_rng(seed) for seed in seeds]
    causals = [_draw_causal(population, causal, variation.strength, random) for random in streams]
    exposures = _study_exposures(population.exposure, causals, streams)
    unobserved = [
        {
            kind: _draw_unobserved(population, effects.variants, kind, variation, seed)
            for kind in dict.fromkeys(scenario.pleiotropy for scenario in scenarios)
        }
        for seed, effects in zip(seeds, causals, strict=True)
    ]
    genetics = [[effects, *by_kind.values()] for effects, by_kind in zip(causals, unobserved, strict=True)]
    weights = _weights(scenarios, list(unobserved[0]), variation)
    if variation.intercept is None:
        studies = _quantitative_outcomes(population, genetics, weights, streams)
    else:
        studies = _case_control_outcomes(population.outcome, genetics, weights, streams, variation.intercept)
    for at, (outcomes, xty, yty) in enumerate(studies):
        yield Replicate(
            population,
            scenarios,
            seeds[at],
            causals[at],
            exposures[at],
            [unobserved[at][scenario.pleiotropy] for scenario in scenarios],
            variation.intercept is not None,
            outcomes.T,
            xty.T,
            yty,
        )


def _quantitative_outcomes(
    population: Population,
    genetics: Sequence[Sequence[Effects]],
    weights: _Weights,
    streams: Sequence[np.random.Generator],
) -> Iterator[tuple[Floats, Floats, Floats]]:
    """For each replicate: the outcomes and X'y, with a row for each scenario, and y'y."""
    cohort = population.outcome
    noises = np.array([random.standard_normal(cohort.people) for random in streams])
    for genetic, noise, products in zip(genetics, noises, cohort.project(noises), strict=True):
        outcomes = _combine([noise, *(cohort.score(*each) for each in genetic)], weights)
        xty = _combine([products, *(population.project_score(*each) for each in genetic)], weights)
        yield outcomes, xty, cohort.people * outcomes.var(axis=1)


def _case_control_outcomes(
    cohort: Cohort,
    genetics: Sequence[Sequence[Effects]],
    weights: _Weights,
    streams: Sequence[np.random.Generator],
    intercept: float,
) -> Iterator[tuple[Floats, Floats, Floats]]:
    cases = []
    for genetic, random in zip(genetics, streams, strict=True):
        parts = [random.standard_normal(cohort.people), *(cohort.score(*each) for each in genetic)]
        log_odds = _combine(parts, weights)
        risks = expit(intercept + log_odds - log_odds.mean(axis=1, keepdims=True))
        cases.append((random.random(cohort.people) < risks).astype(np.float64))
    group = _group(np.vstack(cases).T, True)
    xty, yty = (np.split(each, len(cases)) for each in (cohort.project(group.residuals.T), group.yty))
    return zip(cases, xty, yty, strict=True)


def _weights(scenarios: Sequence[Scenario], kinds: list[str], variation: Variation) -> _Weights:
    """What each outcome takes of the noise, of the exposure's genetic value, and of the unobserved ones'."""
    weights = []
    for kind, b_u, b_e in scenarios:
        # The confounder enters E, U and the outcome. It and their noises are normal, and so is their sum.
        variance = (CONFOUNDER_SD * (1 + b_e + b_u)) ** 2 + b_e**2 + b_u**2 + (variation.intercept is None)
        weights.append({0: variance**0.5, 1: b_e, 2 + kinds.index(kind): b_u})
    return weights


def _combine(parts: Sequence[Floats], weights: _Weights) -> Floats:
    return np.array([sum(weight * parts[part] for part, weight in each.items()) for each in weights])


def _group(outcomes: Floats, case_control: bool) -> OutcomeGroup:
    people, count = outcomes.shape
    (group,), _ = group_outcomes(outcomes, None, np.ones(people, bool), np.full(count, case_control))
    return group


def _marginal_statistics(cohort: Cohort, xty: Floats, yty: Floats, binary: bool = False) -> Marginals:
    """A variant that does not vary in the cohort is absent."""
    squares = np.where(cohort.squares > 0, cohort.squares, np.nan)
    beta = xty / squares
    se = np.sqrt((yty - beta * xty) / (cohort.people - 2) / squares)
    return Marginals(beta, se, cohort.frequencies, cohort.people, binary=binary)


def _draw_causal(population: Population, count: int, strength: float, random: np.random.Generator) -> Effects:
    eligible = np.flatnonzero(population.eligible)
    for _ in range(1000 if count <= len(eligible) else 0):
        variants = random.choice(eligible, count, replace=False)
        if len(_partners(population, variants)) >= count:
            return Effects(variants, strength * random.uniform(-LARGEST_EFFECT, LARGEST_EFFECT, count))
    raise InputError(
        f"The genotypes have too little LD for {count} causal variants and as many in LD with them. "
        "Give a denser region, or lower --causal-variants."
    )


def _partners(population: Population, variants: Ints) -> Ints:
    return np.setdiff1d(np.flatnonzero(population.in_ld[variants].any(axis=0)), variants, assume_unique=True)


def _study_exposures(
    cohort: Cohort, causals: Sequence[Effects], streams: Sequence[np.random.Generator]
) -> list[Marginals]:
    noises = np.hypot(CONFOUNDER_SD, 1) * np.array(
        [random.standard_normal(cohort.people) for random in streams]
    )
    values = noises + [cohort.score(*effects) for effects in causals]
    products = zip(cohort.project(values), cohort.people * values.var(axis=1), strict=True)
    return [_marginal_statistics(cohort, xty, yty) for xty, yty in products]


def _draw_unobserved(
    population: Population, causal: Ints, pleiotropy: str, variation: Variation, seed: int
) -> Effects:
    random = np.random.default_rng(named_seed(seed, pleiotropy))
    count = 0 if pleiotropy == "none" else len(causal)
    shared = {"overlap": count, "partial": count // 2}.get(pleiotropy, 0)
    partners = _partners(population, causal)
    linked = random.choice(partners, min((count - shared) * variation.split, len(partners)), replace=False)
    sizes = random.uniform(-LARGEST_EFFECT, LARGEST_EFFECT, shared + len(linked))
    sizes[shared:] *= np.sqrt((count - shared) / max(len(linked), 1))
    return Effects(np.concatenate([causal[:shared], linked]), sizes)
