"""`omicmr calibrate`."""

import numpy as np
import polars as pl

from omicmr.base.errors import require
from omicmr.base.types import FilePath, Table
from omicmr.commands.command import command
from omicmr.io.tables import find_column, label_of, numbers, read_table, require_column, require_ids, texts
from omicmr.methods.link.calibration import Curve, fit_curve, why_no_curve
from omicmr.methods.multiple_testing import benjamini_hochberg, bonferroni
from omicmr.result import Result


@command
def calibrate(
    file: Table,
    *,
    a: float | None = None,
    b: float | None = None,
    threads: int = 0,
    report: bool = True,
    out: FilePath | None = None,
) -> Result:
    """Calibrate the raw p-values of the MR-link ridge with a beta distribution.

    The distribution is fitted to the p-values themselves, most of which must be null, unless it is given.

    Args:
        file: A table with exposure and p_raw, such as `link` writes, or MR-link's own file of raw p-values.
        a: The distribution's first shape, from an earlier fit. It needs --b.
        b: Its second shape.
    """
    require((a is None) == (b is None), "Give both --a and --b, or neither to have them fitted.")
    require(all(0 < shape < np.inf for shape in (a, b) if shape is not None), "--a and --b must be above 0.")
    table, label = read_table(file, "p-value"), label_of(file, "p-value")
    p_raw = numbers(
        table, require_column(table, label, "p_raw", "uncalibrated_p_value", "p", "p_value"), label
    )
    names = texts(table, require_ids(table, label, "exposure", "exposure_name", "gene", "ensembl_name"))
    wrong = np.flatnonzero((p_raw < 0) | (p_raw > 1))
    require(not len(wrong), f"{label} has p-values outside 0 to 1, first for {names[wrong[:1]].to_list()}.")
    column = find_column(table, "outcome")
    written = texts(table, column).fill_null("") if column else pl.repeat("", len(p_raw), eager=True)
    # Spellings of an outcome that differ only in case are one outcome.
    outcomes = written.to_frame("o").select(pl.first("o").over(pl.col("o").str.to_lowercase())).to_series()
    p, curves, notes = np.full(len(p_raw), np.nan), {}, []
    for outcome in outcomes.unique(maintain_order=True):
        own = (outcomes == outcome).to_numpy()
        if a is None or b is None:
            reason = why_no_curve(p_raw[own])
            require(
                reason is None, f"{label}: {reason}. Give --a and --b from a larger scan of the same cohort."
            )
        curve = curves[outcome] = fit_curve(p_raw[own]) if a is None or b is None else Curve(a, b)
        p[own] = curve.apply(p_raw[own])
        notes.append(f"Calibrated {outcome or 'all'} with a = {curve.a:.6g} and b = {curve.b:.6g}.")
    figures = {"p_raw": p_raw, "p": p, "fdr": benjamini_hochberg(p), "p_bonferroni": bonferroni(p)}
    estimates = pl.DataFrame({"exposure": names, **figures} | ({"outcome": outcomes} if column else {}))
    # One curve, as nearly always, is given plainly.
    details = curve._asdict() if len(curves) == 1 else {name: one._asdict() for name, one in curves.items()}
    return Result({"estimates": estimates}, notes, details)
