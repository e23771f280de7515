"""Harmonised effects of many traits at the same variants."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from statistics import NormalDist
from typing import NamedTuple, Self

import numpy as np
import polars as pl

from omicmr.base.errors import listing, require
from omicmr.base.types import Floats

# Published correlations, and those estimated pair by pair, have eigenvalues down to and below zero.
MIN_EIGENVALUE = 1e-3
# A p-value of 0 has underflowed, and stands for one at least this small.
_MIN_P = 1e-300
_INSTRUMENT_Z = 4


class ErrorCorrelation(NamedTuple):
    """How the errors of traits' estimates at one variant are correlated, because the studies share people.

    Attributes:
        label: What a message calls its source.
        given: True if the user named it, and False if it came with the wide table.
    """

    label: str
    traits: list[str]
    matrix: Floats
    given: bool = True


@dataclass(frozen=True)
class WideTable:
    """Harmonised effects. The matrices are variants by traits, and NaN where the table has no value.

    Attributes:
        label: What a message calls the table.
        eaf: The effect allele's frequency, for each variant.
        annotation: `variant`, and the columns that are not statistics.
        notes: What was done to the table in reading it.
        binary_traits: Those whose effects the table says are log odds ratios.
        outcomes: Those that the layout calls outcomes. Each other trait then has only its own instruments.
        dropped: The trait, variant and reason of each row that the layout itself rules out.
    """

    label: str
    variants: list[str]
    traits: list[str]
    beta: Floats
    se: Floats
    p: Floats
    n: Floats
    eaf: Floats
    annotation: pl.DataFrame
    notes: list[str]
    error_correlation: ErrorCorrelation | None = None
    binary_traits: tuple[str, ...] = ()
    outcomes: tuple[str, ...] = ()
    dropped: tuple[tuple[str, str, str], ...] = ()

    @cached_property
    def has_own_lists(self) -> bool:
        """Whether the exposures are given only at their own instruments, so that a gap is no loss."""
        gaps = np.isnan(self.beta)
        z = np.abs(self.beta / self.se)[:, gaps.mean(0) > 0.1]
        listed = np.count_nonzero(z > _INSTRUMENT_Z) > 0.9 * np.count_nonzero(~np.isnan(z))
        return bool(self.outcomes or (listed and gaps.any(1).mean() > 0.5))

    def index(self, trait: str) -> int:
        """The column of the matrices that holds a trait, named in any letter case."""
        place = _place_of(trait, self.traits)
        require(
            place >= 0,
            f"{self.label} has no column beta_{trait}. Its traits are: {listing(self.traits, 20)}.",
        )
        return place

    def with_standard_errors(self, exposures: Sequence[int], outcomes: Sequence[int]) -> Self:
        """With those that the effects and p-values imply, where it has none. Outcomes must have some."""
        se, notes = self.se.copy(), list(self.notes)
        implied = np.isnan(se) & (self.p < 1) & (np.abs(self.beta) > 0)
        z = map(NormalDist().inv_cdf, np.maximum(self.p[implied], _MIN_P) / 2)
        se[implied] = np.abs(self.beta[implied] / np.fromiter(z, np.float64))
        if names := [self.traits[trait] for trait in (*exposures, *outcomes) if implied[:, trait].any()]:
            notes.append(f"Missing standard errors of {listing(names)} were derived from the p-values.")
        for outcome in outcomes:
            require(
                np.isfinite(se[:, outcome]).any(),
                f"{self.label} has no standard errors for the outcome. Add a column se_{self.traits[outcome]}.",
            )
        return replace(self, se=se, notes=notes)

    def errors_of(self, exposures: Sequence[int], outcome: int) -> tuple[Floats | None, list[str]]:
        """The positive definite error correlation of these traits, with the outcome last, and notes.

        The matrix is None if the table has no error correlation.
        """
        if (known := self.error_correlation) is None:
            return None, []
        names = [self.traits[trait] for trait in (*exposures, outcome)]
        places = np.array([_place_of(name, known.traits) for name in names])
        absent = [name for name, place in zip(names, places, strict=True) if place < 0]
        require(
            not known.given or (places[:-1] >= 0).all(),
            f"{known.label} has no row for {listing(absent)}. Its traits are: {listing(known.traits)}. "
            "Name the traits as the wide table does, or leave some out with `exposures`.",
        )
        matrix = np.where(np.outer(places >= 0, places >= 0), known.matrix[np.ix_(places, places)], 0.0)
        np.fill_diagonal(matrix, 1.0)
        notes = [f"The correlation of the traits' errors is that of {known.label}."]
        if absent:
            notes.append(f"{known.label} lacks {listing(absent)}, taken to share no people with the others.")
        values, vectors = np.linalg.eigh(matrix)
        if values[0] >= MIN_EIGENVALUE:
            return matrix, notes
        mended = (vectors * np.maximum(values, MIN_EIGENVALUE)) @ vectors.T
        mended /= np.sqrt(np.outer(mended.diagonal(), mended.diagonal()))
        if values[0] <= 0:
            notes.append(
                f"{known.label} is not positive definite, so its eigenvalues were raised to "
                f"{MIN_EIGENVALUE}. No correlation moved by more than {np.abs(mended - matrix).max():.2g}."
            )
        return (mended + mended.T) / 2, notes


def _place_of(trait: str, traits: list[str]) -> int:
    """By its own spelling, or else in any letter case. -1 if there is no one such trait."""
    if trait in traits:
        return traits.index(trait)
    folded = [place for place, name in enumerate(traits) if name.casefold() == trait.casefold()]
    return folded[0] if len(folded) == 1 else -1
