"""The leading figures of every analysis. `python -m tests.pinned.figures` pins them anew, or to a given file."""

import sys
import tempfile
from pathlib import Path

import pandas as pd

from tests.calls import ANALYSES, Inputs

PINNED = Path(__file__).with_name("figures.tsv")
ROWS = {"estimates": 36, "coloc": 12}
TABLES = (
    "evidence",
    "estimates",
    "exposures",
    "coloc",
    "instruments",
    "credible_sets",
    "harmonised",
    "sumstats",
)
LABELS = ["exposure", "method", "variant", "lead_variant"]
FIGURES = ["beta", "se", "neg_log10_p", "p", "pip", "mip", "mace", "pp4", "probability", "beta_outcome"]


def figures():
    parts = []
    with tempfile.TemporaryDirectory() as folder:
        inputs = Inputs.simulate(Path(folder))
        for call in ANALYSES:
            tables = inputs.run(call).tables
            for name in (name for name in TABLES if name in tables):
                labels = list(tables[name].columns.intersection(LABELS))
                table = tables[name].sort_values(labels, kind="stable").head(ROWS.get(name, 6))
                row = table[labels].fillna("").astype(str).agg(" ".join, axis=1)
                parts.append(table.filter(FIGURES).assign(row=f"{call} {name} " + row))
    return pd.concat(parts).set_index("row").dropna(how="all")


if __name__ == "__main__":
    figures().to_csv(sys.argv[1] if sys.argv[1:] else PINNED, sep="\t", float_format="%.7g")
