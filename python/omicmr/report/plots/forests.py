"""Estimates with their intervals, one to a row."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from omicmr.base.types import Floats
from omicmr.report.plots.canvas import dots, name_rows
from omicmr.report.plots.style import BLUE, GUIDE

if TYPE_CHECKING:
    from matplotlib.axes import Axes

CAPTION = "Estimates have 95% intervals. An interval that reaches the edge runs beyond it."


class Series(NamedTuple):
    """Estimates that are drawn alike."""

    rows: Floats
    beta: Floats
    low: Floats
    high: Floats
    colour: str = BLUE
    marker: str = "o"
    name: str | None = None


def draw_forest(
    axes: "Axes", names: Sequence[str], series: Sequence[Series], label: str, labelled: bool = True
) -> None:
    """With the figures beside it, if each row has one estimate."""
    axes.axvline(0, **GUIDE)
    for each in series:
        axes.hlines(each.rows, each.low, each.high, each.colour, linewidth=0.8)
        dots(axes, each.beta, each.rows, each.colour, marker=each.marker, label=each.name)
    rows, beta, low, high = (
        np.concatenate(part) for part in zip(*(each[:4] for each in series), strict=True)
    )
    is_one_each = np.array_equal(np.sort(rows), np.arange(len(names)))
    name_rows(
        axes, names, _figures(np.c_[beta, low, high][np.argsort(rows)]) if is_one_each else (), labelled
    )
    axes.set_xlabel(label)
    axes.locator_params("x", nbins=5)
    # An interval far wider than the usual one runs off the edge, so that it does not flatten the rest.
    if len(widths := (high - low)[np.isfinite(high - low)]):
        least, most = np.nanmin(beta, initial=0), np.nanmax(beta, initial=0)
        room, (start, end) = 2 * np.median(widths) + (most - least) / 2, axes.get_xlim()
        if room > 0:
            axes.set_xlim(max(start, least - room), min(end, most + room))


def _figures(rows: Floats) -> list[str]:
    """All to the same decimals, which give the usual row three digits."""
    sizes = np.nan_to_num(np.abs(rows), posinf=0).max(1)
    usual = np.median(sizes[sizes > 0]) if (sizes > 0).any() else 1.0
    form = f".{max(0, 2 - int(np.floor(np.log10(usual))))}f" if 1e-4 <= usual < 1e6 else ".2e"
    texts = (
        "" if np.isnan(beta) else f"{beta:{form}}" + f" ({low:{form}} to {high:{form}})" * (low < high)
        for beta, low, high in rows.tolist()
    )
    return [text.replace("-", "−") for text in texts]
