"""Generalised least squares of outcome effects on exposure effects: IVW and Egger regression.

Arrays have the variants on their last axis. One fit serves a stack of outcomes with one exposure, or one
outcome with several exposures.
"""

from functools import lru_cache
from math import nan
from typing import Any

import numpy as np

from omicmr import _core
from omicmr.base.types import Floats
from omicmr.data.estimate import Estimate
from omicmr.methods.classical.estimator import NotEstimable
from omicmr.methods.classical.instrument_effects import InstrumentEffects
from omicmr.methods.tails import chi_square_p, t_quantile, two_sided_p

# A column of which the others leave less than this share of the variance is taken as dependent on them.
MIN_UNEXPLAINED = 1e-11
# The same for a variant in an LD matrix, which is rarely stored to more than six digits.
MIN_UNEXPLAINED_LD = 1e-6
# Beyond so many products, SciPy's faster LAPACK is worth the time that importing it takes.
_MAX_PLAIN_PRODUCTS = 50_000_000


def ld_root(ld: Floats | None) -> Floats | None:
    """The lower Cholesky factor of an LD matrix. None stands for independent variants, here and below."""
    if ld is None:
        return None
    if len(ld) ** 3 > _MAX_PLAIN_PRODUCTS:
        from scipy.linalg import lapack

        upper, failed = lapack.dpotrf(ld.T, lower=False)
        root = upper.T
    else:
        try:
            root, failed = np.linalg.cholesky(ld), False
        except np.linalg.LinAlgError:
            root, failed = ld, True
    if failed or not root.diagonal().min() ** 2 >= MIN_UNEXPLAINED_LD:
        raise NotEstimable("singular_ld")
    return np.asarray(root)


def decorrelate(rows: Floats, root: Floats | None) -> Floats:
    """Rows whose errors had the correlation root root', with independent errors."""
    if root is None:
        return rows
    if rows.size * len(root) <= _MAX_PLAIN_PRODUCTS:
        return _core.solve_lower(np.ascontiguousarray(root), np.atleast_2d(rows)).reshape(rows.shape)
    from scipy.linalg import lapack

    return np.asarray(lapack.dtrtrs(root.T, rows.T, lower=False, trans=1)[0].T)


def ld_inflation(effects: InstrumentEffects) -> float:
    """How much the inverse of a sample's LD overstates information, on average.

    Weights from that inverse raise Q by this factor, and an estimate's standard error by as much again
    as its square root. Correlations of exactly 0, as between chromosomes, were not estimated.
    """
    if effects.ld is None or not effects.ld_people:
        return 1.0
    partners = np.count_nonzero(effects.ld) / len(effects.ld) - 1
    if partners + 2 >= effects.ld_people:
        raise NotEstimable("small_ld_reference")
    return float(effects.ld_people / (effects.ld_people - partners))


def inverse_gram(x: Floats) -> Floats:
    """The inverse of x x', for a row of x for each exposure."""
    gram = x @ x.T
    try:
        inverse = np.asarray(np.linalg.inv(gram), np.float64)
    except np.linalg.LinAlgError:
        inverse = np.full_like(gram, nan)
    if not all(0 < inflation < 1 / MIN_UNEXPLAINED for inflation in (gram * inverse).diagonal().tolist()):
        raise NotEstimable("collinear_exposures" if len(x) > 1 else "no_exposure_effect")
    return inverse


class _Regression:
    """On the exposures' effects, on the scale where the outcome's errors are independent with variance 1."""

    def __init__(self, effects: InstrumentEffects) -> None:
        self._se, self.root, self.joint = effects.by_se, ld_root(effects.ld), effects.bx.ndim == 2
        self.inflation, self._x = ld_inflation(effects), self.whiten(np.ascontiguousarray(effects.bx.T))
        if self.joint:
            self._inverse = inverse_gram(self._x)
            self.variance = self._inverse.diagonal()
        elif effects.bx.any():
            self.variance = 1 / np.vecdot(self._x, self._x)
        else:
            raise NotEstimable("no_exposure_effect")

    def whiten(self, values: Floats) -> Floats:
        return decorrelate(values / self._se, self.root)

    def fit(self, values: Floats) -> tuple[Any, Floats]:
        """The slopes and residuals. Of a row for each exposure, each row's slope is on its own exposure."""
        y = self.whiten(values)
        if not self.joint:
            slope = np.vecdot(self._x, y) * self.variance
            return slope, y - slope[..., None] * self._x
        slopes = y @ self._x.T @ self._inverse
        return slopes if y.ndim == 1 else slopes.diagonal(), y - slopes @ self._x


