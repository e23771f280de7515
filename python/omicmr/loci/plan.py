"""From a store's series to named traits, their windows, and runs of neighbouring windows."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import pairwise
from pathlib import PurePath

import numpy as np

from omicmr.base.errors import InputError
from omicmr.base.types import Ints
from omicmr.data.intervals import Interval, chromosome_order
from omicmr.data.variants import LAST_POSITION
from omicmr.io.trait_names import gene_in_name
from omicmr.loci.placement import Placement
from omicmr.loci.reference import NOWHERE
from omicmr.loci.windows import Scope
from omicmr.store.tiles import BIN_BITS, run_starts

# A locus is a fraction of a second of work, so that little is lost with it and the threads stay evenly busy.
MAX_EXPOSURES = 48
# A locus reaches this far past its largest window, which bounds its genotypes in memory.
MAX_SPREAD = 2.6
MAX_CALLS = 6e9
# And it has up to so many effects of exposures, which matters where a window is a chromosome.
MAX_EFFECTS = 3_000_000
# No cis extract is longer than this, unless the window is over a quarter of it.
MAX_CIS_SPAN = 10_000_000
# Every row of a trait that was filtered at p < 0.1, or more strictly, is beyond this.
FILTERED_Z = 1.6

# Lifting a cis extract can send a few of its rows to other chromosomes.
_STRAY_SHARE = 0.01
# The variants between two windows of a locus, as a share of the larger's, are of use to neither.
_MAX_GAP = 0.25
# Parts of one study share few variants, and where they meet their sample sizes are alike.
_SHARED_BY_PARTS, _SIZES_OF_PARTS = 0.05, 1.1


@dataclass(frozen=True)
class Trait:
    """
    Attributes:
        name: The trait, or `trait@file` where several files hold the same traits, as tissues do.
        significant_only: Whether it has no weak row.
        symbol: Its gene's, if its file gives one.
    """

    name: str
    trait: str
    series: tuple[int, ...]
    significant_only: bool
    binary: bool
    symbol: str | None


@dataclass(frozen=True)
class Window:
    """One exposure in one interval.

    Attributes:
        anchor: The middle of its gene, or else about where its strongest variant is.
    """

    exposure: Trait
    gene: str
    interval: Interval
    anchor: int


def name_traits(placement: Placement) -> list[Trait]:
    """In order of name. Files are parts of one trait only if they hold it at different variants, in as many people."""
    store = placement.store
    by_name: dict[str, list[int]] = defaultdict(list)
    for number in np.flatnonzero(store.chosen).tolist():
        by_name[store.series[number].trait].append(number)
    if any(_are_separate_studies(placement, series) for series in by_name.values() if len(series) > 1):
        labels, numbers = [file.label for file in store.files], np.flatnonzero(store.chosen).tolist()
        short = [PurePath(label).name.partition(".")[0] for label in labels]
        for names in (short, [PurePath(label).name for label in labels], labels, range(1, len(labels) + 1)):
            by_name = {f"{store.series[n].trait}@{names[store.series[n].file]}": [n] for n in numbers}
            if len(by_name) == len(numbers):
                break
    weakest = placement.weakest_z.tolist()
    return [
        Trait(
            name,
            store.series[series[0]].trait,
            tuple(series),
            FILTERED_Z < min(weakest[one] for one in series) < np.inf,
            any(store.files[store.series[one].file].binary for one in series),
            store.files[store.series[series[0]].file].genes.get(store.series[series[0]].trait),
        )
        for name, series in sorted(by_name.items())
    ]


def stretches_of(placement: Placement, trait: Trait) -> Ints:
    return np.concatenate([placement.of_series(series) for series in trait.series])


def gene_name(scope: Scope, exposure: Trait) -> str:
    listed = scope.genes.symbol(exposure.trait) if scope.genes else None
    return listed or exposure.symbol or gene_in_name(exposure.trait) or exposure.trait


def plan_windows(
    exposures: Sequence[Trait], placement: Placement, scope: Scope, cis_only: bool
) -> tuple[list[Window], dict[str, str]]:
    """The windows in order of position, and the status of each exposure that has none.

    Args:
        cis_only: Whether an exposure must be a cis extract, wherever the reference lies, unless genes are given.
    """
    windows, statuses, genome_wide = [], {}, []
    for exposure in exposures:
        allowed, own = scope.allowed(exposure.trait), stretches_of(placement, exposure)
        if isinstance(allowed, str):
            statuses[exposure.name] = allowed
            continue
        first, last = (0, 2**63 - 1) if allowed is None else placement.reference.bounds(allowed)
        inside = own[(placement.last[own] >= first) & (placement.first[own] <= last)]
        gene, name = scope.gene_of(exposure.trait), gene_name(scope, exposure)
        if not len(inside):
            statuses[exposure.name] = "outside_region" if len(own) and allowed and not gene else "no_variants"
        elif isinstance(gene, Interval) and allowed is not None:
            windows.append(Window(exposure, name, allowed, (gene.start + gene.end) // 2))
        elif scope.one_locus and _is_genome_wide(
            placement, own if cis_only and not allowed else inside, scope
        ):
            statuses[exposure.name] = "no_gene_position"
            genome_wide.append(exposure.name)
        else:
            windows += [Window(exposure, name, *found) for found in _extents(placement, inside, scope)]
    if genome_wide and len(genome_wide) >= len(windows):
        raise InputError(
            f"{genome_wide[0]} has rows across the genome, and its strongest variant may be a trans signal. "
            "Give each trait's gene with `genes`, or one `region` of up to 10 Mb."
        )
    return sorted(windows, key=lambda window: position_order(window.interval)), statuses


def position_order(interval: Interval) -> tuple[tuple[int, str], int, int]:
    return chromosome_order(interval.chrom), interval.start, interval.end


def group_by_region(
    intervals: Sequence[Interval], count: Callable[[Interval], int], people: int
) -> list[range]:
    """Cuts intervals, in position order, into runs that share most of their variants."""
    starts: list[int] = []
    hull, largest = Interval("none"), 0
    for at, interval in enumerate(intervals):
        own, wider = count(interval), hull._replace(end=max(hull.end, interval.end))
        largest = max(largest, own)
        limit = max(largest, min(MAX_SPREAD * largest, MAX_CALLS / people))
        is_apart = interval.chrom != hull.chrom or count(wider) - count(hull) - own > _MAX_GAP * largest
        n_held = at - starts[-1] if starts else MAX_EXPOSURES
        if is_apart or n_held == MAX_EXPOSURES or n_held * largest > MAX_EFFECTS or count(wider) > limit:
            starts.append(at)
            wider, largest = interval, own
        hull = wider
    return [range(start, stop) for start, stop in zip(starts, [*starts[1:], len(intervals)], strict=False)]


def hull_of(intervals: Sequence[Interval]) -> Interval:
    return Interval(intervals[0].chrom, min(i.start for i in intervals), max(i.end for i in intervals))


def _is_genome_wide(placement: Placement, which: Ints, scope: Scope) -> bool:
    """Whether more than a stray few of these stretches' rows lie outside every span that a cis extract could have."""
    if scope.region is not None and scope.region.end - scope.region.start <= MAX_CIS_SPAN:
        return False
    reach = placement.own_last[which].max() - placement.own_first[which].min()
    if reach <= MAX_CIS_SPAN and placement.own_first[which].min() != NOWHERE:
        return False
    stretches = placement.store.stretches[which]
    start = placement.chromosome_of(which) << 32
    if not placement.reference.has_positions or not (stretches := stretches[start >= 0]).size:
        return False
    first, last = start[start >= 0] + stretches["first"], start[start >= 0] + stretches["last"]
    order, span = np.argsort(first), max(MAX_CIS_SPAN, 4 * scope.window)
    rows = np.append(0, np.cumsum(stretches["count"][order]))
    within = (
        rows[np.searchsorted(np.maximum.accumulate(last[order]), first[order] + span, "right")] - rows[:-1]
    )
    return bool(within.max() < (1 - _STRAY_SHARE) * rows[-1])


