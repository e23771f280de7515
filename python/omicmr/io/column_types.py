"""What the cells of a column mean: text, numbers or p-values."""

from collections.abc import Callable
from typing import Literal, TypeAlias

import numpy as np
import polars as pl

from omicmr.base.errors import InputError
from omicmr.base.types import Floats

# "p" holds p-values, and is read as -log10 p. "either" is numbers where all cells are plain ones, or else text.
# "id" is text in which NA is a name like any other.
Kind: TypeAlias = Literal["text", "id", "number", "p", "either"]
# From a row's index to its place in the input, for a message.
Locate: TypeAlias = Callable[[int], str]

MISSING = ["", "NA", "#NA", ".", "N/A", "#N/A", "NaN", "nan", "NULL", "<NA>"]
# Below this a double loses digits, and then becomes 0.
TINY_P = 1e-300
# A bound above this, such as <0.001, does not mark the strongest rows, and is read as missing.
_TINY_BOUND = 1e-7

_MISSING_NUMBER = [*(word.lower() for word in MISSING), "-", "none", "-nan"]
_MAYBE_THOUSANDS = r"^[+-]?[1-9]\d{0,2},\d{3}$"


def as_kind(cells: pl.Series, kind: Kind, locate: Locate) -> pl.Series:
    if kind in ("text", "id"):
        return as_text(cells)
    if kind == "either":
        return (
            as_numbers(cells, locate)
            if cells.dtype.is_numeric() or cells.dtype == pl.Boolean
            else as_text(cells)
        )
    return as_numbers(cells, locate) if kind == "number" else as_neg_log10(cells, locate)


def as_text(cells: pl.Series) -> pl.Series:
    """Text, in which a whole number has no decimal point: pandas makes floats of ids with gaps."""
    if cells.dtype.is_float():
        cells = cells.fill_nan(None)
        return cells.cast(pl.String).str.strip_suffix(".0")
    return cells.cast(pl.String)


def as_numbers(cells: pl.Series, locate: Locate) -> pl.Series:
    """Floats, null where missing. Anything else is refused."""
    if cells.dtype.is_numeric() or cells.dtype in (pl.Boolean, pl.Null):
        return cells.cast(pl.Float64).fill_nan(None)
    text = cells.cast(pl.String)
    values = text.cast(pl.Float64, strict=False)
    if values.null_count() > text.null_count():
        text = _plain_spelling(text)
        values = text.cast(pl.Float64, strict=False)
        if len(unread := (values.is_null() & text.is_not_null()).arg_true()):
            raise InputError(
                f"{locate(unread[0])}: {cells.name} is {cells[unread[0]]!r}, which is not a plain number. "
                "Write numbers like 1234.5 or 1e-8, and NA where there is none."
            )
    return values.fill_nan(None)


def as_neg_log10(cells: pl.Series, locate: Locate) -> pl.Series:
    """-log10 of p-values of any exponent. It is -1 below 0, and infinite for 0 or a bound like <1e-16."""
    if cells.dtype == pl.String and (is_bound := cells.str.starts_with("<").fill_null(False)).any():
        is_tiny = cells.str.strip_chars_start("< ").cast(pl.Float64, strict=False).fill_null(1) < _TINY_BOUND
        cells = cells.set(is_bound, None).set(is_bound & is_tiny, "0")
    p = as_numbers(cells, locate)
    logs = neg_log10(cells.name, p.to_numpy())
    if cells.dtype == pl.String and len(tiny := (p < TINY_P).arg_true()):
        parts = _plain_spelling(cells.gather(tiny)).str.split_exact("e", 1).struct.unnest()
        mantissa, exponent = parts.cast(pl.Float64, strict=False).get_columns()
        of_mantissa = neg_log10(cells.name, mantissa.to_numpy())
        logs = logs.scatter(tiny, of_mantissa - exponent.fill_null(0).set(mantissa < 0, 0))
    return logs


def neg_log10(name: str, p: Floats) -> pl.Series:
    """Null for NaN, and -1 below 0."""
    with np.errstate(divide="ignore", invalid="ignore"):
        logs = 0.0 - np.log10(p)
    logs[p < 0] = -1
    return pl.Series(name, logs, nan_to_null=True)


def _plain_spelling(text: pl.Series) -> pl.Series:
    """Lower case, ASCII signs, null for missing, and a decimal point for a comma that can only be one."""
    text = text.str.strip_chars().str.to_lowercase().str.replace_all("−", "-", literal=True)
    text = text.set(text.is_in(_MISSING_NUMBER).fill_null(False), None)
    commas = text.filter(text.str.contains(",", literal=True))
    if not commas.str.contains(_MAYBE_THOUSANDS).all() and not text.str.contains(r"\.|,.*,").any():
        return text.str.replace(",", ".", literal=True)
    return text
