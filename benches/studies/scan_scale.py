"""How `link` scales. `python -m benches.studies.scan_scale [genes|people|outcomes|full|full_sparse ...]`

The simulated inputs take about 30 GB, in OMICMR_BENCH_DATA or the temporary folder.
"""

import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd

from benches.harness import as_flags, timed_cli
from benches.transcriptomes import link_inputs, transcriptome


def measure(label, folder, model="ridge", **other_inputs):
    with tempfile.TemporaryDirectory() as out:
        flags = as_flags(link_inputs(folder) | other_inputs)
        timing = timed_cli("link", *flags, "--model", model, "--out", out, "--no-report", repeats=1)
    print(f"| {label} | {timing.seconds:.1f} s | {timing.peak_mb:,.0f} MB |", flush=True)


def full():
    measure("13,778 genes", transcriptome(13_778))


def full_sparse():
    measure("13,778 genes, sparse", transcriptome(13_778), "sparse")


def genes():
    for count in (200, 2000):
        measure(f"{count:,} genes", transcriptome(count))


def people():
    measure("100 genes", transcriptome(100))
    measure("100 genes, 125,000 people", transcriptome(100, people=125_000))
    measure("1 gene, 500,000 people", transcriptome(1, people=500_000))


def outcomes():
    folder, random = transcriptome(200), np.random.default_rng(0)
    table = pd.read_csv(folder / "phenotype.tsv", sep="\t")
    values = table.outcome.to_numpy()[:, None] + random.normal(size=(len(table), 50))
    measure("200 genes", folder)
    with tempfile.TemporaryDirectory() as scratch:
        for share in (0, 0.05, 0.3):
            measured = pd.DataFrame(np.where(random.random(values.shape) < share, np.nan, values.round(5)))
            file = Path(scratch, "phenotype.tsv")
            table[["FID", "IID"]].join(measured.add_prefix("outcome")).to_csv(
                file, sep="\t", index=False, na_rep="NA"
            )
            measure(f"200 genes, 50 outcomes, each missing its own {share:.0%}", folder, phenotype=file)


if __name__ == "__main__":
    studies = {study.__name__: study for study in (genes, people, outcomes, full, full_sparse)}
    for name in sys.argv[1:] or studies:
        studies[name]()
