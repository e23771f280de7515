"""The plots of MR-BMA."""

from collections.abc import Iterator, Set
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from omicmr.base.errors import require
from omicmr.base.types import Floats
from omicmr.report.charts import marks
from omicmr.report.charts.layout import text_width
from omicmr.report.charts.marks import (
    BLUE,
    FULL_WIDTH,
    INK,
    PALE,
    RED,
    ROW_HEIGHT,
    Axis,
    Boxes,
    Chart,
    ColourScale,
    Labels,
    Line,
    Mark,
    Panel,
    Points,
    Segments,
    rows_axis,
)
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
from omicmr.report.wording import FDR, joined, probability, shorten

if TYPE_CHECKING:
    from omicmr.result import Result

_LABELLED_VARIANTS, _MAX_NAMED = 8, 52


def mips(result: "Result", outcome: str | None = None, *, top: int = 20, unflagged: bool = False) -> Chart:
    """The exposures in order of marginal inclusion probability, beside their model-averaged effects.

    Args:
        top: How many exposures to show.
        unflagged: Whether to show the analysis without the flagged variants.
    """
    ranked = _of_fit(result, "exposures", outcome, unflagged)
    shown, outcome = leading(ranked, top), first(ranked, "outcome")
    names, mip, rows = shown["exposure"].tolist(), numbers(shown, "mip"), np.arange(len(shown))
    bars: list[Mark] = [
        Boxes((0 * mip[own], mip[own]), (rows[own] - 0.33, rows[own] + 0.33), colour, name=name)
        for own, colour, name in (
            (numbers(shown, "fdr") <= FDR, RED, f"FDR ≤ {FDR:.0%}"),
            (numbers(shown, "fdr") > FDR, BLUE, f"FDR > {FDR:.0%}"),
        )
        if own.any()
    ]
    repeat = rows_like(result.exposures_unflagged, ranked, "outcome")
    if not unflagged and result.details[outcome]["flagged"] and len(repeat):
        again = repeat.set_index("exposure")["mip"].reindex(names).to_numpy()
        bars.append(
            Points(again, rows, INK, shape="diamond", hollow=True, name="Without the flagged variants")
        )
    effects = [
        marks.upright(0),
        Segments((numbers(shown, "mace_low"), numbers(shown, "mace_high")), rows, INK),
        Points(numbers(shown, "mace"), rows, INK, size=6),
    ]
    left = Axis("Marginal inclusion probability (MIP)", 0, 1.02)
    panels = [
        Panel(left, rows_axis(names), bars, beside=[probability(value) for value in mip], striped=True),
        Panel(Axis("Model-averaged effect (MACE)"), rows_axis(names, False), effects, striped=True),
    ]
    return Chart(
        f"Exposures ranked for {outcome}{_without(unflagged)}{out_of(len(shown), len(ranked))}",
        "The MIP is the probability that an exposure is causal. The MACE, with its 95% interval, is shrunk "
        "toward 0, so it shows direction and relative size.",
        [panels],
        [ROW_HEIGHT * (len(shown) + 0.2)],
        FULL_WIDTH,
        (3, 2),
    )


def models(result: "Result", outcome: str | None = None, *, top: int = 12, unflagged: bool = False) -> Chart:
    """The best models: the exposures of each, the signs of their effects, and its posterior probability.

    Args:
        top: How many models to show.
        unflagged: Whether to show the analysis without the flagged variants.
    """
    ranked, best = (_of_fit(result, name, outcome, unflagged) for name in ("exposures", "models"))
    best, known = leading(best, top), set(ranked["exposure"])
    cells = [
        (row, name, float(effect))
        for row, (members, effects) in enumerate(zip(best["exposures"], best["effects"], strict=True))
        for name, effect in zip(split_names(members, known), effects.strip("[]").split(","), strict=False)
    ]
    used = {name for _, name, _ in cells}
    names = [name for name in ranked["exposure"].tolist() if name in used]
    y, x, effect = np.array([(row, names.index(name), value) for row, name, value in cells]).reshape(-1, 3).T
    members = [
        Segments(np.arange(len(names)), ([-1], [len(best)]), PALE, width=0.6),
        Points(x[effect >= 0], y[effect >= 0], RED, shape="up", size=9, name="Raises the outcome"),
        Points(x[effect < 0], y[effect < 0], BLUE, shape="down", size=9, name="Lowers it"),
    ]
    weight, label = numbers(best, "posterior"), "Posterior probability"
    beside = [f"{value:.2g}" for value in weight]
    if np.isnan(weight).any():
        weight, label, beside = numbers(best, "log_bf"), "Log Bayes factor", []
    rows = np.arange(len(best))
    titles = [f"Model {row + 1}{' (empty)' * (size == 0)}" for row, size in enumerate(best["size"])]
    across = Axis("", -0.6, max(len(names), 1) - 0.4, list(enumerate(names)), turned=True)
    bars = [Boxes((0 * weight, weight), (rows - 0.33, rows + 0.33), marks.SLATE)]
    panels = [
        Panel(across, rows_axis(titles), members, striped=True),
        Panel(Axis(label, min(0, weight.min())), rows_axis(titles, False), bars, beside=beside, striped=True),
    ]
    return Chart(
        f"The best models of {first(best, 'outcome')}{_without(unflagged)}",
        "Each row is one combination of exposures. Those that take each other's place from row to row are "
        "ones that the data cannot tell apart.",
        [panels],
        [ROW_HEIGHT * (len(best) + 0.2)],
        FULL_WIDTH,
        (max(len(names), 8), 8),
    )


