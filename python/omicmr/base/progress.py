"""A progress bar with the time left. It shows only on a terminal, and only if omicmr logs at INFO."""

import logging
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager

# Quick work ends before a bar could be read, and need not pay for drawing one.
_DELAY_SECONDS = 0.5


@contextmanager
def progress(label: str, total: float | None) -> Iterator[Callable[[float], None]]:
    """Yields a function to call with the amount done so far. Without a total, it shows that amount."""
    if not (logging.getLogger("omicmr").isEnabledFor(logging.INFO) and sys.stderr.isatty()):
        yield lambda done: None
        return
    start = time.monotonic()
    show: Callable[[float], None] | None = None
    with ExitStack() as stack:

        def update(done: float) -> None:
            nonlocal show
            if show is None and time.monotonic() - start > _DELAY_SECONDS:
                show = stack.enter_context(_bar(label, total, done))
            if show is not None:
                show(done)

        yield update


@contextmanager
def _bar(label: str, total: float | None, done: float) -> Iterator[Callable[[float], None]]:
    from rich import progress as bars
    from rich.console import Console

    figures = (
        [bars.TaskProgressColumn(), bars.TimeRemainingColumn(), "left"]
        if total
        else ["{task.completed:,.0f}"]
    )
    columns: list[bars.ProgressColumn | str] = [bars.TextColumn("{task.description}", markup=False)]
    with bars.Progress(
        *columns, bars.BarColumn(), *figures, console=Console(stderr=True), transient=True
    ) as bar:
        task = bar.add_task(label, total=total, completed=int(done))
        yield lambda done: bar.update(task, completed=done)
