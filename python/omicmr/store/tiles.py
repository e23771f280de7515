"""How a store lays out its rows.

A *series* is one trait of one file. Traits repeat the same variants, so a variant's text is kept once, as a
*site*. A *page* lists the sites of one bin of a chromosome, a *tile* holds some series' numbers at the sites of one
page, and a *stretch* is one series' part of a tile.
"""

from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Any, NamedTuple, Self, TypeAlias

import numpy as np
import polars as pl
from numpy.typing import NDArray

from omicmr.base.types import Bools, Floats, Ints
from omicmr.data.variant_index import Keys
from omicmr.io.sumstats.effects import z_of_p

Numbers: TypeAlias = NDArray[np.floating[Any]]
Stretches: TypeAlias = NDArray[np.void]

BIN_BITS, CHROMOSOME_BITS = 20, 32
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
        if len(filled := [part for part in parts if len(part)]) == 1:
            return filled[0]
        columns = zip(*(vars(part).values() for part in (empty, *filled)), strict=True)
        return cls(*map(np.concatenate, columns))

    def long_table(self, sites: pl.DataFrame) -> pl.DataFrame:
        """With the series' number in place of the trait's name."""
        values = (pl.Series(name, getattr(self, name), nan_to_null=True) for name in VALUE_COLUMNS)
        return sites[self.site].with_columns(*values, trait=self.series)


class Tiling(NamedTuple):
    """Rows cut into pages and tiles.

    Attributes:
        sites: In order of position. Page number i has those from `edges[i]` to `edges[i + 1]`.
        order: Where each of them was among the sites given.
        chroms: Each page's, or None for the page of the sites that lack a position.
        pages: Each tile's, ascending.
    """

    sites: pl.DataFrame
    order: Ints
    edges: list[int]
    chroms: list[str | None]
    pages: list[int]
    tiles: list[Tile]
    stretches: Stretches


def distinct_sites(rows: pl.DataFrame, series: Ints) -> tuple[pl.DataFrame, Keys, Cells]:
    """The sites of rows of the long table, their keys, and the rows over them."""
    keys = site_keys(rows)
    site, first_rows = factorise(keys)
    sites = rows[[name for name in PAGE_COLUMNS if name in rows.columns]]
    sites = sites if len(first_rows) == rows.height else sites[first_rows]
    if "ignored_pos" not in sites.columns:
        sites = sites.with_columns(ignored_pos=pl.lit(None, pl.Int64))
    return sites, keys[first_rows], Cells(series, site, *(rows[name].to_numpy() for name in VALUE_COLUMNS))


