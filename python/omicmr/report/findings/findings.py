"""The parts that every analysis's account has."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple, TypeVar

from omicmr.report.charts.marks import Chart
from omicmr.report.plots.select import NothingToPlot

if TYPE_CHECKING:
    from omicmr.result import Result

_Subject = TypeVar("_Subject")

# Of many outcomes or pairs, the report has plots and sentences for those with the strongest findings.
MAX_PLOTTED, MAX_TOLD = 4, 8


class Gallery(NamedTuple):
    """The plots of one subject, such as an outcome."""

    subject: str
    charts: list[Chart]


class Account(ABC):
    """
    Attributes:
        links: Other reports to point to: their titles by their relative paths.
    """

    links: ClassVar[Mapping[str, str]] = {}

    def __init__(self, result: "Result") -> None:
        self.result = result
        self.settings: dict[str, Any] = result.run["settings"]

    @abstractmethod
    def title(self) -> str: ...

    @abstractmethod
    def findings(self) -> Iterable[str]:
        """Short paragraphs, of which the first stands alone."""

    @abstractmethod
    def methods(self) -> Iterable[str]:
        """The sentences of one paragraph. A work is cited by its key in `REFERENCES`."""

    def galleries(self) -> Iterable[Gallery]:
        return ()

    def gallery(self, subject: str, plots: Iterable[Callable[..., Chart]], **choice: Any) -> Gallery:
        """Those of the plots for which the result has data."""
        charts = []
        for plot in plots:
            with suppress(NothingToPlot):
                charts.append(plot(self.result, **choice))
        return Gallery(subject, charts)

    def seed(self) -> Iterator[str]:
        yield f"The random seed was {self.settings['seed']}."

    def region(self) -> Iterator[str]:
        """For the commands that scan."""
        window, region = f"{self.settings['window']:,} bp", self.settings["region"]
        if self.settings["genes"] is not None:
            yield f"Each exposure's region reached {window} on either side of its gene."
        if region:
            yield f"The analysis was confined to {region}."


def of_each(
    subjects: Sequence[_Subject], noun: str, tell: Callable[[_Subject], Iterable[str]]
) -> Iterator[str]:
    """All that is told of a single subject, or else a paragraph on each of the first few."""
    if len(subjects) == 1:
        yield from tell(subjects[0])
        return
    yield from (" ".join(tell(subject)) for subject in subjects[:MAX_TOLD])
    if len(subjects) > MAX_TOLD:
        yield f"The tables have the other {noun} ({len(subjects) - MAX_TOLD:,})."
