"""Takes from genome-wide studies their strong rows, and their effects at chosen variants of the reference."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

from omicmr.base.errors import require
from omicmr.base.types import Bools, Floats, Ints
from omicmr.io.sumstats import DROPPED_SCHEMA
from omicmr.methods.classical.sensitivity import liability_sizes
from omicmr.methods.error_correlation import has_null_variants
from omicmr.scan.aligning import Aligner, Unused
from omicmr.scan.locus import MAX_LISTED_APART
from omicmr.store.store import Piece, Rows
from omicmr.store.tiles import Cells, run_starts
from omicmr.studies.reference import Reference
from omicmr.studies.study import PlacedRows, Study, Trait

_ROWS_AT_ONCE = 8_000_000
# Null variants are so many, in at most so many bins of 2^18 bases. A bin with this |z| in it is not null.
_NULL_VARIANTS, _NULL_BINS, _BIN_BITS, _SIGNIFICANT_Z = 10_000, 400, 18, 5.45


class Effects(NamedTuple):
    """Traits by variants, with NaN for an absent effect. `rows` are the reference's, ascending.

    For log odds ratios, `n` is the sample size on the scale of liability, and `people` is always the study's own.
    """

    rows: Ints
    beta: Floats
    se: Floats
    n: Floats
    people: Floats

    def at(self, rows: Ints) -> "Effects":
        places = self.rows.searchsorted(rows)
        return Effects(rows, *(values[:, places] for values in self[1:]))


class GenomeWideStudy:
    """
    Attributes:
        dropped: Rows of that table, for what has been read.
    """

    def __init__(self, study: Study, threads: int) -> None:
        self.study, self.reference, self.traits, self._threads = study, study.reference, study.traits, threads
        self.dropped = [pl.DataFrame(schema=DROPPED_SCHEMA)]

    def require_whole(self) -> None:
        for file in (self.study.store.files[number] for number in np.unique(self.study.file).tolist()):
            require(
                not (file.cut and file.n_left_out),
                f"The store holds {file.label} only near the genes that it was cut to, and instruments are chosen "
                "from the whole genome. Give its file, or index it again with no genes.",
            )

    def strong_rows(self, min_z: float) -> list[Cells]:
        """Each trait's, with `site` as the reference's row."""

        def strong(piece: Piece, _: Bools) -> Cells:
            tile = piece.tile
            is_strong = np.flatnonzero(np.abs(tile.beta) >= min_z * tile.se)
            sites = np.zeros(len(piece.codes), bool)
            sites[is_strong % len(sites) if tile.site is None else tile.site[is_strong]] = True
            cells = piece.cells(sites)
            return cells.take(np.abs(cells.beta) >= min_z * cells.se)

        # The index holds z to single precision.
        cells = self._read(self.traits, self.study.store.stretches["lead_z"] >= min_z - 1e-3, strong, None)
        cells = cells.take(np.lexsort((self.reference.places_of_rows(cells.site), cells.series)))
        ends = cells.series.searchsorted(np.arange(len(self.traits) + 1))
        return [cells.take(slice(*ends[at : at + 2])) for at in range(len(self.traits))]

    def effects(self, rows: Ints, traits: Sequence[Trait], listed: bool = True) -> Effects:
        """The rows that are lost are `listed` in `dropped`, or not."""
        rows, study = np.unique(rows), self.study
        places = np.unique(self.reference.places_of_rows(rows))
        holds_any = places.searchsorted(study.first) < places.searchsorted(study.last, "right")
        before = len(self.dropped)
        cells = self._read(traits, holds_any, lambda piece, wanted: piece.cells(wanted[piece.codes]), places)
        del self.dropped[len(self.dropped) if listed else before :]
        cells = cells.take(np.isin(cells.site, rows, kind="table"))
        values = np.full((4, len(traits), len(rows)), np.nan)
        values[:, cells.series, rows.searchsorted(cells.site)] = cells.beta, cells.se, cells.n, cells.n
        if binary := [at for at, trait in enumerate(traits) if trait.binary]:
            values[2, binary] = liability_sizes(values[1, binary], self.frequencies(rows), values[2, binary])
        return Effects(rows, *values)

    def frequencies(self, rows: Ints) -> Floats:
        return self.reference.with_frequencies(rows, self._threads)["eaf"].to_numpy()

    def _read(
        self,
        traits: Sequence[Trait],
        stretches: Bools,
        choose: Callable[[Piece, Bools], Cells],
        places: Ints | None,
    ) -> Cells:
        """`choose` is told which sites are at the `places`."""
        study, numbers, parts = self.study, np.full(len(self.study.store.series), -1), []
        for number, trait in enumerate(traits):
            numbers[list(trait.series)] = number
        names, aligner = (
            [trait.name for trait in traits],
            Aligner(Unused(), None, len(traits) > MAX_LISTED_APART),
        )
        for batch in study.store.in_batches(
            np.flatnonzero(stretches & (numbers[study.series] >= 0)), _ROWS_AT_ONCE
        ):
            for placed in study.read(batch, numbers, with_p=False):
                wanted = np.ones(0, bool) if places is None else np.isin(placed.places, places)
                if not len(cells := Cells.joined([choose(piece, wanted) for piece in placed.rows.pieces])):
                    continue
                used, site = np.unique(cells.site, return_inverse=True)
                region = self.reference.scattered(placed.places[used], self._threads)
                chosen = Rows(placed.rows.sites[used], [Piece.of(replace(cells, site=site), len(used))])
                aligned, dropped = aligner(
                    [PlacedRows(chosen, placed.places[used], placed.rules)], names, region
                )
                seen, gathered = aligned.gather(self._threads)
                rows = region.variants["row"].to_numpy()
                for at, (variants, _, columns) in zip(
                    np.flatnonzero(seen["is_usable"]), gathered, strict=True
                ):
                    parts.append(Cells(np.full(len(variants), at), rows[variants], *columns[:-1]))
                self.dropped.append(dropped)
        cells = Cells.joined(parts)
        return cells.take(np.isfinite(cells.beta + cells.se))


def null_rows(reference: Reference) -> Ints:
    """Variants at which to estimate the correlation of traits' errors. No trait has a say in their choice."""
    rows = reference.rows_in_order()
    # Without positions each variant is taken to be a locus.
    bins = reference.places_of_rows(rows) >> _BIN_BITS * reference.has_positions
    starts = run_starts(bins)
    counts, chosen = np.diff(starts, append=len(rows)), _evenly(len(starts), _NULL_BINS)
    if counts[chosen].sum() < _NULL_VARIANTS:
        return rows[_evenly(len(rows), _NULL_VARIANTS)]
    each = _NULL_VARIANTS // len(chosen)
    return np.concatenate([rows[starts[at] + _evenly(counts[at], each)] for at in chosen.tolist()])


def null_z(effects: Effects, reference: Reference) -> NDArray[np.float32]:
    """At `null_rows`, with NaN near a trait's own signals, and throughout for a list of hits."""
    z = (effects.beta / effects.se).astype(np.float32)
    starts = run_starts(reference.places_of_rows(effects.rows) >> _BIN_BITS * reference.has_positions)
    has_signal = np.logical_or.reduceat(np.abs(z) > _SIGNIFICANT_Z, starts, axis=1)
    z[np.repeat(has_signal, np.diff(starts, append=z.shape[1]), axis=1)] = np.nan
    z[~has_null_variants(z)] = np.nan
    return z


def _evenly(count: int, most: int) -> Ints:
    return np.linspace(0, count - 1, min(count, most)).astype(np.int64)
