"""Streams summary statistics into a spool, leaving out the rows that no analysis will use."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

import numpy as np
import polars as pl

from omicmr.base.progress import progress
from omicmr.base.types import Bools, Ints, Tables
from omicmr.io.sumstats import (
    DROPPED_SCHEMA,
    Batch,
    Origin,
    ReadOptions,
    dropped_rows,
    require_columns,
    stream_sumstats,
)
from omicmr.loci.genome import NOWHERE, VariantMap
from omicmr.loci.windows import Scope
from omicmr.store.spool import VALUE_COLUMNS, Spool, distinct_sites

# A genome-wide file analysed in one region would otherwise list millions of rows as dropped.
MAX_LISTED = 200_000
_EXAMPLE_ROWS = 5_000


@dataclass(frozen=True)
class Needs:
    """What an analysis asks of summary statistics.

    Attributes:
        purpose: Its name in messages.
        wanted: Picks the rows that it can use, if not all. The others are not listed as dropped.
    """

    purpose: str
    columns: Sequence[str]
    alleles: bool = True
    wanted: Callable[[pl.DataFrame], Bools] | None = None


@dataclass
class File:
    """
    Attributes:
        example: Its first rows, to show why it shares nothing with the reference if it does not.
    """

    origin: Origin
    example: pl.DataFrame
    filled: set[str] = field(default_factory=set)


@dataclass(frozen=True)
class Series:
    """One trait of one file.

    Attributes:
        status: Why it cannot be analysed, if that is known from its name.
    """

    file: int
    trait: str
    status: str | None


class Intake:
    """All that was learnt while reading.

    Attributes:
        wanting: The series that have a row which the analysis wants, wherever it lies.
    """

    def __init__(
        self, spool: Spool, genome: VariantMap, scope: Scope, needs: Needs, options: ReadOptions
    ) -> None:
        self.spool, self.genome, self.scope, self.needs, self.options = spool, genome, scope, needs, options
        self.files: list[File] = []
        self.series: list[Series] = []
        self.wanting: set[int] = set()
        self._numbers: dict[tuple[int, str], int] = {}
        self._bounds: list[tuple[int, int]] = []
        self._left_out: list[pl.DataFrame] = []
        self._latest: pl.DataFrame | None = None
        self._reasons: Counter[str] = Counter()

    def read(self, sources: Tables) -> None:
        rows = 0
        with progress("Reading rows", None) as show:
            for batch in stream_sumstats(sources, self.options):
                self._take(batch)
                show(rows := rows + batch.rows.height)
        self._check_columns()
        self.spool.finish()

    def left_out(self) -> tuple[pl.DataFrame, list[str]]:
        """The rows that were not spooled: `dropped` rows with their `series`, or if too many a note."""
        listed = pl.concat([pl.DataFrame(schema=DROPPED_SCHEMA | {"series": pl.Int64}), *self._left_out])
        if self._reasons.total() <= MAX_LISTED:
            return listed, []
        counts = "; ".join(f"{reason} ({count:,})" for reason, count in sorted(self._reasons.items()))
        return listed, [f"Too many rows were left out while reading to list them in dropped: {counts}."]

    def _take(self, batch: Batch) -> None:
        if not self.files or self.files[-1].origin is not batch.origin:
            self._check_columns()
            # Holding an example of each of thousands of files would fill the memory.
            self.files.append(File(batch.origin, batch.rows.head(0 if self.files else _EXAMPLE_ROWS)))
        rows, file = batch.rows, self.files[-1]
        self._leave_out(batch.unusable, self._series_of(batch.unusable), pl.col("reason"))
        if not rows.height:
            return
        file.filled.update(name for name in self.needs.columns if rows[name].count())
        self._latest = rows
        series = self._series_of(rows)
        if self.needs.wanted is not None:
            wanted = self.needs.wanted(rows)
            rows, series = rows.filter(wanted), series[wanted]
        if not rows.height:
            return
        present = np.flatnonzero(np.bincount(series - (lowest := series.min()))) + lowest
        self.wanting.update(present.tolist())
        sites, site = distinct_sites(rows, len(self.files) - 1)
        places = self.genome.locate(sites)
        first, last = np.array(self._bounds[lowest : present[-1] + 1]).T
        place, bounded = places[site], series - lowest
        kept = (place >= first[bounded]) & (place <= last[bounded])
        values = rows.select(VALUE_COLUMNS)
        if not kept.all():
            outside = "outside the gene's window" if self.scope.genes else "outside the region"
            self._leave_out_where(rows, series, place == NOWHERE, "absent from the reference")
            self._leave_out_where(rows, series, ~kept & (place != NOWHERE), outside)
            used = np.bincount(site[kept], minlength=sites.height) > 0
            sites, places, site = sites.filter(used), places[used], (np.cumsum(used) - 1)[site[kept]]
            series, values = series[kept], values.filter(kept)
        self.spool.add(sites.with_columns(place=places), site, series, values)

    def _series_of(self, rows: pl.DataFrame) -> Ints:
        runs = rows["trait"].rle().struct.unnest()
        names = runs["value"].unique(maintain_order=True).to_list()
        numbers = runs["value"].replace_strict(
            names, [self._number(name) for name in names], return_dtype=pl.Int64
        )
        return np.repeat(numbers.to_numpy(), runs["len"].to_numpy()) if names else np.empty(0, np.int64)

    def _number(self, trait: str | None) -> int:
        if trait is None:
            return NOWHERE
        key = len(self.files) - 1, trait
        if key not in self._numbers:
            allowed = self.scope.allowed(trait)
            self._numbers[key] = len(self.series)
            self.series.append(Series(*key, allowed if isinstance(allowed, str) else None))
            if isinstance(allowed, str):
                self._bounds.append((1, 0))
            else:
                self._bounds.append((0, 2**63 - 1) if allowed is None else self.genome.bounds(allowed))
        return self._numbers[key]

    def _leave_out_where(self, rows: pl.DataFrame, series: Ints, which: Bools, reason: str) -> None:
        """A trait that is skipped whole has a status instead."""
        skipped = [number for number in np.unique(series[which]).tolist() if self.series[number].status]
        which = which & ~np.isin(series, skipped)
        self._leave_out(rows.select("trait", "variant").filter(which), series[which], reason)

    def _leave_out(self, rows: pl.DataFrame, series: Ints, reason: str | pl.Expr) -> None:
        if not rows.height:
            return
        dropped = dropped_rows(rows, reason).with_columns(series=series)
        self._reasons.update(dict(dropped["reason"].value_counts().rows()))
        self._left_out.append(dropped)
        if self._reasons.total() > MAX_LISTED:
            self._left_out.clear()

    def _check_columns(self) -> None:
        """For the file that has just ended. A column may be empty in one batch, but not in all."""
        if self._latest is not None:
            file = self.files[-1]
            lacking = [name for name in self.needs.columns if name not in file.filled]
            require_columns(self._latest, lacking, self.needs.purpose, file.origin.label, self.options)
            self._latest = None
