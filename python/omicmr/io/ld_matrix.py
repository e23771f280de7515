"""Reads a matrix of signed correlations, with the variants and alleles of its rows."""

import re
import zipfile
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from os import PathLike
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
from numpy.typing import NDArray

from omicmr.base.errors import InputError, listing, require
from omicmr.base.types import Bools, Floats, Table
from omicmr.data.variants import canonical_alleles, canonical_chromosomes
from omicmr.io.column_types import Kind, as_numbers
from omicmr.io.compression import first_bytes
from omicmr.io.tables import (
    ROW_NAMES,
    find_column,
    label_of,
    numbers,
    open_table,
    read_table,
    read_whole,
    require_column,
    require_distinct,
    texts,
)

MAX_VARIANTS = 30_000
# Room for correlations that were rounded to three decimals.
ROUNDING = 2e-3
ROWS_AT_ONCE = 256

_SPELLINGS = {
    "variant": ("variant", "snp", "rsid", "id", *ROW_NAMES, "index"),
    "effect_allele": ("effect_allele", "a1"),
    "other_allele": ("other_allele", "a2"),
    "chrom": ("chrom", "chr", "chromosome"),
    "pos": ("pos", "bp", "position"),
    "eaf": ("eaf",),
}
_BIM_COLUMNS = ("chrom", "variant", "centimorgans", "pos", "effect_allele", "other_allele")
# As TwoSampleMR and ieugwasr name their rows: the counted allele comes first.
_ID_WITH_ALLELES = r"^(?<variant>rs\d+)_(?<effect_allele>[ACGT]+)_(?<other_allele>[ACGT]+)$"
_COUNTER = re.compile(r"(?:V|X|column_)?(\d+)")


@dataclass(frozen=True)
class LdMatrix:
    """A checked matrix.

    Attributes:
        r: Symmetric, with a unit diagonal.
        variants: For each row, `variant` and whichever of `effect_allele` (the one that is counted),
            `other_allele`, `chrom`, `pos` and `eaf` are known. None if the rows have no labels.
        known: False for a variant whose correlations are missing. Its row of `r` is that of the identity.
    """

    label: str
    r: Floats
    variants: pl.DataFrame | None
    known: Bools


def read_ld_matrix(source: Table | Floats, variants: Table | None = None) -> LdMatrix:
    """Reads text, parquet, .npy, .npz, a DataFrame or an array. `variants` labels its rows in order."""
    label = "the LD array" if isinstance(source, np.ndarray) else label_of(source, "LD")
    labels = None
    if isinstance(source, np.ndarray):
        r = _checked_array(source, label)
    elif isinstance(source, str | PathLike) and first_bytes(Path(source), 6).startswith(
        (b"\x93NUMPY", b"PK\3\4")
    ):
        r, labels = _read_numpy(Path(source))
    else:
        r, labels = _read_table(source, label)
    if variants is not None:
        listed = _read_variants(variants)
        require(
            listed.height == len(r),
            f"{label_of(variants, 'LD variants')} lists {listed.height:,} variants, but {label} has "
            f"{len(r):,} rows. Give the list that the matrix was made from.",
        )
        require(
            labels is None or labels["variant"].equals(listed["variant"]),
            f"{label} and {label_of(variants, 'LD variants')} name different variants, or in another order. "
            "Give the list that the matrix was made from.",
        )
        labels = listed
    names = [f"row {row + 1}" for row in range(len(r))] if labels is None else labels["variant"].to_list()
    known = _make_correlations(r, names, label)
    return LdMatrix(label, r, labels, known)


def _require_size(count: int, label: str) -> None:
    require(
        count <= MAX_VARIANTS,
        f"{label} has {count:,} variants, and the limit is {MAX_VARIANTS:,}. "
        "Give one region's matrix, or genotypes.",
    )


def _checked_array(array: NDArray[np.generic], label: str) -> Floats:
    require(
        array.ndim == 2 and array.shape[0] == array.shape[1] > 0 and array.dtype.kind in "fiu",
        f"{label} must be a square matrix of correlations, but has shape {array.shape} "
        f"and type {array.dtype.name}. Give a row and a column for each variant.",
    )
    _require_size(len(array), label)
    return np.array(array, dtype=np.float64, order="C")


