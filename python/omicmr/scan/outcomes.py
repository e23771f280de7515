"""Reads a scan's traits in a region, and aligns its outcomes to their reference."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from omicmr.base.types import Bools, Ints
from omicmr.methods.aligned_rows import Fault, stacked
from omicmr.scan.aligning import Aligner
from omicmr.scan.checks import fault_tables
from omicmr.scan.execution import Tables
from omicmr.scan.locus import Outcomes
from omicmr.studies.reference import RegionVariants
from omicmr.studies.study import PlacedRows, Study, Trait

# A work unit has the outcomes that a store keeps together, or fewer if they would have over so many effects.
UNIT_OUTCOMES, UNIT_CELLS = 256, 24_000_000
# A method takes about so many effects at a time.
BLOCK_CELLS = 1 << 21


class TraitRows(NamedTuple):
    """The rows are numbered by trait."""

    traits: list[Trait]
    rows: list[PlacedRows]


class OutcomeRows(NamedTuple):
    """In a region of the outcomes' reference."""

    region: RegionVariants
    read: TraitRows


class AlignedOutcomes:
    """
    Attributes:
        dropped: The rows of that table which could not be aligned.
        significant_only: The outcomes whose absent variants are the weak ones.
    """

    def __init__(self, given: OutcomeRows, aligner: Aligner, threads: int) -> None:
        self._region, (traits, rows) = given
        self._ld_label, self._threads = aligner.ld_label, threads
        self.names, self._binary = [one.name for one in traits], np.array([one.binary for one in traits])
        self.rows, self.dropped = aligner(rows, self.names, self._region)
        self.significant_only: Bools = np.array([one.significant_only for one in traits], bool)
        unchecked = self.rows._replace(checked_against=None)
        for alone in np.flatnonzero(self.significant_only)[:, None]:
            present = stacked(unchecked, alone, self._binary[alone], threads)[0].present
            self.significant_only[alone] = not self._region.is_filled_by(np.flatnonzero(present))

    def blocks(self) -> Iterator[tuple[Outcomes | None, Tables]]:
        """Without the outcomes that the LD does not fit at some peak, and with `dropped` and `checks`."""
        size = max(BLOCK_CELLS // max(len(self._region.positions), 1), 1)
        for start in range(0, len(self.names), size):
            yield self._block(np.arange(start, min(start + size, len(self.names))))

    def tables(self, faults: Sequence[Fault]) -> Tables:
        return fault_tables(faults, self.names, self._region, self._ld_label)

    def _block(self, numbers: Ints) -> tuple[Outcomes | None, Tables]:
        effects, faults = stacked(self.rows, numbers, self._binary[numbers], self._threads)
        outcomes = Outcomes([self.names[at] for at in numbers], effects, self.significant_only[numbers])
        tables = self.tables(faults)
        fits = ~np.isin(outcomes.names, tables["checks"]["outcome"].to_list())
        return outcomes if fits.all() else outcomes.take(fits) if fits.any() else None, tables


def outcomes_by_unit(outcomes: Sequence[Trait], n_variants: int) -> list[Sequence[Trait]]:
    size = UNIT_OUTCOMES
    while size > 1 and size * n_variants > UNIT_CELLS:
        size //= 2
    return [outcomes[start : start + size] for start in range(0, len(outcomes) or 1, size)]


def read_traits(study: Study, traits: Sequence[Trait], bounds: Ints, are_exposures: bool) -> TraitRows:
    """The traits' rows between their bounds.

    Exposures have a pair of bounds each. Outcomes have one pair, and those with no row there are left out.
    """
    numbers = np.full(len(study.store.series), -1)
    numbers[[series for trait in traits for series in trait.series]] = [
        number for number, trait in enumerate(traits) for _ in trait.series
    ]
    which = study.between(bounds[:, 0].min(), bounds[:, 1].max())
    which = which[numbers[study.series[which]] >= 0]
    owner = numbers[study.series[which]]
    if are_exposures:
        inside = (study.last[which] >= bounds[owner, 0]) & (study.first[which] <= bounds[owner, 1])
        which, owner = which[inside], owner[inside]
    else:
        is_present = np.bincount(owner, minlength=len(traits)) > 0
        renumbered = np.cumsum(is_present) - 1
        traits = [trait for trait, present in zip(traits, is_present.tolist(), strict=True) if present]
        numbers, owner = renumbered[numbers], renumbered[owner]
    return TraitRows(list(traits), list(study.read(which, numbers, with_p=are_exposures)))
