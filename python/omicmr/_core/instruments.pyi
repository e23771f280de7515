from collections.abc import Sequence

from omicmr.base.types import Floats, Ints
from omicmr.ld import Ld
from omicmr.methods.cojo import Candidates

def cojo(
    traits: Sequence[Candidates],
    *,
    threshold: float,
    collinearity: float,
    window: int,
    remove_last: bool,
    threads: int,
) -> list[tuple[Ints, Floats, Floats, float]]: ...
def clump(ld: Ld, positions: Ints, order: Ints, r2: float, window: int, threads: int) -> Ints: ...
def rank(strengths: Floats) -> Ints: ...
