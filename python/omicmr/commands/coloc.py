"""`omicmr coloc`."""

from typing import Literal

from omicmr.analyses.cis import CisAnalysis
from omicmr.analyses.cis_tables import coloc_table, found, pair_statuses
from omicmr.analyses.estimators import CisSettings
from omicmr.base.errors import require
from omicmr.base.types import FilePath, Names, Table, Tables
from omicmr.commands.command import as_list, command
from omicmr.commands.summary_inputs import LdFlags, has_alleles, method_names, require_traits, with_ld_notes
from omicmr.io.dataframes import to_pandas
from omicmr.io.sumstats import ReadOptions
from omicmr.ld.genotypes import Genotypes
from omicmr.loci.cluster import Scheduler
from omicmr.loci.execution import Execution
from omicmr.loci.outcomes import OutcomeInput
from omicmr.loci.prepare import misfit_notes
from omicmr.loci.scan import scan, status_note
from omicmr.loci.windows import CIS_WINDOW, Scope
from omicmr.methods.cojo import require_maf
from omicmr.methods.coloc import COLOC, ColocSettings
from omicmr.result import Result
from omicmr.store.ingest import Needs


@command
def coloc(
    *,
    exposure_stats: Tables,
    outcome_stats: Tables,
    methods: Names | None = None,
    reference: FilePath | Genotypes | None = None,
    ld: Table | None = None,
    ld_variants: Table | None = None,
    p1: float = ColocSettings.p1,
    p2: float = ColocSettings.p2,
    p12: float = ColocSettings.p12,
    mode: Literal["allbutone", "iterative"] = "allbutone",
    binary: Names | None = None,
    exposure_sd: float | None = None,
    outcome_sd: float | None = None,
    exposures: Names | None = None,
    outcome: Names | None = None,
    genes: Table | None = None,
    region: str | None = None,
    window: int = CIS_WINDOW,
    maf: float = 0.0,
    exposure_columns: Names | None = None,
    exposure_frequencies: Table | None = None,
    exposure_sample_size: int | None = None,
    outcome_columns: Names | None = None,
    outcome_frequencies: Table | None = None,
    outcome_sample_size: int | None = None,
    scheduler: Scheduler = None,
    threads: int = 0,
    out: FilePath | None = None,
) -> Result:
    """Ask whether each exposure shares a causal variant with each outcome.

    pp4 is the posterior probability of one shared variant, and pp3 that of two distinct ones.

    Args:
        methods: abf assumes one causal variant for each trait. cond and mask allow several, and need LD.
            By default abf, and with LD all three.
        mode: Whether cond and mask adjust a signal for all the others, or only for the stronger ones.
        exposure_sd: The exposures' standard deviation, which scales their prior. By default it is estimated from
            standard errors and sample sizes, or without those taken as 1.
        outcome_sd: The same, for the outcomes.
    """
    flags = LdFlags(reference, ld, ld_variants)
    names = method_names(methods, list(COLOC), list(COLOC) if flags.given else ["abf"])
    several = any(COLOC[name].needs_ld for name in names)
    require(flags.given or not several, "cond and mask need LD. Give --reference or --ld.")
    require(several or mode == "allbutone", "--mode is for the methods cond and mask.")
    for flag, sd in (("--exposure-sd", exposure_sd), ("--outcome-sd", outcome_sd)):
        require(sd is None or 1e-100 < sd < 1e100, f"{flag} must be a positive number, not {sd}.")
    require_maf(maf)
    settings, scope = CisSettings(coloc=ColocSettings(p1, p2, p12, mode)), Scope.of(genes, region, window)
    options = ReadOptions(exposure_columns, exposure_frequencies, exposure_sample_size, exposures, "exposure")
    outcome_options = ReadOptions(
        outcome_columns, outcome_frequencies, outcome_sample_size, outcome, "outcome"
    )
    genome = flags.open(exposure_stats, options, scope)
    needs = Needs("Colocalisation", ("beta", "se"), alleles=flags.given and has_alleles(genome))
    label, sds = genome.label if flags.given else None, (exposure_sd, outcome_sd)
    scanned = scan(
        exposure_stats,
        options,
        needs,
        scope,
        {"reference": genome},
        CisAnalysis(names, settings, maf, label, binary=frozenset(as_list(binary)), sds=sds),
        Execution(threads, scheduler, out),
        OutcomeInput(outcome_stats, outcome_options, needs),
    )
    scanned = with_ld_notes(scanned, genome)
    require_traits("--binary", as_list(binary), scanned)
    notes = [*scanned.notes, *misfit_notes(scanned.tables)]
    tables = {
        "coloc": coloc_table(pair_statuses(scanned), found(scanned, "coloc"), names),
        "variants": found(scanned, "variants").sort("exposure", "outcome", maintain_order=True),
        "dropped": scanned.tables["dropped"],
    }
    notes.append(status_note(tables["coloc"]["status"], "Results"))
    return Result({name: to_pandas(table) for name, table in tables.items()}, notes)
