"""Estimates of one exposure's effect from its instruments' summary statistics.

Every method is called as `UNIVARIABLE[name](effects, seed=1, threads=1)` and returns an `Estimate`.
"""

from collections.abc import Callable
from math import nan, sqrt
from typing import Literal, NamedTuple

import numpy as np
from scipy.linalg import lapack

from omicmr.base.seeds import DEFAULT_SEED
from omicmr.base.types import Floats
from omicmr.methods.classical.instrument_effects import Estimate, InstrumentEffects
from omicmr.methods.classical.monte_carlo import Sampler, scaled_mad, standard_deviation
from omicmr.methods.classical.presso import presso
from omicmr.methods.classical.weighted_regression import (
    InterceptRegression,
    NotEstimable,
    ld_root,
    through_origin,
    two_sided_p,
    with_intercept,
)


class Method(NamedTuple):
    """An estimator, the least number of instruments that it needs, and whether it needs `bx_se`."""

    fit: Callable[[InstrumentEffects, int, int], Estimate]
    least_instruments: int
    draws_exposure: bool = False

    def __call__(self, effects: InstrumentEffects, seed: int = DEFAULT_SEED, threads: int = 1) -> Estimate:
        k = len(effects.bx)
        if k < self.least_instruments:
            return Estimate(k, status="too_few_instruments" if k else "no_instruments")
        if self.draws_exposure and np.isnan(effects.bx_se).any():
            return Estimate(k, status="no_exposure_se")
        try:
            return self.fit(effects, seed, threads)
        except NotEstimable as status:
            return Estimate(k, status=str(status))


def _wald(effects: InstrumentEffects, seed: int, threads: int) -> Estimate:
    """The ratio at the strongest instrument. Of equally strong ones, the most precise."""
    precision, strength = np.abs(effects.bx / effects.by_se), np.abs(effects.bx / effects.bx_se)
    strongest = np.lexsort((-precision, -strength))[0]
    bx = float(effects.bx[strongest])
    if bx == 0:
        raise NotEstimable("no_exposure_effect")
    beta, se = float(effects.by[strongest]) / bx, float(effects.by_se[strongest]) / abs(bx)
    return Estimate(1, beta, se, float(two_sided_p(beta / se)))


def _ivw(effects: InstrumentEffects, seed: int, threads: int) -> Estimate:
    """Multiplicative random effects, floored at the fixed-effect error."""
    fit, df = (
        through_origin(effects.bx[:, None], effects.by, effects.by_se, ld_root(effects.ld)),
        len(effects.bx) - 1,
    )
    beta, se = float(fit.beta[0]), float(fit.unit_se[0]) * (sqrt(max(1.0, fit.q / df)) if df else 1.0)
    return Estimate(df + 1, beta, se, float(two_sided_p(beta / se)), fit.q if df else nan, df or nan)


def _egger(effects: InstrumentEffects, seed: int, threads: int) -> Estimate:
    bx = effects.bx[:, None]
    return _egger_estimate(
        with_intercept(bx, effects.by, effects.by_se, ld_root(effects.ld), np.sign(bx)), len(bx), 1.0
    )


def _lda_egger(effects: InstrumentEffects, seed: int, threads: int) -> Estimate:
    """Egger regression of joint effects (Barfield et al. 2018), each turned to raise the exposure.

    Multiplying that regression by the LD matrix gives one of marginal effects, whose intercept's
    column is LD times the signs.
    """
    bx, ld, root = effects.bx[:, None], effects.ld, ld_root(effects.ld)
    column = (
        np.sign(bx) if ld is None or root is None else ld @ np.sign(lapack.dpotrs(root, bx, lower=True)[0])
    )
    return _egger_estimate(with_intercept(bx, effects.by, effects.by_se, root, column), len(bx), 0.0)


def _egger_estimate(fit: InterceptRegression, k: int, least_variance: float) -> Estimate:
    beta, unit_se, intercept, intercept_unit_se, q = (float(value[0]) for value in fit)
    inflation = sqrt(max(least_variance, q / (k - 2)))
    if inflation < 1e-10:
        raise NotEstimable("no_residual_variance")
    se, intercept_se = unit_se * inflation, intercept_unit_se * inflation
    p, intercept_p = two_sided_p(np.array([beta / se, intercept / intercept_se]), k - 2).tolist()
    return Estimate(k, beta, se, p, q, k - 2, intercept, intercept_se, intercept_p)


def _bootstrapped(
    statistic: Literal["median", "mode"], spread: Callable[[Floats], tuple[float, float]]
) -> Callable[[InstrumentEffects, int, int], Estimate]:
    def fit(effects: InstrumentEffects, seed: int, threads: int) -> Estimate:
        # A variant with no effect on the exposure has no ratio.
        usable = effects.take(effects.bx != 0).canonical()[0]
        if len(usable.bx) < 3:
            raise NotEstimable("too_few_instruments")
        beta, se, error, draws = Sampler(statistic, usable, seed, threads).standard_error(spread)
        p = float(two_sided_p(beta / se))
        return Estimate(len(usable.bx), beta, se, p, draws=draws, se_mc_error=error)

    return fit


UNIVARIABLE = {
    "wald": Method(_wald, 1),
    "ivw": Method(_ivw, 1),
    "egger": Method(_egger, 3),
    "lda_egger": Method(_lda_egger, 3),
    "median": Method(_bootstrapped("median", standard_deviation), 3, draws_exposure=True),
    "mode": Method(_bootstrapped("mode", scaled_mad), 3, draws_exposure=True),
    "presso": Method(presso, 4, draws_exposure=True),
}
