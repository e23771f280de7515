"""A reference's LD in the place of a study's own, with what that costs a model of z-scores."""

from typing import NamedTuple

from omicmr import _core
from omicmr.base.types import Floats, Ints
from omicmr.data.marginals import Marginals
from omicmr.ld.access import Linkage, MatrixPanel, RememberedRows
from omicmr.methods.joint_selection import as_ld

# A matrix that does not say how many people it is from is taken to be from a small public reference.
ASSUMED_PEOPLE = 500
# A reference shows two variants as perfect copies if it lacks the few haplotypes that tell them apart.
_UNSEEN_PEOPLE = 2.0


class StudyLd(NamedTuple):
    """What the core reads its correlations from.

    Attributes:
        places: Of the study's variants in `source`.
        shrinkage: The factor on every correlation.
        noise_variance: Of a z-score about what the model expects.
    """

    source: _core.Panel | Floats
    places: Ints
    sizes: Floats
    shrinkage: float
    noise_variance: float


def study_ld(ld: Linkage, variants: Ints, trait: Marginals, rows: RememberedRows, people: int) -> StudyLd:
    """`people` are those behind the LD, or 0 if they are the study's own.

    LD from n other people mispredicts the z-scores by noise that has the pattern of LD itself, and the variance
    χ²/n, where χ² is all that the region's signals explain.
    """
    if isinstance(ld, MatrixPanel):
        assert ld.r is not None
        exact = StudyLd(ld.r, ld.rows[variants], trait.sizes, 1.0, 1.0)
    else:
        exact = StudyLd(ld, variants, trait.sizes, 1.0, 1.0)
    if not people:
        return exact
    noise = as_ld(ld, people).take(variants).noise_variance(trait)
    return exact._replace(shrinkage=people / (people + _UNSEEN_PEOPLE), noise_variance=noise)
