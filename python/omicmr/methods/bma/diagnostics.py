"""Outlying and influential variants, in each of the leading models."""

from statistics import NormalDist
from typing import NamedTuple

import numpy as np

from omicmr.base.types import Bools, Floats
from omicmr.methods.tails import f_median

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


def diagnose(x: Floats, y: Floats, prior_variance: Floats, weights: Floats, noise: float) -> Diagnostics:
    """Cook's distance is NaN for a model with no exposure, or with no variant to spare.

    Args:
        x: The model's own columns.
        weights: Each variant's in the fit.
        noise: The residual variance against which q is measured.
    """
    n, k = x.shape
    solved = np.linalg.solve(x.T * weights @ x + np.diag(1 / prior_variance), x.T * weights)
    predicted, leverage = x @ (solved @ y), (x * solved.T).sum(1)
    q = (y - predicted) ** 2 / noise
    q_limit = NormalDist().inv_cdf(0.025 / n) ** 2
    if not 0 < k < n:
        return Diagnostics(predicted, q, np.full(n, np.nan), q_limit, np.nan)
    distance = weights * q * leverage / (k * (weights @ q) / (n - k) * (1 - leverage) ** 2)
    return Diagnostics(predicted, q, distance, q_limit, f_median(k, n - k))


def flag(leaders: list[Diagnostics]) -> Bools:
    """The variants that are outlying or influential in every leading model."""
    return np.asarray(np.all([model.outlier | model.influential for model in leaders], axis=0))
