"""The long table, and the table of the rows that were left out of it."""

import math
from collections.abc import Iterable
from statistics import NormalDist

import numpy as np
import polars as pl

from omicmr.base.errors import require
from omicmr.base.types import Bools, Floats
from omicmr.io.sumstats.options import ReadOptions

SCHEMA = pl.Schema(
    {
        "trait": pl.String(),
        "variant": pl.String(),
        "chrom": pl.String(),
        "pos": pl.Int64(),
        "effect_allele": pl.String(),
        "other_allele": pl.String(),
        "eaf": pl.Float64(),
        "beta": pl.Float64(),
        "se": pl.Float64(),
        "n": pl.Float64(),
        "neg_log10_p": pl.Float64(),
        "unit": pl.String(),
    }
)
DROPPED_SCHEMA = pl.Schema({"trait": pl.String(), "variant": pl.String(), "reason": pl.String()})
UNITS = ("allele", "genotype_sd")

# erfc underflows soon after this, and its asymptotic series is exact to a double.
_LAST_ERFC = 26
_MEANING = {
    "eaf": "allele frequencies",
    "n": "sample sizes",
    "se": "standard errors",
    "beta": "effect sizes",
    "neg_log10_p": "p-values",
    "chrom": "chromosomes",
    "pos": "positions",
    "effect_allele": "effect alleles",
    "other_allele": "other alleles",
}
_FLAG_THAT_SUPPLIES = {"eaf": "frequencies", "n": "sample_size"}


def dropped_rows(rows: pl.DataFrame, reason: str | pl.Expr | pl.Series) -> pl.DataFrame:
    """These rows as entries of `dropped`."""
    trait = pl.col("trait") if "trait" in rows.columns else pl.lit(None, pl.String)
    because = pl.lit(reason) if isinstance(reason, str) else reason
    return rows.with_columns(trait=trait, reason=because).select(DROPPED_SCHEMA.names())


def require_columns(
    rows: pl.DataFrame, needed: Iterable[str], purpose: str, label: str, options: ReadOptions | None = None
) -> None:
    """Says what to supply if a column that `purpose`, such as "COJO", needs is empty in all these rows."""
    flag = (options or ReadOptions()).flag
    lacking = [name for name in needed if rows.height and not rows[name].count()]
    ways = [
        f"Give {flag(_FLAG_THAT_SUPPLIES[name])}, or name their column with {flag('columns')} {name}=COLUMN."
        if name in _FLAG_THAT_SUPPLIES
        else f"Add a column {name}, or name it with {flag('columns')} {name}=COLUMN."
        for name in lacking
    ]
    what = " and ".join(_MEANING.get(name, name) for name in lacking)
    require(not lacking, f"{purpose} needs {what}, which {label} does not hold. {' '.join(ways)}")


def significance(rows: pl.DataFrame) -> pl.Series:
    """-log10 p as the file states it, or else from beta/se as a normal deviate."""
    stated = rows["neg_log10_p"]
    if not stated.has_nulls():
        return stated
    return stated.fill_null(
        pl.Series(neg_log10_p_of((rows["beta"] / rows["se"]).to_numpy()), nan_to_null=True)
    )


def neg_log10_p_of(z: Floats) -> Floats:
    """Two-sided, for a normal deviate of any size. SciPy would take longer to import than most runs take."""
    x = np.abs(z) / math.sqrt(2)
    with np.errstate(all="ignore"):
        near = np.log(np.fromiter(map(math.erfc, x.tolist()), float, len(x)))
        series = np.polynomial.polynomial.polyval(-0.5 / x**2, [1, 1, 3, 15, 105, 945])
        log_p = np.where(x < _LAST_ERFC, near, np.log(series / (x * math.sqrt(math.pi))) - x**2)
    return 0.0 - log_p / math.log(10)


def reaches(rows: pl.DataFrame, neg_log10_p: float) -> Bools:
    """Whether each row's `significance` is above this, without computing it."""
    if neg_log10_p <= 0:  # A threshold of p = 1 takes every row, even one whose p is 1.
        return np.ones(rows.height, bool)
    stated = rows["neg_log10_p"] > neg_log10_p
    if not stated.has_nulls():
        return stated.to_numpy()
    if neg_log10_p > 300:  # Beyond the range of a double.
        return (significance(rows) > neg_log10_p).fill_null(False).to_numpy()
    min_z = -NormalDist().inv_cdf(10**-neg_log10_p / 2)
    return stated.fill_null((rows["beta"] / rows["se"]).abs() > min_z).fill_null(False).to_numpy()


def per_allele(rows: pl.DataFrame, frequency: pl.Expr) -> pl.DataFrame:
    """Turns effects per standard deviation of genotype into effects per allele, where a frequency allows."""
    if not (rows["unit"] == "genotype_sd").any():
        return rows
    converts = (pl.col("unit") == "genotype_sd") & frequency.is_between(0, 1, closed="none")
    genotype_sd = pl.when(converts).then((2 * frequency * (1 - frequency)).sqrt()).otherwise(1.0)
    return rows.with_columns(
        pl.col("beta", "se") / genotype_sd, unit=pl.when(converts).then(pl.lit("allele")).otherwise("unit")
    )
