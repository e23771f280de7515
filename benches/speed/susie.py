"""SuSiE on the 36 traits of the oracle, with the LD in memory, on one thread."""

import numpy as np
import pandas as pd

from benches.harness import Comparison, Timing, timed
from omicmr import Genotypes, Ld, Marginals
from omicmr.methods.susie import susie
from tests.reference import susie as twin
from tests.shared import SHARED


def comparisons():
    stats, fits = (
        pd.read_csv(SHARED / "oracles/susie" / name, sep="\t")
        for name in ("stats.tsv.gz", "fits.expected.tsv")
    )
    traits = [
        Marginals(*(stats[trait.replace("_", f"_{column}_")] for column in ("beta", "se")), n=5000)
        for trait in fits.trait
    ]
    r, size = Genotypes(SHARED / "data/mrlink/reference_cohort").ld(), "3,101 variants, a trait"
    recorded = Timing(fits.cpu_s.mean())
    for feature, ld in (("susie --ld-people 0", Ld(r, 0)), ("susie", Ld(r, 5000))):
        ours = timed(lambda ld=ld: [susie(trait, ld) for trait in traits]).per(len(traits))
        yield Comparison(feature, "python", size, ours, "susieR, as the oracle recorded it", recorded, 100)
    some, exact = slice(0, None, 9), Ld(r, 0)
    steps = list(zip(traits[some], fits.iterations[some], strict=True))
    ours = timed(lambda: [susie(trait, exact) for trait, _ in steps]).per(len(steps))
    dense = timed(lambda: [twin.susie(np.array(one.score_z), r, iterations=count) for one, count in steps], 1)
    yield Comparison("susie --ld-people 0", "python", size, ours, "NumPy twin", dense.per(len(steps)), 2)
