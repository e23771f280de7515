"""The account of `mr`."""

from collections.abc import Iterator
from functools import cached_property

import numpy as np
import pandas as pd

from omicmr.report.findings.discoveries import (
    CORRECTION,
    by_evidence,
    discoveries,
    effect,
    estimated_by,
    over_outcomes,
)
from omicmr.report.findings.findings import MAX_PLOTTED, Account, Gallery, of_each
from omicmr.report.plots import classical, scans
from omicmr.report.plots.select import first, numbers, rows_like, rows_of
from omicmr.report.wording import count, figure, joined, method_name, p_value

_LEVEL = 0.05


class Classical(Account):
    @cached_property
    def used(self) -> list[str]:
        return list(self.result.estimates["method"].unique())

    @cached_property
    def exposures(self) -> list[str]:
        return list(self.result.estimates["exposure"].unique())

    @cached_property
    def leading(self) -> pd.DataFrame:
        """The estimates of the method that speaks for the run."""
        fits = self.result.estimates
        tested = set(fits.loc[fits["p"].notna(), "method"])
        order = [name for name in (*classical.UNIVARIABLE, *self.used) if name in tested]
        return fits[fits["method"] == (order or self.used)[0]]

    @cached_property
    def outcomes(self) -> list[str]:
        return by_evidence(self.leading)

    @cached_property
    def pairs(self) -> pd.DataFrame:
        return classical.univariable_fits(self.result).drop_duplicates(["exposure", "outcome"])

    def title(self) -> str:
        exposures = (
            joined(self.exposures) if len(self.exposures) < 4 else count(len(self.exposures), "exposure")
        )
        return f"The effect of {exposures} on {joined(self.outcomes, 3)}"

    def findings(self) -> Iterator[str]:
        fits = self.result.estimates
        if fits["beta"].isna().all():
            yield "No method could give an estimate."
        elif len(self.exposures) == len(self.outcomes) == len(self.pairs) == 1:
            yield from self._of_pair(self.pairs)
        else:
            yield from over_outcomes(
                self.leading, self.outcomes, f" by {method_name(first(self.leading, 'method'))}"
            )
            yield from of_each(self.outcomes, "outcomes", self._of_outcome)
            if len(self.pairs):
                yield " ".join(self._of_pair(self.pairs))

    def _of_outcome(self, outcome: str) -> Iterator[str]:
        fits = self.result.estimates
        for method in dict.fromkeys(
            [first(self.leading, "method"), "mv_ivw", "lars", "lasso", "elastic_net"]
        ):
            if method not in self.used:
                continue
            own = rows_of(fits, outcome=outcome, method=method)
            if own["p"].isna().all() and own["beta"].notna().any():
                kept = own[own["beta"] != 0].sort_values("beta", key=abs, ascending=False)["exposure"]
                yield f"For {outcome}, {method_name(method)} keeps {joined(kept) or 'no exposure'}."
            else:
                yield discoveries(scans.Tests.of(own), f" for {outcome} by {method_name(method)}")

    def _of_pair(self, lead: pd.DataFrame) -> Iterator[str]:
        """Of the pair in the first row."""
        fits, checks, presso = (
            rows_like(table, lead, "exposure", "outcome")
            for table in (
                self.result.estimates,
                self.result.diagnostics,
                self.result.tables.get("presso", lead[:0]),
            )
        )
        exposure, outcome, method = (first(lead, column) for column in ("exposure", "outcome", "method"))
        instruments = int(lead["n_instruments"].iloc[0])
        yield (
            f"By {method_name(method)} with {count(instruments, 'instrument')}, the estimated effect on {outcome} of "
            f"one unit more of {exposure} is {effect(lead)}."
            + " That is no clear evidence of an effect."
            * bool(lead["p"].iloc[0] >= _LEVEL)
        )
        others = fits[
            fits["method"].isin(classical.UNIVARIABLE) & (fits["method"] != method) & fits["beta"].notna()
        ]
        if len(others):
            agree = (np.sign(numbers(others, "beta")) == np.sign(lead["beta"].iloc[0])).all()
            rows = zip(others["method"], others["beta"], others["p"], strict=True)
            each = joined(f"{method_name(name)} {figure(beta)} ({p_value(p)})" for name, beta, p in rows)
            yield f"The other methods {'agree' if agree else 'do not all agree'} in sign: {each}."
        if instruments == 1:
            yield "With one instrument, pleiotropy cannot be tested."
        if pleiotropy := " ".join(_pleiotropy(fits, presso)):
            yield pleiotropy
        if not np.isnan(strength := numbers(checks, "mean_f")[0]):
            reverse = "steiger_direction" in checks and first(checks, "steiger_direction") == "reverse"
            yield f"The mean F statistic is {figure(strength)}." + reverse * (
                " The instruments explain more of the outcome than of the exposure, so the effect may be reversed."
            )

    def galleries(self) -> Iterator[Gallery]:
        if len(self.exposures) > 1:
            for outcome in self.outcomes[:MAX_PLOTTED]:
                yield self.gallery(f"All exposures on {outcome}", [scans.estimates], outcome=outcome)
        plots = classical.scatter, classical.funnel, classical.forest, classical.leave_one_out
        for exposure, outcome in self.pairs[["exposure", "outcome"]][:MAX_PLOTTED].to_numpy():
            yield self.gallery(f"{exposure} on {outcome}", plots, exposure=exposure, outcome=outcome)

    def methods(self) -> Iterator[str]:
        fits = self.result.estimates
        ran = set(fits.loc[fits["beta"].notna(), "method"])
        yield (
            estimated_by([name for name in self.used if name in ran])
            if ran
            else "No method could be applied."
        )
        if threshold := self.settings["instrument_p"]:
            yield f"Univariable methods used each exposure's variants with p < {threshold:g}."
        else:
            yield from (note for note in self.result.notes if note.startswith("Univariable methods"))
        correlated = self.settings["ld"] is not None
        yield (
            "The variants' correlations were allowed for."
            if correlated
            else "Variants were taken to be independent."
        )
        if fits["q_p"].notna().any():
            yield "Heterogeneity was tested by Cochran's Q."
        if len(self.exposures) > 1:
            yield CORRECTION
        yield from self.seed()


def _pleiotropy(fits: pd.DataFrame, presso: pd.DataFrame) -> Iterator[str]:
    for p in fits.loc[fits["method"] == "ivw", "q_p"].dropna():
        verdict = "disagree by more than chance" if p < _LEVEL else "show no clear heterogeneity"
        yield f"The instruments {verdict} (Cochran's Q, {p_value(p)})."
    for p in fits.loc[fits["method"] == "egger", "intercept_p"].dropna():
        verdict = "points to" if p < _LEVEL else "gives no clear sign of"
        yield f"The MR-Egger intercept {verdict} directional pleiotropy ({p_value(p)})."
    if len(presso):
        outliers = int(presso["n_outliers"].iloc[0])
        yield f"MR-PRESSO finds {count(outliers, 'outlier') if outliers else 'no outlier'}."
