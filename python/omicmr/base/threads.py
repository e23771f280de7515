"""Holds the libraries and the readers to a command's `threads`."""

import functools
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from importlib import import_module

from threadpoolctl import ThreadpoolController

from omicmr.base.errors import require

_granted = ContextVar("threads", default=0)


@functools.cache
def _first_process() -> int:
    return os.getpid()


def require_unforked() -> None:
    """A forked child inherits polars' pool without its threads, and would wait on them for ever."""
    require(
        _first_process() == os.getpid(),
        "omicmr cannot run in a process that was forked from one that had used it. Start the workers with "
        'multiprocessing.get_context("spawn"), or use `threads` or `scheduler` in place of processes.',
    )


def usable_cores() -> int:
    """The cores that a cluster's scheduler has granted, which can be fewer than the machine's."""
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def granted_threads() -> int:
    """The running command's threads, or outside a command every usable core."""
    return _granted.get() or usable_cores()


@contextmanager
def limited_threads(count: int) -> Iterator[None]:
    """polars fixes its threads as it is imported, so only the command line can limit those."""
    # Arrow is slow to import, and takes its limit from this variable, which the command line sets.
    if count < usable_cores() and os.environ.get("OMP_NUM_THREADS") != str(count):
        import_module("pyarrow")
    token, arrow = _granted.set(count), sys.modules.get("pyarrow")
    if arrow:
        arrow_threads = arrow.cpu_count()
        arrow.set_cpu_count(count)
    try:
        # BLAS sums in another order on more threads, and would compete with the core's own.
        with _native_pools(len(sys.modules)).limit(limits=1, user_api="blas"):
            yield
    finally:
        if arrow:
            arrow.set_cpu_count(arrow_threads)
        _granted.reset(token)


@functools.lru_cache(1)
def _native_pools(modules_imported: int) -> ThreadpoolController:
    """Finding them takes milliseconds, and only an import can add one."""
    return ThreadpoolController()
