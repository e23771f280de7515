"""From raw genome-wide files of many metabolites, through `harmonise` and `bma`, to the causes.

Run as `python -m benches.studies.harmonise_panel [METABOLITES [VARIANTS]]`. The default writes 2 GB of text.
"""

import sys
import tempfile
from pathlib import Path

import numpy as np
import polars as pl

from benches.harness import timed_cli
from tests.harmonisation.studies import panel, some, swapped

FACTORS, LOCI, PEOPLE, OVERLAP = 25, 600, 100_000, 0.3


def write_study(folder, metabolites, size, rng):
    """Metabolites share factors in their genetics and their errors. Gives the causes and the errors' correlation."""
    per_chromosome = size // 22 + 1
    variants = panel(size).with_columns(
        chrom=1 + pl.int_range(size) // per_chromosome,
        pos=1 + pl.int_range(size) % per_chromosome * (130_000_000 // per_chromosome),
    )
    se = (2 * PEOPLE * variants["eaf"] * (1 - variants["eaf"])).to_numpy() ** -0.5
    loadings = rng.normal(size=(metabolites, FACTORS)) * 0.8 ** np.arange(FACTORS)
    loadings *= 0.9 / np.linalg.norm(loadings, axis=1, keepdims=True)
    loci = np.linspace(0, size - 1, LOCI).astype(int)
    sizes = 4 * (1 + rng.pareto(3, LOCI))
    truth = (loadings @ rng.normal(size=(FACTORS, LOCI)) + 0.5 * rng.normal(size=(metabolites, LOCI))) * sizes
    causes = rng.choice(metabolites, 3, replace=False)
    truth = np.vstack([truth, np.array([0.4, -0.3, 0.3]) @ truth[causes]])
    loadings = np.vstack([loadings, OVERLAP * loadings[causes[0]]])
    shared = rng.standard_normal((FACTORS, size))
    names = [*(f"m{number:03}" for number in range(metabolites)), "disease"]
    (folder / "metabolites").mkdir()
    for number, (name, weights, effects) in enumerate(zip(names, loadings, truth, strict=True)):
        z = weights @ shared + np.sqrt(1 - weights @ weights) * rng.standard_normal(size)
        z[loci] += effects
        rows = swapped(variants.with_columns(beta=z * se, se=se, n=PEOPLE), some(variants, number))
        path = folder / ("" if name == "disease" else "metabolites") / f"{name}.tsv"
        rows.filter(some(rows, 1000 + number, 0.9995)).write_csv(path, separator="\t", float_precision=5)
    correlation = loadings @ loadings.T
    np.fill_diagonal(correlation, 1)
    return sorted(names[cause] for cause in causes), correlation


def main(metabolites=250, size=150_000):
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        causes, truth = write_study(folder, metabolites, size, np.random.default_rng(20))
        inputs = "--exposure-stats", folder / "metabolites", "--outcome-stats", folder / "disease.tsv"
        steps = {
            "harmonise": (*inputs, "--clump-window", 1_000_000, "--out", folder / "wide"),
            "bma": (folder / "wide/harmonised.tsv", "--outcome", "disease", "--out", folder / "bma"),
        }
        for command, words in steps.items():
            run = timed_cli(command, *words, repeats=1)
            print(f"{command}: {run.seconds:.1f} s, {run.peak_mb:,.0f} MB")
        found = pl.read_csv(folder / "wide/error_correlation.tsv", separator="\t").drop("trait").to_numpy()
        instruments = pl.read_csv(folder / "wide/harmonised.tsv", separator="\t").height
        picked = pl.read_csv(folder / "bma/exposures.tsv", separator="\t").filter(pl.col("fdr") <= 0.05)
    print(f"{metabolites} metabolites, {size:,} variants a file, {instruments} instruments")
    print(f"Largest error of the correlation: {np.abs(found - truth).max():.4f}")
    print(f"Causes: {causes}. Picked: {sorted(picked['exposure'])}")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
