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
    axes: "Axes",
    names: Sequence[str],
    series: Sequence[Series],
    subject: str,
    ratios: bool = False,
    labelled: bool = True,
) -> None:
    """With the figures beside it, if each row has one estimate.

    Args:
        subject: What follows "Effect on" in the label of the axis.
        ratios: Whether the estimates are log odds ratios, to be written as odds ratios.
    """
    axes.axvline(0, **GUIDE)
    for each in series:
        axes.hlines(each.rows, each.low, each.high, each.colour, linewidth=0.8)
        dots(axes, each.beta, each.rows, each.colour, marker=each.marker, label=each.name)
    rows, beta, low, high = (
        np.concatenate(part) for part in zip(*(each[:4] for each in series), strict=True)
    )
    is_one_each = np.array_equal(np.sort(rows), np.arange(len(names)))
    figures = np.c_[beta, low, high][np.argsort(rows)]
    figures = np.exp(figures.clip(-700, 700)) if ratios else figures
    name_rows(axes, names, _figures(figures) if is_one_each else (), labelled)
    axes.set_xlabel(f"{'Odds ratio for' if ratios else 'Effect on'} {subject}")
    axes.locator_params("x", nbins=5)
    # An interval far wider than the usual one runs off the edge, so that it does not flatten the rest.
    if len(widths := (high - low)[np.isfinite(high - low)]):
        least, most = np.nanmin(beta, initial=0), np.nanmax(beta, initial=0)
        room, (start, end) = 2 * np.median(widths) + (most - least) / 2, axes.get_xlim()
        if room > 0:
            axes.set_xlim(max(start, least - room), min(end, most + room))
    if ratios:
        _mark_ratios(axes)


def _mark_ratios(axes: "Axes") -> None:
    """Round odds ratios, each near a tick of the axis of log odds."""
    (start, end), ticks = axes.get_xlim(), np.asarray(axes.get_xticks())
    digits = int(np.clip(np.ceil(1.3 - np.log10(ticks[1] - ticks[0])), 1, 6))
    ratios = [
        float(f"{ratio:.{digits - (ratio < 1 and digits > 1)}g}") for ratio in np.exp(ticks.clip(-700, 700))
    ]
    ratios = [ratio for ratio in dict.fromkeys(ratios) if start <= np.log(ratio) <= end]
    axes.set_xticks(np.log(ratios), [f"{ratio:g}" for ratio in ratios])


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
