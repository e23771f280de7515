"""A lasting store's segments, as Parquet files. docs/stores.md describes their columns."""

import json
import zlib
from collections.abc import Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from dataclasses import asdict, replace
from functools import lru_cache, partial
from itertools import count
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from omicmr.base.errors import InputError
from omicmr.base.types import Floats, Ints
from omicmr.data.intervals import Interval, chromosome_order
from omicmr.io.shards import Shard, read_sites, stored_ratios
from omicmr.store.store import InputFile, Page, Segment, Series, Store
from omicmr.store.tiles import (
    BIN_BITS,
    CHROMOSOME_BITS,
    MAX_TILE_ROWS,
    PAGE_COLUMNS,
    STRETCH,
    Stretches,
    Tile,
    cut_into_tiles,
    run_starts,
)

# Weaker p-values follow closely enough from beta and se, and would take half as much space again.
MIN_KEPT_NEG_LOG10_P = 2.0
_SHARD_ROWS, _SHARD_BINS, _PAGE_ROWS = 8_000_000, 128, 4_000_000
_JOINED_BITS, _SPARSE_ROWS = 3, 50_000
_OPEN_FOOTERS = 8
# Pages whose files have the same bytes in these columns have the same sites.
_TELLING = [name for name in PAGE_COLUMNS if name != "eaf"]
_INDEX_FILES = ("files.json", "tiles.parquet", "stretches.parquet", "unusable.parquet")
_NEVER_NULL = ("series", "site", "beta", "se_ratio")
_FLOATS = ("beta", "se_ratio", "maf_ratio", "n", "neg_log10_p")


class Fingerprint(NamedTuple):
    """The CRC-32 is of a small file whole, and of a shard's footer. Parquet checks each page of a shard itself."""

    size: int
    crc32: int


class _TileEntry(NamedTuple):
    """Where a tile and its page are in their shard, and which columns need be read."""

    chrom: str | None
    shard: int
    sites_group: int
    rows_group: int
    is_dense: bool
    has_eaf: bool
    has_n: bool
    has_p: bool


_ENTRY_SCHEMA = pl.Schema(
    {"chrom": pl.String()}
    | dict.fromkeys(_TileEntry._fields[1:4], pl.Int64())
    | dict.fromkeys(_TileEntry._fields[4:], pl.Boolean())
)


def write_segment(store: Store, folder: Path, threads: int) -> dict[str, Fingerprint]:
    """Gathers a temporary store's rows by bin, so that its traits share their sites."""
    folder.mkdir()
    with ThreadPoolExecutor(threads) as pool:
        try:
            shards = list(pool.map(partial(_write_shard, store, folder), count(), _shards(store)))
        finally:
            pool.shutdown(cancel_futures=True)
    tiles = [tile for shard in shards for tile in shard]
    stretches = pl.DataFrame(np.concatenate([np.empty(0, STRETCH), *(own for _, own, _ in tiles)]))
    stretches.with_columns(
        tile=np.repeat(np.arange(len(tiles), dtype=np.int32), [len(own) for _, own, _ in tiles]),
        n=np.concatenate([[], *(n for _, _, n in tiles)]),
    ).write_parquet(folder / "stretches.parquet")
    entries = pl.DataFrame([entry for entry, _, _ in tiles], _ENTRY_SCHEMA, orient="row")
    entries.write_parquet(folder / "tiles.parquet")
    store.unusable.write_parquet(folder / "unusable.parquet")
    described = {"files": [asdict(file) for file in store.files], "series": store.series}
    (folder / "files.json").write_text(json.dumps(described, separators=(",", ":")), encoding="utf-8")
    return {path.name: _fingerprint(path) for path in sorted(folder.iterdir())}


def open_segment(
    folder: Path, fingerprints: Mapping[str, Fingerprint], cuts: Mapping[str, list[Interval]]
) -> Segment:
    for name, expected in fingerprints.items():
        with reading_store(folder / name):
            size = (folder / name).stat().st_size
            if size != expected.size:
                raise OSError(f"it has {size:,} bytes, and was written with {expected.size:,}")
            if name in _INDEX_FILES:
                _require_unchanged(folder / name, expected)
    with reading_store(folder):
        described = json.loads((folder / "files.json").read_bytes())
        tiles, stretches, unusable = (
            pl.read_parquet((folder / name).read_bytes()) for name in _INDEX_FILES[1:]
        )
    index = np.empty(stretches.height, STRETCH)
    for name in STRETCH.names or ():
        index[name] = stretches[name].to_numpy()
    pages = tiles.select((pl.col("shard") * 2**32 + pl.col("sites_group")).alias("page"), "chrom")
    shelf = _ParquetShelf(folder, fingerprints, tiles, index, stretches["n"].to_numpy())
    files, series = (
        [InputFile(**file) for file in described["files"]],
        [Series(*one) for one in described["series"]],
    )
    return Segment(files, series, index, pages, unusable, shelf, cuts)


