from collections.abc import Sequence
from typing import TypeAlias

from omicmr._core.genotypes import Panel
from omicmr._core.link import Outcomes
from omicmr.base.types import Floats, Ints
from omicmr.ld import Ld
from omicmr.methods.cojo import JointEffects
from omicmr.methods.link.cohort import Gene
from omicmr.methods.link.sparse import CrossProducts, SparseSettings
from omicmr.methods.link.summary_sparse import SummaryProducts

_SparseFit: TypeAlias = tuple[float, float, float, float, float, float, float, Ints, Floats, int, int]

def fit_sparse_cohort(
    panel: Panel,
    outcomes: Outcomes,
    genes: Sequence[Gene],
    seeds: Sequence[Sequence[int]],
    maf: float,
    settings: SparseSettings,
    threads: int,
) -> list[list[_SparseFit] | None]: ...
def fit_sparse_products(
    products: CrossProducts,
    joint: JointEffects,
    seed: int,
    settings: SparseSettings,
    threads: int,
) -> _SparseFit | None: ...
def fit_sparse_summaries(
    products: SummaryProducts, joint: JointEffects, seed: int, settings: SparseSettings, threads: int
) -> _SparseFit | None: ...
def sparse_summaries(
    ld: Ld,
    variances: Floats,
    joint: JointEffects,
    outcomes: tuple[Floats, Floats, Floats],
    seeds: Sequence[int],
    settings: SparseSettings,
    threads: int,
) -> tuple[Floats, Ints, Ints, Floats]: ...
def sparse_cohort(
    panel: Panel,
    outcomes: Outcomes,
    genes: Sequence[Gene],
    seeds: Sequence[Sequence[int]],
    maf: float,
    settings: SparseSettings,
    threads: int,
) -> tuple[Floats, Ints, Ints, Floats]: ...
