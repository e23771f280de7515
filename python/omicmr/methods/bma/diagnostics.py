"""Outlying and influential variants, in each of the leading models."""

from typing import NamedTuple

import numpy as np
from scipy.special import chdtri, fdtri

from omicmr.base.types import Bools, Floats
from omicmr.methods.bma.search import Posterior, Problem

LEADING_PROBABILITY = 0.02


class Diagnostics(NamedTuple):
    """One model's fit to each variant, with the limits past which a variant stands out."""

    predicted: Floats
    q: Floats
    cooks_distance: Floats
    q_limit: float
    cooks_limit: float

    @property
    def outlier(self) -> Bools:
        return self.q > self.q_limit

    @property
    def influential(self) -> Bools:
        return self.cooks_distance > self.cooks_limit


def diagnose(problem: Problem, model: list[int]) -> Diagnostics:
    """Cook's distance is NaN for a model with no exposure, or with no variant to spare."""
    n, k = len(problem.y), len(model)
    x = problem.x[:, model]
    (theta,), (inverse,) = problem.solve(np.array([model], dtype=np.int64))
    predicted, leverage = x @ theta, (x @ inverse * x).sum(1)
    q = (problem.y - predicted) ** 2
    q_limit = float(chdtri(1, 0.05 / n))
    if not 0 < k < n:
        return Diagnostics(predicted, q, np.full(n, np.nan), q_limit, np.nan)
    distance = q * leverage / (k * q.sum() / (n - k) * (1 - leverage) ** 2)
    return Diagnostics(predicted, q, distance, q_limit, float(fdtri(k, n - k, 0.5)))


def diagnose_leaders(problem: Problem, posterior: Posterior) -> list[Diagnostics]:
    """Of each model above the leading probability, or of the best one if there is none."""
    leaders = max(1, int((posterior.probabilities > LEADING_PROBABILITY).sum()))
    return [diagnose(problem, model) for model in posterior.best[:leaders]]


def flag(leaders: list[Diagnostics]) -> Bools:
    """The variants that are outlying or influential in every leading model."""
    return np.asarray(np.all([model.outlier | model.influential for model in leaders], axis=0))
