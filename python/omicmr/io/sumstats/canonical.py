"""From columns named by role to the long table, and the reasons for the rows that cannot be used."""

import math
from collections.abc import Mapping
from functools import cache

import numpy as np
import polars as pl

from omicmr.data.recoding import recode
from omicmr.data.variants import LAST_POSITION, canonical_alleles, canonical_chromosomes, name_by_position
from omicmr.io.sumstats.long_table import SCHEMA, UNITS

_Z_95 = 1.959963984540054
_LOCUS = r"(?i)^(?<chrom>[a-z0-9]+)[:_](?<pos>\d+)[:_](?<other_allele>[ACGTN]+)[:_](?<effect_allele>[ACGTN]+)(?:[:_]|$)"
_NOT_HARMONISED = [9.0, 14.0, 15.0, 16.0, 17.0, 18.0, 19.0]
_ADDITIVE_TESTS = ["ADD", "ADD-WGR", "ADD-WGR-LR", "ADD-WGR-FIRTH", "ADD-WGR-SPA", "ADD-CONDTL"]
# PLINK 2 gives usable results with these codes.
_HARMLESS_ERRORS = ["UNFINISHED"]
_NONE_UNUSABLE = pl.DataFrame(schema={**SCHEMA, "reason": pl.String})


class AdditiveRows:
    """Leaves out the rows of covariates and other tests, which follow a variant's own result."""

    def __init__(self) -> None:
        self._last: pl.DataFrame | None = None

    def of(self, raw: pl.DataFrame) -> pl.DataFrame:
        """A variant with no additive test keeps one row, so that it is dropped with a reason."""
        if "test" not in raw.columns:
            return raw
        raw = raw.with_columns(recode(raw["test"], str.upper))
        key = [name for name in ("variant", "chrom", "pos") if name in raw.columns]
        additive = pl.col("test").is_in(_ADDITIVE_TESTS).fill_null(False)
        if raw.select(additive.all()).item():
            self._last = raw[key].tail(1) if raw.height else self._last
            return raw
        answered = pl.concat([raw.filter(additive)[key], *([] if self._last is None else [self._last])])
        self._last = raw[key].tail(1)
        untested = raw.join(answered, on=key, how="anti", nulls_equal=True, maintain_order="left")
        return pl.concat([raw.filter(additive), untested.unique(key, keep="first", maintain_order=True)])


def identify(raw: pl.DataFrame, chromosome_25: str) -> pl.DataFrame:
    """Fills variant, chrom, pos and the alleles, in their one spelling."""
    if "locus" in raw.columns:
        parts = _locus_parts(raw["locus"])
        raw = raw.with_columns(part for part in parts if part.name not in raw.columns)
    raw = _with_empty(raw, "variant", "chrom", "pos", "effect_allele", "other_allele")
    chrom = (
        raw["chrom"]
        if chromosome_25 == "X"
        else recode(raw["chrom"], lambda c: chromosome_25 if c == "25" else c)
    )
    alleles = [name for name in ("effect_allele", "other_allele", "ref", "alt") if name in raw.columns]
    position = pl.col("pos")
    raw = raw.with_columns(
        canonical_chromosomes(chrom),
        *(canonical_alleles(raw[name]) for name in alleles),
        bad_position=(position != position.floor()) | (position > LAST_POSITION),
        pos=pl.when(position > 0).then(position.cast(pl.Int64, strict=False)),
    )
    if "ref" in raw.columns and "alt" in raw.columns:
        counterpart = pl.when(pl.col("effect_allele") == pl.col("ref")).then("alt").otherwise("ref")
        raw = raw.with_columns(other_allele=counterpart)
    if "variant_list" in raw.columns:
        first = raw["variant_list"].str.split_exact(",", 0).struct.unnest().to_series()
        raw = raw.with_columns(pl.col("variant").fill_null(first))
    for spare in (pl.col("spare_variant") if "spare_variant" in raw.columns else None, name_by_position()):
        if spare is not None and raw["variant"].has_nulls():
            raw = raw.with_columns(pl.col("variant").fill_null(spare))
    return raw


def quantify(raw: pl.DataFrame, sample_size: int | None) -> pl.DataFrame:
    """Fills eaf, beta, se, n, neg_log10_p and unit from whichever roles state them."""
    has, column = set(raw.columns), pl.col

    def first_of(name: str, *ways: tuple[str, pl.Expr]) -> pl.Expr:
        usable = [way for needs, way in ((name, column(name)), *ways) if has >= set(needs.split())]
        return pl.coalesce(*usable, pl.lit(None, pl.Float64)).alias(name)

    n = first_of(
        "n",
        ("n_cases n_controls", column("n_cases") + column("n_controls")),
        ("allele_number", column("allele_number") / 2),
        ("", pl.lit(sample_size, pl.Float64)),
    )
    raw = raw.with_columns(
        n,
        first_of(
            "eaf",
            ("allele_count allele_number", column("allele_count") / column("allele_number")),
            ("allele_count", column("allele_count") / (2 * n)),
        ),
        first_of("neg_log10_p", ("p", column("p")), ("log10_p", 0.0 - column("log10_p"))),
        first_of("beta", ("odds_ratio", column("odds_ratio").log())),
        first_of(
            "se",
            ("variance", column("variance").sqrt()),
            ("ci_lower ci_upper odds_ratio", _se_of_interval(column("odds_ratio").is_not_null())),
            ("ci_lower ci_upper", _se_of_interval(pl.lit(False))),
        ),
        unit=recode(raw["unit"], str.lower).fill_null("allele") if "unit" in has else pl.lit("allele"),
    )
    has_effect, has_error = has & {"beta", "odds_ratio"}, has & {"se", "variance", "ci_lower"}
    if has_effect and not has_error:
        return raw.with_columns(se=(column("beta") / (column("z") if "z" in has else _z_of_p(raw))).abs())
    if "z" in has and not has_effect:
        if has_error:
            return raw.with_columns(beta=column("z") * column("se"))
        se = 1 / (column("n") + column("z") ** 2).sqrt()
        return raw.with_columns(beta=column("z") * se, se=se, unit=pl.lit("genotype_sd"))
    return raw


