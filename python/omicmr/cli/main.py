"""The program. What it sets is for a whole process, and must come before the heavy imports."""

import gc
import os
import sys

from omicmr.cli.overview import HELP_FLAGS, INTERRUPTED, OVERVIEW


def run() -> None:
    # Importing click takes several times as long as Python's own start.
    if len(sys.argv) == 2 and sys.argv[1] in HELP_FLAGS:
        sys.stdout.write(OVERVIEW)
        return
    # Until a command starts there is nothing to tidy, and an import can turn Ctrl-C into another error.
    import signal

    signal.signal(signal.SIGINT, lambda *_: os._exit(INTERRUPTED))
    # Searching the libraries' objects for cycles, as they load and again at exit, is a third of a short run.
    gc.set_threshold(200_000)
    from omicmr.cli.group import main, threads_asked_for

    if 0 < (threads := threads_asked_for(sys.argv[1:])) <= (os.cpu_count() or 1):
        os.environ["POLARS_MAX_THREADS"] = os.environ["OMP_NUM_THREADS"] = str(threads)
    # Commands hold BLAS to one thread, and its idle ones would spin.
    os.environ["OPENBLAS_NUM_THREADS"] = "1"
    try:
        main(prog_name="omicmr")
    finally:
        gc.freeze()
