from collections.abc import Sequence

from omicmr._core.genotypes import Panel
from omicmr.base.types import Floats, Ints
from omicmr.methods.cojo import Statistics

def cojo(
    panel: Panel,
    traits: Sequence[Statistics],
    *,
    threshold: float,
    collinearity: float,
    window: int,
    remove_last: bool,
    threads: int,
) -> list[tuple[Ints, Floats, Floats, float]]: ...
def clump(
    panel: Panel, variants: Ints, positions: Ints, order: Ints, r2: float, window: int, threads: int
) -> Ints: ...
def rank(strengths: Floats) -> Ints: ...
