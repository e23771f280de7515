"""Reads back what a report or a figure really shows."""

import json
from collections import Counter
from html.parser import HTMLParser
from itertools import combinations

import numpy as np
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.collections import PathCollection
from matplotlib.text import Text


class Page(HTMLParser):
    """A report's tags, addresses, data and the text of each section."""

    def __init__(self, folder):
        super().__init__()
        self.tags, self.addresses, self.text, self.place = Counter(), [], {}, "head"
        self.feed((folder / "report.html").read_text("utf-8"))
        self.tables = {table["name"]: table for table in json.loads(self.text["data"])}

    def handle_starttag(self, tag, attrs):
        attrs = dict(attrs)
        self.tags[tag] += 1
        self.addresses += [attrs[name] for name in ("src", "href") if name in attrs]
        if tag in ("section", "script"):
            self.place = attrs.get("id", tag)

    def handle_data(self, data):
        self.text[self.place] = self.text.get(self.place, "") + data


def points_of(axes):
    points = np.vstack(
        [each.get_offsets().filled(np.nan) for each in axes.collections if isinstance(each, PathCollection)]
    )
    return points[~np.isnan(points).any(1)]


def drawn_texts(figure, monkeypatch):
    """The texts that a drawing really shows, with their boxes."""
    canvas, drawn, draw = FigureCanvasAgg(figure), {}, Text.draw

    def record(text, renderer):
        draw(text, renderer)
        if text.get_visible() and text.get_text().strip():
            drawn[text] = Text.get_window_extent(text, renderer)

    with monkeypatch.context() as patch:
        patch.setattr(Text, "draw", record)
        canvas.draw()
    return [(text.get_text(), box) for text, box in drawn.items()]


def faults(figure, monkeypatch):
    """Texts that leave the figure or overlap. A pixel is forgiven, as boxes are larger than letters."""
    texts, frame = drawn_texts(figure, monkeypatch), figure.bbox.padded(1)
    cut = [text for text, box in texts if not (frame.contains(*box.min) and frame.contains(*box.max))]
    return cut + [
        (a, b) for (a, one), (b, other) in combinations(texts, 2) if one.padded(-1).overlaps(other.padded(-1))
    ]
