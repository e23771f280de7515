"""MR-PRESSO (Verbanck et al. 2018): is there pleiotropy, which variants have it, and does it matter?"""

from dataclasses import dataclass, replace
from math import nan

import numpy as np

from omicmr.base.seeds import named_seed
from omicmr.base.types import Bools, Floats
from omicmr.data.estimate import Estimate
from omicmr.methods.classical.estimator import NotEstimable
from omicmr.methods.classical.instrument_effects import InstrumentEffects
from omicmr.methods.classical.monte_carlo import Sampler
from omicmr.methods.classical.weighted_regression import interval_reach, ivw
from omicmr.methods.tails import two_sided_p

LEVEL = 0.05


@dataclass(frozen=True, slots=True)
class PressoTests:
    """MR-PRESSO's three tests. `outlier_p` (Bonferroni) and `outliers` follow the variants as given."""

    raw_beta: float
    raw_se: float
    raw_p: float
    rss: float
    global_p: float
    global_p_mc_error: float
    global_draws: int
    outlier_p: Floats
    outliers: Bools
    distortion_percent: float = nan
    distortion_p: float = nan
    distortion_p_mc_error: float = nan
    distortion_draws: int = 0


def presso(effects: InstrumentEffects, seed: int, threads: int) -> Estimate[float]:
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
        return replace(raw, pleiotropy_p=tests.global_p, details=tests)
    if k - m < 2:
        return Estimate(
            status="too_many_outliers", n_instruments=k, pleiotropy_p=tests.global_p, details=tests
        )
    corrected = _unfloored_slope(effects.take(~outliers))
    if corrected.beta:
        tests = replace(tests, distortion_percent=100 * (raw.beta - corrected.beta) / abs(corrected.beta))
    if k > 2 * m:
        outliers_first = ordered._replace(ld=None).take(np.argsort(~outliers[order], kind="stable"))
        _, p, error, draws = Sampler("distortion", outliers_first, named_seed(seed), threads, m).p_value(
            LEVEL
        )
        tests = replace(tests, distortion_p=p, distortion_p_mc_error=error, distortion_draws=draws)
    return replace(corrected, pleiotropy_p=tests.global_p, details=tests)


def _outlier_p(effects: InstrumentEffects) -> Floats:
    """The test holds each leave-one-out slope fixed, so its null residual is normal and needs no draws."""
    x, y = effects.bx / effects.by_se, effects.by / effects.by_se
    slopes = (x @ y - x * y) / (x @ x - x * x)
    z = (effects.by - slopes * effects.bx) / np.hypot(effects.by_se, slopes * effects.bx_se)
    return np.asarray(np.minimum(1.0, len(z) * two_sided_p(z)))


def _unfloored_slope(effects: InstrumentEffects) -> Estimate[float]:
    fit = ivw(effects, floor=0.0)
    if not fit.se > 1e-12 * abs(fit.beta):
        raise NotEstimable("no_residual_variance")
    reach = interval_reach(fit.q_df) * fit.se
    p = two_sided_p(fit.beta / fit.se, fit.q_df)
    return replace(fit, p=p, ci_low=fit.beta - reach, ci_high=fit.beta + reach)
