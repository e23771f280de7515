"""Finds numbers in a cohort's table that stand for a missing answer, such as -1, -3 and -999."""

import numpy as np

from omicmr.base.types import Floats, Ints

_NINES = np.array([99, 999, 9999, 99999, 999999, 888, 8888, 777, 7777], float)
# The UK Biobank has about this many negative codes in one field.
_MAX_CODES = 5
_MIN_SPIKE = 5


def may_hold_codes(values: Floats) -> Ints:
    """The columns of a matrix that are worth a closer look."""
    is_suspect = (values == np.floor(values)) & ((values < 0) | (values >= _NINES.min()))
    return np.flatnonzero(is_suspect.any(axis=0))


def missing_codes(column: Floats) -> list[float]:
    """Whole numbers that stand apart from the column's other values, in one of three ways."""
    levels, counts = np.unique(column[~np.isnan(column)], return_counts=True)
    return _far_nines(levels, counts) or _negative_codes(levels, counts) or _spikes(levels, counts)


def _far_nines(levels: Floats, counts: Ints) -> list[float]:
    """999 or -99, further from the other values than those are spread. A count can be 99 once by chance."""
    is_nines = np.isin(np.abs(levels), _NINES) & ((levels < 0) | (counts > 1))
    if is_nines.all():
        return []
    lowest, highest = levels[~is_nines][[0, -1]]
    spread = highest - lowest
    return list(levels[is_nines & ((levels < lowest - spread / 2) | (levels > highest + spread))])


def _negative_codes(levels: Floats, counts: Ints) -> list[float]:
    """A few whole numbers that are the only negative ones, unless they are the lower end of a scale."""
    negative, others = levels[levels < 0], levels[levels >= 0]
    if not 0 < len(negative) <= _MAX_CODES or len(others) < 2 or (negative % 1).any():
        return []
    if (others % 1).any():
        return list(negative) if len(others) > 2 * _MAX_CODES else []
    share, is_unbroken = counts[levels < 0].sum() / counts.sum(), (np.diff([*negative, others[0]]) == 1).all()
    is_scale = -3 * negative[0] >= others[-1] and (share >= 0.2 or (is_unbroken and len(negative) > 1))
    # The tail of rounded measurements thins out before it passes 0.
    around_0 = counts[len(negative) - 1 :][:3]
    is_tail = is_unbroken and len(others) > _MAX_CODES and (around_0[:2] < 0.6 * around_0[1:]).all()
    return [] if is_scale or is_tail else list(negative)


def _spikes(levels: Floats, counts: Ints) -> list[float]:
    """A negative whole number that recurs among measurements which do not."""
    is_whole = levels % 1 == 0
    if np.count_nonzero(~is_whole) < 0.9 * len(levels):
        return []
    return list(levels[is_whole & (levels < 0) & (counts >= _MIN_SPIKE * counts[~is_whole].max())])
