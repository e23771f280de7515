"""`omicmr convert`."""

from collections.abc import Iterable, Iterator
from html import escape
from itertools import chain
from pathlib import Path
from typing import Any

import pandas as pd
import polars as pl

from omicmr.base.types import FilePath, Names, Table, Tables
from omicmr.commands.command import command
from omicmr.io.dataframes import stack_in_pandas, to_pandas
from omicmr.io.result_folder import write_folder
from omicmr.io.sumstats import Batch, Origin, ReadOptions, stream_sumstats
from omicmr.report.text import ROWS_SHOWN, summarise
from omicmr.result import Result, load

# With --out, a longer table goes to the folder batch by batch.
HELD_ROWS = 500_000


@command
def convert(
    file: Tables,
    *,
    traits: Names | None = None,
    columns: Names | None = None,
    frequencies: Table | None = None,
    sample_size: int | None = None,
    threads: int = 0,
    out: FilePath | None = None,
) -> Result:
    """Rewrite summary statistics of any layout as the long table.

    What a file does not hold stays empty. Rows that no analysis could use go to `dropped`, with the
    reason. With --out, memory does not grow with the size of the file.

    Args:
        file: Files of summary statistics in any known layout, or a folder of them.
        traits: The traits to keep, by name. All of them by default.
    """
    batches = stream_sumstats(file, ReadOptions(columns, frequencies, sample_size, traits))
    held, n_rows = [], 0
    while out is not None and (batch := next(batches, None)):
        held.append(batch)
        n_rows += batch.rows.height + batch.unusable.height
        if n_rows > HELD_ROWS:
            return _StreamedResult(held[0], chain(held, batches))
    dropped, origins = [], []

    def usable_rows() -> Iterator[pl.DataFrame]:
        for batch in chain(held, batches):
            dropped.append(batch.dropped)
            origins.append(batch.origin)
            yield batch.rows

    tables = {"sumstats": stack_in_pandas(usable_rows()), "dropped": to_pandas(pl.concat(dropped))}
    return Result(tables, _notes(origins))


def _notes(origins: Iterable[Origin]) -> list[str]:
    return [note for origin in dict.fromkeys(origins) for note in origin.notes]


def _tables(batch: Batch) -> dict[str, pl.DataFrame]:
    return {"sumstats": batch.rows, "dropped": batch.dropped}


class _StreamedResult(Result):
    """A result that its first `save` reads and writes. Its tables are loaded only if they are asked for."""

    def __init__(self, first: Batch, batches: Iterator[Batch]) -> None:
        super().__init__({})
        del self.tables
        self._batches = batches
        self._heads = {name: to_pandas(table.head(ROWS_SHOWN)) for name, table in _tables(first).items()}
        self._sizes = dict.fromkeys(self._heads, 0)
        self._folder: Path | None = None

    def save(self, folder: FilePath) -> None:
        if self._folder is not None:
            return super().save(folder)
        headers = {name: head[:0] for name, head in self._heads.items()}
        write_folder(Path(folder), headers, self._record(), None, self._counted())
        self._folder = Path(folder).resolve()

    def _counted(self) -> Iterator[dict[str, pl.DataFrame]]:
        origins = []
        for batch in self._batches:
            origins.append(batch.origin)
            for name, table in _tables(batch).items():
                self._sizes[name] += table.height
            yield _tables(batch)
        self.notes.extend(_notes(origins))

    def __getattr__(self, name: str) -> Any:
        if "tables" not in self.__dict__ and not name.startswith("_"):
            self.tables: dict[str, pd.DataFrame] = load(self.__dict__["_folder"]).tables
        return self.tables if name == "tables" else super().__getattr__(name)

    def __repr__(self) -> str:
        return summarise(self._heads, [], self.notes, self._sizes)

    def _repr_html_(self) -> str:
        return f"<pre>{escape(repr(self))}</pre>"
