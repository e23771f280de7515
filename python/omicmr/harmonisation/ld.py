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


@dataclass(frozen=True)
class AlignedLd:
    """The LD of those variants of the table that have it. `rows` and `block` count among those.

    Attributes:
        kept: Their rows in the table, in its order.
        places: Their rows in the matrix, and `signs` -1 where it counts the other allele.
        dropped: trait, variant and reason, for the others.
    """

    matrix: LdMatrix
    kept: Ints
    places: Ints
    signs: Floats
    dropped: pl.DataFrame
    notes: list[str]

    @property
    def ld(self) -> Ld:
        return Ld.from_matrix(self.matrix).take(self.places, self.signs < 0)

    def rows(self, rows: Ints) -> Floats:
        return self.block(rows, np.arange(len(self.kept)))

    def block(self, rows: Ints, columns: Ints) -> Floats:
        block = self.matrix.r[np.ix_(self.places[rows], self.places[columns])]
        block *= self.signs[rows, None]
        block *= self.signs[columns]
        return block


def align_ld(matrix: LdMatrix, variants: pl.DataFrame, label: str) -> AlignedLd:
    """`variants` has a row for each variant: `variant`, and what is known of its alleles and position.

    Where either side names no alleles, the signs are taken as they stand, for `check_ld` to judge.
    """
    variants = variants.drop("trait", "beta", strict=False)
    lost, notes = [], []
    if matrix.variants is None:
        require(
            len(matrix.r) == variants.height,
            f"{matrix.label} has {len(matrix.r):,} rows without labels, and {label} has {variants.height:,} "
            "variants. Name the matrix's rows, in its header or with --ld-variants.",
        )
        kept = places = np.arange(variants.height)
        signs = np.ones(len(kept))
        notes.append(
            f"{matrix.label} has no labels, and is taken to follow the rows and effect alleles of {label}."
        )
    else:
        lettered = all(_has_alleles(table) for table in (variants, matrix.variants))
        target = matrix.variants
        verdict = check_file(variants, target, label, matrix.label, need_alleles=lettered)
        alignment = align(variants.with_row_index("source_row"), target, verdict)
        kept, places = (
            alignment.kept[name].to_numpy().astype(np.int64) for name in ("source_row", "target_row")
        )
        signs = alignment.kept["sign"].to_numpy().astype(np.float64)
        lost.append(alignment.dropped)
        notes += verdict.notes
        require(
            lettered or not _has_alleles(matrix.variants),
            f"{matrix.label} names the alleles it counts, but {label} has no effect_allele to compare. "
            "Add the columns effect_allele and other_allele.",
        )
        if not lettered:
            notes.append(
                f"{matrix.label} names no alleles, and is taken to count the effect alleles of {label}."
            )
    known = matrix.known[places]
    lost.append(dropped_rows(variants[kept[~known]], f"correlations are missing in {matrix.label}"))
    return AlignedLd(matrix, kept[known], places[known], signs[known], pl.concat(lost), notes)


def _has_alleles(variants: pl.DataFrame) -> bool:
    return "effect_allele" in variants.columns and variants["effect_allele"].count() > 0