def cut_into_tiles(sites: pl.DataFrame, cells: Cells, bin_bits: int) -> Tiling:
    """A genome-wide file has thousands of pages, so all that can be is worked out for all of them at once."""
    places = _own_places(sites)
    order, site = np.arange(len(places)), cells.site
    if (places[1:] < places[:-1]).any():
        order, number = np.argsort(places, kind="stable"), np.empty_like(order)
        number[order] = np.arange(len(order))
        sites, places, site = sites[order], places[order], number[site]
    edges = np.append(run_starts(places >> bin_bits), len(places))
    page_of = np.repeat(np.arange(len(edges) - 1), np.diff(edges))
    stretch = page_of[site] * (cells.series.max() + 1) + cells.series
    rank, cells = stretch * len(places) + site, replace(cells, site=site)
    if (rank[1:] < rank[:-1]).any():
        rows = np.argsort(rank, kind="stable")
        cells, stretch = cells.take(rows), stretch[rows]
    site, starts = cells.site, run_starts(stretch)
    counts, page = np.diff(starts, append=len(site)), page_of[site[starts]]
    within_page = starts - starts[page.searchsorted(page)]
    firsts = run_starts(page << 32 | within_page // MAX_TILE_ROWS)
    stretches = _described(cells, starts, np.maximum(places, 0) & 0xFFFFFFFF)
    stretches["tile"] = np.repeat(np.arange(len(firsts)), np.diff(firsts, append=len(starts)))

    def anywhere(marked: Bools) -> list[bool]:
        return list(np.logical_or.reduceat(marked, starts[firsts]).tolist())

    at = (site - np.repeat(edges[page], counts)).astype(np.int32)
    is_irregular = np.append(False, at[1:] != at[:-1] + 1)
    is_irregular[starts] = counts != np.diff(edges)[page]
    series, series_n = cells.series[starts], cells.n[starts]
    optional = {
        "site": (at, anywhere(is_irregular)),
        "eaf": (cells.eaf, anywhere(_differ(cells.eaf, sites["eaf"].to_numpy()[site]))),
        "n": (cells.n, anywhere(_differ(cells.n, np.repeat(series_n, counts)))),
        "neg_log10_p": (cells.neg_log10_p, anywhere(~np.isnan(cells.neg_log10_p))),
    }
    tiles, row_edges = [], [*starts[firsts].tolist(), len(site)]
    for tile, (first, last) in enumerate(pairwise([*firsts.tolist(), len(starts)])):
        own, by_series = slice(row_edges[tile], row_edges[tile + 1]), slice(first, last)
        present: dict[str, Any] = {
            name: column[own] if has[tile] else None for name, (column, has) in optional.items()
        }
        present |= {"beta": cells.beta[own], "se": cells.se[own]}
        tiles.append(Tile(series[by_series], counts[by_series], series_n[by_series], **present))
    placed = (places[edges[:-1]] >= 0).tolist()
    chroms = [chrom if has else None for chrom, has in zip(sites["chrom"][edges[:-1]], placed, strict=True)]
    return Tiling(sites, order, edges.tolist(), chroms, page[firsts].tolist(), tiles, stretches)


def _described(cells: Cells, starts: Ints, positions: Ints) -> Stretches:
    stretches, counts = np.zeros(len(starts), STRETCH), np.diff(starts, append=len(cells))
    z = strength(cells.beta, cells.se, cells.neg_log10_p)
    leads = _strongest_rows(z, starts)
    stretches["series"], stretches["count"] = cells.series[starts], counts
    for name, rows in (("first", starts), ("last", starts + counts - 1), ("lead", leads)):
        stretches[name] = positions[cells.site[rows]]
    stretches["lead_z"] = np.minimum(z[leads], 1e30)
    stretches["weakest_z"] = np.minimum(np.minimum.reduceat(z, starts), 1e30)
    return stretches


def _strongest_rows(z: Floats, starts: Ints) -> Ints:
    """The first row with the largest z in each run."""
    leads = np.flatnonzero(z == np.repeat(np.maximum.reduceat(z, starts), np.diff(starts, append=len(z))))
    return leads[np.searchsorted(leads, starts)]


def strength(beta: Floats, se: Floats, neg_log10_p: Floats) -> Floats:
    """|z|, or for a row with only a p-value the |z| that would give it."""
    with np.errstate(over="ignore"):
        z = np.abs(beta / se)
    if (absent := np.isnan(z)).any():
        z[absent] = z_of_p(np.minimum(np.nan_to_num(neg_log10_p[absent]), 1e300))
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
    chrom, pos = sites["chrom"], sites["pos"]
    if not (chrom.has_nulls() or pos.has_nulls()) and (chrom == chrom[0]).all():
        return pos.to_numpy()
    lengths, names = chrom.rle().struct.unnest().get_columns()
    number = np.repeat(names.rank("dense").cast(pl.Int64).fill_null(0).to_numpy(), lengths.to_numpy())
    position = pos.fill_null(0).to_numpy()
    return np.where((number > 0) & (position > 0), number << 32 | position, -1)


def _differ(first: Floats, second: Floats) -> Bools:
    """Bit for bit, so that NaN equals NaN."""
    return np.asarray(first.view(np.int64) != second.view(np.int64))
