"""`omicmr clump`."""

import math
from functools import partial

from omicmr.analyses.instruments import (
    ClumpAnalysis,
)
from omicmr.base.defaults import CLUMP_R2, CLUMP_WINDOW, GENOME_WIDE
from omicmr.base.errors import require
from omicmr.base.types import FilePath, Names, Table, Tables
from omicmr.commands.cojo import instrument_result
from omicmr.commands.command import command
from omicmr.io.sumstats import ReadOptions, reaches
from omicmr.ld.genotypes import Genotypes
from omicmr.loci.cluster import Scheduler
from omicmr.loci.execution import Execution
from omicmr.loci.genome import Genome
from omicmr.loci.scan import scan
from omicmr.loci.windows import CIS_WINDOW, Scope
from omicmr.methods.cojo import require_maf
from omicmr.result import Result
from omicmr.store.ingest import Needs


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
    result = instrument_result(
        scan(sumstats, options, needs, scope, genomes, analysis, Execution(threads, scheduler, out))
    )
    result.notes.append(f"Rows that do not reach p < {p_threshold:g} are not listed in dropped.")
    return result
