"""Runs work units on threads or on a dask cluster, with checkpoints and progress."""

import logging
import threading
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import FIRST_COMPLETED, ThreadPoolExecutor, wait
from contextlib import ExitStack
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TypeAlias, TypeVar

import polars as pl

from omicmr.base.progress import progress
from omicmr.base.runtime import StopSignal
from omicmr.io.atomic import writing_to
from omicmr.io.run_folder import active_folder
from omicmr.scan.cluster import RemoteAnalysis, Scheduler
from omicmr.scan.parts import Parts

Unit = TypeVar("Unit")
Tables: TypeAlias = dict[str, pl.DataFrame]

_logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class Execution:
    """Where the work runs. It changes no result."""

    threads: int
    scheduler: Scheduler = None


def new_parts(stack: ExitStack, name: str, resumable: bool = True) -> Parts:
    """Among the checkpoints if the run has a folder, or else in a temporary one that `stack` removes."""
    if resumable and (folder := active_folder()):
        return Parts(folder.checkpoints, name, resumable=True)
    with writing_to("the temporary folder"):
        return Parts(Path(stack.enter_context(TemporaryDirectory(prefix="omicmr-"))), name)


def run_units(
    parts: Parts,
    sizes: Sequence[int],
    load: Callable[[int], Unit],
    analyse: Callable[[Unit, int], Tables],
    execution: Execution,
) -> Parts:
    """Adds the tables of every unit to `parts`. A unit that is already there is neither loaded nor analysed.

    Args:
        sizes: Each unit's share of the progress bar.
        load: Runs here, on any thread.
        analyse: Takes a unit and a number of threads. On a cluster both it and the unit are pickled.
    """
    waiting = [unit for unit in range(len(sizes)) if not parts.resume(unit)]
    if n_saved := len(sizes) - len(waiting):
        _logger.info(f"Resuming: {n_saved:,} of {len(sizes):,} work units were already finished.")
    signal, stopped = StopSignal(), threading.Event()
    with ExitStack() as stack:
        show = stack.enter_context(progress("Analysing", sum(sizes)))
        if execution.scheduler is None:
            # More units than cores, so that loading and saving overlap the kernels.
            compute, width = analyse, execution.threads + (execution.threads > 1)
        else:
            remote = stack.enter_context(RemoteAnalysis(execution.scheduler, analyse, stopped))
            compute, width = remote, remote.width

        def work(unit: int) -> int:
            parts.add(unit, compute(load(unit), execution.threads))
            return sizes[unit]

        pool = stack.enter_context(ThreadPoolExecutor(width, "work unit", initializer=signal.heed))
        # These run before the pool is waited for, so that an error or Ctrl-C ends the other units too.
        stack.callback(signal.send)
        stack.callback(stopped.set)
        finished, queue = sum(sizes) - sum(sizes[unit] for unit in waiting), iter(waiting)
        running = {pool.submit(work, unit) for unit in islice(queue, width)}
        while running:
            done, running = wait(running, 0.2, FIRST_COMPLETED)
            finished += sum(future.result() for future in done)
            running |= {pool.submit(work, unit) for unit in islice(queue, len(done))}
            show(finished)
    return parts


def join_tables(parts: Sequence[Mapping[str, pl.DataFrame]]) -> Tables:
    names = dict.fromkeys(name for part in parts for name in part)
    return {name: pl.concat([part[name] for part in parts if name in part], how="diagonal") for name in names}