@contextmanager
def reading_store(path: Path) -> Iterator[None]:
    """Turns any failure to read a store's file into a message."""
    try:
        yield
    except InputError:
        raise
    except (OSError, ValueError, KeyError, TypeError, IndexError, pl.exceptions.PolarsError) as error:
        cause = getattr(error, "strerror", None) or (str(error).splitlines() or [repr(error)])[0]
        raise InputError(
            f"The store is damaged: cannot read {path} ({cause}). Copy the store again, or remove it and "
            "build it anew with index."
        ) from error


class _ParquetShelf:
    def __init__(
        self,
        folder: Path,
        fingerprints: Mapping[str, Fingerprint],
        tiles: pl.DataFrame,
        stretches: Stretches,
        series_n: Floats,
    ) -> None:
        self._folder, self._fingerprints, self._tiles = folder, fingerprints, tiles
        self._series, self._counts, self._series_n = (
            stretches["series"].copy(),
            stretches["count"].copy(),
            series_n,
        )
        self._starts = np.searchsorted(stretches["tile"], np.arange(tiles.height + 1))
        self._shard = lru_cache(_OPEN_FOOTERS)(self._open_shard)

    def page(self, number: int) -> Page:
        name, group = f"sites-{number >> 32:05}.parquet", number & 0xFFFFFFFF
        with self._reading(name) as shard:
            signature, se, eaf = shard.page(group, _TELLING)
        return Page(signature, eaf, partial(self._sites, name, group, eaf), se)

    def tile(self, number: int, page: Page, with_p: bool) -> Tile:
        entry, own = _TileEntry(*self._tiles.row(number)), slice(*self._starts[number : number + 2])
        wanted = not entry.is_dense, entry.has_eaf, entry.has_n, entry.has_p and with_p
        with self._reading(f"rows-{entry.shard:05}.parquet") as shard:
            columns = shard.tile(entry.rows_group, (page.se, page.eaf), wanted)
        series, counts = (column[own].astype(np.int64) for column in (self._series, self._counts))
        return Tile(series, counts, self._series_n[own], *columns)

    def close(self) -> None:
        self._shard.cache_clear()

    def _sites(self, name: str, group: int, eaf: Floats) -> pl.DataFrame:
        with self._reading(name) as shard:
            return read_sites(shard, group, PAGE_COLUMNS, eaf)

    def _open_shard(self, name: str) -> Shard:
        _require_unchanged(self._folder / name, self._fingerprints[name])
        return Shard(self._folder / name)

    @contextmanager
    def _reading(self, name: str) -> Iterator[Shard]:
        with reading_store(self._folder / name):
            yield self._shard(name)


