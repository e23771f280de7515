"""A result as plain text."""

import math
import shutil
import textwrap
from collections.abc import Mapping, Sequence
from typing import Any

import pandas as pd

from omicmr.report.wording import printable, shorten

ROWS_SHOWN = 12
# Output that is piped is laid out for this width.
_DEFAULT_WIDTH = 120


def summarise(
    tables: Mapping[str, pd.DataFrame],
    findings: Sequence[str],
    notes: Sequence[str],
    rows: Mapping[str, int] | None = None,
) -> str:
    """The findings, the head of the main table, the sizes of all tables, and the notes."""
    width = max(shutil.get_terminal_size((_DEFAULT_WIDTH, 0)).columns, 40)
    parts = ["\n".join(_wrapped(text, width) for text in findings), _aligned(preview(tables), width)]
    # Notes hold paths and commands, which must stay whole to be copied.
    return "\n\n".join(filter(None, [*parts, "\n".join([sizes(tables, rows), *notes])]))


def preview(tables: Mapping[str, pd.DataFrame]) -> pd.DataFrame:
    """The head of the first table that has rows, without its empty columns."""
    main = next((table for name, table in tables.items() if len(table) and name != "dropped"), pd.DataFrame())
    return main.head(ROWS_SHOWN).dropna(axis=1, how="all")


def sizes(tables: Mapping[str, pd.DataFrame], rows: Mapping[str, int] | None = None) -> str:
    """`rows` has the true sizes, if these are only the heads of the tables."""
    rows = rows or {name: len(table) for name, table in tables.items()}
    return "Tables: " + ", ".join(f"{name} ({count:,} rows)" for name, count in rows.items())


def as_texts(column: "pd.Series[Any]") -> list[str | None]:
    cells = zip(column.tolist(), pd.isna(column.array).tolist(), strict=True)
    return [None if missing else str(value) for value, missing in cells]


def cell_texts(column: "pd.Series[Any]") -> list[str]:
    if column.dtype.kind != "f":
        return [text or "" for text in as_texts(column)]
    values = column.to_numpy(float, na_value=math.nan).tolist()
    return [
        "" if math.isnan(value) else format(value, ".0f" if 1e3 <= abs(value) < 1e10 else ".4g")
        for value in values
    ]


def _wrapped(text: str, width: int) -> str:
    return textwrap.fill(printable(text), width, break_long_words=False, break_on_hyphens=False)


def _aligned(table: pd.DataFrame, width: int) -> str:
    """The leading columns that fit, and the names of the others."""
    columns: list[list[str]] = []
    for name, column in table.items():
        texts = [shorten(text) for text in (str(name), *cell_texts(column))]
        longest, justify = max(map(len, texts)), str.rjust if column.dtype.kind in "fiu" else str.ljust
        if columns and sum(len(kept[0]) + 2 for kept in columns) + longest > width:
            break
        columns.append([justify(text, longest) for text in texts])
    lines = ["  ".join(cells).rstrip() for cells in zip(*columns, strict=True)]
    if hidden := ", ".join(map(str, table.columns[len(columns) :])):
        lines.append(textwrap.shorten(f"Also: {hidden}", width, placeholder=" ..."))
    return "\n".join(lines)
