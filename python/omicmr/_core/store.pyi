from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from omicmr.base.types import Floats

_Singles: TypeAlias = NDArray[np.float32]
_Places: TypeAlias = NDArray[np.int32]

class Shard:
    def __init__(self, path: Path) -> None: ...
    def page(self, group: int, telling: list[str]) -> tuple[bytes, _Singles, Floats]: ...
    def text(self, group: int, name: str) -> Any: ...
    def positions(self, group: int, name: str) -> Floats: ...
    def tile(
        self, group: int, page: tuple[_Singles, Floats], wanted: tuple[bool, bool, bool, bool]
    ) -> tuple[_Places | None, _Singles, _Singles, Floats | None, _Singles | None, _Singles | None]: ...

def stored_ratios(
    page: tuple[_Singles, Floats], site: _Places, se: NDArray[Any], eaf: NDArray[Any] | None
) -> tuple[_Singles, _Singles | None]: ...
