"""`omicmr calibrate`."""

import numpy as np
import pandas as pd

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
    estimates = pd.DataFrame({"exposure": names.to_pandas(), "p_raw": p_raw})
    estimates[["p", "fdr", "p_bonferroni"]] = np.nan
    outcomes = None
    if column := find_column(table, "outcome"):
        written = pd.Series(texts(table, column).fill_null("").to_numpy())
        outcomes = written.groupby(written.str.casefold()).transform("first").to_numpy()
    curves, notes = {}, []
    for outcome in [""] if outcomes is None else dict.fromkeys(outcomes):
        own = np.full(len(p_raw), True) if outcomes is None else outcomes == outcome
        if a is None or b is None:
            reason = why_no_curve(p_raw[own])
            require(
                reason is None, f"{label}: {reason}. Give --a and --b from a larger scan of the same cohort."
            )
        curve = curves[outcome] = fit_curve(p_raw[own]) if a is None or b is None else Curve(a, b)
        p = curve.apply(p_raw[own])
        estimates.loc[own, ["p", "fdr", "p_bonferroni"]] = np.c_[p, benjamini_hochberg(p), bonferroni(p)]
        notes.append(f"Calibrated {outcome or 'all'} with a = {curve.a:.6g} and b = {curve.b:.6g}.")
    if outcomes is not None:
        estimates["outcome"] = outcomes
    # One curve, as nearly always, is given plainly.
    details = curve._asdict() if len(curves) == 1 else {name: one._asdict() for name, one in curves.items()}
    return Result({"estimates": estimates}, notes, details)
