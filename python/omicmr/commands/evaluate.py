"""The `evaluate` command. A design adds its name, its function and its flags, which default to None."""

from collections.abc import Sequence
from typing import Literal

from omicmr.base.seeds import DEFAULT_SEED
from omicmr.base.types import FilePath, Names, Table
from omicmr.commands.command import command
from omicmr.commands.designs.dispatch import run_design
from omicmr.ld.genotypes import Genotypes
from omicmr.result import Result

DESIGNS = {
    "bma": "commands.designs.bma.evaluate_bma",
    "link": "commands.designs.link.evaluate_link",
}


@command
def evaluate(
    design: Literal["bma", "link"],
    *,
    replicates: int | None = None,
    methods: Names | None = None,
    matrix: Table | None = None,
    panels: Names | None = None,
    settings: Names | None = None,
    r2: float | Sequence[float] | None = None,
    genotypes: FilePath | Genotypes | Sequence[FilePath | Genotypes] | None = None,
    region: str | None = None,
    variations: Names | None = None,
    causal_variants: int | Sequence[int] | None = None,
    pleiotropy: Names | None = None,
    b_e: float | Sequence[float] | None = None,
    b_u: float | Sequence[float] | None = None,
    seed: int = DEFAULT_SEED,
    threads: int = 0,
    out: FilePath | None = None,
) -> Result:
    """Measure the error rates and power of the methods by simulation.

    Args:
        design: bma is the study of the MR-BMA paper, by ROC curves and mean squared error. link is that of
            the MR-link paper, by error rates, power, AUC, bias and coverage.
        replicates: Simulated data sets for each scenario (bma: 100 by default; the paper has 1,000.
            link: 200 by default; the paper has 1,500).
        methods: The methods to compare, by default all. bma: bma, best_model, mv_ivw, lars, lasso,
            elastic_net. link: sparse, ridge and ols (by default the first two); and from summary statistics
            cis_sparse, ivw_clumped and the other methods of cis.
        matrix: (bma) Effects on exposures: a wide table, or variant and then one column an exposure.
        panels: (bma) Each is all, for the exposures of --matrix; a number of them, at random; or a
            synthetic VARIANTSxEXPOSURES. By default 12,all,2667x33, or without --matrix
            150x12,150x92,2667x33.
        settings: (bma) A has four effects of 0.3, and B adds four of -0.3. By default both.
        r2: (bma) The shares of the outcome's variance that the exposures explain (0.1,0.3,0.5 by default).
        genotypes: (link) Genotypes of one region: a PLINK prefix, or a BGEN, PGEN or VCF file. The people of
            several are stacked. By default 15,000 people and 3,101 variants are simulated.
        region: (link) The interval of --genotypes to use, such as 2:102000000-103000000.
        variations: (link) Any of paper (the default), polygenic, untyped, weak, small_reference, case_control.
        causal_variants: (link) How many the exposure has, and as many the unobserved one (1,3,5,10 by default).
        pleiotropy: (link) Any of none, ld, partial and overlap (by default the first two).
        b_e: (link) The exposure's effects on the outcome, besides 0 (0.1 by default).
        b_u: (link) The unobserved exposure's effects on the outcome (0.4 by default).
    """
    return run_design(DESIGNS, locals())
