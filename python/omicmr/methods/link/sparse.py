"""Sparse MR-link, the test of one gene: its prior, and what it reports. docs/sparse-model.md derives it."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from omicmr import _core
from omicmr.base.errors import require
from omicmr.base.seeds import DEFAULT_SEED
from omicmr.base.types import Floats, Ints
from omicmr.data.estimate import Estimate
from omicmr.data.marginals import Marginals
from omicmr.ld import Ld
from omicmr.methods.cojo import JointEffects, cojo


@dataclass(frozen=True)
class SparseSettings:
    """The prior on pleiotropy, and the sampler's effort.

    Attributes:
        none: The probability that no variant acts on the outcome directly. Otherwise their number, less one,
            is negative binomial with `shape`, and a mean of `extra_base` plus `extra_per_instrument` for each
            instrument after the first. There are at most `most`.
        scales: A gene's direct effects share one SD, which is one of these, with probabilities `scale_shares`.
            The unit is the standard error of a variant with a frequency of one half.
        band_edges: A variant's greatest r² to an instrument puts it in a band. The variants of each band divide
            its entry of `band_shares` equally, and all variants divide `background`.
        length: Multiplies the number of steps. Above 1, outcomes without a signal get the chain too.
        least_p: A p-value that is surely below this is not refined.
    """

    none: float = 0.14
    shape: float = 6.0
    extra_base: float = 2.0
    extra_per_instrument: float = 3.3
    most: int = 60
    scales: tuple[float, ...] = (3.0, 8.0, 20.0, 50.0, 150.0, 500.0)
    scale_shares: tuple[float, ...] = (0.33, 0.44, 0.18, 0.04, 0.008, 0.002)
    band_edges: tuple[float, ...] = (0.05, 0.25, 0.95)
    band_shares: tuple[float, ...] = (0.0, 0.02, 0.805, 0.025)
    background: float = 0.15
    length: float = 1.0
    least_p: float = 0.0


DEFAULT_SPARSE = SparseSettings()


class PleiotropicVariants(NamedTuple):
    """The variants that may act on an outcome directly, the likeliest first. Each stands for its proxies too.

    Attributes:
        estimate: Which estimate of the stack each belongs to.
        variant: Its place in the LD, or in the cohort's panel.
    """

    estimate: Ints
    variant: Ints
    probability: Floats


def sparse(
    exposure: Marginals,
    outcomes: Marginals,
    ld: Ld,
    settings: SparseSettings = DEFAULT_SPARSE,
    *,
    instruments: JointEffects | None = None,
    seeds: int | Sequence[int] = DEFAULT_SEED,
    threads: int = 1,
) -> Estimate[Floats]:
    """One exposure's effect on each outcome, averaged over the variants that may act on it directly.

    `beta` is the posterior median, `se` the posterior SD, and `details` the `PleiotropicVariants`.

    Args:
        outcomes: One trait or a stack, at the exposure's variants.
        instruments: The exposure's. By default COJO chooses them.
        seeds: One for all outcomes, or one for each.
    """
    require(not exposure.is_stacked and exposure.present.all(), "`exposure` must be one trait, with no NaN.")
    ld.require_same_variants(exposure)
    ld.require_same_variants(outcomes := outcomes.stacked())
    instruments = cojo(exposure, ld, threads=threads) if instruments is None else instruments
    count = len(instruments.selected)
    if not count:
        return _unfitted(outcomes.n_traits, "no_instruments")
    frequency = exposure.frequencies
    fits = _core.sparse_summaries(
        ld,
        2 * frequency * (1 - frequency),
        instruments,
        (outcomes.beta, outcomes.se, outcomes.sizes),
        list(seeds) if isinstance(seeds, Sequence) else [seeds] * outcomes.n_traits,
        settings,
        threads,
    )
    lacks_one = np.isnan(outcomes.beta[:, instruments.selected]).any(1)
    return as_estimate(fits, np.where(lacks_one, "no_outcome_variants", "no_exposure_signal"), count)


def as_estimate(
    fits: tuple[Floats, Ints, Ints, Floats], failure: ArrayLike, n_instruments: ArrayLike
) -> Estimate[Floats]:
    """From the core's arrays. `failure` is the status of a fit that is missing."""
    beta, se, p, ci_low, ci_high, log10_p_se, prob_pleiotropy, n_candidates, steps = fits[0].reshape(-1, 9).T
    return Estimate(
        status=np.where(np.isnan(beta), failure, "ok"),
        beta=beta,
        se=se,
        p=p,
        ci_low=ci_low,
        ci_high=ci_high,
        log10_p_se=log10_p_se,
        prob_pleiotropy=prob_pleiotropy,
        n_instruments=n_instruments,
        n_candidates=n_candidates,
        draws=steps,
        details=PleiotropicVariants(*fits[1:]),
    )


def _unfitted(count: int, status: str) -> Estimate[Floats]:
    nowhere = np.empty(0, np.int64)
    return as_estimate((np.full((count, 9), np.nan), nowhere, nowhere, np.empty(0)), status, 0)
