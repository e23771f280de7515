"""The `simulate` command. A design adds its name, its function and its flags, which default to None."""

from collections.abc import Sequence
from typing import Literal

from omicmr.base.seeds import DEFAULT_SEED
from omicmr.base.types import FilePath, Table
from omicmr.commands.command import command
from omicmr.commands.designs.dispatch import run_design
from omicmr.ld.genotypes import Genotypes
from omicmr.result import Result

DESIGNS = {
    "bma": "commands.designs.bma.simulate_bma",
    "link": "commands.designs.link.simulate_link",
    "transcriptome": "commands.designs.transcriptome.simulate_transcriptome",
}


@command
def simulate(
    design: Literal["bma", "link", "transcriptome"],
    *,
    matrix: Table | None = None,
    panel: str | None = None,
    setting: Literal["A", "B"] | None = None,
    r2: float | None = None,
    genotypes: FilePath | Genotypes | Sequence[FilePath | Genotypes] | None = None,
    region: str | None = None,
    variation: str | None = None,
    causal_variants: int | None = None,
    pleiotropy: Literal["none", "ld", "partial", "overlap"] | None = None,
    b_e: float | None = None,
    b_u: float | None = None,
    n_genes: int | None = None,
    people: int | None = None,
    reference_people: int | None = None,
    exposure_people: int | None = None,
    window: int | None = None,
    gene_spacing: int | None = None,
    causal_genes: int | None = None,
    pleiotropic_genes: int | None = None,
    effect: float | None = None,
    n_outcomes: int | None = None,
    seed: int = DEFAULT_SEED,
    threads: int = 0,
    out: FilePath | None = None,
) -> Result:
    """Write simulated data with its truth.

    Args:
        design: bma is the design of the MR-BMA paper, and gives a wide table. transcriptome writes all the
            inputs of `link` for many genes, with realistic LD. link writes them for one gene, by the design of
            the MR-link paper.
        matrix: (bma) Effects on exposures: a wide table, or variant and then one column an exposure.
        panel: (bma) The exposures: all those of --matrix (the default with it), a number of them at
            random, or a synthetic VARIANTSxEXPOSURES (150x12 by default).
        setting: (bma) A has four effects of 0.3 (the default), and B adds four of -0.3.
        r2: (bma) The share of the outcome's variance that the exposures explain (0.3 by default).
        genotypes: (link) Genotypes of one region: a PLINK prefix, or a BGEN, PGEN or VCF file. The people of
            several are stacked. By default 15,000 people and 3,101 variants are simulated.
        region: (link) The interval of --genotypes to use, such as 2:102000000-103000000.
        variation: (link) paper (the default), polygenic, untyped, weak, small_reference or case_control.
        causal_variants: (link) How many the exposure has, and as many the unobserved one (3 by default).
        pleiotropy: (link) The unobserved exposure's variants are in LD with the exposure's (the default), or
            half or all of them are the same.
        b_e: (link) The exposure's effect on the outcome (0.2 by default).
        b_u: (link) The unobserved exposure's effect on the outcome (0.4 by default).
        n_genes: (transcriptome) How many genes, each with 1 to 5 eQTLs (200 by default).
        people: (transcriptome) The size of the outcome cohort (12,449 by default).
        reference_people: (transcriptome) The size of the LD reference (5,000 by default).
        exposure_people: (transcriptome) The size of the expression study (3,500 by default).
        window: (transcriptome) Base pairs of statistics on either side of a gene (1,500,000 by default).
        gene_spacing: (transcriptome) Base pairs between genes (100,000 by default).
        causal_genes: (transcriptome) How many genes cause the outcome (one in a hundred by default).
        pleiotropic_genes: (transcriptome) How many have pleiotropy through LD (one in ten by default).
        effect: (transcriptome) The size of a causal gene's effect (0.4 by default).
        n_outcomes: (transcriptome) How many outcomes, which differ only in their noise (1 by default).
    """
    return run_design(DESIGNS, locals())
