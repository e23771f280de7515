"""Plots of results whose truth is known: those of `evaluate` and `demo`."""

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

import numpy as np
import polars as pl

from omicmr.base.errors import require
from omicmr.base.types import Names
from omicmr.report.plots.canvas import Into, Plot, dots, name_rows, panel_title, rows_height
from omicmr.report.plots.style import BLUE, FULL_WIDTH, GREY, GUIDE, HALF_WIDTH, INK, RED, SKY, style
from omicmr.report.run import Run
from omicmr.report.select import Z_95, choose, has_values, numbers, require_data
from omicmr.report.wording import capital, method_label

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_MAX_COLUMNS = 3
ERRORS = "Bars reach 1.96 Monte Carlo errors either way."


def pleiotropy_name(kind: str, b_u: float) -> str:
    through = {"ld": "LD", "partial": "partial overlap"}.get(kind, kind)
    return "no pleiotropy" if kind == "none" else f"pleiotropy through {through} ({b_u:g})"


def _facets(into: Into, title: str, caption: str, count: int, columns: int) -> tuple[Plot, Iterator["Axes"]]:
    """`count` panels with one y axis, so that they can be compared."""
    columns = min(columns if columns > 1 else count, _MAX_COLUMNS)
    width = FULL_WIDTH if columns > 1 else HALF_WIDTH
    plot = Plot(into, title, caption, [1.7] * -(-count // columns), width, [1] * columns, sharey=True)
    panels = [axes for row in plot.panels for axes in row]
    for spare in panels[count:]:
        spare.set_axis_off()
    return plot, iter(panels)


def _by_method(axes: "Axes", own: pl.DataFrame, methods: Sequence[str], x: str, y: str) -> None:
    """Each method's figure at each level of `x`, side by side."""
    levels = np.unique(numbers(own, x))
    for number, method in enumerate(methods):
        rows, (colour, marker, dash) = own.filter(method=method).sort(x), style(number)
        if not has_values(rows, y):
            continue
        values, reach = numbers(rows, y), Z_95 * numbers(rows, f"{y}_se")
        shift = min(0.07, 0.8 / len(methods)) * (number - (len(methods) - 1) / 2)
        places = np.searchsorted(levels, numbers(rows, x)) + shift
        low = np.maximum(values - reach, values / 10 if axes.get_yscale() == "log" else 0)
        axes.plot(places, values, color=colour, linestyle=dash, linewidth=0.6)
        axes.vlines(places, low, values + reach, colour, linewidth=0.8)
        dots(axes, places, values, colour, marker=marker, label=method_label(method))
    axes.set_xticks(np.arange(len(levels)), [f"{level:g}" for level in levels])
    axes.set_xlim(-0.5, len(levels) - 0.5)


def _panel_name(own: pl.DataFrame) -> str:
    return f"{own['exposures'][0]:,} exposures and {own['variants'][0]:,} variants"


def roc(run: Run, panel: str | None = None, *, into: Into = None) -> Plot:
    """How well each method ranks the causal exposures above the others, in each scenario of one panel."""
    own = choose(run.scan("roc"), panel=panel)
    parts = own.partition_by("setting", "r2")
    caption = "The mean curve over the replicates. Higher is better, and the diagonal is chance."
    plot, panels = _facets(
        into, f"ROC curves with {_panel_name(own)}", caption, len(parts), own["r2"].n_unique()
    )
    for part, axes in zip(parts, panels, strict=False):
        axes.plot([0, 1], [0, 1], **GUIDE)
        for number, method in enumerate(run.distinct("summary", "method")):
            rows, (colour, _, dash) = part.filter(method=method), style(number)
            axes.plot(
                rows["fpr"], rows["tpr"], color=colour, linestyle=dash, lw=1, label=method_label(method)
            )
        axes.set(xlabel="False-positive rate", ylabel="True-positive rate", xlim=(0, 1), ylim=(0, 1.02))
        panel_title(axes, f"Setting {part['setting'][0]}, R² = {part['r2'][0]}")
    return plot.finish()


def mse(run: Run, panel: str | None = None, *, into: Into = None) -> Plot:
    """Each method's mean squared error in the causal effects, in each scenario of one panel."""
    own = choose(run.scan("summary"), panel=panel)
    require_data(has_values(own, "mse"), "No method gave an estimate.")
    parts = own.partition_by("setting")
    plot, panels = _facets(
        into, f"Errors with {_panel_name(own)}", f"Lower is better. {ERRORS}", len(parts), 1
    )
    for part, axes in zip(parts, panels, strict=False):
        axes.set(yscale="log", xlabel="Variance explained (R²)", ylabel="Mean squared error")
        # The usual labels of a log axis are formulas, which are turned off.
        axes.yaxis.set_major_formatter("{x:g}")
        axes.tick_params("y", which="minor", labelleft=False, length=1)
        _by_method(axes, part, run.distinct("summary", "method"), "r2", "mse")
        panel_title(axes, f"Setting {part['setting'][0]}")
    low, high = plot.axes.get_ylim()
    plot.axes.set_ylim(10 ** np.floor(np.log10(low)), 10 ** np.ceil(np.log10(high)))
    return plot.finish()


def link_methods(run: Run) -> list[str]:
    """Those on a cohort come first."""
    methods = run.distinct("summary", "method")
    return sorted(methods, key=lambda name: (name != "sparse", not name.startswith("ridge")))


def _rates(
    run: Run, into: Into, own: pl.DataFrame, methods: Names | None, column: str, texts: tuple[str, str, str]
) -> Plot:
    """`texts` are the title, the caption and the label of the y axis."""
    names = link_methods(run) if methods is None else [methods] if isinstance(methods, str) else list(methods)
    for name in names:
        choose(own.lazy(), method=name)
    shown = own.filter(pl.col("method").is_in(names))
    require_data(has_values(shown, column), "There are no p-values. Raise `replicates`.")
    parts = own.sort("b_e", "b_u", maintain_order=True).partition_by("b_e", "pleiotropy", "b_u")
    plot, panels = _facets(into, *texts[:2], len(parts), own.n_unique(["pleiotropy", "b_u"]))
    for part, axes in zip(parts, panels, strict=False):
        b_e, pleiotropy, b_u = part.select("b_e", "pleiotropy", "b_u").row(0)
        _by_method(axes, part, names, "causal_variants", column)
        panel_title(axes, capital(pleiotropy_name(pleiotropy, b_u)) + f", effect {b_e:g}" * bool(b_e))
        axes.set(xlabel="Causal variants", ylabel=texts[2])
        axes.update_datalim([(0, 0)])
    return plot


def _rate_column(own: pl.DataFrame, level: float) -> str:
    require(f"rate_{level}" in own, f"`level` must be 0.05 or 0.001, not {level}.")
    return f"rate_{level}"


def error_rates(
    run: Run,
    variation: str | None = None,
    *,
    methods: Names | None = None,
    level: float = 0.05,
    into: Into = None,
) -> Plot:
    """How often each method finds an effect where there is none.

    Args:
        methods: Those to show. All by default.
        level: The threshold of p: 0.05 or 0.001.
    """
    own = choose(run.scan("summary"), variation=variation)
    title = f"False positives at p < {level:g} ({own['variation'][0]} design)"
    texts = title, f"A valid test stays on or below the line. {ERRORS}", "False-positive rate"
    plot = _rates(run, into, own.filter(b_e=0), methods, _rate_column(own, level), texts)
    for axes in (axes for row in plot.panels for axes in row if axes.axison):
        axes.axhline(level, **GUIDE, label="Nominal rate")
    return plot.finish()


def power(
    run: Run,
    variation: str | None = None,
    *,
    methods: Names | None = None,
    level: float = 0.05,
    matched: bool = False,
    into: Into = None,
) -> Plot:
    """How often each method finds a true effect.

    Args:
        methods: Those to show. All by default.
        level: The threshold of p: 0.05 or 0.001.
        matched: Whether to give each method the threshold at which its true false-positive rate is 0.05.
    """
    require(not matched or level == 0.05, "Matched power is known only at a level of 0.05.")
    own = choose(run.scan("summary"), variation=variation)
    column = "matched_power" if matched else _rate_column(own, level)
    threshold, caption = (
        ("a true false-positive rate of", "Each threshold is set on null runs, which real data do not offer.")
        if matched
        else ("p <", "Power counts only where the method holds its false-positive rate.")
    )
    texts = f"Power at {threshold} {level:g} ({own['variation'][0]} design)", f"{caption} {ERRORS}", "Power"
    plot = _rates(run, into, own.filter(pl.col("b_e") != 0), methods, column, texts)
    plot.axes.set_ylim(-0.03, 1.03)
    return plot.finish()


def first_locus(proteins: pl.DataFrame) -> pl.DataFrame:
    """Of the demonstration's screen, for its first disease. It is fixed beforehand, and not chosen by its result."""
    return proteins.head(3)


def bystanders(run: Run, *, into: Into = None) -> Plot:
    """What IVW, colocalisation and the joint model say of each causal protein and each bystander."""
    require_data(run.has("proteins"), "This demonstration has no screen of proteins.")
    pairs = run.rows("proteins", role=["causal", "bystander"])
    panels = (
        ("IVW", "−log₁₀ p", -np.log10(np.maximum(numbers(pairs, "ivw_p"), 1e-300))),
        ("Colocalisation", "pp4", numbers(pairs, "pp4")),
        ("The joint model", "pip", numbers(pairs, "pip")),
    )
    caption = (
        "IVW and colocalisation take one protein at a time, so a bystander can look as good as its causal neighbour. "
        "The joint model makes the two compete, and splits the probability where the data cannot decide."
    )
    plot = Plot(
        into, "Causal proteins and their bystanders", caption, [rows_height(len(pairs))], shares=(1, 1, 1)
    )
    names = [f"{exposure} for {outcome}" for exposure, outcome in pairs.select("exposure", "outcome").rows()]
    for axes, (title, label, values) in zip(plot.panels[0], panels, strict=True):
        for role, colour, hatch in (("causal", RED, ""), ("bystander", SKY, "////")):
            own = np.flatnonzero((pairs["role"] == role).to_numpy())
            axes.barh(
                own,
                values[own],
                0.7,
                color=colour,
                hatch=hatch,
                ec="white",
                lw=0,
                label=f"Truly {'a ' * (role != 'causal')}{role}",
            )
        name_rows(axes, names, labelled=axes is plot.axes)
        panel_title(axes, title)
        axes.set(xlabel=label, xlim=(0, None if axes is plot.axes else 1))
    return plot.finish()


def truth(run: Run, *, into: Into = None) -> Plot:
    """The demonstration's estimates beside the effects that were simulated."""
    titles = {"bma": "Metabolites, by MR-BMA", "link": "Genes, by MR-link"}
    parts = {title: run.rows("comparison", method=method) for method, title in titles.items()}
    height = 1.3 * rows_height(max(map(len, parts.values())))
    caption = "The full reports give each estimate's uncertainty."
    plot = Plot(into, "Estimates beside the truth", caption, [height], shares=[1] * len(parts))
    for axes, (title, own) in zip(plot.panels[0], parts.items(), strict=True):
        rows, true, found = np.arange(len(own)), numbers(own, "true_effect"), numbers(own, "estimate")
        axes.axvline(0, **GUIDE)
        axes.hlines(rows, true, found, GREY, linewidth=0.8)
        dots(axes, true, rows, INK, 5, marker="D", hollow=True, label="True effect")
        dots(axes, found, rows, BLUE, label="Estimate")
        name_rows(axes, own["exposure"].to_list())
        panel_title(axes, title)
        axes.set_xlabel("Effect on the outcome")
    return plot.finish()
