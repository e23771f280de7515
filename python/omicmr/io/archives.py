"""The files inside a tar archive, read in place."""

import tarfile
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from typing import IO

from omicmr.base.errors import require
from omicmr.io.compression import decompressed, open_raw, reading, refusing_damaged


@dataclass(frozen=True)
class TarMember:
    """
    Attributes:
        unpacked: The temporary, plain copy of a compressed archive, which lasts as long as its members.
    """

    archive: Path
    entry: tarfile.TarInfo
    unpacked: IO[bytes] | None

    @property
    def inner_path(self) -> PurePosixPath:
        return PurePosixPath(self.entry.name)

    @property
    def name(self) -> str:
        return self.inner_path.name

    @property
    def size(self) -> int:
        return self.entry.size

    def __str__(self) -> str:
        return f"{self.archive}/{self.inner_path}"

    @contextmanager
    def open(self) -> Iterator[IO[bytes]]:
        with (
            open_raw(Path(self.unpacked.name) if self.unpacked else self.archive) as file,
            tarfile.TarFile(fileobj=file) as archive,
            tarfile.ExFileObject(archive, self.entry) as member,
        ):
            yield member


def is_tar(path: Path) -> bool:
    return path.suffix.lower() == ".tgz" or ".tar" in (suffix.lower() for suffix in path.suffixes[-2:])


def tar_members(path: Path) -> list[TarMember]:
    unpacked = _plain_copy(path)
    with open_raw(Path(unpacked.name) if unpacked else path) as file:
        with refusing_damaged(path), tarfile.TarFile(fileobj=file) as archive:
            entries, end = archive.getmembers(), archive.offset
        # tarfile takes a cut between two members for the archive's end.
        file.seek(end)
        require(
            file.read(tarfile.BLOCKSIZE) == bytes(tarfile.BLOCKSIZE),
            f"{path} is cut short or damaged: it lacks tar's end marker. Copy or download it again.",
        )
    links = [entry.name for entry in entries if entry.issym() or entry.islnk()]
    require(not links, f"{path} holds links in place of files, such as {links[:1]}. Unpack it.")
    # A later entry of one name replaces the earlier, as it would on disk.
    latest = {entry.name: entry for entry in entries if entry.isfile()}
    return [TarMember(path, entry, unpacked) for entry in latest.values()]


def _plain_copy(path: Path) -> IO[bytes] | None:
    """Each seek in a compressed archive would unpack it from its start."""
    with open_raw(path) as file:
        if file.read(262).endswith(b"ustar"):
            return None
    copy = tempfile.NamedTemporaryFile(prefix="omicmr-", suffix=".tar")  # noqa: SIM115
    with decompressed(path) as stream, reading(path):
        while True:
            with refusing_damaged(path):
                block = stream.read(1 << 22)
            if not copy.write(block):
                copy.flush()
                return copy
