"""Linear regression of many traits on each variant of a region."""

from dataclasses import dataclass

import numpy as np

from omicmr import _core
from omicmr.base.types import Bools, Floats, Ints
from omicmr.methods.outcome_groups import OutcomeGroup


@dataclass(frozen=True)
class Associations:
    """A group of traits against some variants of a panel, or all.

    Attributes:
        xtx: Each variant's sum of squares, after the covariates if they are fitted jointly.
        testable: Whether anything is left of it.
    """

    xtx: Floats
    xty: Floats
    yty: Floats
    testable: Bools
    dof: int

    def effects(self, trait: int, variants: Ints) -> tuple[Floats, Floats]:
        """beta and se of one of the group's traits, at testable variants."""
        xtx, xty = self.xtx[variants], self.xty[variants, trait]
        beta = xty / xtx
        rss = np.maximum(self.yty[trait] - beta * xty, 1e-15 * self.yty[trait])
        return beta, np.sqrt(rss / (self.dof * xtx))


def associate(
    panel: _core.Panel, group: OutcomeGroup, jointly: bool, threads: int, variants: Ints | None = None
) -> Associations:
    """`panel` holds the group's people. If not `jointly`, the covariates adjust the traits and not the genotypes."""
    basis = group.basis if jointly else group.basis[:, :0]
    variants = np.arange(len(panel.squares)) if variants is None else variants
    squares = panel.squares[variants]
    products = panel.project(variants, np.hstack([group.residuals, basis]), threads)
    xty, covariates = np.hsplit(products, [len(group.columns)])
    xtx = squares - np.einsum("ij,ij->i", covariates, covariates)
    return Associations(xtx, xty, group.yty, xtx > 1e-8 * squares, panel.people - basis.shape[1] - 2)
