"""The findings of the commands that choose instruments: `cojo`, `clump` and `harmonise`."""

from collections.abc import Iterator

import numpy as np

from omicmr.report.findings.base import Findings
from omicmr.report.wording import count, joined


class _SelectionFindings(Findings):
    def paragraphs(self) -> Iterator[str]:
        counts = self.run.rows("exposures")["n_instruments"]
        yield (
            f"{count(self.run.sizes['instruments'], 'instrument')} in all, for {(counts > 0).sum():,} of "
            f"{count(len(counts), 'trait')}."
        )
        if len(some := counts.filter(counts > 0).to_numpy()) > 1:
            yield f"Traits with any have a median of {np.median(some):g}, and at most {some.max():,}."

    def _candidates(self) -> Iterator[str]:
        if maf := self.settings["maf"]:
            yield f"Only variants with a minor allele frequency above {maf:g} were used."
        yield from self.region()


class CojoFindings(_SelectionFindings):
    def title(self) -> str:
        return "Instruments by conditional and joint analysis"

    def methods(self) -> Iterator[str]:
        settings = self.settings
        yield (
            "Instruments were chosen stepwise by conditional and joint analysis (Yang et al. 2012), at "
            f"p < {settings['p_threshold']:g} with a collinearity limit of {settings['collinearity']:g}."
        )
        yield from self.ld()
        yield f"LD was taken to end at {settings['ld_window']:,} bp."
        yield from self._candidates()


class ClumpFindings(_SelectionFindings):
    def title(self) -> str:
        return "Instruments by LD clumping"

    def methods(self) -> Iterator[str]:
        settings = self.settings
        yield (
            f"Variants with p < {settings['p_threshold']:g} were clumped at r² > {settings['clump_r2']:g} within "
            f"{settings['clump_window']:,} bp, by the rule of PLINK (Chang et al. 2015), in a reference panel."
        )
        yield from self._candidates()


class HarmoniseFindings(Findings):
    def title(self) -> str:
        return "Harmonised instruments"

    def paragraphs(self) -> Iterator[str]:
        table = self.run.rows("harmonised")
        traits = [column.removeprefix("beta_") for column in table.columns if column.startswith("beta_")]
        yield f"The table has {count(len(table), 'variant')}, with effects aligned for {joined(traits)}."

    def methods(self) -> Iterator[str]:
        settings = self.settings
        yield "Effects on the exposures and the outcome were aligned to the same alleles."
        if self.run.has("error_correlation"):
            yield "The correlations between the traits' errors were estimated from variants with no association."
        if settings["instruments"] is not None:
            yield "The instruments were given as a list."
            if self.run.has("proxies"):
                yield "Proxies from the reference panel stood in for some that an outcome lacked."
            return
        yield f"Candidates had p < {settings['p_threshold']:g} for some exposure, and were present for every trait."
        within = f"within {settings['clump_window']:,} bp"
        if settings["reference"] is None:
            yield f"Only the strongest {within} was kept."
        else:
            yield f"They were clumped across exposures at r² > {settings['clump_r2']:g} {within}, in a reference panel."
