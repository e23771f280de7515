"""What a run left out, counted by reason."""

from collections.abc import Mapping

import pandas as pd
import polars as pl

_EXAMPLES = 3
# Reasons that name their own partner or figure, and what they have in common.
_FAMILIES = {
    r"^in LD with .*": "in LD with a stronger variant",
    r"^(within [\d,]+ bp of) .*": "$1 a stronger variant",
    r"^correlates at .*": "correlates above 0.99 with another exposure, which stands for it",
    r": the least is .*": "",
}
_STATUSES = {
    "no_instruments": "no variant is strong enough to be an instrument",
    "too_few_instruments": "too few instruments for the method",
    "no_variants": "no usable variant in the region",
    "no_outcome_variants": "the outcome has none of the region's variants",
    "no_gene_position": "the gene is not in --genes",
    "several_gene_positions": "the gene has several positions",
    "outside_region": "outside --region",
    "ld_mismatch": "the statistics contradict the LD",
    "no_exposure_se": "the method needs the exposure's standard errors",
    "instruments_do_not_vary": "the instruments do not vary in the outcome cohort",
}


def losses(tables: Mapping[str, pd.DataFrame]) -> pd.DataFrame:
    """A row for each kind of thing and reason, with a count and examples."""
    rows = []
    if "dropped" in tables and len(dropped := tables["dropped"]):
        table = pl.from_pandas(dropped[["trait", "variant", "reason"]]).cast(pl.String)
        reason = pl.col("reason")
        for pattern, family in _FAMILIES.items():
            reason = reason.str.replace(pattern, family)
        kind = pl.when(pl.col("variant").is_null() & pl.col("trait").is_not_null()).then(pl.lit("Exposures"))
        name = pl.coalesce("variant", "trait")
        rows += _counted(table.select(what=kind.otherwise(pl.lit("Variants")), reason=reason, name=name))
    for what in ("estimates", "coloc", "exposures"):
        if what in tables and "status" in (results := tables[what]) and (results["status"] != "ok").any():
            failed = pl.from_pandas(results.loc[results["status"] != "ok", ["status", "exposure"]]).cast(
                pl.String
            )
            texts = {status: f"{text} ({status})" for status, text in _STATUSES.items()}
            reason = pl.col("status").replace_strict(
                texts, default=pl.col("status").str.replace_all("_", " ")
            )
            label = "Colocalisations" if what == "coloc" else what.capitalize()
            rows += _counted(failed.select(reason=reason, name="exposure").with_columns(what=pl.lit(label)))
    return pd.DataFrame(rows, columns=["What", "Why", "Count", "Such as"])


def _counted(table: pl.DataFrame) -> list[tuple[str, str, int, str]]:
    examples = pl.col("name").head(1000).drop_nulls().unique(maintain_order=True).head(_EXAMPLES)
    counts = (
        table.group_by("what", "reason")
        .agg(pl.len(), examples)
        .sort("what", -pl.col("len").cast(int), "reason")
    )
    return [(what, reason, number, ", ".join(names)) for what, reason, number, names in counts.rows()]
