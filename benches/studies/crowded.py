"""The joint model's error rates and power in the crowded design, as the tables of docs/error-rates.md.

`python -m benches.studies.crowded PART [LD [SCANS [VARIATIONS]]]`, where LD is mrlink or kg_chr20, and PART is:

rates     the joint model in every variation, in 20 scans each by default. A scan takes 3 s of one core.
peers     the joint model, the twin of cTWAS and IVW on the same scans, 2 by default. A scan takes 20 s.
link      `link` on simulated files with a cohort.
"""

import sys
import tempfile
from pathlib import Path

import polars as pl

import omicmr
from benches.harness import print_tables
from omicmr.simulation.crowded_design import VARIATIONS
from omicmr.simulation.crowded_study import average_precision
from tests.shared import SHARED

# The model was developed on other seeds, with the LD of the MR-link example's exposure cohort.
SEED = 2029
LD = {"mrlink": SHARED / "data/mrlink/outcome_cohort", "kg_chr20": SHARED / "data/kg_chr20/eur503"}
WITH_CAUSES = list(VARIATIONS)[:7]


def evaluated(genotypes, scans, variations, methods):
    result = omicmr.evaluate(
        "crowded", genotypes=genotypes, variations=variations, methods=methods, replicates=scans, seed=SEED
    )
    return [result.tables.lazy(name).collect() for name in result.tables]


def rates(genotypes, scans=20, variations=("all",)):
    error_rates, calibration, verdicts = evaluated(genotypes, scans, variations, "joint")
    count = pl.col("count")

    def pooled(table, key, *columns):
        means = [(pl.col(name) * count).sum() / count.sum() for name in columns]
        return table.group_by(key, maintain_order=True).agg(count.sum(), *means)

    miss = (pl.col("mean_pip") - pl.col("true_share")).abs().filter(count >= 50).max()
    misses = calibration.group_by("variation").agg(worst_calibration=miss)
    yield error_rates.join(misses, on="variation", maintain_order="left").drop("method")
    yield pooled(calibration, "pip_low", "mean_pip", "true_share")
    yield pooled(verdicts, "genes", *verdicts.columns[3:])


def peers(genotypes, scans=2, variations=WITH_CAUSES):
    yield evaluated(genotypes, scans, variations, ["joint", "ctwas", "ivw"])[0]


def from_files(genotypes, scans, variations, analyse, **design):
    rows = []
    for variation in variations:
        for scan in range(scans):
            with tempfile.TemporaryDirectory() as name:
                folder = Path(name)
                flags = {"variation": variation, "seed": SEED + scan, "out": folder} | design
                omicmr.simulate("crowded", genotypes=genotypes, **flags)
                truth = pl.read_csv(folder / "truth.tsv", separator="\t", infer_schema_length=None)
                inputs = {flag: folder / f"{flag}.tsv" for flag in ("exposure_stats", "genes")}
                for method, table in analyse(folder, inputs | {"reference": folder / "reference"}):
                    genes = truth.join(table, on="exposure", how="left")
                    found = genes.filter(pl.col("fdr") <= 0.05)["causal"]
                    precision = average_precision(genes["causal"].to_numpy(), genes["score"].to_numpy())
                    rows.append(
                        (variation, method, genes["findable"].sum(), found.sum(), (~found).sum(), precision)
                    )
    scored = pl.DataFrame(
        rows, ["variation", "method", "findable", "true", "false", "precision"], orient="row"
    )
    summary = scored.fill_nan(None).group_by("variation", "method", maintain_order=True)
    yield summary.agg(pl.sum("findable", "true", "false"), average_precision=pl.mean("precision"))


def by_pip(result):
    return result.tables.lazy("evidence").select("exposure", "fdr", score="pip").collect()


def link(genotypes, scans=20, variations=("base",)):
    def analyse(folder, inputs):
        yield (
            "link",
            by_pip(omicmr.link(**inputs, genotypes=folder / "cohort", phenotype=folder / "phenotype.tsv")),
        )

    return from_files(genotypes, scans, variations, analyse, n_loci=80, people=20_000)


if __name__ == "__main__":
    part, ld, *rest = [*sys.argv[1:], "kg_chr20"][: max(len(sys.argv) - 1, 2)]
    sizes = [read(word) for read, word in zip((int, lambda names: names.split(",")), rest, strict=False)]
    print_tables({"rates": rates, "peers": peers, "link": link}[part](LD[ld], *sizes))
