"""The accounts of `coloc` and `finemap`."""

from collections.abc import Iterator
from functools import cached_property

import pandas as pd

from omicmr.report.findings.findings import MAX_PLOTTED, Account, Gallery, of_each
from omicmr.report.plots import loci
from omicmr.report.plots.select import rows_of
from omicmr.report.wording import SHARED, count, joined, method_name, probability

_SURE = 0.95
_VERDICTS = {
    "pp0": "neither trait has a causal variant here",
    "pp1": "only the exposure has a causal variant here",
    "pp2": "only the outcome has a causal variant here",
    "pp3": "the traits have distinct causal variants",
    "pp4": "the traits share a causal variant",
}


class Colocalisation(Account):
    @cached_property
    def best(self) -> pd.DataFrame:
        """For each method and pair of traits, the pair of signals likeliest to be shared."""
        return self.result.coloc.dropna(subset="pp4").drop_duplicates(["method", "exposure", "outcome"])

    def title(self) -> str:
        return (
            f"Which exposures share a causal variant with {joined(self.result.coloc['outcome'].unique(), 3)}?"
        )

    def findings(self) -> Iterator[str]:
        if self.best.empty:
            yield "No pair of traits could be tested."
        for method, own in self.best.groupby("method", sort=False):
            by, lead = f"By {method_name(str(method))}", own.iloc[0]
            shared = own[own["pp4"] >= SHARED]
            if len(own) == 1:
                verdict = max(_VERDICTS, key=lambda column: float(lead[column]))
                variant = f" The likeliest is {lead['best_variant']}." * (verdict == "pp4")
                yield (
                    f"{by}, the likeliest account of {lead['exposure']} and {lead['outcome']} is that "
                    f"{_VERDICTS[verdict]} ({verdict} {probability(lead[verdict])}).{variant}"
                )
                continue
            names = (f"{x} with {y}" for x, y in shared[["exposure", "outcome"]][:5].to_numpy())
            yield (
                f"{by}, a shared causal variant is likely (pp4 of {SHARED} or more) in {len(shared) or 'none'} of "
                f"{len(own):,} pairs of traits{': ' * bool(len(shared))}{joined(names, total=len(shared))}. "
                f"Distinct variants are that likely in {(own['pp3'] >= SHARED).sum() or 'none'}."
            )

    def galleries(self) -> Iterator[Gallery]:
        for outcome in self.best["outcome"].unique()[:MAX_PLOTTED]:
            own = rows_of(self.best, outcome=outcome)
            charts = [loci.coloc(self.result, outcome, method) for method in own["method"].unique()]
            for exposure in own["exposure"].unique()[:2]:
                charts += self.gallery("", [loci.locus], exposure=exposure, outcome=outcome).charts
            yield Gallery(outcome, charts)

    def methods(self) -> Iterator[str]:
        yield from self.model()
        yield from self.region()

    def model(self) -> Iterator[str]:
        settings, used = self.settings, set(self.result.coloc["method"].unique())
        yield (
            "Colocalisation was assessed by approximate Bayes factors (Giambartolomei et al. 2014), with priors "
            f"p1 = {settings['p1']:g}, p2 = {settings['p2']:g} and p12 = {settings['p12']:g}."
        )
        if several := [how for name, how in (("cond", "conditioning"), ("mask", "masking")) if name in used]:
            yield f"Several signals in a region were allowed for by {' and by '.join(several)} (Wallace 2020)."
        else:
            yield "Each trait was taken to have at most one causal variant in a region."
        if binary := settings["binary"]:
            yield f"The effects on {joined([binary] if isinstance(binary, str) else binary)} were log odds ratios."


class FineMapping(Account):
    @cached_property
    def mapped(self) -> list[str]:
        """The traits, from those with the most credible sets."""
        traits = self.result.exposures
        done = rows_of(traits, status="ok")
        return done.sort_values("n_credible_sets", ascending=False, kind="stable")["exposure"].tolist()

    def title(self) -> str:
        traits = self.result.exposures["exposure"]
        return f"The causal variants of {joined(traits) if len(traits) < 4 else count(len(traits), 'trait')}"

    def findings(self) -> Iterator[str]:
        sets = self.result.credible_sets
        if not self.mapped:
            yield "No trait could be fine-mapped."
        elif len(self.mapped) > 1:
            yield (
                f"Of {len(self.mapped):,} traits, {sets['exposure'].nunique():,} have a credible set. "
                f"Of the {count(len(sets), 'set')}, {(sets['lead_pip'] >= _SURE).sum():,} narrowed to one variant "
                f"with a probability of {_SURE} or more."
            )
        yield from of_each(self.mapped, "traits", self._of_trait)

    def _of_trait(self, trait: str) -> Iterator[str]:
        sets = self.result.credible_sets
        own = sets.loc[sets["exposure"] == trait, ["lead_variant", "lead_pip", "size"]].to_numpy()
        leads = joined(
            f"{name} (probability {probability(pip)}, {count(size, 'variant')})" for name, pip, size in own
        )
        yield (
            f"{trait} has {count(len(own), 'credible set')}, led by {leads}."
            if leads
            else f"{trait} has no credible set."
        )

    def galleries(self) -> Iterator[Gallery]:
        listed = set(self.result.variants["exposure"].unique())
        for trait in [trait for trait in self.mapped if trait in listed][:MAX_PLOTTED]:
            yield self.gallery(trait, [loci.pips], exposure=trait)

    def methods(self) -> Iterator[str]:
        settings = self.settings
        ld = "a reference panel" if settings["ld"] is None else "the matrix given"
        yield (
            f"Each trait was fine-mapped from its z-scores and LD from {ld}, by Bayesian averaging over configurations "
            f"of up to {count(settings['max_causal'], 'causal variant')}."
        )
        prior = (
            "the region's largest, or at least 5"
            if settings["prior_z"] is None
            else f"{settings['prior_z']:g}"
        )
        yield f"The prior standard deviation of a causal variant's z-score was {prior}."
        yield f"Credible sets have a coverage of {settings['coverage']:g}."
        yield from self.region()
        yield from self.seed()
