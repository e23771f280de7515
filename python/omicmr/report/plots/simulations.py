"""Plots of results whose truth is known: those of `evaluate` and `demo`."""

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from omicmr.base.errors import require
from omicmr.base.types import Names
from omicmr.report.charts import marks
from omicmr.report.charts.marks import (
    FULL_WIDTH,
    HALF_WIDTH,
    Axis,
    Chart,
    Line,
    Mark,
    Panel,
    Points,
    Segments,
    rows_axis,
)
from omicmr.report.plots.forests import Z_95, height_of
from omicmr.report.plots.select import choose, first, numbers, require_data, rows_of
from omicmr.report.wording import capital, method_label

if TYPE_CHECKING:
    from omicmr.result import Result

_MAX_COLUMNS = 3
_ERRORS = "Bars reach 1.96 Monte Carlo errors either way."


def pleiotropy_name(kind: str, b_u: float) -> str:
    through = {"ld": "LD", "partial": "partial overlap"}.get(kind, kind)
    return "no pleiotropy" if kind == "none" else f"pleiotropy through {through} ({b_u:g})"


def _grid(title: str, caption: str, panels: Sequence[Panel], columns: int) -> Chart:
    """Panels with one y axis, so that they can be compared."""
    columns = min(columns if columns > 1 else len(panels), _MAX_COLUMNS)
    y = np.concatenate([np.ravel(np.asarray(mark.y, float)) for panel in panels for mark in panel.marks])
    for panel in panels:
        # Nothing is drawn at NaN, but it counts toward the limits.
        panel.marks = [
            *panel.marks,
            Points([np.nan] * 2, [np.nanmin(y[y > 0], initial=1), np.nanmax(y, initial=0)]),
        ]
    rows = [panels[start : start + columns] for start in range(0, len(panels), columns)]
    return Chart(title, caption, rows, [210] * len(rows), FULL_WIDTH if columns > 1 else HALF_WIDTH)


def _by_method(
    own: pd.DataFrame, methods: Sequence[str], x: str, y: str, label: str, y_axis: Axis, title: str
) -> Panel:
    """Each method's figure at each level of `x`, side by side."""
    levels = np.unique(numbers(own, x))
    drawn: list[Mark] = []
    for number, method in enumerate(methods):
        rows, (colour, shape, dash) = rows_of(own, method=method).sort_values(x), marks.style(number)
        values, reach = numbers(rows, y), Z_95 * numbers(rows, f"{y}_se")
        if np.isnan(values).all():
            continue
        places = np.searchsorted(levels, numbers(rows, x)) + min(0.07, 0.8 / len(methods)) * (
            number - (len(methods) - 1) / 2
        )
        low = np.maximum(values - reach, values / 10 if y_axis.scale == "log" else 0)
        drawn.append(Line(places, values, colour, width=1, dash=dash))
        drawn.append(Segments(places, (low, values + reach), colour))
        drawn.append(Points(places, values, colour, shape=shape, name=method_label(method)))
    ticks = [(place, f"{level:g}") for place, level in enumerate(levels)]
    return Panel(Axis(label, -0.5, len(levels) - 0.5, ticks), y_axis, drawn, title)


def _facets(own: pd.DataFrame, keys: list[str], draw: Callable[[pd.DataFrame], Panel]) -> list[Panel]:
    return [draw(part) for _, part in own.groupby(keys, sort=False)]


def _panel_name(own: pd.DataFrame) -> str:
    return f"{own['exposures'].iloc[0]:,} exposures and {own['variants'].iloc[0]:,} variants"


def roc(result: "Result", panel: str | None = None) -> Chart:
    """How well each method ranks the causal exposures above the others, in each scenario of one panel."""
    own, methods = choose(result.roc, panel=panel), result.summary["method"].unique().tolist()

    def draw(part: pd.DataFrame) -> Panel:
        drawn: list[Mark] = [Line([0, 1], [0, 1], marks.PALE, width=1)]
        for number, method in enumerate(methods):
            rows, (colour, _, dash) = rows_of(part, method=method), marks.style(number)
            drawn.append(
                Line(numbers(rows, "fpr"), numbers(rows, "tpr"), colour, dash=dash, name=method_label(method))
            )
        title = f"Setting {first(part, 'setting')}, R² = {first(part, 'r2')}"
        return Panel(Axis("False-positive rate", 0, 1), Axis("True-positive rate", 0, 1.02), drawn, title)

    return _grid(
        f"ROC curves with {_panel_name(own)}",
        "The mean curve over the replicates. Higher is better, and the diagonal is chance.",
        _facets(own, ["setting", "r2"], draw),
        own["r2"].nunique(),
    )


