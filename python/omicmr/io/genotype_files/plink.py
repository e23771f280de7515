"""PLINK 1 files: .bed, .bim and .fam."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from omicmr import _core
from omicmr.base.errors import require
from omicmr.base.types import Ints
from omicmr.io.checksums import checksums
from omicmr.io.genotype_files.listings import companion, read_bim, read_fam, variant_table
from omicmr.io.genotype_files.source import GenotypeSource

_MAGIC_BYTES, _SAMPLED_VARIANTS = 3, 256


@dataclass
class BedReader:
    path: Path
    people: int
    variants: int

    @cached_property
    def store(self) -> _core.Store:
        _core.explain_bus_errors()
        return _core.Store.bed(self.path, self.people, self.variants)

    def load(self, rows: Ints, threads: int) -> tuple[_core.Store, Ints]:
        return self.store, rows

    def checksums(self) -> dict[str, str]:
        return checksums(self.path)

    def __reduce__(self) -> tuple[Any, ...]:
        return BedReader, (self.path.absolute(), self.people, self.variants)


def open_plink(path: Path) -> GenotypeSource:
    bim, fam = companion(path, ".bim"), companion(path, ".fam")
    variants, people = variant_table(read_bim(bim), str(bim)), read_fam(fam)
    reader = BedReader(path, people.height, variants.height)
    reader.store  # noqa: B018  # A damaged file is refused now.
    _require_same_people(path, fam, people["IID"], variants.height)
    return GenotypeSource(str(path.with_suffix("")), variants, people, reader)


def _counts_from_one(ids: pl.Series) -> bool:
    """Ids such as person1, person2 and so on show by themselves that no line was lost, whatever the padding holds."""
    return ids.equals(
        str(ids[0]).removesuffix("1") + pl.int_range(1, len(ids) + 1, eager=True).cast(pl.String)
    )


def _require_same_people(bed: Path, fam: Path, ids: pl.Series, n_variants: int) -> None:
    """Four people share a byte, so the file's length does not show a line more or less. A variant's last byte does."""
    n_people = len(ids)
    width = -(-n_people // 4)
    calls = np.memmap(bed, np.uint8, "r", _MAGIC_BYTES, (n_variants, width))
    sampled = slice(None, None, max(n_variants // _SAMPLED_VARIANTS, 1))
    first, last = np.array(calls[sampled, 0]) & 3, np.array(calls[sampled, -1]) >> 2 * ((n_people - 1) % 4)
    way_out = (
        "Its people would get each other's genotypes. Restore the .fam, and choose people with plink --keep."
    )
    require(
        len(np.unique(last >> 2)) == 1 or _counts_from_one(ids),
        f"{bed} holds genotypes of more people than {fam} lists. {way_out}",
    )
    is_padding = len(last) >= _SAMPLED_VARIANTS // 2 and not last.any() and first.astype(bool).mean() > 0.1
    require(not is_padding, f"{bed} holds genotypes of fewer people than {fam} lists. {way_out}")