def _shards(store: Store) -> list[list[Ints]]:
    """For each file to be written, the stretches of each of its pages."""
    stretches, chroms = store.stretches, store.tiles["chrom"]
    ranks = {
        chrom: rank for rank, chrom in enumerate(sorted(chroms.unique().drop_nulls(), key=chromosome_order))
    }
    chrom = chroms.replace_strict(ranks, default=-1, return_dtype=pl.Int64).fill_null(-1).to_numpy()
    bins = chrom[stretches["tile"]] << 32 | stretches["first"] >> BIN_BITS
    # A page costs a millisecond however few its rows, so sparse bins are joined.
    wider = np.unique(bins >> _JOINED_BITS, return_inverse=True)[1]
    is_sparse = np.bincount(wider, stretches["count"])[wider] < _SPARSE_ROWS
    bins = np.where(is_sparse, bins >> _JOINED_BITS << _JOINED_BITS, bins)
    order = np.lexsort((stretches["series"], bins))
    shards: list[list[Ints]] = []
    n_rows = 0
    for in_bin in np.split(order, run_starts(bins[order])[1:]) if len(order) else ():
        counts, starts = stretches["count"][in_bin].astype(np.int64), run_starts(stretches["series"][in_bin])
        before = (np.cumsum(counts) - counts)[starts]
        for page in np.split(in_bin, starts[run_starts(before // _PAGE_ROWS)][1:]):
            if not shards or n_rows >= _SHARD_ROWS or len(shards[-1]) == _SHARD_BINS:
                shards.append([])
                n_rows = 0
            shards[-1].append(page)
            n_rows += int(stretches["count"][page].sum())
    return shards


def _write_shard(
    store: Store, folder: Path, shard: int, pages: list[Ints]
) -> list[tuple[_TileEntry, Stretches, Floats]]:
    written: list[tuple[_TileEntry, Stretches, Floats]] = []
    with ExitStack() as stack:
        write_sites, write_rows = (
            _writer(stack, folder / f"{kind}-{shard:05}.parquet") for kind in ("sites", "rows")
        )
        for group, which in enumerate(pages):
            rows = store.read(which)
            cells = rows.cells()
            # Each site's first row gives the values that the others are stored relative to.
            first_rows = np.zeros(rows.sites.height, np.int64)
            first_rows[cells.site[::-1]] = np.arange(len(cells))[::-1]
            with np.errstate(over="ignore"):
                bases = np.nan_to_num(cells.se[first_rows], nan=1.0).astype(np.float32)
            eaf = pl.Series(cells.eaf[first_rows], nan_to_null=True)
            sites = pl.DataFrame({**rows.sites.to_dict(), "eaf": eaf, "se": bases})
            tiling = cut_into_tiles(sites, cells, CHROMOSOME_BITS)
            write_sites(tiling.sites)
            for number, tile in enumerate(map(_without_weak_p, tiling.tiles)):
                write_rows(_encoded(tile, tiling.sites, store))
                present = (
                    tile.site is None,
                    *(one is not None for one in (tile.eaf, tile.n, tile.neg_log10_p)),
                )
                entry = _TileEntry(tiling.chroms[0], shard, group, len(written), *present)
                written.append((entry, tiling.stretches[tiling.stretches["tile"] == number], tile.series_n))
    return written


def _writer(stack: ExitStack, path: Path) -> Any:
    """A function that appends a table as one row group."""
    import pyarrow as pa
    import pyarrow.parquet as pq

    opened: list[Any] = []

    def write(table: pl.DataFrame) -> None:
        arrow = table.to_arrow(compat_level=pl.CompatLevel.oldest())
        # Columns that cannot be null are quicker to write and to read.
        schema = pa.schema(field.with_nullable(field.name not in _NEVER_NULL) for field in arrow.schema)
        arrow = pa.Table.from_arrays(arrow.columns, schema=schema)
        if not opened:
            encodings = {
                name: "DELTA_BINARY_PACKED" for name, kind in table.schema.items() if kind.is_integer()
            }
            encodings |= {
                name: "BYTE_STREAM_SPLIT" for name, kind in table.schema.items() if kind == pl.Float32
            }
            encodings |= {"variant": "DELTA_BYTE_ARRAY"} if "variant" in table.columns else {}
            writer = pq.ParquetWriter(
                stack.enter_context(path.open("wb")),
                arrow.schema,
                compression="zstd",
                use_dictionary=[name for name in table.columns if name not in (*encodings, "eaf")],
                column_encoding=encodings,
                write_statistics=False,
                write_page_checksum=True,
                data_page_size=4 << 20,
                write_batch_size=1 << 16,
                max_rows_per_page=2 * MAX_TILE_ROWS,
                store_schema=False,
            )
            opened.append(stack.enter_context(writer))
        opened[0].write_table(arrow, row_group_size=table.height)

    return write


def _without_weak_p(tile: Tile) -> Tile:
    if tile.neg_log10_p is None:
        return tile
    is_kept = (tile.neg_log10_p >= MIN_KEPT_NEG_LOG10_P) | np.isnan(tile.beta)
    return replace(tile, neg_log10_p=np.where(is_kept, tile.neg_log10_p, np.nan) if is_kept.any() else None)


def _encoded(tile: Tile, page: pl.DataFrame, store: Store) -> pl.DataFrame:
    site = (
        np.tile(np.arange(page.height, dtype=np.int32), len(tile.series)) if tile.site is None else tile.site
    )
    with np.errstate(all="ignore"):
        columns = tile.beta, *stored_ratios(page, site, tile.se, tile.eaf), tile.n, tile.neg_log10_p
        single = {
            name: None if column is None else column.astype(np.float32)
            for name, column in zip(_FLOATS, columns, strict=True)
        }
        se = single["se_ratio"] * page["se"].to_numpy()[site]
    series = np.repeat(tile.series.astype(np.int32), tile.counts)
    if len(
        wrong := np.flatnonzero(
            (se < 1e-30) | (se > 1e30) | (np.isnan(se) != np.isnan(tile.se)) | (np.abs(tile.beta) > 1e30)
        )
    ):
        label = store.files[store.file_of[series[wrong[0]]]].label
        raise InputError(
            f"{label} gives {page['variant'][int(site[wrong[0]])]} an effect or a standard error outside 1e-30 to "
            "1e30, which a store cannot hold. Change the trait's unit, or remove the row."
        )
    absent = pl.Series([None], dtype=pl.Float32).new_from_index(0, len(site))
    values = {
        name: absent if column is None else pl.Series(column, nan_to_null=name == "neg_log10_p")
        for name, column in single.items()
    }
    return pl.DataFrame({"series": series, "site": site, **values})


def _fingerprint(path: Path) -> Fingerprint:
    with path.open("rb") as file:
        size = file.seek(0, 2)
        start = 0
        if path.name not in _INDEX_FILES:
            file.seek(max(size - 8, 0))
            start = max(size - 8 - int.from_bytes(file.read(4), "little"), 0)
        file.seek(start)
        return Fingerprint(size, zlib.crc32(file.read()))


def _require_unchanged(path: Path, expected: Fingerprint) -> None:
    if _fingerprint(path) != expected:
        raise OSError("its checksum is not the one that it was written with")
