"""The pages and tiles of a temporary store: in memory while they are few, and then in a file without a name."""

import io
import os
import pickle
import tempfile
import threading
from collections.abc import Iterable
from dataclasses import replace
from functools import lru_cache
from pathlib import Path
from typing import IO

import polars as pl

from omicmr.io.atomic import writing_to
from omicmr.store.store import Page
from omicmr.store.tiles import Tile

# Rows that are held in memory take about 40 bytes each, and up to 150 if they share no variants.
HELD_ROWS = 2_000_000
_WRITTEN_SITES, _DECODED_GROUPS = 16_384, 8


class ScratchShelf:
    """Not even a killed run leaves the file behind, and nothing but this process can write to it."""

    def __init__(self, folder: Path | None, held_rows: int | None = None) -> None:
        self._folder, self._lock = folder, threading.Lock()
        self._file: IO[bytes] | None = None
        self._pages: list[tuple[pl.DataFrame | tuple[int, int], int, int]] = []
        self._tiles: list[Tile | tuple[int, int]] = []
        self.rows_seen, self._held_rows = 0, HELD_ROWS if held_rows is None else held_rows
        self._group = lru_cache(_DECODED_GROUPS)(self._read_group)

    def add_pages(self, sites: pl.DataFrame, spans: list[tuple[int, int]]) -> range:
        """Their numbers. Small pages that follow one another are written together."""
        first = 0
        for last, (_, stop) in enumerate(spans, 1):
            base = spans[first][0]
            if last == len(spans) or spans[last][0] != stop or stop - base >= _WRITTEN_SITES:
                group = sites.slice(base, stop - base)
                held = group if self.rows_seen <= self._held_rows else self._write([_serialised(group)])[0]
                self._pages += [(held, start - base, end - start) for start, end in spans[first:last]]
                first = last
        return range(len(self._pages) - len(spans), len(self._pages))

    def add_tiles(self, tiles: list[Tile]) -> None:
        is_held = self.rows_seen <= self._held_rows
        self._tiles += tiles if is_held else self._write(pickle.dumps(tile, 5) for tile in tiles)

    def page(self, number: int) -> Page:
        held, start, length = self._pages[number]
        sites = (self._group(*held) if isinstance(held, tuple) else held).slice(start, length)
        return Page((self, number), sites.get_column("eaf").to_numpy(), lambda: sites)

    def tile(self, number: int, page: Page, with_p: bool) -> Tile:
        held = self._tiles[number]
        tile: Tile = pickle.loads(self._read(*held)) if isinstance(held, tuple) else held
        return tile if with_p else replace(tile, neg_log10_p=None)

    def close(self) -> None:
        self._group.cache_clear()
        if self._file is not None:
            self._file.close()

    def _write(self, contents: Iterable[bytes | memoryview]) -> list[tuple[int, int]]:
        with writing_to(self._folder or f"the temporary folder {tempfile.gettempdir()}"), self._lock:
            self._file = file = self._file or tempfile.TemporaryFile(dir=self._folder)  # noqa: SIM115
            file.seek(0, os.SEEK_END)
            extents = [(file.tell(), file.write(content)) for content in contents]
            file.flush()
        return extents

    def _read_group(self, offset: int, length: int) -> pl.DataFrame:
        return pl.read_parquet(self._read(offset, length))

    def _read(self, offset: int, length: int) -> bytes:
        assert self._file is not None
        with self._lock:
            self._file.seek(offset)
            return self._file.read(length)


def _serialised(sites: pl.DataFrame) -> memoryview:
    """Parquet's dictionaries make it quicker than Arrow's format, both ways."""
    sites.write_parquet(content := io.BytesIO(), compression="uncompressed", statistics=False)
    return content.getbuffer()
