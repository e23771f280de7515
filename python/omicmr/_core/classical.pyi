from omicmr.base.types import Floats

MONTE_CARLO_BLOCK: int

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
