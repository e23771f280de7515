"""A small simulated study for the tests of the scan, in files and in memory."""

from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pandas as pd

import omicmr
from omicmr.commands.designs.transcriptome import SUMSTATS

WINDOW = 60_000


@dataclass(frozen=True)
class Study:
    folder: Path
    stats: pd.DataFrame
    cohort: omicmr.Genotypes
    reference: omicmr.Genotypes
    phenotype: pd.DataFrame
    genes: pd.DataFrame
    truth: pd.DataFrame
    model: str = "ridge"

    @classmethod
    def simulate(cls, folder, n_genes, **design):
        sizes = {"people": 1501, "reference_people": 700, "exposure_people": 3000, "gene_spacing": 40_000}
        made = omicmr.simulate("transcriptome", n_genes=n_genes, window=WINDOW, out=folder, **sizes | design)
        cohort, reference = (omicmr.Genotypes(folder / name) for name in ("cohort", "reference"))
        stats = omicmr.convert(folder / SUMSTATS).sumstats.drop(columns="neg_log10_p")
        return cls(folder, stats, cohort, reference, made.phenotype, made.genes, made.truth)

    def changed(self, **parts):
        return replace(self, **parts)

    def recoded(self):
        """The same study with its people and variants in other orders, and half of the alleles swapped."""
        return self.changed(
            stats=with_swapped_alleles(self.stats, np.random.default_rng(0).random(len(self.stats)) < 0.5),
            cohort=reshuffled(self.cohort, 1),
            reference=reshuffled(self.reference, 2),
            phenotype=self.phenotype.sample(frac=1, random_state=0),
        )

    def link(self, **settings):
        inputs = {"exposure_stats": self.stats, "genotypes": self.cohort, "reference": self.reference}
        defaults = {"phenotype": self.phenotype, "genes": self.genes, "window": WINDOW, "model": self.model}
        return omicmr.link(**inputs | defaults | settings)

    def link_words(self, *more):
        files = {"exposure-stats": SUMSTATS, "genotypes": "cohort", "reference": "reference"}
        files |= {"phenotype": "phenotype.tsv", "genes": "genes.tsv"}
        flags = [word for flag, name in files.items() for word in (f"--{flag}", self.folder / name)]
        return [str(word) for word in ("link", *flags, "--window", WINDOW, "--model", self.model, *more)]


def with_swapped_alleles(table, which):
    """Rows of a long table, or of a variant table, for the other allele."""
    swapped = table.copy()
    alleles = ["effect_allele", "other_allele"]
    swapped.loc[which, alleles] = table.loc[which, alleles[::-1]].to_numpy()
    if "beta" in table:
        swapped.loc[which, "beta"] *= -1
        swapped.loc[which, "eaf"] = 1 - table.loc[which, "eaf"]
    return swapped


def reshuffled(genotypes, seed):
    """The same genotypes with people and variants in another order, and half the alleles swapped."""
    random = np.random.default_rng(seed)
    mixed = genotypes.subset(*(random.permutation(size) for size in genotypes.shape))
    swapped = random.random(mixed.shape[1]) < 0.5
    counts = np.where(swapped, 2 - mixed.read(), mixed.read())
    return omicmr.Genotypes(counts, with_swapped_alleles(mixed.variants, swapped), mixed.people)


def assert_same_tables(found, expected, names=None, exact=False):
    for name in names or expected.tables:
        pd.testing.assert_frame_equal(found.tables[name], expected.tables[name], check_exact=exact, rtol=1e-6)
