"""The parts that need matplotlib to be defined. Importing this module imports it."""

import io
from collections.abc import Sequence

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.backend_bases import RendererBase
from matplotlib.collections import PathCollection
from matplotlib.figure import Figure
from matplotlib.font_manager import FontProperties
from matplotlib.textpath import text_to_path

from omicmr.base.types import Floats
from omicmr.report.plots.style import INK, SLATE, SMALL_FONT

# Where a label may go, the best first: each direction from its point, at each distance in points.
_DIRECTIONS = np.tile([(1, 0), (-1, 0), (0, 1), (0, -1), (1, 1), (-1, 1), (1, -1), (-1, -1)], (3, 1))
_DISTANCES = np.repeat([4.0, 11.0, 20.0], 8)
# Only straight beside, above or below its point does a label need no line to it.
_PLAIN_PLACES = 4
_POINT_RADIUS = 2.0
_ALONG_A_LINE = np.linspace(0.3, 1, 4)


class NotebookFigure(Figure):
    """Shows itself in a notebook, where a plain figure does so only once pyplot has been used."""

    def _repr_png_(self) -> bytes:
        picture = io.BytesIO()
        self.savefig(picture, format="png")
        return picture.getvalue()


def text_width(text: str, size: float, bold: bool = False) -> float:
    """In points, in the font that will be used."""
    font = FontProperties(size=size, weight="bold" if bold else "normal")
    return float(text_to_path.get_text_width_height_descent(text, font, False)[0])


class Labels(Artist):
    """Names beside points, placed at each drawing, so that they suit the final size and limits.

    Each takes the place in the panel that is nearest, hides the fewest points and touches no other label. The
    first have the best places, and one that fits nowhere is left out.
    """

    zorder = -1

    def __init__(self, axes: Axes, x: Floats, y: Floats, texts: Sequence[str]) -> None:
        super().__init__()
        self._panel, self._points = axes, np.c_[x, y]
        self._halves = [np.array([text_width(text, SMALL_FONT) / 2 + 1, SMALL_FONT * 0.65]) for text in texts]
        leader = {"arrowstyle": "-", "color": SLATE, "linewidth": 0.35, "shrinkA": 0, "shrinkB": 1.5}
        self._labels = [
            axes.annotate(
                text,
                point,
                (0, 0),
                textcoords="offset points",
                arrowprops=leader,
                bbox={"visible": False, "pad": 0},
                ha="center",
                va="center",
                fontsize=SMALL_FONT,
                color=INK,
                zorder=6,
                in_layout=False,
            )
            for text, point in zip(texts, self._points.tolist(), strict=True)
        ]
        self.set_in_layout(False)

    def draw(self, renderer: RendererBase) -> None:
        axes, scale = self._panel, 1 / np.asarray(renderer.points_to_pixels(1))
        dots = [each.get_offsets() for each in axes.collections if isinstance(each, PathCollection)]
        crowd = axes.transData.transform(np.vstack([np.empty((0, 2)), *map(np.asarray, dots)])) * scale
        low, high = axes.bbox.get_points() * scale
        points = axes.transData.transform(self._points) * scale
        # Centres and half sizes. A label never hides a point that has one.
        taken = np.c_[points, np.full(points.shape, _POINT_RADIUS)]
        for label, point, half in zip(self._labels, points, self._halves, strict=True):
            offsets = _DIRECTIONS * (half + (_DISTANCES / np.hypot(*_DIRECTIONS.T))[:, None])
            middles = point + offsets
            free = ((middles - half >= low) & (middles + half <= high)).all(1)
            free &= ~(np.abs(middles[:, None] - taken[:, :2]) < half + taken[:, 2:]).all(2).any(1)
            # Nor does a line to one label cross another.
            lines = point + (offsets - _DIRECTIONS * half)[:, None] * _ALONG_A_LINE[:, None]
            boxes = taken[len(points) :]
            free &= ~(np.abs(lines[:, :, None] - boxes[:, :2]) < boxes[:, 2:]).all(3).any((1, 2))
            label.set_visible(bool(free.any()))
            if not free.any():
                continue
            near = crowd[(np.abs(crowd - point) < 2 * half + _DISTANCES[-1] + _POINT_RADIUS).all(1)]
            hidden = (np.abs(middles[:, None] - near) < half + _POINT_RADIUS).all(2).sum(1)
            best = int(np.where(free, _DISTANCES + 11 * np.minimum(hidden, 8), np.inf).argmin())
            taken = np.vstack(
                [taken, [*middles[best], *half], np.c_[lines[best], np.ones(lines[best].shape)]]
            )
            label.set_position(offsets[best])
            if label.arrow_patch:
                label.arrow_patch.set_visible(best >= _PLAIN_PLACES)
