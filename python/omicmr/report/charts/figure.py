"""Draws a chart with matplotlib. It uses neither pyplot nor rcParams, so a program's own plots are unaffected."""

import io
from dataclasses import replace
from typing import Any

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.collections import LineCollection, PolyCollection
from matplotlib.colors import LinearSegmentedColormap, Normalize
from matplotlib.figure import Figure, SubFigure
from matplotlib.text import Text

from omicmr.report.charts import layout, marks
from omicmr.report.charts.layout import Frame
from omicmr.report.charts.marks import FAINT, INK, SLATE, Chart, Dash, Mark
from omicmr.report.charts.scales import TRANSFORMS, floats
from omicmr.report.wording import shorten

# Points to a pixel of the layout.
_POINTS = 0.72
# matplotlib's own font is wider than the Helvetica that the layout measures.
_FONT, _SMALL_FONT = (size * _POINTS * 0.9 for size in (layout.FONT, layout.SMALL_FONT))
_TITLE_ROOM = 26
_MARKERS = {
    "circle": ("o", 1),
    "square": ("s", 0.85),
    "up": ("^", 1.1),
    "down": ("v", 1.1),
    "diamond": ("D", 0.88),
}
# More points than this are one picture in a PDF or an SVG, which keeps the file small.
_MAX_VECTOR_POINTS = 5_000


class _NotebookFigure(Figure):
    """Shows itself in a notebook, where a plain figure does so only once pyplot has been used."""

    def _repr_png_(self) -> bytes:
        picture = io.BytesIO()
        self.savefig(picture, format="png")
        return picture.getvalue()


