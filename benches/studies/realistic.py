"""The joint model on the realistic design, with the haplotypes and genes of GEUVADIS's chromosome 22.

`python -m benches.studies.realistic PART [SCANS [FIRST_SEED]]`, where PART is:

genes      four kinds of exposure, and genes that lie far from their signals.
rivals     the same scans by coloc, and by SMR with HEIDI.
released   the same scans by the release whose Python is in OMICMR_RELEASED.
drift      strong pQTLs, with a reference or an exposures' study that has drifted.
ancestry   references of mixed ancestry, and outcomes of another ancestry.
reference  references of 3,000 and 30,000 people.
published  credible sets alone, from in-sample fine-mapping and in each source's layout.
geuvadis   real expression, with a gene's level in half of the people as the outcome.
"""

import sys
import tempfile
from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl

import omicmr
from benches.harness import RELEASED, as_flags, print_tables, timed_program
from benches.transcriptomes import CACHE
from omicmr.commands.designs.realistic import judge
from omicmr.simulation.crowded_study import average_precision
from omicmr.simulation.realistic.scores import score_genes
from tests import real_loci
from tests.shared import SHARED
from tests.store import publications

DATA = SHARED / "data/geuvadis22"
# The model was developed on seeds below 600, with drift by weights.
FIRST_SEED, OUTCOMES = 601, 10
KINDS = ("eqtl670", "eqtl31k", "tissues5", "pqtl")


def simulated(variation, seed, **design):
    folder = CACHE / "-".join(
        ["realistic", variation, str(seed), *(f"{key}{value}" for key, value in design.items())]
    )
    if not (folder / "run.json").exists():
        real = {
            "genotypes": DATA / "geuvadis",
            "haplotypes": DATA / "haplotypes.npz",
            "genes": DATA / "genes.tsv",
        }
        omicmr.simulate(
            "realistic", variation=variation, n_outcomes=OUTCOMES, seed=seed, out=folder, **real | design
        )
    return folder


def inputs_of(folder):
    files = {"outcome_stats": "outcome_stats.parquet", "reference": "reference", "genes": "genes.tsv"}
    tissues = {"exposure_stats": sorted(folder.glob("tissue*.parquet"))}
    return {name: folder / file for name, file in files.items()} | tissues | {"window": 1_000_000}


def cis(folder, **more):
    return omicmr.cis(**inputs_of(folder) | more)


def scored(runs):
    """`runs` gives each scan's label, folder and result."""
    judged = [
        judge(result, omicmr.load(folder).tables.lazy("truth").collect()).with_columns(
            variation=pl.lit(label), replicate=pl.lit(folder.name)
        )
        for label, folder, result in runs
    ]
    return score_genes(pl.concat(judged))


def rates(tables, *methods):
    columns = "variation method findable true false fdr fdr_se power right_direction coverage n_intervals"
    return tables["error_rates"].filter(pl.col("method").is_in(methods)).select(columns.split())


def precision(tables):
    return tables["ranking"].pivot("method", index="variation", values="average_precision")


def genes(seeds):
    folders = [(name, simulated(name, seed)) for name in (*KINDS, "geneless", "far") for seed in seeds]
    tables = scored((name, folder, cis(folder)) for name, folder in folders)
    yield precision(tables)
    yield rates(tables, "effector_fdr", "causal", "colocalised", "positional", "nearest")
    count = pl.col("count")
    pooled = [(pl.col(name) * count).sum() / count.sum() for name in ("mean_pip", "true_share")]
    effector = tables["calibration"].filter(method="effector_prob")
    yield effector.group_by("pip_low", maintain_order=True).agg(count.sum(), *pooled)
    miss = (pl.col("mean_pip") - pl.col("true_share")).abs()
    yield effector.group_by("variation", maintain_order=True).agg(worst_fifth=miss.max(), fewest=count.min())


def rivals(seeds):
    """A gene has the score of its best tissue. SMR's threshold is Bonferroni's, for an outcome's exposures."""
    rows = []
    for name, seed in product(KINDS, seeds):
        tables = cis(folder := simulated(name, seed), methods=["smr", "abf"]).tables
        smr = tables.lazy("estimates").with_columns(
            score=-pl.col("p").log10() * (pl.col("pleiotropy_p").fill_null(1) > 0.05),
            least=(pl.col("p").count().over("outcome") / 0.05).log10(),
        )
        coloc = tables.lazy("coloc").with_columns(score="pp4", least=0.8)
        truth = omicmr.load(folder).tables.lazy("truth").filter("measured")
        for method, table in (("smr", smr), ("coloc", coloc)):
            best = table.group_by("outcome", gene=pl.col("exposure").str.split("@").list.first())
            best = best.agg(pl.max("score"), found=(pl.col("score") > pl.col("least")).any())
            genes = truth.join(best, ["gene", "outcome"], "left").collect()
            ranked, found = (
                genes.filter(pl.col("signal") | ~pl.col("causal")),
                genes.filter("found")["causal"],
            )
            precision = average_precision(
                ranked["causal"].to_numpy(), ranked["score"].fill_null(0).to_numpy()
            )
            rows.append((name, method, precision, found.sum(), (~found).sum()))
    scores = pl.DataFrame(rows, ["variation", "method", "precision", "true", "false"], orient="row")
    yield scores.group_by("variation", "method", maintain_order=True).agg(
        pl.mean("precision"), pl.sum("true", "false")
    )


