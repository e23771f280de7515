"""The pages and tiles of a temporary store: in memory while they are few, and then in a file without a name."""

import pickle
import tempfile
import threading
from dataclasses import replace
from pathlib import Path
from typing import IO, Any

import polars as pl

from omicmr.io.atomic import writing_to
from omicmr.store.tiles import Tile

# Rows that are held in memory take about 40 bytes each, and up to 150 if they share no variants.
HELD_ROWS = 2_000_000


class ScratchShelf:
    """Not even a killed run leaves the file behind, and nothing but this process can write to it."""

    def __init__(self, folder: Path | None) -> None:
        self._folder, self._lock = folder, threading.Lock()
        self._file: IO[bytes] | None = None
        self._pages: list[pl.DataFrame | tuple[int, int]] = []
        self._tiles: list[Tile | tuple[int, int]] = []
        self.rows_seen = 0

    def add_page(self, page: pl.DataFrame) -> int:
        if self.rows_seen <= HELD_ROWS:
            self._pages.append(page)
        else:
            # The older layout copies each text, where the newer would write all that the page has a view of.
            stream = page.write_ipc_stream(None, compression="lz4", compat_level=pl.CompatLevel.oldest())
            self._pages.append(self._write(stream.getbuffer()))
        return len(self._pages) - 1

    def add_tile(self, tile: Tile) -> int:
        self._tiles.append(tile if self.rows_seen <= HELD_ROWS else self._write(pickle.dumps(tile, 5)))
        return len(self._tiles) - 1

    def page(self, number: int) -> pl.DataFrame:
        held = self._pages[number]
        return pl.read_ipc_stream(self._read(*held)) if isinstance(held, tuple) else held

    def tile(self, number: int, page: pl.DataFrame, with_p: bool) -> Tile:
        held = self._tiles[number]
        tile: Tile = pickle.loads(self._read(*held)) if isinstance(held, tuple) else held
        return tile if with_p else replace(tile, neg_log10_p=None)

    def close(self) -> None:
        if self._file is not None:
            self._file.close()

    def _write(self, content: Any) -> tuple[int, int]:
        with writing_to(self._folder or f"the temporary folder {tempfile.gettempdir()}"):
            self._file = self._file or tempfile.TemporaryFile(dir=self._folder)  # noqa: SIM115
            extent = self._file.tell(), self._file.write(content)
            self._file.flush()
        return extent

    def _read(self, offset: int, length: int) -> bytes:
        assert self._file is not None
        with self._lock:
            self._file.seek(offset)
            return self._file.read(length)
