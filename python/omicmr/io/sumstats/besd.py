"""SMR's binary summary statistics: a .besd file, with its variants in .esi and its probes in .epi."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
import polars as pl
from numpy.typing import NDArray

from omicmr.base.errors import InputError, require
from omicmr.base.types import Ints
from omicmr.io.column_types import Kind
from omicmr.io.compression import reading
from omicmr.io.dataframes import BATCH_ROWS
from omicmr.io.delimited import TextTable
from omicmr.io.sumstats.layouts import ROLES, Layout
from omicmr.io.sumstats.recognition import Reading
from omicmr.io.tables import read_whole

_DENSE, _SPARSE, _OLD_DENSE, _OLD_SPARSE = 5, 3, 0, 0x40400000
_HEADER_INTS = 16
_UNKNOWN = -9
_ESI = {"chrom": 1, "variant": 2, "pos": 4, "effect_allele": 5, "other_allele": 6, "eaf": 7}

READING = Reading(
    Layout("SMR BESD", "", {}),
    {
        "trait": "probe",
        "beta": "b",
        "se": "SE",
        **{role: f"column {n} of the .esi" for role, n in _ESI.items()},
    },
)

# For each stored pair: its probe, its variant, beta and se.
_Pairs = tuple[Ints, Ints, NDArray[np.float32], NDArray[np.float32]]


def batches(path: Path) -> Iterator[pl.DataFrame]:
    with reading(path), path.open("rb") as file:
        variants = _read_list(path.with_suffix(".esi"), _ESI, 6)
        probes = _read_list(path.with_suffix(".epi"), {"trait": 2, "gene": 5}, 4)
        binary = BesdFile(file, path, variants.height, probes.height)
        for probe, variant, beta, se in binary.pairs():
            tested = se != _UNKNOWN
            yield variants[variant[tested]].with_columns(
                *probes[probe[tested]],
                beta=pl.Series(beta[tested]).cast(pl.Float64),
                se=pl.Series(se[tested]).cast(pl.Float64),
                n=pl.lit(binary.sample_size, pl.Float64),
            )


def _read_list(path: Path, places: dict[str, int], least_width: int) -> pl.DataFrame:
    table = TextTable(path, has_header=False, separator=" ")
    width = len(table.columns)
    require(width >= least_width, f"{path} has {width} columns, but SMR writes at least {least_width}.")
    roles = {f"column_{place}": role for role, place in places.items() if place <= width}
    kinds: dict[str, Kind] = {name: ROLES[role] for name, role in roles.items()}
    return read_whole(table, kinds).rename(roles)


class BesdFile:
    """The .besd file. Every count in it is checked against the file's length before it is used."""

    def __init__(self, file: BinaryIO, path: Path, n_variants: int, n_probes: int) -> None:
        self.file, self.path, self.size = file, path, path.stat().st_size
        self.n_variants, self.n_probes = n_variants, n_probes
        self.kind = int(self._array(0, "<i4", 1)[0])
        self._check(
            self.kind in (_DENSE, _SPARSE, _OLD_DENSE, _OLD_SPARSE), "its first bytes are no BESD type"
        )
        self.start, self.sample_size = 4, None
        if self.kind in (_DENSE, _SPARSE):
            _, n, variants, probes = self._array(0, "<i4", _HEADER_INTS)[:4].tolist()
            self.start, self.sample_size = 4 * _HEADER_INTS, n if n > 0 else None
            self._check(
                (variants, probes) == (n_variants, n_probes),
                f"it has {variants} variants and {probes} probes, but the .esi lists {n_variants} "
                f"and the .epi {n_probes}",
            )

    def pairs(self) -> Iterator[_Pairs]:
        return self._dense() if self.kind in (_DENSE, _OLD_DENSE) else self._sparse()

    def _dense(self) -> Iterator[_Pairs]:
        width = self.n_variants
        self._check_length(self.start + 8 * width * self.n_probes)
        step = max(1, BATCH_ROWS // width)
        for first in range(0, self.n_probes, step):
            probes = np.arange(first, min(first + step, self.n_probes))
            values = self._array(self.start + 8 * width * first, "<f4", 2 * width * len(probes))
            beta, se = values.reshape(-1, 2, width).transpose(1, 0, 2).reshape(2, -1)
            yield np.repeat(probes, width), np.tile(np.arange(width), len(probes)), beta, se

    def _sparse(self) -> Iterator[_Pairs]:
        count = int(self._array(self.start, "<u8", 1)[0])
        indices_at = self.start + 8 * (2 * self.n_probes + 2)
        self._check_length(indices_at + 8 * count)
        offsets = self._array(self.start + 8, "<i8", 2 * self.n_probes + 1)
        self._check(offsets[0] == 0 and offsets[-1] == count and offsets.min() >= 0, "its offsets are wrong")
        lengths = np.diff(offsets)
        self._check(lengths.min() >= 0 and (lengths[::2] == lengths[1::2]).all(), "its offsets are wrong")
        starts, first = offsets[::2], 0
        while first < self.n_probes:
            last = max(first + 1, int(np.searchsorted(starts, starts[first] + 2 * BATCH_ROWS, "right")) - 1)
            begin, size = int(starts[first]), int(starts[last] - starts[first])
            indices = self._array(indices_at + 4 * begin, "<u4", size).astype(np.int64)
            values = self._array(indices_at + 4 * (count + begin), "<f4", size)
            is_beta = np.repeat(np.tile([True, False], last - first), lengths[2 * first : 2 * last])
            variants = indices[is_beta]
            self._check(
                (variants < self.n_variants).all(), "it refers to variants beyond the end of the .esi"
            )
            self._check(
                (variants == indices[~is_beta]).all(), "its betas and errors are of different variants"
            )
            probes = np.repeat(np.arange(first, last), lengths[2 * first : 2 * last : 2])
            yield probes, variants, values[is_beta], values[~is_beta]
            first = last

    def _array(self, offset: int, dtype: str, count: int) -> NDArray[Any]:
        size = count * np.dtype(dtype).itemsize
        self._check(offset + size <= self.size, "it is cut short")
        self.file.seek(offset)
        return np.frombuffer(self.file.read(size), dtype)

    def _check_length(self, expected: int) -> None:
        state = "cut short" if self.size < expected else "too long"
        self._check(self.size == expected, f"it is {state}, with {self.size} bytes in place of {expected}")

    def _check(self, holds: object, cause: str) -> None:
        if not holds:
            raise InputError(
                f"Cannot read {self.path}: {cause}. Copy it again, with the .esi and .epi that were made with it."
            )