def mse(result: "Result", panel: str | None = None) -> Chart:
    """Each method's mean squared error in the causal effects, in each scenario of one panel."""
    own, methods = choose(result.summary, panel=panel), result.summary["method"].unique().tolist()

    def draw(part: pd.DataFrame) -> Panel:
        axis, title = Axis("Mean squared error", scale="log"), f"Setting {first(part, 'setting')}"
        return _by_method(part, methods, "r2", "mse", "Variance explained (R²)", axis, title)

    require_data(own["mse"].notna().any(), "No method gave an estimate.")
    return _grid(
        f"Errors with {_panel_name(own)}", f"Lower is better. {_ERRORS}", _facets(own, ["setting"], draw), 2
    )


def link_methods(result: "Result") -> list[str]:
    """Those on a cohort come first."""
    return sorted(
        result.summary["method"].unique(), key=lambda name: (name != "sparse", not name.startswith("ridge"))
    )


def _rates(
    result: "Result", own: pd.DataFrame, methods: Names | None, column: str, axis: Axis
) -> list[Panel]:
    names = link_methods(result) if methods is None else [methods] if isinstance(methods, str) else methods
    for name in names:
        choose(own, method=name)
    require_data(
        own.loc[own["method"].isin(names), column].notna().any(), "There are no p-values. Raise --replicates."
    )

    def draw(part: pd.DataFrame) -> Panel:
        effect = f", effect {b_e:g}" if (b_e := part["b_e"].iloc[0]) else ""
        title = capital(pleiotropy_name(first(part, "pleiotropy"), part["b_u"].iloc[0])) + effect
        panel = _by_method(part, names, "causal_variants", column, "Causal variants", axis, title)
        panel.marks = [marks.level(0, marks.PALE, dash=()), *panel.marks]
        return panel

    return _facets(own.sort_values(["b_e", "b_u"], kind="stable"), ["b_e", "pleiotropy", "b_u"], draw)


def _rate_column(result: "Result", level: float) -> str:
    require(f"rate_{level}" in result.summary, f"level must be 0.05 or 0.001, not {level}.")
    return f"rate_{level}"


def _scenario_count(own: pd.DataFrame) -> int:
    return len(own[["pleiotropy", "b_u"]].drop_duplicates())


def error_rates(
    result: "Result", variation: str | None = None, *, methods: Names | None = None, level: float = 0.05
) -> Chart:
    """How often each method finds an effect where there is none.

    Args:
        methods: Those to show. All by default.
        level: The threshold of p: 0.05 or 0.001.
    """
    own = choose(result.summary, variation=variation)
    panels = _rates(
        result, rows_of(own, b_e=0), methods, _rate_column(result, level), Axis("False-positive rate")
    )
    for panel in panels:
        panel.marks = [marks.level(level, marks.SLATE, "Nominal rate"), *panel.marks]
    return _grid(
        f"False positives at p < {level:g} ({first(own, 'variation')} design)",
        f"A valid test stays on or below the line. {_ERRORS}",
        panels,
        _scenario_count(own),
    )


def power(
    result: "Result",
    variation: str | None = None,
    *,
    methods: Names | None = None,
    level: float = 0.05,
    matched: bool = False,
) -> Chart:
    """How often each method finds a true effect.

    Args:
        methods: Those to show. All by default.
        level: The threshold of p: 0.05 or 0.001.
        matched: Whether to give each method the threshold at which its true false-positive rate is 0.05.
    """
    require(not matched or level == 0.05, "Matched power is known only at a level of 0.05.")
    own = choose(result.summary, variation=variation)
    column = "matched_power" if matched else _rate_column(result, level)
    caption = "Each threshold is set on that scenario's null runs, which real data do not offer."
    threshold = "a true false-positive rate of" if matched else "p <"
    return _grid(
        f"Power at {threshold} {level:g} ({first(own, 'variation')} design)",
        f"{caption if matched else 'It counts only where the method holds its false-positive rate.'} {_ERRORS}",
        _rates(result, own[own["b_e"] != 0], methods, column, Axis("Power", high=1.02)),
        _scenario_count(own),
    )


def truth(result: "Result") -> Chart:
    """The demonstration's estimates beside the effects that were simulated."""
    panels = []
    for method, title in (("bma", "Metabolites, by MR-BMA"), ("link", "Genes, by MR-link")):
        own = choose(result.comparison, method=method)
        rows, true, found = np.arange(len(own)), numbers(own, "true_effect"), numbers(own, "estimate")
        drawn = [
            marks.upright(0),
            Segments((true, found), rows, marks.GREY),
            Points(true, rows, marks.INK, shape="diamond", size=10, hollow=True, name="True effect"),
            Points(found, rows, name="Estimate"),
        ]
        panels.append(
            Panel(
                Axis("Effect on the outcome"), rows_axis(own["exposure"].tolist()), drawn, title, striped=True
            )
        )
    return Chart(
        "Estimates beside the truth",
        "The full reports give each estimate's uncertainty.",
        [panels],
        [1.3 * height_of(max(len(panel.y.ticks or ()) for panel in panels))],
        FULL_WIDTH,
    )
