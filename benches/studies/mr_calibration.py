"""Bias and error rates of the estimators that allow for weak instruments, and of HEIDI with a small reference.

Run as `python -m benches.studies.mr_calibration [REPLICATES]`.
"""

import sys

import numpy as np

import omicmr
from omicmr.methods import classical_mr, smr
from tests.shared import SHARED

METHODS = ("ivw", "divw", "raps", "cml")
# The instruments' number and mean F, the correlation of the errors, the effect, the share of invalid variants, and
# the SD of balanced pleiotropy in standard errors.
DESIGNS = [
    (100, 10, 0.0, 0.5, 0.0, 0),
    (100, 10, 0.5, 0.0, 0.0, 0),
    (20, 50, 0.0, 0.0, 0.0, 0),
    (40, 50, 0.0, 0.0, 0.2, 0),
    (10, 200, 0.0, 0.0, 0.0, 3),
    (5, 200, 0.0, 0.0, 0.0, 3),
]


def independent_instruments(replicates, rng):
    print("| Instruments | F | Overlap | Effect | Invalid | Balanced | Method | Bias | Coverage |")
    for k, f, overlap, effect, invalid, balanced in DESIGNS:
        fits = {method: [] for method in METHODS}
        for replicate in range(replicates):
            truth, (x, y) = np.abs(rng.normal(0, (f - 1) ** 0.5, k)), rng.standard_normal((2, k))
            direct = rng.uniform(4, 8, k) * (np.arange(k) < invalid * k) + rng.normal(0, balanced, k)
            outcome = effect * truth + direct + overlap * x + (1 - overlap**2) ** 0.5 * y
            traits = omicmr.Marginals(truth + x, 1.0), omicmr.Marginals(outcome, 1.0)
            # cML takes a thousand times as long as the others.
            for method in METHODS if replicate < replicates // 20 else METHODS[:-1]:
                fit = classical_mr(*traits, method=method, error_correlation=overlap, seed=replicate)
                fits[method].append((fit.beta - effect, fit.interval()[0] <= effect <= fit.interval()[1]))
        for method, found in fits.items():
            bias, coverage = np.mean(found, axis=0)
            print("|", " | ".join(map(str, (k, f, overlap, effect, invalid, balanced, method))), end=" ")
            print(f"| {bias:.3f} | {coverage:.3f} |", flush=True)


def heidi_with_a_reference(regions, rng):
    """One causal variant that both traits share, on real LD, with 200 outcomes a region."""
    genotypes = omicmr.Genotypes(SHARED / "data/mrlink/reference_cohort.bed")
    print("| Reference | HEIDI p < 0.05 | p < 0.001 |")
    p = {500: [], 2500: []}
    for start in rng.integers(2700, size=regions):
        region = genotypes.subset(variants=np.arange(start, start + 300))
        common = np.flatnonzero(np.abs(region.frequencies() - 0.5) < 0.45)
        study = region.subset(people=np.arange(2500, 5000), variants=common).ld()
        values, vectors = np.linalg.eigh(study)
        noise = rng.standard_normal((201, len(common))) @ (vectors * np.maximum(values, 0) ** 0.5).T
        z = np.outer([40, *[8] * 200], study[rng.integers(len(common))]) + noise
        for people, found in p.items():
            ld = omicmr.Ld.from_genotypes(region.subset(people=np.arange(people), variants=common), threads=1)
            found += smr(omicmr.Marginals(z[0], 1.0), omicmr.Marginals(z[1:], 1.0), ld).pleiotropy_p.tolist()
    for people, found in p.items():
        tested = np.array(found)[np.isfinite(found)]
        print(f"| {people} | {np.mean(tested < 0.05):.3f} | {np.mean(tested < 0.001):.4f} |")


if __name__ == "__main__":
    count = int(sys.argv[1]) if sys.argv[1:] else 4000
    independent_instruments(count, np.random.default_rng(31))
    heidi_with_a_reference(count // 40, np.random.default_rng(32))
