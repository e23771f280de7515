"""The scan: reads exposures once, and analyses them region by region."""

import logging
from collections import Counter
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace

import polars as pl

from omicmr.base.errors import InputError
from omicmr.base.types import Tables as Sources
from omicmr.data.intervals import MHC
from omicmr.harmonisation import AlignmentRules
from omicmr.io.sumstats import DROPPED_SCHEMA, ReadOptions
from omicmr.loci.execution import Execution, Tables, join_tables, run_units
from omicmr.loci.file_checks import judge_files
from omicmr.loci.genome import VariantMap
from omicmr.loci.outcomes import OutcomeInput, Outcomes
from omicmr.loci.planning import Exposure, Locus, group_by_region, hull_of, plan_loci
from omicmr.loci.units import EVERY_TRAIT, Unit
from omicmr.loci.windows import Scope
from omicmr.store.ingest import Intake, Needs
from omicmr.store.spool import Rows, Spool

# Past this many exposures, listing a lost variant for each of them would outgrow all the other tables.
MAX_LISTED_APART = 100
_MAX_NOTED_FILES = 5

_logger = logging.getLogger(__name__)

# Takes a unit and a number of threads. It is pickled for a cluster.
Analysis = Callable[[Unit, int], Tables]


@dataclass(frozen=True)
class Scanned:
    """
    Attributes:
        exposures: Every exposure in the input, in order of name: exposure, trait, `status` (null unless it was
            skipped or failed), and the chrom, start, end, lead_pos and mhc of its first locus.
        tables: What the analysis made, joined in order of position, with `dropped`.
        outcomes: The names of those given as summary statistics.
    """

    exposures: pl.DataFrame
    tables: Tables
    notes: list[str]
    outcomes: list[str]


def scan(
    sources: Sources,
    options: ReadOptions,
    needs: Needs,
    scope: Scope,
    genomes: Mapping[str, VariantMap],
    analysis: Analysis,
    execution: Execution,
    outcome_input: OutcomeInput | None = None,
) -> Scanned:
    """`genomes` holds the "reference", and any other genotypes whose regions the analysis needs."""
    reference = genomes["reference"]
    with Spool(execution.scratch_folder) as spool, Spool(execution.scratch_folder) as outcome_spool:
        intake = Intake(spool, reference, scope, needs, options)
        intake.read(sources)
        scope.require_known([series.trait for series in intake.series])
        verdicts = judge_files(intake, execution.threads)
        exposures, loci = plan_loci(intake)
        outcomes = outcome_input and Outcomes(
            outcome_input, outcome_spool, reference, loci, execution.threads
        )
        people = max(genome.people for genome in genomes.values())
        units = group_by_region([locus.interval for locus in loci], reference.count, people)
        list_once = len(exposures) > MAX_LISTED_APART

        def load(unit: int) -> Unit:
            own = [loci[at] for at in units[unit]]
            bounds = [reference.bounds(locus.interval) for locus in own]
            wanted = zip(own, bounds, strict=True)
            rows = spool.read(
                [(spool.stretches(locus.exposure.series, *span), *span) for locus, span in wanted]
            )
            hull = hull_of([locus.interval for locus in own])
            regions = {name: genome.region(hull) for name, genome in genomes.items()}
            files = rows.sites["file"].unique()
            around = outcomes.unit(hull, regions, MAX_LISTED_APART) if outcomes else None
            return Unit(
                own,
                rows,
                {file: verdicts[file] for file in files},
                regions,
                list_once,
                len(exposures),
                around,
            )

        tables = run_units("fits", list(map(len, units)), load, _Guarded(analysis), execution).tables()
    left_out, notes = _left_out(intake, exposures)
    dropped = pl.concat([left_out, tables.get("dropped", pl.DataFrame(schema=DROPPED_SCHEMA))])
    if outcomes:
        left_out, more = _left_out(outcomes.intake, outcomes.traits)
        dropped = pl.concat([dropped, left_out])
        notes += [*_file_notes(outcomes.intake, outcomes.verdicts), *more]
    tables["dropped"] = dropped.unique().sort(DROPPED_SCHEMA.names())
    if (dropped["trait"] == EVERY_TRAIT).any():
        notes.append(f"In dropped, a variant of trait {EVERY_TRAIT} is lost to every trait that has it.")
    failures = dict(tables.pop("failures").rows()) if "failures" in tables else {}
    notes += [f"{name} failed: {cause}" for name, cause in failures.items()]
    notes = [*_file_notes(intake, verdicts), *_locus_notes(intake, exposures), *notes]
    outcome_names = [trait.name for trait in outcomes.traits] if outcomes else []
    return Scanned(_describe(exposures, loci, failures), tables, notes, outcome_names)


