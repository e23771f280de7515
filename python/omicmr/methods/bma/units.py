"""The traits' standard deviations, in which MR-BMA's prior is stated."""

from typing import NamedTuple

import numpy as np

from omicmr.base.errors import InputError, listing, require
from omicmr.base.types import Bools, Floats
from omicmr.methods.bma.settings import BmaSettings

# Log odds imply a standard deviation of 1/√(c (1 - c)), where c is the share of cases: 2 at a half and 10 at
# 1%. The lower bound allows for errors in n.
LOG_ODDS_SDS = (1.7, 10.1)
# No GWAS of a disease has fewer cases.
MIN_CASES = 30
# The sizes of GWAS that a trait in standard deviations or log odds can have.
MIN_PEOPLE, MAX_PEOPLE = 30, 1e7
# In standard deviations, the largest effect of a set of instruments is at least this.
MIN_LARGEST_EFFECT = 1e-3
# Traits whose effects differ by more than this factor are not on one scale.
MAX_RATIO = 10
# 2f(1 - f) of a typical variant, and of the most precise tenth of a set of variants.
TYPICAL_SPREAD, COMMON_SPREAD = 0.35, 0.48


class Units(NamedTuple):
    """For the exposures and then the outcome.

    Attributes:
        sds: The standard deviations that were given or that the statistics imply, or NaN.
        scales: What the effects are divided by for the fit.
        binary: Whether the outcome is in log odds, by the user's word or by the size of its errors.
    """

    sds: Floats
    scales: Floats
    binary: bool

    @property
    def per_effect(self) -> Floats:
        """Turns fitted effects into outcome units per exposure unit."""
        return np.asarray(self.scales[-1] / self.scales[:-1])


def find_units(
    beta: Floats, se: Floats, n: Floats, eaf: Floats, given: Floats, names: list[str], settings: BmaSettings
) -> Units:
    """The matrices are variants by traits, with the outcome last. `given` holds known standard deviations."""
    spread = np.where((eaf > 0) & (eaf < 1), 2 * eaf * (1 - eaf), np.nan)
    with np.errstate(over="ignore"):
        implied = _column_quantiles(se * np.sqrt(n * spread), 0.5)
        if np.isnan(implied).any():
            implied = np.where(
                np.isnan(implied), _column_quantiles(se * np.sqrt(n * COMMON_SPREAD), 0.1), implied
            )
    sds, kind = np.where(np.isnan(given), implied, given), settings.outcome_type
    require(
        kind != "binary" or np.isnan(given[-1]),
        f"{names[-1]} has a standard deviation in `trait_sd`, and its `outcome_type` is binary. Drop one.",
    )
    if not settings.rescale:
        return Units(sds, np.ones(len(sds)), kind == "binary")
    binary = kind == "binary" or (
        kind == "auto" and np.isnan(given[-1]) and _is_log_odds(sds[-1], n[:, -1], names[-1])
    )
    require(
        kind != "quantitative" or not np.isnan(sds[-1]),
        f"`outcome_type` quantitative needs the scale of {names[-1]}. Add its sample size as n_{names[-1]}, give "
        f"`trait_sd` {names[-1]}=VALUE, or leave `outcome_type` out if the effects are in standard deviations.",
    )
    scales = np.where(np.isnan(sds), 1.0, sds)
    scales[-1] = 1.0 if binary else scales[-1]
    assumed = np.isnan(sds)
    if assumed.any():
        _require_unit_scale(
            beta / scales, se / scales, np.nan_to_num(spread, nan=TYPICAL_SPREAD), assumed, names
        )
    return Units(sds, scales, bool(binary))


def _is_log_odds(sd: float, n: Floats, name: str) -> bool:
    low, high = LOG_ODDS_SDS
    if sd > high and np.nanmax(n) / sd / sd >= MIN_CASES:
        raise InputError(
            f"The standard errors of {name} fit a quantitative trait with a standard deviation of {sd:.3g}, or "
            f"log odds with 1 case in {sd**2:,.0f} people. Say which with `outcome_type`: quantitative or binary."
        )
    return bool(low <= sd <= high)


def _require_unit_scale(beta: Floats, se: Floats, spread: Floats, assumed: Bools, names: list[str]) -> None:
    """Refuses a trait of unknown unit that can be neither in standard deviations nor on the others' scale."""
    with np.errstate(over="ignore", under="ignore", divide="ignore"):
        people = _column_quantiles(1 / (spread * se**2), 0.5)
        largest = np.abs(beta).max(0)
        size = largest * np.sqrt(((beta / largest) ** 2).mean(0))
        too_large, too_small = (spread * beta**2).sum(0) > 1, largest < MIN_LARGEST_EFFECT
    odd = assumed & ((people < MIN_PEOPLE) | (people > MAX_PEOPLE) | too_large | too_small)
    # The paper's simulation puts all traits on one arbitrary scale, which suits the prior as well.
    ratio = size / np.median(size if odd.all() else size[~odd])
    odd &= (ratio > MAX_RATIO) | (ratio < 1 / MAX_RATIO)
    require(
        not odd.any(),
        f"The effects on {listing(np.array(names)[odd])} are not in standard deviations or log odds: they are "
        f"{ratio[odd.argmax()]:.2g} times the size of the others. The prior needs the scale. Add the sample sizes, "
        f"as n_{names[odd.argmax()]}, or give the standard deviations, as `trait_sd` {names[odd.argmax()]}=VALUE.",
    )


def _column_quantiles(values: Floats, level: float) -> Floats:
    """Without NaN. NumPy's own loops over columns in Python, and warns of empty ones."""
    ordered, last = np.sort(values, 0), np.maximum(np.count_nonzero(~np.isnan(values), 0) - 1, 0)
    around = np.array([np.floor(level * last), np.ceil(level * last)], dtype=np.int64)
    return np.asarray(np.take_along_axis(ordered, around, 0).mean(0))
