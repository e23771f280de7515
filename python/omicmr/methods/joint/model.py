"""The joint model on arrays in memory."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass

import numpy as np

from omicmr.base.errors import require
from omicmr.base.seeds import DEFAULT_SEED, named_seed
from omicmr.base.types import Floats, Ints
from omicmr.data.marginals import Marginals
from omicmr.ld import Ld
from omicmr.methods.joint.settings import JointPriors, JointSettings
from omicmr.methods.joint.stages import Candidate, FineMappedExposures, background_of, weigh


@dataclass(frozen=True)
class JointFit:
    """The arrays have an entry for each exposure, locus after locus, with NaN for one that has no signal.

    Attributes:
        pip: The probability that the exposure is causal.
        other_route: The probability that its strongest signal acts on the outcome, but not through it.
        overlap: The correlation of its errors with the outcome's.
        priors: Their posterior mean.
        explained_by_genes: Causal exposures' share of the χ² that all effects explain.
    """

    pip: Floats
    other_route: Floats
    overlap: Floats
    n_signals: Ints
    priors: JointPriors
    background: float
    explained_by_genes: float


def joint_model(
    exposures: Marginals | Sequence[Marginals],
    outcome: Marginals | Sequence[Marginals],
    ld: Ld | Sequence[Ld],
    settings: JointSettings | None = None,
    *,
    genes: Sequence[Hashable] | None = None,
    seed: int = DEFAULT_SEED,
    threads: int = 0,
) -> JointFit:
    """Which exposures of a locus are causal for one outcome.

    Args:
        exposures: A stack of the locus's exposures, with NaN outside each one's window.
        outcome: At the same variants.
        ld: Of those variants. For several independent loci, whose priors are then learned together, each of
            the first three arguments is a sequence.
        genes: Each exposure's gene, where some are one gene in several tissues.
    """
    settings = settings or JointSettings()
    stacks = [exposures] if isinstance(exposures, Marginals) else exposures
    outcomes = [outcome] if isinstance(outcome, Marginals) else outcome
    lds = [ld] if isinstance(ld, Ld) else ld
    require(
        len(stacks) == len(outcomes) == len(lds) > 0, "Give `exposures`, `outcome` and `ld` for each locus."
    )
    require(all(one.n_traits == 1 for one in outcomes), "The joint model takes one `outcome` at a time.")
    starts = np.cumsum([0, *(stack.n_traits for stack in stacks)])
    labels = range(starts[-1]) if genes is None else genes
    require(len(labels) == starts[-1], "`genes` must name the gene of each exposure.")
    reduced, n_signals = [], []
    for stack, effects, own_ld, start in zip(stacks, outcomes, lds, starts, strict=False):
        own_ld.require_same_variants(stack)
        traits = map(stack.traits, range(stack.n_traits))
        candidates = [
            Candidate(np.flatnonzero(trait.present), trait.take(trait.present), labels[start + at])
            for at, trait in enumerate(traits)
        ]
        fine_mapped = FineMappedExposures(candidates, own_ld, settings, threads)
        reduced += fine_mapped.reduce(effects, own_ld, threads)
        n_signals += fine_mapped.signal_counts
    chi2_sum = sum(one.background * one.variants for one in reduced)
    background = background_of(chi2_sum, sum(one.variants for one in reduced), settings)
    regions = [(one.stored, background, named_seed(seed, str(at))) for at, one in enumerate(reduced)]
    found = weigh([(regions, named_seed(seed))], settings.priors, settings, starts[-1], threads)
    figures = np.full((3, starts[-1]), np.nan)
    figures[:, starts[found.region] + found.exposure] = found.pip, found.other_route, found.overlap
    (learned,) = found.learned
    pip, other_route, overlap = figures
    return JointFit(
        pip, other_route, overlap, np.array(n_signals), learned.priors, background, learned.explained_by_genes
    )
