from collections.abc import Sequence
from typing import Any

from numpy import uint32
from numpy.typing import NDArray

from omicmr.base.types import Bools, Floats, Ints

BY_ROW: int

def frequency_ranges(pieces: Sequence[object], sites: int) -> list[Floats]: ...
def stray_rows(group: object, bounds: Ints, variants: int, list_once: bool) -> tuple[Bools, list[Ints]]: ...
def gather_exposures(
    rows: object, threads: int
) -> tuple[dict[str, Any], list[tuple[Ints, float, list[Floats]]]]: ...
def fine_map_exposures(
    rows: object, ld: object, names: NDArray[uint32], min_z: float, threads: int
) -> list[dict[str, Any]]: ...
def stack_outcomes(rows: object, numbers: Ints, threads: int) -> tuple[list[Floats], list[Any]]: ...
