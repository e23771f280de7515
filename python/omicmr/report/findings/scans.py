"""The accounts of `link`, `cis` and `calibrate`."""

from collections.abc import Iterator
from functools import cached_property

import pandas as pd

from omicmr.report.findings.discoveries import (
    CORRECTION,
    by_evidence,
    discoveries,
    estimated_by,
    over_outcomes,
)
from omicmr.report.findings.findings import MAX_PLOTTED, Account, Gallery, of_each
from omicmr.report.findings.loci import Colocalisation
from omicmr.report.plots import loci, scans
from omicmr.report.plots.scans import Tests
from omicmr.report.plots.select import first, numbers, rows_of
from omicmr.report.wording import FDR, SHARED, joined, method_name

# With fewer tests, plots of their distribution say nothing.
_MIN_FOR_OVERVIEW = 20
_LOCI = 3


class _Scan(Account):
    @cached_property
    def used(self) -> list[str]:
        estimates = self.result.estimates
        return estimates["method"].unique().tolist() if "method" in estimates else []

    @cached_property
    def leading(self) -> pd.DataFrame:
        """The estimates of the first method."""
        estimates = self.result.estimates
        return rows_of(estimates, method=self.used[0]) if self.used else estimates

    @cached_property
    def outcomes(self) -> list[str]:
        return by_evidence(self.leading)

    def tests(self, outcome: str) -> Tests:
        return Tests.of(rows_of(self.leading, outcome=outcome))

    def title(self) -> str:
        return f"Which genes or proteins cause {joined(self.outcomes, 3)}?"

    def findings(self) -> Iterator[str]:
        method = f" by {method_name(self.used[0])}" if self.used else ""
        yield from over_outcomes(self.leading, self.outcomes, method)
        yield from of_each(self.outcomes, "outcomes", lambda name: self._of_outcome(name, method))

    def _of_outcome(self, outcome: str, method: str) -> Iterator[str]:
        tests = self.tests(outcome)
        yield discoveries(tests, f" for {outcome}{method}")
        found = tests.table[: tests.found]
        chance = numbers(found, "prob_pleiotropy" if "prob_pleiotropy" in found else "pleiotropy_probability")
        for among, trait in (
            (
                found["shares_instruments_with"].notna(),
                "an instrument is shared with a neighbour, which may be the cause",
            ),
            (
                found["mhc"].fillna(False).astype(bool),
                "the region overlaps the MHC, whose LD weakens every method",
            ),
            (
                chance > 0.5,
                "nearby variants probably act on the outcome directly too, which the estimate allows for",
            ),
        ):
            if among.any():
                yield f"For {joined(found.loc[among, 'exposure'], 4)}, {trait}."
        yield from self._support(outcome, found)

    def _support(self, outcome: str, found: pd.DataFrame) -> Iterator[str]:
        """What other methods say of the discoveries."""
        yield from ()

    def _overview(self, outcome: str) -> Gallery:
        many = len(self.tests(outcome).p) >= _MIN_FOR_OVERVIEW
        plots = [scans.manhattan, scans.qq, scans.volcano] * many
        charts = self.gallery(outcome, plots, outcome=outcome, method=next(iter(self.used), None)).charts
        return Gallery(outcome, charts + self.gallery(outcome, [scans.estimates], outcome=outcome).charts)

    def galleries(self) -> Iterator[Gallery]:
        for outcome in self.outcomes[:MAX_PLOTTED]:
            gallery, tests = self._overview(outcome), self.tests(outcome)
            for exposure in tests.table["exposure"][: min(max(tests.found, 1), _LOCI)]:
                gallery.charts.extend(
                    self.gallery("", [loci.locus], exposure=exposure, outcome=outcome).charts
                )
            yield gallery

    def _selection(self, maf: float, ld: str) -> Iterator[str]:
        yield from self.region()
        yield (
            "Instruments were chosen by conditional and joint analysis (Yang et al. 2012) at "
            f"p < {self.settings['p_threshold']:g}, among variants with a minor allele frequency above "
            f"{maf:g}, with LD from {ld}."
        )


