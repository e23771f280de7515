"""Sparse MR-link on an outcome's summary statistics, with X'X rebuilt from standard errors and LD."""

from typing import NamedTuple

import numpy as np

from omicmr import _core
from omicmr.base.types import Floats
from omicmr.data.marginals import Marginals
from omicmr.methods.cojo import JointEffects
from omicmr.methods.link.sparse import SparseFit, SparseSettings
from omicmr.methods.study_ld import StudyLd


class SummaryProducts(NamedTuple):
    """Cross-products over the outcome's variance. `people` is the sample size that gives them that scale."""

    ld: StudyLd
    squares: Floats
    xty: Floats
    people: float


def fit_summary_sparse(
    outcome: Marginals,
    ld: StudyLd,
    instruments: JointEffects,
    settings: SparseSettings,
    seed: int,
    threads: int,
) -> SparseFit | None:
    """None if the predicted exposure does not vary."""
    squares, frequency = outcome.information, outcome.frequencies
    people = float(np.median(squares / (2 * frequency * (1 - frequency))))
    products = SummaryProducts(ld, squares, outcome.beta * squares, people)
    fit = _core.fit_sparse_summaries(products, instruments, seed, settings, threads)
    return None if fit is None else SparseFit(*fit)
