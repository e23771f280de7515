"""The accounts of `evaluate` and `demo`."""

import math
from collections.abc import Iterator, Mapping
from functools import partial
from typing import ClassVar

import numpy as np
import pandas as pd

from omicmr.report.findings.findings import Account, Gallery, of_each
from omicmr.report.plots import simulations
from omicmr.report.plots.forests import Z_95
from omicmr.report.plots.select import rows_of
from omicmr.report.wording import FDR, count, joined, method_name

_LEVEL = 0.05
_METHODS_TOGETHER = 6


def _levels(values: "pd.Series[float]") -> str:
    return joined((f"{value:g}" for value in sorted(values.unique())), 20)


def _compared(summary: pd.DataFrame) -> str:
    return f"The methods compared were {joined(map(method_name, summary['method'].unique()), 20)}."


class BmaStudy(Account):
    def title(self) -> str:
        return "How well do the methods find causal exposures?"

    def findings(self) -> Iterator[str]:
        scored = self.result.summary.dropna(subset=["auc", "mse"])
        if scored.empty:
            yield "No method gave an estimate."
            return
        scenarios = scored.groupby(["panel", "setting", "r2"])
        for best, claim in (
            (scenarios["auc"].idxmax(), "highest mean AUC"),
            (scenarios["mse"].idxmin(), "lowest mean squared error"),
        ):
            wins = scored.loc[best, "method"].value_counts()
            each = joined(f"{method_name(str(name))} in {number}" for name, number in wins.items())
            yield f"Of {count(len(best), 'scenario')}, the {claim} is that of {each}."
        yield "A lead within two Monte Carlo errors may be chance. The summary table gives those errors."

    def galleries(self) -> Iterator[Gallery]:
        for panel in self.result.summary["panel"].unique():
            yield self.gallery(f"Panel {panel}", [simulations.roc, simulations.mse], panel=panel)

    def methods(self) -> Iterator[str]:
        summary = self.result.summary
        source = "synthetic" if self.settings["matrix"] is None else "the given or synthetic"
        yield f"Outcomes were simulated by the design of Zuber et al. 2020, on {source} genetic effects on exposures."
        settings = {
            "A": "A had four causal effects of 0.3",
            "B": "B had four causal effects of 0.3 and four of -0.3",
        }
        yield f"Setting {', and setting '.join(settings[name] for name in summary['setting'].unique())}."
        yield f"The exposures explained {_levels(summary['r2'])} of the outcome's variance."
        yield f"Each scenario had {summary['replicates'].max():,} replicates. {_compared(summary)}"
        yield from self.seed()


class LinkStudy(Account):
    def title(self) -> str:
        return "Do the methods hold their error rates, and with what power?"

    def findings(self) -> Iterator[str]:
        null = self.result.pooled.query("b_e == 0").dropna(subset=f"rate_{_LEVEL}")
        if null.empty:
            yield "No method gave p-values."
            return
        over = null[f"rate_{_LEVEL}"] - Z_95 * null[f"rate_{_LEVEL}_se"] > _LEVEL
        inflated = [
            f"with {simulations.pleiotropy_name(own['pleiotropy'].iloc[0], own['b_u'].iloc[0])}, "
            f"for {joined(map(method_name, own['method'].unique()))}"
            for _, own in null[over].groupby(["pleiotropy", "b_u"])
        ]
        excess = f"At p < {_LEVEL}, the false-positive rate is too high by more than Monte Carlo error"
        yield f"{excess} {'; and '.join(inflated) or 'for none of the methods that gave p-values'}."
        scenarios = [own for _, own in self.result.pooled.groupby(["variation", "b_u", "pleiotropy"])]
        yield from filter(None, of_each(scenarios, "scenarios", self._of_scenario))
        yield "These rates are averaged over the numbers of causal variants."

    def _of_scenario(self, own: pd.DataFrame) -> Iterator[str]:
        lead = own.iloc[0]
        where = f"With {simulations.pleiotropy_name(lead['pleiotropy'], lead['b_u'])} ({lead['variation']} design)"
        for b_e, part in own.dropna(subset=f"rate_{_LEVEL}").groupby("b_e"):
            rates = zip(part["method"], part[f"rate_{_LEVEL}"], strict=True)
            each = joined((f"{rate:.3f} for {method_name(method)}" for method, rate in rates), 20)
            yield (
                f"Power at an effect of {part['b_e'].iloc[0]:g} is {each}."
                if b_e
                else f"{where}, the false-positive rate is {each}."
            )

    def galleries(self) -> Iterator[Gallery]:
        plots = simulations.error_rates, simulations.power, partial(simulations.power, matched=True)
        methods = simulations.link_methods(self.result)
        parts = np.array_split(np.array(methods), math.ceil(len(methods) / _METHODS_TOGETHER))
        for variation in self.result.summary["variation"].unique():
            for part in parts:
                subject = f"The {variation} design: {joined(map(method_name, part))}"
                yield self.gallery(subject, plots, variation=variation, methods=part.tolist())

    def methods(self) -> Iterator[str]:
        summary = self.result.summary
        genotypes = "simulated" if self.settings["genotypes"] is None else "the given"
        yield (
            "An exposure, an unobserved exposure and an outcome were simulated by the design of van der Graaf et al. "
            f"2020, on {genotypes} genotypes, in these variations: {joined(summary['variation'].unique(), 20)}."
        )
        yield f"The numbers of causal variants were {_levels(summary['causal_variants'])}."
        yield f"The exposure's effects were {_levels(summary['b_e'])}."
        yield f"Those of the unobserved one were {_levels(summary['b_u'])}."
        if summary["method"].isin(["abf", "cond", "mask"]).any():
            yield f"For colocalisation, pp4 > 0.9 stood for p < {_LEVEL}."
        yield f"Each scenario had {summary['replicates'].max():,} replicates. {_compared(summary)}"
        yield from self.seed()


class Demonstration(Account):
    links: ClassVar[Mapping[str, str]] = {
        "bma/report.html": "The full report of the metabolites (bma)",
        "link/report.html": "The full report of the genes (link)",
    }

    def title(self) -> str:
        return "Two analyses of simulated data, beside the truth"

    def findings(self) -> Iterator[str]:
        table, found = self.result.comparison, []
        for method, name, noun in (("bma", "MR-BMA", "metabolites"), ("link", "MR-link", "genes")):
            own = rows_of(table, method=method)
            causal, picked = own["true_effect"] != 0, own["fdr"] <= FDR
            wrong = int((picked & ~causal).sum())
            others = count(wrong, "other") if wrong else "no others"
            found.append(
                f"{name} picks {(picked & causal).sum()} of the {causal.sum()} causal {noun} and {others}"
            )
        yield f"At a false discovery rate of {FDR:.0%}, {found[0]}. {found[1]}."

    def galleries(self) -> Iterator[Gallery]:
        yield self.gallery("", [simulations.truth])

    def methods(self) -> Iterator[str]:
        yield "A simulated panel of correlated metabolites was analysed by MR-BMA (Zuber et al. 2020)."
        yield "Simulated genes and a cohort were analysed by a sparse form of MR-link (van der Graaf et al. 2020)."
        yield from self.seed()
