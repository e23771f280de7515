"""What follows from the posterior: the false discovery rate, groups and intervals."""

from dataclasses import replace

import numpy as np

from omicmr.base.types import Floats, Ints
from omicmr.methods.bma.search import Draws, Posterior, Problem, average_models

INTERVAL_TAIL = 0.025
DRAWS = 8192
# Bounds the memory of the batched inverses.
MODELS_AT_ONCE = 1024


def posterior_fdr(mip: Floats) -> Floats:
    """The expected share of non-causal exposures among those whose MIP is at least each one's."""
    false = np.sort(1 - mip)
    picked = np.searchsorted(false, 1 - mip, side="right")
    return np.asarray(np.cumsum(false)[picked - 1] / picked)


def draw_models(problem: Problem, posterior: Posterior) -> Draws:
    """The sampler's own draws, or after another search those of a short run."""
    # No run reaches a precision of 0.0001 so soon, unless every model is certain.
    short = replace(posterior.search, method="sampler", may_grow=False, iterations=DRAWS, precision=1e-4)
    draws = posterior.draws or average_models(problem, short).draws
    assert draws is not None
    return draws


def group_exposures(correlation: Floats, mip: Floats, least_r: float) -> Ints:
    """Each exposure's group, from 0. In order of MIP, each takes in the free ones correlated with it."""
    groups, count = np.full(len(mip), -1), 0
    for leader in np.argsort(-mip, kind="stable"):
        if groups[leader] < 0:
            groups[(groups < 0) & (np.abs(correlation[leader]) >= least_r)] = count
            groups[leader] = count
            count += 1
    return groups


def group_inclusion(groups: Ints, mip: Floats, draws: Draws) -> Floats:
    """The probability that a group holds at least one causal exposure.

    It is the sum of the members' MIPs less the expected surplus of members in a model, so that only
    that small surplus rests on the draws.
    """
    count = int(groups.max()) + 1
    drawn = np.sort(np.append(groups, -1)[draws.models], axis=1)
    rows, places = np.nonzero((drawn[:, 1:] == drawn[:, :-1]) & (drawn[:, 1:] >= 0))
    surplus = np.bincount(drawn[rows, places + 1], draws.counts[rows], count) / draws.counts.sum()
    largest = np.zeros(count)
    np.maximum.at(largest, groups, mip)
    return np.asarray(np.clip(np.bincount(groups, mip, count) - surplus, largest, 1))


def effect_intervals(problem: Problem, mip: Floats, draws: Draws, seed: int) -> Floats:
    """A row for each exposure: the central 95% of its effect's posterior, which is 0 where it is absent."""
    exposures, effects = _draw_effects(problem, draws, np.random.default_rng(seed))
    order = np.argsort(exposures, kind="stable")
    ends = np.cumsum(np.bincount(exposures, minlength=len(mip)))
    bounds = np.zeros((len(mip), 2))
    tail = INTERVAL_TAIL
    for j, drawn in enumerate(np.split(effects[order], ends[:-1])):
        if mip[j] > tail and len(drawn):
            low, high = np.quantile(drawn, [tail / mip[j], 1 - tail / mip[j]])
            # Between the negative and the positive effects lies the mass at 0.
            bounds[j] = (
                low if low < 0 else _quantile_past_zero(drawn, mip[j], tail),
                high if high > 0 else -_quantile_past_zero(-drawn, mip[j], tail),
            )
    return bounds + 0.0


def _quantile_past_zero(drawn: Floats, mip: float, tail: float) -> float:
    """The lower bound when the negative effects do not fill the tail."""
    beyond = tail - (1 - mip)
    return max(0.0, float(np.quantile(drawn, beyond / mip))) if beyond > 0 else 0.0


def _draw_effects(problem: Problem, draws: Draws, random: np.random.Generator) -> tuple[Ints, Floats]:
    """An effect for each exposure of each draw. Given the model, it has a t distribution."""
    n, sizes = len(problem.y), (draws.models >= 0).sum(1)
    exposures, effects = [np.empty(0, np.int64)], [np.empty(0)]
    for size in np.unique(sizes[sizes > 0]):
        of_size = np.flatnonzero(sizes == size)
        for rows in np.array_split(of_size, len(of_size) // MODELS_AT_ONCE + 1):
            models = draws.models[rows, :size]
            theta, inverse = problem.solve(models)
            rss = np.maximum(problem.yty - (theta * problem.xty[models]).sum(1), 0)
            scale = np.sqrt(rss[:, None] / n * np.einsum("mii->mi", inverse))
            each = np.repeat(np.arange(len(rows)), draws.counts[rows])
            exposures.append(models[each].ravel())
            effects.append((theta[each] + scale[each] * random.standard_t(n, (len(each), size))).ravel())
    return np.concatenate(exposures), np.concatenate(effects)
