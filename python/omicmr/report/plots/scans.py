"""Plots of the estimates of many exposures on one outcome."""

import math
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
import pandas as pd

from omicmr.base.errors import require
from omicmr.base.types import Floats
from omicmr.data.intervals import chromosome_order
from omicmr.report.charts import marks
from omicmr.report.charts.marks import (
    BLUE,
    FULL_WIDTH,
    GREY,
    RED,
    SLATE,
    Axis,
    Chart,
    Labels,
    Line,
    Mark,
    Panel,
    Points,
)
from omicmr.report.charts.scales import KNEE
from omicmr.report.plots.forests import Series, forest_panel, height_of, intervals
from omicmr.report.plots.select import choose, first, leading, numbers, out_of, require_data
from omicmr.report.wording import FDR, method_label, method_name, p_value

if TYPE_CHECKING:
    from omicmr.result import Result

MIN_P = 1e-300
_MEDIAN_CHI_SQUARE = 0.454936423119572
_ALWAYS_NAMED = 3
_FOUND = f"FDR ≤ {FDR:.0%}"


class Tests(NamedTuple):
    """The exposures that have a p-value for one outcome and method, from the least.

    Attributes:
        raw: Whether the p-values are those of a ridge that could not be calibrated.
        found: How many pass the false discovery rate.
    """

    table: pd.DataFrame
    p: Floats
    raw: bool
    found: int

    @classmethod
    def of(cls, own: pd.DataFrame) -> "Tests":
        raw = "p_raw" in own and bool(own["p"].isna().all())
        p = numbers(own, "p_raw" if raw else "p")
        order = np.argsort(p, kind="stable")[: np.count_nonzero(~np.isnan(p))]
        return cls(own.iloc[order], p[order], raw, int((numbers(own, "fdr") <= FDR).sum()))

    @property
    def heights(self) -> Floats:
        return -np.log10(np.maximum(self.p, MIN_P))

    @property
    def subject(self) -> str:
        method = f", by {method_name(first(self.table, 'method'))}" if "method" in self.table else ""
        return f" for {first(self.table, 'outcome')}{method}" if "outcome" in self.table else ""

    @property
    def inflation(self) -> float:
        """The median χ² over its expectation."""
        from statistics import NormalDist

        return NormalDist().inv_cdf(max(float(np.median(self.p)), MIN_P) / 2) ** 2 / _MEDIAN_CHI_SQUARE

    def axis(self) -> Axis:
        label = f"−log₁₀ {'raw p' if self.raw else 'p'}"
        # One huge value would otherwise flatten all that lies near the threshold.
        if self.heights[0] > 2 * KNEE:
            return Axis(f"{label}, compressed above {KNEE:.0f}", 0, scale="compressed")
        return Axis(label, 0)

    def points(self, x: Floats, rows: np.ndarray, colour: str, **look: object) -> Points:
        """Small dots, unless they are few or findings."""
        few = len(self.p) <= 200 or "name" in look
        named = zip(self.table["exposure"].iloc[rows], self.p[rows], strict=True) if few else ()
        tips = [f"{name}: {p_value(p)}" for name, p in named]
        return Points(x[rows], self.heights[rows], colour, size=7 if few else 4, tips=tips, **look)  # type: ignore[arg-type]

    def findings(self, x: Floats, labels: int) -> list[Mark]:
        """Marks and names those that pass, with the direction of their effects."""
        require(labels >= 0, f"labels cannot be {labels}.")
        rows = np.flatnonzero(~np.isnan(x[: self.found]))
        raises = numbers(self.table, "beta")[rows] >= 0
        drawn: list[Mark] = []
        if raises.any():
            drawn.append(self.points(x, rows[raises], RED, shape="up", name=f"{_FOUND}, raises the outcome"))
        if not raises.all():
            drawn.append(self.points(x, rows[~raises], BLUE, shape="down", name=f"{_FOUND}, lowers it"))
        named = np.flatnonzero(~np.isnan(x[: max(self.found, _ALWAYS_NAMED)]))[:labels]
        return [
            *drawn,
            Labels(x[named], self.heights[named], texts=self.table["exposure"].iloc[named].tolist()),
        ]

    def threshold(self) -> list[Mark]:
        return [] if self.raw else [marks.level(-math.log10(FDR / len(self.p)), SLATE, "Bonferroni, 5%")]


def _tests(result: "Result", outcome: str | None, method: str | None) -> Tests:
    tests = Tests.of(choose(result.estimates, outcome=outcome, method=method))
    require_data(len(tests.p), "No exposure has a p-value here. See the status column of estimates.")
    return tests


def manhattan(
    result: "Result", outcome: str | None = None, method: str | None = None, *, labels: int = 15
) -> Chart:
    """Each exposure's evidence along the genome, at its lead variant.

    Args:
        labels: The most findings to name.
    """
    tests = _tests(result, outcome, method)
    pos = numbers(tests.table, "lead_pos")
    codes, chroms = pd.factorize(tests.table["chrom"].where(~np.isnan(pos)))
    require_data(len(chroms), "The exposures have no positions.")
    x, shade, ticks, start = pos / 1e6, np.zeros(len(pos), bool), [], 0.0
    axis = Axis(f"Position on chromosome {chroms[0]} (Mb)")
    if len(chroms) > 1:
        spans = pd.Series(x).groupby(codes).agg(["min", "max"]).loc[0:].to_numpy()
        gap = max(np.diff(spans).sum(), 1e-6) * 0.1 / len(chroms)
        for number, code in enumerate(
            sorted(range(len(chroms)), key=lambda at: chromosome_order(chroms[at]))
        ):
            (low, high), own = spans[code], codes == code
            x[own] += start - low
            shade[own] = number % 2
            ticks.append((start + (high - low) / 2, chroms[code]))
            start += high - low + gap
        axis = Axis("Chromosome", -2 * gap, start + gap, ticks)
    rest = np.arange(tests.found, len(x))
    drawn = [
        tests.points(x, rest[~shade[rest]], SLATE),
        tests.points(x, rest[shade[rest]], GREY),
        *tests.threshold(),
        *tests.findings(x, labels),
    ]
    return Chart(
        f"Evidence along the genome{tests.subject}",
        "Each point is an exposure, at its lead variant. Neighbours that rise together may share instruments, and "
        "then cannot be told apart.",
        [[Panel(axis, tests.axis(), drawn)]],
        [290],
        FULL_WIDTH,
    )


