"""Outcomes given as summary statistics: spooled where an exposure has a locus, and read back by unit."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import polars as pl

from omicmr.base.errors import listing, require
from omicmr.base.types import Bools, Tables
from omicmr.data.intervals import Interval
from omicmr.io.sumstats import ReadOptions
from omicmr.loci.file_checks import judge_files
from omicmr.loci.genome import Region, VariantMap
from omicmr.loci.planning import Exposure, Locus, name_series
from omicmr.loci.units import Unit
from omicmr.loci.windows import CIS_WINDOW, Scope
from omicmr.store.ingest import Intake, Needs
from omicmr.store.spool import Spool

# A work unit holds all of them, at about 2 MB each.
MAX_OUTCOMES = 1_000


class OutcomeInput(NamedTuple):
    sources: Tables
    options: ReadOptions
    needs: Needs


class Outcomes:
    def __init__(
        self, given: OutcomeInput, spool: Spool, reference: VariantMap, loci: Sequence[Locus], threads: int
    ) -> None:
        first, last = np.array([(-2, -2), *sorted(reference.bounds(locus.interval) for locus in loci)]).T
        reach = np.maximum.accumulate(last)

        def in_a_locus(rows: pl.DataFrame) -> Bools:
            places = reference.locate(rows)
            return np.asarray(places <= reach[np.searchsorted(first, places, "right") - 1])

        anywhere, needs = Scope(None, None, CIS_WINDOW, False), replace(given.needs, wanted=in_a_locus)
        self.intake = Intake(spool, reference, anywhere, needs, given.options)
        self.intake.read(given.sources)
        named = name_series(self.intake)
        require(
            len(named) <= MAX_OUTCOMES,
            f"--outcome-stats holds {len(named):,} outcomes, and the limit is {MAX_OUTCOMES:,}. "
            "Choose some with --outcome.",
        )
        self.traits = [Exposure(name, name, tuple(series), None) for name, series in sorted(named.items())]
        self.verdicts = judge_files(self.intake, threads)
        require(
            spool.index.height or not loci,
            f"{listing(file.origin.label for file in self.intake.files)} has no variant in any exposure's region. "
            "Check that the outcomes cover those regions, on the same genome build.",
        )

    def unit(self, hull: Interval, regions: Mapping[str, Region], most_listed_apart: int) -> Unit | None:
        spool, span = self.intake.spool, self.intake.genome.bounds(hull)
        present = [
            (trait, found) for trait in self.traits if len(found := spool.stretches(trait.series, *span))
        ]
        if not present:
            return None
        rows = spool.read([(found, *span) for _, found in present])
        verdicts = {file: self.verdicts[file] for file in rows.sites["file"].unique()}
        loci = [Locus(trait, hull, hull.start) for trait, _ in present]
        return Unit(loci, rows, verdicts, regions, len(self.traits) > most_listed_apart, len(self.traits))
