"""MR-BMA's enumeration, shotgun search and permutations, and the whole command."""

from functools import partial

import numpy as np
from threadpoolctl import threadpool_limits

import omicmr
from benches.harness import Comparison, timed, timed_cli
from omicmr.methods.bma.permutations import permutation_test
from omicmr.methods.bma.search import ModelSearch, average_models
from tests.bma_data import AMD_30, FLAGGED, problem_of, read, weighted
from tests.reference import bma as twin

MODELS, ITERATIONS, PERMUTATIONS = 194_129_627, 100_000, 100_000
# The twins' times are linear in their work, so they do a part of it.
BATCH, TWIN_ITERATIONS, TWIN_PERMUTATIONS = 4096, 10_000, 256


def comparisons():
    x, y = weighted(read(AMD_30), exclude=FLAGGED)
    problem, regression = problem_of(x, y), twin.Regression(x, y)
    with threadpool_limits(1):
        batch = np.sort(np.random.default_rng(1).random((BATCH, 30)).argsort(1)[:, :9])
        per_model = timed(lambda: regression.score(batch), 30).per(BATCH)
        yield from _enumeration(problem, per_model)
        yield from _shotgun(problem, regression)
        yield from _permutations(x, y, problem.prior, per_model)
    both = per_model.times(2 * MODELS)
    for interface, ours in (
        ("python", timed(lambda: omicmr.bma(AMD_30, outcome="amd", model="published"))),
        ("cli", timed_cli("bma", AMD_30, "--outcome", "amd", "--model", "published")),
    ):
        yield Comparison("bma, published", interface, "AMD", ours, "NumPy, the two enumerations alone", both)


def _enumeration(problem, per_model):
    # They take turns, so that a shared machine's changes of pace fall on both alike.
    runs = [
        [timed(partial(average_models, problem, ModelSearch("exact", threads=t)), 1) for t in (1, 2)]
        for _ in range(15)
    ]
    one, two = (
        sorted(times, key=lambda run: run.seconds)[len(runs) // 2] for times in zip(*runs, strict=True)
    )
    size = "194M models"
    yield Comparison("bma exact, per model", "kernel", size, one.per(MODELS), "batched NumPy", per_model, 400)
    yield Comparison("bma exact, 2 threads", "kernel", size, two, "1 thread", one, 1.8)


def _shotgun(problem, regression):
    ours = timed(lambda: average_models(problem, ModelSearch("shotgun", 1, 12, iterations=ITERATIONS)))
    plain = timed(lambda: twin.shotgun(regression, 1, 12, TWIN_ITERATIONS, 1), 1)
    remembering = timed(lambda: twin.shotgun(regression, 1, 12, ITERATIONS, 1, remember=True), 1)
    row = ("bma shotgun", "kernel", "100,000 iterations", ours)
    yield Comparison(*row, "NumPy twin", plain.times(ITERATIONS / TWIN_ITERATIONS), 100)
    yield Comparison(*row, "NumPy twin that remembers", remembering)


def _permutations(x, y, prior, per_model):
    ours = timed(lambda: permutation_test(x, y, prior, ModelSearch(threads=2), PERMUTATIONS), 1)
    batched = timed(lambda: twin.permutation_test(x, y, 5, TWIN_PERMUTATIONS, 1), 1)
    row = ("bma permutations, 2 threads", "kernel", "100,000 of AMD", ours)
    yield Comparison(*row, "batched NumPy, 20M models", per_model.times(20e6), 1)
    yield Comparison(*row, "NumPy twin", batched.times(PERMUTATIONS / TWIN_PERMUTATIONS))
