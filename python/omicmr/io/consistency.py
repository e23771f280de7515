"""Holds effects and standard errors against the p-values beside them, to find a column that is wrong as a whole.

Honest columns differ too: by rounding, a t-test, genomic control, or a saddlepoint or Firth p-value. None of
these puts a third of the rows out by a factor of two, or fits one of the known mix-ups closely.
"""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np

from omicmr.base.errors import InputError
from omicmr.base.types import Bools, Floats

_FACTOR, _SHARE = 2.0, 1 / 3
_MIN_CONTRADICTED, _MIN_VARIED = 8, 20
# Genomic control with a lambda of 2.25.
_HONEST_FACTOR = 1.5
# A t of 40 in 89 people is 2.5 times its normal deviate, and few tests are stronger.
_MAX_T_OVER_Z = 2.5
_MAX_PLACES = 6
# Degrees of freedom of a t-test in a study whose size is not given.
_SMALL_STUDY = 50
# Programs stop at p-values from here down to the smallest double.
_FLOOR = 199
_MIN_ROWS_WITHOUT_P = 20


@dataclass(frozen=True)
class Mixup:
    """A mistake, and the z-score that the columns give once it is undone.

    Attributes:
        cause: A clause, with {beta} and {se} for the columns' names.
        roles: The `columns` entries that mend it, if any do.
        role: The role that the column must have been read in.
    """

    cause: str
    roles: str
    z: Callable[[Floats, Floats], Floats]
    role: str | None = None


ODDS_RATIOS = Mixup("{beta} holds odds ratios", "odds_ratio={beta}", lambda b, s: np.log(b) / s, "beta")
LOG_ODDS = Mixup("{beta} holds log odds", "beta={beta}", lambda b, s: np.exp(b) / s, "odds_ratio")
_MIXUPS = (
    ODDS_RATIOS,
    LOG_ODDS,
    Mixup("{se} holds variances", "variance={se}", lambda b, s: b / np.sqrt(s), "se"),
    Mixup("{se} holds standard errors", "se={se}", lambda b, s: b / s**2, "variance"),
    Mixup("{beta} and {se} are swapped", "beta={se},se={beta}", lambda b, s: s / b),
    Mixup("{se} holds half the width of a 95% interval", "se=", lambda b, s: 1.96 * b / s),
    Mixup("{se} holds the width of a 95% interval", "se=", lambda b, s: 3.92 * b / s),
    Mixup("{beta} holds z-scores", "z={beta},beta=", lambda b, s: b, "beta"),
)


def check_p_values(
    beta: Floats,
    se: Floats,
    neg_log10_p: Floats,
    n: Floats | None = None,
    *,
    label: str,
    names: tuple[str, str, str],
    roles: tuple[str, str] = ("beta", "se"),
    flag: str | None = None,
) -> None:
    """Refuses one trait's columns if beta/se contradicts p. NaN is an absent value.

    Args:
        names: The columns of the effect, its error and p.
        roles: What the first two were read as.
        flag: The flag that names columns, if the input has one.
    """
    with np.errstate(all="ignore"):
        stated = rough_z(neg_log10_p)
        known = np.isfinite(beta + stated) & (se > 0) & (se < np.inf)
        beta, se, neg_log10_p, stated = beta[known], se[known], neg_log10_p[known], stated[known]
        size = np.full(len(beta), np.nan) if n is None else n[known]
        z = np.abs(beta / se)
        telling = np.maximum(z, stated) > 1
        if not telling.any():
            return
        highest = neg_log10_p == neg_log10_p.max()
        telling &= ~(((neg_log10_p > _FLOOR) | (highest & (highest.sum() > 1))) & (z > stated) & (stated > 3))
        # Nearly all files end here, before the dearer questions are asked.
        if np.count_nonzero(differs(z, stated) & telling) <= _SHARE * telling.sum():
            return
        discrepancy = _discrepancy(beta, se, stated, size, roles[0] == "odds_ratio")
        contradicted = (discrepancy > _FACTOR) & telling
        mixups = _fitting_mixups(beta[telling], se[telling], stated[telling], size[telling], roles)
        # Variants in LD are alike, so among thousands of honest traits some would fit a mix-up by chance.
        are_varied = telling.sum() >= _MIN_VARIED and se[telling].max() > 2 * se[telling].min()
        mixup = next(mixups, None) if are_varied or np.median(discrepancy[telling]) > _HONEST_FACTOR else None
    if mixup is None and contradicted.sum() < max(_MIN_CONTRADICTED, _SHARE * telling.sum()):
        return
    wrong = differs(z, stated) & telling
    row = np.flatnonzero(contradicted if contradicted.any() else wrong)[0]
    raise InputError(
        f"In {label}, {names[0]} and {names[1]} contradict {names[2]} in {wrong.sum():,} of {telling.sum():,} rows "
        f"checked: one has a z-score of {z[row]:.3g} by its effect and of {stated[row]:.3g} by its p-value. "
        + advice(mixup, names, flag)
    )


