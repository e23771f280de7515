"""Draws a chart as SVG, which spares the report the time that matplotlib takes to import and to draw."""

import base64
import struct
import zlib
from collections.abc import Iterator, Sequence
from html import escape

import numpy as np
from numpy.typing import NDArray

from omicmr.base.types import Floats
from omicmr.report.charts import layout, marks
from omicmr.report.charts.layout import FONT, LABEL_ROOM, SMALL_FONT, TICK_ROOM, Frame
from omicmr.report.charts.marks import FAINT, GREY, INK, SLATE, Chart, ColourScale, Dash, Mark, Points
from omicmr.report.charts.scales import Span, floats, round_ticks
from omicmr.report.wording import printable

# Of more points than this, only one is drawn in each pixel, and none has a tip.
MAX_SINGLE_POINTS = 600
# The corners of each shape, for a size of 2.
_CORNERS = {
    "square": ((-0.85, -0.85), (0.85, -0.85), (0.85, 0.85), (-0.85, 0.85)),
    "up": ((0, -1.2), (1.15, 0.85), (-1.15, 0.85)),
    "down": ((0, 1.2), (1.15, -0.85), (-1.15, -0.85)),
    "diamond": ((0, -1.25), (1.25, 0), (0, 1.25), (-1.25, 0)),
}


def to_svg(chart: Chart) -> str:
    arranged = layout.arrange(chart)
    parts = [part for row in arranged.frames for frame in row for part in _panel(frame)]
    for mark, x, y in arranged.legend:
        parts += [_key(mark, x, y), _text(x + layout.LEGEND_KEY - 3, y, layout.legend_text(mark), "start")]
    width, height = f"{chart.width:.0f}", f"{arranged.height:.0f}"
    return (
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{width}" height="{height}" viewBox="0 0 {width} {height}" '
        f'role="img" aria-label="{_escape(chart.title)}" font-family="Helvetica, Arial, sans-serif" '
        f'font-size="{FONT}" fill="{INK}">{"".join(parts)}</svg>'
    )


def _escape(text: str) -> str:
    return escape(printable(text))


def _text(x: float, y: float, text: str, anchor: str = "middle", more: str = "", turned: bool = False) -> str:
    """`y` is the middle of the letters' height."""
    place = (
        f'transform="translate({x:.1f} {y:.1f}) rotate(-90)" y="4"'
        if turned
        else f'x="{x:.1f}" y="{y + 4:.1f}"'
    )
    return f'<text {place} text-anchor="{anchor}"{more}>{_escape(text)}</text>'


def _stroke(path: str, colour: str, width: float = 1, dash: Dash = ()) -> str:
    dashes = f' stroke-dasharray="{" ".join(map(str, dash))}"' if dash else ""
    return f'<path d="{path}" fill="none" stroke="{colour}" stroke-width="{width}"{dashes}/>'


def _fill(path: str, colour: str) -> str:
    return f'<path d="{path}" fill="{colour}"/>'


def _box(x0: float, x1: float, y0: float, y1: float) -> str:
    return f"M{x0:.1f} {y0:.1f}H{x1:.1f}V{y1:.1f}H{x0:.1f}Z"


def _through(x: Floats, y: Floats) -> str:
    whole = ~np.isnan(x + y)
    places = "L".join(f"{a:.1f} {b:.1f}" for a, b in zip(x[whole].tolist(), y[whole].tolist(), strict=True))
    return places and f"M{places}"


def _panel(frame: Frame) -> Iterator[str]:
    panel, left, top = frame.panel, frame.left, frame.top
    right, bottom = left + frame.width, top + frame.height
    for edges in layout.stripes(frame):
        yield _fill(_box(left, right, *frame.down(edges)), FAINT)
    yield from _axes(frame)
    for mark in panel.marks:
        yield _mark(mark, frame)
    for label in frame.labels:
        x, y = float(frame.across(label.x)), float(frame.down(label.y))
        if label.far:
            reach = layout.text_width(label.text, SMALL_FONT) / 2
            dx, dy = label.dx - np.clip(label.dx, -reach, reach), label.dy - np.clip(label.dy, -6, 6)
            yield _stroke(f"M{x:.1f} {y:.1f}l{dx:.1f} {dy:.1f}", SLATE, 0.6)
        yield _text(x + label.dx, y + label.dy, label.text, more=f' font-size="{SMALL_FONT}"')
    if panel.title:
        yield _text(left, top - 12, panel.title, "start", ' font-weight="bold"')
    if panel.x.label:
        yield _text((left + right) / 2, bottom + frame.x_tick_room + 13, panel.x.label)
    if panel.y.label:
        yield _text(left - frame.y_tick_room - 13, (top + bottom) / 2, panel.y.label, turned=True)
    for (place, _), text in zip(panel.y.ticks or (), panel.beside, strict=False):
        yield _text(right + TICK_ROOM, float(frame.down(place)), text, "start", f' fill="{SLATE}"')
    if panel.colours:
        yield from _colour_bar(panel.colours, right + 10, top, min(frame.height, 260))


