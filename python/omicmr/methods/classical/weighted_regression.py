"""Generalised least squares of outcome effects on exposure effects: the base of IVW and Egger."""

from functools import lru_cache
from typing import NamedTuple

import numpy as np
from scipy.linalg import lapack
from scipy.special import ndtr, stdtr

from omicmr.base.types import Floats, Ints

# A column of which the others leave less than this share of the variance is taken as dependent on them.
MIN_UNEXPLAINED = 1e-12
# The same for a variant in an LD matrix, which is rarely stored to more than six digits.
MIN_UNEXPLAINED_LD = 1e-6


class NotEstimable(Exception):
    """The data do not determine the estimate. The one argument is the status to report."""


class Regression(NamedTuple):
    """Coefficients, their standard errors at unit residual variance, and the residual sum of squares."""

    beta: Floats
    unit_se: Floats
    q: float


class InterceptRegression(NamedTuple):
    """For each exposure, the fit with the intercept that is oriented on it."""

    beta: Floats
    unit_se: Floats
    intercept: Floats
    intercept_unit_se: Floats
    q: Floats


def ld_root(ld: Floats | None) -> Floats | None:
    """The lower Cholesky factor of an LD matrix. None stands for independent variants, here and below."""
    if ld is None:
        return None
    root, failed = lapack.dpotrf(ld, lower=True)
    if failed or root.diagonal().min() ** 2 < MIN_UNEXPLAINED_LD:
        raise NotEstimable("singular_ld")
    return np.asarray(root)


def decorrelate(columns: Floats, root: Floats | None) -> Floats:
    """Columns whose errors had the correlation root root', with independent errors."""
    return columns if root is None else np.asarray(lapack.dtrtrs(root, columns, lower=True)[0])


def whiten(columns: list[Floats], by_se: Floats, root: Floats | None) -> Floats:
    """The columns side by side, on the scale where the outcome's errors are independent with variance 1."""
    return decorrelate(np.column_stack(columns) / by_se[:, None], root)


def triangular_factor(columns: Floats, d: int) -> tuple[Floats, Floats]:
    """R of the columns' QR decomposition, and the inverse of its block for the first d columns."""
    factor = lapack.dgeqrf(columns)[0][: columns.shape[1]]
    factor = factor * _upper_triangle(*factor.shape)
    leading = factor[:d, :d]
    if not (leading.diagonal() ** 2 > MIN_UNEXPLAINED * _squares(leading.T)).all():
        raise NotEstimable("collinear_exposures" if d > 1 else "no_exposure_effect")
    return factor, lapack.dtrtri(leading)[0]


def _squares(rows: Floats) -> Floats:
    squares: Floats = np.vecdot(rows, rows)
    return squares


@lru_cache(maxsize=16)
def _upper_triangle(rows: int, columns: int) -> Floats:
    """Making this mask takes longer than decomposing a few instruments' effects."""
    return np.triu(np.ones((rows, columns)))


def through_origin(bx: Floats, by: Floats, by_se: Floats, root: Floats | None) -> Regression:
    """Regresses `by` on the columns of `bx`, without an intercept."""
    d = bx.shape[1]
    factor, inverse = triangular_factor(whiten([bx, by], by_se, root), d)
    residual = factor[d:, d]
    return Regression(inverse @ factor[:d, d], np.sqrt(_squares(inverse)), float(residual @ residual))


def with_intercept(
    bx: Floats, by: Floats, by_se: Floats, root: Floats | None, signs: Floats
) -> InterceptRegression:
    """Egger regressions, one for each exposure, with the variants turned by its column of `signs`.

    Turning variants and their LD is the same as giving the intercept's column those signs, so all
    the regressions share one decomposition.
    """
    d = bx.shape[1]
    factor, inverse = triangular_factor(whiten([bx, by, signs], by_se, root), d)
    y_left, signs_left = factor[d:, d], factor[d:, d + 1 :]
    information = _squares(signs_left.T)
    if not (information > MIN_UNEXPLAINED * _squares(factor[:, d + 1 :].T)).all():
        raise NotEstimable("equal_exposure_effects")
    intercept = y_left @ signs_left / information
    shift = np.vecdot(inverse, factor[:d, d + 1 :].T)
    return InterceptRegression(
        beta=inverse @ factor[:d, d] - shift * intercept,
        unit_se=np.sqrt(_squares(inverse) + shift**2 / information),
        intercept=intercept,
        intercept_unit_se=information**-0.5,
        q=_squares(y_left - (signs_left * intercept).T),
    )


def two_sided_p(statistic: Floats | float, df: Ints | int | None = None) -> Floats:
    """From the normal distribution, or from Student's t with `df` degrees of freedom."""
    lower = -np.abs(statistic)
    return np.asarray(2 * (ndtr(lower) if df is None else stdtr(df, lower)))
