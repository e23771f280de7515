"""MR-BMA's error rates when the exposures' effects carry error, on panels of real metabolites.

Give the parts to run, of those in `STUDIES`. All of them take about a quarter of an hour of one core.
"""

import sys

import pandas as pd

import omicmr
from tests.bma_data import amd_exposures, nmr_panel, read
from tests.shared import SHARED

PANEL_SEED, SEED = 2027, 2028
# The prior odds of an outside cause were chosen on these 30, so no study judges by them.
TUNING = """Bis.DB.ratio Bis.FA.ratio CH2.DB.ratio CH2.in.FA DB.in.FA DHA FAw3 FAw6 FAw79S Free.C L.HDL.L L.LDL.C
L.LDL.CE L.VLDL.CE L.VLDL.FC L.VLDL.L L.VLDL.P L.VLDL.PL LA M.HDL.CE M.HDL.FC M.HDL.L M.HDL.PL M.VLDL.CE M.VLDL.FC
M.VLDL.L M.VLDL.P MUFA PC S.HDL.L"""
ONE = {"errors": "correlated", "exposure_people": 25_000, "outcome_precision": 5, "outliers": 0, "causes": 4}
BOTH = ["robust", "robust_unknown"]
SELECTED = ONE | {"variations": "selected", "methods": BOTH}
OTHER_DESIGNS = [
    {"variations": "outside", "methods": ["robust", "published"]},
    {"methods": [*BOTH, "published"]},
    {"variations": "plain", "causes": 1, "methods": "robust"},
    {"variations": "overlap", "causes": 0, "outcome_precision": 1, "methods": ["robust", "published"]},
    {"errors": "independent", "methods": [*BOTH, "published"]},
    {"causes": 1},
    {"outliers": 8},
    {"outliers": 8, "exposure_people": 250_000},
    {"outcome_precision": 20},
]
STUDIES = {
    **{
        f"{method}-{errors}": [("held out", {"methods": method, "errors": errors})]
        for method in BOTH
        for errors in ("correlated", "independent")
    },
    "published": [
        ("held out", {"methods": ["published", "published_unflagged"], "causes": 4, "outliers": 8})
    ],
    "amd": [("AMD", SELECTED | change) for change in OTHER_DESIGNS],
    "held-out": [("held out", SELECTED | change) for change in OTHER_DESIGNS],
}


def panels():
    """The AMD paper's 30 metabolites, and 30 that neither that paper nor the tuning used."""
    others = set(read(SHARED / "data/nmr118/metabolites.tsv").column) - {*amd_exposures(), *TUNING.split()}
    held_out = pd.Series(sorted(others)).sample(30, random_state=PANEL_SEED).sort_values()
    return {"AMD": nmr_panel(amd_exposures()), "held out": nmr_panel(list(held_out))}


if __name__ == "__main__":
    matrices = panels()
    for part in sys.argv[1:] or STUDIES:
        for panel, settings in STUDIES[part]:
            result = omicmr.evaluate(
                "bma-error", matrix=matrices[panel], outcome="amd", seed=SEED, threads=1, **settings
            )
            for table in (result.summary.assign(panel=panel), result.calibration):
                print(table.to_csv(sep="\t", index=False, float_format="%.3f"), flush=True)
