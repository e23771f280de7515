"""Corrections for many tests. A missing p-value is no test, and stays missing."""

from typing import NamedTuple, Self

import numpy as np

from omicmr.base.types import Floats


def benjamini_hochberg(p: Floats) -> Floats:
    """The least false discovery rate at which each test is a discovery."""
    tested = np.flatnonzero(~np.isnan(p))
    descending = tested[np.argsort(-p[tested])]
    adjusted = np.full(len(p), np.nan)
    ranks = np.arange(len(tested), 0, -1)
    adjusted[descending] = np.minimum.accumulate(p[descending] * len(tested) / ranks)
    return adjusted


def bonferroni(p: Floats) -> Floats:
    adjusted: Floats = np.minimum(p * np.count_nonzero(~np.isnan(p)), 1.0)
    return adjusted


class FdrCurve(NamedTuple):
    """The expected share of false picks among all that are at least as probable. Ties get the same rate."""

    false: Floats
    rates: Floats

    @classmethod
    def of(cls, probabilities: Floats) -> Self:
        false = np.sort(1 - probabilities[~np.isnan(probabilities)])
        rates, is_last = np.cumsum(false) / np.arange(1, len(false) + 1), np.diff(false, append=np.inf) > 0
        return cls(false[is_last], rates[is_last])

    def at(self, probabilities: Floats) -> Floats:
        """One that is not among the curve's own has the rate of the next less probable."""
        if not len(self.false):
            return 1 - probabilities
        # A search is several times as quick for values in order.
        order, rates = np.argsort(-probabilities), np.empty(len(probabilities))
        rates[order] = self.rates.take(self.false.searchsorted(1 - probabilities[order]), mode="clip")
        return np.where(np.isnan(probabilities), np.nan, rates)


def bayesian_fdr(pip: Floats) -> Floats:
    return FdrCurve.of(pip).at(pip)
