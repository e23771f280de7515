"""The scan: reads each input once, and takes an analysis over its loci."""

from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from functools import cached_property

import numpy as np
import polars as pl

from omicmr.base.types import FilePath, Floats, Ints, Table
from omicmr.data.intervals import MHC, Interval
from omicmr.harmonisation import AlignmentRules
from omicmr.io.chain import read_chain
from omicmr.io.instrument_list import read_instruments
from omicmr.io.trait_names import PROTEIN, kind_of_trait
from omicmr.ld.genotypes import Genotypes
from omicmr.ld.published import PublishedLd
from omicmr.scan.aligning import Aligner, Unused
from omicmr.scan.checks import LOST_LEAD_SCHEMA, SEEN_SCHEMA
from omicmr.scan.execution import Execution, Tables, run_units
from omicmr.scan.left_out import rows_outside
from omicmr.scan.locus import MAX_LISTED_APART
from omicmr.scan.outcome_scan import EXPOSURE_SCHEMA, OutcomeScan, Setup
from omicmr.scan.outcomes import outcomes_by_unit, read_traits
from omicmr.scan.parts import Parts
from omicmr.scan.units import SIGNAL_UNITS, group_by_region, hull_of
from omicmr.scan.work_unit import FAILURE_SCHEMA, Analysis, UnitAnalysis, UnitSignals, WorkUnit
from omicmr.studies.builds import MatchOptions
from omicmr.studies.file_checks import match_references
from omicmr.studies.gene_builds import land_genes
from omicmr.studies.inputs import LdInput, Statistics
from omicmr.studies.opening import open_exposures, require_uncut
from omicmr.studies.panels import exposures_ld, outcomes_ld
from omicmr.studies.reference import Reference
from omicmr.studies.scope import Scope
from omicmr.studies.study import Study, Trait
from omicmr.studies.windows import Window, by_locus, plan_windows


@contextmanager
def scan_setup(
    execution: Execution,
    chain: FilePath | None,
    forward_strand: bool,
    maf: float,
    exclude: Table | None = None,
) -> Iterator[Setup]:
    """Variants that are as rare as `maf` in their reference are used by no trait."""
    with ExitStack() as stack:
        options = MatchOptions(
            None if chain is None else read_chain(chain), forward_strand, execution.threads
        )
        yield Setup(
            stack,
            options,
            execution,
            Unused(maf, () if exclude is None else tuple(read_instruments(exclude))),
        )


@contextmanager
def open_scan(
    *,
    exposures: Statistics,
    outcomes: Statistics | None = None,
    ld: LdInput,
    scope: Scope,
    execution: Execution,
    chain: FilePath | None = None,
    maf: float = 0.0,
    forward_strand: bool = False,
) -> Iterator["Scan"]:
    with scan_setup(execution, chain, forward_strand, maf) as setup:
        yield Scan(setup, exposures, outcomes, ld, scope)


