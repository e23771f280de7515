"""The demonstration's screen on seeds 1 to 20: python -m benches.studies.report_demo"""

import tempfile
from pathlib import Path

import polars as pl

from omicmr.commands.demo import screen_proteins

SEEDS = range(1, 21)


def main():
    with tempfile.TemporaryDirectory() as scratch:
        pairs = pl.concat(screen_proteins(Path(scratch), {"seed": seed})[0] for seed in SEEDS)
    calls = {
        "IVW": pl.col("ivw_fdr") <= 0.05,
        "coloc": pl.col("pp4") >= 0.8,
        "joint": pl.col("verdict") == "causal",
    }
    counts = [test.sum().alias(name) for name, test in calls.items()]
    print(pairs.group_by("role").agg(pl.len().alias("pairs"), *counts).sort("role"))
    first = pairs.filter(pl.col("exposure").is_in(["PROT1A", "PROT1B"]), outcome="heart_disease")
    print(f"The locus that the demonstration prints, in {len(SEEDS)} seeds:")
    print(first.group_by("exposure", "role").agg(counts).sort("exposure"))


if __name__ == "__main__":
    main()
