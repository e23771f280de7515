"""A store on a reference: where each of its stretches lands, and how each of its files is aligned."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
import polars as pl

from omicmr.base.types import Bools, Floats, Ints
from omicmr.data.intervals import Interval
from omicmr.harmonisation import AlignmentRules
from omicmr.io.genes import TraitGene
from omicmr.store.store import Rows, Store
from omicmr.store.tiles import BIN_BITS, run_starts
from omicmr.studies.builds import BY_POSITION, BuildMapping
from omicmr.studies.reference import NOWHERE, Reference

# A phenome has a hundred thousand pages, and moving one's sites takes milliseconds.
MAX_MOVED_TILES = 500
_SLACK = 50_000


@dataclass(frozen=True)
class Trait:
    """
    Attributes:
        name: The trait, or `trait@file` where several files hold the same traits, as tissues do.
            A complex is `trait@gene` at each of its genes, which have the same `series`.
        significant_only: Whether it has no weak row.
        stated_gene: As its file gives it.
        study: Its file or folder, where that tells it from a trait of the same name.
        region: One locus of a GWAS, which is then named `trait@region`.
    """

    name: str
    trait: str
    series: tuple[int, ...]
    significant_only: bool
    binary: bool
    stated_gene: str | None
    gene: TraitGene
    study: str
    region: Interval | None = None


class PlacedRows(NamedTuple):
    """Rows of files that are aligned alike. Their sites have been moved, and lie at `places`."""

    rows: Rows
    places: Ints
    rules: AlignmentRules


class Study:
    """
    Args:
        needs_extents: Whether regions are to be made from `first` and `last`, which may otherwise be too wide.

    Attributes:
        mappings: Each file's.
        rules: Each file's. A file with no row in the reference has the default.
        first: For each stretch, the place of its first row in the reference, or NOWHERE. So are `last` and `lead`.
        is_whole: Whether all of a stretch's rows have a place.
    """

    def __init__(self, store: Store, reference: Reference, needs_extents: bool) -> None:
        self.store, self.reference, self._needs_extents = store, reference, needs_extents
        self.mappings: list[BuildMapping] = [BY_POSITION] * len(store.files)
        self.rules = [AlignmentRules()] * len(store.files)
        self.notes: list[str] = []
        self.traits: list[Trait] = []
        stretches = store.stretches
        self.series, self.file = stretches["series"].astype(np.int64), store.file_of[stretches["series"]]
        start = reference.places_of(store.tiles["chrom"], np.ones(store.tiles.height, np.int64))[
            stretches["tile"]
        ]
        self.own_first, self.own_last, self.own_lead = (
            np.where(start == NOWHERE, NOWHERE, start - 1 + stretches[name])
            for name in ("first", "last", "lead")
        )
        self.first, self.last, self.lead = self.own_first.copy(), self.own_last.copy(), self.own_lead.copy()
        self.is_whole: Bools = (reference.covered(self.first) >= 0) & (reference.covered(self.last) >= 0)
        low, high = reference.coverage(self.first)
        outside = (self.last < low) | (self.first > high) | (self.first == NOWHERE)
        self.first[outside] = self.last[outside] = self.lead[outside] = NOWHERE
        self._land(np.flatnonzero(~outside & ~self.is_whole), BY_POSITION)

    def remap(self, mappings: dict[int, BuildMapping]) -> None:
        """Gives these files other mappings. No query by position may have been made."""
        for file, mapping in mappings.items():
            self.mappings[file] = mapping
        unplaced = self.store.stretches["first"] == 0
        hopeful = (self.own_first != NOWHERE) | unplaced | (not self.reference.has_positions)
        for mapping in set(mappings.values()) - {BY_POSITION}:
            own = np.isin(self.file, [file for file in mappings if mappings[file] is mapping])
            which = np.flatnonzero(own & hopeful)
            if (
                not self._needs_extents
                and len(np.unique(self.store.stretches["tile"][which])) > MAX_MOVED_TILES
            ):
                which = self._land_by_neighbours(which, mapping)
            self._land(which, mapping)

    def is_moved(self, file: int) -> bool:
        """Whether its own positions are of another build than the reference's."""
        described = self.store.files[file]
        has_positions = {"chrom", "pos"} <= set(described.filled) and self.reference.has_positions
        return has_positions and self.mappings[file] is not BY_POSITION

    @cached_property
    def on_two_builds(self) -> Bools:
        """The stretches that have positions on another build besides their places in the reference."""
        files = enumerate(self.store.files)
        has_two = [
            self.is_moved(n) or file.ids_hold_other_build or "ignored_pos" in file.filled for n, file in files
        ]
        return np.asarray(np.array(has_two, bool)[self.file])

    def minor_frequencies(self) -> Floats:
        """For each of the reference's variants, that of a row at its place, or NaN. It is -1 if there is no row."""
        found, tiles = np.full(self.reference.variants.height, -1.0), self.store.stretches["tile"]
        for mapping in set(self.mappings):
            own = np.isin(self.file, [file for file, one in enumerate(self.mappings) if one is mapping])
            for _, page in self.store.pages_of(np.unique(tiles[own & (self.first != NOWHERE)])):
                places, first = np.unique(mapping.apply(page, self.reference)[1], return_index=True)
                variants, eaf = self.reference.variants_at(places), page["eaf"].to_numpy()[first]
                found[variants] = np.minimum(eaf, 1 - eaf)[
                    places.searchsorted(self.reference.places[variants])
                ]
        return found

    def chromosome_of(self, which: Ints) -> Ints:
        """A number for each stretch's own chromosome, whether or not the reference has it, or -1."""
        return self._tile_chromosomes.take(self.store.stretches["tile"][which])

    def of_series(self, series: int) -> Ints:
        order, starts = self._by_series
        return order[starts[series] : starts[series + 1]]

    def between(self, first: int, last: int) -> Ints:
        """The stretches that may have a row between two places."""
        order, firsts, reach = self._by_place
        near = order[reach.searchsorted(first) : firsts.searchsorted(last, "right")]
        return near[self.last[near] >= first]

    @cached_property
    def weakest_z(self) -> Floats:
        """Each series' smallest |z|."""
        weakest = np.full(len(self.store.series), np.inf, np.float32)
        np.minimum.at(weakest, self.series, self.store.stretches["weakest_z"])
        return weakest.astype(float)

    def read(self, which: Ints, numbers: Ints | None = None, with_p: bool = True) -> Iterator[PlacedRows]:
        """These stretches. `numbers` gives each series another number, such as its trait's in a work unit."""
        kinds: dict[tuple[BuildMapping, AlignmentRules], list[int]] = {}
        for file in np.unique(self.file[which]).tolist():
            kinds.setdefault((self.mappings[file], self.rules[file]), []).append(file)
        for (mapping, rules), files in kinds.items():
            rows = self.store.read(
                which if len(kinds) == 1 else which[np.isin(self.file[which], files)], with_p
            )
            sites, places = mapping.apply(rows.sites, self.reference)
            pieces = rows.pieces
            if numbers is not None:
                pieces = [
                    one._replace(tile=replace(one.tile, series=numbers[one.tile.series])) for one in pieces
                ]
            yield PlacedRows(Rows(sites, pieces), places, rules)

    @cached_property
    def _tile_chromosomes(self) -> Ints:
        return self.store.tiles["chrom"].rank("dense").cast(pl.Int64).fill_null(-1).to_numpy()

    @cached_property
    def _by_series(self) -> tuple[Ints, Ints]:
        order = np.argsort(self.series, kind="stable")
        return order, np.searchsorted(self.series[order], np.arange(len(self.store.series) + 1))

    @cached_property
    def _by_place(self) -> tuple[Ints, Ints, Ints]:
        order = np.argsort(self.first, kind="stable")[np.count_nonzero(self.first == NOWHERE) :]
        return order, self.first[order], np.maximum.accumulate(self.last[order])

    def _land_by_neighbours(self, which: Ints, mapping: BuildMapping) -> Ints:
        """Places each bin's fullest stretch, and the others that it spans by it. Returns those that are left."""
        bins = self.own_first[which] >> BIN_BITS
        order = np.lexsort((-self.store.stretches["count"][which], bins))
        which, starts = which[order], run_starts(bins[order])
        self._land(np.sort(which[starts]), mapping)
        guide = np.repeat(which[starts], np.diff(starts, append=len(which)))
        before, after = (
            self.own_first[guide] - self.own_first[which],
            self.own_last[which] - self.own_last[guide],
        )
        # A guide whose ends moved alike has no gap or reversed segment in it that would mislead.
        shift = self.first[guide] - self.own_first[guide]
        is_even = np.abs(self.last[guide] - self.own_last[guide] - shift) <= _SLACK
        follows = (np.maximum(before, after) <= _SLACK) & is_even & (self.first[guide] != NOWHERE)
        follows &= (self.own_first[which] != NOWHERE) & (which != guide)
        own, start = which[follows], self.first[guide[follows]] >> 32 << 32
        self.first[own] = np.maximum(self.own_first[own] + shift[follows] - 2 * _SLACK, start + 1)
        self.last[own] = self.own_last[own] + shift[follows] + 2 * _SLACK
        self.lead[own], self.is_whole[own] = self.own_lead[own] + shift[follows], False
        return np.sort(which[~follows & (which != guide)])

    def _land(self, which: Ints, mapping: BuildMapping) -> None:
        """Places stretches by their pages' sites, which spares reading their rows."""
        stretches, tile_of = self.store.stretches, self.store.stretches["tile"][which]
        for tiles, page in self.store.pages_of(np.unique(tile_of)):
            spans = zip(tile_of.searchsorted(tiles), tile_of.searchsorted(tiles, "right"), strict=True)
            own = np.concatenate([which[start:stop] for start, stop in spans])
            places = mapping.apply(page, self.reference)[1]
            self.is_whole[own] = (places != NOWHERE).all()
            self.first[own] = self.last[own] = self.lead[own] = NOWHERE
            if not len(landed := np.flatnonzero(places != NOWHERE)):
                continue
            positions, places = _filed_positions(page)[landed], places[landed]
            low = positions.searchsorted(stretches["first"][own])
            high = positions.searchsorted(stretches["last"][own], "right") - 1
            lead = np.clip(positions.searchsorted(stretches["lead"][own]), low, high)
            own, low, high, lead = (values[low <= high] for values in (own, low, high, lead))
            if (places[1:] >= places[:-1]).all():
                self.first[own], self.last[own] = places[low], places[high]
            elif len(own):
                edges, padded = np.column_stack([low, high + 1]).ravel(), np.append(places, 0)
                self.first[own] = np.minimum.reduceat(padded, edges)[::2]
                self.last[own] = np.maximum.reduceat(padded, edges)[::2]
            self.lead[own] = places[lead]


def _filed_positions(page: pl.DataFrame) -> Ints:
    """As the index has them, ascending."""
    if page["chrom"].has_nulls() or page["pos"].has_nulls():
        return np.zeros(page.height, np.int64)
    return page["pos"].to_numpy()
