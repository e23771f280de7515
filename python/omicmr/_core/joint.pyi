from collections.abc import Sequence
from typing import Any

from omicmr.base.types import Floats, Ints

JOINT_SCALES: list[float]

class JointExposures:
    def __init__(
        self, ld: Any, given: Sequence[tuple[Ints, Floats, Floats, int, bool]], settings: Any, threads: int
    ) -> None: ...
    @property
    def signal_counts(self) -> list[int]: ...
    def reduce(self, ld: Any, z: Floats, sizes: Floats, threads: int) -> list[tuple[bytes, float]]: ...

def weigh_regions(
    groups: Sequence[tuple[Sequence[tuple[bytes, float, int]], int]],
    stated: tuple[Sequence[float], Sequence[Sequence[float]]],
    learns: bool,
    sweeps: tuple[int, int],
    threads: int,
) -> dict[str, Any]: ...
