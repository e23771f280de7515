"""The one-gene p of null genes beside a strong signal of the outcome, and the intervals of causal genes.

`python -m benches.studies.sparse_nulls [GENES [SEED]]` runs `cis` on each gene, with ten outcomes.
"""

import sys

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

import omicmr
from omicmr.commands.designs.link import region_genotypes
from omicmr.simulation.haplotypes import simulated_genotypes
from tests.shared import SHARED

VARIANTS, NULL_OUTCOMES, CAUSAL_OUTCOMES = 600, 10, 2
EXPOSURE_PEOPLE, OUTCOME_PEOPLE, STUDY_PEOPLE = 30_000, 400_000, 10_000


def populations(random):
    """Genotypes that give the study its LD, and other people from whom a reference is drawn."""
    cohorts = [SHARED / f"data/mrlink/{name}_cohort" for name in ("exposure", "outcome", "reference")]
    simulated = simulated_genotypes(STUDY_PEOPLE + 5000, 3000, random)
    for name, whole in (("mrlink", region_genotypes(cohorts, None, 1, 1)), ("coalescent", simulated)):
        counts = whole.read()
        yield name, counts[:STUDY_PEOPLE], counts[STUDY_PEOPLE:]
    # 503 people are too few to split. They are the population, and a reference is drawn with replacement.
    counts = np.nan_to_num(omicmr.Genotypes(SHARED / "data/kg_chr20/eur503").read())
    yield "kg_chr20", counts, counts[random.integers(len(counts), size=5000)]


def long_table(names, z, variants, people):
    """`z` is against the trait's whole variance, and so linear in the effects."""
    se = 1 / np.sqrt(2 * variants.eaf.to_numpy() * (1 - variants.eaf.to_numpy()) * people)
    rows = pd.concat([variants] * len(names), ignore_index=True)
    effects = {"beta": (z * se).ravel(), "se": (se * np.sqrt(1 - z**2 / people)).ravel()}
    return rows.assign(trait=np.repeat(names, len(variants)), n=people, **effects)


def one_gene(study, others, reference_people, random):
    start = random.integers(study.shape[1] - VARIANTS)
    eaf = study[:, start : start + VARIANTS].mean(0, dtype=float) / 2
    reference = others[:, start : start + VARIANTS][random.permutation(len(others))[:reference_people]]
    common = np.flatnonzero((np.abs(eaf - 0.5) < 0.49) & (np.abs(reference.mean(0) / 2 - 0.5) < 0.49))
    x = study[:, start + common] - 2 * eaf[common]
    sds = np.linalg.norm(x, axis=0)
    # The frequency that gives each variant its variance in the study, as real standard errors have it.
    spread = 0.5 * np.sqrt(np.maximum(1 - 2 * sds**2 / len(x), 0))
    variants = pd.DataFrame({"variant": [f"v{at}" for at in common], "chrom": "1", "pos": 1 + 300 * common})
    variants = variants.assign(effect_allele="A", other_allele="G")
    genotypes = omicmr.Genotypes(reference[:, common], variants)
    variants["eaf"] = 0.5 + np.sign(eaf[common] - 0.5) * spread
    x /= sds
    eqtl = random.integers(len(common))
    r2 = (x[:, eqtl] @ x) ** 2
    wanted = random.uniform(0, 0.9, (NULL_OUTCOMES, 1))
    nearest = np.argsort(np.abs(r2 - wanted) + (r2 > 0.9), axis=1)
    direct = nearest[np.arange(NULL_OUTCOMES), random.integers(3, size=NULL_OUTCOMES)]
    sizes = np.exp(random.uniform(np.log(10), np.log(100), 1 + NULL_OUTCOMES + CAUSAL_OUTCOMES))
    sizes[0] = np.exp(random.uniform(np.log(6), np.log(60)))
    causes = x[:, [eqtl, *direct, *[eqtl] * CAUSAL_OUTCOMES]] * sizes
    z = (causes + random.normal(size=causes.shape)).T @ x
    names = [f"y{number:02}" for number in range(len(z) - 1)]
    estimates = omicmr.cis(
        exposure_stats=long_table(["gene"], z[:1], variants, EXPOSURE_PEOPLE),
        outcome_stats=long_table(names, z[1:], variants, OUTCOME_PEOPLE),
        reference=genotypes,
        methods="sparse",
        threads=1,
    ).estimates.sort_values("outcome")
    effects = sizes[1:] / sizes[0] * np.sqrt(EXPOSURE_PEOPLE / OUTCOME_PEOPLE)
    return estimates.assign(effect=np.where(np.arange(len(names)) < NULL_OUTCOMES, 0, effects))


def main(genes=85, seed=2027):
    random, runs = np.random.default_rng(seed), []
    for name, study, others in populations(random):
        for people in (500, 5000):
            for _ in range(genes):
                try:
                    runs.append(one_gene(study, others, people, random).assign(ld=name, reference=people))
                except omicmr.InputError as error:
                    print("Refused:", error)
    runs = pd.concat(runs)
    print(runs.status.value_counts().to_string())
    runs = runs[runs.status == "ok"].assign(covers=lambda t: (t.ci_low < t.effect) & (t.effect < t.ci_high))

    def figures(part):
        null, causal = part[part.effect == 0], part[part.effect != 0]
        rates = {f"p<{level:g}": (null.p < level).mean() for level in (0.05, 0.001)}
        power = {"power_0.05": (causal.p < 0.05).mean(), "power_0.001": (causal.p < 0.001).mean()}
        coverage = {"null_coverage": null.covers.mean(), "coverage": causal.covers.mean()}
        return pd.Series({"nulls": len(null), **rates, "least_p": null.p.min(), **coverage, **power})

    table = runs.groupby(["ld", "reference"]).apply(figures)
    table.loc[("all", 0), :] = figures(runs)
    print(table.to_string(float_format="{:.4g}".format))


if __name__ == "__main__":
    with threadpool_limits(1):
        main(*map(int, sys.argv[1:]))
