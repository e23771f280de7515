"""How a store lays out its rows.

A *series* is one trait of one file. Traits repeat the same variants, so a variant's text is kept once, as a
*site*. A *page* lists the sites of one bin of a chromosome, a *tile* holds some series' numbers at the sites of one
page, and a *stretch* is one series' part of a tile.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise
from typing import Any, Self, TypeAlias

import numpy as np
import polars as pl
from numpy.typing import NDArray

from omicmr.base.types import Bools, Floats, Ints
from omicmr.data.variant_index import Keys

Numbers: TypeAlias = NDArray[np.floating[Any]]
Stretches: TypeAlias = NDArray[np.void]

BIN_BITS = 20
# Whoever wants one series of a tile decodes all of it.
MAX_TILE_ROWS = 1 << 19

SITE_COLUMNS = ("variant", "chrom", "pos", "effect_allele", "other_allele", "unit")
# `eaf` is that of the first row at the site. `ignored_pos` is a position that the user said not to match by.
PAGE_COLUMNS = (*SITE_COLUMNS, "eaf", "ignored_pos")
VALUE_COLUMNS = ("beta", "se", "eaf", "n", "neg_log10_p")
# `first`, `last` and `lead` are positions, or 0 where the rows have none.
STRETCH = np.dtype(
    [(name, np.int32) for name in ("tile", "series", "count")]
    + [(name, np.uint32) for name in ("first", "last", "lead")]
    + [(name, np.float32) for name in ("lead_z", "weakest_z")]
)


@dataclass(frozen=True)
class Tile:
    """Rows in order of series, and then of site.

    Attributes:
        counts: How many rows each of the `series` has.
        site: Each row's place in the page, or None if every series has every site.
        eaf: None if each row has its site's.
        n: None if each row has its series' `series_n`.
        neg_log10_p: None if no row states it.
    """

    series: Ints
    counts: Ints
    series_n: Floats
    site: NDArray[np.int32] | None
    beta: Numbers
    se: Numbers
    eaf: Numbers | None
    n: Numbers | None
    neg_log10_p: Numbers | None

    def of(self, wanted: Bools) -> Self:
        """Some of its series."""
        if wanted.all():
            return self
        kept, ends = np.flatnonzero(wanted), np.cumsum(self.counts)
        rows: slice | Bools = slice(ends[kept[0]] - self.counts[kept[0]], ends[kept[-1]])
        if kept[-1] - kept[0] >= len(kept):
            rows = np.repeat(wanted, self.counts)
        optional = (
            None if column is None else column[rows] for column in (self.eaf, self.n, self.neg_log10_p)
        )
        site = None if self.site is None else self.site[rows]
        by_series = self.series[kept], self.counts[kept], self.series_n[kept]
        return type(self)(*by_series, site, self.beta[rows], self.se[rows], *optional)


@dataclass(frozen=True)
class Cells:
    """Rows as plain columns, with NaN for what is not stated. `site` indexes a table of sites."""

    series: Ints
    site: Ints
    beta: Floats
    se: Floats
    eaf: Floats
    n: Floats
    neg_log10_p: Floats

    def __len__(self) -> int:
        return len(self.site)

    def take(self, which: Ints | Bools | slice) -> Self:
        if isinstance(which, np.ndarray) and which.dtype == np.bool_:
            which = slice(None) if which.all() else np.flatnonzero(which)
        return type(self)(*(column[which] for column in vars(self).values()))

    @classmethod
    def joined(cls, parts: list["Cells"]) -> "Cells":
        empty = cls(np.empty(0, np.int64), np.empty(0, np.int64), *[np.empty(0)] * len(VALUE_COLUMNS))
        if len(filled := [part for part in parts if len(part)]) == 1 and filled[0].beta.dtype == np.float64:
            return filled[0]
        columns = zip(*(vars(part).values() for part in (empty, *filled)), strict=True)
        return cls(*map(np.concatenate, columns))

    def long_table(self, sites: pl.DataFrame) -> pl.DataFrame:
        """With the series' number in place of the trait's name."""
        values = (pl.Series(name, getattr(self, name), nan_to_null=True) for name in VALUE_COLUMNS)
        return sites[self.site].with_columns(*values, trait=self.series)


@dataclass(frozen=True)
class Chunk:
    """Rows of the long table, with their distinct sites in order of position."""

    sites: pl.DataFrame
    keys: Keys
    cells: Cells

    @classmethod
    def of(cls, rows: pl.DataFrame, series: Ints) -> Self:
        keys = site_keys(rows)
        site, first_rows = factorise(keys)
        sites = rows.select(name for name in PAGE_COLUMNS if name in rows.columns)[first_rows]
        if "ignored_pos" not in sites.columns:
            sites = sites.with_columns(ignored_pos=pl.lit(None, pl.Int64))
        values = (rows[name].to_numpy() for name in VALUE_COLUMNS)
        return cls(sites, keys[first_rows], Cells(series, site, *values))

    def pages(self) -> Iterator[tuple[pl.DataFrame, Keys, list[tuple[Tile, Stretches]]]]:
        """Each bin's sites and their keys, with its tiles."""
        if not len(self.cells):
            return
        places = _own_places(self.sites)
        order = np.argsort(places, kind="stable")
        chunk, places = self._renumbered(self.cells, order), places[order]
        site_starts = run_starts(places >> BIN_BITS)
        site_ends = np.append(site_starts[1:], len(places))
        page_of = np.repeat(np.arange(len(site_starts)), site_ends - site_starts)
        cells = chunk.cells
        # A site's number orders it within its page.
        rank = (page_of[cells.site] * (cells.series.max() + 1) + cells.series) * len(places) + cells.site
        if (rank[1:] < rank[:-1]).any():
            order = np.argsort(rank, kind="stable")
            cells, rank = cells.take(order), rank[order]
        row_starts = np.searchsorted(
            rank, np.arange(len(site_starts) + 1) * (cells.series.max() + 1) * len(places)
        )
        positions, site_eaf = np.maximum(places, 0) & 0xFFFFFFFF, chunk.sites["eaf"].to_numpy()
        for page, (first, last) in enumerate(zip(site_starts.tolist(), site_ends.tolist(), strict=True)):
            own, sites = cells.take(slice(row_starts[page], row_starts[page + 1])), slice(first, last)
            tiles = list(cut_into_tiles(own, own.site - first, positions[sites], site_eaf[sites]))
            yield chunk.sites.slice(first, last - first), chunk.keys[sites], tiles

    def _renumbered(self, cells: Cells, kept: Ints) -> Self:
        number = np.empty(len(self.keys), np.int64)
        number[kept] = np.arange(len(kept))
        renumbered = Cells(**vars(cells) | {"site": number[cells.site]})
        return type(self)(self.sites[kept], self.keys[kept], renumbered)


