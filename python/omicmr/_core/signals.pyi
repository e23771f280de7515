from collections.abc import Sequence
from typing import Any

from omicmr.base.types import Floats, Ints
from omicmr.ld import Ld

LD_REACH: int

def find_signals(
    traits: Sequence[tuple[Ints, Floats, Floats, Floats]], ld: Ld, positions: Ints, min_z: float, threads: int
) -> list[tuple[bytes, int, float]]: ...
def signal_columns(stored: Sequence[bytes]) -> dict[str, Any]: ...
def stored_signals(columns: Any) -> list[bytes]: ...
def ld_misfit(z: Floats, sizes: Floats, ld: Ld, positions: Ints) -> float: ...
