"""MR-BMA's sampler against its twin. `benches.studies.bma_race` checks the errors, and adds millipede."""

import tempfile
from pathlib import Path

from threadpoolctl import threadpool_limits

import omicmr
from benches.harness import Comparison, timed, timed_cli
from benches.studies.bma_race import MAX_SIZE, PRECISION
from omicmr.methods.bma.search import ModelSearch, average_models
from omicmr.simulation.metabolites import OUTCOME, metabolite_panel
from tests.bma_data import nmr_wide, problem_of, weighted
from tests.reference import bma, bma_sampler


def comparisons():
    yield from _compare(nmr_wide(), "amd", 50)
    yield from _compare(metabolite_panel(300, 1000).wide, OUTCOME, 20)


def _compare(wide, outcome, target):
    x, y = weighted(wide, outcome)
    size = f"{x.shape[1]:,} exposures"
    with threadpool_limits(1):
        twin = timed(lambda: bma_sampler.sample(bma.Regression(x, y), 0, MAX_SIZE, PRECISION, 1), 1)
        for threads, least in ((2, target), (1, None)):
            search = ModelSearch("sampler", 0, MAX_SIZE, precision=PRECISION, seed=1, threads=threads)
            ours = timed(lambda search=search: average_models(problem_of(x, y), search))
            feature = f"bma sampler to a mip_se of {PRECISION}, {threads} of 2 threads"
            yield Comparison(feature, "kernel", size, ours, "NumPy twin", twin, least)
    # The default precision takes this many times the sweeps.
    precise = "NumPy twin, the main fit alone", twin.times((PRECISION / ModelSearch().precision) ** 2)
    ours = timed(lambda: omicmr.bma(wide, outcome=outcome, model="published"), 1)
    yield Comparison("bma, published", "python", size, ours, *precise)
    with tempfile.TemporaryDirectory() as folder:
        wide.to_csv(path := Path(folder, "wide.tsv"), sep="\t", index=False)
        ours = timed_cli("bma", path, "--outcome", outcome, "--model", "published", repeats=1)
    yield Comparison("bma, published", "cli", size, ours, *precise)
