"""A result's tables as JSON for the report's script, cut to a size that a browser opens at once."""

import json
from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from omicmr.report.plots.select import numbers
from omicmr.report.text import as_texts

# The main table of a 20,000-gene scan fits whole. The others are for looking things up.
MAX_MAIN_ROWS, MAX_OTHER_ROWS = 25_000, 2_000
_MAX_MAIN_CELLS, _MAX_OTHER_CELLS = 550_000, 25_000
_MAX_MAIN_BYTES, _MAX_OTHER_BYTES = 4_500_000, 250_000
_MAX_CHARACTERS = 300
# Which rows are kept: by the first of these columns that the table has, with its sign.
_EVIDENCE = (("p", 1), ("p_raw", 1), ("pp4", -1), ("pip", -1), ("mip", -1), ("probability", -1))


def tables_json(tables: Mapping[str, pd.DataFrame]) -> str:
    """Safe inside a script element, as it holds no "<"."""
    parts = [_table(name, table, not number) for number, (name, table) in enumerate(tables.items())]
    return f"[{','.join(parts)}]".replace("<", "\\u003c")


def _table(name: str, table: pd.DataFrame, main: bool) -> str:
    rows, cells, size = (
        (MAX_MAIN_ROWS, _MAX_MAIN_CELLS, _MAX_MAIN_BYTES)
        if main
        else (MAX_OTHER_ROWS, _MAX_OTHER_CELLS, _MAX_OTHER_BYTES)
    )
    rows = min(rows, cells // max(table.shape[1], 1), len(table))
    while True:
        shown, which = _strongest(table, rows)
        columns = [
            _column(str(label), column)
            for label, column in shown.items()
            if not rows or not pd.isna(column.array).all()
        ]
        if (used := sum(map(len, columns))) <= size or rows <= 1:
            about = json.dumps({"name": name, "total": len(table), "which": which})
            return f'{about[:-1]},"columns":[{",".join(columns)}]}}'
        rows = max(1, int(0.9 * rows * size / used))


def _strongest(table: pd.DataFrame, rows: int) -> tuple[pd.DataFrame, str]:
    """In the table's own order, with a phrase that says which they are."""
    if rows == len(table):
        return table, ""
    for column, sign in _EVIDENCE:
        if column in table and table[column].count():
            kept = np.argsort(sign * numbers(table, column), kind="stable")[:rows]
            return table.iloc[np.sort(kept)], f"with the {'least' if sign > 0 else 'highest'} {column}"
    return table.iloc[:rows], "that come first"


def _column(name: str, column: "pd.Series[Any]") -> str:
    kind = column.dtype.kind
    if kind in "fiu":
        values = column.to_numpy(float, na_value=np.nan)
        # Whole numbers, such as positions, keep every digit.
        form = ".15g" if np.array_equal(values, np.floor(values), equal_nan=True) else ".6g"
        text = ",".join([format(value, form) for value in values.tolist()])
        cells = f"[{text.replace('nan', 'null').replace('inf', '1e999')}]"
    else:
        texts = as_texts(column)
        cut = [
            text if text is None or len(text) <= _MAX_CHARACTERS else f"{text[:_MAX_CHARACTERS]}…"
            for text in texts
        ]
        cells = json.dumps(cut, separators=(",", ":"))
    return f'{{"name":{json.dumps(name)},"numeric":{json.dumps(kind in "fiu")},"cells":{cells}}}'
