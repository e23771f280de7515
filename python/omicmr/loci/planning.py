"""From spooled series to exposures, their loci, and work units of neighbouring loci."""

from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import PurePath

import numpy as np
import polars as pl

from omicmr.data.intervals import Interval, chromosome_order
from omicmr.data.variants import LAST_POSITION
from omicmr.store.ingest import Intake

# A unit is a fraction of a second of work, so that little is lost with it and the threads stay evenly busy.
MAX_LOCI = 48
# A unit reaches this far past its largest locus, which bounds its genotypes in memory.
MAX_SPREAD = 2.6
MAX_CALLS = 6e9

_TRAITS_COMPARED = 5


@dataclass(frozen=True)
class Exposure:
    """
    Attributes:
        name: The trait, or `trait@file` where several files hold the same traits, as tissues do.
        status: Why it has no locus, if it has none.
    """

    name: str
    trait: str
    series: tuple[int, ...]
    status: str | None


@dataclass(frozen=True)
class Locus:
    """One exposure in one interval, with the position of its strongest variant there."""

    exposure: Exposure
    interval: Interval
    lead_position: int


def plan_loci(intake: Intake) -> tuple[list[Exposure], list[Locus]]:
    """The exposures in order of name, and the loci in order of position."""
    extents = _extents(intake)
    exposures, loci = [], []
    for name, series in sorted(name_series(intake).items()):
        first = intake.series[series[0]]
        own = [extent for number in series for extent in extents[number]]
        status = first.status or (None if own else _why_empty(intake, series))
        exposures.append(Exposure(name, first.trait, tuple(series), status))
        if own:
            loci += _loci_of(intake, exposures[-1], own)
    return exposures, sorted(loci, key=lambda locus: position_order(locus.interval))


def position_order(interval: Interval) -> tuple[tuple[int, str], int, int]:
    return chromosome_order(interval.chrom), interval.start, interval.end


def group_by_region(
    intervals: Sequence[Interval], count: Callable[[Interval], int], people: int
) -> list[range]:
    """Cuts intervals, in position order, into runs that share most of their variants."""
    starts: list[int] = []
    hull, largest = Interval(""), 0
    for at, interval in enumerate(intervals):
        own, wider = count(interval), hull._replace(end=max(hull.end, interval.end))
        largest = max(largest, own)
        limit = max(largest, min(MAX_SPREAD * largest, MAX_CALLS / people))
        if interval.chrom != hull.chrom or at - starts[-1] == MAX_LOCI or count(wider) > limit:
            starts.append(at)
            wider, largest = interval, own
        hull = wider
    return [range(start, stop) for start, stop in zip(starts, [*starts[1:], len(intervals)], strict=False)]


def hull_of(intervals: Sequence[Interval]) -> Interval:
    return Interval(intervals[0].chrom, min(i.start for i in intervals), max(i.end for i in intervals))


# First place, last place, lead strength and lead place, on one chromosome.
_Extent = tuple[int, int, float, int]


def _extents(intake: Intake) -> dict[int, list[_Extent]]:
    extents: dict[int, list[_Extent]] = defaultdict(list)
    if intake.spool.index.height:
        leads = pl.col("lead_place").filter(pl.col("lead_strength") == pl.col("lead_strength").max())
        by_chromosome = intake.spool.index.group_by("series", chrom=pl.col("first") // 2**32)
        summary = by_chromosome.agg(pl.min("first"), pl.max("last"), pl.max("lead_strength"), leads.min())
        for series, _, first, last, strength, lead in summary.iter_rows():
            extents[series].append((first, last, strength, lead))
    return extents


def _loci_of(intake: Intake, exposure: Exposure, extents: list[_Extent]) -> list[Locus]:
    by_chromosome: dict[int, list[_Extent]] = defaultdict(list)
    for part in sorted(extents, key=lambda part: (-part[2], part[3])):
        by_chromosome[part[0] >> 32].append(part)
    scope, loci = intake.scope, []
    for parts in by_chromosome.values():
        extent = intake.genome.interval(min(part[0] for part in parts), max(part[1] for part in parts))
        lead = parts[0][3] & LAST_POSITION
        allowed = scope.allowed(exposure.trait)
        if scope.genes is not None and isinstance(allowed, Interval):
            return [Locus(exposure, allowed, lead)]
        if scope.one_locus:
            whole = extent if len(by_chromosome) == 1 else None
            return [Locus(exposure, scope.around(whole, Interval(extent.chrom, lead, lead)), lead)]
        loci.append(Locus(exposure, extent, lead))
    return loci


def _why_empty(intake: Intake, series: list[int]) -> str:
    if intake.needs.wanted is not None and not intake.wanting.intersection(series):
        return "no_instruments"
    return "outside_region" if intake.scope.region and not intake.scope.genes else "no_variants"


def name_series(intake: Intake) -> dict[str, list[int]]:
    """The series that make up each trait."""
    by_trait: dict[str, list[int]] = defaultdict(list)
    for number, series in enumerate(intake.series):
        by_trait[series.trait].append(number)
    repeated = [series for _, series in sorted(by_trait.items()) if len(series) > 1]
    if not _repeat_variants(intake, repeated):
        return by_trait
    labels = [file.origin.label for file in intake.files]
    short = [PurePath(label).name.partition(".")[0] for label in labels]
    for names in (short, [PurePath(label).name for label in labels], labels, range(1, len(labels) + 1)):
        by_name = {f"{series.trait}@{names[series.file]}": [n] for n, series in enumerate(intake.series)}
        if len(by_name) == len(intake.series):
            break
    return by_name


def _repeat_variants(intake: Intake, traits: list[list[int]]) -> bool:
    """Whether files that hold the same trait are separate studies of it, and not parts of one."""
    spool, compared = intake.spool, 0
    for series in traits if spool.index.height else []:
        stretches = [found for number in series if len(found := spool.stretches([number], 0, 2**63 - 1))]
        if len(stretches) < 2:
            continue
        # One bin of each is enough to tell, and a trait may have millions of rows.
        bins = Counter(
            b for found in stretches for b in np.unique(spool.index["first"].to_numpy()[found] >> 20)
        )
        first = int(max(sorted(bins), key=bins.__getitem__)) << 20
        requests = [(spool.stretches([number], first, first + 2**20 - 1), 0, 2**63 - 1) for number in series]
        rows = spool.read([request for request in requests if len(request[0])])
        places = [np.unique(rows.sites["place"].to_numpy()[records["site"]]) for records in rows.traits]
        if sum(map(len, places)) > 1.05 * len(np.unique(np.concatenate(places))):
            return True
        if (compared := compared + 1) == _TRAITS_COMPARED:
            break
    return False
