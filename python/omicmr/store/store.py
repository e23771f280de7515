"""Summary statistics that have been read and checked, to be asked for by trait and position."""

from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import lru_cache
from operator import methodcaller
from typing import NamedTuple, Protocol, Self

import numpy as np
import polars as pl
from numpy.typing import NDArray

from omicmr.base.types import Bools, Floats, Ints
from omicmr.data.builds import Build
from omicmr.data.intervals import Interval
from omicmr.io.sumstats import SCHEMA, Origin, ReadOptions, require_columns
from omicmr.store.tiles import (
    STRETCH,
    VALUE_COLUMNS,
    Cells,
    Stretches,
    Tile,
    factorise,
    run_starts,
    site_keys,
)

# A genome-wide file analysed in one region would otherwise list millions of rows as dropped.
MAX_LISTED = 200_000
TILE_SCHEMA = pl.Schema({"page": pl.Int64(), "chrom": pl.String()})
# `series` is null for a row that names no trait.
UNUSABLE_SCHEMA = pl.Schema(
    {
        "series": pl.Int64(),
        "variant": pl.String(),
        "chrom": pl.String(),
        "pos": pl.Int64(),
        "reason": pl.String(),
    }
)
_CACHED_PAGES = 64


@dataclass
class InputFile:
    """One file, archive or DataFrame of a store.

    Attributes:
        genes: The symbol that it gives each trait.
        filled: The columns of the long table in which any row has a value.
        n_left_out: Its usable rows that were not kept, since they lie outside the windows asked for.
        name: The trait of its rows if they name none, and `full_names` those of the files that gave it.
        implied_variance: Its trait's, as its standard errors and sample sizes imply it.
        cut: Which of its store's cuts to genes' windows was applied to it, and with what `margin`.
    """

    label: str
    layout: str
    notes: list[str] = field(default_factory=list)
    build: Build | None = None
    ids_hold_other_build: bool = False
    binary: bool = False
    genes: dict[str, str] = field(default_factory=dict)
    filled: list[str] = field(default_factory=list)
    n_rows: int = 0
    n_unusable: int = 0
    n_left_out: int = 0
    cut: str | None = None
    margin: int = 0
    cut_to_own_gene: bool = False
    name: str | None = None
    full_names: list[list[str]] = field(default_factory=list)
    implied_variance: float | None = None
    case_share: float | None = None

    def origin(self) -> Origin:
        shown = self.label, self.layout, list(self.notes), self.build, self.ids_hold_other_build, self.binary
        return Origin(*shown, self.genes, self.implied_variance, self.case_share)

    def require(self, columns: Sequence[str], purpose: str, options: ReadOptions) -> None:
        if self.n_rows and (lacking := [name for name in columns if name not in self.filled]):
            require_columns(pl.DataFrame(schema=SCHEMA).clear(1), lacking, purpose, self.label, options)


class Series(NamedTuple):
    file: int
    trait: str


@dataclass(frozen=True)
class Page:
    """
    Attributes:
        signature: Pages are equal if it is. They then have the same sites, as a biobank's segments often do.
        sites: Decodes them, with `eaf`.
        se: What its tiles' standard errors are stored relative to, if they are.
    """

    signature: Hashable
    eaf: Floats = field(compare=False)
    sites: Callable[[], pl.DataFrame] = field(compare=False)
    se: NDArray[np.float32] = field(compare=False, default_factory=lambda: np.empty(0, np.float32))


class Shelf(Protocol):
    """Where pages and tiles lie. Any thread may read them."""

    def page(self, number: int) -> Page: ...
    def tile(self, number: int, page: Page, with_p: bool) -> Tile: ...
    def close(self) -> None: ...


@dataclass(frozen=True)
class Segment:
    """Some whole files that were stored together. Its files, series, tiles and pages are numbered from 0."""

    files: list[InputFile]
    series: list[Series]
    stretches: Stretches
    tiles: pl.DataFrame
    unusable: pl.DataFrame
    shelf: Shelf
    cuts: Mapping[str, list[Interval]] = field(default_factory=dict)


