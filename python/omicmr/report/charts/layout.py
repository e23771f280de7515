"""Where a chart's panels, ticks and labels go, in pixels from the top left. Both ways of drawing follow it."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from omicmr.base.types import Floats
from omicmr.report.charts.marks import Chart, Labels, Mark, Panel, Points, Rule
from omicmr.report.charts.scales import Span, Ticks, floats, round_ticks, span_of
from omicmr.report.wording import shorten

FONT, SMALL_FONT, LINE_HEIGHT = 12, 11, 13
TICK_ROOM, LABEL_ROOM, COLOUR_BAR_ROOM, LEGEND_ROW, LEGEND_KEY = 7, 20, 76, 19, 28
_GAP, _EDGE = 14, 8

# Of Helvetica, in ems. Other Latin letters are near enough to the default.
_WIDTHS = {
    **dict.fromkeys("fijlrtI .,:;'!|/()[]-", 0.29),
    **dict.fromkeys("ABCDEGHKNOPQRSUVXYw&", 0.72),
    **dict.fromkeys("FTZ", 0.61),
    **dict.fromkeys("mMW@%…", 0.9),
}
# Where a label may go, the best first: its direction from the point, at each of these distances.
_DIRECTIONS = np.array([(1, 0), (-1, 0), (0, -1), (0, 1), (1, -1), (-1, -1), (1, 1), (-1, 1)])
_DISTANCES = (8.0, 20.0, 36.0)
# Only straight beside, above or below its point does a label need no line to it.
_PLAIN_PLACES = 4


def text_width(text: str, size: float = FONT) -> float:
    return size * sum(_WIDTHS.get(letter, 0.56 if letter < "\u2e80" else 1.0) for letter in text)


class Placed(NamedTuple):
    """A label whose centre is `dx` and `dy` pixels from the point at `x` and `y`."""

    text: str
    x: float
    y: float
    dx: float
    dy: float
    far: bool


@dataclass
class Frame:
    """A panel's plotting area, and the room around it."""

    panel: Panel
    x: Span
    y: Span
    height: float
    y_ticks: Ticks
    x_ticks: Ticks = ()
    left: float = 0
    top: float = 0
    width: float = 0
    labels: list[Placed] = field(default_factory=list)

    def across(self, values: ArrayLike) -> Floats:
        return floats(self.left + self.width * self.x.shares(values).clip(0, 1))

    def down(self, values: ArrayLike) -> Floats:
        return floats(self.top + self.height * (1 - self.y.shares(values).clip(0, 1)))

    @property
    def y_tick_room(self) -> float:
        return TICK_ROOM + _widest(text for _, text in self.y_ticks) if self.panel.y.labelled else 0

    @property
    def x_tick_room(self) -> float:
        axis = self.panel.x
        if not axis.labelled:
            return 0
        return TICK_ROOM + (_widest(shorten(text) for _, text in axis.ticks or ()) if axis.turned else FONT)

    def room(self) -> tuple[float, float, float, float]:
        """To the left, to the right, above and below."""
        panel = self.panel
        beside = TICK_ROOM + _widest(iter(panel.beside)) if panel.beside else 0
        return (
            self.y_tick_room + LABEL_ROOM * bool(panel.y.label),
            beside + COLOUR_BAR_ROOM * bool(panel.colours),
            LABEL_ROOM * bool(panel.title),
            self.x_tick_room + LABEL_ROOM * bool(panel.x.label),
        )


class Layout(NamedTuple):
    """
    Attributes:
        legend: Each entry with the left end and the middle of its key.
    """

    frames: list[list[Frame]]
    legend: list[tuple[Mark, float, float]]
    height: float


def arrange(chart: Chart) -> Layout:
    frames = [[_frame(p, height) for p in row] for row, height in zip(chart.rows, chart.heights, strict=True)]
    columns = max(map(len, frames))
    room = np.zeros((len(frames), columns, 4))
    for number, row in enumerate(frames):
        room[number, : len(row)] = [frame.room() for frame in row]
    (left, right), (above, below) = room[..., :2].max(0).T, room[..., 2:].max(1).T
    shares = floats(chart.shares or [1] * columns)
    free = chart.width - _EDGE - (left + right + _GAP).sum()
    widths = max(free, 60 * columns) * shares / shares.sum()
    lefts = _EDGE + np.cumsum(left + widths + right + _GAP) - widths - right - _GAP
    bottom: float = _EDGE
    for number, row in enumerate(frames):
        for frame, start, width in zip(row, lefts, widths, strict=False):
            frame.left, frame.width, frame.top = start, width, bottom + above[number]
            frame.x_ticks = _x_ticks(frame)
            frame.labels = list(_place_labels(frame))
        bottom += above[number] + chart.heights[number] + below[number] + _GAP
    legend = list(_flow_legend(chart, bottom + 4))
    return Layout(frames, legend, legend[-1][2] + 12 if legend else bottom - 6)


def _widest(texts: Iterator[str]) -> float:
    return max(map(text_width, texts), default=0)


