"""The plots of one exposure and outcome of `mr`."""

from typing import TYPE_CHECKING, NamedTuple

import numpy as np
import pandas as pd

from omicmr.report.charts import marks
from omicmr.report.charts.marks import (
    BLUE,
    FULL_WIDTH,
    INK,
    PALE,
    RED,
    SLATE,
    Axis,
    Chart,
    Labels,
    Line,
    Mark,
    Panel,
    Points,
    Segments,
)
from omicmr.report.plots.forests import Series, forest_panel, height_of, intervals
from omicmr.report.plots.select import (
    choose,
    first,
    leading,
    numbers,
    out_of,
    require_data,
    rows_like,
    rows_of,
)
from omicmr.report.wording import method_label

if TYPE_CHECKING:
    from omicmr.result import Result

# In the order in which one is taken to speak for a pair.
UNIVARIABLE = ("ivw", "wald", "median", "presso", "mode", "egger", "lda_egger")
_LABELLED_VARIANTS = 8


class _Pair(NamedTuple):
    exposure: str
    outcome: str
    variants: pd.DataFrame
    fits: pd.DataFrame

    @property
    def title(self) -> str:
        return f"{self.exposure} on {self.outcome}"


def univariable_fits(result: "Result") -> pd.DataFrame:
    """The estimates of the first method that has any come first, from the least p."""
    fits = result.estimates
    ranks = {method: rank for rank, method in enumerate(UNIVARIABLE)}
    rank = np.array([ranks.get(method, -1) for method in fits["method"].tolist()])
    order = np.lexsort((numbers(fits, "p"), rank))
    return fits.take(order[((rank >= 0) & ~np.isnan(numbers(fits, "beta")))[order]])


def _pair(result: "Result", exposure: str | None, outcome: str | None) -> _Pair:
    fits = univariable_fits(result)
    require_data(len(fits), "No univariable method gave an estimate. See the status column of estimates.")
    fits = choose(fits, exposure=exposure, outcome=outcome)
    variants = rows_like(result.variants, fits, "exposure", "outcome")
    return _Pair(first(fits, "exposure"), first(fits, "outcome"), variants, fits)


def _instruments(variants: pd.DataFrame, x: np.ndarray, y: np.ndarray) -> list[Mark]:
    names, outlier = variants["variant"].to_numpy(), variants["outlier"].to_numpy(bool)
    drawn: list[Mark] = [Points(x[~outlier], y[~outlier], SLATE, size=5.5, tips=names[~outlier].tolist())]
    if outlier.any():
        tips = names[outlier].tolist()
        drawn.append(Points(x[outlier], y[outlier], INK, hollow=True, name="MR-PRESSO outlier", tips=tips))
    named = (
        np.arange(len(x)) if len(x) <= _LABELLED_VARIANTS else np.flatnonzero(outlier)[:_LABELLED_VARIANTS]
    )
    return [*drawn, Labels(x[named], y[named], texts=names[named].tolist())]


def _line(method: str, x: list[float], y: list[float]) -> Line:
    """A method looks the same in every plot."""
    colour, _, dash = marks.style(
        ("ivw", "egger", "median", "mode", "presso", "wald", "lda_egger").index(method)
    )
    return Line(x, y, colour, dash=dash, name=method_label(method))


def scatter(result: "Result", exposure: str | None = None, outcome: str | None = None) -> Chart:
    """The instruments' effects on the outcome against those on the exposure, with each method's line."""
    pair = _pair(result, exposure, outcome)
    sign = np.where(numbers(pair.variants, "beta_exposure") < 0, -1, 1)
    x, y = (numbers(pair.variants, f"beta_{side}") * sign for side in ("exposure", "outcome"))
    x_se, y_se = (numbers(pair.variants, f"se_{side}") for side in ("exposure", "outcome"))
    drawn: list[Mark] = [
        marks.level(0, dash=marks.DOTTED),
        Segments((x - x_se, x + x_se), y, PALE, width=1),
        Segments(x, (y - y_se, y + y_se), PALE, width=1),
        *_instruments(pair.variants, x, y),
    ]
    end, starts = 1.03 * x.max(), np.nan_to_num(numbers(pair.fits, "intercept"))
    for method, start, slope in zip(pair.fits["method"], starts, pair.fits["beta"], strict=True):
        # The intercept of LDA-MR-Egger belongs to joint effects, and these are marginal.
        if method != "lda_egger":
            drawn.append(_line(method, [0, end], [start, start + slope * end]))
    return Chart(
        f"Effect of {pair.title}",
        "Each point is an instrument, turned to raise the exposure, with one standard error either way. A line's "
        "slope is that method's estimate.",
        [[Panel(Axis(f"Effect on {pair.exposure}", 0), Axis(f"Effect on {pair.outcome}"), drawn)]],
        [310],
    )


