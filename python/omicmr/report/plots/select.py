"""Picks the part of a result that a plot shows."""

import numpy as np
import pandas as pd

from omicmr.base.errors import InputError, listing, require
from omicmr.base.types import Floats


class NothingToPlot(InputError):
    """The result lacks what the plot shows. The report leaves such a plot out."""


def require_data(holds: object, message: str) -> None:
    if not holds:
        raise NothingToPlot(message)


def choose(table: pd.DataFrame, **wanted: str | None) -> pd.DataFrame:
    """The rows with the wanted value of each column. None stands for that of the first row that fits the rest."""
    for column, value in sorted(wanted.items(), key=lambda item: item[1] is None):
        if column not in table:
            require(value is None, f"This result has no choice of {column}.")
            continue
        require_data(len(table), "The result has no rows to plot.")
        own = rows_of(table, **{column: first(table, column) if value is None else value})
        if own.empty:
            raise InputError(
                f"There is no {column} {value!r}. Choose from: {listing(table[column].unique())}."
            )
        table = own
    return table


def rows_of(table: pd.DataFrame, **values: object) -> pd.DataFrame:
    """The rows with these values. Where that is all of them, as it often is, nothing is copied."""
    wanted = np.ones(len(table), bool)
    for column, value in values.items():
        wanted &= np.asarray(table[column].array == value, bool)
    return table if wanted.all() else table.take(np.flatnonzero(wanted))


def rows_like(table: pd.DataFrame, model: pd.DataFrame, *columns: str) -> pd.DataFrame:
    """The rows that agree with the first of `model` in those of `columns` that both have."""
    return rows_of(table, **{name: first(model, name) for name in columns if name in table and name in model})


def first(table: pd.DataFrame, column: str) -> str:
    return str(table[column].iloc[0])


def numbers(table: pd.DataFrame, column: str) -> Floats:
    """With NaN for a missing value, or a missing column."""
    if column not in table:
        return np.full(len(table), np.nan)
    return table[column].to_numpy(float, na_value=np.nan)


def leading(table: pd.DataFrame, top: int) -> pd.DataFrame:
    require(top >= 1, f"top must be at least 1, not {top}.")
    return table.head(top)


def out_of(shown: int, total: int, how: str = "leading") -> str:
    """For a title: that only some are shown."""
    return "" if shown >= total else f" ({how} {shown:,} of {total:,})"
