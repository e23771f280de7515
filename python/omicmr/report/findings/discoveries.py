"""Sentences on many exposures' estimates, for `link`, `cis` and `mr`."""

from collections.abc import Iterator, Sequence, Sized

import numpy as np
import pandas as pd

from omicmr.report.findings.references import ESTIMATORS
from omicmr.report.plots.forests import intervals
from omicmr.report.plots.scans import Tests
from omicmr.report.plots.select import numbers
from omicmr.report.wording import FDR, count, figure, joined, p_value

CORRECTION = (
    "False discovery rates were computed over the exposures, for each outcome (Benjamini and Hochberg 1995)."
)
_NAMED = 5


def by_evidence(estimates: pd.DataFrame) -> list[str]:
    """The outcomes, from the one with the most discoveries, and then the least p."""
    p = numbers(estimates, "p_raw" if "p_raw" in estimates and estimates["p"].isna().all() else "p")
    figures = pd.DataFrame({"missed": -1 * (numbers(estimates, "fdr") <= FDR), "p": p}, index=estimates.index)
    by_outcome = figures.groupby(estimates["outcome"]).agg({"missed": "sum", "p": "min"})
    return by_outcome.sort_values(["missed", "p"], kind="stable").index.tolist()


def effect(row: pd.DataFrame, raw: bool = False) -> str:
    """Of the first row, as in "0.45 (95% interval 0.33 to 0.56, p = 4.0e-14)"."""
    (beta, low, high), p = (part[0] for part in intervals(row[:1])), numbers(row, "p_raw" if raw else "p")[0]
    parts = [] if np.isnan(low) or "p_raw" in row else [f"95% interval {figure(low)} to {figure(high)}"]
    parts += [] if np.isnan(p) else [p_value(p, "raw p" if raw else "p")]
    return figure(beta) + (f" ({', '.join(parts)})" if parts else "")


def discoveries(tests: Tests, subject: str) -> str:
    """`subject` follows "tested", as in " for chd"."""
    if not len(tests.p):
        return f"No exposure could be tested{subject}."
    tested, names = f"Of {count(len(tests.p), 'exposure')} tested{subject}", tests.table["exposure"]
    size = f", with an estimated effect of {effect(tests.table, tests.raw)}" if "beta" in tests.table else ""
    strongest = f"The strongest evidence is for {names.iloc[0]}{size}."
    if len(tests.p) == 1 and size:
        verdict = "" if tests.raw or tests.found else " That is no clear evidence of an effect."
        return f"{names.iloc[0]} alone was tested{subject}{size}.{verdict}"
    if tests.raw:
        return f"{tested}, none has a calibrated p-value, so nothing is picked. {strongest}"
    if not tests.found:
        return f"{tested}, none passes a false discovery rate of {FDR:.0%}. {strongest}"
    passing = (
        f"{tests.found:,} {'passes' if tests.found == 1 else 'pass'} a false discovery rate of {FDR:.0%}"
    )
    return f"{tested}, {passing}: {joined(names[: min(tests.found, _NAMED)], total=tests.found)}. {strongest}"


def over_outcomes(estimates: pd.DataFrame, outcomes: Sized, method: str = "") -> Iterator[str]:
    """The headline, if there are several outcomes."""
    if len(outcomes) > 1:
        found = estimates.loc[numbers(estimates, "fdr") <= FDR, "outcome"]
        rate = f"a false discovery rate of {FDR:.0%}{method}, set within each outcome"
        if estimates["p"].isna().all():
            yield f"No exposure has a p-value for any of the {len(outcomes):,} outcomes."
        elif found.empty:
            yield f"No exposure passes {rate}, for any of the {len(outcomes):,} outcomes."
        else:
            spread = f"{found.nunique():,} of the {len(outcomes):,} outcomes"
            yield f"At {rate}, the run has {count(len(found), 'finding')}, for {spread}."


def estimated_by(methods: Sequence[str]) -> str:
    *rest, last = (ESTIMATORS[name] for name in methods)
    return f"Causal effects were estimated by {''.join(f'{name}, ' for name in rest)}{'and ' * bool(rest)}{last}."