def qq(result: "Result", outcome: str | None = None, method: str | None = None) -> Chart:
    """The p-values against those expected if no exposure had an effect."""
    from scipy.special import betaincinv

    tests = _tests(result, outcome, method)
    count = len(tests.p)
    expected = -np.log10((np.arange(count) + 0.5) / count)
    ranks = np.unique(np.geomspace(1, count, 60).round())
    bounds = -np.log10(betaincinv(ranks, count + 1 - ranks, [[0.975], [0.025]]))
    drawn = [
        marks.Band(expected[ranks.astype(int) - 1], bounds, marks.FAINT, name="95% range under no effect"),
        Line([0, expected[0]], [0, expected[0]], GREY, width=1, dash=marks.DASHED),
        tests.points(expected, np.arange(count), BLUE),
    ]
    return Chart(
        f"QQ plot{tests.subject}",
        "Points should follow the line, and leave it only at the right. λ, the median χ² over its expectation, is "
        "above 1 if the tests are inflated or many exposures have effects, and below 1 if they are conservative.",
        [[Panel(Axis("Expected −log₁₀ p", 0), tests.axis(), drawn, f"λ = {tests.inflation:.2f}")]],
        [290],
    )


def volcano(
    result: "Result", outcome: str | None = None, method: str | None = None, *, labels: int = 8
) -> Chart:
    """Each exposure's evidence against its estimate.

    Args:
        labels: The most findings to name.
    """
    tests = _tests(result, outcome, method)
    beta = numbers(tests.table, "beta")
    # Weak instruments give a few wild estimates, which would squeeze all others into a line.
    reach = 2 * max(np.nanquantile(np.abs(beta), 0.99), np.abs(beta[: tests.found]).max(initial=0))
    x, rest = np.where(np.abs(beta) > reach, np.nan, beta), np.arange(tests.found, len(beta))
    wild = rest[np.isnan(x[rest])]
    drawn = [marks.upright(0, dash=marks.DOTTED), tests.points(x, rest, GREY), *tests.threshold()]
    if len(wild):
        drawn.append(tests.points(beta.clip(-reach, reach), wild, GREY, hollow=True, name="Beyond the axis"))
    return Chart(
        f"Volcano plot{tests.subject}",
        "Each point is an exposure. Estimates are in outcome units per exposure unit.",
        [
            [
                Panel(
                    Axis("Estimate"),
                    tests.axis(),
                    [*drawn, *tests.findings(x, labels)],
                    f"{len(beta):,} tested",
                )
            ]
        ],
        [290],
    )


def estimates(
    result: "Result", outcome: str | None = None, method: str | None = None, *, top: int = 15
) -> Chart:
    """The estimates of the exposures with the strongest evidence, by every method or by one.

    Args:
        top: How many exposures to show.
    """
    own = choose(result.estimates, outcome=outcome, **({"method": method} if method else {}))
    own = own[own["beta"].notna()]
    require_data(len(own), "No exposure has an estimate here. See the status column of estimates.")
    methods = own["method"].unique().tolist() if "method" in own else [""]
    own = own.assign(
        order=pd.factorize(own["method"])[0] if "method" in own else 0,
        size=-own["beta"].abs() * own["p"].isna(),
    )
    ranked = own.sort_values(["order", "p_raw" if "p_raw" in own else "p", "size"]).drop_duplicates(
        "exposure"
    )
    names, label = leading(ranked, top)["exposure"].tolist(), f"Effect on {first(own, 'outcome')} per unit"
    own = own[own["exposure"].isin(names)]
    if len(ranked) == 1 and len(methods) > 1:
        series = [Series(np.arange(len(own), dtype=float), *intervals(own))]
        panel = forest_panel([*map(method_label, own["method"])], series, f"{label} of {names[0]}")
        height = height_of(len(own))
    else:
        rows, series = pd.Index(names).get_indexer(pd.Index(own["exposure"])), []
        for number, name in enumerate(methods):
            at, (colour, shape, _) = numbers(own, "order") == number, marks.style(number)
            places = rows[at] + 0.86 * ((number + 0.5) / len(methods) - 0.5)
            series.append(Series(places, *intervals(own[at]), colour, shape, method_label(name) or None))
        panel = forest_panel(names, series, f"{label} of the exposure")
        height = height_of(len(names) * max(1, 0.3 + 0.42 * len(methods)))
    return Chart(
        f"Estimates for {first(own, 'outcome')}{out_of(len(names), len(ranked))}",
        "Estimates with 95% intervals, where the method gives one. An interval that reaches the edge runs beyond it."
        + " The ridge's intervals are not calibrated." * ("p_raw" in own),
        [[panel]],
        [height],
        FULL_WIDTH,
    )
