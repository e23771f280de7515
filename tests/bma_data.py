"""The public metabolite data, as the tests and benchmarks of MR-BMA use it."""

import numpy as np
import pandas as pd

from omicmr.data.marginals import Marginals
from omicmr.methods.bma.search import ExposurePriors, Problem
from omicmr.simulation.bma_error_design import ErrorScenario, draw_noisy_replicate, make_noisy_panel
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


def nmr_panel(exposures):
    """A wide table of these metabolites and AMD, with all their standard errors."""
    folder = SHARED / "data/nmr118"
    beta, se = (
        read(folder / f"metabolite_{name}.tsv").set_index("variant")[exposures]
        for name in ("beta", "se_derived")
    )
    amd = read(folder / "variants_outcomes.tsv").set_index("variant")[["beta_amd", "se_amd"]]
    return (
        pd.concat([amd, beta.add_prefix("beta_"), se.where(se > 0).add_prefix("se_")], axis=1)
        .copy()
        .reset_index()
    )


def amd_exposures():
    return [name[5:] for name in read(AMD_30).filter(regex="^beta_") if name != "beta_amd"]


def noisy_replicate(panel="150x30", variation="selected", outliers=0, causes=4, seed=1, errors="correlated"):
    """The exposures, the outcome and the error correlation as `mr_bma` takes them, and the replicate."""
    scenario = ErrorScenario(
        make_noisy_panel(panel, None, None, 1), variation, errors, 25_000, 5.0, outliers, causes
    )
    data = draw_noisy_replicate(scenario, 0, seed)
    exposures, outcome = (Marginals(data.beta.T[part], data.se.T[part]) for part in (slice(-1), -1))
    return exposures, outcome, data
