"""The result folder: one TSV file for each table, run.json and report.html."""

import json
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import pandas as pd
import polars as pl

from omicmr.base.errors import InputError, require
from omicmr.io.atomic import staged_files
from omicmr.io.dataframes import to_pandas

FORMAT_VERSION = 1
RECORD, REPORT = "run.json", "report.html"

# A spreadsheet would run these as formulas, so they are written behind an apostrophe. Text that
# starts with one gets another, which keeps the escape reversible.
_FORMULA_START = r"^('*(?:[=+@\t\r]|-.))"
_TYPES = {"text": pl.String, "float": pl.Float64, "integer": pl.Int64, "boolean": pl.Boolean}


def unescape_formulas(text: pl.Expr) -> pl.Expr:
    """Undoes the apostrophe that keeps a cell from being a spreadsheet formula."""
    return text.str.replace("^'" + _FORMULA_START[1:], "$1")


def write_folder(
    folder: Path,
    tables: Mapping[str, pd.DataFrame],
    record: Mapping[str, Any],
    report: str | None,
    later_rows: Iterable[Mapping[str, pl.DataFrame]] = (),
) -> None:
    """`later_rows` continue the tables a batch at a time. `record` is read only after the last."""
    stale = _recorded_files(folder) - {f"{name}.tsv" for name in tables} - ({REPORT} if report else set())
    columns = {name: {str(c): _kind(table[c]) for c in table} for name, table in tables.items()}
    with staged_files(folder) as stage:
        paths = {name: stage(f"{name}.tsv") for name in tables}
        for name, table in tables.items():
            _append(
                pl.from_pandas(table).cast({c: _TYPES[kind] for c, kind in columns[name].items()}),
                paths[name],
            )
        for batch in later_rows:
            for name, rows in batch.items():
                _append(rows, paths[name])
        if report:
            # A path on the command line can hold bytes that are not text.
            stage(REPORT).write_bytes(report.encode(errors="replace"))
        whole = {"format_version": FORMAT_VERSION, **record, "tables": columns, "report": bool(report)}
        stage(RECORD).write_text(json.dumps(whole, indent=2, default=_plain) + "\n", encoding="utf-8")
    for name in stale:
        (folder / name).unlink(missing_ok=True)


def read_folder(folder: Path) -> tuple[dict[str, pd.DataFrame], dict[str, Any]]:
    try:
        record = json.loads((folder / RECORD).read_text(encoding="utf-8"))
        require(
            record.pop("format_version") <= FORMAT_VERSION,
            f"{folder} was written by a newer omicmr. Upgrade to read it.",
        )
        record.pop("report", None)
        tables = {name: _read(folder / f"{name}.tsv", kinds) for name, kinds in record.pop("tables").items()}
    except (OSError, json.JSONDecodeError, KeyError, pl.exceptions.PolarsError) as error:
        cause = str(error).splitlines()[0]
        raise InputError(f"{folder} is not a whole result folder: {cause}") from error
    return tables, record


def _recorded_files(folder: Path) -> set[str]:
    """The files of an earlier run in this folder, which would pass for part of the new one."""
    try:
        record = json.loads((folder / RECORD).read_bytes())
        tables = {f"{name}.tsv" for name in record["tables"] if name.isidentifier()}
    except (OSError, ValueError, KeyError, TypeError):
        return set()
    return tables | ({REPORT} if record.get("report") else set())


def _kind(column: "pd.Series[Any]") -> str:
    return {"f": "float", "i": "integer", "u": "integer", "b": "boolean"}.get(column.dtype.kind, "text")


def _append(rows: pl.DataFrame, path: Path) -> None:
    # Looking for a formula takes a fifth of the time of replacing it.
    found = rows.select(pl.col(pl.String).str.contains(_FORMULA_START).any())
    risky = [column.name for column in found if column[0]]
    escaped = rows.with_columns(rows[name].str.replace(_FORMULA_START, "'$1") for name in risky)
    escaped.columns = pl.Series(escaped.columns).str.replace(_FORMULA_START, "'$1").to_list()
    with path.open("ab") as file:
        escaped.write_csv(file, separator="\t", include_header=file.tell() == 0)


def _read(path: Path, kinds: Mapping[str, str]) -> pd.DataFrame:
    schema = {name: _TYPES[kind] for name, kind in kinds.items()}
    with path.open("rb") as file:
        table = pl.read_csv(
            file, separator="\t", schema=schema, has_header=False, skip_rows=1, raise_if_empty=False
        )
    return to_pandas(table.with_columns(unescape_formulas(pl.col(pl.String))))


def _plain(value: Any) -> Any:
    """NumPy values and paths, as JSON holds them."""
    return value.tolist() if hasattr(value, "tolist") else str(value)
