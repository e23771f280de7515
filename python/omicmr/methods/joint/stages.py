"""The three stages of the joint model, which a scan runs in different places."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from omicmr import _core
from omicmr.base.types import Floats, Ints
from omicmr.data.marginals import Marginals
from omicmr.ld import Ld
from omicmr.methods.joint.settings import KINDS, JointPriors, JointSettings

# The mean χ² of a few loci is mostly chance, so it counts half once it rests on this many variants.
BACKGROUND_VARIANTS = 10_000
# From so many pairs on, chains are shorter.
GRID_PAIRS = 50_000


class Candidate(NamedTuple):
    """An exposure with effects at some of a locus's variants. The tissues of one gene have the same `gene`."""

    variants: Ints
    effects: Marginals
    gene: Hashable
    is_reported: bool = True


class Reduced(NamedTuple):
    """One outcome at one locus. `background` is the mean χ² that its signals leave of its `variants`."""

    stored: bytes
    background: float
    variants: int


class FineMappedExposures:
    """A locus's exposures, fine-mapped once for any number of outcomes."""

    def __init__(self, exposures: Sequence[Candidate], ld: Ld, settings: JointSettings, threads: int) -> None:
        numbers = {one.gene: number for number, one in enumerate(exposures)}
        given = [
            (one.variants, one.effects.score_z, one.effects.sizes, numbers[one.gene], one.is_reported)
            for one in exposures
        ]
        self._kernel = _core.JointExposures(ld, given, settings, threads)
        self.signal_counts = self._kernel.signal_counts

    def reduce(self, outcomes: Marginals, ld: Ld, threads: int) -> list[Reduced]:
        """`ld` is the outcomes' own, at the same variants as the exposures'."""
        ld.require_same_variants(outcomes)
        outcomes = outcomes if outcomes.is_stacked else outcomes.stacked()
        regions = self._kernel.reduce(ld, outcomes.score_z, outcomes.sizes, threads)
        counts = np.count_nonzero(outcomes.present, axis=1).tolist()
        return [Reduced(*region, count) for region, count in zip(regions, counts, strict=True)]


def background_of(chi2_sum: float, variants: float, settings: JointSettings) -> float:
    """The variance of an outcome's z-scores away from its signals, from the χ² that they leave in all loci."""
    return settings.background or 1 + max(chi2_sum - variants, 0) / (variants + BACKGROUND_VARIANTS)


@dataclass(frozen=True)
class Learned:
    """The posterior mean of a group's priors, and the χ² that each kind of effect explains in it."""

    priors: JointPriors
    explained: dict[str, float]

    @property
    def explained_by_genes(self) -> float:
        total = sum(self.explained.values())
        return self.explained["gene"] / total if total else np.nan


@dataclass(frozen=True)
class Weighed:
    """A row for each exposure that could be tested in each region, and the rivals of those rows.

    `region` counts through all the groups, and an exposure is numbered within its region.
    """

    region: Ints
    exposure: Ints
    pip: Floats
    other_route: Floats
    association_z: Floats
    overlap: Floats
    rival_row: Ints
    rival_exposure: Ints
    rival_pip: Floats
    learned: list[Learned]


def weigh(
    groups: Sequence[tuple[Sequence[tuple[bytes, float, int]], int]],
    priors: JointPriors,
    settings: JointSettings,
    pairs: int,
    threads: int,
) -> Weighed:
    """Each group is its regions, as (stored, background, seed), and a seed. Its regions share their priors.

    `pairs` is how many the whole run has. A smaller run can afford longer chains.
    """
    sweeps = settings.sweeps or int(
        np.clip(100_000 // max(pairs, 1), 300 if pairs < GRID_PAIRS else 150, 4000)
    )
    stated = priors.rates, priors.mixtures
    fields = _core.weigh_regions(groups, stated, settings.learn, (max(sweeps // 4, 60), sweeps), threads)
    fields["learned"] = [
        Learned(
            JointPriors(**_by_kind(np.minimum(rates, 0.5).tolist()), scales=_by_kind(scales)),
            _by_kind(explained),
        )
        for rates, scales, explained in fields["learned"]
    ]
    return Weighed(**fields)


def _by_kind(values: Sequence[Any]) -> dict[str, Any]:
    return dict(zip(KINDS, values, strict=True))
