"""The findings of `coloc` and `finemap`."""

from collections.abc import Iterator
from functools import cached_property

import polars as pl

from omicmr.report.findings.base import MAX_PLOTTED, Findings, Gallery, of_each
from omicmr.report.findings.sentences import methods_that_ran
from omicmr.report.plots import loci, locus
from omicmr.report.wording import SHARED, count, joined, method_name, probability

_SURE = 0.95
_HYPOTHESES = {
    "pp0": "neither trait has a causal variant here",
    "pp1": "only the exposure has a causal variant here",
    "pp2": "only the outcome has a causal variant here",
    "pp3": "the traits have distinct causal variants",
    "pp4": "the traits share a causal variant",
}
_SEVERAL_SIGNALS = {
    "cond": "conditioning (Wallace 2020)",
    "mask": "masking (Wallace 2020)",
    "susie": "SuSiE (Wang et al. 2020; Wallace 2021)",
}


class ColocFindings(Findings):
    @cached_property
    def best(self) -> pl.DataFrame:
        """For each method and pair of traits, the pair of signals likeliest to be shared."""
        pair = ["method", "exposure", "outcome"]
        tested = self.run.scan("coloc").select(*pair, *_HYPOTHESES, "best_variant").drop_nulls("pp4")
        tested = tested.sort("pp4", descending=True, maintain_order=True)
        return tested.unique(pair, keep="first", maintain_order=True).collect()

    def title(self) -> str:
        return (
            f"Which exposures share a causal variant with {joined(self.run.distinct('coloc', 'outcome'), 3)}?"
        )

    def paragraphs(self) -> Iterator[str]:
        if self.best.is_empty():
            yield "No pair of traits could be tested."
        for method in self.run.distinct("coloc", "method"):
            own, by = self.best.filter(method=method), f"By {method_name(method)}"
            shared = own.filter(pl.col("pp4") >= SHARED)
            if len(own) == 1:
                lead = own.row(0, named=True)
                likeliest = max(_HYPOTHESES, key=lambda column: float(lead[column]))
                yield (
                    f"{by}, the likeliest account of {lead['exposure']} and {lead['outcome']} is that "
                    f"{_HYPOTHESES[likeliest]} ({likeliest} {probability(lead[likeliest])})."
                ) + f" The likeliest is {lead['best_variant']}." * (likeliest == "pp4")
            elif len(own):
                names = (f"{x} with {y}" for x, y in shared.select("exposure", "outcome").head(5).rows())
                yield (
                    f"{by}, a shared causal variant is likely (pp4 of {SHARED} or more) in {len(shared) or 'none'} "
                    f"of {len(own):,} pairs of traits{': ' * bool(len(shared))}{joined(names, total=len(shared))}. "
                    f"Distinct variants are that likely in {(own['pp3'] >= SHARED).sum() or 'none'}."
                )

    def galleries(self) -> Iterator[Gallery]:
        for outcome in self.best["outcome"].unique(maintain_order=True).head(MAX_PLOTTED):
            own, plots = self.best.filter(outcome=outcome), []
            for method in own["method"].unique(maintain_order=True):
                plots += self.plots(loci.coloc, outcome=outcome, method=method)
            for exposure in own["exposure"].unique(maintain_order=True).head(2):
                plots += self.plots(locus.locus, exposure=exposure, outcome=outcome)
            yield Gallery(outcome, plots)

    def methods(self) -> Iterator[str]:
        yield from self.model()
        yield from self.ld()
        yield from self.region()

    def model(self) -> Iterator[str]:
        settings, used = self.settings, methods_that_ran(self.run, "coloc", "pp4")
        yield (
            "Colocalisation was assessed by approximate Bayes factors (Giambartolomei et al. 2014), with priors "
            f"p1 = {settings['p1']:g}, p2 = {settings['p2']:g} and p12 = {settings['p12']:g}."
        )
        if several := [how for name, how in _SEVERAL_SIGNALS.items() if name in used]:
            yield f"Several signals in a region were allowed for by {' and by '.join(several)}."
        else:
            yield "For colocalisation, each trait was taken to have at most one causal variant in a region."
        if binary := settings["binary"]:
            yield f"The effects on {joined([binary] if isinstance(binary, str) else binary)} were log odds ratios."


class FinemapFindings(Findings):
    @cached_property
    def mapped(self) -> list[str]:
        """The traits, from those with the most credible sets."""
        done = self.run.rows("exposures", status="ok")
        return done.sort("n_credible_sets", descending=True, maintain_order=True)["exposure"].to_list()

    def title(self) -> str:
        traits = self.run.distinct("exposures", "exposure")
        return f"The causal variants of {joined(traits) if len(traits) < 4 else count(len(traits), 'trait')}"

    def paragraphs(self) -> Iterator[str]:
        sets = self.run.rows("credible_sets")
        if not self.mapped:
            yield "No trait could be fine-mapped."
        elif len(self.mapped) > 1:
            yield (
                f"Of {len(self.mapped):,} traits, {sets['exposure'].n_unique():,} have a credible set. "
                f"Of the {count(len(sets), 'set')}, {(sets['lead_pip'] >= _SURE).sum():,} narrowed to one variant "
                f"with a probability of {_SURE} or more."
            )
        yield from of_each(self.mapped, "traits", self._of_trait)

    def _of_trait(self, trait: str) -> Iterator[str]:
        own = self.run.rows("credible_sets", exposure=trait).select("lead_variant", "lead_pip", "size").rows()
        leads = joined(
            f"{name} (probability {probability(pip)}, {count(size, 'variant')})" for name, pip, size in own
        )
        yield (
            f"{trait} has {count(len(own), 'credible set')}, led by {leads}."
            if own
            else f"{trait} has no credible set."
        )

    def galleries(self) -> Iterator[Gallery]:
        listed = set(self.run.distinct("variants", "exposure"))
        for trait in [trait for trait in self.mapped if trait in listed][:MAX_PLOTTED]:
            yield Gallery(trait, self.plots(loci.pips, exposure=trait))

    def methods(self) -> Iterator[str]:
        settings = self.settings
        most = count(settings["max_causal"], "causal variant")
        if settings.get("method") == "susie":
            yield f"Each trait was fine-mapped from its z-scores by SuSiE (Wang et al. 2020), with up to {most}."
        else:
            yield f"Each trait was fine-mapped from its z-scores, by averaging over configurations of up to {most}."
            prior = (
                "the region's largest, or at least 5"
                if settings["prior_z"] is None
                else f"{settings['prior_z']:g}"
            )
            yield f"The prior standard deviation of a causal variant's z-score was {prior}."
        yield from self.ld()
        yield f"Credible sets have a coverage of {settings['coverage']:g}."
        yield from self.region()
        yield from self.seed()
