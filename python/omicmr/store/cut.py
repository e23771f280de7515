"""Leaves out the rows of genome-wide files that lie far from every gene."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl

from omicmr.base.types import Bools, Ints
from omicmr.data.intervals import Interval
from omicmr.store.store import InputFile

# Between GRCh37 and GRCh38, a variant moves further than this only within two stretches beside centromeres.
MAX_SHIFT = 5_000_000
REARRANGED = Interval("1", 143_000_000, 150_000_000), Interval("9", 44_000_000, 70_000_000)
_FAR = 2**40


class Intervals:
    """The union of some intervals."""

    def __init__(self, intervals: Iterable[Interval]) -> None:
        merged: dict[str, list[list[int]]] = defaultdict(list)
        for chrom, start, end in sorted(intervals):
            if (own := merged[chrom]) and start <= own[-1][1] + 1:
                own[-1][1] = max(own[-1][1], end)
            else:
                own.append([start, end])
        self._edges = {chrom: np.array([[-_FAR] * 2, *own, [_FAR] * 2]).T for chrom, own in merged.items()}

    def distances(self, chrom: str, positions: Ints) -> Ints:
        """0 or less for a position inside."""
        if chrom not in self._edges:
            return np.full(len(positions), _FAR)
        starts, ends = self._edges[chrom]
        after = np.searchsorted(starts, positions, "right")
        return np.asarray(np.minimum(positions - ends[after - 1], starts[after] - positions))

    def covers(self, interval: Interval) -> bool:
        if interval.chrom not in self._edges:
            return False
        starts, ends = self._edges[interval.chrom]
        return bool(interval.end <= ends[np.searchsorted(starts, interval.start, "right") - 1])


@dataclass(frozen=True)
class Cut:
    """
    Attributes:
        own: A trait's own interval, or None if it has none.
        shared: The intervals of the traits that have none.
        margin: How far beyond these a file's rows are kept. From MAX_SHIFT on, so are all in REARRANGED.
        grace: So many rows are kept although they lie outside, so that a small run can list them as dropped.
    """

    own: Callable[[str], Interval | None]
    shared: Intervals
    margin: Callable[[InputFile], int]
    grace: int = 0

    def keeps(self, rows: pl.DataFrame, owner: Ints, traits: Sequence[str], margins: Ints) -> Bools:
        """`owner` gives each row's place in `traits` and `margins`."""
        spans = [self.own(trait) or Interval("", _FAR, -_FAR) for trait in traits]
        chroms, starts, ends = (np.array(column) for column in zip(*spans, strict=True))
        positions, distance = rows["pos"].fill_null(-_FAR // 2).to_numpy(), np.full(rows.height, _FAR)
        for chrom in rows["chrom"].rle().struct.field("value").unique().drop_nulls():
            here = (rows["chrom"] == chrom).fill_null(False).to_numpy()
            if (chroms == chrom).any():
                at = np.flatnonzero(here & (chroms == chrom)[owner])
                distance[at] = np.maximum(starts[owner[at]] - positions[at], positions[at] - ends[owner[at]])
            if (chroms == "").any():
                at = np.flatnonzero(here & (chroms == "")[owner])
                distance[at] = self.shared.distances(chrom, positions[at])
            for stretch in (one for one in REARRANGED if one.chrom == chrom):
                inside = here & (positions >= stretch.start) & (positions <= stretch.end)
                distance[inside] = np.minimum(distance[inside], MAX_SHIFT)
        return distance <= margins[owner]
