"""What the features that have no peer cost: a report and a simulation."""

import tempfile
from pathlib import Path

from benches.harness import Comparison, as_flags, timed_cli
from benches.transcriptomes import cis_inputs, transcriptome


def comparisons():
    with tempfile.TemporaryDirectory() as scratch:
        for count in (6, 200):
            words = ["cis", *as_flags(cis_inputs(transcriptome(count))), "--out", Path(scratch, str(count))]
            plain, reported = (timed_cli(*words, flag, repeats=2) for flag in ("--no-report", "--report"))
            yield Comparison("cis with its report", "cli", f"{count} genes", reported, "--no-report", plain)
        simulated = timed_cli(
            "simulate", "transcriptome", "--n-genes", count, "--out", Path(scratch, "made"), repeats=1
        )
        yield Comparison("simulate transcriptome", "cli", f"{count} genes", simulated, "cis on it", plain)
