"""The account of `bma`."""

from collections.abc import Callable, Iterator
from functools import cached_property, partial

import pandas as pd

from omicmr.report.charts.marks import Chart
from omicmr.report.findings.findings import MAX_PLOTTED, Account, Gallery, of_each
from omicmr.report.plots import bma
from omicmr.report.plots.select import rows_of
from omicmr.report.wording import FDR, count, joined, probability

# The probabilities from which a group is worth a sentence, and a leader is worth naming.
_LIKELY_GROUP, _MIN_NAMED = 0.8, 0.1


class ModelAveraging(Account):
    @cached_property
    def outcomes(self) -> list[str]:
        """From the one with the highest MIP."""
        return list(
            self.result.exposures.sort_values("mip", ascending=False, kind="stable")["outcome"].unique()
        )

    def title(self) -> str:
        return f"Which exposures cause {joined(self.outcomes, 3)}?"

    def findings(self) -> Iterator[str]:
        if len(self.outcomes) > 1:
            ranked = self.result.exposures
            passing = ranked.loc[ranked["fdr"] <= FDR, "outcome"].nunique()
            yield (
                f"An exposure is picked for {passing or 'none'} of the {len(self.outcomes):,} outcomes, "
                f"at a false discovery rate of {FDR:.0%}."
            )
        yield from of_each(self.outcomes, "outcomes", self._of_outcome)

    def _of_outcome(self, outcome: str) -> Iterator[str]:
        ranked, repeat, groups = (
            rows_of(table, outcome=outcome)
            for table in (self.result.exposures, self.result.exposures_unflagged, self.result.groups)
        )
        details = self.result.details[outcome]
        warning = "" if details["converged"] else " The sampler did not converge, so these figures are rough."
        flagged = details["flagged"]
        rests = len(repeat) and _picks(ranked) != _picks(repeat)
        without = f"Without {'them' if flagged[1:] else 'it'}, {_verdict(repeat)}" if len(repeat) else ""
        # A verdict that flagged variants decide must not stand alone.
        warning += f" But this rests on {count(len(flagged), 'flagged variant')}. {without}" if rests else ""
        yield f"Of {count(len(ranked), 'exposure')} for {outcome}, {_verdict(ranked)}{warning}"
        if flagged:
            same = " Leaving out what is flagged gives the same verdict." * bool(len(repeat) and not rests)
            yield f"The fit flags {joined(flagged)} as outlying or influential.{same}"
        passing = set(ranked.loc[ranked["fdr"] <= FDR, "group"])
        likely = groups[
            (groups["mip"] >= _LIKELY_GROUP) & ~groups["group"].isin(passing) & (groups["size"] > 1)
        ]
        for group, mip in zip(likely["group"][:3], likely["mip"], strict=False):
            members = joined(ranked.loc[ranked["group"] == group, "exposure"], 4)
            yield (
                f"{members} are correlated and share their evidence. The probability that at least one of them is "
                f"causal is {probability(mip)}{', with all variants' * bool(flagged)}."
            )

    def galleries(self) -> Iterator[Gallery]:
        for outcome in self.outcomes[:MAX_PLOTTED]:
            repeat = [partial(bma.mips, unflagged=True, top=10)] * bool(
                self.result.details[outcome]["flagged"]
            )
            plots: list[Callable[..., Chart]]
            plots = [bma.mips, bma.models, bma.diagnostics, *repeat, bma.sensitivity, bma.correlations]
            yield self.gallery(outcome, plots, outcome=outcome)

    def methods(self) -> Iterator[str]:
        settings, fits = self.settings, self.result.details.values()
        skipped = settings["skip"] or []

        def span(name: str) -> str:
            return " to ".join(
                f"{value:,}" for value in sorted({f(fit[name] for fit in fits) for f in (min, max)})
            )

        yield (
            f"{span('exposures')} exposures were ranked by Mendelian randomization with Bayesian model averaging "
            f"(MR-BMA; Zuber et al. 2020), using {span('variants')} variants"
            + (" and their correlations." if settings["ld"] is not None else " taken to be independent.")
        )
        if "prune" not in skipped:
            yield "Each exposure needed an instrument at p < 5e-8, and of those correlated above 0.99 one was kept."
        if (self.result.design["scale"] != 1).any() or any(fit["outcome_scale"] != 1 for fit in fits):
            yield "Traits in other units were put in standard deviations for the fit."
        own = ", except where an exposure had its own" * (settings["priors"] is not None)
        yield (
            f"The prior inclusion probability was {settings['prior_prob']:g} and the prior variance "
            f"{settings['prior_variance']:g}{own}."
        )
        searches = {
            "exact": "enumeration",
            "sampler": "Markov chain Monte Carlo",
            "shotgun": "shotgun stochastic search",
        }
        how = " or ".join(dict.fromkeys(searches[fit["search"]] for fit in fits))
        largest = max(fit["max_size"] for fit in fits)
        yield f"Models of {settings['min_size']} to {largest} exposures were averaged by {how}."
        yield "The false discovery rate is the posterior expected share of non-causal exposures among those picked."
        if settings["permutations"]:
            yield f"P-values came from {settings['permutations']:,} permutations of the outcome (Levin et al. 2021)."
        yield (
            "A variant was flagged if, in every model with a posterior above 0.02 (or else the best one), its q passed "
            "the Bonferroni threshold or its Cook's distance the median of the F distribution."
        )
        if any(fit["flagged"] and fit["unflagged"] for fit in fits):
            yield "The analysis was repeated without the flagged variants."
        if "sensitivity" in self.result.tables:
            yield "The prior probability and variance were each varied in a sensitivity analysis."
        yield from self.seed()


def _picks(ranked: pd.DataFrame) -> tuple[bool, set[str]]:
    """Whether any exposure passes, and those that do, or else the leader."""
    passing = set(ranked.loc[ranked["fdr"] <= FDR, "exposure"])
    return bool(passing), passing or set(ranked.loc[ranked["mip"] >= _MIN_NAMED, "exposure"][:1])


def _verdict(ranked: pd.DataFrame) -> str:
    passing = ranked[ranked["fdr"] <= FDR]
    shown = (passing if len(passing) else ranked[:3])[:6]
    names = [
        f"{name} (MIP {probability(mip)}, effect {mace:+#.2g})"
        for name, mip, mace in zip(shown["exposure"], shown["mip"], shown["mace"], strict=True)
    ]
    if len(passing):
        verb = "is" if len(passing) == 1 else "are"
        picked = joined(names, total=len(passing))
        return f"{len(passing):,} {verb} picked at a false discovery rate of {FDR:.0%}: {picked}."
    lead = f"The ranking is led by {joined(names)}."
    if (highest := ranked["mip"].iloc[0]) < _MIN_NAMED:
        lead = f"The highest MIP is {probability(highest)}."
    return f"none is picked at a false discovery rate of {FDR:.0%}. {lead}"
