"""Estimates of several exposures' effects in one model, and the strength of their instruments.

Every method is called as `MULTIVARIABLE[name](bx, by, by_se, ld=None, seed=1)`. `bx` has a row for each
variant and a column for each exposure; `ld` holds the variants' signed correlations.
"""

import functools
from collections.abc import Callable
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from omicmr.base.seeds import DEFAULT_SEED
from omicmr.base.types import Floats
from omicmr.methods import penalised
from omicmr.methods.classical.weighted_regression import (
    NotEstimable,
    decorrelate,
    ld_root,
    through_origin,
    triangular_factor,
    two_sided_p,
    whiten,
    with_intercept,
)

ELASTIC_NET_L1_RATIO = 0.5


@dataclass(frozen=True, slots=True)
class JointFit:
    """Each array has a value for each exposure. What a method does not give is None.

    Attributes:
        beta: NaN unless `status` is "ok".
        q: Cochran's Q, on `q_df` degrees of freedom.
        tuning: What cross-validation chose: the penalty, or for Lars the fraction of the L1 norm.
    """

    beta: Floats
    se: Floats | None = None
    p: Floats | None = None
    q: Floats | None = None
    q_df: int | None = None
    intercept: Floats | None = None
    intercept_se: Floats | None = None
    intercept_p: Floats | None = None
    tuning: float | None = None
    status: str = "ok"


class JointMethod(Protocol):
    def __call__(
        self, bx: Floats, by: Floats, by_se: Floats, ld: Floats | None = None, seed: int = DEFAULT_SEED
    ) -> JointFit: ...


def _with_status(fit: Callable[[Floats, Floats, Floats, Floats | None, int], JointFit]) -> JointMethod:
    @functools.wraps(fit)
    def method(
        bx: Floats, by: Floats, by_se: Floats, ld: Floats | None = None, seed: int = DEFAULT_SEED
    ) -> JointFit:
        try:
            if len(by) == 0:
                raise NotEstimable("no_instruments")
            return fit(bx, by, by_se, ld, seed)
        except NotEstimable as status:
            return JointFit(np.full(bx.shape[1], np.nan), status=str(status))

    return method


@_with_status
def mv_ivw(bx: Floats, by: Floats, by_se: Floats, ld: Floats | None, seed: int) -> JointFit:
    """Multivariable IVW with multiplicative random effects, floored at the fixed-effect error."""
    df = _spare_variants(len(by), bx.shape[1])
    fit = through_origin(bx, by, by_se, ld_root(ld))
    se = fit.unit_se * (max(1.0, fit.q / df) ** 0.5 if df else 1.0)
    return JointFit(fit.beta, se, two_sided_p(fit.beta / se), np.full(len(se), fit.q), df)


@_with_status
def mv_egger(bx: Floats, by: Floats, by_se: Floats, ld: Floats | None, seed: int) -> JointFit:
    """Multivariable Egger. Each exposure's figures come from the fit that is oriented on that exposure."""
    df = _spare_variants(len(by), bx.shape[1] + 2) + 1
    fit = with_intercept(bx, by, by_se, ld_root(ld), np.sign(bx))
    inflation = np.sqrt(np.maximum(1.0, fit.q / df))
    se, intercept_se = fit.unit_se * inflation, fit.intercept_unit_se * inflation
    p, intercept_p = two_sided_p(fit.beta / se), two_sided_p(fit.intercept / intercept_se)
    return JointFit(fit.beta, se, p, fit.q, df, fit.intercept, intercept_se, intercept_p)


@_with_status
def lars(bx: Floats, by: Floats, by_se: Floats, ld: Floats | None, seed: int) -> JointFit:
    """The lasso path on columns of unit length, at the fraction with the least cross-validated error."""
    x, y = _design(bx, by, by_se, ld)
    fractions, errors = penalised.cross_validate_fraction(x, y, penalised.assign_folds(len(y), seed))
    best = fractions[[errors.argmin()]]
    return JointFit(penalised.fit_at_fractions(x, y, best)[:, 0], tuning=float(best[0]))


@_with_status
def lasso(bx: Floats, by: Floats, by_se: Floats, ld: Floats | None, seed: int) -> JointFit:
    """The lasso at the penalty with the least cross-validated error."""
    return _at_best_penalty(*_design(bx, by, by_se, ld), seed, 1.0)


@_with_status
def elastic_net(bx: Floats, by: Floats, by_se: Floats, ld: Floats | None, seed: int) -> JointFit:
    """An even mix of lasso and ridge, at the penalty with the least cross-validated error."""
    return _at_best_penalty(*_design(bx, by, by_se, ld), seed, ELASTIC_NET_L1_RATIO)


MULTIVARIABLE: dict[str, JointMethod] = {
    "mv_ivw": mv_ivw,
    "mv_egger": mv_egger,
    "lars": lars,
    "lasso": lasso,
    "elastic_net": elastic_net,
}


def conditional_f(
    bx: Floats, bx_se: Floats, ld: Floats | None = None, error_correlation: Floats | None = None
) -> Floats:
    """The strength of each exposure's instruments given the other exposures. NaN where undefined.

    Args:
        error_correlation: Between the exposures' estimates at one variant, as when they were measured
            in the same people. None means independent.
    """
    n, d = bx.shape
    try:
        df = _spare_variants(n, d) + 1
        inverse = triangular_factor(bx, d)[1]
        root = ld_root(ld)
    except NotEstimable:
        return np.full(d, np.nan)
    # Column j of (X'X)⁻¹ is proportional to the contrast that leaves exposure j's residual.
    contrasts = inverse @ inverse.T
    if error_correlation is None:
        variances = bx_se**2 @ contrasts**2
    else:
        scaled = (bx_se * contrast for contrast in contrasts)
        variances = np.column_stack([(rows @ error_correlation * rows).sum(1) for rows in scaled])
    return np.asarray((decorrelate(bx @ contrasts / np.sqrt(variances), root) ** 2).sum(0) / df)


def _spare_variants(variants: int, needed: int) -> int:
    if variants < needed:
        raise NotEstimable("too_few_instruments")
    return variants - needed


def _design(bx: Floats, by: Floats, by_se: Floats, ld: Floats | None) -> tuple[Floats, Floats]:
    _spare_variants(len(by), penalised.FOLDS)
    columns = whiten([bx, by], by_se, ld_root(ld))
    return np.ascontiguousarray(columns[:, :-1]), np.ascontiguousarray(columns[:, -1])


def _at_best_penalty(x: Floats, y: Floats, seed: int, l1_ratio: float) -> JointFit:
    if not (x.T @ y).any():
        return JointFit(np.zeros(x.shape[1]), tuning=0.0)
    penalties, errors = penalised.cross_validate_penalty(x, y, penalised.assign_folds(len(y), seed), l1_ratio)
    best = float(penalties[errors.argmin()])
    return JointFit(penalised.fit_at_penalty(x, y, best, l1_ratio), tuning=best)
