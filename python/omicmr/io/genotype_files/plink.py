"""PLINK 1 files: .bed, .bim and .fam."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from omicmr import _core
from omicmr.base.types import Ints
from omicmr.io.checksums import checksums
from omicmr.io.genotype_files.listings import companion, read_bim, read_fam, variant_table
from omicmr.io.genotype_files.source import GenotypeSource


@dataclass
class BedReader:
    path: Path
    people: int
    variants: int

    @cached_property
    def store(self) -> _core.Store:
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
    return GenotypeSource(str(path.with_suffix("")), variants, people, reader)
