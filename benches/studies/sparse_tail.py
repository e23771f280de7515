"""How near the sparse model's small p-values are to the exact ones, or to those of a much longer run."""

import sys
from dataclasses import replace
from itertools import chain, islice, pairwise

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

from omicmr.commands.designs.link import region_genotypes
from omicmr.methods.link.sparse import DEFAULT_SPARSE, CrossProducts, fit_sparse
from omicmr.simulation.link_design import VARIATIONS, Scenario, draw_replicates
from omicmr.simulation.link_population import Population
from omicmr.simulation.link_study import REPLICATES_AT_ONCE, replicate_seed
from tests.reference.sparse import enumerate_models
from tests.shared import SHARED

SMALL_SIZE, SMALL_EDGES, SMALL_REGIONS_A_BAND, FULL_REGIONS = 13, (-12, -8, -4, -1), 60, 120
SCENARIOS = [
    Scenario("none", 0, 0.1),
    Scenario("none", 0, 0.2),
    Scenario("ld", 0.4, 0.2),
    Scenario("ld", 0.4, 0.4),
]
# Only large effects reach the far tail where variants in LD could explain them.
STRONG_SCENARIOS = [*SCENARIOS, Scenario("none", 0, 0.8), Scenario("ld", 0.4, 0.8), Scenario("ld", 2, 1.6)]


def replicates(population, causal_counts, scenarios, seed):
    """Without end, the numbers of causal variants in turn."""
    for start in range(0, sys.maxsize, REPLICATES_AT_ONCE):
        numbers = range(start, start + REPLICATES_AT_ONCE)
        seeds = {
            count: [replicate_seed(seed, "tail", count, number) for number in numbers]
            for count in causal_counts
        }
        batches = [
            draw_replicates(population, VARIATIONS["paper"], count, scenarios, seeds[count])
            for count in seeds
        ]
        yield from (
            each for turn in zip(*batches, strict=True) for each in turn if len(each.instruments.selected)
        )


def small_regions(population, low, high, seed):
    """The instruments, the pleiotropic variants, and others in LD. The noise and the instruments are known."""
    people, random = population.outcome.people, np.random.default_rng(seed)
    for replicate in replicates(population, (1, 3, 5), STRONG_SCENARIOS, seed):
        at, joint = random.integers(len(STRONG_SCENARIOS)), replicate.instruments
        selected = joint.selected
        linked = random.permutation(np.flatnonzero(population.in_ld[selected].any(axis=0)))
        kept = np.sort(
            pd.unique(np.concatenate([selected, replicate.unobserved[at].variants, linked]))[:SMALL_SIZE]
        )
        gram, variance = population.gram[np.ix_(kept, kept)], replicate.yty[at] / people
        products = CrossProducts(gram, replicate.xty[kept, at], people, variance, False)
        gene = products, joint._replace(selected=kept.searchsorted(selected), covariance=0 * joint.covariance)
        # Enumeration is slow, so a rough run skips the genes that are far from the band.
        if (
            low - 1
            < np.log10(fit_sparse(*gene, replicate.seed, replace(DEFAULT_SPARSE, length=0.05)).p)
            < high + 1
        ):
            exact = enumerate_models(*gene, DEFAULT_SPARSE).log10_p
            if low < exact <= high:
                yield exact, np.log10(fit_sparse(*gene, replicate.seed ^ 1).p)


def full_regions(population, seed):
    """A run of its own chooses the genes, so that the choice leans neither of the two that are compared."""
    people, random = population.outcome.people, np.random.default_rng(seed)
    for replicate in replicates(population, (1, 3, 5, 10), SCENARIOS, seed):
        at = random.integers(len(SCENARIOS))
        products = CrossProducts(
            population.gram, replicate.xty[:, at], people, replicate.yty[at] / (people - 1)
        )
        gene = products, replicate.instruments
        if 1e-7 <= fit_sparse(*gene, replicate.seed, replace(DEFAULT_SPARSE, least_p=1e-8)).p <= 1e-3:
            long = fit_sparse(*gene, replicate.seed ^ 1, replace(DEFAULT_SPARSE, length=20.0))
            yield np.log10([long.p, fit_sparse(*gene, replicate.seed ^ 2).p])


def report(title, pairs, edges, tolerance):
    wanted, found = np.transpose(list(pairs))
    gaps = pd.Series(found - wanted)
    figures = {
        "runs": "size",
        f"within_{tolerance}": lambda gap: np.mean(gap.abs() <= tolerance),
        "largest": lambda gap: gap.abs().max(),
        "mean": "mean",
        "mean_se": "sem",
    }
    groups = pd.cut(wanted, edges), ["all"] * len(gaps)
    table = pd.concat(gaps.groupby(by, observed=True).agg(**figures) for by in groups)
    print(title, table.round(3).to_string(), sep="\n", flush=True)


def main(seed=2027):
    cohorts = [SHARED / f"data/mrlink/{name}_cohort" for name in ("exposure", "reference", "outcome")]
    population = Population(region_genotypes(cohorts, None, seed, 1), False, None, 1)
    bands = (
        islice(small_regions(population, *band, seed), SMALL_REGIONS_A_BAND) for band in pairwise(SMALL_EDGES)
    )
    report("log10 p, less the exact one", chain(*bands), SMALL_EDGES, 0.2)
    full = islice(full_regions(population, seed), FULL_REGIONS)
    report("log10 p, less that of a run 20 times as long", full, [-np.inf, -5, 0], 0.3)


if __name__ == "__main__":
    with threadpool_limits(1):
        main()
