"""BGEN files, through the bgen library."""

from contextlib import closing
from pathlib import Path
from types import ModuleType
from typing import Any

import numpy as np
import polars as pl

from omicmr.base.errors import import_extra, require
from omicmr.base.types import Ints
from omicmr.io.delimited import TextTable
from omicmr.io.genotype_files.decoding import Counts, LibraryReader, refusing_damage
from omicmr.io.genotype_files.listings import (
    one_variant_an_allele,
    people_table,
    table_of_records,
    variant_table,
)
from omicmr.io.genotype_files.source import GenotypeSource
from omicmr.io.tables import read_whole

# A certain genotype comes back from its stored probabilities within this of a whole number.
_ROUNDING = 1e-6
_AUTOSOMES = {str(number) for number in range(1, 23)}


class BgenReader(LibraryReader):
    def __init__(self, path: Path, people: int, record: Ints, allele: Ints, positions: Ints) -> None:
        super().__init__(path, people)
        self.record, self.allele, self.positions = record, allele, positions

    def open(self) -> Any:
        return _library().BgenReader(self.path, delay_parsing=True)

    def decode(self, rows: Ints) -> Counts:
        counts = np.empty((len(rows), self.people), np.float32)
        with self.handle() as file:
            for place, row in enumerate(rows):
                variant = file[self.record[row]]
                if variant.pos != self.positions[row]:
                    raise ValueError("its .bgi index is of another file")
                counts[place] = _dosages(variant, int(self.allele[row]))
        whole = np.rint(counts)
        np.copyto(counts, whole, where=np.abs(counts - whole) < _ROUNDING)
        return counts


def open_bgen(path: Path) -> GenotypeSource:
    with refusing_damage(str(path)), _library().BgenReader(path, delay_parsing=True) as file:
        people = _people(path, file)
        records = _indexed_records(Path(f"{path}.bgi"), file.header.nvariants)
        if records is None:
            records = table_of_records(
                (
                    v.rsid if v.rsid not in ("", ".") else v.varid,
                    v.chrom,
                    v.pos,
                    ",".join(v.alleles[1:]),
                    v.alleles[0],
                )
                for v in file
            )
    records, record, allele = one_variant_an_allele(records)
    variants = variant_table(records, str(path))
    reader = BgenReader(path, people.height, record, allele, records["pos"].to_numpy())
    reader.decode(np.array([variants.height - 1]))  # A file that is cut short is refused now.
    return GenotypeSource(str(path), variants, people, reader)


def _library() -> ModuleType:
    return import_extra("bgen", "bgen", "Reading BGEN files")


def _dosages(variant: Any, allele: int) -> Counts:
    """Copies of an allele. One copy of a haploid person counts as two, as in PLINK's files."""
    n_alleles = len(variant.alleles)
    if n_alleles == 2:
        dosages: Counts = variant.alt_dosage
    elif variant.is_phased:
        haplotypes = variant.probabilities[:, allele::n_alleles]
        dosages = np.where(variant.ploidy == 1, haplotypes[:, 0], haplotypes.sum(axis=1))
    else:
        probabilities = variant.probabilities
        copies = [(i == allele) + (j == allele) for j in range(n_alleles) for i in range(j + 1)]
        diploid = probabilities @ np.array(copies[: probabilities.shape[1]], np.float32)
        dosages = np.where(variant.ploidy == 1, probabilities[:, allele], diploid)
    if variant.chrom.removeprefix("chr").lstrip("0") not in _AUTOSOMES:
        dosages[variant.ploidy == 1] *= 2
    return dosages


def _indexed_records(index: Path, count: int) -> pl.DataFrame | None:
    """The variants from a bgenix index, which spares a pass over the file, if it tells all about them."""
    if not index.is_file():
        return None
    import sqlite3

    with closing(sqlite3.connect(f"{index.absolute().as_uri()}?mode=ro", uri=True)) as database:
        query = "SELECT count(*), max(number_of_alleles), sum(rsid IN ('', '.')) FROM Variant"
        n_indexed, most_alleles, n_unnamed = database.execute(query).fetchone()
        require(
            n_indexed == count,
            f"{index} lists {n_indexed:,} of {count:,} variants. Make it again, or remove it.",
        )
        if most_alleles != 2 or n_unnamed:
            return None
        query = (
            "SELECT rsid, chromosome, position, allele2, allele1 FROM Variant ORDER BY file_start_position"
        )
        return table_of_records(database.execute(query))


def _people(path: Path, file: Any) -> pl.DataFrame:
    """From the .sample file of the same name, or the file's own ids, or its folder's only .sample file."""
    count, sample = file.header.nsamples, path.with_suffix(".sample")
    require(count, f"{path} holds no people.")
    if not sample.is_file():
        if file.header.has_sample_ids:
            return people_table(file.samples)
        nearby = list(path.parent.glob("*.sample"))
        if len(nearby) != 1:
            # Numbers could match a phenotype file's ids by accident.
            return people_table([f"no_sample_file_{number + 1}" for number in range(count)])
        sample = nearby[0]
    table = TextTable(sample, separator=" ")
    id_columns = table.columns[
        : 2 if [name.upper() for name in table.columns[1:2]] in (["ID_2"], ["IID"]) else 1
    ]
    # The row below the header gives the columns' types.
    ids = read_whole(table, dict.fromkeys(id_columns, "id"))[1:]
    require(ids.height == count, f"{sample} lists {ids.height:,} people, but {path} holds {count:,}.")
    return people_table(ids[id_columns[-1]], ids[id_columns[0]])
