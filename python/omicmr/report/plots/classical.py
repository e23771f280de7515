"""The plots of one exposure and outcome of `mr`."""

from typing import TYPE_CHECKING, NamedTuple

import numpy as np
import polars as pl

from omicmr.base.types import Floats
from omicmr.report.plots.canvas import Into, Plot, dots, name_points, rows_height
from omicmr.report.plots.forests import CAPTION, Series, draw_forest
from omicmr.report.plots.style import BLUE, GUIDE, HALF_WIDTH, INK, PALE, RED, SLATE, style
from omicmr.report.run import Run
from omicmr.report.select import choose, has_odds_ratios, intervals, leading, numbers, out_of, require_data
from omicmr.report.verdicts import UNIVARIABLE
from omicmr.report.wording import method_label, shorten

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_LABELLED_VARIANTS = 8
# A method looks the same in every plot.
_LINE_ORDER = ("ivw", "egger", "median", "mode", "presso", "divw", "raps", "cml", "wald")


class _Pair(NamedTuple):
    exposure: str
    outcome: str
    variants: pl.DataFrame
    fits: pl.DataFrame

    @property
    def title(self) -> str:
        return f"{self.exposure} on {self.outcome}"

    @property
    def effect(self) -> str:
        return f"{self.outcome} per unit of {self.exposure}"


def univariable_fits(run: Run) -> pl.DataFrame:
    """The estimates of the method that speaks for the run come first, from the least p."""
    order = dict.fromkeys([run.details.get("default_method"), *UNIVARIABLE])
    ranks = {method: rank for rank, method in enumerate(order) if method in UNIVARIABLE}
    fits = run.rows("estimates").filter(pl.col("method").is_in(UNIVARIABLE)).drop_nulls("beta")
    return fits.sort(pl.col("method").replace_strict(ranks), "p", nulls_last=True, maintain_order=True)


def _pair(run: Run, exposure: str | None, outcome: str | None) -> _Pair:
    fits = univariable_fits(run)
    require_data(len(fits), "No univariable method gave an estimate. See the status column of estimates.")
    fits = choose(fits.lazy(), exposure=exposure, outcome=outcome)
    exposure, outcome = str(fits["exposure"][0]), str(fits["outcome"][0])
    variants = run.rows("variants", exposure=exposure, outcome=outcome)
    return _Pair(shorten(exposure), shorten(outcome), variants, fits)


def _instruments(axes: "Axes", variants: pl.DataFrame, x: Floats, y: Floats) -> None:
    outlier = variants["outlier"].fill_null(False).to_numpy()
    dots(axes, x[~outlier], y[~outlier], SLATE, 3)
    dots(axes, x[outlier], y[outlier], INK, hollow=True, label="MR-PRESSO outlier")
    named = np.flatnonzero(outlier | (len(x) <= _LABELLED_VARIANTS))[:_LABELLED_VARIANTS]
    name_points(axes, x[named], y[named], variants["variant"].gather(named).to_list())


def _line(axes: "Axes", method: str, x: list[float], y: list[float]) -> None:
    colour, _, dash = style(_LINE_ORDER.index(method))
    axes.plot(x, y, color=colour, linestyle=dash, linewidth=1, label=method_label(method), zorder=4)


def scatter(run: Run, exposure: str | None = None, outcome: str | None = None, *, into: Into = None) -> Plot:
    """The instruments' effects on the outcome against those on the exposure, with each method's line."""
    pair = _pair(run, exposure, outcome)
    sign = np.where(numbers(pair.variants, "beta_exposure") < 0, -1, 1)
    x, y = (numbers(pair.variants, f"beta_{side}") * sign for side in ("exposure", "outcome"))
    x_se, y_se = (numbers(pair.variants, f"se_{side}") for side in ("exposure", "outcome"))
    caption = (
        "Each point is an instrument, oriented to raise the exposure, with one standard error either way. The "
        "slope of a line is that method's estimate."
    )
    plot = Plot(into, f"Effect of {pair.title}", caption, [2.3], HALF_WIDTH)
    axes, end = plot.axes, 1.03 * x.max(initial=0)
    axes.axhline(0, **GUIDE)
    axes.hlines(y, x - x_se, x + x_se, PALE, linewidth=0.5)
    axes.vlines(x, y - y_se, y + y_se, PALE, linewidth=0.5)
    _instruments(axes, pair.variants, x, y)
    # The intercept of LDA-MR-Egger belongs to joint effects, and these are marginal.
    for fit in pair.fits.filter(pl.col("method") != "lda_egger").iter_rows(named=True):
        start = fit.get("intercept") or 0
        _line(axes, fit["method"], [0, end], [start, start + fit["beta"] * end])
    axes.set(xlabel=f"Effect on {pair.exposure}", ylabel=f"Effect on {pair.outcome}", xlim=(0, None))
    axes.locator_params(nbins=6)
    return plot.finish()


