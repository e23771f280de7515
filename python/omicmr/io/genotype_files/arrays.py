"""Genotypes that are already in memory."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from omicmr import _core
from omicmr.base.errors import require
from omicmr.base.types import Frame, Ints, is_frame
from omicmr.data.variants import canonical_alleles, canonical_chromosomes
from omicmr.io.checksums import digest
from omicmr.io.genotype_files.source import GenotypeSource
from omicmr.io.tables import find_column, numbers, read_table, require_column, texts

LABEL = "the genotype array"


@dataclass(frozen=True)
class ArrayReader:
    store: _core.Store
    variants: int
    checksum: str

    def load(self, rows: Ints, threads: int) -> tuple[_core.Store, Ints]:
        return self.store, rows

    def checksums(self) -> dict[str, str]:
        return {"array": self.checksum}

    def __reduce__(self) -> tuple[Any, ...]:
        return _reader_of, (self.store.read(np.arange(self.variants), 0),)


def _reader_of(counts: NDArray[np.float32]) -> ArrayReader:
    return ArrayReader(_core.Store.counts(counts, 0), len(counts), digest(counts.data))


def wrap_array(counts: NDArray[Any], variants: Frame | None, people: Any) -> GenotypeSource:
    require(
        counts.ndim == 2 and counts.size and counts.dtype.kind in "iufb",
        f"Genotypes must be a numeric array of people by variants, not one of {counts.dtype} {counts.shape}.",
    )
    values = np.array(counts.T, np.float32, order="C")
    if counts.dtype.kind == "i":
        values[values < 0] = np.nan
    variant_table, people_table = _variant_table(variants, len(values)), _people_table(people, len(counts))
    require(
        counts.shape == (people_table.height, variant_table.height),
        f"The array is {counts.shape[0]} by {counts.shape[1]}, but there are {people_table.height} people and "
        f"{variant_table.height} variants. Give it a row for each person and a column for each variant.",
    )
    return GenotypeSource(LABEL, variant_table, people_table, _reader_of(values))


def _variant_table(variants: Frame | None, count: int) -> pl.DataFrame:
    table = read_table(pl.DataFrame({"variant": range(count)}) if variants is None else variants, "variant")
    label = "the variant table"

    def column(name: str) -> pl.Series:
        found = find_column(table, name)
        return texts(table, found) if found else pl.repeat(None, table.height, dtype=pl.String, eager=True)

    position = find_column(table, "pos")
    positions = numbers(table, position, label) if position else np.full(table.height, np.nan)
    return pl.DataFrame(
        {
            "variant": texts(table, require_column(table, label, "variant")),
            "chrom": canonical_chromosomes(column("chrom")),
            "pos": pl.Series(positions, nan_to_null=True).cast(pl.Int64),
            "effect_allele": canonical_alleles(column("effect_allele")),
            "other_allele": canonical_alleles(column("other_allele")),
        }
    )


def _people_table(people: Any, count: int) -> pl.DataFrame:
    if not is_frame(people):
        people = pl.DataFrame({"IID": range(count) if people is None else list(people)}, strict=False)
    table = read_table(people, "people")
    person = require_column(table, "the table of people", "IID")
    return pl.DataFrame(
        {"FID": texts(table, find_column(table, "FID") or person), "IID": texts(table, person)}
    )
