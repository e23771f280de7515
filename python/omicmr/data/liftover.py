"""Moves variants and intervals from one genome build to another."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import polars as pl

from omicmr.base.types import Bools, Ints
from omicmr.data.builds import Build
from omicmr.data.intervals import Interval
from omicmr.data.variants import LAST_POSITION

_ALLELES = ("effect_allele", "other_allele")
_REASONS = pl.Series(
    "reason",
    [
        None,
        "no position to lift",
        "absent from the other genome build",
        "at several places in the other genome build",
        "indel where the genome builds have opposite strands",
    ],
)
# A piece of an interval that lands this much further from the rest than its length explains has moved elsewhere.
_MAX_DRIFT = 1_000_000


@dataclass(frozen=True, eq=False)
class Chain:
    """Blocks that two builds share without a gap.

    A place is a chromosome's index in `chromosomes`, times 2^32, plus a position that counts from 1.

    Attributes:
        starts: The lowest place of each block on the source build, in rising order.
        target_starts: Its lowest place on the target build.
        reversed: Whether the builds hold the block on opposite strands.
    """

    label: str
    source: Build | None
    target: Build | None
    chromosomes: list[str]
    starts: Ints
    target_starts: Ints
    sizes: Ints
    reversed: Bools

    def inverse(self) -> "Chain":
        order = np.argsort(self.target_starts, kind="stable")
        blocks = self.target_starts[order], self.starts[order], self.sizes[order], self.reversed[order]
        return Chain(self.label, self.target, self.source, self.chromosomes, *blocks)

    def lift(self, rows: pl.DataFrame) -> pl.DataFrame:
        """The rows on the target build, with a `reason` and no position where they cannot be lifted.

        Each allele keeps its role, so effects and frequencies stand even where the builds differ on which is the
        reference. An indel is placed by the base before it, which on a reversed block only the sequence could tell.
        """
        index = rows["chrom"].cast(pl.Enum(self.chromosomes), strict=False).to_physical().cast(pl.Int64)
        places = (index.fill_null(-1).to_numpy() << 32) + rows["pos"].fill_null(0).to_numpy()
        block, n_blocks = self._blocks_at(places)
        lifted, is_reversed = self._moved(places, block), self.reversed[block] & (n_blocks == 1)
        unplaced = (rows["chrom"].is_null() | rows["pos"].is_null()).to_numpy()
        fault = np.select([unplaced, n_blocks == 0, n_blocks > 1], [1, 2, 3], 0)
        if len(turned := np.flatnonzero(is_reversed)):
            first, second = (rows[name].gather(turned).cast(pl.String) for name in _ALLELES)
            length = first.fill_null(second).str.len_bytes().fill_null(1).to_numpy().astype(np.int64)
            is_bases = (first.fill_null("") + second.fill_null("")).str.contains("^[ACGTN]*$")
            is_substitution = is_bases & (first.str.len_bytes() == second.str.len_bytes()).fill_null(True)
            fault[turned[~is_substitution.to_numpy()]] = 4
            lifted[turned] -= length - 1
            rows = rows.with_columns(
                rows[alleles.name].cast(pl.String).scatter(turned, reverse_complement(alleles))
                for alleles in (first, second)
            )
        lost = pl.Series(fault > 0)
        return rows.with_columns(
            _REASONS.gather(fault),
            chrom=pl.Series(self.chromosomes).gather(np.where(fault, 0, lifted >> 32)).set(lost, None),
            pos=pl.Series(lifted & LAST_POSITION).set(lost, None),
        )

    def lift_interval(self, interval: Interval) -> Interval | None:
        """The span of its bases on the target build, without pieces that have moved far from the rest."""
        if interval == Interval(interval.chrom):
            return interval
        if interval.chrom not in self.chromosomes:
            return None
        offset = self.chromosomes.index(interval.chrom) << 32
        first, last = offset + interval.start, offset + interval.end
        near = np.arange(np.searchsorted(self._reach, first), np.searchsorted(self.starts, last, "right"))
        if not len(blocks := near[self._ends[near] >= first]):
            return None
        clipped = np.maximum(self.starts[blocks], first), np.minimum(self._ends[blocks], last)
        lows, highs = np.sort([self._moved(places, blocks) for places in clipped], axis=0)
        order = np.argsort(lows)
        bases = np.cumsum((highs - lows + 1)[order])
        middle = lows[order[np.searchsorted(bases, bases[-1] / 2)]]
        together = (lows >> 32 == middle >> 32) & (np.abs(lows - middle) <= last - first + _MAX_DRIFT)
        start, end = int(lows[together].min()), int(highs[together].max())
        return Interval(self.chromosomes[start >> 32], start & LAST_POSITION, end & LAST_POSITION)

    def _blocks_at(self, places: Ints) -> tuple[Ints, Ints]:
        """How many blocks hold each place, and which if it is one: of those begun, the one that reaches furthest."""
        n_begun = np.searchsorted(self.starts, places, "right")
        return self._furthest[n_begun - 1], n_begun - np.searchsorted(self._sorted_ends, places)

    def _moved(self, places: Ints, block: Ints) -> Ints:
        along = np.where(self.reversed[block], self._ends[block] - places, places - self.starts[block])
        return self.target_starts[block] + along

    @cached_property
    def _ends(self) -> Ints:
        return self.starts + self.sizes - 1

    @cached_property
    def _sorted_ends(self) -> Ints:
        return np.sort(self._ends)

    @cached_property
    def _reach(self) -> Ints:
        return np.maximum.accumulate(self._ends)

    @cached_property
    def _furthest(self) -> Ints:
        return np.maximum.accumulate(np.where(self._ends == self._reach, np.arange(len(self.sizes)), 0))


def reverse_complement(alleles: pl.Series) -> pl.Series:
    return alleles.str.reverse().str.replace_many(list("ACGT"), list("TGCA"))
