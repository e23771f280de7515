"""The joint model on arrays in memory."""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np

from omicmr.base.errors import require
from omicmr.base.seeds import DEFAULT_SEED, named_seed
from omicmr.base.types import Floats, Ints
from omicmr.data.marginals import Marginals
from omicmr.ld import Ld
from omicmr.methods.joint.settings import JointPriors, JointSettings
from omicmr.methods.joint.stages import (
    Columns,
    Genome,
    ListedGene,
    ReducedOutcome,
    StretchExposures,
    background_of,
)
from omicmr.methods.signals import signals_of_stack

_BY_EXPOSURE = ("pip", "other_route", "overlap", "beta", "se", "pp4")


@dataclass(frozen=True)
class JointFit:
    """The arrays have an entry for each exposure, locus after locus, with NaN for one that has no signal.

    Attributes:
        pip: The probability that the exposure is causal.
        other_route: The probability that one of its signals acts on the outcome, but not through it.
        overlap: The correlation of its errors with the outcome's.
        beta: Its effect, given that it is causal, and `se` the SD of that.
        pp4: The probability that one of its signals is one of the outcome's.
        effector_prob: For each gene that is measured or near a signal, that it acts by any route.
        priors: As they were learned.
        explained_by_genes: Causal exposures' share of the χ² of the outcome's signals.
        tables: The columns of `signals`, of `links` from signals to genes, and of `genes` and `pairs`. Genes are
            numbered in the order of `genes`, and then of `gene_spans`.
    """

    pip: Floats
    other_route: Floats
    overlap: Floats
    beta: Floats
    se: Floats
    pp4: Floats
    n_signals: Ints
    effector_prob: dict[Hashable, float]
    priors: JointPriors
    background: float
    explained_by_genes: float
    tables: Columns = field(repr=False)


def joint_model(
    exposures: Marginals | Sequence[Marginals],
    outcome: Marginals | Sequence[Marginals],
    ld: Ld | Sequence[Ld],
    settings: JointSettings | None = None,
    *,
    outcome_ld: Ld | Sequence[Ld] | None = None,
    genes: Sequence[Hashable] | None = None,
    gene_spans: Mapping[Hashable, tuple[int, int, int]] | None = None,
    seed: int = DEFAULT_SEED,
    threads: int = 0,
) -> JointFit:
    """Which exposures of a locus are causal for one outcome.

    Args:
        exposures: A stack of the locus's exposures, with NaN outside each one's window.
        outcome: At the same variants.
        ld: Of those variants. For several independent loci, whose priors are then learned together, each of
            the first three arguments is a sequence.
        outcome_ld: The outcome's own, of the same variants.
        genes: Each exposure's gene, where some are one gene in several tissues. By default its number.
        gene_spans: For genes, measured or not: the number of the locus, and the first and last base.
    """
    settings, spans = settings or JointSettings(), gene_spans or {}
    stacks = [exposures] if isinstance(exposures, Marginals) else exposures
    outcomes = [outcome] if isinstance(outcome, Marginals) else outcome
    lds = [ld] if isinstance(ld, Ld) else ld
    others = lds if outcome_ld is None else [outcome_ld] if isinstance(outcome_ld, Ld) else outcome_ld
    require(
        len(stacks) == len(outcomes) == len(lds) == len(others) > 0,
        "Give `exposures`, `outcome` and `ld` for each locus.",
    )
    require(all(one.n_traits == 1 for one in outcomes), "The joint model takes one `outcome` at a time.")
    require(
        not spans or all(one.positions is not None for one in lds),
        "`gene_spans` needs an `ld` with positions.",
    )
    loci = np.repeat(np.arange(len(stacks)), [stack.n_traits for stack in stacks]).tolist()
    labels = range(len(loci)) if genes is None else genes
    require(len(labels) == len(loci), "`genes` must name the gene of each exposure.")
    # A label that recurs at another locus is another gene.
    keys = list(zip(loci, labels, strict=True))
    listed = dict.fromkeys(keys) | {(span[0], label): span for label, span in spans.items()}
    numbers = {key: number for number, key in enumerate(listed)}
    reduced, n_signals = [], list[int]()
    for locus, (stack, effects, own_ld) in enumerate(zip(stacks, outcomes, lds, strict=True)):
        found = signals_of_stack(stack, own_ld, settings.exposure_z, threads)
        own = [(at, numbers[keys[at]], one.stored) for at, one in enumerate(found, len(n_signals))]
        prepared = StretchExposures(own, {}, np.arange(len(own_ld)), others[locus], threads)
        reduced += prepared.reduce(effects, (locus, 0, len(own_ld)), settings)
        n_signals += [one.n_signals for one in found]
    chi2_sum = sum(one.background * one.variants for one in reduced)
    background = background_of(chi2_sum, sum(one.variants for one in reduced), settings)
    genome = Genome([ListedGene(span) for span in listed.values()], [""] * len(loci), settings)
    whole = ReducedOutcome([one.stored for one in reduced], background, named_seed(seed))
    tables, (learned,) = genome.weigh([whole], settings.priors, threads)
    figures = {name: np.full(len(loci), np.nan) for name in _BY_EXPOSURE}
    for name, values in figures.items():
        values[tables["pairs"]["exposure"]] = tables["pairs"][name]
    names, effectors = [label for _, label in listed], tables["genes"]
    return JointFit(
        **figures,
        n_signals=np.array(n_signals),
        effector_prob={
            names[gene]: float(value)
            for gene, value in zip(effectors["gene"], effectors["effector_prob"], strict=True)
        },
        priors=learned.priors,
        background=background,
        explained_by_genes=learned.chi2_of_genes / learned.chi2 if learned.chi2 else np.nan,
        tables=tables,
    )
