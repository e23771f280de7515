"""LD as functions, so that a region's whole matrix need never be formed."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np

from omicmr import _core
from omicmr.base.types import Bools, Floats, Ints

# Signed correlations of the effect alleles: of a few variants (rows) with all of the region's (columns).
LdRows: TypeAlias = Callable[[Ints], Floats]
# The same as a list, from `remembered`.
RememberedRows: TypeAlias = Callable[[Ints], list[Floats]]
# The same, of some variants (rows) with some others (columns).
LdBlock: TypeAlias = Callable[[Ints, Ints], Floats]


@dataclass(frozen=True)
class MatrixPanel:
    """Some rows of an LD matrix, which answer as a panel of genotypes does.

    Attributes:
        r: None where there are only variants, and no LD.
        frequencies: NaN where unknown.
    """

    r: Floats | None
    rows: Ints
    frequencies: Floats

    def __reduce__(self) -> tuple[Any, ...]:
        """A cluster is sent only these rows' part of the matrix."""
        part = None if self.r is None else self.r[np.ix_(self.rows, self.rows)]
        return MatrixPanel, (part, np.arange(len(self.rows)), self.frequencies)

    def is_common(self, maf: float) -> Bools:
        return ~(np.minimum(self.frequencies, 1 - self.frequencies) <= maf)

    def correlations(self, probes: Ints, targets: Ints, threads: int) -> Floats:
        assert self.r is not None
        return self.r[self.rows[probes, None], self.rows[targets]].T

    def ld(self, variants: Ints, threads: int) -> Floats:
        return self.correlations(variants, variants, threads).T


Linkage: TypeAlias = _core.Panel | MatrixPanel


def rows_of(ld: Floats) -> LdRows:
    return lambda rows: ld[rows]


def remembered(ld_rows: LdRows) -> RememberedRows:
    """Reads each row once, however many traits and methods ask for it."""
    known: dict[int, Floats] = {}

    def rows(variants: Ints) -> list[Floats]:
        if new := sorted(set(variants.tolist()) - known.keys()):
            known.update(zip(new, ld_rows(np.array(new)), strict=True))
        return [known[variant] for variant in variants.tolist()]

    return rows


def blocks_of(ld: Floats) -> LdBlock:
    return lambda rows, columns: ld[rows[:, None], columns]


def rows_of_panel(panel: Linkage, variants: Ints, threads: int = 1) -> LdRows:
    """For the region that is these variants of the panel, with effects on the alleles that it counts."""
    return lambda rows: panel.correlations(variants[rows], variants, threads).T


def blocks_of_panel(panel: Linkage, variants: Ints, threads: int = 1) -> LdBlock:
    """For the region that is these variants of the panel, with effects on the alleles that it counts."""

    def block(rows: Ints, columns: Ints) -> Floats:
        if rows is columns:
            return panel.ld(variants[rows], threads)
        return panel.correlations(variants[rows], variants[columns], threads).T

    return block
