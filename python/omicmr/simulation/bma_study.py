"""The comparison of Zuber et al. (2020): how well each method ranks the exposures and estimates effects."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from threadpoolctl import threadpool_limits

from omicmr.base.types import Bools, Floats
from omicmr.methods.bma.search import Prior, Problem, Search, average_models
from omicmr.methods.classical.instrument_effects import InstrumentEffects
from omicmr.methods.classical.multivariable import IN_ONE_UNIT
from omicmr.simulation.bma_design import Replicate, Scenario, draw_replicate

METHODS = ("bma", "best_model", "mv_ivw", "lars", "lasso", "elastic_net")
FALSE_POSITIVE_RATES = np.linspace(0, 1, 101)
# The paper's prior probability is 0.5 for a panel this small, and otherwise 0.1.
SMALL_PANEL = 12
# Monte Carlo errors of this size are far below the differences between replicates.
SEARCH = Search(precision=0.01, cheap_models=1e6, iterations=10_000)


class Scores(NamedTuple):
    """For each replicate and method; NaN where there was no estimate. `roc` has a last axis of rates."""

    auc: Floats
    mse: Floats
    roc: Floats


def score_replicates(scenario: Scenario, numbers: range, methods: Sequence[str], seed: int) -> Scores:
    shape = len(numbers), len(methods)
    scores = Scores(*(np.full(s, np.nan) for s in (shape, shape, (*shape, len(FALSE_POSITIVE_RATES)))))
    with threadpool_limits(1, "blas"):
        for row, number in enumerate(numbers):
            data = draw_replicate(scenario, number, seed)
            for column, (effects, evidence) in enumerate(_fit(data, methods)):
                if not np.isnan(effects).any():
                    scores.mse[row, column] = np.mean((effects - data.theta) ** 2)
                    scores.auc[row, column], scores.roc[row, column] = roc_curve(evidence, data.theta != 0)
    return scores


def roc_curve(evidence: Floats, causal: Bools) -> tuple[float, Floats]:
    """The area under the curve, and the true-positive rate at each of `FALSE_POSITIVE_RATES`.

    Tied exposures, such as those that a lasso sets to zero, come in random order: a straight line.
    """
    levels = np.unique(-evidence, return_inverse=True)[1]
    true, false = (
        np.append(0, np.bincount(levels, kind).cumsum()) / kind.sum() for kind in (causal, ~causal)
    )
    # Where the curve rises straight up, the rate is that of the top.
    before = np.searchsorted(false, FALSE_POSITIVE_RATES + 1e-12) - 1
    slopes = np.append(np.diff(true) / np.maximum(np.diff(false), 1e-300), 0)
    rates = true[before] + slopes[before] * (FALSE_POSITIVE_RATES - false[before])
    return float(np.trapezoid(true, false)), rates


def _fit(data: Replicate, methods: Sequence[str]) -> list[tuple[Floats, Floats]]:
    """Each method's effects, and the evidence by which it ranks the exposures."""
    fits = _average(data) if {"bma", "best_model"} & set(methods) else {}
    for name in set(methods) - set(fits):
        fit = IN_ONE_UNIT[name](
            InstrumentEffects(data.x, data.x * np.nan, data.y, np.ones(len(data.y))), data.seed
        )
        fits[name] = fit.beta, np.abs(fit.beta if np.isnan(fit.se).all() else fit.beta / fit.se)
    return [fits[name] for name in methods]


def _average(data: Replicate) -> dict[str, tuple[Floats, Floats]]:
    size = len(data.theta)
    problem = Problem(data.x, data.y, Prior.uniform(size, 0.5 if size <= SMALL_PANEL else 0.1))
    posterior = average_models(problem, replace(SEARCH, seed=data.seed))
    best, model = np.zeros(size), np.array(posterior.best[:1], dtype=np.int64)
    best[model[0]] = problem.solve(model)[0][0]
    return {"bma": (posterior.mace, posterior.mip), "best_model": (best, np.abs(best))}
