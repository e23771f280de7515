"""What the report adds to a scan of 20,000 genes: python -m benches.studies.report_cost

The regions and the cohort are small and the model is the ridge, so this scan is faster than a real one,
and the report's share of it is larger.
"""

import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd

import omicmr
from benches.transcriptomes import link_inputs, transcriptome
from omicmr.report.findings import findings_of
from omicmr.report.page.report import render_report

GENES, WINDOW = 20_000, 30_000
DESIGN = {"gene_spacing": 12_000, "people": 4_000, "reference_people": 1_000, "window": WINDOW}
EFFECTS = {"causal_genes": 30, "pleiotropic_genes": 30, "effect": 1.0}
MAX_SHARE, MAX_MB = 0.1, 10


def clocked(call):
    """Its result, and its wall and processor time."""
    start = np.array([time.perf_counter(), time.process_time()])
    return call(), [time.perf_counter(), time.process_time()] - start


def measure(inputs, outcomes, out):
    y = pd.read_csv(inputs["phenotype"], sep="\t")
    noise = np.random.default_rng(0).normal(size=(outcomes - 1, len(y)))
    y = y.assign(**{f"outcome{number}": y.outcome + row for number, row in enumerate(noise, 2)})
    result, scan = clocked(lambda: omicmr.link(**inputs | {"phenotype": y}, window=WINDOW, model="ridge"))
    _, report = clocked(lambda: render_report(findings_of(result._as_run())))
    result.save(out)
    size, share = (out / "report.html").stat().st_size / 1e6, report / scan
    print(
        f"{len(result.estimates):,} estimates. Scan {scan[0]:.1f} s, report {report[0]:.2f} s: {share[0]:.1%} "
        f"({share[1]:.1%} of the processor time). {size:.1f} MB."
    )
    return share[0] < MAX_SHARE and size < MAX_MB


def main():
    inputs = link_inputs(transcriptome(GENES, **DESIGN, **EFFECTS))
    with tempfile.TemporaryDirectory() as scratch:
        kept = Path(sys.argv[1] if sys.argv[1:] else scratch)
        passed = [measure(inputs, outcomes, kept / f"outcomes{outcomes}") for outcomes in (1, 50)]
    sys.exit(not all(passed))


if __name__ == "__main__":
    main()
