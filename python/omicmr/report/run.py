"""What a report is made from: the tables of a run and its record."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import polars as pl

# A longer table is read afresh for each question, so that a grid of millions of rows is never in memory.
_MAX_HELD_ROWS = 300_000


@dataclass(frozen=True, eq=False)
class Run:
    """
    Attributes:
        tables: With null, never NaN, for a missing number.
        sizes: The number of rows of each table.
        record: The command, version, settings and input checksums.
        analysis: The command, with its design if it has one: "bma", or "evaluate link".
    """

    tables: Mapping[str, pl.LazyFrame]
    sizes: Mapping[str, int]
    notes: Sequence[str] = ()
    details: Mapping[str, Any] = field(default_factory=dict)
    record: Mapping[str, Any] = field(default_factory=dict)
    analysis: str = ""
    _held: dict[str, pl.LazyFrame] = field(default_factory=dict, init=False, repr=False)

    @property
    def settings(self) -> Mapping[str, Any]:
        settings: Mapping[str, Any] = self.record.get("settings", {})
        return settings

    def has(self, name: str) -> bool:
        """Whether the table exists and has rows."""
        return bool(self.sizes.get(name))

    def scan(self, name: str) -> pl.LazyFrame:
        """A table that the run lacks has no rows and no columns."""
        if name not in self.tables:
            return pl.LazyFrame()
        if name not in self._held:
            table = self.tables[name]
            self._held[name] = table if self.sizes[name] > _MAX_HELD_ROWS else table.collect().lazy()
        return self._held[name]

    def rows(self, name: str, **values: object) -> pl.DataFrame:
        """The rows with these values, in those of the columns that the table has."""
        return matching(self.scan(name), **values).collect(engine="streaming")

    def distinct(self, name: str, column: str) -> list[Any]:
        """In the table's order, and empty if the table lacks the column."""
        if column not in self.scan(name).collect_schema():
            return []
        values = self.scan(name).select(column).drop_nulls().unique(maintain_order=True)
        return values.collect(engine="streaming")[column].to_list()


def matching(table: pl.LazyFrame, **values: object) -> pl.LazyFrame:
    """A list stands for any of its values, and None for any value."""
    columns = table.collect_schema()
    tests = [
        pl.col(name).is_in(value) if isinstance(value, list) else pl.col(name).eq(value)
        for name, value in values.items()
        if name in columns and value is not None
    ]
    return table.filter(tests) if tests else table
