from collections.abc import Sequence

from omicmr._core.genotypes import Cohort, Panel
from omicmr.base.types import Floats, Ints
from omicmr.methods.link.cohort import Gene

class Outcomes:
    def __new__(cls, cohort: Cohort, traits: Floats, yty: Floats) -> Outcomes: ...

def fit_tagged(
    panel: Panel, groups: Sequence[Outcomes], genes: Sequence[Gene], ridge: bool, maf: float, threads: int
) -> list[tuple[list[Ints], list[str], list[float], list[float]]]: ...