def _axes(frame: Frame) -> Iterator[str]:
    panel, left, bottom = frame.panel, frame.left, frame.top + frame.height
    xs = frame.across([place for place, _ in frame.x_ticks]).tolist()
    ys = frame.down([place for place, _ in frame.y_ticks]).tolist()
    path = f"M{left:.1f} {frame.top:.1f}V{bottom:.1f}h{frame.width:.1f}"
    path += "".join(f"M{x:.1f} {bottom:.1f}v4" for x in xs) + "".join(f"M{left:.1f} {y:.1f}h-4" for y in ys)
    yield _stroke(path, SLATE)
    for x, (_, text) in zip(xs, frame.x_ticks if panel.x.labelled else (), strict=False):
        if panel.x.turned:
            yield _text(x, bottom + TICK_ROOM, text, "end", turned=True)
        else:
            yield _text(x, bottom + TICK_ROOM + FONT / 2, text)
    for y, (_, text) in zip(ys, frame.y_ticks if panel.y.labelled else (), strict=False):
        yield _text(left - TICK_ROOM, y, text, "end")


def _mark(mark: Mark, frame: Frame) -> str:
    match mark:
        case Points():
            return _points(mark, frame)
        case marks.Line():
            return _stroke(
                _through(frame.across(mark.x), frame.down(mark.y)), mark.colour, mark.width, mark.dash
            )
        case marks.Segments() | marks.Boxes():
            x, y = layout.ends(mark)
            corners = np.vstack([frame.across(x), frame.down(y)]).T.tolist()
            if isinstance(mark, marks.Boxes):
                return _fill("".join(_box(*each) for each in corners), mark.colour)
            path = "".join(f"M{x0:.1f} {y0:.1f}L{x1:.1f} {y1:.1f}" for x0, x1, y0, y1 in corners)
            return _stroke(path, mark.colour, mark.width)
        case marks.Band():
            x, (low, high) = frame.across(mark.x), frame.down(mark.y)
            return _fill(_through(np.r_[x, x[::-1]], np.r_[low, high[::-1]]), mark.colour)
        case marks.Rule():
            path = "".join(f"M{x:.1f} {frame.top:.1f}v{frame.height:.1f}" for x in frame.across(mark.x))
            path += "".join(f"M{frame.left:.1f} {y:.1f}h{frame.width:.1f}" for y in frame.down(mark.y))
            return _stroke(path, mark.colour, 1, mark.dash)
        case marks.Cells():
            assert frame.panel.colours
            x, y = frame.across(mark.x), frame.down(mark.y)
            return _image(_shade(mark.shades, frame.panel.colours), x[0], y[0], x[1] - x[0], y[1] - y[0])
    return ""


def _points(mark: Points, frame: Frame) -> str:
    x, y = frame.across(mark.x), frame.down(mark.y)
    shown = np.flatnonzero(~np.isnan(x + y))
    if len(shown) > MAX_SINGLE_POINTS and mark.shades is None:
        pixels = np.unique(x[shown].round().astype(int) << 16 | y[shown].round().astype(int)).tolist()
        if mark.shape != "circle" or mark.hollow:
            outline = _outline(mark)
            return (
                f'<path d="{"".join(f"M{p >> 16} {p & 0xFFFF}{outline}" for p in pixels)}" {_paint(mark)}/>'
            )
        dots = _stroke("".join(f"M{p >> 16} {p & 0xFFFF}h0" for p in pixels), mark.colour, mark.size)
        return f'<g stroke-linecap="round">{dots}</g>'
    fills = [""] * len(x)
    if mark.shades is not None and frame.panel.colours:
        fills = [f' fill="#{bytes(rgb).hex()}"' for rgb in _shade(mark.shades, frame.panel.colours)]
    tips = [f"<title>{_escape(tip)}</title>" for tip in mark.tips] or [""] * len(x)
    outline, xs, ys = _outline(mark), x.tolist(), y.tolist()
    each = (f'<path d="M{xs[i]:.1f} {ys[i]:.1f}{outline}"{fills[i]}>{tips[i]}</path>' for i in shown.tolist())
    return f"<g {_paint(mark)}>{''.join(each)}</g>"


