"""What the formats that must be decoded have in common."""

import os
import threading
from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from omicmr import _core
from omicmr.base.errors import InputError, require
from omicmr.base.types import Ints
from omicmr.io.checksums import checksums

# Variants by people, NaN where missing.
Counts: TypeAlias = NDArray[np.float32]

# 4 GB of dosages.
MAX_DOSAGES = 1_000_000_000
_CELLS_AT_ONCE = 1 << 22


class DecodingReader(ABC):
    """Decodes just the variants asked for. Hard calls are packed as they come, at 2 bits each."""

    def __init__(self, label: str, people: int) -> None:
        self.label, self.people = label, people

    @abstractmethod
    def decode(self, rows: Ints) -> Counts:
        """The counts of these variants, which are distinct and in rising order."""

    def load(self, rows: Ints, threads: int) -> tuple[_core.Store, Ints]:
        distinct, places = np.unique(rows, return_inverse=True)
        step = max(1, _CELLS_AT_ONCE // self.people)
        packed = np.empty((len(distinct), -(-self.people // 4)), np.uint8)
        dosages = None
        for start in range(0, len(distinct), step):
            counts = self.decode(distinct[start : start + step])
            if dosages is None and (calls := _packed(counts)) is not None:
                packed[start : start + step] = calls
                continue
            if dosages is None:
                dosages = self._room_for_dosages(len(distinct))
                dosages[:start] = _core.Store.packed(packed[:start], self.people).read(
                    np.arange(start), threads
                )
            dosages[start : start + step] = counts
        if dosages is None:
            return _core.Store.packed(packed, self.people), places
        try:
            return _core.Store.counts(dosages, threads), places
        except InputError as error:
            raise InputError(
                f"{self.label} has dosages outside 0 to 2. Only diploid genotypes can be read."
            ) from error

    def _room_for_dosages(self, variants: int) -> Counts:
        require(
            variants * self.people <= MAX_DOSAGES,
            f"The dosages of {variants:,} variants in {self.people:,} people of {self.label} are past the limit of "
            f"{MAX_DOSAGES:,} at once. Use a smaller region, or hard calls.",
        )
        return np.empty((variants, self.people), np.float32)


class LibraryReader(DecodingReader):
    """A file that another library reads. Each process opens it once, and threads take turns with it."""

    def __init__(self, path: Path, people: int) -> None:
        super().__init__(str(path), people)
        self.path = path.absolute()
        self._lock, self._handles = threading.RLock(), dict[int, Any]()

    @abstractmethod
    def open(self) -> Any: ...

    @contextmanager
    def handle(self) -> Iterator[Any]:
        with self._lock, refusing_damage(self.label):
            if os.getpid() not in self._handles:
                self._handles[os.getpid()] = self.open()
            yield self._handles[os.getpid()]

    def checksums(self) -> dict[str, str]:
        return checksums(self.path)

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if not name.startswith("_")}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state, _lock=threading.RLock(), _handles={})


@contextmanager
def refusing_damage(label: str) -> Iterator[None]:
    try:
        yield
    except InputError:
        raise
    except Exception as error:  # The libraries raise every kind, down to Exception itself.
        cause = error.args[0].decode() if error.args and isinstance(error.args[0], bytes) else str(error)
        raise InputError(
            f"Cannot read {label}: {cause.strip().rstrip('.'):.300}. "
            "It may be cut short, or not belong with the files beside it."
        ) from error


def _packed(counts: Counts) -> NDArray[np.uint8] | None:
    """As a .bed file holds them, or None if some are not hard calls."""
    is_zero, is_one, is_missing = counts == 0, counts == 1, np.isnan(counts)
    if not (is_zero | is_one | is_missing | (counts == 2)).all():
        return None
    codes = (is_zero | is_missing).view(np.uint8) | ((is_zero | is_one).view(np.uint8) * np.uint8(2))
    fours = np.pad(codes, ((0, 0), (0, -codes.shape[1] % 4))).view("<u4")
    # The product moves the low two bits of each byte into the top byte.
    return np.asarray((fours * np.uint32(0x01041040)) >> np.uint32(24), np.uint8)
