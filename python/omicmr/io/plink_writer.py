"""Writes PLINK 1 files, some variants at a time."""

from collections.abc import Callable
from pathlib import Path
from typing import Self

import numpy as np
import polars as pl
from numpy.typing import NDArray

_MAGIC = b"\x6c\x1b\x01"
_ROWS_AT_ONCE = 1024

# The 2-bit codes of 0, 1 and 2 effect alleles, and of a missing call.
BED_CODES = np.array([3, 2, 0, 1], np.uint8)


def packed(codes: NDArray[np.uint8]) -> NDArray[np.uint8]:
    """Four people to a byte. `codes` has a row for each variant, padded to a multiple of four."""
    return np.asarray(codes[:, ::4] | codes[:, 1::4] << 2 | codes[:, 2::4] << 4 | codes[:, 3::4] << 6)


class PlinkWriter:
    """`path_of` gives the path at which to write a file of some name."""

    def __init__(self, path_of: Callable[[str], Path], prefix: str, people: pl.DataFrame) -> None:
        unknown = {"father": 0, "mother": 0, "sex": 0, "phenotype": -9}
        people.with_columns(**unknown).write_csv(
            path_of(f"{prefix}.fam"), separator="\t", include_header=False
        )
        self._bim, self._bed = (path_of(f"{prefix}.{suffix}").open("wb") for suffix in ("bim", "bed"))
        self._bed.write(_MAGIC)
        self._last_byte_mask = 0xFF >> 2 * (-people.height % 4)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        with self._bim, self._bed:
            pass

    def append(self, variants: pl.DataFrame, calls: NDArray[np.uint8]) -> None:
        """`calls` has a row of 2-bit codes for each variant."""
        bim = variants.select("chrom", "variant", pl.lit(0), "pos", "effect_allele", "other_allele")
        self._bim.write(bim.write_csv(separator="\t", include_header=False).encode())
        for start in range(0, len(calls), _ROWS_AT_ONCE):
            rows = np.array(calls[start : start + _ROWS_AT_ONCE], order="C")
            # The format pads with zeros, by which a reader can tell that the .fam has lost a line.
            rows[:, -1] &= self._last_byte_mask
            self._bed.write(rows.data)