def split_usable(
    rows: pl.DataFrame, has_effects: bool, has_alleles: bool
) -> tuple[pl.DataFrame, pl.DataFrame, pl.Series]:
    """The long table of the usable rows, the others with the first of their faults, and which those are."""
    faults = _faults(frozenset(rows.columns), has_effects, has_alleles)
    faulty = rows.select(pl.any_horizontal(faults.values()).fill_null(False)).to_series()
    usable = rows[SCHEMA.names()]
    if not faulty.any():
        return usable, _NONE_UNUSABLE, faulty
    reason = pl.coalesce(pl.when(fault).then(pl.lit(reason)) for reason, fault in faults.items())
    return usable.filter(~faulty), rows.filter(faulty).select(*SCHEMA.names(), reason=reason), faulty


@cache
def _faults(has: frozenset[str], has_effects: bool, has_alleles: bool) -> Mapping[str, pl.Expr]:
    column = pl.col
    verdicts = {
        "hm_code": ("not harmonised by the GWAS Catalog", column("hm_code").is_in(_NOT_HARMONISED)),
        "test": (
            "no additive test (TEST is not ADD)",
            ~column("test").is_in(_ADDITIVE_TESTS).fill_null(False),
        ),
        "error": ("the association test failed", ~column("error").is_in(_HARMLESS_ERRORS)),
        "low_confidence": ("marked low-confidence", column("low_confidence").str.contains("(?i)^(t|1)")),
        "keep": ("rejected by TwoSampleMR", column("keep").str.contains("(?i)^(f|0)")),
    }
    effects = {
        "missing effect size": column("beta").is_null(),
        "effect size is not finite": ~column("beta").is_finite(),
        "missing standard error": column("se").is_null() | column("se").is_nan(),
        "infinite standard error": column("se").is_infinite(),
        "zero standard error": column("se") == 0,
        "negative standard error": column("se") < 0,
    }
    return {
        **dict(verdict for role, verdict in verdicts.items() if role in has),
        "no variant id or position": column("variant").is_null(),
        "no trait name": column("trait").is_null(),
        **(effects if has_effects else {"missing p-value": column("neg_log10_p").is_null()}),
        **({"missing effect allele": column("effect_allele").is_null()} if has_alleles else {}),
        "position is not a whole number below 2^32": column("bad_position"),
        "both alleles are the same": column("effect_allele") == column("other_allele"),
        "frequency is not between 0 and 1": ~column("eaf").is_between(0, 1),
        "p-value is not between 0 and 1": column("neg_log10_p") < 0,
        "sample size is not a positive number": ~column("n").is_between(0, math.inf, closed="none"),
        "unit is neither allele nor genotype_sd": (column("unit") != UNITS[0]) & (column("unit") != UNITS[1]),
    }


def _with_empty(raw: pl.DataFrame, *names: str) -> pl.DataFrame:
    absent = [name for name in names if name not in raw.columns]
    return raw.with_columns(
        pl.lit(None, pl.Float64 if name == "pos" else pl.String).alias(name) for name in absent
    )


def _locus_parts(locus: pl.Series) -> list[pl.Series]:
    """Parsed once for each variant, which a file of many genes repeats."""
    distinct = locus.unique()
    parts = distinct.str.extract_groups(_LOCUS).struct.unnest().cast({"pos": pl.Float64}, strict=False)
    joined = locus.to_frame().join(
        parts.with_columns(distinct), on="locus", how="left", maintain_order="left"
    )
    return joined.drop("locus").get_columns()


def _se_of_interval(of_ratio: pl.Expr) -> pl.Expr:
    lower, upper = pl.col("ci_lower"), pl.col("ci_upper")
    return pl.when(of_ratio).then((upper / lower).log()).otherwise(upper - lower).abs() / (2 * _Z_95)


def _z_of_p(rows: pl.DataFrame) -> pl.Series:
    from scipy.special import ndtri_exp

    log_tail = -rows["neg_log10_p"].to_numpy() * math.log(10) - math.log(2)
    return pl.Series(np.abs(ndtri_exp(log_tail)), nan_to_null=True)
