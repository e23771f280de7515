"""How near the sparse model's p-values are to the exact ones, or to those of a much longer chain."""

from dataclasses import replace

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

from omicmr import Genotypes, Ld, Marginals
from omicmr.methods.cojo import cojo
from omicmr.methods.link.sparse import DEFAULT_SPARSE, sparse
from tests.reference.sparse import CrossProducts, enumerate_models
from tests.shared import SHARED

PEOPLE, SMALL_SIZE, RUNS = 100_000, 12, 40
LONG = replace(DEFAULT_SPARSE, length=10.0)


def draw(x, eaf, random, outcome_z):
    """An exposure with 1 to 3 eQTLs, and an outcome that it causes."""
    score = x[:, random.choice(x.shape[1], random.integers(1, 4), replace=False)]
    score = score @ random.uniform(0.5, 1, score.shape[1])
    z = (np.outer([30, outcome_z], score / np.linalg.norm(score)) + random.normal(size=(2, len(x)))) @ x
    se = 1 / np.sqrt(2 * eaf * (1 - eaf) * PEOPLE)
    return Marginals(z[0] * se, se, eaf), Marginals(z[1] * se, se, eaf)


def against_enumeration(x, eaf, r, random):
    while True:
        start = random.integers(len(r) - 5 * SMALL_SIZE)
        kept = np.arange(start, start + 5 * SMALL_SIZE, 5)
        exposure, outcome = draw(x[:, kept], eaf[kept], random, random.uniform(3, 20))
        ld = Ld(r[np.ix_(kept, kept)], people=0)
        joint = cojo(exposure, ld)
        joint = joint._replace(covariance=0 * joint.covariance)
        gram = ld.matrix() / np.outer(outcome.se, outcome.se)
        exact = enumerate_models(
            CrossProducts(gram, outcome.z / outcome.se, PEOPLE, 1.0), joint, DEFAULT_SPARSE
        )
        if -12 < exact.log10_p < -1:
            yield np.log10(sparse(exposure, outcome, ld, instruments=joint).p[0]) - exact.log10_p


def against_a_long_chain(x, eaf, r, random, outcome_z, is_wanted):
    """A run of its own chooses the genes, so that the choice leans neither of the two that are compared."""
    ld = Ld(r, people=0)
    while True:
        gene = *draw(x, eaf, random, random.uniform(*outcome_z)), ld
        if is_wanted(sparse(*gene, replace(DEFAULT_SPARSE, least_p=1e-8), seeds=1).at(0)):
            yield np.log10(sparse(*gene, seeds=2).p[0] / sparse(*gene, LONG, seeds=3).p[0])


def main(seed=2027):
    genotypes, random = Genotypes(SHARED / "data/mrlink/reference_cohort"), np.random.default_rng(seed)
    genotypes = genotypes.subset(variants=np.abs(genotypes.frequencies() - 0.5) < 0.49)
    x = genotypes.standardise().astype(float)
    region = x / np.linalg.norm(x, axis=0), genotypes.frequencies(), genotypes.ld(), random
    studies = {
        "12 variants, p from 1e-12 to 0.1, enumerated": against_enumeration(*region),
        "whole region, p from 1e-7 to 0.001": against_a_long_chain(
            *region, (6, 25), lambda fit: 1e-7 < fit.p < 1e-3
        ),
        "whole region, no chain": against_a_long_chain(*region, (0, 0), lambda fit: fit.draws == 0),
    }
    gaps = pd.DataFrame({name: [next(runs) for _ in range(RUNS)] for name, runs in studies.items()})
    print("Differences in log10 p")
    print(gaps.agg(["mean", "sem", "std", "min", "max"]).T.round(3).to_string())


if __name__ == "__main__":
    with threadpool_limits(1):
        main()
