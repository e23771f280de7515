"""The effects that one MR-BMA is fitted to."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from omicmr.base.errors import InputError, require
from omicmr.base.types import Bools, Floats
from omicmr.methods.bma.units import Units
from omicmr.methods.classical.estimator import NotEstimable
from omicmr.methods.classical.instrument_effects import InstrumentEffects
from omicmr.methods.classical.weighted_regression import MIN_UNEXPLAINED_LD, ld_inflation

MIN_VARIANTS = 3
# Squares of effects over standard errors must neither overflow nor vanish.
MAX_Z = 1e15


@dataclass(frozen=True)
class BmaInput:
    """Matrices of variants by traits, with the outcome last. The exposures' `se` may be NaN.

    Attributes:
        sds: The traits' standard deviations, or NaN.
        ld: The variants' correlations, in a sample of `ld_people`, or exact if that is 0.
        errors: The traits' error correlation.
    """

    names: list[str]
    beta: Floats
    se: Floats
    n: Floats
    eaf: Floats
    sds: Floats
    ld: Floats | None = None
    ld_people: int = 0
    errors: Floats | None = None

    def take(self, kept: Bools) -> "BmaInput":
        by_variant = {name: getattr(self, name)[kept] for name in ("beta", "se", "n", "eaf")}
        return replace(self, **by_variant, ld=None if self.ld is None else self.ld[np.ix_(kept, kept)])

    @cached_property
    def inflation(self) -> float:
        """The factor by which the LD's sampling error raises residual variance, and again that of estimates."""
        effects = InstrumentEffects(
            self.beta, self.se, self.beta[:, -1], self.se[:, -1], self.ld, self.ld_people
        )
        try:
            return ld_inflation(effects)
        except NotEstimable as error:
            raise InputError(
                f"The LD of {self.ld_people:,} people is too uncertain for {len(self.beta):,} variants. Clump them, "
                "give LD from more people with their number in `ld_people`, or set unlinked variants' LD to 0."
            ) from error

    @property
    def observations(self) -> int:
        return max(2, round(len(self.beta) / self.inflation))

    def weighted(self, units: Units) -> Floats:
        """The effects in standard deviations, over the outcome's errors."""
        with np.errstate(over="ignore"):
            columns: Floats = self.beta * np.append(units.per_effect, 1) / self.se[:, -1:]
        require(
            np.abs(columns).max() < MAX_Z and np.abs(columns[:, -1]).max() > 1 / MAX_Z,
            f"The effects are out of all proportion to the standard errors of {self.names[-1]}. Check their units.",
        )
        return columns

    def ld_roots(self) -> tuple[Floats, Floats] | tuple[None, None]:
        """The symmetric root and its inverse, which leaves each row as near as can be to its own variant."""
        if self.ld is None:
            return None, None
        values, vectors = np.linalg.eigh(self.ld * self.inflation)
        require(
            values[0] >= MIN_UNEXPLAINED_LD,
            "`ld` is singular for these variants: some repeat what others tell. Clump them, or leave some out.",
        )
        return vectors * np.sqrt(values) @ vectors.T, vectors / np.sqrt(values) @ vectors.T
