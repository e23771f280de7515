"""What an `Ld` reads its correlations from: genotypes, or a matrix."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np

from omicmr import _core
from omicmr.base.types import Bools, Floats, Ints
from omicmr.io.genotype_files import Reader
from omicmr.ld.genotypes import load_panel


@dataclass(frozen=True, eq=False)
class MatrixSource:
    """`r` is a checked matrix in C order, and `frequencies` are NaN where unknown."""

    r: Floats
    frequencies: Floats

    @property
    def kernel(self) -> tuple[Floats, Floats]:
        return self.r, self.frequencies

    def is_common(self, maf: float, places: Ints) -> Bools:
        frequencies = self.frequencies[places]
        return ~(np.minimum(frequencies, 1 - frequencies) <= maf)

    def block(self, rows: Ints, columns: Ints, threads: int) -> Floats:
        return self.r[rows[:, None], columns]

    def square(self, places: Ints, threads: int) -> Floats:
        return self.block(places, places, threads)

    def part(self, places: Ints) -> Self:
        return type(self)(self.square(places, 1), self.frequencies[places])


@dataclass(frozen=True, eq=False)
class PanelSource:
    """Some rows of genotype files in some people. They are read at their first use, where that is."""

    reader: Reader
    rows: Ints
    members: Bools
    threads: int

    def __reduce__(self) -> tuple[Any, ...]:
        return PanelSource, (self.reader, self.rows, self.members, self.threads)

    @cached_property
    def panel(self) -> _core.Panel:
        return load_panel(self.reader, self.rows, self.members, self.threads)

    @cached_property
    def kernel(self) -> _core.PanelRows:
        return _core.PanelRows(self.panel)

    @cached_property
    def frequencies(self) -> Floats:
        return self.panel.frequencies

    def is_common(self, maf: float, places: Ints) -> Bools:
        return self.panel.is_common(maf)[places]

    def block(self, rows: Ints, columns: Ints, threads: int) -> Floats:
        return self.panel.correlations(rows, columns, threads).T

    def square(self, places: Ints, threads: int) -> Floats:
        return self.panel.ld(places, threads).T

    def part(self, places: Ints) -> Self:
        return type(self)(self.reader, self.rows[places], self.members, self.threads)