def funnel(result: "Result", exposure: str | None = None, outcome: str | None = None) -> Chart:
    """Each instrument's own estimate against its precision."""
    pair = _pair(result, exposure, outcome)
    variants = pair.variants.dropna(subset="ratio")
    require_data(len(variants) > 1, "A funnel plot needs at least two instruments.")
    x, y = numbers(variants, "ratio"), 1 / numbers(variants, "ratio_se")
    fits = pair.fits[pair.fits["method"].isin(["ivw", "egger"])]
    lines = [
        _line(name, [beta, beta], [0, 1.03 * y.max()]) for name, beta in fits[["method", "beta"]].to_numpy()
    ]
    return Chart(
        f"Funnel plot of {pair.title}",
        "A lopsided funnel, in which the less precise instruments lean one way, suggests directional pleiotropy.",
        [
            [
                Panel(
                    Axis("Ratio estimate"),
                    Axis("Precision (1 / SE)", 0),
                    [*lines, *_instruments(variants, x, y)],
                )
            ]
        ],
        [310],
    )


def forest(
    result: "Result", exposure: str | None = None, outcome: str | None = None, *, top: int = 30
) -> Chart:
    """Each instrument's ratio estimate, above the estimates from all of them.

    Args:
        top: How many instruments to show, of the most precise.
    """
    pair = _pair(result, exposure, outcome)
    shown = leading(pair.variants.dropna(subset="ratio").sort_values("ratio_se"), top).sort_values("ratio")
    names = [*shown["variant"], *map(method_label, pair.fits["method"])]
    rows = np.arange(len(names), dtype=float)
    series = [
        Series(rows[: len(shown)], *intervals(shown, "ratio", "ratio_se"), BLUE, "circle", "One instrument"),
        Series(rows[len(shown) :], *intervals(pair.fits), RED, "diamond", "All instruments"),
    ]
    return Chart(
        f"Instruments of {pair.title}{out_of(len(shown), len(pair.variants), 'most precise')}",
        "Estimates with 95% intervals. An interval that reaches the edge runs beyond it.",
        [[forest_panel(names, series, f"Effect on {pair.outcome} per unit of {pair.exposure}")]],
        [height_of(len(names))],
        FULL_WIDTH,
    )


def leave_one_out(
    result: "Result", exposure: str | None = None, outcome: str | None = None, *, top: int = 20
) -> Chart:
    """The IVW estimate without each instrument in turn.

    Args:
        top: How many instruments to show, of those that move the estimate most.
    """
    pair = _pair(result, exposure, outcome)
    variants = pair.variants.dropna(subset="loo_beta")
    require_data(len(variants) > 1, "Leaving one out needs at least two instruments.")
    whole = rows_of(pair.fits, method="ivw")
    middle = float(whole["beta"].iloc[0] if len(whole) else variants["loo_beta"].median())
    shown = leading(variants.sort_values("loo_beta", key=lambda beta: -(beta - middle).abs()), top)
    shown = shown.sort_values("loo_beta")
    names = [*(f"Without {name}" for name in shown["variant"]), *["All instruments"] * len(whole)]
    rows = np.arange(len(names), dtype=float)
    series = [
        Series(rows[: len(shown)], *intervals(shown, "loo_beta", "loo_se")),
        Series(rows[len(shown) :], *intervals(whole), RED, "diamond"),
    ]
    return Chart(
        f"Leave-one-out estimates of {pair.title}{out_of(len(shown), len(variants), 'most influential')}",
        "IVW estimates with 95% intervals. A row far from the others marks a result that rests on one variant.",
        [[forest_panel(names, series, f"Effect on {pair.outcome} per unit of {pair.exposure}")]],
        [height_of(len(names))],
        FULL_WIDTH,
    )