def _read_numpy(path: Path) -> tuple[Floats, pl.DataFrame | None]:
    try:
        stored = np.load(path, mmap_mode="r")
        if isinstance(stored, np.ndarray):
            return _checked_array(stored, str(path)), None
        with stored:
            require(
                "ld" in stored,
                f"{path} has no array named ld, only {listing(stored)}. Save the matrix as ld.",
            )
            r = _checked_array(stored["ld"], str(path))
            columns = {name: stored[name].astype(str) for name in _SPELLINGS if name in stored}
    except InputError:
        raise
    except (ValueError, OSError, EOFError, zipfile.BadZipFile) as error:
        raise InputError(
            f"{path} cannot be read ({error}). Save it again, with text as str and not as objects."
        ) from error
    require(
        all(column.shape == (len(r),) for column in columns.values()),
        f"{path} must have one value of {listing(columns)} for each of the {len(r):,} rows of ld.",
    )
    return r, _labels(pl.DataFrame(columns), str(path)) if columns else None


def _read_table(source: Table, label: str) -> tuple[Floats, pl.DataFrame | None]:
    if isinstance(source, pd.DataFrame) and source.index.dtype.kind not in "iu":
        source = (
            source.rename_axis(str(source.index.name or "index")) if source.index.nlevels == 1 else source
        )
    table = open_table(source, "LD")
    if _is_data(table.columns):
        table = open_table(source, "LD", has_header=False)
        described = []
    else:
        described = [name for spellings in _SPELLINGS.values() if (name := find_column(table, *spellings))]
        require_distinct(table.columns, label)
    names = [name for name in table.columns if name not in described]
    _require_size(len(names), label)
    kinds: dict[str, Kind] = {name: "text" if name in described else "number" for name in table.columns}
    rows = read_whole(table, kinds)
    if len(names) == rows.height + 1 and names[-1].startswith("column_") and not rows[names[-1]].count():
        names.pop()  # Each line ends in a separator.
    require(
        rows.height == len(names),
        f"{label} has {rows.height:,} rows and {len(names):,} columns of correlations ({listing(names, 4)}). "
        "Give a square matrix, such as PLINK's --r square writes.",
    )
    r = rows.select(names).to_numpy(order="c", writable=True)
    has_ids = _has_ids(rows.select(described))
    if _are_counters(names):
        return r, _labels(rows.select(described), label) if has_ids else None
    if not has_ids:
        others = [name for name in described if name != find_column(table, *_SPELLINGS["variant"])]
        return r, _labels(pl.DataFrame({"variant": names, **rows.select(others).to_dict()}), label)
    ids = rows[require_column(table, label, *_SPELLINGS["variant"])].to_list()
    if set(ids) != set(names):
        spelling = {name.casefold(): name for name in ids if name}
        names = [spelling.get(name.casefold(), name) for name in names]
    require(
        set(ids) == set(names),
        f"{label} names different variants in its rows and its columns, such as "
        f"{listing(sorted(map(str, set(ids) ^ set(names))), 4)}. Give the same names to both.",
    )
    place = {name: column for column, name in enumerate(names)}
    return r if ids == names else r[:, [place[name] for name in ids]], _labels(rows.select(described), label)


def _is_data(header: list[str]) -> bool:
    """Whether the first line holds correlations. pandas' column numbers 0, 1, ... are no row of LD."""
    cells = pl.Series([None if name.startswith("column_") else name for name in header], dtype=pl.String)
    try:
        values = as_numbers(cells, str)
    except InputError:
        return False
    return values[0] != 0 and not (values.abs() > 1.5).any() if len(header) > 1 else values[0] == 1


def _are_counters(names: Sequence[str | None]) -> bool:
    """Whether these are only the numbers that a program gives to unnamed rows or columns."""
    counts = [int(found[1]) if (found := _COUNTER.fullmatch(name or "")) else -1 for name in names]
    return counts[0] in (0, 1) and counts == list(range(counts[0], counts[0] + len(counts)))


def _has_ids(table: pl.DataFrame) -> bool:
    column = find_column(table, *_SPELLINGS["variant"])
    return column is not None and not _are_counters(table[column].to_list())