def to_figure(chart: Chart, into: Figure | SubFigure | None = None) -> Figure:
    """Draws in a new figure, or fills `into`. Returns the whole figure."""
    if into is not None:
        chart = _fitted(chart, *floats(into.bbox.size) / into.dpi * 72 / _POINTS)
    arranged = layout.arrange(chart)
    if into is None:
        inches = floats([chart.width, arranged.height + _TITLE_ROOM]) * _POINTS / 72
        into = _NotebookFigure(tuple(inches), dpi=120, layout="constrained")
    columns = max(map(len, chart.rows))
    grid = into.add_gridspec(
        len(chart.rows), columns, height_ratios=chart.heights, width_ratios=chart.shares or None
    )
    handles: dict[int, Artist] = {}
    for row, frames in enumerate(arranged.frames):
        for column, frame in enumerate(frames):
            handles |= _draw_panel(into.add_subplot(grid[row, column]), frame)
    if arranged.legend:
        entries = [mark for mark, _, _ in arranged.legend]
        lines = len({y for _, _, y in arranged.legend})
        into.legend(
            [handles[id(mark)] for mark in entries],
            [layout.legend_text(mark) for mark in entries],
            loc="outside lower center",
            ncols=len(entries) if lines == 1 else max(1, len(entries) // lines),
            frameon=False,
            fontsize=_FONT,
            handletextpad=0.4,
            columnspacing=1.2,
        )
    into.suptitle(shorten(chart.title, int(chart.width / 7)), fontsize=_FONT * 1.1, fontweight="bold")
    # A name with dollar signs or backslashes is no formula.
    for text in into.findobj(Text):
        text.set(parse_math=False, usetex=False)
    whole = into.get_figure(root=True)
    assert isinstance(whole, Figure)
    return whole


def _fitted(chart: Chart, width: float, height: float) -> Chart:
    chart = replace(chart, width=width)
    room = layout.arrange(chart).height + _TITLE_ROOM - sum(chart.heights)
    stretch = max(height - room, 40) / sum(chart.heights)
    return replace(chart, heights=[own * stretch for own in chart.heights])


def _draw_panel(axes: Axes, frame: Frame) -> dict[int, Artist]:
    """Returns what was drawn for each mark, by its id."""
    panel, shading = frame.panel, None
    _draw_axes(axes, frame)
    for low, high in layout.stripes(frame):
        axes.axhspan(low, high, color=FAINT, linewidth=0, zorder=0)
    if scale := panel.colours:
        colours = LinearSegmentedColormap.from_list("", list(scale.stops)).with_extremes(bad=marks.GREY)
        shading = ScalarMappable(Normalize(scale.low, scale.high), colours)
        bar = axes.figure.colorbar(shading, ax=axes, aspect=26, pad=0.02, shrink=min(1, 260 / frame.height))
        bar.set_label(scale.label, fontsize=_FONT)
        bar.ax.tick_params(labelsize=_FONT, length=0)
        bar.ax.spines[:].set_visible(False)
    drawn = {}
    for order, mark in enumerate(panel.marks):
        if artist := _draw_mark(axes, mark, shading):
            artist.set_zorder(1 + order / len(panel.marks))
            drawn[id(mark)] = artist
    for label in frame.labels:
        leader = {"arrowstyle": "-", "color": SLATE, "linewidth": 0.45, "shrinkA": 0, "shrinkB": 1}
        axes.annotate(
            label.text,
            (label.x, label.y),
            (label.dx * _POINTS, -label.dy * _POINTS),
            textcoords="offset points",
            arrowprops=leader if label.far else None,
            ha="center",
            va="center",
            fontsize=_SMALL_FONT,
            color=INK,
            bbox={"visible": False, "pad": 0},
        ).set_in_layout(False)
    return drawn


def _draw_axes(axes: Axes, frame: Frame) -> None:
    panel = frame.panel
    sides = (
        ("x", axes.xaxis, panel.x, frame.x, frame.x_ticks),
        ("y", axes.yaxis, panel.y, frame.y, frame.y_ticks),
    )
    for letter, side, axis, span, ticks in sides:
        if axis.scale != "linear":
            getattr(axes, f"set_{letter}scale")("function", functions=TRANSFORMS[axis.scale])
        # Plain numbers are left to matplotlib, so that they follow a change of the limits.
        if axis.ticks is not None or axis.scale != "linear":
            side.set_ticks([place for place, _ in ticks], [text for _, text in ticks])
        else:
            axes.locator_params(letter, nbins=len(ticks) + 1, steps=[1, 2, 5, 10])  # type: ignore[arg-type]
            axes.ticklabel_format(axis=letter, useOffset=False)  # type: ignore[arg-type]
        side.set_label_text(axis.label, fontsize=_FONT, color=INK)
        axes.set(**{f"{letter}lim": (span.low, span.high)})
    axes.tick_params(labelsize=_FONT, labelcolor=INK, color=SLATE, length=3, width=0.7, pad=2)
    axes.tick_params("x", labelbottom=panel.x.labelled, labelrotation=90 * panel.x.turned)
    axes.tick_params("y", labelleft=panel.y.labelled)
    axes.spines[["top", "right"]].set_visible(False)
    axes.spines[:].set(color=SLATE, linewidth=0.7)
    if panel.title:
        axes.set_title(panel.title, loc="left", fontsize=_FONT, fontweight="bold", color=INK)
    if panel.beside:
        right = axes.secondary_yaxis("right")
        right.set_ticks([place for place, _ in panel.y.ticks or ()], list(panel.beside))
        right.tick_params(length=0, labelsize=_FONT, labelcolor=SLATE)
        right.spines[:].set_visible(False)


def _line_style(mark: Mark, width: float, dash: Dash) -> dict[str, Any]:
    # matplotlib multiplies dashes by the line's width.
    pattern = (0, tuple(length / width for length in dash)) if dash else "-"
    return {"color": mark.colour, "linewidth": width * _POINTS, "linestyle": pattern}


def _draw_mark(axes: Axes, mark: Mark, shading: ScalarMappable | None) -> Artist | None:
    match mark:
        case marks.Points():
            return _draw_points(axes, mark, shading)
        case marks.Line():
            x, y = floats(mark.x), floats(mark.y)
            whole = ~np.isnan(x + y)
            return axes.plot(x[whole], y[whole], **_line_style(mark, mark.width, mark.dash))[0]
        case marks.Segments():
            lines = np.stack(layout.ends(mark), -1).swapaxes(0, 1)
            return axes.add_collection(
                LineCollection(list(lines), **_line_style(mark, mark.width, ())), False
            )
        case marks.Boxes():
            x, y = layout.ends(mark)
            boxes = np.stack([x[[0, 1, 1, 0]], y[[0, 0, 1, 1]]], -1).swapaxes(0, 1)
            return axes.add_collection(PolyCollection(list(boxes), facecolor=mark.colour, linewidth=0), False)
        case marks.Band():
            return axes.fill_between(floats(mark.x), *floats(mark.y), color=mark.colour, linewidth=0)
        case marks.Rule():
            draw, place = (axes.axvline, mark.x) if np.size(mark.x) else (axes.axhline, mark.y)
            return draw(floats(place).item(), **_line_style(mark, 1, mark.dash))
        case marks.Cells():
            assert shading
            (left, right), (top, bottom) = floats(mark.x), floats(mark.y)
            return axes.imshow(
                mark.shades,
                shading.cmap,
                Normalize(*shading.get_clim()),
                aspect="auto",
                origin="upper",
                interpolation="nearest",
                extent=(left, right, bottom, top),
            )
    return None


def _draw_points(axes: Axes, mark: marks.Points, shading: ScalarMappable | None) -> Artist:
    marker, size = _MARKERS[mark.shape]
    paint: dict[str, Any] = {"color": mark.colour, "linewidths": 0}
    if mark.hollow:
        paint = {"facecolors": "white", "edgecolors": mark.colour, "linewidths": 1.3 * _POINTS}
    elif mark.shades is not None and shading:
        paint = {"color": shading.to_rgba(mark.shades), "edgecolors": SLATE, "linewidths": 0.5 * _POINTS}
    return axes.scatter(
        floats(mark.x),
        floats(mark.y),
        (mark.size * size * _POINTS) ** 2,
        marker=marker,
        rasterized=np.size(mark.x) > _MAX_VECTOR_POINTS,
        **paint,
    )
