"""Permutation p-values of the MIPs, under the null that no exposure is causal (Levin et al. 2021)."""

from typing import NamedTuple

import numpy as np

from omicmr import _core
from omicmr.base.errors import require
from omicmr.base.progress import progress
from omicmr.base.types import Floats
from omicmr.methods.bma.search import ExposurePriors, ModelSearch, Problem

MIN_EXACT_SIZE = 5
# Larger sizes join the exact statistic while it has no more models than this.
FEW_MODELS = 200_000
# Past this many models, as from 53 exposures, a chain of `SWEEPS` over all sizes costs less.
CHEAP_MODELS = 3e6
MAX_MODELS = 1e10
SWEEPS = 512


class PermutationTest(NamedTuple):
    """The observed statistics, their p-values, and what the statistic is, in words."""

    observed: Floats
    p: Floats
    statistic: str


def permutation_test(
    x: Floats, y: Floats, prior: ExposurePriors, search: ModelSearch, permutations: int
) -> PermutationTest:
    exposures = x.shape[1]
    size = min(search.max_size, max(search.min_size, MIN_EXACT_SIZE))
    while size < search.max_size and _core.model_count(exposures, (0, size + 1)) <= FEW_MODELS:
        size += 1
    models = _core.model_count(exposures, (0, size))
    exact = models <= CHEAP_MODELS or search.method == "exact"
    require(
        not exact or models <= MAX_MODELS,
        f"Each permutation would score {models:.1e} models, and the limit is {MAX_MODELS:.0e}. "
        "Give `search` sampler.",
    )
    sizes = (search.min_size, size) if exact else search.sizes
    # One orientation of the variants makes the result the same for any coding of the alleles.
    leading = x[np.arange(len(y)), np.argmax(x != 0, axis=1)]
    signs = np.where(np.where(y == 0, leading, y) < 0, -1.0, 1.0)
    with progress("Permutations", permutations) as advance:
        observed, reached = Problem.of(x, y, prior).kernel.permute(
            x * signs[:, None],
            y * signs,
            sizes,
            None if exact else SWEEPS,
            permutations,
            search.seed,
            search.threads,
            advance,
        )
    kind = "the exact MIP" if exact else f"the MIP from {SWEEPS} sweeps of the sampler"
    statistic = f"{kind} over sizes {sizes[0]} to {sizes[1]}"
    return PermutationTest(observed, (1 + reached) / (1 + permutations), statistic)
