"""PLINK 2 files: .pgen, .pvar and .psam, through pgenlib."""

import os
from pathlib import Path
from types import ModuleType
from typing import Any

import numpy as np
import polars as pl

from omicmr.base.errors import import_extra
from omicmr.base.types import Ints
from omicmr.io.delimited import TextTable
from omicmr.io.genotype_files.decoding import Counts, LibraryReader
from omicmr.io.genotype_files.listings import (
    companion,
    one_variant_an_allele,
    people_table,
    read_bim,
    read_fam,
    variant_table,
)
from omicmr.io.genotype_files.source import GenotypeSource
from omicmr.io.tables import find_column, read_whole, require_column

_PVAR = {"variant": "ID", "chrom": "CHROM", "pos": "POS", "effect_allele": "ALT", "other_allele": "REF"}


class PgenReader(LibraryReader):
    def __init__(self, path: Path, people: int, record: Ints, allele: Ints) -> None:
        super().__init__(path, people)
        self.record, self.allele = record.astype(np.uint32), allele.astype(np.uint8)

    def open(self) -> Any:
        n_alleles = np.bincount(self.record) + 1
        offsets = np.append(0, np.cumsum(n_alleles)).astype(np.uintp) if n_alleles.max() > 2 else None
        return _library().PgenReader(
            os.fsencode(self.path), self.people, len(n_alleles), allele_idx_offsets=offsets
        )

    def decode(self, rows: Ints) -> Counts:
        counts = np.empty((len(rows), self.people), np.float32)
        with self.handle() as file:
            file.read_dosages_list(self.record[rows], counts)
            for place in np.flatnonzero(self.allele[rows] > 1):
                file.read_dosages(self.record[rows[place]], counts[place], self.allele[rows[place]])
        np.copyto(counts, np.nan, where=counts < 0)
        return counts


def open_pgen(path: Path) -> GenotypeSource:
    _library()
    pvar = companion(path, ".pvar", ".pvar.zst", ".bim")
    records, record, allele = one_variant_an_allele(_read_pvar(pvar))
    variants, people = variant_table(records, str(pvar)), _read_psam(companion(path, ".psam", ".fam"))
    reader = PgenReader(path, people.height, record, allele)
    reader.decode(np.array([variants.height - 1]))  # A file that is cut short is refused now.
    return GenotypeSource(str(path), variants, people, reader)


def _library() -> ModuleType:
    return import_extra("pgenlib", "pgen", "Reading PGEN files")


def _read_pvar(path: Path) -> pl.DataFrame:
    table = TextTable(path)
    if find_column(table, "CHROM") is None:
        return read_bim(path)
    columns = {role: require_column(table, table.label, name) for role, name in _PVAR.items()}
    rows = read_whole(table, {name: "number" if role == "pos" else "text" for role, name in columns.items()})
    return rows.select(**columns)


def _read_psam(path: Path) -> pl.DataFrame:
    table = TextTable(path, separator=" ")
    person, family = find_column(table, "IID"), find_column(table, "FID")
    if person is None:
        return read_fam(path)
    rows = read_whole(table, {name: "id" for name in (person, family) if name})
    return people_table(rows[person], rows[family] if family else None)
