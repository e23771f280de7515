"""A reference without genotypes: the variants of the summary statistics, with an LD matrix or with no LD."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import polars as pl

from omicmr.base.errors import listing, require
from omicmr.base.types import Floats, Ints, Tables
from omicmr.data.intervals import Interval
from omicmr.data.variants import name_by_position
from omicmr.harmonisation import Target
from omicmr.harmonisation.ld import align_ld
from omicmr.harmonisation.matching import VARIANT_COLUMNS
from omicmr.io.ld_matrix import LdMatrix
from omicmr.io.sumstats import Batch, ReadOptions, stream_sumstats
from omicmr.ld.access import Linkage, MatrixPanel
from omicmr.loci.genome import Region, VariantMap

# Variants without positions are one region, in the order of their rows.
UNPLACED = "unplaced"
MAX_UNPLACED = 1_000_000
_ROWS_BETWEEN_MERGES = 2_000_000


@dataclass(frozen=True)
class ListedRegion(Region):
    matrix: MatrixPanel

    def linkage(self, threads: int) -> Linkage:
        return self.matrix

    @cached_property
    def positions(self) -> Ints:
        return self.variants["order"].to_numpy()


class ListedGenome(VariantMap):
    """
    Attributes:
        placed: Whether the variants have positions.
        lettered: Whether they have alleles.
    """

    def __init__(self, sources: Tables, options: ReadOptions, matrix: LdMatrix | None) -> None:
        variants, label = _distinct_variants(sources, options, matrix is not None and matrix.variants is None)
        self.role = "the exposures' variants" if matrix is None else "the LD matrix"
        self.notes: list[str] = []
        self._r: Floats | None = None
        self._rows = np.arange(variants.height)
        if matrix is not None:
            aligned = align_ld(matrix, variants, label)
            require(len(aligned.kept), f"{matrix.label} has correlations for no variant of {label}.")
            variants = _turned(variants[aligned.kept], pl.Series(aligned.signs > 0))
            self._r, self._rows, self.notes, label = matrix.r, aligned.places, aligned.notes, matrix.label
        self.placed = bool((variants["chrom"].is_not_null() & variants["pos"].is_not_null()).any())
        self.lettered = variants["effect_allele"].count() > 0
        located = variants
        if not self.placed:
            require(
                variants.height <= MAX_UNPLACED,
                f"{label} has {variants.height:,} variants without positions, which would be one region. "
                "Add the columns chrom and pos, or give --reference.",
            )
            located = variants.with_columns(chrom=pl.lit(UNPLACED), pos=self._rows + 1)
        super().__init__(located, label, people=1)
        self._described = variants.with_columns(order=located["pos"], row=self._rows)

    @cached_property
    def target(self) -> Target:
        # With effects, it is judged as a trait, whose frequencies may be those of the minor allele.
        return Target(self._described.with_columns(beta=0.0))

    def locate(self, variants: pl.DataFrame) -> Ints:
        return super().locate(variants if self.placed else variants.with_columns(pos=pl.lit(None, pl.Int64)))

    def region(self, interval: Interval) -> Region:
        variants = self._described[self._inside(interval)].sort("order", "variant", maintain_order=True)
        rows = variants["row"].to_numpy()
        matrix = MatrixPanel(self._r, rows, variants["eaf"].to_numpy())
        return ListedRegion(variants.drop("row", "eaf"), rows, None, np.empty(0, bool), matrix)

    def linkage_of(self, rows: Ints, threads: int) -> Linkage:
        return MatrixPanel(self._r, rows, np.full(len(rows), np.nan))


def _distinct_variants(sources: Tables, options: ReadOptions, every_row: bool) -> tuple[pl.DataFrame, str]:
    """In order of first appearance, and what a message calls the input.

    A matrix without labels has a row for `every_row`, even for one that cannot be used.
    """
    alleles = "effect_allele", "other_allele"
    by_name = pl.concat_str(
        "variant", pl.min_horizontal(alleles), pl.max_horizontal(alleles), ignore_nulls=True
    )
    key = pl.when(pl.col("chrom").is_not_null()).then(name_by_position()).fill_null(by_name)
    parts: list[pl.DataFrame] = []
    labels: dict[str, None] = {}
    for batch in stream_sumstats(sources, options):
        labels[batch.origin.label] = None
        parts.append(_all_rows(batch) if every_row else batch.rows.select(VARIANT_COLUMNS))
        if sum(part.height for part in parts[1:]) > max(_ROWS_BETWEEN_MERGES, parts[0].height):
            parts = [_first_of_each(parts, key)]
    return _first_of_each(parts, key), listing(labels, 3)


def _all_rows(batch: Batch) -> pl.DataFrame:
    assert batch.faulty is not None
    places = np.argsort(batch.faulty.to_numpy(), kind="stable")
    return pl.concat(part.select(VARIANT_COLUMNS) for part in (batch.rows, batch.unusable))[
        np.argsort(places)
    ]


def _first_of_each(parts: list[pl.DataFrame], key: pl.Expr) -> pl.DataFrame:
    rows = pl.concat(parts).unique(VARIANT_COLUMNS[:-1], keep="first", maintain_order=True)
    return rows.filter(key.is_first_distinct())


def _turned(variants: pl.DataFrame, same: pl.Series) -> pl.DataFrame:
    """To the alleles that the matrix counts."""
    effect, other, eaf = variants["effect_allele", "other_allele", "eaf"].get_columns()
    return variants.with_columns(
        effect_allele=effect.zip_with(same, other),
        other_allele=other.zip_with(same, effect),
        eaf=eaf.zip_with(same, 1 - eaf),
    )
