"""One trait's marginal effects in a region, and what follows from them."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from omicmr.base.types import Bools, Floats, Ints
from omicmr.methods.cojo import Statistics, implied_variances
from omicmr.methods.coloc import RegionTrait

# Stands in for an unknown sample size. In so many people, no variant explains much of a trait.
_COUNTLESS = 1e9


@dataclass(frozen=True)
class Marginals:
    """Per-allele effects in position order. `eaf` and `n` are NaN where unknown.

    Attributes:
        variance: The trait's, or NaN to estimate it from these variants.
    """

    beta: Floats
    se: Floats
    eaf: Floats
    n: Floats
    variance: float = np.nan

    def take(self, which: Ints | Bools | slice) -> Self:
        return replace(self, beta=self.beta[which], se=self.se[which], eaf=self.eaf[which], n=self.n[which])

    @cached_property
    def z(self) -> Floats:
        return self.beta / self.se

    @cached_property
    def has_sizes(self) -> bool:
        return bool((self.n > 1).any())

    @cached_property
    def sizes(self) -> Floats:
        """`n`, with the median where it is unknown."""
        known = self.n > 1
        return (
            self.n
            if known.all()
            else np.where(known, self.n, np.median(self.n[known]) if known.any() else _COUNTLESS)
        )

    @cached_property
    def information(self) -> Floats:
        """The diagonal of X'X over the trait's whole variance."""
        return 1 / (self.se**2 + self.beta**2 / self.sizes)

    @cached_property
    def score_z(self) -> Floats:
        """As `z`, against the trait's whole variance. Unlike `z`, it is linear in the effects."""
        return np.asarray(self.beta * np.sqrt(self.information))

    @cached_property
    def frequencies(self) -> Floats:
        """`eaf`, or where it is unknown the minor frequency that the standard error suggests."""
        known = (self.eaf > 0) & (self.eaf < 1)
        if known.all():
            return self.eaf
        each = self.information / self.sizes
        at_half = np.median((each / (4 * self.eaf * (1 - self.eaf)))[known]) if known.any() else each.max()
        return np.where(known, self.eaf, 0.5 - 0.5 * np.sqrt(np.maximum(1 - each / at_half, 0)))

    def for_cojo(self, variants: Ints, positions: Ints) -> Statistics:
        variance = self.variance
        if np.isnan(variance):
            variance = float(np.median(implied_variances(self.beta, self.se, self.frequencies, self.sizes)))
        return Statistics(variants, positions, self.beta, self.se, self.frequencies, variance)

    def for_coloc(self, binary: bool = False, sd: float | None = None) -> RegionTrait:
        eaf, n = (self.frequencies, self.sizes) if self.has_sizes else (None, None)
        return RegionTrait(self.beta, self.se, eaf, n, sd, binary)
