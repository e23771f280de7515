"""Other tools' harmonised tables, rewritten with the wide table's own columns."""

import re
from typing import NamedTuple

import polars as pl

from omicmr.base.errors import listing, require
from omicmr.data.variants import canonical_alleles
from omicmr.io.tables import find_column, numbers, require_column, texts

_MVMR_SUFFIX = re.compile(r"(?P<trait>.+)[_.](?P<statistic>beta|se|p|pval|n)", re.IGNORECASE)
# As MVMR's format_mvmr names them.
_MVMR_FORMATTED = re.compile(r"(?P<statistic>beta|sebeta)(?P<trait>YG|X\d+)")
_STATISTIC_NAMES = {"pval": "p", "sebeta": "se", "samplesize": "n"}
_SIDES = ("exposure", "outcome")


class Rewritten(NamedTuple):
    """
    Attributes:
        outcomes: The traits that the layout itself calls outcomes.
        dropped: The trait, variant and reason of each row that was left out.
    """

    table: pl.DataFrame
    outcomes: tuple[str, ...] = ()
    dropped: tuple[tuple[str, str, str], ...] = ()


def in_own_layout(table: pl.DataFrame, label: str) -> Rewritten:
    if all(find_column(table, f"beta.{side}") for side in _SIDES):
        return _from_twosamplemr(table, label)
    if any(name.lower().startswith("beta_") for name in table.columns):
        return Rewritten(table)
    matches = (_MVMR_FORMATTED.fullmatch(name) or _MVMR_SUFFIX.fullmatch(name) for name in table.columns)
    names = {
        match[0]: f"{_STATISTIC_NAMES.get(match['statistic'].lower(), match['statistic'])}_{match['trait']}"
        for match in matches
        if match
    }
    require(
        len(set(names.values())) == len(names),
        f"{label} has two columns for one statistic of a trait, among {listing(names)}. Remove one.",
    )
    return Rewritten(table.rename(names))


def _from_twosamplemr(table: pl.DataFrame, label: str) -> Rewritten:
    """The table of `harmonise_data`, with a row for each variant, exposure and outcome."""
    rows = pl.DataFrame({"variant": texts(table, require_column(table, label, "SNP", "variant"))})
    require(not rows["variant"].has_nulls(), f"{label} has a row with no SNP. Name it or remove it.")
    rows = rows.with_columns(
        **{side: _trait_names(table, side) for side in _SIDES},
        keep=_text(table, "mr_keep").str.to_lowercase().is_in(["false", "f", "0"]).not_().fill_null(True),
        chrom=_text(table, "chr.exposure", "chr", "chr.outcome"),
        pos=_text(table, "pos.exposure", "pos", "pos.outcome"),
        effect_allele=canonical_alleles(_text(table, "effect_allele.exposure")),
        other_allele=canonical_alleles(_text(table, "other_allele.exposure")),
        outcome_allele=canonical_alleles(_text(table, "effect_allele.outcome")),
        eaf=_numbers(table, "eaf.exposure", label),
        **{
            f"{_STATISTIC_NAMES.get(statistic, statistic)}.{side}": _numbers(
                table, f"{statistic}.{side}", label
            )
            for side in _SIDES
            for statistic in ("beta", "se", "pval", "samplesize", "ncase")
        },
    )
    if set(rows["exposure"]) & set(rows["outcome"]):
        rows = rows.with_columns(pl.col("outcome") + " (outcome)")
    lost = rows.filter(~pl.col("keep")).select("exposure", "variant", pl.lit("mr_keep is FALSE"))
    rows = rows.filter("keep")
    require(rows.height, f"{label} has no row whose mr_keep is TRUE.")
    unaligned = rows.filter(pl.col("effect_allele") != pl.col("outcome_allele"))
    require(
        unaligned.is_empty(),
        f"{label} is not harmonised: the two effect alleles differ for {listing(unaligned['variant'])}. "
        "Give the table of harmonise_data, or the raw files to `omicmr harmonise`.",
    )
    # Each exposure has its own effect alleles, and the variant's first row settles which one counts.
    effect, other = (pl.col(name).first().over("variant") for name in ("effect_allele", "other_allele"))
    rows = rows.with_columns(
        sign=pl.when(pl.col("effect_allele").eq_missing(effect))
        .then(1)
        .when(pl.col("effect_allele") == other)
        .then(-1)
    )
    require(
        not rows["sign"].has_nulls(),
        f"The exposures of {label} have different alleles for "
        f"{listing(rows.filter(pl.col('sign').is_null())['variant'])}. Analyse them one at a time.",
    )
    wide = rows.unique("variant", keep="first", maintain_order=True)
    wide = wide["variant", "chrom", "pos", "effect_allele", "other_allele", "eaf"]
    wide = wide[[column.name for column in wide if column.count()]]
    columns = [
        column
        for side in _SIDES
        for (trait,), own in rows.partition_by(side, as_dict=True).items()
        for column in _trait_columns(own, side, str(trait), wide["variant"], label)
    ]
    return Rewritten(
        wide.hstack(columns), tuple(rows["outcome"].unique(maintain_order=True)), tuple(lost.rows())
    )


def _trait_columns(
    rows: pl.DataFrame, side: str, trait: str, variants: pl.Series, label: str
) -> pl.DataFrame:
    own = rows.select(
        "variant",
        (pl.col(f"beta.{side}") * pl.col("sign")).alias(f"beta_{trait}"),
        *(pl.col(f"{statistic}.{side}").alias(f"{statistic}_{trait}") for statistic in ("se", "p", "n")),
        pl.lit(rows[f"ncase.{side}"].count() > 0).alias(f"binary_{trait}"),
    ).unique(maintain_order=True)
    repeated = own.filter(pl.col("variant").is_duplicated())["variant"].unique(maintain_order=True)
    require(repeated.is_empty(), f"{label} has differing rows of {trait} for {listing(repeated)}. Keep one.")
    return variants.to_frame().join(own, on="variant", how="left", maintain_order="left").drop("variant")


def _trait_names(table: pl.DataFrame, side: str) -> pl.Series:
    """The names, or the ids where one name stands for several studies."""
    name, study = pl.col("name").fill_null(pl.col("study")).fill_null(side), pl.col("study")
    both = pl.DataFrame({"name": _text(table, side), "study": _text(table, f"id.{side}")})
    return both.select(pl.when(study.n_unique().over(name) > 1).then(study.fill_null(name)).otherwise(name))[
        :, 0
    ]


def _text(table: pl.DataFrame, *names: str) -> pl.Series:
    column = find_column(table, *names)
    return texts(table, column) if column else pl.repeat(None, table.height, dtype=pl.String, eager=True)


def _numbers(table: pl.DataFrame, name: str, label: str) -> pl.Series:
    if column := find_column(table, name):
        return pl.Series(numbers(table, column, label), nan_to_null=True)
    return pl.repeat(None, table.height, dtype=pl.Float64, eager=True)