def _extents(placement: Placement, which: Ints, scope: Scope) -> list[tuple[Interval, int]]:
    """The regions of a trait without a gene, each with its strongest variant."""
    which = which[np.argsort(placement.first[which], kind="stable")]
    starts = run_starts(placement.first[which] >> 32).tolist()
    by_chromosome = [which[start:stop] for start, stop in pairwise([*starts, len(which)])]
    stretches, found = placement.store.stretches, []
    if scope.one_locus:
        by_chromosome = [max(by_chromosome, key=lambda own: stretches["count"][own].sum())]
    for own in by_chromosome:
        whole = placement.reference.interval(int(placement.first[own].min()), int(placement.last[own].max()))
        extent = whole.within(scope.region) or whole
        leads = (placement.lead[own] & LAST_POSITION).clip(extent.start, extent.end)
        lead_z = stretches["lead_z"][own] * (leads == placement.lead[own] & LAST_POSITION)
        lead = int(leads[lead_z == lead_z.max()].min())
        if scope.one_locus:
            extent = scope.around(extent, Interval(extent.chrom, lead, lead))
        found.append((extent, lead))
    return found


def _are_separate_studies(placement: Placement, series: list[int]) -> bool:
    """Whether files that hold the same trait are separate studies of it, and not parts of one."""
    which = np.concatenate([placement.of_series(one) for one in series])
    which = which[placement.first[which] != NOWHERE]
    holders: dict[int, set[int]] = defaultdict(set)
    for stretch in which.tolist():
        for bin_ in range(placement.first[stretch] >> BIN_BITS, (placement.last[stretch] >> BIN_BITS) + 1):
            holders[bin_].add(int(placement.series[stretch]))
    # Any two files may be the ones that repeat each other, but one bin of theirs is enough to tell.
    bins: dict[frozenset[int], list[int]] = defaultdict(list)
    for bin_, own in sorted(holders.items()):
        bins[frozenset(own)] += [bin_] * (len(own) > 1)
    for shared in filter(None, bins.values()):
        first = shared[len(shared) // 2] << BIN_BITS
        near = which[(placement.last[which] >= first) & (placement.first[which] < first + (1 << BIN_BITS))]
        by_series: dict[int, Ints] = {}
        sample_sizes = []
        for rows, places, _ in placement.read(near, with_p=False):
            cells = rows.cells()
            for one in np.unique(cells.series).tolist():
                by_series[one] = np.setdiff1d(places[cells.site[cells.series == one]], [NOWHERE])
                n = cells.n[(cells.series == one) & (cells.n > 0)]
                sample_sizes += [np.quantile(n, [0.05, 0.95])] if len(n) else []
        sizes = sorted(map(len, by_series.values()))
        n_repeats = sum(sizes) - len(np.unique(np.concatenate(list(by_series.values()))))
        low, high = np.array(sample_sizes or [np.ones(2)]).T
        if n_repeats > _SHARED_BY_PARTS * sum(sizes[:-1]) or low.max() > _SIZES_OF_PARTS * high.min():
            return True
    return False
