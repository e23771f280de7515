"""Corrections for many tests. A missing p-value is no test, and stays missing."""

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


def bayesian_fdr(pip: Floats) -> Floats:
    """The expected share of false picks among all that are at least as probable. Ties get the same rate."""
    tested = np.flatnonzero(~np.isnan(pip))
    false = 1 - pip[tested]
    ascending = np.sort(false)
    picks = np.searchsorted(ascending, false, "right")
    rates = np.full(len(pip), np.nan)
    rates[tested] = np.cumsum(ascending)[picks - 1] / picks
    return rates
