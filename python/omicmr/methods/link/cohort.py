"""MR-link's models of an outcome cohort, for many genes and outcomes at once."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, TypeAlias

import numpy as np

from omicmr import _core
from omicmr.base.seeds import DEFAULT_SEED, named_seed
from omicmr.base.types import Floats, Ints
from omicmr.methods.classical.weighted_regression import two_sided_p
from omicmr.methods.cojo import JointEffects
from omicmr.methods.link.sparse import DEFAULT_SPARSE, SparseFit
from omicmr.methods.outcome_groups import OutcomeGroup

LinkModel: TypeAlias = Literal["sparse", "ridge", "ols"]


@dataclass(frozen=True)
class Gene:
    """An exposure, by places in the cohort's panel, which is in position order.

    Attributes:
        window: The first place of its region and one past the last.
        joint: Its instruments, with their effects per allele that the cohort counts.
    """

    name: str
    window: tuple[int, int]
    joint: JointEffects


@dataclass(frozen=True)
class GeneFit:
    """One gene against each outcome of a group. The ridge's p is raw, and still to be calibrated.

    Attributes:
        tags: Places in the panel. The sparse model has none.
        sparse: All that the sparse model reports, for each outcome. Its carriers are places in the panel.
    """

    tags: Ints
    status: list[str]
    beta: Floats
    se: Floats
    p: Floats
    sparse: Sequence[SparseFit] = ()


def fit_genes(
    panel: _core.Panel,
    groups: Sequence[OutcomeGroup],
    genes: Sequence[Gene],
    model: LinkModel,
    maf: float,
    threads: int,
    seed: int = DEFAULT_SEED,
    outcomes: Sequence[str] | None = None,
) -> list[list[GeneFit]]:
    """Each group's fit of each gene. `outcomes` names all the outcomes, for the sparse model's streams."""
    if model != "sparse":
        found = _core.fit_tagged(
            panel, [group.core for group in groups], genes, model == "ridge", maf, threads
        )
        return [_tagged_genes(group, model, *fits) for group, fits in zip(groups, found, strict=True)]
    by_group = []
    for group in groups:
        names = [str(column) if outcomes is None else outcomes[column] for column in group.columns]
        seeds = [[named_seed(seed, gene.name, name) for name in names] for gene in genes]
        own = panel.among(group.cohort, threads)
        posteriors = _core.fit_sparse_cohort(own, group.core, genes, seeds, maf, DEFAULT_SPARSE, threads)
        by_group.append(
            [_sparse_gene([SparseFit(*fit) for fit in fits or ()], len(names)) for fits in posteriors]
        )
    return by_group


def _tagged_genes(
    group: OutcomeGroup, model: LinkModel, tags: list[Ints], statuses: list[str], *estimates: list[float]
) -> list[GeneFit]:
    each = len(group.columns)
    beta, se = np.reshape(estimates, (2, len(tags), each))
    freedom = group.people - group.basis.shape[1] - np.array([[len(own)] for own in tags]) - 1
    p = two_sided_p(beta / np.maximum(se, 1e-300), None if model == "ridge" else freedom)
    return [
        GeneFit(own, statuses[at * each : (at + 1) * each], beta[at], se[at], p[at])
        for at, own in enumerate(tags)
    ]


def _sparse_gene(fits: list[SparseFit], outcomes: int) -> GeneFit:
    status = "ok" if fits else "instruments_do_not_vary"
    rows = [(fit.beta, fit.se, fit.p) for fit in fits] or [(np.nan, np.nan, np.nan)] * outcomes
    beta, se, p = np.array(rows).T
    return GeneFit(np.empty(0, np.int64), [status] * outcomes, beta, se, p, fits)
