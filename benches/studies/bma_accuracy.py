"""The sampler against enumeration, and permutation p-values against the oracle and under the null."""

import numpy as np
from scipy import stats
from threadpoolctl import threadpool_limits

from omicmr.methods.bma.permutations import permutation_test
from omicmr.methods.bma.search import ExposurePriors, ModelSearch, average_models
from tests.bma_data import AMD_30, AMD_49, FLAGGED, problem_of, read, weighted
from tests.shared import SHARED

SEEDS, NULLS, NULL_PERMUTATIONS = 40, 1000, 19


def sampler_errors(name, x, y, max_size):
    problem = problem_of(x, y)
    exact = average_models(problem, ModelSearch("exact", 0, max_size)).mip
    runs = [average_models(problem, ModelSearch("sampler", 0, max_size, seed=seed)) for seed in range(SEEDS)]
    mips, stated = np.array([run.mip for run in runs]), np.array([run.mip_se for run in runs])
    ratios = mips.std(0, ddof=1) / np.sqrt((stated**2).mean(0))
    errors = np.abs(mips - exact)
    print(
        f"{name}: largest error {errors.max():.4f} over {SEEDS} seeds; spread over mip_se "
        f"{np.median(ratios):.2f} ({ratios.min():.2f} to {ratios.max():.2f}); "
        f"within 1.96 mip_se {(errors < 1.96 * stated).mean():.3f}"
    )


def permutation_errors(x, y):
    oracle = read(SHARED / "oracles/bma/permutations_n145.tsv")
    prior = ExposurePriors.uniform(x.shape[1])
    test = permutation_test(x, y, prior, ModelSearch(), 100_000)
    z = (test.p - oracle.p) / np.sqrt(test.p * (1 - test.p) * (1e-4 + 1e-5))
    print(
        f"100,000 permutations: MIPs differ from the oracle's by {np.abs(test.observed - oracle.mip).max():.1g}"
        f", p by {np.abs(test.p - oracle.p).max():.4f}, or {z.min():.1f} to {z.max():.1f} standard errors"
    )
    random, count = np.random.default_rng(1), NULL_PERMUTATIONS + 1
    nulls = random.standard_normal((NULLS, len(y)))
    p = np.array(
        [permutation_test(x, null, prior, ModelSearch(seed=i), count - 1).p for i, null in enumerate(nulls)]
    )
    # One exposure of each outcome, as its p-values are correlated.
    ranks = np.rint(count * p[np.arange(NULLS), np.arange(NULLS) % x.shape[1]]).astype(int) - 1
    rates = (p <= 0.05).mean(1)
    print(
        f"{NULLS} null outcomes: p <= 0.05 in {rates.mean():.4f} (se {stats.sem(rates):.4f}); "
        f"test of uniformity p = {stats.chisquare(np.bincount(ranks)).pvalue:.2f}"
    )


if __name__ == "__main__":
    with threadpool_limits(1):
        final = weighted(read(AMD_30), exclude=FLAGGED)
        sampler_errors("AMD, 148 variants", *weighted(read(AMD_30)), 12)
        sampler_errors("AMD, 145 variants", *final, 12)
        sampler_errors("49 exposures, sizes to 8", *weighted(read(AMD_49)), 8)
        permutation_errors(*final)
