from omicmr._core.subsets import _Posterior
from omicmr.base.types import Floats, Ints
from omicmr.methods.finemap import Search
from omicmr.methods.study_ld import StudyLd

class _FineMap(_Posterior):
    inclusion_se: Floats | None
    draws: Ints
    draw_shares: Floats
    signals: Ints

def fine_map(ld: StudyLd, z: Floats, search: Search, seed: int, threads: int) -> _FineMap: ...
