"""An output folder while a run is using it: its lock, and the checkpoints of finished work."""

import logging
import re
import shutil
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from dataclasses import dataclass
from pathlib import Path

from omicmr.base.errors import InputError, require
from omicmr.io.atomic import remove_partial_files, writing_to
from omicmr.io.ownership import RECORD, require_replaceable

CHECKPOINT_VERSION = 4
CHECKPOINTS, LOCK = ".checkpoints", ".omicmr.lock"
# Version 1 did not name the command.
_CHECKPOINT_NAME = re.compile(r"v\d+-(?:(?P<command>[a-z -]+)-)?[0-9a-f]{24}")

_logger = logging.getLogger(__name__)
_active: ContextVar["RunFolder | None"] = ContextVar("folder", default=None)


@dataclass(frozen=True)
class RunFolder:
    """
    Attributes:
        fingerprint: Of all that decides the result. Each has checkpoints of its own, so they never mix.
    """

    path: Path
    command: str
    fingerprint: str

    @property
    def checkpoints(self) -> Path:
        return self.path / CHECKPOINTS / f"v{CHECKPOINT_VERSION}-{self.command}-{self.fingerprint}"


def active_folder() -> RunFolder | None:
    """The folder of the command that this thread is running, if it has one."""
    return _active.get()


@contextmanager
def running_in(folder: RunFolder | None) -> Iterator[None]:
    token = _active.set(folder)
    try:
        yield
    finally:
        _active.reset(token)


@contextmanager
def claim_folder(
    folder: RunFolder, names: Collection[str] = (), inputs: Iterable[Path] = ()
) -> Iterator[None]:
    """Keeps other runs out, and refuses if writing these files would lose any.

    The command's checkpoints are removed once the run has ended well, and not before.
    """
    path = folder.path
    require(path.is_dir() or not path.exists(), f"{path} is a file, and `out` must be a folder.")
    with locked(path):
        require_replaceable(path, folder.command, [*names, RECORD], inputs)
        stopped = _stopped_runs(path)
        for command in set(stopped.values()) - {folder.command, None}:
            raise InputError(
                f"{path} holds a stopped run of {command}, which that command would resume. "
                f"Choose another folder, or remove {path / CHECKPOINTS}."
            )
        remove_partial_files(path)
        if stopped and folder.checkpoints not in stopped:
            _logger.warning(
                f"The checkpoints in {path / CHECKPOINTS} are of other inputs, settings or another version of "
                "omicmr, so this run starts afresh."
            )
        yield
        for checkpoints, command in _stopped_runs(path).items():
            if command == folder.command:
                shutil.rmtree(checkpoints, ignore_errors=True)
                with suppress(OSError):
                    checkpoints.parent.rmdir()


def _stopped_runs(path: Path) -> dict[Path, str | None]:
    """Each folder of checkpoints, with its command."""
    named = ((each, _CHECKPOINT_NAME.fullmatch(each.name)) for each in (path / CHECKPOINTS).glob("v*"))
    return {each: match["command"] for each, match in named if match}


@contextmanager
def locked(path: Path) -> Iterator[None]:
    from filelock import FileLock, Timeout

    lock = FileLock(path / LOCK, timeout=0)
    with writing_to(path):
        path.mkdir(parents=True, exist_ok=True)
    try:
        lock.acquire()
    except Timeout:
        raise InputError(
            f"Another run is writing to {path}. Wait for it, or choose another `out`. If no run is alive, a "
            f"killed one has left its lock on a file system without locks of its own: remove {path / LOCK}."
        ) from None
    except OSError as error:
        raise InputError(
            f"Cannot lock {path / LOCK}: {error.strerror}. Choose an `out` that you may write to, on a file "
            "system that has locks."
        ) from error
    try:
        yield
    finally:
        lock.release()


def scratch_folder() -> Path | None:
    """The output folder, if there is one, since a cluster node's temporary folder is often small."""
    return None if (folder := active_folder()) is None else folder.path