class Piece(NamedTuple):
    """A tile, with the place of each of its page's sites in a larger table, and their frequencies."""

    tile: Tile
    codes: Ints
    site_eaf: Floats

    @classmethod
    def of(cls, cells: Cells, n_sites: int) -> Self:
        starts = run_starts(cells.series)
        by_series = cells.series[starts], np.diff(starts, append=len(cells)), cells.n[starts]
        values = (np.ascontiguousarray(getattr(cells, name)) for name in VALUE_COLUMNS)
        tile = Tile(*by_series, cells.site.astype(np.int32), *values)
        return cls(tile, np.arange(n_sites), np.full(n_sites, np.nan))

    def cells(self, sites: Bools | None = None) -> Cells:
        """All its rows, or those at some of its page's sites."""
        tile = self.tile
        rows: slice | Ints = slice(None)
        if tile.site is None:
            at = np.arange(len(self.codes)) if sites is None else np.flatnonzero(sites)
            site, owner = np.tile(at, len(tile.series)), np.repeat(np.arange(len(tile.series)), len(at))
            rows = rows if sites is None else owner * len(self.codes) + site
        else:
            rows = rows if sites is None else np.flatnonzero(sites[tile.site])
            site, owner = (
                tile.site[rows].astype(np.int64),
                np.repeat(np.arange(len(tile.series)), tile.counts)[rows],
            )
        values = (
            tile.beta[rows],
            tile.se[rows],
            self.site_eaf[site] if tile.eaf is None else tile.eaf[rows],
            tile.series_n[owner] if tile.n is None else tile.n[rows],
            np.broadcast_to(np.nan, len(site)) if tile.neg_log10_p is None else tile.neg_log10_p[rows],
        )
        return Cells(tile.series[owner], self.codes[site], *(np.asarray(one, np.float64) for one in values))


@dataclass(frozen=True)
class Rows:
    """Some stretches, over one table of their pages' distinct sites."""

    sites: pl.DataFrame
    pieces: list[Piece]

    def cells(self) -> Cells:
        """In order of series, and then as the pieces are."""
        parts = []
        for piece in self.pieces:
            cells, ends = piece.cells(), np.cumsum(piece.tile.counts).tolist()
            for series, start, stop in zip(piece.tile.series.tolist(), [0, *ends], ends, strict=False):
                parts.append((series, cells.take(slice(start, stop))))
        return Cells.joined([cells for _, cells in sorted(parts, key=lambda part: part[0])])