def cut_into_tiles(
    cells: Cells, site: Ints, positions: Ints, site_eaf: Floats
) -> Iterator[tuple[Tile, Stretches]]:
    """`cells` are one page's, in order of series and then of `site`, which is their place in the page."""
    every_start = run_starts(cells.series)
    cuts = [*every_start[run_starts(every_start // MAX_TILE_ROWS)].tolist(), len(cells)]
    for start, stop in pairwise(cuts):
        own, at = cells.take(slice(start, stop)), site[start:stop]
        starts = every_start[(every_start >= start) & (every_start < stop)] - start
        counts, series_n = np.diff(starts, append=len(own)), own.n[starts]
        is_dense = (counts == len(positions)).all() and (
            at.reshape(len(starts), -1) == np.arange(len(positions))
        ).all()
        tile = Tile(
            own.series[starts],
            counts,
            series_n,
            None if is_dense else at.astype(np.int32),
            own.beta,
            own.se,
            None if _same(own.eaf, site_eaf[at]) else own.eaf,
            None if _same(own.n, np.repeat(series_n, counts)) else own.n,
            None if np.isnan(own.neg_log10_p).all() else own.neg_log10_p,
        )
        stretches = np.zeros(len(starts), STRETCH)
        z = strength(own.beta, own.se, own.neg_log10_p)
        leads = _strongest_rows(z, starts)
        stretches["series"], stretches["count"] = tile.series, counts
        stretches["first"], stretches["last"] = positions[at[starts]], positions[at[starts + counts - 1]]
        stretches["lead"], stretches["lead_z"] = positions[at[leads]], np.minimum(z[leads], 1e30)
        stretches["weakest_z"] = np.minimum(np.minimum.reduceat(z, starts), 1e30)
        yield tile, stretches


def _strongest_rows(z: Floats, starts: Ints) -> Ints:
    """The first row with the largest z in each run."""
    leads = np.flatnonzero(z == np.repeat(np.maximum.reduceat(z, starts), np.diff(starts, append=len(z))))
    return leads[np.searchsorted(leads, starts)]


def strength(beta: Floats, se: Floats, neg_log10_p: Floats) -> Floats:
    """|z|, or for a row with only a p-value the |z| that would give it."""
    with np.errstate(over="ignore"):
        z = np.abs(beta / se)
    if (absent := np.isnan(z)).any():
        from scipy.special import ndtri_exp

        z[absent] = -ndtri_exp(
            -np.log(10) * np.minimum(np.nan_to_num(neg_log10_p[absent]), 1e300) - np.log(2)
        )
    return z


def site_keys(sites: pl.DataFrame) -> Keys:
    """A hash of each row's site. It is never stored, since polars may hash otherwise in its next version."""
    keys: Keys = sites[SITE_COLUMNS].hash_rows().to_numpy()
    return keys


def factorise(keys: Keys) -> tuple[Ints, Ints]:
    """A code for each key, in order of first appearance, and each code's first row."""
    first, waiting = np.arange(len(keys)), np.arange(len(keys))
    # Each round settles the keys that win their slot of a hash table, which is far quicker than sorting.
    while len(waiting):
        bits = min(len(waiting).bit_length() + 1, 22)
        own = keys if len(waiting) == len(keys) else keys[waiting]
        slots = (own * np.uint64(2 * len(waiting) + 1) >> np.uint64(64 - bits)).view(np.int64)
        table = np.empty(1 << bits, np.int32)
        table[slots[::-1]] = waiting[::-1]
        winners = table[slots]
        first[waiting] = winners
        waiting = waiting[keys[winners] != own]
    first_rows = np.flatnonzero(first == np.arange(len(keys)))
    codes = np.empty(len(keys), np.int64)
    codes[first_rows] = np.arange(len(first_rows))
    return codes[first], first_rows


def run_starts(values: NDArray[Any]) -> Ints:
    return np.flatnonzero(np.append(len(values) > 0, values[1:] != values[:-1]))


def _own_places(sites: pl.DataFrame) -> Ints:
    """Orders sites by chromosome and position, with -1 for those that lack either."""
    place = pl.col("chrom").rank("dense").cast(pl.Int64) * 2**32 + pl.col("pos")
    if sites["chrom"].has_nulls() or (sites["chrom"] != sites["chrom"][0]).any():
        return sites.select(place.fill_null(-1)).to_series().to_numpy()
    return sites["pos"].fill_null(-1).to_numpy()


def _same(first: Floats, second: Floats) -> bool:
    """Bit for bit, so that NaN equals NaN."""
    return bool(np.array_equal(first.view(np.int64), second.view(np.int64)))
