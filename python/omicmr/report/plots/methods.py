"""Each plot as a method of a result."""

import inspect
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from omicmr.base.errors import import_extra, require
from omicmr.report.charts.marks import Chart

if TYPE_CHECKING:
    from matplotlib.figure import Figure, SubFigure

    from omicmr.result import Result

_SHARED_HELP = """

A trait or method that is not named is the one whose row comes first in the result. `into` is a matplotlib
figure or subfigure to fill, in place of a new one. Returns the figure.
"""


class PlotMethod:
    """Turns a function that describes a chart into a method that returns a matplotlib figure."""

    def __init__(self, describe: Callable[..., Chart], *analyses: str) -> None:
        self.describe, self.analyses = describe, analyses

    def __get__(self, result: "Result | None", owner: type) -> Callable[..., "Figure"]:
        name = f"plot_{self.describe.__name__}"

        def plot(*args: Any, into: "Figure | SubFigure | None" = None, **kwargs: Any) -> "Figure":
            assert result is not None
            require(
                result.analysis in self.analyses,
                f"{name} is for the results of {', '.join(self.analyses)}. "
                f"This one has: {', '.join(result.plots) or 'no plots'}.",
            )
            import_extra("matplotlib", "plot", "Drawing a figure")
            from omicmr.report.charts.figure import to_figure

            return to_figure(self.describe(result, *args, **kwargs), into)

        _, *own = inspect.signature(self.describe).parameters.values()
        into = inspect.Parameter("into", inspect.Parameter.KEYWORD_ONLY, default=None)
        plot.__signature__ = inspect.Signature([*own, into])  # type: ignore[attr-defined]
        plot.__name__ = plot.__qualname__ = name
        plot.__doc__ = f"{inspect.getdoc(self.describe)}{_SHARED_HELP}"
        return plot
