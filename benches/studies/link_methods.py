"""The methods of `link` and `cis` on the MR-link paper's design, as the manual's two tables.

Usage: python -m benches.studies.link_methods [REPLICATES]
"""

import sys

import pandas as pd

import omicmr
from tests.shared import SHARED

COHORTS = [SHARED / f"data/mrlink/{name}_cohort" for name in ("exposure", "reference", "outcome")]
METHODS = ["sparse", "ridge", "cis_sparse", "ivw", "ivw_clumped", "egger", "smr", "abf", "cond"]
# These take ten times as long as the rest, and get a tenth of the replicates.
SLOW_METHODS = ["link2", "cml"]


def pooled(replicates, **design):
    return omicmr.evaluate("link", genotypes=COHORTS, seed=2028, replicates=replicates, **design).pooled


def show(label, *cells):
    print("|", " | ".join([label, *(f"{c:,}" if isinstance(c, int) else f"{c:.3f}" for c in cells)]), "|")


def show_methods(table):
    print(
        "| Method | Runs | No pleiotropy: false positives | Power | Through LD: false positives | Power | AUC |"
    )
    for method, own in table.groupby("method"):
        own = own.set_index(["pleiotropy", "b_e"])
        null = own.loc["ld", 0.0]
        runs = round(null.runs * (1 - null.no_estimate))
        rates = [own["rate_0.05"][kind, effect] for kind in ("none", "ld") for effect in (0.0, 0.1)]
        show(method, int(runs), *rates, own.auc["ld", 0.1])


def show_designs(table):
    print("| Design | Runs | False positives | Power | Coverage |")
    for (variation, pleiotropy), own in table.groupby(["variation", "pleiotropy"]):
        null, causal = (own.set_index("b_e").loc[effect] for effect in (0.0, 0.1))
        show(
            f"{variation}, {pleiotropy}",
            int(null.runs),
            null["rate_0.05"],
            causal["rate_0.05"],
            causal.coverage,
        )


def main(replicates=250):
    show_methods(
        pd.concat([pooled(replicates, methods=METHODS), pooled(replicates // 10, methods=SLOW_METHODS)])
    )
    fewer = {"replicates": replicates * 2 // 5, "methods": "cis_sparse"}
    varied = pooled(**fewer, pleiotropy="ld", variations=["polygenic", "untyped", "small_reference"])
    show_designs(pd.concat([varied, pooled(**fewer, pleiotropy=["partial", "overlap"])]))


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
