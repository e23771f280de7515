"""How often the LD check refuses valid input, drops a valid variant, and finds planted faults.

Run as `python -m benches.studies.ld_check [REPLICATES]`.
"""

import sys

import numpy as np
import pandas as pd
from bed_reader import open_bed

from omicmr import Ld, Marginals
from omicmr.methods.ld_check import check_ld
from tests.shared import SHARED


def counts_of(cohort, people=None):
    """People by variants. The cohorts count different alleles at a few of them."""
    bed = open_bed(SHARED / f"data/mrlink/{cohort}_cohort.bed")
    counts = bed.read(np.s_[:people, :], dtype="float32")
    return np.where(bed.allele_1 > bed.allele_2, 2 - counts, counts)


def simulated_z(cohort, ld, rng):
    """1 to 10 causal variants, in LD with each other half of the time, and a largest z of 6 to 100."""
    first = rng.integers(len(ld))
    pool = np.flatnonzero(ld[first] ** 2 > 0.25) if rng.random() < 0.5 else np.arange(len(ld))
    causal = rng.choice(pool, min(len(pool), rng.integers(1, 11)), replace=False)
    signal = rng.uniform(-1, 1, len(causal)) @ ld[causal]
    noise = cohort @ rng.standard_normal(cohort.shape[1], dtype=np.float32)
    return signal / np.abs(signal).max() * np.exp(rng.uniform(np.log(6), np.log(100))) + noise


def outcomes(z, reference, rng):
    def check(z):
        return check_ld([(Marginals.from_z(z), reference)])[0]

    valid, unaligned = check(z), check(z * rng.choice([-1, 1], len(z), p=[0.3, 0.7]))
    flipped = rng.choice(np.flatnonzero(np.abs(z) >= min(5, np.abs(z).max())))
    one = check(np.where(np.arange(len(z)) == flipped, -z, z))
    return {
        "valid refused": not valid.fits,
        "valid, a variant dropped": valid.mismatched.any(),
        "30% of signs wrong, refused": not unaligned.fits,
        "every sign random, refused": not check(z * rng.choice([-1, 1], len(z))).fits,
        "rows shuffled, refused": not check(rng.permutation(z)).fits,
        "one flip, refused": not one.fits,
        "one flip, found": one.mismatched[flipped],
        "one flip, another dropped": (one.mismatched & ~valid.mismatched).sum() > one.mismatched[flipped],
    }


def main(replicates=1000):
    cohort, table = counts_of("exposure").T, {}
    cohort -= cohort.mean(1, keepdims=True)
    cohort /= np.maximum(np.linalg.norm(cohort, axis=1, keepdims=True), 1e-9)
    ld = cohort @ cohort.T
    for people in (5000, 500):
        reference, rng = Ld.from_genotypes(counts_of("reference", people)), np.random.default_rng(people)
        runs = [outcomes(simulated_z(cohort, ld, rng), reference, rng) for _ in range(replicates)]
        table[f"{people} people"] = pd.DataFrame(runs).mean()
    print(pd.DataFrame(table).to_string())


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
