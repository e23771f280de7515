"""Tail probabilities of arrays, from the core, since importing SciPy takes longer than a small run."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from omicmr import _core

_NORMAL = np.array(np.inf)


def two_sided_p(statistic: ArrayLike, dof: ArrayLike | None = None) -> Any:
    """From the normal distribution, or from Student's t. A number gives a number, and an array an array."""
    return _evaluate("two_sided_p", statistic, dof)


def student_neg_log10_p(statistic: ArrayLike, dof: ArrayLike) -> Any:
    """Two-sided, and finite however large the statistic is."""
    return _evaluate("student_neg_log10_p", statistic, dof)


def f_median(numerator_dof: int, denominator_dof: int) -> float:
    return float(_evaluate("f_median", numerator_dof, denominator_dof))


def chi_square_p(statistic: ArrayLike, dof: ArrayLike) -> Any:
    """NaN where `dof` is not above 0."""
    return _evaluate("chi_square_p", statistic, dof)


def t_quantile(probability: ArrayLike, dof: ArrayLike | None = None) -> Any:
    """Of Student's t, or by default of the normal distribution."""
    return _evaluate("t_quantile", probability, dof)


def _evaluate(name: str, values: ArrayLike, dof: ArrayLike | None) -> Any:
    degrees = _NORMAL if dof is None else np.asarray(dof, np.float64)
    return _core.distribution(name, np.asarray(values, np.float64), degrees)[()]