def released(seeds):
    def run(folder):
        given = inputs_of(folder)
        tissues = [word for file in given.pop("exposure_stats") for word in ("--exposure-stats", file)]
        if not (out := folder.with_name(f"{folder.name}-released")).exists():
            timed_program(
                *RELEASED, "-m", "omicmr", "cis", *tissues, *as_flags(given), "--out", out, repeats=1
            )
        return omicmr.load(out)

    folders = [(name, simulated(name, seed)) for name in KINDS for seed in seeds]
    tables = scored((name, folder, run(folder)) for name, folder in folders)
    yield precision(tables)
    yield rates(tables, "causal", "colocalised")


def drift(seeds):
    designs = {"no drift, 500": {}, "no drift, 5000": {"reference_people": 5000}}
    for way in ("weights", "generations"):
        for people, size in (
            (500, 0.002),
            (500, 0.004),
            (500, 0.012),
            (5000, 0.002),
            (5000, 0.004),
            (5000, 0.012),
        ):
            designs[f"{way} {size}, {people}"] = {
                "reference_people": people,
                "reference_drift": size,
                "drift_by": way,
            }
        designs[f"{way} 0.004 in the exposures"] = {"exposure_drift": 0.004, "drift_by": way}
    drifts = []

    def runs():
        for label, design in designs.items():
            for folder in (simulated("pqtl", seed, **design) for seed in seeds):
                yield label, folder, (result := cis(folder))
                drifts.append({"variation": label} | result.details["ld_drift"])

    found = rates(scored(runs()), "causal", "effector_fdr").drop("right_direction", "coverage", "n_intervals")
    yield found.join(pl.DataFrame(drifts).group_by("variation").mean(), "variation", maintain_order="left")


def ancestry(seeds):
    refusals = []

    def runs():
        for seed in seeds:
            yield "one ancestry", (folder := simulated("pqtl", seed)), cis(folder)
            folder = simulated("pqtl+distant_outcomes", seed)
            yield "outcomes of another", folder, cis(folder, outcome_reference=folder / "outcome_reference")
            for share in (0.25, 0.5):
                folder = simulated(
                    "pqtl", seed, reference_ancestry=share, reference_people=round(500 / share)
                )
                try:
                    cis(folder)
                except omicmr.InputError as error:
                    refusals.append((share, "ancestries" in str(error)))
                yield (
                    f"{share} of the reference, with keep",
                    folder,
                    cis(folder, keep=folder / "reference.panel"),
                )

    yield rates(scored(runs()), "causal", "effector_fdr")
    yield pl.DataFrame(refusals, ["share", "refused"], orient="row").group_by("share").sum()


def reference(seeds):
    folders = [
        (str(size), simulated("pqtl", seed, reference_people=size))
        for size in (3000, 30_000)
        for seed in seeds
    ]
    yield rates(scored((size, folder, cis(folder)) for size, folder in folders), "causal", "effector_fdr")


def published(seeds):
    """The sets are SuSiE's with LD from 5,000 people of the study's population, which stands in for its own."""

    def runs():
        for seed in seeds:
            folder = simulated("eqtl670", seed)
            yield "every variant", folder, cis(folder)
            given = inputs_of(simulated("eqtl670", seed, reference_people=5000))
            rows = pd.read_parquet(given.pop("exposure_stats")[0])
            del given["outcome_stats"]
            sets = publications.credible_sets(rows, omicmr.finemap(sumstats=rows, method="susie", **given))
            for write in publications.SOURCES:
                with tempfile.TemporaryDirectory() as name:
                    (download := Path(name, "download")).mkdir()
                    write(download, sets)
                    omicmr.index(download, out=Path(name, "store"))
                    yield write.__name__, folder, cis(folder, exposure_stats=Path(name, "store"))

    tables = scored(runs())
    yield precision(tables)
    yield rates(tables, "effector_fdr", "causal", "colocalised")


def geuvadis(seeds):
    where = pd.read_csv(DATA / "genes.tsv", sep="\t").set_index("gene").pos
    rows = []
    for seed in seeds:
        with tempfile.TemporaryDirectory() as name:
            found = real_loci.geuvadis_split(SHARED, Path(name), seed, 1000).genes
        found = found.assign(true=found.gene_start == where[found.outcome].to_numpy())
        ranked = found.sort_values("effector_prob", ascending=False).true.to_numpy()
        holds = np.cumsum(~ranked) <= 0.07 * np.arange(1, len(ranked) + 1)
        likely = found[found.verdict.isin(["causal", "colocalised"])].true
        sure = found[found.effector_fdr <= 0.05].true
        counts = (
            np.cumsum(ranked)[holds].max(initial=0),
            sure.sum(),
            (~sure).sum(),
            likely.sum(),
            (~likely).sum(),
        )
        rows.append((seed, found.outcome.nunique(), *map(int, counts)))
    names = "seed genes found_at_true_fdr_0.07 effector_fdr_true effector_fdr_false likely_true likely_false"
    yield pl.DataFrame(rows, names.split(), orient="row")


if __name__ == "__main__":
    scans, first = [*map(int, sys.argv[2:]), *(3, FIRST_SEED)[len(sys.argv[2:]) :]]
    parts = {
        part.__name__: part
        for part in (genes, rivals, released, drift, ancestry, reference, published, geuvadis)
    }
    print_tables(parts[sys.argv[1]](range(first, first + scans)))
