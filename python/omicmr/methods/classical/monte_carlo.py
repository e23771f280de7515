"""Draws from the core until a standard error or a p-value is precise enough."""

from collections.abc import Callable
from functools import partial
from math import ceil, sqrt
from typing import Literal, NamedTuple

import numpy as np

from omicmr import _core
from omicmr.base.types import Floats
from omicmr.methods.classical.instrument_effects import InstrumentEffects
from omicmr.methods.classical.weighted_regression import ld_root

# A bootstrap standard error is drawn until its own error is this share of it.
RELATIVE_ERROR = 0.01
FIRST_BOOTSTRAP_DRAWS = 4096
# A p-value is drawn until it lies this many of its errors from the level at which it is judged.
CLEAR_ERRORS = 3
FIRST_TEST_DRAWS = 10_000
MAX_DRAWS = 327_680
MAD_TO_SD = 1.4826


class Sampled(NamedTuple):
    """The observed statistic, and the figure that the draws give with its Monte Carlo error."""

    observed: float
    value: float
    error: float
    draws: int


class Sampler:
    """The draws of one statistic, which grow on demand and are the same at any thread count."""

    def __init__(
        self,
        statistic: Literal["median", "mode", "global", "distortion"],
        effects: InstrumentEffects,
        seed: int,
        threads: int,
        outliers: int = 0,
    ) -> None:
        columns = np.array(effects[:4], dtype=np.float64)
        root = ld_root(effects.ld)
        self._draw = partial(
            _core.monte_carlo, statistic, columns, root, seed, threads=threads, outliers=outliers
        )
        self._draws = np.empty(0)

    def first(self, count: float) -> tuple[float, Floats]:
        """The observed statistic and at least `count` draws, up to the limit."""
        block = _core.MONTE_CARLO_BLOCK
        observed, more = self._draw((len(self._draws) // block, ceil(min(count, MAX_DRAWS) / block)))
        self._draws = np.concatenate([self._draws, more])
        return observed, self._draws

    def standard_error(self, spread: Callable[[Floats], tuple[float, float]]) -> Sampled:
        count: float = FIRST_BOOTSTRAP_DRAWS
        while True:
            observed, draws = self.first(count)
            se, error = spread(draws)
            if not error > RELATIVE_ERROR * se or len(draws) >= MAX_DRAWS:
                return Sampled(observed, se, error, len(draws))
            count = len(draws) * min(4.0, 1.05 * (error / (RELATIVE_ERROR * se)) ** 2)

    def p_value(self, level: float) -> Sampled:
        """The chance of a draw as far from 0 as the observed statistic, counting that as one of them."""
        count = FIRST_TEST_DRAWS
        while True:
            observed, draws = self.first(count)
            p = (1 + int(np.count_nonzero(np.abs(draws) >= abs(observed)))) / (1 + len(draws))
            error = sqrt(p * (1 - p) / len(draws))
            if abs(p - level) > CLEAR_ERRORS * error or len(draws) >= MAX_DRAWS:
                return Sampled(observed, p, error, len(draws))
            count = 2 * len(draws)


def standard_deviation(draws: Floats) -> tuple[float, float]:
    """The draws' standard deviation, and its error from their kurtosis."""
    squares = (draws - draws.mean()) ** 2
    sd = sqrt(squares.sum() / (len(draws) - 1))
    return sd, float(squares.std()) / (2 * sd * sqrt(len(draws))) if sd else 0.0


def scaled_mad(draws: Floats) -> tuple[float, float]:
    """The median absolute deviation as a normal SD, and its error from the neighbouring order statistics."""
    deviations = np.sort(np.abs(draws - np.median(draws)))
    # A median's rank has an SD of √n / 2, and this is four of them.
    middle, reach = len(draws) // 2, round(2 * sqrt(len(draws)))
    error = (deviations[middle + reach] - deviations[middle - reach]) / 8
    return MAD_TO_SD * float(deviations[middle]), MAD_TO_SD * float(error)
