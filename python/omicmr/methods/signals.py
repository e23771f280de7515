"""Traits' signals: causal variants whose positions are uncertain, with their sizes and errors."""

from collections.abc import Sequence
from dataclasses import dataclass, fields, replace
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from omicmr import _core
from omicmr.base.errors import require
from omicmr.base.types import Bools, Floats, Ints
from omicmr.data.marginals import Marginals
from omicmr.ld import Ld

MIN_Z = 3.7
# No LD is sought further than this many bases from a signal.
LD_REACH = _core.LD_REACH


@dataclass(frozen=True)
class Signals:
    """The signals of some traits, end to end. A trait's strongest comes first, as does a signal's likeliest variant.

    Attributes:
        n_signals: For each trait.
        correlations: Each trait's square matrix of the LD between its signals, for the alleles that raise it. With
            NaN in it, the effects are marginal ones.
        z: For each signal, the size of its joint effect as a z-score, and `variance` the variance of that.
        existence: The probability that it is no chance.
        n_candidates: How many variants it may be at.
        variant: For each of those, its number, and `probability` that it is the causal one.
        scale: Its effect per allele at a z-score of 1, with the sign of the signal's effect there. It is infinite
            if only that sign is known.
    """

    n_signals: Ints
    correlations: Floats
    z: Floats
    variance: Floats
    existence: Floats
    n_candidates: Ints
    variant: Ints
    probability: Floats
    scale: Floats

    @classmethod
    def from_stored(cls, stored: Sequence[bytes]) -> Self:
        return cls(**_core.signal_columns(stored))

    def stored(self) -> list[bytes]:
        """Each trait's, as the joint model takes them. A candidate whose variant is below 0 is left out."""
        wide = {
            name: np.asarray(one, np.int64 if one.dtype.kind in "iu" else float)
            for name, one in self.columns.items()
        }
        return _core.stored_signals(replace(self, **wide))

    @property
    def columns(self) -> dict[str, NDArray[Any]]:
        return {one.name: getattr(self, one.name) for one in fields(self)}

    @classmethod
    def joined(cls, parts: Sequence["Signals"]) -> Self:
        return cls(
            **{name: np.concatenate([part.columns[name] for part in parts]) for name in parts[0].columns}
        )

    def take(self, traits: Ints) -> Self:
        signals = self.of_traits(traits)
        candidates = runs(self._first[signals], self.n_candidates[signals])
        cells = runs(self._first_correlation[traits], self.n_signals[traits] ** 2)
        places = (traits, cells, *[signals] * 4, *[candidates] * 3)
        return type(self)(*(column[own] for column, own in zip(self.columns.values(), places, strict=True)))

    def of_traits(self, traits: Ints) -> Ints:
        """The numbers of their signals."""
        return runs(self._first_signal[traits], self.n_signals[traits])

    def renumbered(self, variants: Ints, signs: Floats) -> Self:
        """With these numbers for the candidates. A sign of -1 is for one whose other allele is now counted."""
        return replace(self, variant=variants, scale=self.scale * signs)

    @cached_property
    def trait(self) -> Ints:
        """For each signal."""
        return np.repeat(np.arange(len(self.n_signals)), self.n_signals)

    @cached_property
    def signal(self) -> Ints:
        """For each candidate."""
        return np.repeat(np.arange(len(self.z)), self.n_candidates)

    @cached_property
    def _first(self) -> Ints:
        return np.cumsum(self.n_candidates) - self.n_candidates

    @cached_property
    def _first_signal(self) -> Ints:
        return np.cumsum(self.n_signals) - self.n_signals

    @cached_property
    def _first_correlation(self) -> Ints:
        return np.cumsum(self.n_signals**2) - self.n_signals**2

    def likeliest(self, among: Bools) -> Ints:
        """For each signal, the likeliest of its candidates that are marked, or -1."""
        marked = np.append(np.flatnonzero(among), len(among))
        first = marked[marked.searchsorted(self._first)]
        return np.where(first < self._first + self.n_candidates, first, -1)

    @property
    def lead(self) -> Ints:
        return self.variant[self._first]

    @property
    def beta(self) -> Floats:
        """Each signal's joint effect, per allele of its lead."""
        return self.z * self.scale[self._first]

    @property
    def se(self) -> Floats:
        return np.asarray(np.sqrt(self.variance) * np.abs(self.scale[self._first]))

    @property
    def mean_chi2(self) -> Floats:
        """For each trait, or NaN if it has no signal."""
        total = np.bincount(self.trait, self.z**2 / self.variance, len(self.n_signals))
        return total / np.where(self.n_signals > 0, self.n_signals, np.nan)

    def in_credible_set(self, coverage: float = 0.95) -> Bools:
        """For each candidate."""
        before = np.cumsum(self.probability) - self.probability
        return before - before[self._first][self.signal] < coverage


def runs(starts: Ints, counts: Ints) -> Ints:
    """The numbers from each start on, so many of each."""
    return np.asarray(np.repeat(starts - np.cumsum(counts) + counts, counts) + np.arange(counts.sum()))


def no_signals() -> bytes:
    """As those of a trait that has none are stored."""
    counts, figures = np.empty(0, np.int64), np.empty(0)
    return Signals(
        np.zeros(1, np.int64), figures, figures, figures, figures, counts, counts, figures, figures
    ).stored()[0]


class StoredSignals(NamedTuple):
    """One trait's signals, their number, and the share of its variance that they explain."""

    stored: bytes
    n_signals: int
    explained: float


def signals_of_stack(effects: Marginals, ld: Ld, min_z: float, threads: int) -> list[StoredSignals]:
    ld.require_same_variants(effects)
    require(min_z >= 3, f"`min_z` must be 3 or more, not {min_z}.")
    each = map(effects.traits, range(effects.n_traits))
    present = [(np.flatnonzero(one.present), one.take(one.present)) for one in each]
    traits = [(places, one.beta, one.se, one.sizes) for places, one in present]
    return list(
        map(StoredSignals._make, _core.find_signals(traits, ld, ld.ordered_positions, min_z, threads))
    )


def find_signals(effects: Marginals, ld: Ld, *, min_z: float = MIN_Z, threads: int = 0) -> Signals:
    """The signals of one trait or of a stack, with allowance for the error of the LD.

    Args:
        min_z: What a signal must reach, given the others. A weak one has a low `existence`.
    """
    return Signals.from_stored([one.stored for one in signals_of_stack(effects, ld, min_z, threads)])