def _paint(mark: Points) -> str:
    if mark.hollow:
        return f'fill="#fff" stroke="{mark.colour}" stroke-width="1.3"'
    return f'fill="{mark.colour}"' + (
        f' stroke="{SLATE}" stroke-width="0.5"' if mark.shades is not None else ""
    )


def _outline(mark: Points) -> str:
    """Relative to the point's centre."""
    r = mark.size / 2
    if mark.shape == "circle":
        return f"m{-r} 0a{r} {r} 0 1 0 {2 * r} 0a{r} {r} 0 1 0 {-2 * r} 0"
    steps = np.diff(floats([(0, 0), *_CORNERS[mark.shape]]) * r, axis=0)
    return "m" + " ".join(f"{step:.1f}" for step in steps.ravel()) + "z"


def _key(mark: Mark, x: float, y: float) -> str:
    """The sample beside a name in the legend."""
    across = f"M{x:.1f} {y:.1f}h20"
    match mark:
        case Points():
            return f'<path d="M{x + 14:.1f} {y:.1f}{_outline(mark)}" {_paint(mark)}/>'
        case marks.Line():
            return _stroke(across, mark.colour, mark.width, mark.dash)
        case marks.Rule():
            return _stroke(across, mark.colour, 1, mark.dash)
        case marks.Segments():
            return _stroke(across, mark.colour, mark.width)
    return _fill(_box(x + 4, x + 20, y - 5, y + 5), mark.colour)


def _shade(values: Floats, scale: ColourScale) -> NDArray[np.uint8]:
    """Red, green and blue, on a new last axis."""
    stops = np.array([list(bytes.fromhex(stop[1:])) for stop in scale.stops])
    places = np.linspace(scale.low, scale.high, len(stops))
    shades = np.stack([np.interp(values, places, channel) for channel in stops.T], -1)
    return np.where(np.isnan(shades), list(bytes.fromhex(GREY[1:])), shades).round().astype(np.uint8)


def _colour_bar(scale: ColourScale, x: float, top: float, height: float) -> Iterator[str]:
    yield _image(_shade(np.linspace(scale.high, scale.low, 128)[:, None], scale), x, top, 10, height)
    span = Span(scale.low, scale.high, "linear")
    ticks = round_ticks(span, 5)
    for place, text in ticks:
        yield _text(x + 14, top + height * (1 - float(span.shares(place))), text, "start")
    widest = max(layout.text_width(text) for _, text in ticks)
    yield _text(x + widest + LABEL_ROOM + 5, top + height / 2, scale.label, turned=True)


def _image(pixels: NDArray[np.uint8], x: float, y: float, width: float, height: float) -> str:
    return (
        f'<image x="{x:.1f}" y="{y:.1f}" width="{width:.1f}" height="{height:.1f}" preserveAspectRatio="none" '
        f'style="image-rendering:pixelated" href="data:image/png;base64,{base64.b64encode(_png(pixels)).decode()}"/>'
    )


def _png(pixels: NDArray[np.uint8]) -> bytes:
    rows, columns, _ = pixels.shape
    # Each line starts with its filter, which is none.
    lines = np.pad(pixels.reshape(rows, -1), ((0, 0), (1, 0)))
    chunks: Sequence[bytes] = (
        b"IHDR" + struct.pack(">IIBBBBB", columns, rows, 8, 2, 0, 0, 0),
        b"IDAT" + zlib.compress(lines.tobytes(), 3),
        b"IEND",
    )
    framed = (struct.pack(">I", len(c) - 4) + c + struct.pack(">I", zlib.crc32(c)) for c in chunks)
    return b"\x89PNG\r\n\x1a\n" + b"".join(framed)
