"""`omicmr demo`."""

from pathlib import Path
from tempfile import TemporaryDirectory

import pandas as pd

from omicmr.base.seeds import DEFAULT_SEED
from omicmr.base.types import FilePath
from omicmr.commands.bma import bma
from omicmr.commands.command import command
from omicmr.commands.designs.transcriptome import SUMSTATS
from omicmr.commands.link import link
from omicmr.commands.simulate import simulate
from omicmr.result import Result
from omicmr.simulation.metabolites import OUTCOME, metabolite_panel

_WINDOW = 250_000
_METABOLITES_SHOWN = 6


@command
def demo(*, seed: int = DEFAULT_SEED, threads: int = 0, out: FilePath | None = None) -> Result:
    """Simulate a metabolite panel and a few genes, run `bma` and `link`, and show the truth beside the findings.

    Args:
        out: Folder in which to keep the comparison, the simulated inputs (data) and both results (bma, link).
    """
    with TemporaryDirectory() as scratch:
        folder = Path(scratch if out is None else out)
        panel = metabolite_panel(seed=seed)
        Result({"wide": panel.wide, "truth": panel.truth}).save(folder / "data/metabolites")
        metabolites = bma(
            folder / "data/metabolites/wide.tsv",
            outcome=OUTCOME,
            seed=seed,
            threads=threads,
            out=out and folder / "bma",
        )
        data = folder / "data/genes"
        truth = simulate(
            "transcriptome",
            n_genes=6,
            people=30_000,
            exposure_people=10_000,
            causal_genes=2,
            pleiotropic_genes=2,
            window=_WINDOW,
            gene_spacing=2 * _WINDOW,
            seed=seed,
            threads=threads,
            out=data,
        ).truth
        genes = link(
            exposure_stats=data / SUMSTATS,
            genotypes=data / "cohort",
            reference=data / "reference",
            phenotype=data / "phenotype.tsv",
            genes=data / "genes.tsv",
            window=_WINDOW,
            seed=seed,
            threads=threads,
            out=out and folder / "link",
        )
    ranked = (
        metabolites.exposures.drop(columns="effect")
        .merge(panel.truth, on="exposure")
        .rename(columns={"mace": "estimate"})
    )
    ranked = ranked[ranked["causal"] | (ranked.index < _METABOLITES_SHOWN)]
    fitted = genes.estimates.merge(truth, left_on="exposure", right_on="gene").rename(
        columns={"beta": "estimate"}
    )
    comparison = pd.concat(
        [
            ranked[["exposure", "effect", "estimate", "fdr", "mip"]].assign(method="bma"),
            fitted[["exposure", "effect", "estimate", "fdr", "p", "pleiotropic", "status"]].assign(
                method="link"
            ),
        ],
        ignore_index=True,
    ).rename(columns={"effect": "true_effect"})
    comparison["pleiotropic"] = comparison["pleiotropic"].map({True: "yes", False: "no"})
    notes = [
        f"bma ranked {len(panel.truth)} correlated metabolites, and the leaders are shown. "
        "mip is the probability that one is causal.",
        f"link tested {len(truth)} genes. A pleiotropic one has variants nearby that act on the outcome directly.",
    ]
    return Result({"comparison": comparison[["method", *comparison.columns.drop("method")]]}, notes)
