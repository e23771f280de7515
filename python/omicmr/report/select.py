"""Picks the part of a run that a sentence or a plot is about."""

import numpy as np
import polars as pl

from omicmr.base.errors import InputError, listing, require
from omicmr.base.types import Floats

Z_95 = 1.959963984540054


class NothingToPlot(InputError):
    """The result lacks what the plot shows. The report leaves such a plot out."""


def require_data(holds: object, message: str) -> None:
    if not holds:
        raise NothingToPlot(message)


def choose(table: pl.LazyFrame, **wanted: str | None) -> pl.DataFrame:
    """The rows with the wanted value of each column. None stands for that of the first row that fits the rest."""
    for column, value in sorted(wanted.items(), key=lambda item: item[1] is None):
        if column not in table.collect_schema():
            require(value is None, f"This result has no choice of {column}.")
            continue
        start = table.select(column).head(1).collect()
        require_data(len(start), "The result has no rows to plot.")
        own = table.filter(pl.col(column) == (start.item() if value is None else str(value)))
        own_rows = own.collect(engine="streaming")
        if own_rows.is_empty():
            choices = table.select(column).unique(maintain_order=True).collect(engine="streaming")[column]
            raise InputError(f"There is no {column} {value!r}. Choose from: {listing(choices)}.")
        table = own_rows.lazy()
    return table.collect()


def numbers(table: pl.DataFrame, column: str) -> Floats:
    """With NaN for a missing value, or a missing column."""
    if column not in table:
        return np.full(len(table), np.nan)
    return table[column].cast(pl.Float64).to_numpy(writable=True)


def has_values(table: pl.DataFrame, column: str) -> bool:
    return column in table and table[column].count() > 0


def intervals(table: pl.DataFrame, beta: str = "beta", se: str = "se") -> tuple[Floats, Floats, Floats]:
    """Each estimate and its 95% interval: the method's own if it gives one, or else the normal one."""
    middle, reach = numbers(table, beta), Z_95 * numbers(table, se)
    low, high = numbers(table, "ci_low"), numbers(table, "ci_high")
    return (
        middle,
        np.where(np.isnan(low), middle - reach, low),
        np.where(np.isnan(high), middle + reach, high),
    )


def has_odds_ratios(table: pl.DataFrame) -> bool:
    """Whether every estimate is a log odds ratio."""
    return has_values(table, "odds_ratio") and table["odds_ratio"].count() == table["beta"].count()


def leading(table: pl.DataFrame, top: int) -> pl.DataFrame:
    require(top >= 1, f"`top` must be at least 1, not {top}.")
    return table.head(top)


def out_of(shown: int, total: int, how: str = "leading") -> str:
    """For a title: that only some are shown."""
    return "" if shown >= total else f" ({how} {shown:,} of {total:,})"