class CohortScan(_Scan):
    def methods(self) -> Iterator[str]:
        settings, people = self.settings, self.result.estimates["n_people"].dropna()
        model = settings["model"]
        if model == "sparse":
            yield estimated_by(["sparse"])
        else:
            fit = "ridge regression" if model == "ridge" else "ordinary least squares"
            yield (
                f"Causal effects were estimated by MR-link (van der Graaf et al. 2020), fitted by {fit}, with the "
                "variants at 0.1 < r² < 0.99 to an instrument as tags of pleiotropy."
            )
        if len(people):
            sizes = " to ".join(f"{size:,.0f}" for size in sorted({people.min(), people.max()}))
            yield f"The outcome cohort had {sizes} people."
        if settings["covariates"] is not None:
            yield "The analysis was adjusted for the covariates given."
        yield from self._selection(
            settings["maf"], "that cohort" if settings["reference"] is None else "a reference panel"
        )
        if model == "ridge":
            calibrated = self.result.details["calibration"]
            how = (
                "calibrated by a beta distribution fitted to all exposures"
                if calibrated
                else "not calibrated"
            )
            yield f"The ridge's p-values were {how}."
        if self.result.estimates["fdr"].notna().any():
            yield CORRECTION
        if model == "sparse":
            yield from self.seed()


class SummaryScan(_Scan):
    """With only methods of colocalisation, it has no estimates, and tells what `coloc` would."""

    @cached_property
    def coloc(self) -> Colocalisation:
        return Colocalisation(self.result)

    def title(self) -> str:
        return super().title() if self.used else self.coloc.title()

    def findings(self) -> Iterator[str]:
        return super().findings() if self.used else self.coloc.findings()

    def _support(self, outcome: str, found: pd.DataFrame) -> Iterator[str]:
        estimates, coloc = self.result.estimates, self.result.coloc
        if len(found) and len(coloc):
            shared = coloc.loc[(coloc["outcome"] == outcome) & (coloc["pp4"] >= SHARED), "exposure"]
            both = found.loc[found["exposure"].isin(shared), "exposure"]
            yield f"Colocalisation (pp4 of {SHARED} or more) supports {joined(both) or 'none of those that pass'}."
        passing = estimates[(numbers(estimates, "fdr") <= FDR) & (estimates["outcome"] == outcome)]
        counts = []
        for method in self.used[1:]:
            own = passing.loc[passing["method"] == method, "exposure"]
            common = f" ({own.isin(found['exposure']).sum():,} of them among the above)" * bool(
                len(own) and len(found)
            )
            counts.append(f"{method_name(method)} picks {len(own):,}{common}")
        if counts:
            yield f"At the same rate, {joined(counts, len(counts))}."

    def _overview(self, outcome: str) -> Gallery:
        gallery = super()._overview(outcome)
        if self.result.coloc.loc[self.result.coloc["outcome"] == outcome, "pp4"].notna().any():
            gallery.charts.append(loci.coloc(self.result, outcome, top=12))
        return gallery

    def galleries(self) -> Iterator[Gallery]:
        return super().galleries() if self.used else self.coloc.galleries()

    def methods(self) -> Iterator[str]:
        settings = self.settings
        if self.used:
            yield estimated_by(self.used)
            yield "Both traits were given as summary statistics."
            maf = 0.01 if settings["maf"] is None else settings["maf"]
            yield from self._selection(
                maf, "a reference panel" if settings["ld"] is None else "the matrix given"
            )
            if "link2" in self.used:
                yield f"MR-link-2 kept components holding {settings['var_explained']:g} of the LD's variance."
            yield CORRECTION
        else:
            yield from self.region()
        if len(self.result.coloc):
            yield from self.coloc.model()
        yield from self.seed()


class Calibration(Account):
    @cached_property
    def parts(self) -> list[pd.DataFrame]:
        table = self.result.estimates
        if "outcome" not in table:
            return [table]
        return [rows_of(table, outcome=outcome) for outcome in by_evidence(table)]

    def title(self) -> str:
        return "Calibrated p-values of MR-link"

    def findings(self) -> Iterator[str]:
        yield from over_outcomes(self.result.estimates, self.parts)
        yield from of_each(
            self.parts, "outcomes", lambda part: [discoveries(tests := Tests.of(part), tests.subject)]
        )

    def galleries(self) -> Iterator[Gallery]:
        for part in self.parts[:MAX_PLOTTED]:
            outcome = first(part, "outcome") if "outcome" in part else None
            yield self.gallery(outcome or "", [scans.qq], outcome=outcome)

    def methods(self) -> Iterator[str]:
        a, b = self.settings["a"], self.settings["b"]
        curve = "fitted to them" if a is None else f"with shapes {a:g} and {b:g}"
        yield f"Raw p-values of MR-link (van der Graaf et al. 2020) were calibrated by a beta distribution {curve}."
        yield CORRECTION