def _frame(panel: Panel, height: float) -> Frame:
    x, y = span_of(panel.x, [m.x for m in panel.marks]), span_of(panel.y, [m.y for m in panel.marks])
    ticks = round_ticks(y, max(3, int(height / 34))) if panel.y.ticks is None else panel.y.ticks
    return Frame(panel, x, y, height, _apart(ticks, y, height, turned=True))


def _x_ticks(frame: Frame) -> Ticks:
    axis = frame.panel.x
    ticks = round_ticks(frame.x, min(10, max(3, int(frame.width / 52)))) if axis.ticks is None else axis.ticks
    return _apart(ticks, frame.x, frame.width, axis.turned)


def _apart(ticks: Ticks, span: Span, length: float, turned: bool) -> Ticks:
    """The ticks whose labels overlap no earlier one's. `turned` labels lie across the axis."""
    kept, taken = [], np.zeros(int(length) + 2, bool)
    middles = span.shares([place for place, _ in ticks]) * length
    for (place, text), middle in zip(ticks, middles.tolist(), strict=True):
        reach = (FONT - 1 if turned else text_width(shorten(text)) + 4) / 2
        pixels = slice(max(0, int(middle - reach)), int(middle + reach))
        if not taken[pixels].any():
            taken[pixels] = True
            kept.append((place, shorten(text)))
    return kept


def _place_labels(frame: Frame) -> Iterator[Placed]:
    """Each takes the place in the panel that is nearest, hides the fewest points, and touches no other label."""
    marks = frame.panel.marks
    wanted = [mark for mark in marks if isinstance(mark, Labels) and len(mark.texts)]
    if not wanted:
        return
    xs, ys = (
        np.concatenate([np.empty(0), *(to(getattr(m, name)) for m in marks if isinstance(m, Points))])
        for to, name in ((frame.across, "x"), (frame.down, "y"))
    )
    rules = frame.down([y for m in marks if isinstance(m, Rule) for y in floats(m.y)])
    directions = np.tile(_DIRECTIONS, (len(_DISTANCES), 1))
    distances = np.repeat(_DISTANCES, len(_DIRECTIONS))
    corner, size = np.array([frame.left, frame.top]), np.array([frame.width, frame.height])
    # Centres and half sizes. A label never hides a point that has one.
    taken = np.vstack(
        [np.c_[frame.across(m.x), frame.down(m.y), np.full((len(m.texts), 2), 2.5)] for m in wanted]
    )
    for mark in wanted:
        for name, x, y in zip(mark.texts, floats(mark.x).tolist(), floats(mark.y).tolist(), strict=True):
            point, text = np.array([frame.across(x), frame.down(y)]), shorten(name, 26)
            half = np.array([text_width(text, SMALL_FONT) / 2 + 1, LINE_HEIGHT / 2])
            offsets = directions * (half + (distances / np.hypot(*directions.T))[:, None])
            middles = point + offsets
            free = ((middles - half >= corner - (0, 6)) & (middles + half <= corner + size)).all(1)
            free &= ~(np.abs(middles[:, None] - taken[:, :2]) < half + taken[:, 2:]).all(2).any(1)
            if not free.any():
                continue
            near = (np.abs(xs - point[0]) < 2 * half[0] + 40) & (np.abs(ys - point[1]) < 55)
            hidden = (np.abs(middles[:, None] - np.c_[xs[near], ys[near]]) < half + 2.5).all(2).sum(1)
            hidden += (np.abs(middles[:, 1:] - rules) < half[1] - 1).sum(1)
            best = np.where(free, distances + 20 * np.minimum(hidden, 8), np.inf).argmin()
            taken = np.vstack([taken, [*middles[best], *half]])
            yield Placed(text, x, y, offsets[best, 0], offsets[best, 1], bool(best >= _PLAIN_PLACES))


def _flow_legend(chart: Chart, top: float) -> Iterator[tuple[Mark, float, float]]:
    """In rows, each of which is centred."""
    rows: list[list[tuple[Mark, float]]] = [[]]
    for mark in chart.legend():
        width = LEGEND_KEY + text_width(legend_text(mark)) + _GAP
        if rows[-1] and _total(rows[-1]) + width > chart.width:
            rows.append([])
        rows[-1].append((mark, width))
    for number, row in enumerate(rows):
        left = (chart.width - _total(row) + _GAP) / 2
        for mark, width in row:
            yield mark, left, top + number * LEGEND_ROW
            left += width


def legend_text(mark: Mark) -> str:
    return shorten(mark.name or "", 56)


def _total(row: Sequence[tuple[Mark, float]]) -> float:
    return sum(width for _, width in row)


def ends(mark: Mark) -> tuple[Floats, Floats]:
    """The x and y of `Segments` or `Boxes`, each with a row for either end. Those with a gap are left out."""
    x, y = np.broadcast_arrays(np.atleast_2d(floats(mark.x)), np.atleast_2d(floats(mark.y)))
    whole = ~np.isnan(x + y).any(0)
    return x[:, whole], y[:, whole]


def stripes(frame: Frame) -> list[tuple[float, float]]:
    """The lower and upper edges of the tinted rows."""
    return [(row - 0.5, row + 0.5) for row, _ in (frame.panel.y.ticks or ())[1::2] if frame.panel.striped]
