"""Choosing instruments: conditional and joint selection (COJO), and clumping."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from omicmr import _core
from omicmr.base.defaults import GENOME_WIDE
from omicmr.base.errors import require
from omicmr.base.types import Floats, Ints


def require_maf(maf: float) -> None:
    require(0 <= maf < 0.5, f"--maf must be at least 0 and below 0.5, not {maf}.")


@dataclass(frozen=True)
class CojoSettings:
    p_threshold: float = GENOME_WIDE
    collinearity: float = 0.9
    ld_window: int = 10_000_000

    def __post_init__(self) -> None:
        require(
            0 < self.p_threshold <= 0.05,
            f"--p-threshold must be above 0 and at most 0.05, not {self.p_threshold}.",
        )
        require(
            0 < self.collinearity <= 0.99,
            f"--collinearity must be above 0 and at most 0.99, not {self.collinearity}.",
        )
        require(self.ld_window > 0, "--ld-window must be above 0.")


@dataclass(frozen=True)
class Statistics:
    """One trait on one chromosome, in position order, for the alleles that the panel counts.

    Attributes:
        variants: Places in the panel.
    """

    variants: Ints
    positions: Ints
    beta: Floats
    se: Floats
    frequency: Floats
    phenotypic_variance: float


class JointEffects(NamedTuple):
    """The selected variants, as places in the statistics, with their joint effects.

    Attributes:
        misplaced: The probability that a lone instrument is not its signal's causal variant, or a near copy of it.
    """

    selected: Ints
    beta: Floats
    covariance: Floats
    misplaced: float = 0.0

    @property
    def se(self) -> Floats:
        return np.sqrt(np.diag(self.covariance))


def implied_variances(beta: Floats, se: Floats, frequency: Floats, n: Floats) -> Floats:
    """The trait's variance as each variant's regression implies it. COJO takes their median."""
    return 2 * frequency * (1 - frequency) * n * (se**2 + beta**2 / (n - 1))


def select_jointly(
    panel: _core.Panel, traits: Sequence[Statistics], settings: CojoSettings, threads: int
) -> list[JointEffects]:
    # Clumping needs no SciPy, whose import would be a fifth of a short run.
    from scipy.special import chdtri

    selections = _core.cojo(
        panel,
        traits,
        threshold=float(chdtri(1, settings.p_threshold)),
        collinearity=settings.collinearity,
        window=settings.ld_window,
        remove_last=settings.p_threshold > 1e-3,
        threads=threads,
    )
    return [JointEffects(*selection) for selection in selections]


def clump_owners(
    panel: _core.Panel,
    variants: Ints,
    positions: Ints,
    strength: Floats,
    r2: float,
    window: int,
    threads: int,
) -> Ints:
    """For each variant, the place of the stronger one that claims it, or its own if it is kept.

    The variants are on one chromosome, in position order. `strength` is |z|, or anything that rises with it.
    """
    return _core.clump(panel, variants, positions, _core.rank(strength), r2, window, threads)
