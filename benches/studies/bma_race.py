"""The CPU time that each sampler takes to bring its largest MIP error to 0.01, on one thread.

Usage: python -m benches.studies.bma_race [PYTHON_WITH_MILLIPEDE]

Each sampler makes independent runs of about that accuracy. A run's error is measured against the
sampler's own long run, which is all its other runs together, and its time is scaled to an error of
exactly 0.01 by the square-root law.
"""

import json
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
from threadpoolctl import threadpool_limits

from omicmr.methods.bma.search import ModelSearch, average_models
from omicmr.simulation.metabolites import OUTCOME, metabolite_panel
from tests.bma_data import nmr_wide, problem_of, weighted
from tests.reference import bma, bma_sampler

ERROR, PRECISION = 0.01, 0.004
# The default size limit grows to this on both data sets. millipede has none.
MAX_SIZE = 18
RUNS, MILLIPEDE_ITERATIONS = 6, 20_000


def clocked(sampler, runs):
    for seed in range(runs):
        start = time.process_time()
        mip = sampler(seed)
        yield time.process_time() - start, mip


def report(name, runs, ours=None):
    """Prints a line, and returns the seconds to the target error and the long run."""
    seconds, mips = map(np.array, zip(*runs, strict=True))
    count = len(seconds)
    # A run's distance from the mean of all is smaller than its error by this factor.
    error = np.abs(mips - mips.mean(0)).max(1).mean() / np.sqrt(1 - 1 / count)
    needed = seconds.mean() * (error / ERROR) ** 2
    line = f"  {name}: {count} runs of {seconds.mean():.3g} s, error {error:.4f}, so {needed:.3g} s"
    if ours:
        line += f" = {needed / ours[0]:.0f}x; long runs differ by {np.abs(mips.mean(0) - ours[1]).max():.4f}"
    print(line, flush=True)
    return needed, mips.mean(0)


def millipede(python, x, y):
    with tempfile.TemporaryDirectory() as folder:
        np.savez(data := Path(folder, "data.npz"), x=x, y=y)
        script = Path(__file__).with_name("bma_millipede.py")
        return json.loads(
            subprocess.check_output([python, script, data, str(RUNS), str(MILLIPEDE_ITERATIONS)])
        )


def race(x, y, python=None):
    print(f"{x.shape[1]} exposures, {len(y)} variants")

    def our_run(seed):
        return average_models(
            problem_of(x, y), ModelSearch("sampler", 0, MAX_SIZE, precision=PRECISION, seed=seed)
        ).mip

    def twin_run(seed):
        return bma_sampler.sample(bma.Regression(x, y), 0, MAX_SIZE, PRECISION, seed)[0]

    ours = report("omicmr", clocked(our_run, 3 * RUNS))
    report("NumPy twin", clocked(twin_run, RUNS), ours)
    if python:
        report("millipede", millipede(python, x, y), ours)


if __name__ == "__main__":
    with threadpool_limits(1):
        race(*weighted(nmr_wide()), *sys.argv[1:2])
        race(*weighted(metabolite_panel(300, 1000).wide, OUTCOME))
