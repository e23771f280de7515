"""Turns an LD matrix to the effect alleles of a table of variants."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from omicmr.base.errors import require
from omicmr.base.types import Floats, Ints
from omicmr.harmonisation.alignment import align
from omicmr.harmonisation.file_checks import check_file
from omicmr.io.ld_matrix import LdMatrix
from omicmr.io.sumstats import dropped_rows
from omicmr.ld import Ld
from omicmr.ld.signs import require_stated_alleles


@dataclass(frozen=True)
class AlignedLd:
    """The LD of those variants of a table that have it.

    Attributes:
        ld: Of the table's effect alleles, at the variants `kept`, which are rows of the table in its order.
        places: Their rows in the matrix, and `signs` -1 where it counts the other allele.
        dropped: trait, variant and reason, for the others.
    """

    ld: Ld
    kept: Ints
    places: Ints
    signs: Floats
    dropped: pl.DataFrame
    notes: list[str]


def align_ld(matrix: LdMatrix, variants: pl.DataFrame, label: str, forward_strand: bool = False) -> AlignedLd:
    """`variants` has a row for each variant: `variant`, and what is known of its alleles and position.

    Where either side names no alleles, the signs are taken as they stand, for `check_ld` to judge.
    """
    variants = variants.drop("trait", "beta", strict=False)
    lost, notes = [], []
    if matrix.variants is None:
        require(
            len(matrix.r) == variants.height,
            f"{matrix.label} has {len(matrix.r):,} rows without labels, and {label} has {variants.height:,} "
            "variants. Name the matrix's rows, in its header or with `ld_variants`.",
        )
        kept = places = np.arange(variants.height)
        signs = np.ones(len(kept))
        notes.append(
            f"{matrix.label} has no labels, and is taken to follow the rows and effect alleles of {label}."
        )
    else:
        has_alleles = all(_has_alleles(table) for table in (variants, matrix.variants))
        target = matrix.variants
        verdict = check_file(
            variants, target, label, matrix.label, need_alleles=has_alleles, forward_strand=forward_strand
        )
        alignment = align(variants.with_row_index("source_row"), target, verdict)
        kept, places = (
            alignment.kept[name].to_numpy().astype(np.int64) for name in ("source_row", "target_row")
        )
        signs = alignment.kept["sign"].to_numpy().astype(np.float64)
        lost.append(alignment.dropped)
        notes += verdict.notes
        require(
            has_alleles or not _has_alleles(matrix.variants),
            f"{matrix.label} names the alleles it counts, but {label} has no effect_allele to compare. "
            "Add the columns effect_allele and other_allele.",
        )
        if not has_alleles:
            notes.append(
                f"{matrix.label} names no alleles, and is taken to count the effect alleles of {label}."
            )
    known = matrix.known[places]
    lost.append(dropped_rows(variants[kept[~known]], f"correlations are missing in {matrix.label}"))
    kept, places, signs = kept[known], places[known], signs[known]
    listed, own = _frequencies(matrix.variants, len(matrix.r)), _frequencies(variants, variants.height)[kept]
    counted = np.where(np.isnan(listed[places]), np.where(signs > 0, own, 1 - own), listed[places])
    require_stated_alleles(matrix, places, counted)
    ld = Ld.from_matrix(matrix, frequencies=listed).take(places, signs < 0)
    return AlignedLd(ld, kept, places, signs, pl.concat(lost), notes)


def _frequencies(variants: pl.DataFrame | None, count: int) -> Floats:
    if variants is None or "eaf" not in variants.columns:
        return np.full(count, np.nan)
    return variants["eaf"].cast(pl.Float64).to_numpy()


def _has_alleles(variants: pl.DataFrame) -> bool:
    return "effect_allele" in variants.columns and variants["effect_allele"].count() > 0
