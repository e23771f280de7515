"""A scratch file that takes summary statistics in any order and gives them back by trait and region.

Neighbouring genes repeat the same variants, so a variant's text is kept once, as a *site*, and a row is a few
numbers. Memory holds one chunk and an index.
"""

import tempfile
import threading
from collections.abc import Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd
import polars as pl
from numpy.typing import NDArray
from scipy.special import ndtri_exp

from omicmr.base.threads import granted_threads
from omicmr.base.types import Floats, Ints
from omicmr.io.atomic import writing_to

# A chunk that fits the cache is fastest. With many series at once it must be larger, or the index would be.
CHUNK_ROWS, _MAX_CHUNK_ROWS, _ROWS_A_SERIES = 300_000, 2_000_000, 200
SITE_COLUMNS = ("variant", "chrom", "pos", "effect_allele", "other_allele", "eaf", "unit")
VALUE_COLUMNS = ("beta", "se", "n", "neg_log10_p")
ROW = np.dtype([("site", np.int64), *((name, np.float64) for name in VALUE_COLUMNS)])

_PAGE_SITES = 4096
_BIN_BITS = 20
# Smaller inputs never touch the disk.
_HELD_BYTES = 64 << 20

Records = NDArray[np.void]
_Batch = tuple[pl.DataFrame, Ints, Ints, pl.DataFrame]


@dataclass(frozen=True)
class Rows:
    """Some rows of several traits.

    Attributes:
        sites: `SITE_COLUMNS` with `file` and `place`, in order of place.
        traits: Each trait's records, whose `site` indexes `sites`.
    """

    sites: pl.DataFrame
    traits: list[Records]

    def long_table(self, records: Records) -> pl.DataFrame:
        values = (pl.Series(name, records[name], nan_to_null=True) for name in VALUE_COLUMNS)
        return self.sites[records["site"]].with_columns(*values)


def distinct_sites(rows: pl.DataFrame, file: int) -> tuple[pl.DataFrame, Ints]:
    """The sites of a batch, with `file` and a `key` that stands for all their columns, and each row's site."""
    described = rows.select(SITE_COLUMNS)
    keys = described.hash_rows(seed=file).to_numpy()
    site, example = _factorise(keys)
    return described[example].with_columns(key=keys[example], file=pl.lit(file, pl.Int64)), site


def strength(beta: Floats, se: Floats, neg_log10_p: Floats) -> Floats:
    """|z|, or for a row with only a p-value the |z| that would give it."""
    z = np.abs(beta / se)
    if (absent := np.isnan(z)).any():
        z[absent] = -ndtri_exp(-np.log(10) * np.nan_to_num(neg_log10_p[absent]) - np.log(2))
    return z