def _read_variants(source: Table) -> pl.DataFrame:
    label = label_of(source, "LD variants")
    is_bim, is_list = label.lower().endswith(".bim"), label.lower().endswith((".snplist", ".vars"))
    table = read_table(source, "LD variants", has_header=not (is_bim or is_list))
    if is_bim:
        require(table.width == len(_BIM_COLUMNS), f"{label} must have the six columns of a PLINK .bim file.")
        table.columns = list(_BIM_COLUMNS)
    return _labels(table, label)


def _labels(table: pl.DataFrame, label: str) -> pl.DataFrame:
    labels = describe_variants(table, label)
    require_column(labels, label, "variant")
    require(not labels["variant"].has_nulls(), f"{label} has a row without a variant. Name it.")
    if "effect_allele" not in labels.columns and labels["variant"].str.contains(_ID_WITH_ALLELES).all():
        parts = labels["variant"].str.extract_groups(_ID_WITH_ALLELES).struct.unnest()
        return labels.with_columns(parts.get_columns())
    return labels


def describe_variants(table: pl.DataFrame, label: str) -> pl.DataFrame:
    """The columns of a table that identify its variants, under their usual names and spellings."""
    readers: dict[str, Callable[[str], pl.Series]] = {
        "variant": lambda column: texts(table, column),
        "effect_allele": lambda column: canonical_alleles(table[column]),
        "other_allele": lambda column: canonical_alleles(table[column]),
        "chrom": lambda column: canonical_chromosomes(texts(table, column)),
        "pos": lambda column: pl.Series(numbers(table, column, label)).cast(pl.Int64, strict=False),
        "eaf": lambda column: pl.Series(numbers(table, column, label), nan_to_null=True),
    }
    found = {name: find_column(table, *spellings) for name, spellings in _SPELLINGS.items()}
    return pl.DataFrame({name: readers[name](column) for name, column in found.items() if column})


def _make_correlations(r: Floats, names: list[str], label: str) -> Bools:
    """Completes and checks the matrix in place, and says which variants have all their correlations."""
    blocks = [slice(start, start + ROWS_AT_ONCE) for start in range(0, len(r), ROWS_AT_ONCE)]
    for half in (r, r.T):
        # One triangle may be left as zeros, as PLINK's square0 does, or empty.
        if not any((np.abs(np.triu(half[rows], rows.start + 1)) > 0).any() for rows in blocks):
            for row in range(len(r)):
                half[row, row + 1 :] = half[row + 1 :, row]
            break
    known = _without_gaps(r)
    require(known.any(), f"{label} holds no correlations. Check how it was made.")
    r[~known], r[:, ~known] = 0, 0
    if len(wrong := np.flatnonzero(known & (np.abs(r.diagonal() - 1) > ROUNDING))):
        raise InputError(
            f"{label} has {r[wrong[0], wrong[0]]:g} on its diagonal, at {names[wrong[0]]}. "
            "Give correlations, not covariances, with the rows and the columns in one order."
        )
    for rows in blocks:
        block, mirror = r[rows, rows.start :], r[rows.start :, rows].T
        if (bad := (np.abs(block) > 1 + ROUNDING) | (np.abs(block - mirror) > ROUNDING)).any():
            i, j = np.argwhere(bad)[0] + rows.start
            raise InputError(
                f"{label} has {r[i, j]:g} for {names[i]} with {names[j]}, and {r[j, i]:g} "
                "the other way round. Give a symmetric matrix of signed correlations, from -1 to 1."
            )
        block[:] = mirror[:] = np.clip((block + mirror) / 2, -1, 1)
    np.fill_diagonal(r, 1)
    return known


def _without_gaps(r: Floats) -> Bools:
    """Gives up the variants with the most gaps until none is left. A constant one has only zeros."""
    missing = np.isnan(r)
    known = np.asarray(r.any(1))
    if missing.any():
        missing = (missing | missing.T) & known & known[:, None]
        gaps = missing.sum(1)
        while gaps.max() > 0:
            worst = gaps.argmax()
            gaps -= missing[worst]
            known[worst], gaps[worst] = False, 0
    return known
