"""The five hypotheses of colocalisation (Giambartolomei et al. 2014), for many pairs of signals at once."""

from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np

from omicmr import _core
from omicmr.base.types import Floats, Ints

# What a masked variant counts for: about the log Bayes factor of a variant with no effect.
MASKED_LOG_BF = -1.1


class Signals(NamedTuple):
    """Associations of one or more traits, with the evidence that each variant is the cause of each.

    Attributes:
        trait: Whose each signal is.
        hit: Each signal's lead variant.
        log_bf: Signals by variants. It is NaN where the trait lacks the variant, and -inf where it is masked.
    """

    trait: Ints
    hit: Ints
    log_bf: Floats

    @classmethod
    def stack(cls, parts: Sequence[Self]) -> Self:
        return cls(*map(np.concatenate, zip(*parts, strict=True)))


class Colocalisations(NamedTuple):
    """A row for each pair of signals. Variants are given by their places.

    Attributes:
        trait1: The trait of the first signal, and `hit1` its lead variant. Likewise `trait2` and `hit2`.
        pp: Of no causal variant, one for the first trait, one for the second, two distinct, and one shared.
            It is NaN for a pair with no variant in common.
        best_shared: The likeliest variant if one is shared, and `best_shared_pp` its posterior given that.
    """

    trait1: Ints
    trait2: Ints
    hit1: Ints
    hit2: Ints
    pp: Floats
    n_variants: Ints
    best_shared: Ints
    best_shared_pp: Floats


def single_signals(
    beta: Floats, se: Floats, prior_sd: Floats | float, variants: Ints | None = None
) -> Signals:
    """Each trait as one signal, by Wakefield's Bayes factors, at these of its variants or at all."""
    beta, se = (np.ascontiguousarray(np.atleast_2d(values), np.float64) for values in (beta, se))
    variants = np.arange(beta.shape[1]) if variants is None else variants
    log_bf, hits = _core.wakefield(beta, se, variants, np.full(len(beta), prior_sd, np.float64))
    return Signals(np.arange(len(beta)), hits, log_bf)


def compare(
    first: Signals, second: Signals, p1: float, p2: float, p12: float, threads: int = 1
) -> Colocalisations:
    """Every signal of `first` with every signal of `second`, at the variants that both have.

    A signal has one causal variant, so a prior that expects more in the region is lowered to expect one.
    `p12` is lowered with it, which keeps the odds of a shared variant against two distinct ones.
    """
    rows = (np.ascontiguousarray(signals.log_bf, np.float64) for signals in (first, second))
    sums, counts, best = _core.coloc_sums(next(rows), next(rows), MASKED_LOG_BF, threads)
    lower1, lower2 = (1 / np.maximum(counts * prior, 1) for prior in (p1, p2))
    priors = [p1 * lower1, p2 * lower2, p1 * lower1 * p2 * lower2, p12 * lower1 * lower2]
    logs = np.column_stack([np.where(counts > 0, 0.0, np.nan), sums[:, :4] + np.log(priors).T])
    weights = np.exp(logs - logs.max(axis=1, keepdims=True))
    one, other = np.indices((len(first.hit), len(second.hit))).reshape(2, -1)
    return Colocalisations(
        first.trait[one],
        second.trait[other],
        first.hit[one],
        second.hit[other],
        weights / weights.sum(axis=1, keepdims=True),
        counts,
        best,
        sums[:, 4],
    )
