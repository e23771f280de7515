"""Runs the replicates of MR-BMA's studies, and averages over them."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import TypeVar

import numpy as np

from omicmr.base.errors import require
from omicmr.base.progress import progress
from omicmr.base.types import Floats

MAX_REPLICATES = 100_000

_Scenario = TypeVar("_Scenario")
_Score = TypeVar("_Score")


def run_replicates(
    score: Callable[[_Scenario, int], _Score], scenarios: Sequence[_Scenario], replicates: int, threads: int
) -> Iterator[tuple[_Scenario, list[_Score]]]:
    require(2 <= replicates <= MAX_REPLICATES, f"`replicates` must be from 2 to {MAX_REPLICATES:,}.")
    with progress("Scenarios", len(scenarios)) as advance, ThreadPoolExecutor(threads) as pool:
        for done, scenario in enumerate(scenarios, 1):
            yield scenario, list(pool.map(partial(score, scenario), range(replicates)))
            advance(done)


def mean_and_error(figures: Mapping[str, Floats]) -> dict[str, Floats]:
    """Each figure's mean over the replicates that have a value, which are its rows, and the error as NAME_se."""
    columns = {}
    for name, values in figures.items():
        rows = np.ma.masked_invalid(values.reshape(len(values), -1))
        columns[name] = np.ma.filled(rows.mean(0), np.nan)
        columns[f"{name}_se"] = np.ma.filled(rows.std(0, ddof=1) / np.ma.sqrt(rows.count(0)), np.nan)
    return columns
