"""What every scan does with its outcomes, whatever form its exposures have."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Iterable, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, replace
from functools import cached_property
from operator import attrgetter
from pathlib import PurePath
from typing import TypeVar

import numpy as np
import polars as pl

from omicmr.data.intervals import Interval
from omicmr.io.genes import Gene, GenePositions
from omicmr.io.sumstats import DROPPED_SCHEMA
from omicmr.io.sumstats.scales import MAX_LINEAR_VARIANCE
from omicmr.ld.published import PublishedLd
from omicmr.scan.aligning import Aligner, Unused
from omicmr.scan.checks import CHECK_SCHEMA, LD_MISMATCH, SEEN_SCHEMA, misfit_notes
from omicmr.scan.execution import Execution, Tables, new_parts, run_units
from omicmr.scan.ld_fit import Drift, measure_drift
from omicmr.scan.left_out import unusable_rows
from omicmr.scan.locus import EVERY_TRAIT, MAX_LISTED_APART
from omicmr.scan.outcomes import OutcomeRows, TraitRows, outcomes_by_unit, read_traits
from omicmr.scan.parts import Parts
from omicmr.store.store import InputFile
from omicmr.studies.builds import MatchOptions
from omicmr.studies.gene_builds import Landing
from omicmr.studies.inputs import Statistics
from omicmr.studies.opening import open_outcomes, require_uncut
from omicmr.studies.reference import Reference, RegionVariants
from omicmr.studies.study import Study, Trait
from omicmr.studies.windows import outcome_cover

Task = TypeVar("Task")

_NAMED_FILES = 4
# Of the exposures' columns, those that no table reports.
INNER_COLUMNS = ("trait", "key", "tissue", "is_protein")
EXPOSURE_SCHEMA = pl.Schema(
    dict.fromkeys(("exposure", "trait", "gene", "status", "chrom"), pl.String())
    | dict.fromkeys(("start", "end", "lead_pos"), pl.Int64())
    | {"mhc": pl.Boolean()}
    | dict.fromkeys(("gene_start", "gene_end"), pl.Int64())
    | {"key": pl.String(), "tissue": pl.String(), "is_protein": pl.Boolean()}
)


@dataclass(frozen=True)
class Setup:
    """`stack` closes what the scan opens."""

    stack: ExitStack
    options: MatchOptions
    execution: Execution
    unused: Unused


class OutcomeScan(ABC):
    """Read `exposures`, `skipped`, `dropped` and `notes` after the passes, since those add to them.

    Attributes:
        outcomes: The names of those given as summary statistics, in order.
        cover: Where they are read.
        drift: Of the LD of the `exposures` and of the `outcomes`.
    """

    def __init__(
        self, setup: Setup, outcome_reference: Reference, landing: Landing, has_cohort: bool
    ) -> None:
        self._setup, self._landing, self._has_cohort = setup, landing, has_cohort
        self.outcome_reference, self.outcomes, self.cover = outcome_reference, list[str](), list[Interval]()
        self.drift = {"exposures": Drift(), "outcomes": Drift()}
        self._outcomes: Study | None = None
        self._studies: list[Study] = []
        self._unread: list[tuple[pl.DataFrame, list[str]]] = []
        self._passes: list[Parts] = []

    def _open_outcomes(
        self,
        outcomes: Statistics | None,
        traits: Iterable[tuple[str, str | None]],
        windows: list[Interval],
        n_genes: int,
    ) -> None:
        """`n_genes` is how many are measured, or 0 if the outcomes' signals at other genes are of no interest."""
        setup, reference, scope = self._setup, self.outcome_reference, self._landing.scope
        self.cover = outcome_cover(windows, n_genes, self.genes, scope, reference) if n_genes else windows
        if outcomes is not None:
            self._outcomes = study = open_outcomes(
                setup.stack, outcomes, reference, self.cover, setup.options
            )
            require_uncut(study, scope, traits, windows, False)
            if any(file.cut and file.n_left_out for file in study.store.files):
                self.cover = windows
            self.outcomes = [trait.name for trait in study.traits]
            self._studies.append(study)
        for panel in {study.reference.panel for study in self._studies}:
            if isinstance(panel, PublishedLd):
                minor = [one.minor_frequencies() for one in self._studies if one.reference.panel is panel]
                either = np.where(minor[0] >= 0, minor[0], minor[-1])
                panel.keep_only((minor[0] != -1) | (minor[-1] != -1))
                panel.studies_maf = np.where(either >= 0, either, np.nan)
        for study in self._studies:
            self._unread.append(unusable_rows(study, study.traits))
            self.drift["outcomes" if study is self._outcomes else "exposures"] = measure_drift(
                study, setup.execution.threads
            )

    @property
    @abstractmethod
    def exposures(self) -> pl.DataFrame:
        """Rows of `EXPOSURE_SCHEMA` in order of name, with `status` null unless the exposure was skipped or failed."""

    @cached_property
    def genes(self) -> list[Gene]:
        """Those of `genes`, measured or not, on the reference's build."""
        return self._landing.every_gene()

    @property
    def gene_table(self) -> GenePositions | None:
        return self._landing.scope.genes

    def moved(self, interval: Interval) -> Interval | None:
        """From the build of the genes to that of the reference."""
        return self._landing.move(interval) if self._landing.move else interval

    @cached_property
    def files(self) -> dict[str, InputFile]:
        """Each trait's first."""
        return {
            trait.name: study.store.files[study.store.file_of[trait.series[0]]]
            for study in self._studies
            for trait in study.traits
        }

    @property
    def binary(self) -> frozenset[str]:
        """The traits whose files show that their effects are log odds ratios."""
        return frozenset(trait.name for study in self._studies for trait in study.traits if trait.binary)

    def is_on_a_linear_scale(self, trait: str) -> bool:
        return trait in self.files and (self.files[trait].implied_variance or 1) < MAX_LINEAR_VARIANCE

    @property
    def ld_details(self) -> dict[str, object]:
        """For the record of a run."""
        if not self.outcome_reference.has_ld:
            return {}
        return {
            "ld_people": self._ld_people,
            "ld_drift": {side: one.variance for side, one in self.drift.items()},
        }

    @property
    def study_details(self) -> dict[str, object]:
        """What a paper says of each study."""
        described: dict[str, object] = {}
        for study in self._studies:
            files = [study.store.files[file] for file in np.unique(study.file).tolist()]
            described["outcomes" if study is self._outcomes else "exposures"] = {
                "files": [PurePath(file.label).name for file in files[:_NAMED_FILES]],
                "n_files": len(files),
                "builds": sorted({file.build for file in files if file.build}),
            }
        return {"studies": described}

    @property
    def _ld_people(self) -> int:
        return self.outcome_reference.ld_people

    def parts(self, name: str, resumable: bool = False) -> Parts:
        """They last until the scan is closed."""
        return new_parts(self._setup.stack, name, resumable)

    def run_on_outcomes(
        self,
        name: str,
        intervals: Sequence[Interval],
        task_of: Callable[[int], Task],
        analyse: Callable[[tuple[Task, OutcomeRows], int], Tables],
    ) -> Parts:
        """One pass over some intervals of the outcomes' reference. Each interval's units are sent its task."""
        wanted, count = self._outcome_traits(None), self.outcome_reference.count
        jobs = [(at, own) for at, one in enumerate(intervals) for own in outcomes_by_unit(wanted, count(one))]
        sizes = [count(intervals[at]) * max(len(own), 1) for at, own in jobs]

        def load(number: int) -> tuple[Task, OutcomeRows]:
            at, own = jobs[number]
            return task_of(at), self._read(
                self.outcome_reference.region(intervals[at], self._setup.execution.threads), own
            )

        found = run_units(self.parts(name, len(jobs) > 1), sizes, load, analyse, self._setup.execution)
        return self._counted(found, bool(wanted))

    @property
    def outcome_aligner(self) -> Aligner:
        label = self._ld_label(self.outcome_reference)
        return Aligner(self._setup.unused, label, len(self.outcomes) > MAX_LISTED_APART)

    @property
    def skipped(self) -> pl.DataFrame:
        """exposure, outcome and status, for the pairs whose outcome the LD does not fit."""
        misfits = self._of_passes("checks", CHECK_SCHEMA).drop("exposure").drop_nulls("outcome")
        pairs = misfits.join(self.exposures, on="chrom", suffix="_own", nulls_equal=True)
        is_apart = (pl.col("end") < pl.col("start_own")) | (pl.col("start") > pl.col("end_own"))
        pairs = pairs.filter(~is_apart.fill_null(False))
        return pairs.select("exposure", "outcome", status=pl.lit(LD_MISMATCH)).unique(maintain_order=True)

    @cached_property
    def dropped(self) -> pl.DataFrame:
        parts = [
            pl.LazyFrame(schema=DROPPED_SCHEMA),
            *(found.lazy("dropped", DROPPED_SCHEMA) for found in self._passes),
        ]
        every = pl.concat([*(rows.lazy() for rows, _ in self._unread), *parts])
        return every.unique().sort(DROPPED_SCHEMA.names()).collect()

    @property
    def notes(self) -> list[str]:
        references = dict.fromkeys([*(study.reference for study in self._studies), self.outcome_reference])
        notes = [note for reference in references for note in reference.notes]
        notes += [*(note for study in self._studies for note in study.notes), *self._landing.notes]
        notes += [one.note for one in self.drift.values() if one.note]
        notes += self._own_notes()
        notes += dict.fromkeys(note for _, own in self._unread for note in own)
        if (self.dropped["trait"] == EVERY_TRAIT).any():
            notes.append(f"In dropped, a variant of trait {EVERY_TRAIT} is lost to every trait that has it.")
        return notes + misfit_notes(self._of_passes("checks", CHECK_SCHEMA), True)

    @abstractmethod
    def _own_notes(self) -> list[str]: ...

    def _counted(self, found: Parts, has_outcomes: bool) -> Parts:
        """Adds a pass to the scan's own tables, and refuses LD that it has shown not to fit."""
        self._passes.append(found)
        any_is_left = not has_outcomes or found.table("seen", SEEN_SCHEMA)["has_outcome"].any()
        misfit_notes(found.table("checks", CHECK_SCHEMA), any_is_left)
        for cached in ("_seen_exposures", "dropped"):
            self.__dict__.pop(cached, None)
        return found

    def _outcome_traits(self, names: Collection[str] | None) -> list[Trait]:
        """Outcomes that were stored together are read together."""
        every = self._outcomes.traits if self._outcomes else []
        return sorted((one for one in every if names is None or one.name in names), key=attrgetter("series"))

    def _read(self, region: RegionVariants, outcomes: Sequence[Trait]) -> OutcomeRows:
        """In a region of their reference."""
        region = region.with_drift(self.drift["outcomes"].variance)
        if self._has_cohort and region.ld:
            region = replace(region, ld=region.ld.with_people(0))
        if self._outcomes is None:
            return OutcomeRows(region, TraitRows([], []))
        return OutcomeRows(region, read_traits(self._outcomes, outcomes, np.array([region.hull]), False))

    def _ld_label(self, reference: Reference) -> str | None:
        """None if there is no LD, or the effects' signs are not known for the alleles that it counts."""
        files = [file for study in self._studies for file in study.store.files if file.n_rows]
        signed = not reference.panel or all("effect_allele" in file.filled for file in files)
        return reference.label if reference.has_ld and signed else None

    def _of_passes(self, name: str, schema: pl.Schema) -> pl.DataFrame:
        parts = [pl.LazyFrame(schema=schema), *(found.lazy(name, schema) for found in self._passes)]
        return pl.concat(parts).unique(maintain_order=True).collect()
