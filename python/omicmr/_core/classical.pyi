from omicmr.base.types import Floats

MONTE_CARLO_BLOCK: int

class NoisyInstruments:
    def __init__(self, effects: Floats, se: Floats, correlation: Floats, ld: Floats | None) -> None: ...
    def divw(self, ld_inverse: Floats | None) -> tuple[list[float], list[float]] | None: ...
    def raps(self, start: list[float]) -> tuple[list[float], list[float]] | None: ...
    def cml(
        self, start: list[float], penalty: float
    ) -> tuple[tuple[list[float], list[float]], list[bool], float] | None: ...
    def cml_redraws(
        self, start: list[float], penalty: float, pairs: int, seed: int, threads: int
    ) -> Floats: ...

def solve_lower(lower: Floats, rows: Floats) -> Floats: ...
def heidi(
    exposure: tuple[list[float], list[float]],
    outcomes: tuple[Floats, Floats],
    ld: Floats,
    people: float,
    threads: int,
) -> Floats: ...
def distribution(name: str, values: Floats, dof: Floats) -> Floats: ...
def monte_carlo(
    statistic: str,
    effects: Floats,
    ld_root: Floats | None,
    seed: int,
    blocks: tuple[int, int],
    threads: int,
    outliers: int = 0,
) -> tuple[float, Floats]: ...
def eigen_projections(symmetric: Floats, columns: Floats, threads: int) -> tuple[Floats, Floats]: ...
def link2_fits(
    eigenvalues: Floats, projections: Floats, pairs: list[tuple[int, int]], sizes: Floats, threads: int
) -> Floats: ...