def ivw(effects: InstrumentEffects, seed: int = 0, threads: int = 1, floor: float = 1.0) -> Estimate[Any]:
    """Multiplicative random effects, with the residual variance held at `floor` or more."""
    regression = _Regression(effects)
    beta, residuals = regression.fit(effects.by)
    k = len(effects.bx)
    dof = k - (effects.bx.shape[1] if regression.joint else 1)
    q = np.vecdot(residuals, residuals) / regression.inflation if dof else nan
    se = np.sqrt(regression.variance * (np.maximum(floor, q / dof) if dof else 1.0)) * regression.inflation
    p = two_sided_p(beta / se) if floor else nan
    return Estimate(
        beta=beta, se=se, p=p, n_instruments=k, q=q, q_df=dof or nan, pleiotropy_p=chi_square_p(q, dof)
    )


def egger(effects: InstrumentEffects, seed: int = 0, threads: int = 1) -> Estimate[Any]:
    """With several exposures, each one's figures come from the fit that is oriented on that exposure.

    Flipping variants and their LD is the same as giving the intercept's column those signs.
    """
    return _with_intercept(effects, _Regression(effects), np.sign(effects.bx.T, order="C"), 1.0)


def lda_egger(effects: InstrumentEffects, seed: int = 0, threads: int = 1) -> Estimate[Any]:
    """Egger regression of joint effects (Barfield et al. 2018), each flipped to raise the exposure.

    Multiplying that regression by the LD matrix gives one of marginal effects, whose intercept's
    column is LD times the signs.
    """
    regression, ld = _Regression(effects), effects.ld
    if ld is None or regression.root is None:
        return _with_intercept(effects, regression, np.sign(effects.bx), 0.0)
    # The transposed root is lower triangular too, once the variants are in reverse order.
    joint = decorrelate(decorrelate(effects.bx, regression.root)[::-1], regression.root.T[::-1, ::-1])[::-1]
    return _with_intercept(effects, regression, ld @ np.sign(joint), 0.0)


def _with_intercept(
    effects: InstrumentEffects, regression: _Regression, column: Floats, floor: float
) -> Estimate[Any]:
    (slope, y_left), (shift, column_left) = regression.fit(effects.by), regression.fit(column)
    information = np.vecdot(column_left, column_left)
    if not (information * regression.variance > MIN_UNEXPLAINED * shift**2).all():
        raise NotEstimable("equal_exposure_effects")
    intercept = np.vecdot(y_left, column_left) / information
    beta, residuals = slope - shift * intercept, y_left - intercept[..., None] * column_left
    k = len(effects.bx)
    dof = k - 1 - (effects.bx.shape[1] if regression.joint else 1)
    q = np.vecdot(residuals, residuals) / regression.inflation
    scale = np.maximum(floor, q / dof) * regression.inflation**2
    if not floor and (scale < 1e-20).any():
        raise NotEstimable("no_residual_variance")
    se = np.sqrt(scale * (regression.variance + shift**2 / information))
    intercept_se = np.sqrt(scale / information)
    # As in the established packages, only the univariable test is Student's.
    test_dof = None if regression.joint else dof
    p, intercept_p = two_sided_p(beta / se, test_dof), two_sided_p(intercept / intercept_se, test_dof)
    reach = interval_reach(test_dof) * se
    return Estimate(
        beta=beta,
        se=se,
        p=p,
        ci_low=beta - reach,
        ci_high=beta + reach,
        n_instruments=k,
        q=q,
        q_df=dof,
        intercept=intercept,
        intercept_se=intercept_se,
        intercept_p=intercept_p,
        pleiotropy_p=intercept_p,
    )


@lru_cache(maxsize=4096)
def interval_reach(dof: float | None) -> float:
    """How many standard errors a 95% interval reaches on either side."""
    return float(t_quantile(0.975, dof))