def split_names(text: str, known: Set[str]) -> Iterator[str]:
    """Undoes a join by commas, of names that may hold commas, as 1,5-anhydroglucitol does."""
    parts = text.split(",")
    while parts:
        length = next((n for n in range(len(parts), 0, -1) if ",".join(parts[:n]) in known), 0)
        if not length:
            return
        yield ",".join(parts[:length])
        del parts[:length]


def diagnostics(result: "Result", outcome: str | None = None, *, model: int = 1) -> Chart:
    """Each variant's observed effect on the outcome against the predicted one, coloured by q and Cook's distance.

    Args:
        model: The rank of a leading model.
    """
    own = choose(result.diagnostics, outcome=outcome)
    require(model in set(own["model"]), f"model must be from 1 to {own['model'].max()}, not {model}.")
    own, variants = rows_of(own, model=model), rows_like(result.variants, own, "outcome")
    ids = own["variant"].tolist()
    genes = variants["gene"].tolist() if "gene" in variants else [None] * len(ids)
    names = [
        f"{gene} ({name})" if isinstance(gene, str) else name for name, gene in zip(ids, genes, strict=True)
    ]
    x, y, flagged = numbers(own, "predicted"), numbers(own, "observed"), variants["flagged"].to_numpy(bool)
    panels = []
    for column, limit_column, title, label in (
        ("q", "q_limit", "Outliers", "q"),
        ("cooks_distance", "cooks_limit", "Influential variants", "Cook's distance"),
    ):
        values, limit = np.nan_to_num(numbers(own, column), posinf=1e9), numbers(own, limit_column)[0]
        order = np.argsort(values)
        named = [at for at in order[::-1][:_LABELLED_VARIANTS] if values[at] > limit]
        tips = [f"{names[at]}: {label} {values[at]:.3g}" for at in order]
        drawn: list[Mark] = [
            Line([x.min(), x.max()], [x.min(), x.max()], marks.GREY, width=1, dash=marks.DASHED)
        ]
        if flagged.any():
            drawn.append(Points(x[flagged], y[flagged], INK, size=14, hollow=True, name="Flagged"))
        drawn.append(Points(x[order], y[order], shades=values[order], tips=tips))
        drawn.append(Labels(x[named], y[named], texts=[names[at] for at in named]))
        # One extreme variant would otherwise wash out the others that are past the limit.
        most = np.clip(values.max(), limit, 2 * limit) if limit > 0 else 1
        axes = Axis("Predicted effect on the outcome / its SE"), Axis("Observed effect / its SE")
        title += f": {label} above {limit:.3g}" if limit > 0 else ""
        panels.append(Panel(*axes, drawn, title, ColourScale(label, 0, most)))
    members = rows_like(result.models, own, "outcome")["exposures"].iloc[model - 1]
    members = joined(split_names(members, set(result.design["exposure"])), 4) or "no exposure"
    return Chart(
        f"Fit of {'the best model' if model == 1 else f'model {model}'} of {first(own, 'outcome')}: {members}",
        "Each point is a variant. An outlier lies far from the dashed line, and an influential variant moves the "
        "fit. Those past the limit are named, and one that is so in every leading model is flagged.",
        [panels],
        [300],
        FULL_WIDTH,
    )


