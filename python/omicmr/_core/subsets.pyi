from typing import TypedDict

from omicmr._core.runtime import _Progress
from omicmr.base.types import Floats, Ints

class _Posterior(TypedDict):
    inclusion: Floats
    effects: Floats
    by_size: Floats
    best: list[list[int]]
    best_log_weights: Floats
    log_evidence: float
    models: int

class _Sample(_Posterior):
    inclusion_se: Floats
    draws: Ints
    draw_counts: Ints
    sweeps: int

class Regression:
    def __new__(
        cls,
        gram: Floats,
        xty: Floats,
        yty: float,
        observations: int,
        precision: Floats,
        log_odds: Floats,
        nuisances: int = 0,
    ) -> Regression: ...
    def fit(self, models: Ints) -> tuple[Floats, Floats, Floats, Floats]: ...
    def enumerate(
        self, sizes: tuple[int, int], keep: int, threads: int, progress: _Progress = None
    ) -> _Posterior: ...
    def shotgun(
        self, sizes: tuple[int, int], iterations: int, keep: int, seed: int, progress: _Progress = None
    ) -> _Posterior: ...
    def sample(
        self,
        sizes: tuple[int, int],
        precision: float,
        most_sweeps: int,
        keep: int,
        seed: int,
        threads: int,
        progress: _Progress = None,
    ) -> _Sample: ...
    def permute(
        self,
        x: Floats,
        y: Floats,
        sizes: tuple[int, int],
        sweeps: int | None,
        permutations: int,
        seed: int,
        threads: int,
        progress: _Progress = None,
    ) -> tuple[Floats, Ints]: ...

def model_count(columns: int, sizes: tuple[int, int]) -> float: ...
