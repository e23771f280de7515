"""Simulated transcriptomes for the benchmarks. They are gigabytes, so they are kept between runs."""

import os
import tempfile
from pathlib import Path

import omicmr
from omicmr.commands.designs.transcriptome import OUTCOME_STATS, SUMSTATS

CACHE = Path(os.environ.get("OMICMR_BENCH_DATA", Path(tempfile.gettempdir()) / "omicmr-benches"))


def transcriptome(n_genes, **design):
    folder = CACHE / "-".join(
        [f"genes{n_genes}", *(f"{name}{value}" for name, value in sorted(design.items()))]
    )
    if not (folder / "run.json").exists():
        omicmr.simulate("transcriptome", n_genes=n_genes, out=folder, **design)
    return folder


def link_inputs(folder):
    names = {"exposure_stats": SUMSTATS, "genotypes": "cohort", "reference": "reference"}
    return {
        flag: folder / name
        for flag, name in (names | {"phenotype": "phenotype.tsv", "genes": "genes.tsv"}).items()
    }


def cis_inputs(folder):
    names = {
        "exposure_stats": SUMSTATS,
        "outcome_stats": OUTCOME_STATS,
        "reference": "reference",
        "genes": "genes.tsv",
    }
    return {flag: folder / name for flag, name in names.items()}
