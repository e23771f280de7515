"""Plots of one region: the associations in it, and the variants that a method picked out."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
import polars as pl

from omicmr.base.types import Floats
from omicmr.report.charts import marks
from omicmr.report.charts.marks import (
    FULL_WIDTH,
    GREY,
    INK,
    PALE,
    RED,
    Axis,
    Boxes,
    Chart,
    Labels,
    Mark,
    Panel,
    Points,
    Segments,
    rows_axis,
)
from omicmr.report.plots.forests import height_of
from omicmr.report.plots.select import choose, first, leading, numbers, out_of, require_data, rows_like
from omicmr.report.wording import method_name, probability

if TYPE_CHECKING:
    from omicmr.result import Result

# From the least r² of each band. They darken as it rises.
_LD_BANDS = ((0.2, "#9ecae1"), (0.4, "#6a8fd0"), (0.6, "#8a4fa8"), (0.8, "#7a0c3f"))
_HYPOTHESES = (
    ("pp4", RED, "One shared variant"),
    ("pp3", marks.BLUE, "Two distinct variants"),
    ("pp1", marks.SKY, "Exposure only"),
    ("pp2", "#f3d48b", "Outcome only"),
    ("pp0", PALE, "Neither"),
)
_LABELLED = 6
_HEIGHT = 150


def locus(result: "Result", exposure: str | None = None, outcome: str | None = None) -> Chart:
    """One exposure's region: both traits' associations, the instruments, and the tags or pleiotropic variants.

    Every variant's association is in the results of up to 25 pairs of traits. For a gene of a larger scan, run
    it again with `exposures=`.
    """
    main = next(result.tables[name] for name in ("estimates", "coloc") if len(result.tables.get(name, ())))
    pair = choose(main, exposure=exposure, outcome=outcome)
    variants, picked, tags, pleiotropy = (
        rows_like(result.tables.get(name, main[:0]), pair, "exposure", "outcome")
        for name in ("variants", "instruments", "tags", "pleiotropy")
    )
    exposure, outcome = first(pair, "exposure"), first(pair, "outcome")
    require_data(
        len(variants) or (len(picked) and _placed(picked)),
        f"The result lists no variants of {exposure}. See its status, or run it alone with --exposures.",
    )
    if len(pleiotropy) and not _placed(pleiotropy):
        order = {name: place for place, name in enumerate(variants["variant"], 1)}
        pleiotropy = pleiotropy.assign(place=pleiotropy["variant"].map(order))
    tracks, kind, names = [], "Instrument", picked["variant"].tolist() if len(picked) else []
    if "instruments" not in result.tables:
        kind, names = "Likeliest shared variant", pair["best_variant"].dropna().tolist()[:1]
    if len(variants):
        for side, trait in (("exposure", exposure), ("outcome", outcome)):
            tracks.append(
                _associations(variants, _neg_log10_p(numbers(variants, f"{side}_z")), names, kind, trait)
            )
    else:
        strengths = {exposure: numbers(picked, "marginal_beta") / numbers(picked, "marginal_se")}
        if "outcome_beta" in picked:
            strengths[outcome] = numbers(picked, "outcome_beta") / numbers(picked, "outcome_se")
        for trait, z in strengths.items():
            tracks.append(_stems(picked, _neg_log10_p(z), kind, f"{trait}, at the instruments"))
    heights = [_HEIGHT if len(variants) else 90] * len(tracks)
    if len(pleiotropy):
        title = "Variants that may act on the outcome directly"
        tracks.append(_stems(pleiotropy, numbers(pleiotropy, "probability"), "Possibly pleiotropic", title))
        heights.append(90)
    if len(tags):
        rug = Segments(_places(tags), ([0], [1]), marks.GREEN, width=1)
        tracks.append(Panel(Axis(), Axis("", 0, 1, []), [rug], f"Tags of the instruments ({len(tags):,})"))
        heights.append(22)
    region = [] if len(variants) else [numbers(pair, edge)[0] / 1e6 for edge in ("start", "end")]
    _align(tracks, variants if len(variants) else picked, region)
    return Chart(
        f"The region of {exposure}, for {outcome}",
        "A causal effect, or a shared variant, gives both traits their peaks at the same variants. r² is with the "
        "exposure's strongest variant."
        if len(variants)
        else "Run this exposure alone, with --exposures, to see every variant's association with both traits.",
        [[track] for track in tracks],
        heights,
        FULL_WIDTH,
    )


def _neg_log10_p(z: Floats) -> Floats:
    from omicmr.io.sumstats import significance

    columns = {"beta": z, "se": np.ones(len(z)), "neg_log10_p": np.full(len(z), np.nan)}
    return significance(pl.DataFrame(columns, nan_to_null=True)).to_numpy()


def _placed(variants: pd.DataFrame) -> bool:
    return bool(variants["pos"].notna().any())


def _places(variants: pd.DataFrame) -> Floats:
    """In Mb, or in order if an LD matrix came without positions."""
    if _placed(variants):
        return numbers(variants, "pos") / 1e6
    return numbers(variants, "place") if "place" in variants else np.arange(1.0, len(variants) + 1)


def _align(tracks: list[Panel], variants: pd.DataFrame, region: Sequence[float] = ()) -> None:
    """Gives the tracks one x axis, which spans `region` too, and is written under the last."""
    x = np.concatenate([np.ravel(np.asarray(mark.x, float)) for track in tracks for mark in track.marks])
    x = np.r_[x, region]
    room = 0.02 * (np.nanmax(x) - np.nanmin(x)) or 0.01
    chroms = variants["chrom"].dropna()
    label = f"Position{f' on chromosome {chroms.iloc[0]}' if len(chroms) else ''} (Mb)"
    for track in tracks:
        track.x = Axis("", np.nanmin(x) - room, np.nanmax(x) + room, labelled=track is tracks[-1])
    tracks[-1].x.label = label if _placed(variants) else "Variant, in the order of the input"


def _strength_axis(y: Floats) -> Axis:
    """With room for labels, and tall enough that noise does not look like a peak."""
    return Axis("−log₁₀ p", 0, 1.12 * float(np.nanmax(y, initial=6)))


def _associations(variants: pd.DataFrame, y: Floats, picked: list[str], kind: str, trait: str) -> Panel:
    x, r2, names = _places(variants), np.nan_to_num(numbers(variants, "r2")), variants["variant"].to_numpy()
    band = np.searchsorted([least for least, _ in _LD_BANDS], r2, "right")
    drawn: list[Mark] = [Points(x[band == 0], y[band == 0], PALE if band.any() else GREY, size=5)]
    for number, (least, colour) in enumerate(_LD_BANDS, 1):
        if (own := band == number).any():
            name = f"r² {least:g} to {least + 0.2:.1g}"
            drawn.append(Points(x[own], y[own], colour, size=6, name=name, tips=names[own].tolist()))
    own = np.flatnonzero(variants["variant"].isin(picked))
    if len(own):
        own = own[np.argsort(-y[own])]
        drawn.append(
            Points(
                x[own], y[own], INK, shape="diamond", size=8, hollow=True, name=kind, tips=names[own].tolist()
            )
        )
        drawn.append(Labels(x[own[:_LABELLED]], y[own[:_LABELLED]], texts=names[own[:_LABELLED]].tolist()))
    return Panel(Axis(), _strength_axis(y), drawn, trait)


def _stems(variants: pd.DataFrame, y: Floats, kind: str, title: str) -> Panel:
    x, names, named = _places(variants), variants["variant"].to_numpy(), np.argsort(-y)[:_LABELLED]
    points = Points(x, y, INK, shape="diamond", size=8, hollow=True, name=kind, tips=names.tolist())
    if "probability" in variants:
        points, named = (
            Points(x, y, RED, shape="square", name=kind, tips=names.tolist()),
            named[y[named] >= 0.3][:3],
        )
    drawn = [Segments(x, (0 * y, y), GREY), points, Labels(x[named], y[named], texts=names[named].tolist())]
    return Panel(
        Axis(), Axis("Probability", 0, 1.08) if "probability" in variants else _strength_axis(y), drawn, title
    )


def pips(result: "Result", exposure: str | None = None) -> Chart:
    """One trait's associations above its variants' probabilities of being causal, with the credible sets."""
    variants = choose(result.variants, exposure=exposure)
    x, names, sets = _places(variants), variants["variant"].to_numpy(), numbers(variants, "credible_set")
    strengths, pip, tracks = _neg_log10_p(numbers(variants, "z")), numbers(variants, "pip"), []
    for y, axis in (
        (strengths, _strength_axis(strengths)),
        (pip, Axis("Probability of being causal", -0.03, 1.08)),
    ):
        drawn: list[Mark] = [Points(x[np.isnan(sets)], y[np.isnan(sets)], PALE, size=5)]
        leads = []
        for number in np.unique(sets[~np.isnan(sets)]).astype(int).tolist():
            own, (colour, shape, _) = np.flatnonzero(sets == number), marks.style(number - 1)
            name = f"Credible set {number} ({len(own):,})"
            drawn.append(Points(x[own], y[own], colour, shape=shape, name=name, tips=names[own].tolist()))
            leads.append(own[pip[own].argmax()])
        if y is pip:
            drawn.append(Labels(x[leads], y[leads], texts=names[leads].tolist()))
        tracks.append(Panel(Axis(), axis, drawn))
    _align(tracks, variants)
    if not _placed(variants):
        tracks[-1].x.label = "Variant, in order of probability"
    coverage = result.run["settings"]["coverage"]
    return Chart(
        f"Fine-mapping of {first(variants, 'exposure')}",
        f"Each credible set holds a causal variant with a probability of at least {coverage:g}. The legend gives "
        "its size, and its likeliest variant is named.",
        [[track] for track in tracks],
        [_HEIGHT, _HEIGHT + 20],
        FULL_WIDTH,
    )


def coloc(result: "Result", outcome: str | None = None, method: str | None = None, *, top: int = 20) -> Chart:
    """The five posterior probabilities of colocalisation, for the exposures likeliest to share a variant.

    Args:
        top: How many exposures, or pairs of signals, to show.
    """
    tested = result.coloc[result.coloc["pp4"].notna()]
    require_data(len(tested), "No colocalisation was computed. See the status column of coloc.")
    own = choose(tested, outcome=outcome, method=method)
    shown = leading(own, top)
    names = shown["exposure"].tolist()
    if len(set(names)) < len(names):
        hits = shown[["exposure_hit", "outcome_hit"]].fillna("none").to_numpy()
        names = [f"{name}: {x} / {y}" for name, (x, y) in zip(names, hits, strict=True)]
    rows, start, bars = np.arange(len(shown)), np.zeros(len(shown)), []
    for column, colour, name in _HYPOTHESES:
        end = start + numbers(shown, column)
        bars.append(Boxes((start, end), (rows - 0.38, rows + 0.38), colour, name=f"{name} ({column})"))
        start = end
    beside = [probability(value) for value in shown["pp4"]]
    return Chart(
        f"Colocalisation with {first(own, 'outcome')}, by {method_name(first(own, 'method'))}"
        + out_of(len(shown), len(own)),
        "Each bar divides the probability among five accounts of the region's causal variants. The figure is pp4.",
        [[Panel(Axis("Posterior probability", 0, 1), rows_axis(names), bars, beside=beside)]],
        [height_of(len(shown))],
        FULL_WIDTH,
    )
