"""The table of MR-link's estimates: a row for every exposure and outcome, corrected over the whole scan."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import polars as pl

from omicmr.loci.scan import status_note
from omicmr.methods.link.calibration import fit_curve, why_no_curve
from omicmr.methods.multiple_testing import benjamini_hochberg, bonferroni

_LEADING = ("exposure", "outcome", "status", "n_instruments", "n_tags", "beta", "se", "p", "fdr")


def estimate_table(
    exposures: pl.DataFrame, outcomes: list[str], unusable: Mapping[str, str], fits: pl.DataFrame, model: str
) -> tuple[pl.DataFrame, list[str], dict[str, Any]]:
    """The table, with the strongest evidence first, its notes and its details.

    Each outcome is a scan of its own, so that its results do not depend on which others are in the run.
    """
    parts, notes, curves = [], [], {}
    fits_of = fits.partition_by("outcome", as_dict=True)
    for outcome in outcomes:
        own = fits_of.get((outcome,), fits.clear()).rename({"status": "fit_status"}).drop("outcome")
        table = exposures.join(own, on="exposure", how="left", maintain_order="left").with_columns(
            outcome=pl.lit(outcome),
            status=pl.coalesce("status", "fit_status", pl.lit(unusable.get(outcome), pl.String)),
        )
        p = table["p"].to_numpy()
        added: dict[str, Any] = {}
        if model == "ridge":
            reason, added["p_raw"] = why_no_curve(p), p
            if reason is None:
                curve = fit_curve(p)
                p, curves[outcome] = curve.apply(p), curve._asdict()
            else:
                p = np.full(len(p), np.nan)
                notes.append(f"p is empty for {outcome}: {reason}. p_raw stands, and is conservative.")
        added |= {"p": p, "fdr": benjamini_hochberg(p), "p_bonferroni": bonferroni(p)}
        columns = [pl.Series(name, values, nan_to_null=True) for name, values in added.items()]
        parts.append(table.with_columns(*columns).drop("fit_status"))
    table = pl.concat(parts)
    corrections = [name for name in ("p_raw", "p_bonferroni") if name in table.columns]
    ordered = [*_LEADING, *corrections, *(name for name in fits.columns if name not in _LEADING)]
    table = table.select(*ordered, pl.exclude(*ordered, "trait"))
    table = table.sort("p", corrections[0], "exposure", "outcome", nulls_last=True)
    return (
        table,
        [*notes, *mark_notes(exposures), status_note(table["status"], "Estimates")],
        {"calibration": curves},
    )


def mark_notes(exposures: pl.DataFrame) -> list[str]:
    notes = []
    if in_mhc := exposures["mhc"].sum():
        notes.append(
            f"{in_mhc:,} exposures overlap the MHC, whose long-range LD weakens every method. See mhc."
        )
    if sharing := exposures["shares_instruments_with"].count():
        notes.append(
            f"{sharing:,} exposures share an instrument with a neighbour, and MR cannot tell such genes apart. "
            "See shares_instruments_with."
        )
    return notes
