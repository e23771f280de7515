"""The one spelling of chromosomes, positions and alleles, so that files can be compared."""

import re
from functools import lru_cache

import polars as pl

from omicmr.data.recoding import recode

LAST_POSITION = 2**32 - 1

# PLINK's numbers. The pseudo-autosomal regions have the positions of X.
_CHROMOSOMES = {"23": "X", "24": "Y", "25": "X", "XY": "X", "PAR1": "X", "PAR2": "X", "26": "MT", "M": "MT"}
_ALLELES = {"0": None, "!": None, "?": None, "TRUE": "T"}
# A number as a column of floats is written, such as 1.0 or 1e+00.
_FLOAT = re.compile(r"\d{1,2}([.,]\d+)?(E[+-]?0*\d)?")


def canonical_chromosomes(names: pl.Series) -> pl.Series:
    """1 to 22, X, Y and MT, without `chr`. Other contigs keep their names, in upper case. 0 is null."""
    return recode(names.cast(pl.String), _canonical_chromosome)


@lru_cache(1024)
def _canonical_chromosome(name: str) -> str | None:
    bare = name.upper().removeprefix("CHR")
    if _FLOAT.fullmatch(bare):
        bare = f"{float(bare.replace(',', '.')):g}"
    bare = bare.lstrip("0")
    return _CHROMOSOMES.get(bare, bare or None)


def canonical_alleles(alleles: pl.Series) -> pl.Series:
    """Upper case, and null where unknown. R turns a column of nothing but T into TRUE."""
    return recode(
        alleles.cast(pl.String), lambda allele: _ALLELES.get(allele.upper(), allele.upper()), "ACGT"
    )


def positions_in_ids(ids: pl.Series) -> pl.Series:
    """The position in each id that starts with chrom:pos, and null for other ids."""
    return ids.str.split_exact(":", 1).struct.field("field_1").cast(pl.Int64, strict=False).alias("pos")


def name_by_position() -> pl.Expr:
    """A name for a variant that has none, which is the same whichever allele has the effect."""
    alleles = "effect_allele", "other_allele"
    parts = "chrom", "pos", pl.min_horizontal(alleles), pl.max_horizontal(alleles)
    return pl.when(pl.col("pos").is_not_null()).then(pl.concat_str(parts, separator=":", ignore_nulls=True))
