"""The classical estimators for traits and LD in memory."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from omicmr.base.errors import listing, require
from omicmr.base.seeds import DEFAULT_SEED
from omicmr.base.types import Floats, Ints
from omicmr.data.estimate import Estimate
from omicmr.data.marginals import Marginals
from omicmr.ld import Ld
from omicmr.methods.classical import sensitivity
from omicmr.methods.classical.instrument_effects import InstrumentEffects
from omicmr.methods.classical.multivariable import MULTIVARIABLE
from omicmr.methods.classical.univariable import UNIVARIABLE


def classical_mr(
    exposure: Marginals,
    outcome: Marginals,
    ld: Ld | None = None,
    method: str = "divw",
    *,
    error_correlation: ArrayLike | None = None,
    seed: int = DEFAULT_SEED,
    threads: int = 1,
) -> Estimate[Any]:
    """A causal estimate from the traits' effects at the instruments, by any method of `omicmr.mr`.

    A univariable method takes one exposure, and one outcome or a stack. A multivariable method takes a stack
    of exposures and one outcome. A variant that a trait lacks is left out of that trait's fits.

    Args:
        ld: The instruments' LD. None takes them to be independent.
        error_correlation: Between the traits' errors, with the outcome last. For one exposure, a number serves.
    """
    known = UNIVARIABLE | MULTIVARIABLE
    require(method in known, f"`method` cannot be {method!r}. Choose from: {listing(known, len(known))}.")
    require_same_variants(exposure, outcome, ld)
    correlation = _checked_correlation(error_correlation, exposure.n_traits + 1)
    if method in MULTIVARIABLE:
        require(not outcome.is_stacked, f"{method} takes one `outcome`.")
        complete = np.flatnonzero(exposure.stacked().present.all(0) & outcome.present)
        effects = paired(exposure.stacked(), outcome.take(complete), ld, complete)
        return known[method](effects._replace(error_correlation=correlation), seed, threads)
    require(not exposure.is_stacked, f"{method} takes one `exposure`. For several, try mv_divw.")
    usable = np.flatnonzero(exposure.present)

    def fit(variants: Ints, outcomes: Marginals) -> Estimate[Floats]:
        effects = paired(exposure, outcomes, ld, usable[variants])
        return known[method](effects._replace(error_correlation=correlation), seed, threads)

    return by_present_variants(outcome.take(usable), fit)


def steiger(exposure: Marginals, outcome: Marginals, ld: Ld | None = None) -> sensitivity.Steiger:
    """Do the instruments explain more of the exposure than of the outcome, or of each of a stack?

    The traits need sample sizes, and the figures are NaN for an outcome that lacks an instrument.
    """
    require_same_variants(exposure, outcome, ld)
    require(not exposure.is_stacked, "`steiger` takes one `exposure`.")
    usable = np.flatnonzero(exposure.present)
    return sensitivity.steiger(paired(exposure, outcome.take(usable), ld, usable))


def paired(exposure: Marginals, outcome: Marginals, ld: Ld | None, variants: Ints) -> InstrumentEffects:
    """At these variants of the exposure and the LD. The outcome is already given at just those."""
    x = exposure.take(variants)
    r, people = (None, 0) if ld is None or len(variants) < 2 else (ld.matrix(variants), ld.people)
    return InstrumentEffects(x.beta.T, x.se.T, outcome.beta, outcome.se, r, people, None, x.n.T, outcome.n)


def by_present_variants(
    outcome: Marginals, fit: Callable[[Ints, Marginals], Estimate[Floats]]
) -> Estimate[Any]:
    """Fits together the outcomes that have the same variants. `fit` takes those, and the stack at them."""
    stack = outcome.stacked()
    if stack.present.all():
        estimate = fit(np.arange(stack.n_variants), stack)
    else:
        groups: dict[bytes, list[int]] = {}
        for place, present in enumerate(np.packbits(stack.present, axis=1)):
            groups.setdefault(present.tobytes(), []).append(place)
        parts = []
        for members in groups.values():
            variants = np.flatnonzero(stack.present[members[0]])
            parts.append(fit(variants, stack.traits(np.array(members)).take(variants)))
        estimate = Estimate.merge(parts, np.concatenate(list(groups.values())))
    return estimate if outcome.is_stacked else estimate.at(0)


def require_same_variants(exposure: Marginals, outcome: Marginals, ld: Ld | None) -> None:
    counts = [exposure.n_variants, outcome.n_variants, *([] if ld is None else [len(ld)])]
    require(
        len(set(counts)) == 1,
        f"`exposure`, `outcome` and `ld` must be at the same variants, but have {listing(counts)}.",
    )


def _checked_correlation(given: ArrayLike | None, traits: int) -> Floats | None:
    if given is None:
        return None
    matrix = np.asarray(given, np.float64)
    if matrix.ndim == 0:
        matrix = np.array([[1, matrix], [matrix, 1]])
    require(
        matrix.shape == (traits, traits)
        and np.allclose(matrix, matrix.T)
        and np.allclose(matrix.diagonal(), 1)
        and np.linalg.eigvalsh(matrix)[0] > 0,
        f"`error_correlation` must be a positive definite correlation matrix of the {traits} traits.",
    )
    return matrix
