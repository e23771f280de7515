from collections.abc import Sequence

from omicmr._core.genotypes import Panel
from omicmr._core.link import Outcomes
from omicmr.base.types import Floats, Ints
from omicmr.ld import Ld
from omicmr.methods.cojo import JointEffects
from omicmr.methods.link.cohort import Gene
from omicmr.methods.link.sparse import SparseSettings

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
