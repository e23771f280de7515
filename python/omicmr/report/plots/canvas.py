"""A figure of panels in the house style, and the marks that many plots share.

Nothing here uses pyplot or sets rcParams, so a program's own plots are unaffected. matplotlib is imported when
the first plot is made.
"""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from omicmr.base.types import Floats
from omicmr.report.plots.style import FAINT, FONT, FULL_WIDTH, INK, ROW_HEIGHT, SLATE, TITLE_FONT
from omicmr.report.wording import printable, shorten

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.cm import ScalarMappable
    from matplotlib.figure import Figure, SubFigure

Into: TypeAlias = "Figure | SubFigure | None"

# Above this, each doubling on a compressed axis takes the room of a quarter of it.
KNEE = 20.0
# More points than this are one picture in a PDF or an SVG, which keeps the file small.
_MAX_VECTOR_POINTS = 400
# In inches: for the title and the x axis, between rows of panels, and for a line of the legend.
_MARGINS, _BETWEEN_ROWS, _LEGEND_LINE = 0.62, 0.2, 0.15


class Plot:
    """
    Attributes:
        caption: How to read it, for the report.
        panels: The axes, by row and column.
    """

    def __init__(
        self,
        into: Into,
        title: str,
        caption: str,
        heights: Sequence[float],
        width: float = FULL_WIDTH,
        shares: Sequence[float] = (1,),
        **sharing: Any,
    ) -> None:
        """`heights` are those of the rows, in inches, and `shares` divide the width among the columns."""
        from omicmr.report.plots.artists import NotebookFigure

        self.title, self.caption, self.width, self._is_own = printable(title), caption, width, into is None
        size = width, sum(heights) + _MARGINS + _BETWEEN_ROWS * (len(heights) - 1)
        self._area = NotebookFigure(size, dpi=200, layout="constrained") if into is None else into
        self.panels: list[list[Axes]] = self._area.subplots(
            len(heights), len(shares), squeeze=False, height_ratios=heights, width_ratios=shares, **sharing
        ).tolist()
        for axes in self._area.axes:
            axes.tick_params(labelsize=FONT, labelcolor=INK, color=SLATE, length=2, width=0.5, pad=1.5)
            axes.spines[["top", "right"]].set_visible(False)
            axes.spines[:].set(color=SLATE, linewidth=0.5)
            axes.ticklabel_format(useOffset=False)
            for axis in (axes.xaxis, axes.yaxis):
                axis.get_offset_text().set_fontsize(FONT)

    @property
    def axes(self) -> "Axes":
        """The first panel, which is often the only one."""
        return self.panels[0][0]

    @property
    def figure(self) -> "Figure":
        """The whole figure, if the plot fills only a part."""
        whole = self._area.get_figure(root=True)
        assert whole is not None
        return whole

    def grow(self, inches: float) -> None:
        """Makes room for more text, unless the figure is the caller's."""
        if self._is_own:
            self.figure.set_figheight(self.figure.get_figheight() + inches)

    def finish(self) -> "Plot":
        """Adds the title and the legend, and breaks each text into lines that fit."""
        from matplotlib.text import Text

        width, height = np.array(self._area.bbox.size) * 72 / self._area.dpi
        for axes in self._area.axes:
            if place := axes.get_subplotspec():
                # Before the layout, a panel's size is known only roughly. The labels of its neighbours take some.
                share = np.array(place.get_position(self.figure).size) / 0.77
                titles = [text for text in axes.get_children() if isinstance(text, Text) and text.get_gid()]
                for text, room in (
                    *((text, 0.7 * share[0] * width) for text in (axes.xaxis.label, *titles)),
                    (axes.yaxis.label, max(0.75 * share[1] * height, 60)),
                ):
                    text.set(text=_wrapped(text.get_text(), room, FONT), fontsize=FONT, color=INK)
        title = _wrapped(self.title, width - 12, TITLE_FONT, bold=True)
        self.heading = self._area.suptitle(title, fontsize=TITLE_FONT, fontweight="bold", color=INK)
        self.grow(_LEGEND_LINE * (self._add_legend(width) + title.count("\n")))
        # A name with dollar signs or backslashes is no formula.
        for text in self._area.findobj(Text):
            text.set_parse_math(False)
            text.set_usetex(False)
        return self

    def _add_legend(self, width: float) -> int:
        """Of the first mark of each name. Returns its number of lines."""
        from omicmr.report.plots.artists import text_width

        named: dict[str, Any] = {}
        for axes in self._area.axes:
            for mark, name in zip(*axes.get_legend_handles_labels(), strict=True):
                named.setdefault(shorten(name, 56), mark)
        if not named:
            return 0
        widths = np.array([text_width(name, FONT) + 3.4 * FONT for name in named])
        columns = next(
            count
            for count in range(len(named), 0, -1)
            if count == 1 or sum(part.max() for part in np.array_split(widths, count)) < width - 10
        )
        self._area.legend(
            named.values(),
            named,
            loc="outside lower center",
            ncols=columns,
            frameon=False,
            fontsize=FONT,
            handlelength=1.8,
            handletextpad=0.4,
            columnspacing=1.1,
        )
        return -(-len(named) // columns)


def _wrapped(text: str, room: float, size: float, bold: bool = False) -> str:
    from omicmr.report.plots.artists import text_width

    lines: list[str] = []
    for word in printable(text).split():
        if lines and text_width(longer := f"{lines[-1]} {word}", size, bold) <= room:
            lines[-1] = longer
        else:
            lines.append(shorten(word))
    return "\n".join(lines)


def panel_title(axes: "Axes", text: str) -> None:
    axes.set_title(text, loc="left", fontweight="bold", pad=3, gid="title")


def dots(axes: "Axes", x: ArrayLike, y: ArrayLike, colour: Any, size: float = 4, **look: Any) -> None:
    """`size` is a diameter in points. With `hollow`, they are rings."""
    x, y = np.asarray(x, float), np.asarray(y, float)
    if look.pop("hollow", False):
        look |= {"facecolors": "none", "edgecolors": colour, "linewidths": 0.7}
    else:
        look = {"color": colour, "linewidths": 0} | look
    look.setdefault("zorder", 3)
    if x.size:
        axes.scatter(x, y, size**2, rasterized=x.size > _MAX_VECTOR_POINTS, **look)


def name_points(axes: "Axes", x: Floats, y: Floats, names: Sequence[str]) -> None:
    from omicmr.report.plots.artists import Labels

    if len(names):
        axes.add_artist(Labels(axes, x, y, [shorten(name, 26) for name in names]))


def rows_height(rows: float) -> float:
    return ROW_HEIGHT * (rows + 0.4)


def name_rows(
    axes: "Axes", names: Sequence[str], beside: Sequence[str] = (), labelled: bool = True, most: int = 34
) -> None:
    """A striped row for each name, of `most` letters, from the top. `beside` is written to the right."""
    rows = np.arange(len(names))
    axes.set_yticks(rows if labelled else [], [shorten(name, most) for name in names] if labelled else [])
    axes.set_ylim(len(names) - 0.4, -0.6)
    for row in rows[1::2]:
        axes.axhspan(row - 0.5, row + 0.5, color=FAINT, linewidth=0, zorder=0)
    for row, text in enumerate(beside):
        axes.annotate(
            text,
            (1, row),
            (3, 0),
            xycoords=("axes fraction", "data"),
            textcoords="offset points",
            va="center",
            fontsize=FONT,
            color=SLATE,
        )


def name_columns(plot: Plot, axes: "Axes", places: ArrayLike, names: Sequence[str]) -> None:
    """Written upwards, in a figure that grows to hold them, unless they are few and short."""
    from omicmr.report.plots.artists import text_width

    texts = [shorten(name) for name in names]
    longest = max((text_width(text, FONT) for text in texts), default=0) / 72
    is_level = longest * len(texts) < 0.8 * axes.bbox.width / axes.figure.dpi
    axes.set_xticks(np.asarray(places), texts, rotation=0 if is_level else 90)
    plot.grow(0 if is_level else longest - 0.15)


def colour_bar(axes: "Axes", label: str, low: float, high: float, stops: Sequence[str]) -> "ScalarMappable":
    from matplotlib.cm import ScalarMappable
    from matplotlib.colors import LinearSegmentedColormap, Normalize

    colours = LinearSegmentedColormap.from_list("", list(stops)).with_extremes(bad="#bbbbbb")
    shading = ScalarMappable(Normalize(low, high), colours)
    bar = axes.figure.colorbar(shading, ax=axes, aspect=24, pad=0.02, shrink=0.8)
    bar.set_label(label, fontsize=FONT)
    bar.ax.tick_params(labelsize=FONT, length=0)
    bar.ax.spines[:].set_visible(False)
    return shading


def strength_axis(axes: "Axes", heights: Floats, label: str = "−log₁₀ p", floor: float = 0) -> None:
    """A y axis of -log10 p, compressed if one huge value would flatten all that lies near the threshold."""
    top = float(np.nanmax(heights, initial=floor)) or 1.0
    if top > 2 * KNEE:
        axes.set_yscale("function", functions=(_compress, _expand))
        doublings = KNEE * 2.0 ** np.arange(1, np.log2(top / KNEE) + 0.3)
        ticks = [0, KNEE / 2, KNEE, *doublings[:: 1 + len(doublings) // 4]]
        axes.set_yticks(ticks, [f"{tick:,.0f}" for tick in ticks])
        label += f", compressed above {KNEE:.0f}"
    axes.set_ylim(0, float(_expand(1.1 * _compress(top))) if top > 2 * KNEE else 1.1 * top)
    axes.set_ylabel(label)


def _compress(values: ArrayLike) -> Floats:
    values = np.asarray(values, float)
    return np.where(values > KNEE, KNEE * (1 + np.log2(np.maximum(values, KNEE) / KNEE) / 4), values)


def _expand(values: ArrayLike) -> Floats:
    values = np.asarray(values, float)
    return np.where(values > KNEE, KNEE * 2 ** np.minimum(4 * (values / KNEE - 1), 900), values)
