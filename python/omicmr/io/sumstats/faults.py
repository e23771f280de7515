"""Why a row cannot be used."""

from collections.abc import Iterator, Mapping

import numpy as np
import polars as pl

from omicmr.base.types import Bools
from omicmr.io.sumstats.effects import Effects
from omicmr.io.sumstats.long_table import UNITS

_NOT_HARMONISED = (9, 14, 15, 16, 17, 18, 19)
# PLINK 2 gives usable results with this code.
_HARMLESS_ERROR = "UNFINISHED"


def row_faults(
    text: Mapping[str, pl.Series], effects: Effects, has_effects: bool, has_alleles: bool
) -> dict[str, Bools]:
    """The rows that have each fault which any has. A row's reason is the first of its faults."""
    faults = {}
    for reason, rows in _faults(text, effects, has_effects, has_alleles):
        if rows is not None and rows.any():
            faults[reason] = rows.fill_null(False).to_numpy() if isinstance(rows, pl.Series) else rows
    return faults


def _faults(
    text: Mapping[str, pl.Series], effects: Effects, has_effects: bool, has_alleles: bool
) -> Iterator[tuple[str, Bools | pl.Series | None]]:
    def missing(role: str) -> pl.Series | None:
        return text[role].is_null() if text[role].has_nulls() else None

    if "hm_code" in effects.values:
        yield "not harmonised by the GWAS Catalog", np.isin(effects["hm_code"], _NOT_HARMONISED)
    yield "no additive test (TEST is not ADD)", text.get("not_additive")
    yield "multi-allelic site whose effects are not against REF", text.get("baseline_unknown")
    yield "excluded by the provider", text.get("excluded")
    if "error" in text:
        yield "the association test failed", text["error"] != _HARMLESS_ERROR
    if "low_confidence" in text:
        yield "marked low-confidence", text["low_confidence"].str.contains("(?i)^(t|1)")
    if "keep" in text:
        yield "rejected by TwoSampleMR", text["keep"].str.contains("(?i)^(f|0)")
    yield "no variant id or position", missing("variant")
    yield "no trait name", missing("trait")
    beta, se, neg_log10_p = effects["beta"], effects["se"], effects["neg_log10_p"]
    yield "p-value is not between 0 and 1", neg_log10_p < 0
    if not has_effects:
        yield "missing p-value", np.isnan(neg_log10_p)
    elif not (np.isfinite(beta).all() and se.min() > 0 and se.max() < np.inf):
        yield (
            "negative odds or hazard ratio",
            ~np.isfinite(beta) & (np.fmin(effects["odds_ratio"], effects["hazard_ratio"]) < 0),
        )
        yield "missing effect size", np.isnan(beta)
        yield "effect size is not finite", np.isinf(beta)
        # Among stated standard errors, a few rows without one are failed tests and not the strongest.
        from_p = effects.took("se", "neg_log10_p")
        from_p = from_p & (from_p.mean() > 0.01)
        yield "p-value is 0 and there is no standard error", from_p & (neg_log10_p == np.inf)
        yield (
            "effect is 0 or p-value is 1, and there is no standard error",
            from_p & ((beta == 0) | (neg_log10_p == 0)),
        )
        yield "missing standard error", np.isnan(se)
        yield "infinite standard error", np.isinf(se)
        yield "zero standard error", se == 0
        yield "negative standard error", se < 0
    yield "missing effect allele", missing("effect_allele") if has_alleles else None
    yield "position is not a whole number below 2^32", text.get("bad_position")
    yield "both alleles are the same", text["effect_allele"] == text["other_allele"]
    yield "frequency is not between 0 and 1", (effects["eaf"] < 0) | (effects["eaf"] > 1)
    yield "sample size is not a positive number", (effects["n"] <= 0) | (effects["n"] == np.inf)
    yield "unit is neither allele nor genotype_sd", (text["unit"] != UNITS[0]) & (text["unit"] != UNITS[1])
