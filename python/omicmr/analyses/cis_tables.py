"""The tables of `cis` and `coloc`: a row for every exposure, outcome and method, corrected over the scan."""

from collections.abc import Sequence

import polars as pl

from omicmr.analyses.cis import SCHEMAS
from omicmr.base.errors import require
from omicmr.loci.prepare import LD_MISMATCH
from omicmr.loci.scan import Scanned
from omicmr.methods.multiple_testing import benjamini_hochberg

_KEYS = ["exposure", "outcome", "method"]
_FIGURES = ["status", "beta", "se", "p", "fdr", "n_instruments", "n_variants"]


def found(scanned: Scanned, name: str) -> pl.DataFrame:
    return scanned.tables.get(name, pl.DataFrame(schema=SCHEMAS[name]))


def pair_statuses(scanned: Scanned) -> pl.DataFrame:
    """Every exposure and outcome, with the status that it has if no method took it."""
    skipped = found(scanned, "skipped")
    whole = skipped.filter(pl.col("outcome").is_null()).select("exposure", of_exposure="status")
    pairs = (
        scanned.exposures.select("exposure", unread="status")
        .join(pl.DataFrame({"outcome": scanned.outcomes}), how="cross")
        .join(whole, on="exposure", how="left")
        .join(skipped, on=["exposure", "outcome"], how="left")
    )
    status = pl.coalesce("unread", "of_exposure", "status", pl.lit("no_outcome_variants"))
    pairs = pairs.select("exposure", "outcome", skipped=status)
    if (pairs["skipped"] == LD_MISMATCH).any():
        analysed = found(scanned, "fits").height + found(scanned, "coloc").height
        require(analysed, scanned.tables["checks"]["complaint"].drop_nulls().sort()[0])
    return pairs


def estimate_table(
    pairs: pl.DataFrame, fits: pl.DataFrame, methods: Sequence[str], exposures: pl.DataFrame
) -> pl.DataFrame:
    """By method, with the strongest evidence first. Each outcome and method is a scan of its own."""
    scans = [
        part.with_columns(fdr=pl.Series(benjamini_hochberg(part["p"].to_numpy()), nan_to_null=True))
        for part in fits.partition_by("outcome", "method")
    ]
    table = _complete(pairs, pl.concat([fits.clear().with_columns(fdr=pl.col("p")), *scans]), methods)
    table = table.join(exposures.drop("trait", "status"), on="exposure", how="left")
    table = table.sort("order", "p", "exposure", "outcome", nulls_last=True)
    return table.select(*_KEYS, *_FIGURES, pl.exclude(*_KEYS, *_FIGURES, "order"))


def coloc_table(pairs: pl.DataFrame, results: pl.DataFrame, methods: Sequence[str]) -> pl.DataFrame:
    """By method, with the likeliest colocalisation first."""
    order = "order", -pl.col("pp4"), "exposure", "outcome", "exposure_hit", "outcome_hit"
    return _complete(pairs, results, methods).sort(order, nulls_last=True).drop("order")


def _complete(pairs: pl.DataFrame, results: pl.DataFrame, methods: Sequence[str]) -> pl.DataFrame:
    listed = pl.DataFrame({"method": methods}, {"method": pl.String}).with_row_index("order")
    table = pairs.join(listed, how="cross").join(results, on=_KEYS, how="left")
    return table.with_columns(status=pl.coalesce("status", "skipped")).drop("skipped")
