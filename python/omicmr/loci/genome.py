"""Finds a reference's variants by region."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import polars as pl

from omicmr import _core
from omicmr.base.errors import require
from omicmr.base.types import Bools, Ints
from omicmr.data.intervals import Interval, chromosome_order
from omicmr.data.variant_index import id_keys
from omicmr.data.variants import LAST_POSITION
from omicmr.harmonisation import Target
from omicmr.harmonisation.matching import find_pairs
from omicmr.io.genotype_files import Reader
from omicmr.ld.access import Linkage
from omicmr.ld.genotypes import Genotypes, load_panel

# A place is a chromosome's number in the upper half of an integer and a position in the lower.
NOWHERE = -1
_PLAINLY_SHARED = 500


@dataclass(frozen=True)
class Region:
    """The variants of an interval, in position order, with what a worker needs to read them."""

    variants: pl.DataFrame
    rows: Ints
    reader: Reader | None
    members: Bools

    def panel(self, threads: int, members: Bools | None = None) -> _core.Panel:
        assert self.reader is not None
        return load_panel(self.reader, self.rows, self.members if members is None else members, threads)

    def linkage(self, threads: int) -> Linkage:
        """For an analysis that needs only LD, which a matrix can give too."""
        return self.panel(threads)

    @cached_property
    def positions(self) -> Ints:
        return self.variants["pos"].to_numpy()

    def span_of(self, interval: Interval) -> tuple[int, int]:
        """The first variant in the interval, and one past the last."""
        start, stop = np.searchsorted(self.positions, [interval.start, interval.end + 1])
        return int(start), int(stop)


class VariantMap(ABC):
    """
    Attributes:
        people: How many have genotypes, which bounds the size of a work unit.
        role: What messages call it when a file is matched to it.
    """

    role = "the reference"

    def __init__(self, variants: pl.DataFrame, label: str, people: int) -> None:
        self.variants, self.label, self.people = variants, label, people
        self.chromosomes = sorted(variants["chrom"].unique().drop_nulls(), key=chromosome_order)
        self._numbers = {chrom: number for number, chrom in enumerate(self.chromosomes)}
        self._places = self.places_of(variants)
        unplaced = np.count_nonzero(self._places == NOWHERE)
        require(unplaced < variants.height, f"The variants of {self.label} need chromosomes and positions.")
        # Files are nearly always in order, which spares two more arrays of the genome's length.
        in_order = not unplaced and bool((self._places[1:] >= self._places[:-1]).all())
        self._order = None if in_order else np.argsort(self._places, kind="stable")[unplaced:]
        self._sorted = self._places if self._order is None else self._places[self._order]

    def places_of(self, variants: pl.DataFrame) -> Ints:
        runs = variants["chrom"].rle().struct.unnest()
        numbers = runs["value"].replace_strict(self._numbers, default=NOWHERE, return_dtype=pl.Int64)
        number = np.repeat(numbers.fill_null(NOWHERE).to_numpy(), runs["len"].to_numpy())
        position = variants["pos"].fill_null(0).to_numpy()
        return np.where((number >= 0) & (position > 0), number << 32 | position, NOWHERE)

    def bounds(self, interval: Interval) -> tuple[int, int]:
        """An interval's first and last place. On an unknown chromosome, nothing lies between them."""
        if interval.chrom not in self._numbers:
            return 1, 0
        base = self._numbers[interval.chrom] << 32
        return base + interval.start, base + interval.end

    def interval(self, first: int, last: int) -> Interval:
        return Interval(self.chromosomes[first >> 32], first & LAST_POSITION, last & LAST_POSITION)

    def locate(self, variants: pl.DataFrame) -> Ints:
        """Each variant's place, by its id if it has no position. It is NOWHERE outside what the genotypes cover."""
        places = self.places_of(variants)
        unplaced = np.flatnonzero(
            variants.select(pl.col("pos").is_null() | pl.col("chrom").is_null()).to_series()
        )
        if len(unplaced):
            row, found = self.target.by_id.pairs(id_keys(variants["variant"].gather(unplaced)))
            places[unplaced[row]] = self._places[found]
        first, last = self._covered
        number = np.maximum(places >> 32, 0)
        return np.where((places >= first[number]) & (places <= last[number]), places, NOWHERE)

    def count(self, interval: Interval) -> int:
        return len(self._ranks(interval))

    def covered_by(self, other: "VariantMap") -> Ints:
        """Its variants between the other's first and last on each chromosome, in position order."""
        spans = (other.interval(*ends) for ends in zip(*other._covered, strict=True) if ends[0] <= ends[1])
        return np.concatenate([self._inside(span) for span in spans])

    @abstractmethod
    def region(self, interval: Interval) -> Region: ...

    @abstractmethod
    def linkage_of(self, rows: Ints, threads: int) -> Linkage:
        """The LD of these rows of the files."""

    @cached_property
    def target(self) -> Target:
        target = Target(self.variants)
        target.eaf = target.eaf.copy()
        return target

    def target_for(self, variants: pl.DataFrame, threads: int) -> Target:
        return self.target

    @cached_property
    def _covered(self) -> tuple[Ints, Ints]:
        edges = np.searchsorted(self._sorted, np.arange(len(self.chromosomes) + 1) << 32)
        return self._sorted[np.minimum(edges[:-1], len(self._sorted) - 1)], self._sorted[edges[1:] - 1]

    def _ranks(self, interval: Interval) -> range:
        first, last = self.bounds(interval)
        return range(np.searchsorted(self._sorted, first), np.searchsorted(self._sorted, last, "right"))

    def _inside(self, interval: Interval) -> Ints:
        ranks = self._ranks(interval)
        return (
            np.arange(ranks.start, ranks.stop)
            if self._order is None
            else self._order[ranks.start : ranks.stop]
        )


class Genome(VariantMap):
    def __init__(self, genotypes: Genotypes) -> None:
        super().__init__(genotypes.variant_table, genotypes.source.label, genotypes.source.people.height)
        self.genotypes = genotypes

    def region(self, interval: Interval) -> Region:
        inside = self._inside(interval)
        variants = self.genotypes.variant_table[inside].with_columns(row=self.genotypes.rows[inside])
        # Ids order the variants at one position, so that the order of the files does not matter.
        variants = variants.sort("pos", "variant", maintain_order=True)
        reader = self.genotypes.source.reader
        return Region(variants.drop("row"), variants["row"].to_numpy(), reader, self.genotypes.members)

    def linkage_of(self, rows: Ints, threads: int) -> Linkage:
        return load_panel(self.genotypes.source.reader, rows, self.genotypes.members, threads)

    def target_for(self, variants: pl.DataFrame, threads: int) -> Target:
        """The variants that these may match, with their frequencies counted.

        Where many positions are shared, those at other positions do not matter. Indexing them all takes long, and
        is left for files without positions and for telling why a file does not fit.
        """
        places = np.unique(self.places_of(variants))
        rows = np.flatnonzero(pl.Series(self._places).is_in([NOWHERE, *places.tolist()]))
        shared = np.count_nonzero(self._places[rows] != NOWHERE)
        if places[0] != NOWHERE and shared >= max(_PLAINLY_SHARED, len(places) // 4):
            return Target(self.variants[rows].with_columns(eaf=self.genotypes.frequencies(rows, threads)))
        matched = np.unique(find_pairs(variants, self.target, "position").target_row)
        self.target.eaf[matched] = self.genotypes.frequencies(matched, threads)
        return self.target
