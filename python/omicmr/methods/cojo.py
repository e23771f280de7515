"""Conditional and joint selection of instruments (COJO; Yang et al. 2012)."""

from collections.abc import Sequence
from dataclasses import dataclass
from math import nan
from statistics import NormalDist
from typing import NamedTuple

import numpy as np

from omicmr import _core
from omicmr.base.defaults import GENOME_WIDE
from omicmr.base.errors import require
from omicmr.base.types import Floats, Ints
from omicmr.data.marginals import Marginals
from omicmr.ld import Ld


def require_maf(maf: float) -> None:
    require(0 <= maf < 0.5, f"`maf` must be at least 0 and below 0.5, not {maf}.")


def z_of(p: float) -> float:
    """The |z| with this two-sided p."""
    return -NormalDist().inv_cdf(max(p / 2, 5e-324))


@dataclass(frozen=True)
class CojoSettings:
    """
    Attributes:
        collinearity: The largest R² of a selected variant on the others.
        ld_window: Variants this many base pairs apart are taken to be uncorrelated.
    """

    p_threshold: float = GENOME_WIDE
    collinearity: float = 0.9
    ld_window: int = 10_000_000

    def __post_init__(self) -> None:
        require(
            0 < self.p_threshold <= 0.05,
            f"`p_threshold` must be above 0 and at most 0.05, not {self.p_threshold}.",
        )
        require(
            0 < self.collinearity <= 0.99,
            f"`collinearity` must be above 0 and at most 0.99, not {self.collinearity}.",
        )
        require(self.ld_window > 0, "`ld_window` must be above 0.")


DEFAULT_COJO = CojoSettings()


class JointEffects(NamedTuple):
    """The selected variants, as places among the trait's, with their joint effects.

    Attributes:
        covariance: Of `beta`, with the sampling error of the LD between the instruments.
        prob_not_causal: That a lone instrument is neither its signal's causal variant nor a near copy of it.
        variance: The trait's, as it was used.
    """

    selected: Ints
    beta: Floats
    covariance: Floats
    prob_not_causal: float = 0.0
    variance: float = nan

    @property
    def se(self) -> Floats:
        return np.sqrt(np.diag(self.covariance))


class Candidates(NamedTuple):
    """One trait's present effects, as the core's `instruments::Candidates` describes them."""

    ld: Ld
    positions: Ints
    beta: Floats
    se: Floats
    frequency: Floats
    has_frequencies: bool
    phenotypic_variance: float


def cojo(trait: Marginals, ld: Ld, settings: CojoSettings = DEFAULT_COJO, threads: int = 1) -> JointEffects:
    """Selects one trait's independent signals. With exact LD, the result is that of GCTA's `--cojo-slct`."""
    return cojo_many([(trait, ld)], settings, threads)[0]


def cojo_many(
    traits: Sequence[tuple[Marginals, Ld]], settings: CojoSettings = DEFAULT_COJO, threads: int = 1
) -> list[JointEffects]:
    """`cojo` for each trait with its LD. Parts of one `Ld` are served by one pass over the genotypes a step."""
    present = [ld.at_present(trait) for trait, ld in traits]
    candidates = [_candidates(trait, ld) for trait, ld, _ in present]
    selections = _core.cojo(
        candidates,
        threshold=z_of(settings.p_threshold) ** 2,
        collinearity=settings.collinearity,
        window=min(settings.ld_window, 2**62),
        remove_last=settings.p_threshold > 1e-3,
        threads=threads,
    )
    return [
        JointEffects(places[selected], beta, covariance, doubt, own.phenotypic_variance)
        for (selected, beta, covariance, doubt), (*_, places), own in zip(
            selections, present, candidates, strict=True
        )
    ]


def _candidates(trait: Marginals, ld: Ld) -> Candidates:
    if (unknown := np.isnan(trait.eaf)).any():
        trait = trait.replace(eaf=np.where(unknown, ld.frequencies, trait.eaf))
    beta, se, frequency = map(np.ascontiguousarray, (trait.beta, trait.se, trait.frequencies))
    has_frequencies = not np.isnan(trait.eaf).all()
    return Candidates(
        ld, ld.ordered_positions, beta, se, frequency, has_frequencies, float(trait.trait_variance)
    )
