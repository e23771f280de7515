"""Estimates of several exposures' effects in one model, and the strength of their instruments."""

from functools import partial

import numpy as np

from omicmr.base.types import Floats
from omicmr.data.estimate import Estimate
from omicmr.methods import penalised
from omicmr.methods.classical.estimator import Estimator, NotEstimable
from omicmr.methods.classical.instrument_effects import InstrumentEffects
from omicmr.methods.classical.weak_instruments import cml, divw, raps
from omicmr.methods.classical.weighted_regression import decorrelate, egger, inverse_gram, ivw, ld_root

ELASTIC_NET_L1_RATIO = 0.5


def _lars(effects: InstrumentEffects, seed: int, threads: int) -> Estimate[Floats]:
    """The lasso path on columns of unit length, at the fraction with the least cross-validated error."""
    x, y, scale = _design(effects, standardise=True)
    fractions, errors = penalised.cross_validate_fraction(x, y, penalised.assign_folds(len(y), seed))
    best = fractions[[errors.argmin()]]
    beta = penalised.fit_at_fractions(x, y, best)[:, 0]
    return Estimate(beta=beta / scale, n_instruments=len(y), tuning=float(best[0]))


def _at_best_penalty(
    effects: InstrumentEffects, seed: int, threads: int, *, l1_ratio: float, standardise: bool
) -> Estimate[Floats]:
    """The lasso or the elastic net, at the penalty with the least cross-validated error."""
    x, y, scale = _design(effects, standardise)
    if not (x.T @ y).any():
        return Estimate(beta=np.zeros(x.shape[1]), n_instruments=len(y), tuning=0.0)
    penalties, errors = penalised.cross_validate_penalty(x, y, penalised.assign_folds(len(y), seed), l1_ratio)
    best = float(penalties[errors.argmin()])
    beta = penalised.fit_at_penalty(x, y, best, l1_ratio)
    return Estimate(beta=beta / scale, n_instruments=len(y), tuning=best)


def _design(effects: InstrumentEffects, standardise: bool) -> tuple[Floats, Floats, Floats]:
    """The whitened columns and response, and what the columns were divided by."""
    rows = decorrelate(np.vstack([effects.bx.T, effects.by]) / effects.by_se, ld_root(effects.ld))
    scale = np.sqrt((rows[:-1] ** 2).mean(1)) if standardise else np.ones(len(rows) - 1)
    scale[scale == 0] = 1
    return np.ascontiguousarray(rows[:-1].T / scale), np.ascontiguousarray(rows[-1]), scale


def _penalised(standardise: bool) -> dict[str, Estimator]:
    fits = {
        name: partial(_at_best_penalty, l1_ratio=l1_ratio, standardise=standardise)
        for name, l1_ratio in (("lasso", 1.0), ("elastic_net", ELASTIC_NET_L1_RATIO))
    }
    return {name: Estimator(fit, penalised.FOLDS, penalised=True) for name, fit in fits.items()}


MULTIVARIABLE = {
    "mv_divw": Estimator(divw, 1, needs_exposure_se=True),
    "mv_ivw": Estimator(ivw, 1),
    "mv_egger": Estimator(egger, 3),
    "mv_raps": Estimator(raps, 3, needs_exposure_se=True),
    "mv_cml": Estimator(cml, 3, needs_exposure_se=True),
    "lars": Estimator(_lars, penalised.FOLDS, penalised=True),
    **_penalised(standardise=True),
}
# For exposures that share a unit, the penalty can fall on their effects as they are.
IN_ONE_UNIT = MULTIVARIABLE | _penalised(standardise=False)


def conditional_f(
    bx: Floats, bx_se: Floats, ld: Floats | None = None, error_correlation: Floats | None = None
) -> Floats:
    """The strength of each exposure's instruments given the other exposures. NaN where undefined.

    Args:
        error_correlation: Between the exposures' estimates at one variant, as when they were measured
            in the same people. None means independent.
    """
    n, d = bx.shape
    if n < d:
        return np.full(d, np.nan)
    try:
        # Row j of (X'X)⁻¹ is proportional to the contrast that leaves exposure j's residual.
        contrasts, root = inverse_gram(bx.T), ld_root(ld)
    except NotEstimable:
        return np.full(d, np.nan)
    if error_correlation is None:
        variances = contrasts**2 @ bx_se.T**2
    else:
        scaled = (bx_se * contrast for contrast in contrasts)
        variances = np.array([np.vecdot(rows @ error_correlation, rows) for rows in scaled])
    return np.asarray((decorrelate(contrasts @ bx.T / np.sqrt(variances), root) ** 2).sum(1) / (n - d + 1))
