"""Plots of the studies that count false discoveries: `evaluate crowded` and `evaluate bma-error`."""

import numpy as np
import polars as pl

from omicmr.base.defaults import FDR_LEVEL
from omicmr.report.plots.canvas import Into, Plot, dots, name_rows, rows_height
from omicmr.report.plots.simulations import ERRORS
from omicmr.report.plots.style import GUIDE, HALF_WIDTH, style
from omicmr.report.run import Run
from omicmr.report.select import Z_95, has_values, numbers, require_data
from omicmr.report.wording import capital, method_label

# The columns of `summary` that can tell one scenario from another, with how each is put.
_SCENARIO = {
    "variation": "{}",
    "panel": "{}",
    "errors": "{} errors",
    "exposure_people": "{:,} people",
    "outcome_precision": "precision {:g}",
    "outliers": "outliers {:g}",
    "causes": "causes {}",
}


def scenarios(run: Run) -> pl.DataFrame:
    """The summary with each row's `scenario`, in words that give only what varies."""
    summary = run.rows("error_rates" if "error_rates" in run.tables else "summary")
    keys = [name for name in _SCENARIO if name in summary]
    keys = [name for name in keys if summary[name].n_unique() > 1] or keys[:1]
    names = [
        ", ".join(map(str.format, map(_SCENARIO.__getitem__, keys), row))
        for row in summary.select(keys).rows()
    ]
    return summary.with_columns(scenario=pl.Series(names))


def discoveries(run: Run, *, into: Into = None) -> Plot:
    """Each method's false discovery rate and power in each scenario."""
    summary = scenarios(run)
    require_data(has_values(summary, "fdr"), "No method gave a false discovery rate.")
    names, methods = (
        summary["scenario"].unique(maintain_order=True).to_list(),
        summary["method"].unique(maintain_order=True),
    )
    height = rows_height(len(names) * max(1, 0.3 * len(methods)))
    caption = "A sound method stays on or left of the line. Power counts only where it does."
    caption += f" {ERRORS}" * has_values(summary, "fdr_se")
    plot = Plot(
        into,
        f"False discoveries and power at a nominal rate of {FDR_LEVEL:.0%}",
        caption,
        [height],
        shares=(1, 1),
    )
    labels = {"fdr": "False discovery rate", "power": "Power"}
    for axes, (column, label) in zip(plot.panels[0], labels.items(), strict=True):
        for number, method in enumerate(methods):
            own, (colour, marker, _) = summary.filter(method=method), style(number)
            rows = np.array([names.index(name) for name in own["scenario"]]) + 0.8 * (
                (number + 0.5) / len(methods) - 0.5
            )
            values, reach = numbers(own, column), Z_95 * numbers(own, f"{column}_se")
            axes.hlines(
                rows, np.maximum(values - reach, 0), np.minimum(values + reach, 1), colour, linewidth=0.7
            )
            dots(axes, values, rows, colour, 3.5, marker=marker, label=method_label(method), clip_on=False)
        name_rows(axes, [*map(capital, names)], labelled=axes is plot.axes, most=80)
        axes.set_xlabel(label)
        axes.locator_params("x", nbins=5)
    plot.axes.axvline(FDR_LEVEL, **GUIDE)
    return plot.finish()


def calibration(run: Run, *, into: Into = None) -> Plot:
    """The share of exposures that are causal, against the probability that a method gave them."""
    names = {"mean_mip": "mean_pip", "share_causal": "true_share"}
    bins = run.rows("calibration", level="exposure").rename(names, strict=False)
    require_data(has_values(bins, "true_share"), "No method gave a probability.")
    caption = (
        "Each point is a bin of exposures with similar probabilities. Honest probabilities follow the line."
    )
    plot = Plot(into, "Calibration of the probabilities", caption, [2.3], HALF_WIDTH)
    plot.axes.plot([0, 1], [0, 1], **GUIDE)
    series = "method" if "method" in bins else "variation"
    for number, own in enumerate(bins.drop_nulls("true_share").partition_by(series)):
        (colour, marker, dash), label = style(number), method_label(own[series][0])
        plot.axes.plot(own["mean_pip"], own["true_share"], color=colour, linestyle=dash, linewidth=0.7)
        dots(plot.axes, own["mean_pip"], own["true_share"], colour, marker=marker, label=label)
    plot.axes.set(xlabel="Stated probability", ylabel="Share that is causal")
    return plot.finish()
