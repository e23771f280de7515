"""What a chart is made of. Places are in the data's units, and sizes in pixels."""

from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass
from typing import Literal, NamedTuple, TypeAlias

from numpy.typing import ArrayLike

from omicmr.base.types import Floats

Shape: TypeAlias = Literal["circle", "square", "up", "down", "diamond"]
Dash: TypeAlias = tuple[float, ...]

FULL_WIDTH, HALF_WIDTH = 980, 480
ROW_HEIGHT = 19

# Okabe and Ito's colours, which stay apart under the common colour-vision deficiencies.
BLUE, RED, GREEN, ORANGE, SKY, PURPLE = "#0072b2", "#d55e00", "#009e73", "#e69f00", "#56b4e9", "#cc79a7"
INK, SLATE, GREY, PALE, FAINT = "#1f2933", "#52606d", "#9aa5b1", "#cbd2d9", "#edf0f3"
DASHED: Dash = (5, 3)
DOTTED: Dash = (1.5, 2.5)


class Style(NamedTuple):
    colour: str
    shape: Shape
    dash: Dash


# Series differ in shape and dash too, so that none is told by colour alone.
STYLES = (
    Style(BLUE, "circle", ()),
    Style(RED, "square", DASHED),
    Style(GREEN, "up", DOTTED),
    Style(ORANGE, "diamond", (8, 2, 1.5, 2)),
    Style(PURPLE, "down", (10, 4)),
    Style(INK, "circle", (3, 3)),
    Style(SKY, "square", (6, 2, 1.5, 2, 1.5, 2)),
    Style(GREY, "diamond", ()),
)
# Both darken steadily away from their lightest stop, so they read in greyscale.
RISING = ("#c5dcee", "#7fa9d6", "#8a63b0", "#a3246f", "#4d0823")
DIVERGING = ("#2166ac", "#92c5de", "#f7f7f7", "#f4a582", "#b2182b")


def style(number: int) -> Style:
    """Past the last colour, they come again with other shapes."""
    turn, place = divmod(number, len(STYLES))
    return STYLES[(place + turn) % len(STYLES)]._replace(colour=STYLES[place].colour)


@dataclass
class Mark:
    """
    Attributes:
        name: Its entry in the legend, if it has one.
    """

    x: ArrayLike
    y: ArrayLike
    colour: str = BLUE
    _: KW_ONLY
    name: str | None = None


@dataclass(kw_only=True)
class Points(Mark):
    """
    Attributes:
        shades: Values on the panel's colour scale, in place of `colour`.
        tips: What the report shows when the pointer rests on each.
    """

    shape: Shape = "circle"
    size: float = 7
    hollow: bool = False
    shades: Floats | None = None
    tips: Sequence[str] = ()


@dataclass(kw_only=True)
class Line(Mark):
    width: float = 1.6
    dash: Dash = ()


@dataclass(kw_only=True)
class Segments(Mark):
    """Level or upright lines. Each of x and y is one array, or a pair of them for the two ends."""

    width: float = 1.2


@dataclass
class Boxes(Mark):
    """Rectangles. x and y are as for `Segments`."""


@dataclass
class Band(Mark):
    """The area between the pair of curves in y."""


@dataclass(kw_only=True)
class Rule(Mark):
    """A line across the panel. One of x and y is its place, and the other is empty."""

    dash: Dash = DASHED


@dataclass(kw_only=True)
class Labels(Mark):
    """Names beside points. The first have the best places, and one that fits nowhere is left out."""

    texts: Sequence[str]


@dataclass(kw_only=True)
class Cells(Mark):
    """A matrix on the panel's colour scale, with the first row at the top. x and y are its two pairs of edges."""

    shades: Floats


def level(y: float, colour: str = GREY, name: str | None = None, dash: Dash = DASHED) -> Rule:
    return Rule((), [y], colour, name=name, dash=dash)


def upright(x: float, colour: str = GREY, name: str | None = None, dash: Dash = DASHED) -> Rule:
    return Rule([x], (), colour, name=name, dash=dash)


@dataclass
class Axis:
    """
    Attributes:
        low: The value at its start. By default, as for `high`, a little beyond the marks.
        ticks: Places with their labels. Of labels that would overlap, the first is kept.
        scale: compressed is linear up to a knee and logarithmic above it, for -log10 p.
        turned: Whether the labels of an x axis are written upwards.
        labelled: Whether the ticks' labels are shown. A neighbouring panel may have them.
    """

    label: str = ""
    low: float | None = None
    high: float | None = None
    ticks: Sequence[tuple[float, str]] | None = None
    scale: Literal["linear", "log", "compressed"] = "linear"
    turned: bool = False
    labelled: bool = True


def rows_axis(names: Sequence[str], labelled: bool = True) -> Axis:
    """One row for each name, from the top."""
    return Axis("", len(names) - 0.4, -0.6, list(enumerate(names)), labelled=labelled)


class ColourScale(NamedTuple):
    label: str
    low: float
    high: float
    stops: Sequence[str] = RISING


@dataclass
class Panel:
    """
    Attributes:
        beside: Text to the right of each tick of the y axis, such as an estimate.
        striped: Whether every other row is tinted, to lead the eye along it.
    """

    x: Axis
    y: Axis
    marks: Sequence[Mark]
    title: str = ""
    colours: ColourScale | None = None
    beside: Sequence[str] = ()
    striped: bool = False


@dataclass
class Chart:
    """
    Attributes:
        caption: How to read it, for the report.
        heights: Of each row's plotting area.
        shares: How the columns divide the width that their labels leave. Equally by default.
    """

    title: str
    caption: str
    rows: Sequence[Sequence[Panel]]
    heights: Sequence[float]
    width: float = HALF_WIDTH
    shares: Sequence[float] = ()

    def legend(self) -> list[Mark]:
        """The first mark of each name."""
        named: dict[str, Mark] = {}
        for mark in (mark for row in self.rows for panel in row for mark in panel.marks):
            if mark.name is not None:
                named.setdefault(mark.name, mark)
        return list(named.values())
