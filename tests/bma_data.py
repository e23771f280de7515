"""The public metabolite data, as the tests and benchmarks of MR-BMA use it."""

import numpy as np
import pandas as pd

from omicmr.methods.bma.search import ExposurePriors, Problem
from tests.shared import SHARED

AMD_30, AMD_49 = SHARED / "data/amd/amd_30.tsv", SHARED / "data/amd/amd_49.tsv"
FLAGGED = ["rs261342", "rs6859", "rs492602"]


def read(path):
    return pd.read_csv(path, sep="\t")


def nmr_wide():
    """All 118 metabolites, with AMD as the outcome."""
    beta = read(SHARED / "data/nmr118/metabolite_beta.tsv").set_index("variant").add_prefix("beta_")
    outcomes = read(SHARED / "data/nmr118/variants_outcomes.tsv").set_index("variant")
    return pd.concat([outcomes[["beta_amd", "se_amd"]], beta], axis=1).copy().reset_index()


def weighted(wide, outcome="amd", exclude=()):
    """x and y, straight from the table."""
    wide = wide[~wide.variant.isin(exclude)].dropna(subset=f"beta_{outcome}")
    se = wide[f"se_{outcome}"].to_numpy()
    x = wide.filter(regex="^beta_").drop(columns=f"beta_{outcome}").to_numpy()
    return np.ascontiguousarray(x / se[:, None]), wide[f"beta_{outcome}"].to_numpy() / se


def problem_of(x, y, *prior):
    return Problem.of(x, y, ExposurePriors.uniform(x.shape[1], *prior))