def status_note(statuses: pl.Series, what: str = "Exposures") -> str:
    counts = sorted(Counter(statuses.to_list()).items(), key=lambda item: (item[0] != "ok", item[0]))
    return f"{what} by status: {', '.join(f'{status} {count:,}' for status, count in counts)}."


@dataclass(frozen=True)
class _Guarded:
    """Keeps an exposure that fails unforeseen from taking its neighbours, or the scan, with it."""

    analysis: Analysis

    def __call__(self, unit: Unit, threads: int) -> Tables:
        try:
            return self.analysis(unit, threads)
        except (ArithmeticError, ValueError) as error:
            if isinstance(error, InputError):
                raise
            if len(unit.loci) == 1:
                _logger.debug("An exposure failed.", exc_info=True)
                return {
                    "failures": pl.DataFrame({"exposure": unit.loci[0].exposure.name, "cause": repr(error)})
                }
        alone = zip(unit.loci, unit.rows.traits, strict=True)
        units = (
            replace(unit, loci=[locus], rows=Rows(unit.rows.sites, [records])) for locus, records in alone
        )
        return join_tables([self(one, threads) for one in units])


def _left_out(intake: Intake, traits: list[Exposure]) -> tuple[pl.DataFrame, list[str]]:
    left_out, notes = intake.left_out()
    names = {series: trait.name for trait in traits for series in trait.series}
    named = pl.col("series").replace_strict(names, default=None, return_dtype=pl.String)
    return left_out.with_columns(trait=named).drop("series"), notes


def _describe(exposures: list[Exposure], loci: list[Locus], failures: Mapping[str, str]) -> pl.DataFrame:
    first_locus = {locus.exposure.name: locus for locus in reversed(loci)}
    rows = []
    for exposure in exposures:
        locus = first_locus.get(exposure.name)
        where = (
            (*locus.interval, locus.lead_position, bool(locus.interval.within(MHC)))
            if locus
            else [None] * 4 + [False]
        )
        rows.append(
            (
                exposure.name,
                exposure.trait,
                "failed" if exposure.name in failures else exposure.status,
                *where,
            )
        )
    texts = dict.fromkeys(("exposure", "trait", "status", "chrom"), pl.String)
    schema = texts | dict.fromkeys(("start", "end", "lead_pos"), pl.Int64) | {"mhc": pl.Boolean}
    return pl.DataFrame(rows, schema, orient="row")


def _file_notes(intake: Intake, verdicts: Mapping[int, AlignmentRules]) -> list[str]:
    """Of thousands of files, one of each kind is described."""
    kinds: Counter[object] = Counter()
    notes: list[str] = []
    for number, file in enumerate(intake.files):
        verdict = verdicts.get(number, AlignmentRules())
        kind = file.origin.layout, replace(verdict, notes=())
        kinds[kind] += 1
        if kinds[kind] == 1 or len(intake.files) <= _MAX_NOTED_FILES:
            notes += [*file.origin.notes, *verdict.notes]
    if len(intake.files) > max(_MAX_NOTED_FILES, len(kinds)):
        notes.append(f"The other {len(intake.files) - len(kinds):,} files were read and matched likewise.")
    return notes


def _locus_notes(intake: Intake, exposures: list[Exposure]) -> list[str]:
    notes = []
    if any(exposure.name != exposure.trait for exposure in exposures):
        notes.append("Several files hold the same traits, so each exposure is named TRAIT@FILE.")
    if intake.scope.genes is None and intake.scope.one_locus:
        notes.append(
            "Without --genes, an exposure's region is the span of its rows, or if that is over four windows "
            f"long, {intake.scope.window:,} bases on either side of its strongest variant."
        )
    return notes
