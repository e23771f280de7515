"""Plots as SVG to stand in a page."""

import io
import re
import threading
import warnings
from collections.abc import Callable, Iterable
from typing import NamedTuple

from markupsafe import Markup

from omicmr.report.findings.base import Gallery
from omicmr.report.plots.canvas import Plot
from omicmr.report.plots.style import HALF_WIDTH
from omicmr.report.select import NothingToPlot

# Text stays text, so that a reader can search and edit it. The fixed salt makes the same run give the same page.
_SVG_SETTINGS = {"svg.fonttype": "none", "svg.hashsalt": "omicmr"}
# matplotlib reads these settings only from rcParams, which are swapped while a report is drawn.
_ONE_AT_A_TIME = threading.Lock()
_NO_METADATA = dict.fromkeys(("Creator", "Date", "Format", "Type"))


class Picture(NamedTuple):
    title: str
    caption: str
    svg: Markup
    is_half: bool


def draw_galleries(galleries: Iterable[Gallery]) -> list[tuple[str, list[Picture]]]:
    """Each subject with those of its plots for which the run has data."""
    galleries = list(galleries)
    if not galleries:
        return []
    import matplotlib.style

    with _ONE_AT_A_TIME, matplotlib.style.context(["default", _SVG_SETTINGS]), warnings.catch_warnings():
        # The browser has fonts for the scripts that matplotlib's lacks.
        warnings.filterwarnings("ignore", "Glyph .* missing from|Matplotlib currently does not support")
        drawn = [(subject, [*filter(None, map(_picture, plots))]) for subject, plots in galleries]
    return [(subject, pictures) for subject, pictures in drawn if pictures]


def _picture(make: Callable[[], Plot]) -> Picture | None:
    try:
        plot = make()
    except NothingToPlot:
        return None
    figure, file = plot.figure, io.StringIO()
    plot.heading.set(visible=False, in_layout=False)
    # Laying it out here spares the trial drawing that savefig would make.
    if engine := figure.get_layout_engine():
        engine.execute(figure)
        figure.set_layout_engine(None)
    figure.savefig(file, format="svg", dpi=250, metadata=_NO_METADATA)
    svg = file.getvalue()
    # The groups of every picture have the same ids, which nothing refers to.
    svg = re.sub(r'<g id="[^"]*"', "<g", svg[svg.index("<svg") :])
    return Picture(plot.title, plot.caption, Markup(re.sub(r">\n\s*<", "><", svg)), plot.width <= HALF_WIDTH)