class Store:
    """Segments, lasting or temporary, as one.

    Args:
        sample_size: For the rows that have none.

    Attributes:
        stretches: The index, in order of tile.
        tiles: Each one's `segment`, `page` and `chrom`.
        cuts: The genes to which files were cut, by the name that `InputFile.cut` gives.
        chosen: Which series were asked for. Only those have stretches.
    """

    def __init__(
        self, segments: Sequence[Segment], chosen: Bools | None = None, sample_size: int | None = None
    ) -> None:
        self.segments = list(segments)
        self.cuts = {name: genes for segment in segments for name, genes in segment.cuts.items()}
        self.files: list[InputFile] = []
        self.series: list[Series] = []
        stretches, unusable = [np.empty(0, STRETCH)], [pl.DataFrame(schema=UNUSABLE_SCHEMA)]
        tiles = [pl.DataFrame(schema={**TILE_SCHEMA, "segment": pl.Int64})]
        self._starts: list[tuple[int, int]] = []
        n_tiles = 0
        for number, segment in enumerate(segments):
            self._starts.append((n_tiles, len(self.series)))
            stretches.append(segment.stretches.copy())
            stretches[-1]["tile"] += n_tiles
            stretches[-1]["series"] += len(self.series)
            tiles.append(
                segment.tiles.select(TILE_SCHEMA.names()).with_columns(segment=pl.lit(number, pl.Int64))
            )
            unusable.append(segment.unusable.with_columns(pl.col("series") + len(self.series)))
            self.series += [Series(file + len(self.files), trait) for file, trait in segment.series]
            self.files += segment.files
            n_tiles += segment.tiles.height
        self.chosen = np.ones(len(self.series), bool) if chosen is None else chosen
        self.stretches: Stretches = np.concatenate(stretches)
        self.tiles, self.unusable = pl.concat(tiles, rechunk=True), pl.concat(unusable)
        if not self.chosen.all():
            self.stretches = self.stretches[self.chosen[self.stretches["series"]]]
            self.unusable = self.unusable.filter(pl.col("series").is_in(np.flatnonzero(self.chosen).tolist()))
        self.file_of: Ints = np.array([series.file for series in self.series], np.int64)
        self._page_of = list(zip(self.tiles["segment"], self.tiles["page"], strict=True))
        self._chrom_of = self.tiles["chrom"].to_list()
        self._page = lru_cache(_CACHED_PAGES)(self._read_page)
        self._decoded = lru_cache(_CACHED_PAGES)(methodcaller("sites"))
        self._sample_size = sample_size
        for file in self.files if sample_size else ():
            file.filled += ["n"] * ("n" not in file.filled)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._page.cache_clear()
        self._decoded.cache_clear()
        for segment in self.segments:
            segment.shelf.close()

    @property
    def n_unusable(self) -> int:
        """Of the files that were asked for. `unusable` lacks some if they are over MAX_LISTED."""
        return sum(self.files[file].n_unusable for file in np.unique(self.file_of[self.chosen]).tolist())

    def pages_of(self, tiles: Ints) -> Iterator[tuple[Ints, pl.DataFrame]]:
        """The distinct pages of these tiles, each with those of the tiles that use it."""
        users: dict[tuple[int, int], list[int]] = {}
        for tile in tiles.tolist():
            users.setdefault(self._page_of[tile], []).append(tile)
        return ((np.array(own), self._sites([self._page(*page)])) for page, own in users.items())

    def read(self, which: Ints, with_p: bool = True) -> Rows:
        """Some stretches, of which there must be one. The pieces are in order of position within a chromosome."""
        stretches = self.stretches[np.sort(which)]
        starts = run_starts(stretches["tile"])
        groups = sorted(np.split(stretches, starts[1:]), key=lambda group: group["first"].min())
        numbers = [int(group["tile"][0]) for group in groups]
        pages = [self._page(*self._page_of[tile]) for tile in numbers]
        distinct = list(dict.fromkeys(pages))
        sites = self._sites(distinct)
        codes = np.arange(sites.height)
        if self._pages_overlap(numbers, pages, groups):
            codes, first_rows = factorise(site_keys(sites))
            sites = sites[first_rows]
        ends = np.cumsum([len(page.eaf) for page in distinct])
        codes_of = dict(zip(distinct, np.split(codes, ends[:-1]), strict=True))
        pieces = []
        for number, page, group in zip(numbers, pages, groups, strict=True):
            tile = self._tile(number, page, with_p)
            if len(group) < len(tile.series):
                tile = tile.of(np.isin(tile.series, group["series"]))
            pieces.append(Piece(tile, codes_of[page], page.eaf))
        return Rows(sites, pieces)

    def in_batches(self, which: Ints, max_rows: int) -> Iterator[Ints]:
        """Cuts stretches into runs of whole tiles with about so many rows."""
        which = np.sort(which)
        if len(which):
            counts, starts = self.stretches["count"][which], run_starts(self.stretches["tile"][which])
            before = (np.cumsum(counts, dtype=np.int64) - counts)[starts]
            yield from np.split(which, starts[run_starts(before // max_rows)][1:])

    def _pages_overlap(self, tiles: list[int], pages: list[Page], groups: list[Stretches]) -> bool:
        """Whether two pages may have a site in common. `groups` are the tiles' stretches, by first position."""
        reaches: dict[str | None, tuple[Page, int]] = {}
        for tile, page, group in zip(tiles, pages, groups, strict=True):
            other, last = reaches.get(chrom := self._chrom_of[tile], (page, 0))
            if other != page and last >= group["first"].min():
                return True
            reaches[chrom] = page, max(last, group["last"].max())
        return False

    def _sites(self, pages: list[Page]) -> pl.DataFrame:
        sites: pl.DataFrame = pl.concat([self._decoded(page) for page in pages], rechunk=True)
        eaf = pl.Series("eaf", np.concatenate([page.eaf for page in pages]), nan_to_null=True)
        return sites.with_columns(eaf)

    def _read_page(self, segment: int, number: int) -> Page:
        return self.segments[segment].shelf.page(number)

    def _tile(self, number: int, page: Page, with_p: bool) -> Tile:
        segment = self._page_of[number][0]
        first_tile, first_series = self._starts[segment]
        tile: Tile = self.segments[segment].shelf.tile(number - first_tile, page, with_p)
        tile = replace(tile, series=tile.series + first_series)
        if self._sample_size is None:
            return tile
        n = None if tile.n is None else np.nan_to_num(tile.n, nan=self._sample_size)
        return replace(tile, n=n, series_n=np.nan_to_num(tile.series_n, nan=self._sample_size))