class Spool:
    """Rows belong to a *series*: one trait of one file. Call `add`, then `finish`, then `read`.

    Attributes:
        index: A row for each stretch of a series in one bin of a chromosome: its `first` and `last` place,
            and its strongest row's `lead_strength` and `lead_place`.
    """

    def __init__(self, folder: Path | None) -> None:
        # The file has no name, so not even a killed run leaves it behind.
        self._file = tempfile.SpooledTemporaryFile(_HELD_BYTES, dir=str(folder) if folder else None)  # noqa: SIM115
        self._label = folder or f"the temporary folder {tempfile.gettempdir()}"
        self._lock = threading.Lock()
        self._waiting: list[_Batch] = []
        self._waiting_rows = 0
        self._writer = ThreadPoolExecutor(1)
        self._writing: Future[None] | None = None
        self._pages: list[tuple[int, int]] = []
        self._page_lengths: list[int] = []
        self._stretches: list[pl.DataFrame] = []

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._writer.shutdown()
        self._file.close()

    def add(self, sites: pl.DataFrame, site: Ints, series: Ints, values: pl.DataFrame) -> None:
        """`sites` come from `distinct_sites`, with a `place`. The rest have an entry for each row."""
        if not len(site):
            return
        self._waiting.append((sites, site, series, values))
        self._waiting_rows += len(site)
        if self._waiting_rows >= min(max(CHUNK_ROWS, _ROWS_A_SERIES * int(np.ptp(series))), _MAX_CHUNK_ROWS):
            self._hand_over()

    def finish(self) -> None:
        self._hand_over()
        self._await_writer()
        self.index = pl.concat(self._stretches).sort("series", "first") if self._stretches else pl.DataFrame()
        self._columns = {name: self.index[name].to_numpy() for name in self.index.columns}

    def stretches(self, series: Sequence[int], first: int, last: int) -> Ints:
        """The rows of `index` that hold these series between two places."""
        column = self._columns
        runs = [np.arange(*np.searchsorted(column["series"], [one, one + 1])) for one in series]
        found = np.concatenate(runs)
        return found[(column["last"][found] >= first) & (column["first"][found] <= last)]

    def read(self, requests: Sequence[tuple[Ints, int, int]]) -> Rows:
        """Each request is some stretches, and the first and last place wanted of them."""
        column = self._columns
        everything = np.concatenate([stretches for stretches, _, _ in requests])
        spans = np.unique(
            np.c_[column["first_site"][everything], column["last_site"][everything]] // _PAGE_SITES, axis=0
        )
        pages = np.unique(np.concatenate([np.arange(first, last + 1) for first, last in spans]))
        sites = pl.concat([pl.read_ipc_stream(self._read(*self._pages[page])) for page in pages])
        sites, recoded = _without_repeats(sites)
        # A page's sites are numbered from a multiple of its size, whether or not it is full.
        page_start = np.zeros(pages[-1] - pages[0] + 1, np.int64)
        page_start[pages - pages[0]] = np.cumsum([0, *(self._page_lengths[page] for page in pages[:-1])])
        places, traits = sites["place"].to_numpy(), []
        for stretches, first, last in requests:
            extents = zip(
                column["offset"][stretches].tolist(), column["count"][stretches].tolist(), strict=True
            )
            content = bytearray().join(self._read(offset, count * ROW.itemsize) for offset, count in extents)
            records = np.frombuffer(content, ROW)
            page, within = np.divmod(records["site"], _PAGE_SITES)
            records["site"] = recoded[page_start[page - pages[0]] + within]
            inside = (records["site"] >= np.searchsorted(places, first)) & (
                records["site"] < np.searchsorted(places, last, "right")
            )
            traits.append(records if inside.all() else records[inside])
        return Rows(sites.drop("key"), traits)

    def _hand_over(self) -> None:
        """Writes the waiting rows while the next are read."""
        self._await_writer()
        if self._waiting:
            self._writing = self._writer.submit(self._write_chunk, self._waiting)
        self._waiting, self._waiting_rows = [], 0
        if granted_threads() == 1:
            self._await_writer()

    def _await_writer(self) -> None:
        if self._writing is not None:
            self._writing.result()

    def _write_chunk(self, batches: list[_Batch]) -> None:
        tables, site_parts, series_parts, values = zip(*batches, strict=True)
        sites, recoded = _without_repeats(pl.concat(tables))
        starts = np.cumsum([0, *(table.height for table in tables[:-1])])
        site = np.concatenate([recoded[start:][part] for start, part in zip(starts, site_parts, strict=True)])
        series = np.concatenate(series_parts)
        records = np.empty(len(site), ROW)
        records["site"] = site + len(self._pages) * _PAGE_SITES
        for name in VALUE_COLUMNS:
            records[name] = pl.concat([part[name] for part in values]).to_numpy()
        keys = series << 32 | site
        if (keys[1:] < keys[:-1]).any():
            order = np.argsort(keys)
            records, series, site = records[order], series[order], site[order]
        offset, _ = self._write(records)
        self._stretches.append(_describe_stretches(records, series, sites["place"].to_numpy()[site], offset))
        for page in sites.iter_slices(_PAGE_SITES):
            self._pages.append(
                self._write(page.write_ipc_stream(None, compat_level=pl.CompatLevel.oldest()).getbuffer())
            )
            self._page_lengths.append(page.height)

    def _write(self, content: Any) -> tuple[int, int]:
        with writing_to(self._label):
            extent = self._file.tell(), self._file.write(memoryview(content).cast("B"))
            self._file.flush()
        return extent

    def _read(self, offset: int, length: int) -> bytes:
        with self._lock:
            self._file.seek(offset)
            return self._file.read(length)


def _factorise(keys: NDArray[np.uint64]) -> tuple[Ints, Ints]:
    """A code for each key, and for each code one row that has it."""
    codes, distinct = pd.factorize(keys)
    example = np.empty(len(distinct), np.int64)
    example[codes] = np.arange(len(keys))
    return codes, example


def _without_repeats(sites: pl.DataFrame) -> tuple[pl.DataFrame, Ints]:
    """The distinct sites in order of place, and where each of the given ones is among them."""
    keys = sites["key"].to_numpy()
    codes, example = _factorise(keys)
    order = np.argsort(sites["place"].to_numpy()[example], kind="stable")
    rank = np.empty_like(order)
    rank[order] = np.arange(len(order))
    return sites[example[order]], rank[codes]


def _describe_stretches(records: Records, series: Ints, places: Ints, offset: int) -> pl.DataFrame:
    bins = places >> _BIN_BITS
    starts = np.flatnonzero(np.append(True, (series[1:] != series[:-1]) | (bins[1:] != bins[:-1])))
    counts = np.diff(starts, append=len(series))
    z, ends = strength(records["beta"], records["se"], records["neg_log10_p"]), starts + counts - 1
    strongest = np.maximum.reduceat(z, starts)
    leads = np.flatnonzero(z == np.repeat(strongest, counts))
    return pl.DataFrame(
        {
            "series": series[starts],
            "offset": offset + starts * ROW.itemsize,
            "count": counts,
            "first": places[starts],
            "last": places[ends],
            "first_site": records["site"][starts],
            "last_site": records["site"][ends],
            "lead_strength": strongest,
            "lead_place": places[leads[np.searchsorted(leads, starts)]],
        }
    )
