"""The tables of variants and people that every format gives."""

from collections.abc import Iterable, Sequence
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from omicmr.base.errors import InputError, require
from omicmr.base.types import Ints
from omicmr.data.variants import LAST_POSITION, canonical_alleles, canonical_chromosomes, name_by_position
from omicmr.io.delimited import TextTable
from omicmr.io.tables import read_whole

_RECORD_SCHEMA = pl.Schema(
    {
        "variant": pl.String(),
        "chrom": pl.String(),
        "pos": pl.Int64(),
        "effect_allele": pl.String(),
        "other_allele": pl.String(),
    }
)


def companion(path: Path, *suffixes: str) -> Path:
    """The first file beside `path` that has one of these suffixes in place of its own."""
    for suffix in suffixes:
        if path.with_suffix(suffix).is_file():
            return path.with_suffix(suffix)
    raise InputError(f"There is no file {path.with_suffix(suffixes[0])}, which {path.name} needs beside it.")


def table_of_records(records: Iterable[tuple[Any, ...]]) -> pl.DataFrame:
    """A library's records, which as Python objects would take ten times the memory if all were held."""
    remaining, parts = iter(records), [pl.DataFrame(schema=_RECORD_SCHEMA)]
    while part := list(islice(remaining, 100_000)):
        parts.append(pl.DataFrame(part, _RECORD_SCHEMA, orient="row"))
    return pl.concat(parts, rechunk=True).with_columns(pl.col(pl.String).replace(["", "."], None))


def variant_table(records: pl.DataFrame, label: str) -> pl.DataFrame:
    """In the one spelling. A position of 0 is unknown, and a variant without an id is named by its position."""
    require(records.height, f"{label} holds no variants.")
    position = records["pos"]
    odd = (position != position.floor()) | (position > LAST_POSITION)
    if odd.any():
        raise InputError(
            f"{label} has the position {position.filter(odd)[0]}. Positions are whole, and below 2^32."
        )
    table = records.select(
        "variant",
        canonical_chromosomes(records["chrom"]),
        pl.when(pl.col("pos") > 0).then(pl.col("pos").cast(pl.Int64, strict=False)),
        *(canonical_alleles(records[name]) for name in ("effect_allele", "other_allele")),
    )
    if table["variant"].has_nulls():
        return table.with_columns(pl.coalesce("variant", name_by_position(), pl.lit("unnamed")))
    return table


def one_variant_an_allele(records: pl.DataFrame) -> tuple[pl.DataFrame, Ints, Ints]:
    """Splits records whose effect_allele is a list with commas. Also gives each variant's record and allele."""
    alleles = records["effect_allele"]
    if not alleles.str.contains(",", literal=True).any():
        return records, np.arange(records.height), np.ones(records.height, np.int64)
    split = records.with_columns(alleles.str.split(",")).with_row_index("record").explode("effect_allele")
    record = split["record"].to_numpy().astype(np.int64)
    return split.drop("record"), record, np.arange(len(record)) - np.searchsorted(record, record) + 1


def people_table(persons: Sequence[str] | pl.Series, families: pl.Series | None = None) -> pl.DataFrame:
    """FID is the IID where a format has no families."""
    ids = pl.Series(persons, dtype=pl.String).fill_null("NA")
    return pl.DataFrame({"FID": ids if families is None else families.fill_null("0"), "IID": ids})


def read_bim(path: Path) -> pl.DataFrame:
    table = TextTable(path, has_header=False, separator=" ")
    require(
        len(table.columns) in (5, 6), f"{path} has {len(table.columns)} columns, where a .bim file has 6."
    )
    chrom, variant, *_, pos, counted, other = table.columns
    rows = read_whole(table, {**dict.fromkeys((chrom, variant, counted, other), "text"), pos: "number"})
    return rows.select(variant=variant, chrom=chrom, pos=pos, effect_allele=counted, other_allele=other)


def read_fam(path: Path) -> pl.DataFrame:
    table = TextTable(path, has_header=False, separator=" ")
    require(len(table.columns) >= 2, f"{path} has one column, where a .fam file starts with FID and IID.")
    families, persons = read_whole(table, dict.fromkeys(table.columns[:2], "id")).get_columns()
    require(persons[0] != "IID", f"{path} starts with a header, which a .fam file must not have. Remove it.")
    return people_table(persons, families)
