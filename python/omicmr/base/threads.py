"""Holds the libraries and the readers to a command's `threads`."""

import functools
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

import pyarrow as pa
from threadpoolctl import ThreadpoolController

_granted = ContextVar("threads", default=0)


def usable_cores() -> int:
    """The cores that a cluster's scheduler has granted, which can be fewer than the machine's."""
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def granted_threads() -> int:
    """The running command's threads, or outside a command every usable core."""
    return _granted.get() or usable_cores()


@contextmanager
def limited_threads(count: int) -> Iterator[None]:
    """polars fixes its threads as it is imported, so only the command line can limit those."""
    arrow_threads, token = pa.cpu_count(), _granted.set(count)
    pa.set_cpu_count(count)
    try:
        # BLAS sums in another order on more threads, and would compete with the core's own.
        with _native_pools(len(sys.modules)).limit(limits=1, user_api="blas"):
            yield
    finally:
        pa.set_cpu_count(arrow_threads)
        _granted.reset(token)


@functools.lru_cache(1)
def _native_pools(modules_imported: int) -> ThreadpoolController:
    """Finding them takes milliseconds, and only an import can add one."""
    return ThreadpoolController()
