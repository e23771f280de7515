"""Batches neighbouring windows into work units."""

from collections.abc import Callable, Hashable, Sequence
from functools import cache

from omicmr.data.intervals import Interval

# A locus is a fraction of a second of work, so that little is lost with it and the threads stay evenly busy.
MAX_EXPOSURES = 192
# A locus reaches this far past its largest window, which bounds its genotypes in memory.
MAX_SPREAD = 2.6
MAX_CALLS = 6e9
# And it has up to so many effects of exposures, which matters where a window is a chromosome.
MAX_EFFECTS = 1_200_000
# A unit whose exposures are only fine-mapped is so many times as large.
SIGNAL_UNITS = 4
# The variants between two windows of a locus, as a share of the larger's, are of use to neither.
_MAX_GAP = 0.25


def group_by_region(
    intervals: Sequence[Interval],
    count: Callable[[Interval], int],
    people: int,
    sources: Sequence[Hashable] = (),
    scale: int = 1,
) -> list[range]:
    """Cuts intervals, in position order, into runs that share most of their variants.

    Two that have one of the `sources`, as the genes of a complex have the same rows, are never in one run.
    """
    starts: list[int] = []
    hull, largest, in_hull, held = Interval("none"), 0, 0, set[Hashable]()
    count = cache(count)
    for at, (interval, source) in enumerate(zip(intervals, sources or range(len(intervals)), strict=True)):
        wider = Interval(hull.chrom, hull.start, max(hull.end, interval.end))
        own, in_wider = count(interval), count(wider)
        largest = max(largest, own)
        limit = max(largest, min(scale * MAX_SPREAD * largest, MAX_CALLS / people))
        gap = in_wider - in_hull - own
        is_apart = interval.chrom != hull.chrom or gap > scale * _MAX_GAP * largest or source in held
        is_full = len(held) == scale * MAX_EXPOSURES or len(held) * largest > scale * MAX_EFFECTS
        if is_apart or is_full or in_wider > limit:
            starts.append(at)
            wider, largest, in_wider, held = interval, own, own, set()
        hull, in_hull = wider, in_wider
        held.add(source)
    return [range(start, stop) for start, stop in zip(starts, [*starts[1:], len(intervals)], strict=False)]


def hull_of(intervals: Sequence[Interval]) -> Interval:
    return Interval(intervals[0].chrom, min(i.start for i in intervals), max(i.end for i in intervals))
