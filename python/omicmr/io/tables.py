"""Opens a table wherever it is kept, and reads a small one whole."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from os import PathLike
from pathlib import Path
from typing import Protocol

import polars as pl

from omicmr.base.errors import InputError, listing, require
from omicmr.base.types import Floats, Table, is_frame
from omicmr.io.archives import TarMember
from omicmr.io.column_types import Kind, as_numbers, as_text
from omicmr.io.compression import first_bytes
from omicmr.io.dataframes import FrameTable, ParquetTable, tidy_text
from omicmr.io.delimited import TextTable

# What the row names of R or pandas come to be called, as the header has no name for them.
ROW_NAMES = ("column_1", "Unnamed: 0", "__index_level_0__")


class OpenTable(Protocol):
    """A table whose header has been read."""

    label: str
    columns: list[str]

    def batches(self, kinds: Mapping[str, Kind]) -> Iterator[pl.DataFrame]: ...


def label_of(source: Table, what: str) -> str:
    """What a message calls an input: its path, or "the phenotype DataFrame" if `what` is "phenotype"."""
    return f"the {what} DataFrame" if is_frame(source) else str(source)


def open_table(source: Table | TarMember, what: str, has_header: bool = True) -> OpenTable:
    if is_frame(source):
        return FrameTable(source, label_of(source, what))
    if not isinstance(source, str | PathLike | TarMember):
        raise InputError(
            f"The {what} must be a path, or a pandas or polars DataFrame, not {type(source).__name__}."
        )
    path = source if isinstance(source, TarMember) else Path(source)
    return ParquetTable(path) if first_bytes(path, 4) == b"PAR1" else TextTable(path, has_header)


def read_table(source: Table, what: str, has_header: bool = True) -> pl.DataFrame:
    """A small table, with null for a missing cell. It has at least one row.

    A file's columns come as text, so that ids keep their zeros, and a DataFrame's keep their types.
    Take them with `numbers` and `texts`. Without a header they are `column_1`, `column_2` and so on.
    """
    table = open_table(source, what, has_header)
    require_distinct(table.columns, table.label)
    if isinstance(table, FrameTable):
        rows = tidy_text(pl.DataFrame([table.column(place) for place in range(len(table.columns))]))
        require(rows.height, f"{table.label} has no rows.")
        return rows
    return read_whole(table, dict.fromkeys(table.columns, "text"))


def read_whole(table: OpenTable, kinds: Mapping[str, Kind]) -> pl.DataFrame:
    batches = [batch for batch in table.batches(kinds) if batch.height]
    require(batches, f"{table.label} has a header but no rows. Check that it was written or copied whole.")
    for name in (name for name, kind in kinds.items() if kind == "either"):
        # Where only later blocks hold a word, 1.0 in the earlier ones must be the same category as 1.
        if len({batch[name].dtype for batch in batches}) > 1:
            batches = [batch.with_columns(as_text(batch[name])) for batch in batches]
    return pl.concat(batches, how="vertical_relaxed", rechunk=True)


def require_distinct(names: Iterable[str], label: str) -> None:
    repeated = [name for name, count in Counter(names).items() if count > 1]
    require(
        not repeated, f"{label} has more than one column named {listing(repeated)}. Rename or remove one."
    )


def find_column(table: pl.DataFrame | OpenTable, *names: str) -> str | None:
    """The table's own spelling of the first of these names that it has, in any letter case."""
    columns = table.columns
    for name in names:
        found = [name] if name in columns else [c for c in columns if _folded(c) == _folded(name)]
        if found:
            return found[0]
    return None


def require_column(table: pl.DataFrame | OpenTable, label: str, *names: str) -> str:
    found = find_column(table, *names)
    if found is None:
        raise InputError(
            f"{label} has no column named {' or '.join(names)}. Its columns are: {listing(table.columns)}."
        )
    return found


def require_ids(table: pl.DataFrame, label: str, *names: str) -> str:
    """The column of one of these names, or else the row names, if they are more than numbers."""
    row_names = find_column(table, *ROW_NAMES)
    if (
        row_names
        and not find_column(table, *names)
        and not texts(table, row_names).str.contains(r"^\d+$").all()
    ):
        return row_names
    return require_column(table, label, *names)


def numbers(table: pl.DataFrame, column: str, label: str) -> Floats:
    """A column as floats, NaN where missing. Text that is no number is refused, with its row and value."""
    values = as_numbers(table[column], lambda row: f"{label}, row {row + 1} ({table[row, 0]})")
    return values.to_numpy(writable=True)


def whole_numbers(table: pl.DataFrame, column: str, label: str) -> Floats:
    """Positions or counts, among which 100.000 is either a hundred or a hundred thousand."""
    if table[column].dtype == pl.String:
        cells = table[column].filter(table[column].str.contains(".", literal=True))
        if len(cells) and cells.str.contains(r"^[1-9]\d{0,2}(\.\d{3})+$").all():
            raise InputError(
                f"{label}: {column} is {cells[0]!r}, in which the point may mark thousands. "
                "Save the numbers without such marks."
            )
    return numbers(table, column, label)


def texts(table: pl.DataFrame, column: str) -> pl.Series:
    """A column as text, whatever type a DataFrame gave it."""
    return as_text(table[column])


def _folded(name: str) -> str:
    return name.casefold().replace(" ", "_").replace("-", "_")
