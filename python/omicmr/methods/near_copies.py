"""MR-link-2's pruning of near copies, which reads little more LD than that of the variants it keeps."""

from typing import NamedTuple

import numpy as np

from omicmr.base.types import Bools, Floats, Ints
from omicmr.ld import Ld

COPY_R = 0.99 * (1 - 1e-9)
NEIGHBOURS = 64
ROWS_AT_ONCE = 32
# In radians: room for correlations that were rounded to three decimals.
ANGLE_MARGIN = 0.05


class Pruned(NamedTuple):
    """The variants that are kept, and their LD. That is None if there are too many to finish."""

    variants: Ints
    ld: Floats | None


def prune(variants: Ints, source: Ld, most: int, threads: int = 1) -> Pruned:
    """Drops a variant if any later one, even a dropped one, is its near copy. `variants` is ascending."""
    if len(variants) == 0:
        return Pruned(variants, np.empty((0, 0)))
    runs = (variants[start : start + NEIGHBOURS] for start in range(0, len(variants), NEIGHBOURS))
    parts = zip(*(_prune_neighbours(run, source) for run in runs), strict=True)
    left, dropped, stand_ins, closeness = map(np.concatenate, parts)
    if len(left) > most:
        return Pruned(left, None)
    ld, stand_ins = source.matrix(left, threads), np.searchsorted(left, stand_ins)
    # Angles between variants obey the triangle inequality, so a dropped variant can be a copy only of
    # those that are this close to its stand-in.
    min_r = np.cos(np.arccos(np.minimum(closeness, 1)) + np.arccos(COPY_R) + ANGLE_MARGIN)
    kept = np.ones(len(left), bool)
    for start in range(0, len(left), ROWS_AT_ONCE):
        place = slice(start, start + ROWS_AT_ONCE)
        rows, sizes = left[place], np.abs(ld[place])
        kept[place] = ~_has_later_copy(sizes, rows, left)
        possible = (sizes[:, stand_ins] >= min_r) & (dropped > rows[:, None])
        if len(columns := dropped[possible.any(0)]):
            kept[place] &= ~_has_later_copy(np.abs(source.block(rows, columns, threads)), rows, columns)
    return Pruned(left[kept], ld if kept.all() else ld[kept][:, kept])


def _prune_neighbours(run: Ints, source: Ld) -> tuple[Ints, Ints, Ints, Floats]:
    """The variants left, those dropped, and for each of those its closest one left and their |r|."""
    sizes = np.abs(source.block(run, run))
    copied = _has_later_copy(sizes, run, run)
    left, to_left = run[~copied], sizes[copied][:, ~copied]
    return left, run[copied], left[to_left.argmax(1)], to_left.max(1)


def _has_later_copy(sizes: Floats, rows: Ints, columns: Ints) -> Bools:
    return np.asarray(((sizes >= COPY_R) & (columns > rows[:, None])).any(1))