class Scan(OutcomeScan):
    """A scan of exposures that have a row for every variant.

    Args:
        cohort: The genotypes of people whose outcomes were measured. They are the reference unless `ld` has one.

    Attributes:
        reference: The exposures'. `to_outcomes` is how it aligns to the outcomes', or None if they are the same.
    """

    def __init__(
        self,
        setup: Setup,
        exposures: Statistics,
        outcomes: Statistics | None,
        ld: LdInput,
        scope: Scope,
        cohort: Genotypes | None = None,
    ) -> None:
        options, self._needs = setup.options, exposures.needs
        self._exposures = study = open_exposures(
            setup.stack, exposures, exposures_ld(ld, cohort), ld.ld_people, scope, options
        )
        self.reference = own = study.reference
        self.to_outcomes: AlignmentRules | None = None
        if cohort is not None and self.reference.genotypes is not cohort:
            own, self.to_outcomes = match_references(own, Reference.of_panel(cohort), True, options)
        elif ld.has_sides and outcomes is not None:
            own, self.to_outcomes = match_references(own, outcomes_ld(ld), False, options)
        super().__init__(setup, own, land_genes(scope, study, options.chain), cohort is not None)
        self._scope, study.traits = self._landing.scope, self._landing.exposures
        if self._needs.finds_loci:
            study.traits = by_locus(study.traits, study, self._scope)
        is_one_region = self.reference.has_ld and self.reference.panel is None
        cis_only = (outcomes is not None or cohort is not None) and not is_one_region
        self.windows, self._statuses = plan_windows(study.traits, study, self._scope, cis_only)
        intervals = [window.interval for window in self.windows]
        traits = [(window.exposure.trait, window.exposure.stated_gene) for window in self.windows]
        require_uncut(study, self._scope, traits, intervals, True)
        self._studies.append(study)
        is_wide = self._needs.every_signal and exposures.options.traits is None
        self._open_outcomes(
            outcomes, traits, intervals, len({window.key for window in self.windows}) * is_wide
        )
        self._unread.append(
            rows_outside(study, [one for one in study.traits if not one.region], self.windows, self._scope)
        )

    @property
    def traits(self) -> list[Trait]:
        """The exposures, in order."""
        return self._exposures.traits

    @property
    def study(self) -> Study:
        return self._exposures

    @property
    def _ld_people(self) -> int:
        return self.reference.ld_people

    def rows_for_outcomes(self, rows: Ints) -> tuple[Ints, Floats]:
        """Where these variants of the reference are in the outcomes' own, or -1, and their signs there."""
        assert self.to_outcomes is not None
        (distinct, inverse), threads = np.unique(rows, return_inverse=True), self._setup.execution.threads
        variants = self.reference.with_frequencies(distinct, threads)
        found, signs, _ = self.outcome_reference.rows_of(variants, self.to_outcomes, threads)
        return found[inverse], signs[inverse]

    def run(
        self,
        name: str,
        analysis: Analysis,
        *,
        alone: bool = False,
        exposures: Collection[str] | None = None,
        outcomes: Collection[str] | None = None,
    ) -> Parts:
        """One pass over the exposures' windows, with checkpoints under its `name`.

        Args:
            alone: Whether the analysis takes the exposures without any outcome.
            exposures: Only these are analysed, and only against these `outcomes`. Such a pass adds nothing to the
                scan's own tables.
        """
        wanted = None if alone else self._outcome_traits(outcomes)
        units = [
            [one for one in unit if exposures is None or one.exposure.name in exposures]
            for unit in self._units()
        ]
        shape = len(self.traits), len(self.outcomes)
        aligning = self._aligner, self.outcome_aligner, self.to_outcomes
        found = self._run_units(
            name, units, wanted, UnitAnalysis(analysis, *aligning, self._needs.same_units, shape)
        )
        return self._counted(found, bool(wanted)) if exposures is None and outcomes is None else found

    def find_signals(self, min_z: float) -> Parts:
        """The table `signals`. These units hold nothing but tiles, so they are larger, and fewer share a tile."""
        units = self._units(1 if isinstance(self.reference.panel, PublishedLd) else SIGNAL_UNITS)
        return self._counted(
            self._run_units("signals", units, None, UnitSignals(self._aligner, min_z)), False
        )

    @property
    def _aligner(self) -> Aligner:
        return Aligner(
            self._setup.unused, self._ld_label(self.reference), len(self.traits) > MAX_LISTED_APART
        )

    def _units(self, scale: int = 1) -> list[list[Window]]:
        people, windows = max(self.reference.people, self.outcome_reference.people), self.windows
        intervals, sources = [one.interval for one in windows], [one.exposure.series for one in windows]
        runs = group_by_region(intervals, self.reference.count, people, sources, scale)
        return [windows[run.start : run.stop] for run in runs]

    def _run_units(
        self,
        name: str,
        units: list[list[Window]],
        outcomes: list[Trait] | None,
        analyse: Callable[[WorkUnit, int], Tables],
    ) -> Parts:
        jobs = [
            (windows, hull, own)
            for windows in filter(None, units)
            for hull in [hull_of([window.interval for window in windows])]
            for own in outcomes_by_unit(outcomes or [], self.reference.count(hull))
        ]
        # A method that holds both traits against one LD trusts it as far as it fits the worse.
        sides = ["exposures"] if outcomes is None or self.to_outcomes else self.drift
        drift, threads = max(self.drift[side].variance for side in sides), self._setup.execution.threads

        def load(number: int) -> WorkUnit:
            windows, hull, own = jobs[number]
            region = self.reference.region(hull, threads)
            bounds = np.array([self.reference.bounds(window.interval) for window in windows])
            rows = read_traits(self._exposures, [window.exposure for window in windows], bounds, True).rows
            read = None
            if outcomes is not None and (self._outcomes or self._has_cohort):
                read = self._read(
                    self.outcome_reference.region(hull, threads) if self.to_outcomes else region, own
                )
            return WorkUnit(region.with_drift(drift), windows, bounds, rows, read)

        sizes = [len(windows) * max(len(own), 1) for windows, _, own in jobs]
        return run_units(self.parts(name, len(jobs) > 1), sizes, load, analyse, self._setup.execution)

    @property
    def exposures(self) -> pl.DataFrame:
        return self._seen_exposures

    @cached_property
    def _seen_exposures(self) -> pl.DataFrame:
        first = {window.exposure.name: at for at, window in reversed(list(enumerate(self.windows)))}
        seen: dict[str, tuple[str | None, int | None]] = {}
        for name, status, lead, _ in self._of_passes("seen", SEEN_SCHEMA).drop_nulls("exposure").iter_rows():
            earlier = seen.setdefault(name, (status, lead))
            seen[name] = status and earlier[0] and min(status, earlier[0]), earlier[1]
        failed, rows = set(self._failures()["exposure"]), []
        for trait in self._exposures.traits:
            status, lead = seen.get(trait.name, (self._statuses.get(trait.name), None))
            if status and self._needs.min_neg_log10_p is not None and self._has_no_row(trait):
                status = "no_instruments" if status == "no_variants" else status
            where: tuple[object, ...] = (None, None, None, None, False)
            at, gene = first.get(trait.name, -1), trait.gene.span
            if at >= 0 and self.reference.has_positions:
                interval = self.windows[at].interval
                where = *interval, lead, bool(interval.within(MHC))
            span = (gene.start, gene.end) if isinstance(gene, Interval) else (None, None)
            named = trait.name, trait.trait, trait.gene.name
            kind = kind_of_trait(trait.trait)
            sort = (
                trait.gene.key if at < 0 else self.windows[at].key,
                f"{trait.study} {kind}".strip(),
                kind == PROTEIN,
            )
            rows.append((*named, "failed" if trait.name in failed else status, *where, *span, *sort))
        return pl.DataFrame(rows, EXPOSURE_SCHEMA, orient="row")

    def _own_notes(self) -> list[str]:
        notes = list(self.to_outcomes.notes) if self.to_outcomes else []
        if any(trait.name != trait.trait for study in self._studies for trait in study.traits):
            notes.append("A trait of several files is named TRAIT@FILE, and one of several genes TRAIT@GENE.")
        if self._scope.genes is None and self._scope.one_locus:
            notes.append(
                "Without `genes`, an exposure's region is the span of its rows, or if that is over four windows "
                f"long, {self._scope.window:,} bases on either side of its strongest variant."
            )
        if len(lost := self._of_passes("lost_leads", LOST_LEAD_SCHEMA)):
            name, own, kept = lost.sort("lost_z", "exposure").row(-1)
            notes.append(
                f"Warning: the strongest variant of {name} has a |z| of {own:.1f} and could not be used, and the best "
                f"that is left has {kept:.1f}. Its other tags would pass for further signals, so only that one's "
                f"proxies were kept near it. See dropped. Exposures like it: {len(lost) - 1:,}."
            )
        return notes + [f"{name} failed: {cause}" for name, cause in self._failures().iter_rows()]

    def _has_no_row(self, trait: Trait) -> bool:
        return not any(len(self._exposures.of_series(series)) for series in trait.series)

    def _failures(self) -> pl.DataFrame:
        return self._of_passes("failures", FAILURE_SCHEMA).unique(
            "exposure", keep="first", maintain_order=True
        )


def status_note(statuses: pl.Series | Mapping[str, int], what: str = "Exposures") -> str:
    counts = dict(statuses.value_counts().rows()) if isinstance(statuses, pl.Series) else statuses
    listed = sorted(counts.items(), key=lambda item: (item[0] != "ok", item[0]))
    return f"{what} by status: {', '.join(f'{status} {count:,}' for status, count in listed)}."
