"""Estimates of one exposure's effect from its instruments' summary statistics."""

from collections.abc import Callable
from typing import Any, Literal

import numpy as np

from omicmr.base.types import Floats
from omicmr.data.estimate import Estimate
from omicmr.methods.classical.estimator import Estimator, NotEstimable
from omicmr.methods.classical.instrument_effects import InstrumentEffects
from omicmr.methods.classical.monte_carlo import Sampler, scaled_mad, standard_deviation
from omicmr.methods.classical.presso import presso
from omicmr.methods.classical.weak_instruments import cml, divw, raps
from omicmr.methods.classical.weighted_regression import egger, ivw, lda_egger
from omicmr.methods.tails import two_sided_p


def _wald(effects: InstrumentEffects, seed: int, threads: int) -> Estimate[Any]:
    """The ratio at the strongest instrument. Of equally strong ones, the most precise."""
    strength = np.nan_to_num(np.abs(effects.bx / effects.bx_se), nan=-1.0)
    precision = np.where(strength == strength.max(), np.abs(effects.bx / effects.by_se), -1.0)
    strongest = precision.argmax(-1, keepdims=True)
    bx = effects.bx[strongest[..., 0]]
    if not bx.all():
        raise NotEstimable("no_exposure_effect")
    by, by_se = (np.take_along_axis(values, strongest, -1)[..., 0] for values in (effects.by, effects.by_se))
    return Estimate(beta=by / bx, se=by_se / np.abs(bx), p=two_sided_p(by / by_se), n_instruments=1)


def _bootstrapped(
    statistic: Literal["median", "mode"], spread: Callable[[Floats], tuple[float, float]]
) -> Estimator:
    def fit(effects: InstrumentEffects, seed: int, threads: int) -> Estimate[float]:
        # A variant with no effect on the exposure has no ratio.
        usable = effects.take(effects.bx != 0)
        if (k := len(usable.bx)) < 3:
            raise NotEstimable("too_few_instruments")
        sampler = Sampler(statistic, usable.canonical()[0], seed, threads)
        beta, se, error, draws = sampler.standard_error(spread)
        return Estimate(
            beta=beta, se=se, p=two_sided_p(beta / se), n_instruments=k, draws=draws, se_mc_error=error
        )

    return Estimator(fit, 3, needs_exposure_se=True)


UNIVARIABLE = {
    "divw": Estimator(divw, 1, needs_exposure_se=True),
    "wald": Estimator(_wald, 1, stacks=True),
    "ivw": Estimator(ivw, 1, stacks=True),
    "egger": Estimator(egger, 3, stacks=True),
    "lda_egger": Estimator(lda_egger, 3, stacks=True),
    "median": _bootstrapped("median", standard_deviation),
    "mode": _bootstrapped("mode", scaled_mad),
    "presso": Estimator(presso, 4, needs_exposure_se=True),
    "raps": Estimator(raps, 3, needs_exposure_se=True),
    "cml": Estimator(cml, 3, needs_exposure_se=True),
}
