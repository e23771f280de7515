"""The stages of the joint model that follow the exposures' signals. A scan runs them in different places."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from omicmr import _core
from omicmr.base.types import Ints
from omicmr.data.marginals import Marginals
from omicmr.ld import Ld
from omicmr.methods.aligned_rows import AlignedRows, Fault
from omicmr.methods.joint.settings import KINDS, RATES, ROUTES, JointPriors, JointSettings

# The mean χ² of a few loci is mostly chance, so it counts half once it rests on this many variants.
BACKGROUND_VARIANTS = 10_000
SWEEPS = 4_000

# The stretches of a gene, in order, in which a variant can change its protein.
Coding: TypeAlias = Sequence[tuple[int, int]]
# By name, the columns of `signals`, `members`, `links`, `genes` and `pairs`. Each has `outcome`.
Columns: TypeAlias = dict[str, dict[str, Any]]
# The chromosome's number, and the range of the variants whose signals are a stretch's own.
Owned: TypeAlias = tuple[int, int, int]
_Stated: TypeAlias = tuple[list[float], list[float], list[list[float]], float, float, float, list[float]]


class Reduced(NamedTuple):
    """One outcome in one stretch. `background` is the mean χ² that its signals leave of its `variants`."""

    stored: bytes
    background: float
    variants: int
    people: float


class StretchExposures:
    """The exposures of a stretch of a chromosome, made ready for any number of outcomes.

    Args:
        exposures: Each one's number, its gene's and its stored signals.
        names: The numbers by which those signals know the variants of `ld`, which is the outcomes'.
    """

    def __init__(
        self,
        exposures: Sequence[tuple[int, int, bytes]],
        coding: Mapping[int, Coding],
        names: Ints,
        ld: Ld,
        threads: int,
    ) -> None:
        self._ld, self._threads = ld, threads
        self._kernel = _core.JointExposures(
            ld, exposures, coding, names.astype(np.uint32), ld.ordered_positions, threads
        )

    def reduce(self, outcomes: Marginals, owned: Owned, settings: JointSettings) -> list[Reduced]:
        self._ld.require_same_variants(outcomes := outcomes.stacked())
        effects = outcomes.beta, outcomes.se, outcomes.sizes
        return list(
            map(Reduced._make, self._kernel.reduce(self._ld, effects, owned, settings, self._threads))
        )

    def reduce_rows(
        self, rows: AlignedRows, numbers: list[int], owned: Owned, settings: JointSettings
    ) -> tuple[list[Reduced], list[Fault]]:
        """Of some outcomes among these rows, with the faults that the check of LD finds in them."""
        reduced, faults = self._kernel.reduce_rows(self._ld, (rows, numbers), owned, settings, self._threads)
        return list(map(Reduced._make, reduced)), faults


def background_of(chi2_sum: float, variants: float, settings: JointSettings) -> float:
    """The variance of an outcome's z-scores away from its signals, from the χ² that they leave in all loci."""
    return settings.background or 1 + max(chi2_sum - variants, 0) / (variants + BACKGROUND_VARIANTS)


class ListedGene(NamedTuple):
    """`span` is its chromosome's number and its first and last base. `weight` is the factor on its priors."""

    span: tuple[int, int, int] | None = None
    weight: float = 1.0
    coding: Coding = ()


class ReducedOutcome(NamedTuple):
    stretches: Sequence[bytes]
    background: float
    seed: int


class Learned(NamedTuple):
    """An outcome's priors, the χ² of all its signals, and that of those which causal exposures explain."""

    priors: JointPriors
    chi2: float
    chi2_of_genes: float


class Genome:
    """The genes of a run. `tissues` names each exposure's, by which priors are learned."""

    def __init__(self, genes: Sequence[ListedGene], tissues: Sequence[str], settings: JointSettings) -> None:
        self._settings, self._tissues = settings, sorted(set(tissues))
        numbers = {name: number for number, name in enumerate(self._tissues)}
        self._kernel = _core.JointGenome(genes, [numbers[name] for name in tissues])

    def learn_together(self, outcomes: Sequence[ReducedOutcome], threads: int) -> JointPriors:
        """The priors that these outcomes would have if they had the same ones."""
        settings = self._settings
        stated = self._stated(settings.priors)
        return self._priors(self._kernel.learn_together(outcomes, stated, settings.outcome_z, threads))

    def weigh(
        self, outcomes: Sequence[ReducedOutcome], centre: JointPriors, threads: int
    ) -> tuple[Columns, list[Learned]]:
        """Each outcome learns priors of its own around `centre`, unless the settings forbid it."""
        plan = self._settings.outcome_z, self._settings.learn, self._settings.sweeps or SWEEPS
        tables, learned = self._kernel.weigh(outcomes, self._stated(centre), plan, threads)
        return tables, [Learned(self._priors(stated), *explained) for stated, explained in learned]

    def _stated(self, priors: JointPriors) -> _Stated:
        routes = list((ROUTES | dict(priors.routes)).values())
        tissues = [priors.tissues.get(name, 1.0) for name in self._tissues]
        return priors.rates, routes, priors.mixtures, priors.loose, priors.qtl, priors.geneless, tissues

    def _priors(self, stated: _Stated) -> JointPriors:
        rates, routes, scales, loose, qtl, geneless, tissues = stated
        named: dict[str, Any] = dict(zip(RATES, rates, strict=True))
        for name, keys, values in (("routes", ROUTES, routes), ("tissues", self._tissues, tissues)):
            named[name] = {key: min(value, 100) for key, value in zip(keys, values, strict=True)}
        mixtures = dict(zip(KINDS, scales, strict=True))
        return JointPriors(**named, scales=mixtures, loose=loose, qtl=qtl, geneless=geneless)
