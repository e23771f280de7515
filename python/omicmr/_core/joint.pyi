from collections.abc import Mapping, Sequence
from typing import Any, TypeAlias

from numpy import uint32
from numpy.typing import NDArray

from omicmr.base.types import Floats, Ints
from omicmr.ld import Ld
from omicmr.methods.joint.stages import _Stated

JOINT_SCALES: list[float]

_Outcome: TypeAlias = tuple[Sequence[bytes], float, int]
_Stretches: TypeAlias = Sequence[tuple[int, int]]

class JointExposures:
    def __init__(
        self,
        ld: Ld,
        exposures: Sequence[tuple[int, int, bytes]],
        coding: Mapping[int, _Stretches],
        names: NDArray[uint32],
        positions: Ints,
        threads: int,
    ) -> None: ...
    def reduce_rows(
        self,
        ld: Ld,
        outcomes: tuple[object, list[int]],
        owned: tuple[int, int, int],
        settings: Any,
        threads: int,
    ) -> tuple[list[tuple[bytes, float, int, float]], list[Any]]: ...
    def reduce(
        self,
        ld: Ld,
        effects: Sequence[Floats],
        owned: tuple[int, int, int],
        settings: Any,
        threads: int,
    ) -> list[tuple[bytes, float, int, float]]: ...

class JointGenome:
    def __init__(
        self, genes: Sequence[tuple[tuple[int, int, int] | None, float, _Stretches]], classes: Sequence[int]
    ) -> None: ...
    def learn_together(
        self, outcomes: Sequence[_Outcome], stated: _Stated, outcome_z: float, threads: int
    ) -> _Stated: ...
    def weigh(
        self, outcomes: Sequence[_Outcome], stated: _Stated, plan: tuple[float, bool, int], threads: int
    ) -> tuple[dict[str, dict[str, Any]], list[tuple[_Stated, list[float]]]]: ...