def mixup_shown_by_range(beta: Floats, role: str) -> Mixup | None:
    """For effects without p-values. Betas do not crowd around 1, and odds ratios do not all lie far below it."""
    beta = beta[np.isfinite(beta)]
    if len(beta) < _MIN_ROWS_WITHOUT_P:
        return None
    if role == "odds_ratio":
        return LOG_ODDS if np.mean(beta < math.log(0.5)) > 0.9 else None
    around_1 = beta.min() > 0 and np.mean(np.abs(beta - 1) < 0.15) > 0.6 and np.mean(beta > 1) > 0.1
    return ODDS_RATIOS if around_1 and len(np.unique(beta)) > _MIN_ROWS_WITHOUT_P / 2 else None


def advice(mixup: Mixup | None, names: tuple[str, ...], flag: str | None) -> str:
    if mixup is None:
        ignoring = f", or if the effects are right ignore the p-values with {flag} p=" if flag else ""
        return f"Check what each of these columns holds, and its unit{ignoring}."
    cause, roles = (text.format(beta=names[0], se=names[1]) for text in (mixup.cause, mixup.roles))
    return f"It seems that {cause}. " + (f"If so, give {flag} {roles}." if flag else "Correct the table.")


def rough_z(neg_log10_p: Floats) -> Floats:
    """The normal deviate of a two-sided p-value, within 0.1% or 0.001 (Abramowitz and Stegun, 26.2.23)."""
    t = np.sqrt(2 * math.log(10) * neg_log10_p + 2 * math.log(2))
    z: Floats = t - (2.515517 + t * (0.802853 + t * 0.010328)) / (
        1 + t * (1.432788 + t * (0.189269 + t * 0.001308))
    )
    return z


def differs(z: Floats, stated: Floats) -> Bools:
    """By more than a quarter, which genomic control alone can cause."""
    return np.maximum(z, stated) > 1.25 * np.minimum(z, stated)


def _discrepancy(beta: Floats, se: Floats, stated: Floats, n: Floats, of_ratios: bool) -> Floats:
    """The factor between the two z-scores that neither rounding nor a t-test explains."""
    beta_slack = _rounding(np.exp(beta)) / np.exp(beta) / 2 if of_ratios else _rounding(beta) / 2
    se_slack = _rounding(se) / 2
    lowest = np.maximum(np.abs(beta) - beta_slack, 0) / (se + se_slack)
    highest = (np.abs(beta) + beta_slack) / np.maximum(se - se_slack, se / 2)
    # Covariates may take up to half of a study's degrees of freedom.
    as_t = _normal_of_t(lowest, np.where(n > 0, n / 2, _SMALL_STUDY))
    return np.maximum(np.maximum(as_t, lowest / _MAX_T_OVER_Z) / stated, stated / highest)


def _rounding(values: Floats) -> float:
    """The last decimal place that any value uses."""
    steps = (10.0**-places for places in range(_MAX_PLACES))
    return next((step for step in steps if np.allclose(values / step, np.round(values / step), 1e-6, 0)), 0.0)


def _normal_of_t(t: Floats, dof: Floats) -> Floats:
    return np.sqrt(dof * np.log1p(t**2 / dof))


def _fitting_mixups(
    beta: Floats, se: Floats, stated: Floats, n: Floats, roles: tuple[str, str]
) -> Iterator[Mixup]:
    def share_fitting(z: Floats) -> float:
        as_t = _normal_of_t(z, n)
        gap = np.fmin(np.abs(np.abs(z) - stated), np.abs(as_t - stated))
        return float(np.mean(gap < 0.05 * stated + 0.03))

    # One row can fit by chance.
    if len(np.unique(stated)) > 1 and share_fitting(beta / se) < _SHARE:
        for mixup in _MIXUPS:
            if mixup.role in (None, *roles) and share_fitting(mixup.z(beta, se)) >= 0.8:
                yield mixup
