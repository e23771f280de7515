"""The accounts of the commands that choose instruments: `cojo`, `clump` and `harmonise`."""

from collections.abc import Iterator

from omicmr.report.findings.findings import Account
from omicmr.report.wording import count, joined


class _Selection(Account):
    def findings(self) -> Iterator[str]:
        counts = self.result.exposures["n_instruments"]
        yield (
            f"{count(len(self.result.instruments), 'instrument')} in all, for {(counts > 0).sum():,} of "
            f"{count(len(counts), 'trait')}."
        )
        if (counts > 0).sum() > 1:
            yield f"Traits with any have a median of {counts[counts > 0].median():g}, and at most {counts.max():,}."

    def _candidates(self) -> Iterator[str]:
        if maf := self.settings["maf"]:
            yield f"Only variants with a minor allele frequency above {maf:g} were used."
        yield from self.region()


class JointSelection(_Selection):
    def title(self) -> str:
        return "Instruments by conditional and joint analysis"

    def methods(self) -> Iterator[str]:
        settings = self.settings
        yield (
            "Instruments were chosen stepwise by conditional and joint analysis (Yang et al. 2012), at "
            f"p < {settings['p_threshold']:g} with a collinearity limit of {settings['collinearity']:g}."
        )
        yield f"LD came from a reference panel, and was taken to end at {settings['ld_window']:,} bp."
        yield from self._candidates()


class Clumping(_Selection):
    def title(self) -> str:
        return "Instruments by LD clumping"

    def methods(self) -> Iterator[str]:
        settings = self.settings
        yield (
            f"Variants with p < {settings['p_threshold']:g} were clumped at r² > {settings['clump_r2']:g} within "
            f"{settings['clump_window']:,} bp, by the rule of PLINK (Chang et al. 2015), in a reference panel."
        )
        yield from self._candidates()


class Harmonisation(Account):
    def title(self) -> str:
        return "Harmonised instruments"

    def findings(self) -> Iterator[str]:
        table = self.result.harmonised
        traits = [column.removeprefix("beta_") for column in table.columns if column.startswith("beta_")]
        yield f"The table has {count(len(table), 'variant')}, with effects aligned for {joined(traits)}."

    def methods(self) -> Iterator[str]:
        settings = self.settings
        yield "Effects on the exposures and the outcome were aligned to the same alleles."
        if settings["instruments"] is not None:
            yield "The instruments were given as a list."
            return
        yield f"Candidates had p < {settings['p_threshold']:g} for some exposure, and were present for every trait."
        within = f"within {settings['clump_window']:,} bp"
        if settings["reference"] is None:
            yield f"Only the strongest {within} was kept."
        else:
            yield f"They were clumped across exposures at r² > {settings['clump_r2']:g} {within}, in a reference panel."