def correlations(result: "Result", outcome: str | None = None, *, top: int = 250) -> Chart:
    """The correlations between the exposures' genetic effects, with similar exposures together.

    Args:
        top: How many of the leading exposures to show.
    """
    ranked = choose(result.exposures, outcome=outcome)
    pairs = rows_like(result.correlations, ranked, "outcome")
    shown = leading(
        ranked[ranked["exposure"].isin({*pairs["exposure"].unique(), *pairs["other"].unique()})], top
    )
    require_data(len(shown) > 1, "Correlations need at least two exposures.")
    names = pd.Index(shown["exposure"])
    rows, columns = (names.get_indexer(pd.Index(pairs[side])) for side in ("exposure", "other"))
    both, matrix = (rows >= 0) & (columns >= 0), np.eye(len(names))
    matrix[rows[both], columns[both]] = matrix[columns[both], rows[both]] = numbers(pairs, "r")[both]
    order = _chain(np.nan_to_num(np.abs(matrix)))
    # In order of MIP, so that the leaders keep their labels when not all fit.
    ticks = list(zip(np.argsort(order).tolist(), names, strict=True))
    ticks = ticks if len(ticks) <= _MAX_NAMED else ticks[:12]
    edges = -0.5, len(names) - 0.5
    panel = Panel(
        Axis("", *edges, ticks, turned=True),
        Axis("", *edges[::-1], ticks),
        [marks.Cells(edges, edges, shades=matrix[np.ix_(order, order)])],
        colours=ColourScale("Correlation", -1, 1, marks.DIVERGING),
    )
    side = float(np.clip(14 * len(names), 260, 640))
    return Chart(
        f"Correlation between the exposures{out_of(len(shown), len(ranked))}",
        "Of their effects across the variants. Exposures in one dark block share their evidence. Where not every "
        "name fits, those with the higher MIPs are given.",
        [[panel]],
        [side],
        side + 120 + max(text_width(shorten(name)) for _, name in ticks),
    )


def _chain(likeness: Floats) -> list[int]:
    """From the first exposure, each is followed by the one that is most like the last few."""
    order, pull = [0], np.zeros(len(likeness))
    while len(order) < len(likeness):
        pull = 0.7 * pull + likeness[order[-1]]
        pull[order[-1]] = -np.inf
        order.append(int(pull.argmax()))
    return order


def sensitivity(result: "Result", outcome: str | None = None, *, top: int = 6) -> Chart:
    """The leading exposures' inclusion probabilities as the prior is varied.

    Args:
        top: How many exposures to show.
    """
    require_data(
        "sensitivity" in result.tables, "The prior was not varied. Run bma without --skip sensitivity."
    )
    ranked = choose(result.exposures, outcome=outcome)
    names = leading(ranked, top)["exposure"].tolist()
    own, panels = rows_like(result.sensitivity, ranked, "outcome"), []
    own = own[own["exposure"].isin(names)].sort_values("value")
    value, mip = numbers(own, "value"), numbers(own, "mip")
    parameters, exposures = own["parameter"].to_numpy(), own["exposure"].to_numpy()
    for parameter, label in (("prior_prob", "Prior probability"), ("prior_variance", "Prior variance")):
        drawn: list[Mark] = [marks.upright(result.run["settings"][parameter])]
        for number, name in enumerate(names):
            at, (colour, shape, dash) = (parameters == parameter) & (exposures == name), marks.style(number)
            # The later ones are smaller, so that all show where they coincide.
            drawn += [
                Line(value[at], mip[at], colour, dash=dash),
                Points(value[at], mip[at], colour, shape=shape, size=max(12 - 1.5 * number, 6), name=name),
            ]
        panels.append(Panel(Axis(label, 0), Axis("MIP", -0.04, 1.05), drawn))
    return Chart(
        f"Sensitivity to the prior, for {first(ranked, 'outcome')}",
        "A ranking that holds from left to right does not rest on the prior. The upright line is the setting used.",
        [panels],
        [220],
        FULL_WIDTH,
    )


def _of_fit(result: "Result", name: str, outcome: str | None, unflagged: bool) -> pd.DataFrame:
    own = choose(result.tables[name], outcome=outcome)
    if unflagged:
        own = rows_like(result.tables[f"{name}_unflagged"], own, "outcome")
        require_data(len(own), "Too few variants were left to repeat the analysis without the flagged ones.")
    return own


def _without(unflagged: bool) -> str:
    return ", without the flagged variants" * unflagged
