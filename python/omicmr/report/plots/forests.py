"""Estimates with their intervals, one to a row."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from omicmr.base.types import Floats
from omicmr.report.charts.marks import (
    BLUE,
    ROW_HEIGHT,
    Axis,
    Mark,
    Panel,
    Points,
    Segments,
    Shape,
    rows_axis,
    upright,
)
from omicmr.report.plots.select import numbers

Z_95 = 1.959963984540054


class Series(NamedTuple):
    """Estimates that are drawn alike."""

    rows: Floats
    beta: Floats
    low: Floats
    high: Floats
    colour: str = BLUE
    shape: Shape = "circle"
    name: str | None = None


def intervals(table: pd.DataFrame, beta: str = "beta", se: str = "se") -> tuple[Floats, Floats, Floats]:
    """Each estimate and its 95% interval: the method's own if it gives one, or else the normal one."""
    middle, reach = numbers(table, beta), Z_95 * numbers(table, se)
    low, high = numbers(table, "ci_low"), numbers(table, "ci_high")
    return (
        middle,
        np.where(np.isnan(low), middle - reach, low),
        np.where(np.isnan(high), middle + reach, high),
    )


def forest_panel(names: Sequence[str], series: Sequence[Series], label: str, line: float = 0) -> Panel:
    """With the figures beside it, if each row has one estimate."""
    drawn: list[Mark] = [upright(line)]
    for each in series:
        drawn.append(Segments((each.low, each.high), each.rows, each.colour))
        drawn.append(Points(each.beta, each.rows, each.colour, shape=each.shape, name=each.name))
    rows, beta, low, high = (
        np.concatenate(parts) for parts in zip(*(each[:4] for each in series), strict=True)
    )
    beside = []
    if np.array_equal(np.sort(rows), np.arange(len(names))):
        beside = _figures(np.c_[beta, low, high][np.argsort(rows)])
    return Panel(
        _axis(label, np.r_[beta, line], low, high), rows_axis(names), drawn, beside=beside, striped=True
    )


def _figures(rows: Floats) -> list[str]:
    """All to the same decimals, which give the usual row three digits."""
    sizes = np.nanmax(np.abs(rows), axis=1)
    usual = np.median(sizes[sizes > 0]) if (sizes > 0).any() else 1.0
    form = f".{max(0, 2 - int(np.floor(np.log10(usual))))}f" if 1e-4 <= usual < 1e6 else ".2e"
    texts = (
        f"{beta:{form}}" + ("" if np.isnan(low + high) else f" ({low:{form}} to {high:{form}})")
        for beta, low, high in rows.tolist()
    )
    return [text.replace("-", "−") for text in texts]


def _axis(label: str, points: Floats, low: Floats, high: Floats) -> Axis:
    """An interval far wider than the usual one runs off the edge, so that it does not flatten the rest."""
    widths = (high - low)[np.isfinite(high - low)]
    if not len(widths):
        return Axis(label)
    least, most = np.nanmin(points), np.nanmax(points)
    room = 2 * np.median(widths) + (most - least) / 2
    start, end = least - room, most + room
    return Axis(label, start if np.nanmin(low) < start else None, end if np.nanmax(high) > end else None)


def height_of(rows: float) -> float:
    return ROW_HEIGHT * (rows + 0.2)
