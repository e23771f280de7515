"""The beta calibration of the ridge's p-values (van der Graaf et al. 2020)."""

from typing import NamedTuple

import numpy as np

from omicmr.base.types import Floats

MIN_GENES = 100
# A gene with a calibrated p below this is no null gene, even given the heavy tail of the ridge's null.
_BEYOND_DOUBT = 1e-9


class Curve(NamedTuple):
    """The beta distribution of raw p-values under the null."""

    a: float
    b: float

    def apply(self, p_raw: Floats) -> Floats:
        from scipy.special import betainc

        calibrated: Floats = betainc(self.a, self.b, p_raw)
        return calibrated


def why_no_curve(p_raw: Floats) -> str | None:
    usable = _interior(p_raw)
    if len(usable) < MIN_GENES:
        return f"calibration needs at least {MIN_GENES} genes with a raw p-value, and has {len(usable)}"
    return "the raw p-values are all alike" if np.ptp(np.sort(usable)[len(usable) // 2 :]) < 1e-6 else None


def fit_curve(p_raw: Floats) -> Curve:
    """The maximum-likelihood curve of all the genes but those that it finds significant beyond doubt.

    A few true effects at p = 1e-30 would otherwise outweigh thousands of nulls, and so hide themselves.
    """
    from scipy.special import betaincinv

    p = np.sort(_interior(p_raw))
    # Starting without the smallest tenth keeps many true effects from masking one another.
    outliers, seen = len(p) // 10, set()
    while outliers not in seen:
        seen.add(outliers)
        curve = _maximum_likelihood(p[outliers:])
        outliers = min(int(p.searchsorted(betaincinv(*curve, _BEYOND_DOUBT))), len(p) // 2)
    return curve


def _maximum_likelihood(p: Floats) -> Curve:
    """By Newton's method, from the moment estimates."""
    from scipy.special import digamma, polygamma

    mean_logs = np.array([np.log(p).mean(), np.log1p(-p).mean()])
    shapes = np.array([p.mean(), 1 - p.mean()]) * max(p.mean() * (1 - p.mean()) / p.var() - 1, 1e-3)
    for _ in range(200):
        gradient = mean_logs - digamma(shapes) + digamma(shapes.sum())
        information = np.diag(polygamma(1, shapes)) - polygamma(1, shapes.sum())
        step = np.maximum(np.linalg.solve(information, gradient), -shapes / 2)
        shapes += step
        if np.abs(step / shapes).max() < 1e-12:
            break
    return Curve(*shapes.tolist())


def _interior(p_raw: Floats) -> Floats:
    """A p-value of exactly 0 or 1 has no density under any curve."""
    return p_raw[(p_raw > 0) & (p_raw < 1)]
