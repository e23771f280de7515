"""Writing files so that a reader sees the old content or the new, and never a part."""

import os
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from omicmr.base.errors import InputError

PARTIAL = ".partial"
_PARTIAL_NAME = re.compile(r"\..+\.[0-9a-f]{32}" + re.escape(PARTIAL))


@contextmanager
def writing_to(folder: Path | str) -> Iterator[None]:
    """Turns the system's refusal to write into a message."""
    try:
        yield
    except OSError as error:
        raise InputError(
            f"Cannot write to {folder}: {error.strerror or error}. Free some space or choose another folder."
        ) from error


@contextmanager
def staged_files(folder: Path) -> Iterator[Callable[[str], Path]]:
    """Yields a function from a file's name to the temporary path at which to write it.

    The files take their names, in the order asked for, only when all of them are whole.
    """
    staged: dict[str, Path] = {}

    def stage(name: str) -> Path:
        return staged.setdefault(name, folder / f".{name}.{os.urandom(16).hex()}{PARTIAL}")

    try:
        with writing_to(folder):
            folder.mkdir(parents=True, exist_ok=True)
            yield stage
            for path in staged.values():
                with path.open("rb+") as file:
                    os.fsync(file.fileno())
            for name, path in staged.items():
                path.replace(folder / name)
    finally:
        for path in staged.values():
            path.unlink(missing_ok=True)


def remove_partial_files(folder: Path) -> None:
    """Those that a killed run left. The caller holds the folder's lock."""
    with writing_to(folder):
        for path in folder.glob(f".*{PARTIAL}"):
            if _PARTIAL_NAME.fullmatch(path.name):
                path.unlink()
