"""A whole MR-link-2 region, from genotypes to p-values, against `eigh` on its pruned LD matrix alone."""

import numpy as np
import pandas as pd
from scipy.linalg import eigh
from threadpoolctl import threadpool_limits

from benches.harness import Comparison, timed
from omicmr import Genotypes, Ld, Marginals
from omicmr.methods.link2 import link2
from tests.reference import link2 as twin
from tests.shared import SHARED

PEOPLE = 5000


def traits(ld, m, count):
    """z-scores with a few causal variants each. The noise is left independent, which costs the same."""
    rng = np.random.default_rng(m)
    causal = ld.rows(rng.choice(m, 20, replace=False))
    return rng.normal(0, 3, (count, 20)) @ causal + 0.1 * rng.standard_normal((count, m))


def region(name, open_ld, m, repeats):
    """`open_ld` opens the source of LD, which is timed too."""
    z = traits(open_ld(), m, 51)

    def fit(outcomes):
        return link2(
            Marginals.from_z(z[0], PEOPLE), Marginals.from_z(z[1 : 1 + outcomes], PEOPLE), open_ld()
        )[0]

    kept = fit(1)[0].variants
    pruned, size = open_ld().matrix(kept), f"{m:,} variants, {len(kept):,} after pruning"
    one, fifty = timed(lambda: fit(1), repeats), timed(lambda: fit(50), repeats)
    baselines = [
        timed(lambda driver=driver: eigh(pruned, driver=driver), min(2, repeats)) for driver in ("evr", "evd")
    ]
    yield Comparison(f"link2 from {name}", "python", size, one, "eigh alone", baselines[0], 1)
    yield Comparison(
        f"link2 from {name}", "python", size, one, "eigh alone, divide and conquer", baselines[1], 1
    )
    yield Comparison("link2, 50 outcomes", "python", size, fifty, "3 times one outcome", one.times(3), 1)
    if m < 1000:
        ld = open_ld().matrix()
        baseline = timed(lambda: twin.link2(z[0], z[1], PEOPLE, PEOPLE, ld))
        yield Comparison(f"link2 from {name}", "python", size, one, "NumPy twin", baseline, 2)


def comparisons():
    with threadpool_limits(1):
        if (folder := SHARED / "oracles/mrlink2").is_dir():
            names = pd.read_csv(folder / "yes_causal_exposure.txt.gz", sep="\t").pos_name
            reference = Genotypes(SHARED / "data/mrlink/reference_cohort").subset(variants=names.tolist())

            def open_ld():
                return Ld.from_genotypes(reference, threads=1)

            yield from region("genotypes", open_ld, len(names), 5)
        for m in (300, 2500):
            places = np.cumsum(np.random.default_rng(m).uniform(0.02, 0.3, m))
            ld = Ld(np.exp(-np.minimum(np.abs(np.subtract.outer(places, places)), 30)), PEOPLE)
            yield from region("a matrix", lambda ld=ld: ld, m, 5 if m < 1000 else 1)
