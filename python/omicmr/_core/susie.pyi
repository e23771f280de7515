from typing import Any

from omicmr.base.types import Floats

def fit_susie(
    ld: Any, z: Floats, sizes: Floats | None, weights: Floats, settings: Any, probes: list[float] | None
) -> dict[str, Any]: ...