def funnel(run: Run, exposure: str | None = None, outcome: str | None = None, *, into: Into = None) -> Plot:
    """Each instrument's own estimate against its precision."""
    pair = _pair(run, exposure, outcome)
    variants = pair.variants.drop_nulls("ratio")
    require_data(len(variants) > 1, "A funnel plot needs at least two instruments.")
    x, y = numbers(variants, "ratio"), 1 / numbers(variants, "ratio_se")
    caption = "A lopsided funnel, in which the less precise instruments lean one way, suggests directional pleiotropy."
    plot = Plot(into, f"Funnel plot of {pair.title}", caption, [2.3], HALF_WIDTH)
    for method, beta in pair.fits.select("method", "beta").rows():
        if method in ("ivw", "divw", "egger"):
            _line(plot.axes, method, [beta, beta], [0, 1.03 * y.max()])
    _instruments(plot.axes, variants, x, y)
    plot.axes.set(xlabel="Ratio estimate", ylabel="Precision (1 / SE)", ylim=(0, None))
    plot.axes.locator_params(nbins=6)
    return plot.finish()


def forest(
    run: Run, exposure: str | None = None, outcome: str | None = None, *, top: int = 30, into: Into = None
) -> Plot:
    """Each instrument's ratio estimate, above the estimates from all of them.

    Args:
        top: How many instruments to show, of the most precise.
    """
    pair = _pair(run, exposure, outcome)
    shown = leading(pair.variants.drop_nulls("ratio").sort("ratio_se"), top).sort("ratio")
    names = [*shown["variant"], *map(method_label, pair.fits["method"])]
    rows = np.arange(len(names), dtype=float)
    series = [
        Series(rows[: len(shown)], *intervals(shown, "ratio", "ratio_se"), BLUE, "o", "One instrument"),
        Series(rows[len(shown) :], *intervals(pair.fits), RED, "D", "All instruments"),
    ]
    title = f"Instruments of {pair.title}{out_of(len(shown), len(pair.variants), 'most precise')}"
    plot = Plot(into, title, CAPTION, [rows_height(len(names))])
    draw_forest(plot.axes, names, series, pair.effect, has_odds_ratios(pair.fits))
    return plot.finish()


def leave_one_out(
    run: Run, exposure: str | None = None, outcome: str | None = None, *, top: int = 20, into: Into = None
) -> Plot:
    """The IVW estimate without each instrument in turn.

    Args:
        top: How many instruments to show, of those that move the estimate most.
    """
    pair = _pair(run, exposure, outcome)
    variants = pair.variants.drop_nulls("loo_beta")
    require_data(len(variants) > 1, "Leaving one out needs at least two instruments.")
    whole = pair.fits.filter(method="ivw")
    middle = whole["beta"][0] if len(whole) else variants["loo_beta"].median()
    shown = leading(variants.sort(-(pl.col("loo_beta") - middle).abs()), top).sort("loo_beta")
    names = [*(f"Without {name}" for name in shown["variant"]), *["All instruments"] * len(whole)]
    rows = np.arange(len(names), dtype=float)
    series = [
        Series(rows[: len(shown)], *intervals(shown, "loo_beta", "loo_se")),
        Series(rows[len(shown) :], *intervals(whole), RED, "D"),
    ]
    title = f"Leave-one-out estimates of {pair.title}{out_of(len(shown), len(variants), 'most influential')}"
    caption = "IVW estimates with 95% intervals. A row far from the others marks a result that rests on one variant."
    plot = Plot(into, title, caption, [rows_height(len(names))])
    draw_forest(plot.axes, names, series, pair.effect, has_odds_ratios(pair.fits))
    return plot.finish()
