"""A run's tables as JSON for the report's script, cut to a size that a browser opens at once."""

import json

import numpy as np
import polars as pl

from omicmr.report.run import Run
from omicmr.report.verdicts import STRENGTH

# The main table of a 20,000-gene scan fits whole. The others are for looking things up.
MAX_MAIN_ROWS, MAX_OTHER_ROWS = 25_000, 2_000
_MAX_MAIN_BYTES, _MAX_OTHER_BYTES = 6_000_000, 250_000
_MAX_CHARACTERS = 300
# Which rows are kept: by the first of these columns that the table has, with its sign.
_EVIDENCE = (("p", 1), ("p_raw", 1), ("pp4", -1), ("pip", -1), ("mip", -1), ("probability", -1))
_ROW = "row of the table"


def tables_json(run: Run) -> str:
    """Safe inside a script element, as it holds no "<"."""
    parts = [_table(run, name, not number) for number, name in enumerate(run.tables)]
    return f"[{','.join(parts)}]".replace("<", "\\u003c")


def _table(run: Run, name: str, is_main: bool) -> str:
    table, total = run.scan(name), run.sizes[name]
    # Of a table that is far from fitting, the page need hold only the leaders.
    rows = min(total, MAX_MAIN_ROWS if is_main and total <= 2 * MAX_MAIN_ROWS else MAX_OTHER_ROWS)
    size = _MAX_MAIN_BYTES if is_main else _MAX_OTHER_BYTES
    kept, which = _strongest(table.with_row_index(_ROW), rows, name == "evidence")
    while True:
        shown = kept.head(rows).sort(_ROW).drop(_ROW)
        columns = [_column(column) for column in shown if not rows or column.count()]
        if (used := sum(map(len, columns))) <= size or rows <= 1:
            about = json.dumps({"name": name, "total": total, "which": which})
            return f'{about[:-1]},"columns":[{",".join(columns)}]}}'
        rows = max(1, int(0.9 * rows * size / used))


def _strongest(table: pl.LazyFrame, rows: int, has_verdicts: bool) -> tuple[pl.DataFrame, str]:
    """From the strongest, with a phrase that says which they are."""
    columns = table.collect_schema()
    keys = [(sign * pl.col(name)).fill_null(np.inf) for name, sign in _EVIDENCE if name in columns]
    if has_verdicts:
        keys = list(STRENGTH)
    if not keys:
        return table.head(rows).collect(engine="streaming"), "that come first"
    keys.append(pl.col(_ROW))
    return table.bottom_k(rows, by=keys).collect(engine="streaming").sort(keys), "with the strongest evidence"


def _column(column: pl.Series) -> str:
    if is_numeric := column.dtype.is_numeric():
        values = column.cast(pl.Float64).to_numpy()
        # Whole numbers, such as positions, keep every digit.
        form = ".15g" if np.array_equal(values, np.floor(values), equal_nan=True) else ".6g"
        text = ",".join([format(value, form) for value in values.tolist()])
        cells = f"[{text.replace('nan', 'null').replace('inf', '1e999')}]"
    else:
        texts = column.cast(pl.String).str.replace(rf"(?s)^(.{{{_MAX_CHARACTERS}}}).+", "${1}…")
        cells = json.dumps(texts.to_list(), separators=(",", ":"))
    return f'{{"name":{json.dumps(column.name)},"numeric":{json.dumps(is_numeric)},"cells":{cells}}}'
