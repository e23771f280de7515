"""The plots of fine-mapping and colocalisation."""

import numpy as np
import polars as pl

from omicmr.report.plots.canvas import Into, Plot, dots, name_points, name_rows, rows_height
from omicmr.report.plots.style import BLUE, PALE, RED, SKY, style
from omicmr.report.plots.tracks import association_axis, label_places, neg_log10_p, with_places
from omicmr.report.run import Run
from omicmr.report.select import choose, leading, numbers, out_of, require_data
from omicmr.report.wording import method_name, probability, shorten

_HYPOTHESES = (
    ("pp4", RED, "One shared variant"),
    ("pp3", BLUE, "Two distinct variants"),
    ("pp1", SKY, "Exposure only"),
    ("pp2", "#f3d48b", "Outcome only"),
    ("pp0", PALE, "Neither"),
)


def pips(run: Run, exposure: str | None = None, *, into: Into = None) -> Plot:
    """One trait's associations above its variants' probabilities of being causal, with the credible sets."""
    variants = choose(run.scan("variants"), exposure=exposure)
    x, sets = numbers(with_places(variants, variants), "x"), numbers(variants, "credible_set")
    strengths, pip = neg_log10_p(numbers(variants, "z")), numbers(variants, "pip")
    caption = (
        f"Each credible set holds a causal variant with a probability of at least {run.settings['coverage']:g}. "
        "The legend gives its size, and its likeliest variant is named."
    )
    plot = Plot(into, f"Fine-mapping of {shorten(variants['exposure'][0])}", caption, [1.1, 1.2], sharex=True)
    (above,), (below,) = plot.panels
    members = {int(number): np.flatnonzero(sets == number) for number in np.unique(sets[~np.isnan(sets)])}
    for axes, y in ((above, strengths), (below, pip)):
        dots(axes, x[np.isnan(sets)], y[np.isnan(sets)], PALE, 2.8)
        for number, own in members.items():
            colour, marker, _ = style(number - 1)
            dots(axes, x[own], y[own], colour, marker=marker, label=f"Credible set {number} ({len(own):,})")
    leads = [own[pip[own].argmax()] for own in members.values()]
    name_points(below, x[leads], pip[leads], variants["variant"].gather(leads).to_list())
    association_axis(above, strengths)
    below.set(ylabel="Probability of being causal", ylim=(-0.03, 1.12))
    label_places(below, variants, "order of probability")
    return plot.finish()


def coloc(
    run: Run, outcome: str | None = None, method: str | None = None, *, top: int = 20, into: Into = None
) -> Plot:
    """The five posterior probabilities of colocalisation, for the exposures likeliest to share a variant.

    Args:
        top: How many exposures, or pairs of signals, to show.
    """
    tested = run.scan("coloc").drop_nulls("pp4") if run.has("coloc") else pl.LazyFrame()
    require_data(
        len(tested.head(1).collect()), "No colocalisation was computed. See the status column of coloc."
    )
    own = choose(tested, outcome=outcome, method=method).sort("pp4", descending=True, maintain_order=True)
    shown = leading(own, top)
    names = shown["exposure"].to_list()
    if len(set(names)) < len(names):
        hits = shown.select(pl.col("exposure_hit", "outcome_hit").cast(pl.String).fill_null("none")).rows()
        names = [f"{shorten(name, 18)}: {x} / {y}" for name, (x, y) in zip(names, hits, strict=True)]
    title = f"Colocalisation with {shorten(own['outcome'][0])}, by {method_name(own['method'][0])}"
    caption = (
        "Each bar divides the probability among five accounts of the region's causal variants, and the figure is "
        "pp4. A gene that shares its variant with a causal neighbour also has a high pp4."
    )
    plot = Plot(into, title + out_of(len(shown), len(own)), caption, [rows_height(len(shown))])
    start = np.zeros(len(shown))
    for column, colour, name in _HYPOTHESES:
        share = numbers(shown, column)
        plot.axes.barh(np.arange(len(shown)), share, 0.76, start, color=colour, label=f"{name} ({column})")
        start = start + share
    name_rows(plot.axes, names, [probability(value) for value in shown["pp4"]], most=56)
    plot.axes.set(xlabel="Posterior probability", xlim=(0, 1))
    return plot.finish()
