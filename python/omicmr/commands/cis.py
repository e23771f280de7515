"""`omicmr cis`."""

import polars as pl

from omicmr.analyses.cis import CisAnalysis
from omicmr.analyses.cis_tables import coloc_table, estimate_table, found, pair_statuses
from omicmr.analyses.estimators import ESTIMATORS, LINK2_FLANK, CisSettings
from omicmr.analyses.instruments import INSTRUMENT_SCHEMA
from omicmr.analyses.link_tables import mark_notes
from omicmr.analyses.shared_instruments import with_shared_instruments
from omicmr.base.defaults import COMMON_MAF, GENOME_WIDE
from omicmr.base.errors import require
from omicmr.base.seeds import DEFAULT_SEED
from omicmr.base.types import FilePath, Names, Table, Tables
from omicmr.commands.command import as_list, command
from omicmr.commands.summary_inputs import LdFlags, method_names, people_behind, require_traits, with_ld_notes
from omicmr.io.dataframes import to_pandas
from omicmr.io.sumstats import ReadOptions
from omicmr.ld.genotypes import Genotypes
from omicmr.loci.cluster import Scheduler
from omicmr.loci.execution import Execution
from omicmr.loci.outcomes import OutcomeInput
from omicmr.loci.prepare import misfit_notes
from omicmr.loci.scan import scan, status_note
from omicmr.loci.windows import CIS_WINDOW, Scope
from omicmr.methods.cojo import CojoSettings, require_maf
from omicmr.methods.coloc import COLOC, ColocSettings
from omicmr.methods.link2 import DEFAULT_MAF, VAR_EXPLAINED
from omicmr.result import Result
from omicmr.store.ingest import Needs

DEFAULT_METHODS = ("sparse", "abf")
_OUTCOME_SCHEMA = pl.Schema(
    {"outcome": pl.String(), "outcome_beta": pl.Float64(), "outcome_se": pl.Float64()}
)


@command
def cis(
    *,
    exposure_stats: Tables,
    outcome_stats: Tables,
    reference: FilePath | Genotypes | None = None,
    ld: Table | None = None,
    ld_variants: Table | None = None,
    ld_people: int | None = None,
    methods: Names | None = None,
    exposures: Names | None = None,
    outcome: Names | None = None,
    genes: Table | None = None,
    region: str | None = None,
    window: int = CIS_WINDOW,
    maf: float | None = None,
    p_threshold: float = GENOME_WIDE,
    flank: int = LINK2_FLANK,
    var_explained: float = VAR_EXPLAINED,
    binary: Names | None = None,
    p1: float = ColocSettings.p1,
    p2: float = ColocSettings.p2,
    p12: float = ColocSettings.p12,
    exposure_columns: Names | None = None,
    exposure_frequencies: Table | None = None,
    exposure_sample_size: int | None = None,
    outcome_columns: Names | None = None,
    outcome_frequencies: Table | None = None,
    outcome_sample_size: int | None = None,
    seed: int = DEFAULT_SEED,
    scheduler: Scheduler = None,
    threads: int = 0,
    out: FilePath | None = None,
) -> Result:
    """Estimate each gene's or protein's effect on outcomes known by their summary statistics, and colocalise them.

    Instruments are chosen by COJO. With --out, a run that is stopped resumes when the same command is given.

    Args:
        methods: Any of sparse, link2, wald, ivw, egger, lda_egger, median, mode and presso, and for
            colocalisation abf, cond and mask; or all. By default sparse and abf.
        maf: Use only variants whose minor allele frequency is above this. By default 0.01 for instruments and
            sparse, and 0.005 for link2 and colocalisation.
        flank: link2 uses the variants within this many base pairs of the exposure's lead variants in --reference.
        var_explained: link2 keeps the leading components of the LD, up to this share of its variance.
    """
    names = method_names(methods, [*ESTIMATORS, *COLOC], DEFAULT_METHODS)
    estimators, colocs = [n for n in names if n in ESTIMATORS], [n for n in names if n in COLOC]
    flags = LdFlags(reference, ld, ld_variants)
    require(flags.given, "cis needs LD. Give genotypes with --reference, or a matrix with --ld.")
    priors = ColocSettings(p1, p2, p12)
    for changed, used, message in (
        (flank != LINK2_FLANK, "link2" in names and ld is None, "--flank is for link2 with --reference"),
        (var_explained != VAR_EXPLAINED, "link2" in names, "--var-explained is for link2"),
        (ld_people is not None, "sparse" in names, "--ld-people is for sparse"),
        (
            priors != ColocSettings() or binary,
            colocs,
            "--p1, --p2, --p12 and --binary are for abf, cond and mask",
        ),
    ):
        require(used or not changed, f"{message}, and --methods is {','.join(names)}.")
    mafs = (COMMON_MAF, DEFAULT_MAF) if maf is None else (maf, maf)
    require_maf(mafs[0])
    cojo, scope = CojoSettings(p_threshold), Scope.of(genes, region, window)
    options = ReadOptions(exposure_columns, exposure_frequencies, exposure_sample_size, exposures, "exposure")
    outcome_options = ReadOptions(
        outcome_columns, outcome_frequencies, outcome_sample_size, outcome, "outcome"
    )
    genome = flags.open(exposure_stats, options, scope)
    people, notes = people_behind(genome, ld_people)
    settings = CisSettings(cojo, priors, *mafs, flank, var_explained, people)
    needs = Needs("link2", ("beta", "se", "n")) if "link2" in names else Needs("cis", ("beta", "se"))
    scanned = scan(
        exposure_stats,
        options,
        needs,
        scope,
        {"reference": genome},
        CisAnalysis(names, settings, min(mafs), genome.label, seed, frozenset(as_list(binary))),
        Execution(threads, scheduler, out),
        OutcomeInput(outcome_stats, outcome_options, needs),
    )
    scanned = with_ld_notes(scanned, genome)
    require_traits("--binary", as_list(binary), scanned)
    notes = [*scanned.notes, *(notes if "sparse" in names else []), *misfit_notes(scanned.tables)]
    pairs = pair_statuses(scanned)
    instruments = scanned.tables.get("instruments", pl.DataFrame(schema=INSTRUMENT_SCHEMA | _OUTCOME_SCHEMA))
    located = instruments.with_columns(pl.col("pos").fill_null(0))
    described = with_shared_instruments(scanned.exposures, located, genome, threads)
    tables = {
        "estimates": estimate_table(pairs, found(scanned, "fits"), estimators, described),
        "coloc": coloc_table(pairs, found(scanned, "coloc"), colocs),
        "instruments": instruments.sort("exposure", "outcome", maintain_order=True).drop("row"),
        "pleiotropy": found(scanned, "pleiotropy").sort("exposure", "outcome", maintain_order=True),
        "variants": found(scanned, "variants").sort("exposure", "outcome", maintain_order=True),
        "dropped": scanned.tables["dropped"],
    }
    statuses = tables["estimates" if estimators else "coloc"]["status"]
    notes += [*mark_notes(described), status_note(statuses, "Estimates")]
    return Result({name: to_pandas(table) for name, table in tables.items()}, notes)
