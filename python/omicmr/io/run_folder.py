"""An output folder while a run is using it: its lock, and the checkpoints of finished work."""

import logging
import shutil
import zipfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import polars as pl

from omicmr.base.errors import InputError
from omicmr.io.atomic import PARTIAL, staged_files, writing_to

# Part of a run's fingerprint, so that a checkpoint of another layout is never read.
CHECKPOINT_VERSION = 1
CHECKPOINTS = ".checkpoints"

_logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class RunFolder:
    """
    Attributes:
        fingerprint: Of all that decides the result. Each has checkpoints of its own, so they never mix.
    """

    path: Path
    fingerprint: str

    def __fspath__(self) -> str:
        return str(self.path)

    @property
    def checkpoints(self) -> Path:
        return self.path / CHECKPOINTS / f"v{CHECKPOINT_VERSION}-{self.fingerprint}"

    def save_unit(self, name: str, tables: Mapping[str, pl.DataFrame]) -> None:
        with staged_files(self.checkpoints) as stage, zipfile.ZipFile(stage(f"{name}.zip"), "w") as archive:
            for table_name, table in tables.items():
                archive.writestr(table_name, table.write_ipc(None, compression="lz4").getbuffer())

    def load_unit(self, name: str) -> dict[str, pl.DataFrame] | None:
        """None if the unit was not finished, or its file fails its checksum."""
        try:
            with zipfile.ZipFile(self.checkpoints / f"{name}.zip") as archive:
                return {table: pl.read_ipc(archive.read(table)) for table in archive.namelist()}
        except (OSError, zipfile.BadZipFile):
            return None


@contextmanager
def claim_folder(path: Path, fingerprint: str) -> Iterator[RunFolder]:
    """Keeps other runs out. Checkpoints are removed once the run has ended well, and not before."""
    from filelock import FileLock, Timeout

    folder, lock = RunFolder(path, fingerprint), FileLock(path / ".lock", timeout=0)
    with writing_to(path):
        path.mkdir(parents=True, exist_ok=True)
        try:
            lock.acquire()
        except Timeout:
            raise InputError(
                f"Another run is writing to {path}. Wait for it, or choose another --out."
            ) from None
    try:
        for leftover in path.glob(f".*{PARTIAL}"):
            leftover.unlink()
        if any((path / CHECKPOINTS).glob("*")) and not folder.checkpoints.exists():
            _logger.warning(
                f"The checkpoints in {path} are of other inputs or settings, so this run starts afresh."
            )
        yield folder
        shutil.rmtree(path / CHECKPOINTS, ignore_errors=True)
    finally:
        lock.release()
