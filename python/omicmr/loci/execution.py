"""Runs work units on threads or on a dask cluster, with checkpoints and progress."""

import logging
import threading
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import FIRST_COMPLETED, ThreadPoolExecutor, wait
from contextlib import ExitStack
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import TypeAlias, TypeVar

import polars as pl

from omicmr import _core
from omicmr.base.progress import progress
from omicmr.base.types import FilePath
from omicmr.io.run_folder import RunFolder
from omicmr.loci.cluster import RemoteAnalysis, Scheduler

Unit = TypeVar("Unit")
Tables: TypeAlias = dict[str, pl.DataFrame]

_logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class Execution:
    """Where the work runs and where it is kept. None of this changes a result."""

    threads: int
    scheduler: Scheduler = None
    out: FilePath | None = None

    @property
    def scratch_folder(self) -> Path | None:
        """The output folder, since a cluster node's temporary folder is often small."""
        return None if self.out is None else Path(self.out)


def run_units(
    sizes: Sequence[int],
    load: Callable[[int], Unit],
    analyse: Callable[[Unit, int], Tables],
    execution: Execution,
) -> list[Tables]:
    """The tables of every unit, in order. A unit that has a checkpoint is neither loaded nor analysed.

    Args:
        sizes: Each unit's share of the progress bar.
        load: Runs here, on any thread.
        analyse: Takes a unit and a number of threads. On a cluster both it and the unit are pickled.
    """
    folder = execution.out if isinstance(execution.out, RunFolder) and len(sizes) > 1 else None
    found = {unit: folder.load_unit(f"{unit:06}") for unit in range(len(sizes))} if folder else {}
    done = {unit: tables for unit, tables in found.items() if tables is not None}
    if done:
        _logger.info(f"Resuming: {len(done):,} of {len(sizes):,} work units were already finished.")
    waiting = iter([unit for unit in range(len(sizes)) if unit not in done])
    finished = sum(sizes[unit] for unit in done)
    signal, stopped = _core.StopSignal(), threading.Event()
    with ExitStack() as stack:
        show = stack.enter_context(progress("Analysing", sum(sizes)))
        if execution.scheduler is None:
            # More units than cores, so that loading and saving overlap the kernels.
            compute, width = analyse, execution.threads + 2 * (execution.threads > 1)
        else:
            remote = stack.enter_context(RemoteAnalysis(execution.scheduler, analyse, stopped))
            compute, width = remote, remote.width

        def work(unit: int) -> Tables:
            tables = compute(load(unit), execution.threads)
            if folder:
                folder.save_unit(f"{unit:06}", tables)
            return tables

        pool = stack.enter_context(ThreadPoolExecutor(width, initializer=signal.heed))
        # These run before the pool is waited for, so that an error or Ctrl-C ends the other units too.
        stack.callback(signal.send)
        stack.callback(stopped.set)
        running = {pool.submit(work, unit): unit for unit in islice(waiting, width)}
        while running:
            for future in wait(running, 0.2, FIRST_COMPLETED).done:
                unit = running.pop(future)
                done[unit] = future.result()
                finished += sizes[unit]
                running |= {pool.submit(work, unit): unit for unit in islice(waiting, 1)}
            show(finished)
    return [done[unit] for unit in range(len(sizes))]


def join_tables(parts: Sequence[Mapping[str, pl.DataFrame]]) -> Tables:
    names = dict.fromkeys(name for part in parts for name in part)
    return {name: pl.concat([part[name] for part in parts if name in part], how="diagonal") for name in names}
