"""`omicmr cojo`."""

import polars as pl

from omicmr.analyses.instruments import (
    COJO_NEEDS,
    CojoAnalysis,
    reported_instruments,
    with_counts,
)
from omicmr.base.defaults import COMMON_MAF, GENOME_WIDE
from omicmr.base.types import FilePath, Names, Table, Tables
from omicmr.commands.command import command
from omicmr.io.dataframes import to_pandas
from omicmr.io.sumstats import ReadOptions
from omicmr.ld.genotypes import Genotypes
from omicmr.loci.cluster import Scheduler
from omicmr.loci.execution import Execution
from omicmr.loci.genome import Genome
from omicmr.loci.scan import Scanned, scan, status_note
from omicmr.loci.windows import CIS_WINDOW, Scope
from omicmr.methods.cojo import CojoSettings, require_maf
from omicmr.result import Result


@command
def cojo(
    *,
    sumstats: Tables,
    reference: FilePath | Genotypes,
    exposures: Names | None = None,
    genes: Table | None = None,
    region: str | None = None,
    window: int = CIS_WINDOW,
    maf: float = COMMON_MAF,
    p_threshold: float = GENOME_WIDE,
    collinearity: float = CojoSettings.collinearity,
    ld_window: int = CojoSettings.ld_window,
    columns: Names | None = None,
    frequencies: Table | None = None,
    sample_size: int | None = None,
    scheduler: Scheduler = None,
    threads: int = 0,
    out: FilePath | None = None,
) -> Result:
    """Select each trait's instruments by conditional and joint analysis, and give their joint effects.

    The selection is that of GCTA's --cojo-slct, but ranks by |z|, which cannot underflow.

    Args:
        window: Base pairs on either side of each of --genes.
    """
    require_maf(maf)
    analysis = CojoAnalysis(CojoSettings(p_threshold, collinearity, ld_window), maf)
    options = ReadOptions(columns, frequencies, sample_size, exposures)
    scope, genomes = (
        Scope.of(genes, region, window, one_locus=False),
        {"reference": Genome(Genotypes.of(reference))},
    )
    return instrument_result(
        scan(sumstats, options, COJO_NEEDS, scope, genomes, analysis, Execution(threads, scheduler, out))
    )


def instrument_result(scanned: Scanned) -> Result:
    exposures = with_counts(scanned.exposures, scanned.tables)
    exposures = exposures.select("exposure", pl.col("status").fill_null("ok"), "n_variants", "n_instruments")
    tables = {
        "instruments": reported_instruments(scanned.tables),
        "exposures": exposures,
        "dropped": scanned.tables["dropped"],
    }
    notes = [*scanned.notes, status_note(exposures["status"])]
    return Result({name: to_pandas(table) for name, table in tables.items()}, notes)
