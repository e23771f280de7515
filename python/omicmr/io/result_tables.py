"""A result's tables. They are polars inside, and become pandas when a user asks for one."""

from collections.abc import Iterator, Mapping, MutableMapping
from typing import TYPE_CHECKING, TypeAlias

import polars as pl

from omicmr.base.types import Frame

if TYPE_CHECKING:
    import pandas as pd

# A LazyFrame is too large to hold, and is streamed to its file.
AnyTable: TypeAlias = Frame | pl.LazyFrame

ERROR_CORRELATION = "error_correlation"
COLUMN_TYPES = {"text": pl.String, "float": pl.Float64, "integer": pl.Int64, "boolean": pl.Boolean}
_PANDAS_KINDS = {"f": "float", "i": "integer", "u": "integer", "b": "boolean"}


class ResultTables(MutableMapping[str, "pd.DataFrame"]):
    """Once a table has been handed out, that DataFrame is the table, so a user's changes to it are kept.

    Attributes:
        attrs: For some tables, what the DataFrame's `attrs` start with.
    """

    def __init__(self, tables: Mapping[str, AnyTable]) -> None:
        self._held: dict[str, AnyTable] = dict(tables._held if isinstance(tables, ResultTables) else tables)
        self.attrs: dict[str, dict[str, str]] = dict(tables.attrs) if isinstance(tables, ResultTables) else {}

    def __getitem__(self, name: str) -> "pd.DataFrame":
        table = self._held[name]
        if isinstance(table, pl.DataFrame | pl.LazyFrame):
            from omicmr.io.dataframes import to_pandas

            table = self._held[name] = to_pandas(table.lazy().collect())
            table.attrs.update(self.attrs.get(name, {}))
            if name == "harmonised" and ERROR_CORRELATION in self:
                # It travels with the wide table as text, which pandas copies and saves cheaply.
                table.attrs[ERROR_CORRELATION] = self.lazy(ERROR_CORRELATION).collect().write_csv()
        return table

    def __setitem__(self, name: str, table: AnyTable) -> None:
        self._held[name] = table

    def __delitem__(self, name: str) -> None:
        del self._held[name]

    def __contains__(self, name: object) -> bool:
        return name in self._held

    def __iter__(self) -> Iterator[str]:
        return iter(self._held)

    def __len__(self) -> int:
        return len(self._held)

    def __or__(self, others: Mapping[str, AnyTable]) -> dict[str, AnyTable]:
        return {**self, **others}

    def __repr__(self) -> str:
        return repr(dict(self))

    def is_streamed(self, name: str) -> bool:
        return isinstance(self._held[name], pl.LazyFrame)

    def lazy(self, name: str) -> pl.LazyFrame:
        """In the four types that are stored, with null for NaN."""
        table = self._held[name]
        if isinstance(table, pl.DataFrame | pl.LazyFrame):
            kinds = {column: kind_of(dtype) for column, dtype in table.collect_schema().items()}
        else:
            kinds = {str(c): _PANDAS_KINDS.get(table[c].dtype.kind, "text") for c in table}
            table = pl.from_pandas(table)
        return (
            table.lazy().cast({column: COLUMN_TYPES[kind] for column, kind in kinds.items()}).fill_nan(None)
        )

    def height(self, name: str) -> int:
        table = self._held[name]
        return int(table.select(pl.len()).collect().item()) if isinstance(table, pl.LazyFrame) else len(table)


def kind_of(dtype: pl.DataType) -> str:
    if dtype.is_numeric():
        return "integer" if dtype.is_integer() else "float"
    return "boolean" if dtype == pl.Boolean else "text"
