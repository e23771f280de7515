"""`omicmr cojo` and `omicmr clump`."""

import math
from functools import partial

import polars as pl

from omicmr.analyses.instruments import (
    COJO_NEEDS,
    ClumpAnalysis,
    CojoAnalysis,
    reported_instruments,
    with_counts,
)
from omicmr.base.defaults import CLUMP_R2, CLUMP_WINDOW, COMMON_MAF, GENOME_WIDE
from omicmr.base.errors import require
from omicmr.base.types import FilePath, Names, Table, Tables
from omicmr.commands.command import command
from omicmr.io.dataframes import to_pandas
from omicmr.io.sumstats import ReadOptions, reaches
from omicmr.ld.genotypes import Genotypes
from omicmr.loci.cluster import Scheduler
from omicmr.loci.execution import Execution
from omicmr.loci.genome import Genome
from omicmr.loci.scan import Scanned, scan, status_note
from omicmr.loci.windows import CIS_WINDOW, Scope
from omicmr.methods.cojo import CojoSettings, require_maf
from omicmr.result import Result
from omicmr.store.ingest import Needs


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
    return _result(
        scan(sumstats, options, COJO_NEEDS, scope, genomes, analysis, Execution(threads, scheduler, out))
    )


@command
def clump(
    *,
    sumstats: Tables,
    reference: FilePath | Genotypes,
    exposures: Names | None = None,
    genes: Table | None = None,
    region: str | None = None,
    window: int = CIS_WINDOW,
    maf: float = 0.0,
    p_threshold: float = GENOME_WIDE,
    clump_r2: float = CLUMP_R2,
    clump_window: int = CLUMP_WINDOW,
    columns: Names | None = None,
    frequencies: Table | None = None,
    sample_size: int | None = None,
    scheduler: Scheduler = None,
    threads: int = 0,
    out: FilePath | None = None,
) -> Result:
    """Select each trait's instruments by LD clumping, and give their marginal effects.

    Significant variants are taken in order of |z|, and each removes those in LD with it. r² is PLINK's.

    Args:
        window: Base pairs on either side of each of --genes.
    """
    require_maf(maf)
    require(0 < p_threshold <= 1, f"--p-threshold must be above 0 and at most 1, not {p_threshold}.")
    require(0 <= clump_r2 <= 1, f"--clump-r2 must be between 0 and 1, not {clump_r2}.")
    needs = Needs(
        "Clumping", (), alleles=False, wanted=partial(reaches, neg_log10_p=-math.log10(p_threshold))
    )
    analysis = ClumpAnalysis(clump_r2, clump_window, maf)
    options = ReadOptions(columns, frequencies, sample_size, exposures)
    scope, genomes = (
        Scope.of(genes, region, window, one_locus=False),
        {"reference": Genome(Genotypes.of(reference))},
    )
    result = _result(
        scan(sumstats, options, needs, scope, genomes, analysis, Execution(threads, scheduler, out))
    )
    result.notes.append(f"Rows that do not reach p < {p_threshold:g} are not listed in dropped.")
    return result


def _result(scanned: Scanned) -> Result:
    exposures = with_counts(scanned.exposures, scanned.tables)
    exposures = exposures.select("exposure", pl.col("status").fill_null("ok"), "n_variants", "n_instruments")
    tables = {
        "instruments": reported_instruments(scanned.tables),
        "exposures": exposures,
        "dropped": scanned.tables["dropped"],
    }
    notes = [*scanned.notes, status_note(exposures["status"])]
    return Result({name: to_pandas(table) for name, table in tables.items()}, notes)
