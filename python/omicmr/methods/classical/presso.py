"""MR-PRESSO (Verbanck et al. 2018): is there pleiotropy, which variants have it, and does it matter?"""

from dataclasses import replace

import numpy as np

from omicmr.base.seeds import named_seed
from omicmr.base.types import Floats
from omicmr.methods.classical.instrument_effects import Estimate, InstrumentEffects, PressoTests
from omicmr.methods.classical.monte_carlo import Sampler
from omicmr.methods.classical.weighted_regression import NotEstimable, ld_root, through_origin, two_sided_p

LEVEL = 0.05


def presso(effects: InstrumentEffects, seed: int, threads: int) -> Estimate:
    """The slope without the outliers, which are sought only if the global test finds pleiotropy."""
    if np.count_nonzero(effects.bx) < 2:
        raise NotEstimable("no_exposure_effect")
    ordered, order = effects.canonical()
    overall = Sampler("global", ordered, seed, threads).p_value(LEVEL)
    outlier_p = _outlier_p(effects)
    outliers = (outlier_p <= LEVEL) & (overall.value < LEVEL)
    raw = _unfloored_slope(effects)
    tests = PressoTests(raw.beta, raw.se, raw.p, *overall, outlier_p, outliers)
    k, m = len(order), int(np.count_nonzero(outliers))
    if m == 0:
        return replace(raw, presso=tests)
    if k - m < 2:
        return Estimate(k, presso=tests, status="too_many_outliers")
    corrected = _unfloored_slope(effects.take(~outliers))
    if corrected.beta:
        tests = replace(tests, distortion_percent=100 * (raw.beta - corrected.beta) / abs(corrected.beta))
    if k > 2 * m:
        outliers_first = ordered._replace(ld=None).take(np.argsort(~outliers[order], kind="stable"))
        _, p, error, draws = Sampler("distortion", outliers_first, named_seed(seed), threads, m).p_value(
            LEVEL
        )
        tests = replace(tests, distortion_p=p, distortion_p_mc_error=error, distortion_draws=draws)
    return replace(corrected, presso=tests)


def _outlier_p(effects: InstrumentEffects) -> Floats:
    """The test holds each leave-one-out slope fixed, so its null residual is normal and needs no draws."""
    x, y = effects.bx / effects.by_se, effects.by / effects.by_se
    slopes = (x @ y - x * y) / (x @ x - x * x)
    z = (effects.by - slopes * effects.bx) / np.hypot(effects.by_se, slopes * effects.bx_se)
    return np.minimum(1.0, len(z) * two_sided_p(z))


def _unfloored_slope(effects: InstrumentEffects) -> Estimate:
    fit, df = (
        through_origin(effects.bx[:, None], effects.by, effects.by_se, ld_root(effects.ld)),
        len(effects.bx) - 1,
    )
    beta, se = float(fit.beta[0]), float(fit.unit_se[0]) * (fit.q / df) ** 0.5
    if not se > 1e-12 * abs(beta):
        raise NotEstimable("no_residual_variance")
    return Estimate(df + 1, beta, se, float(two_sided_p(beta / se, df)), fit.q, df)
