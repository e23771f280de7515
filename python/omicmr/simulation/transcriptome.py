"""A transcriptome with known causal genes and pleiotropy, one chromosome at a time."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import polars as pl

from omicmr import _core
from omicmr.base.errors import require
from omicmr.base.seeds import named_seed
from omicmr.base.types import Floats, Ints
from omicmr.ld.genotypes import Genotypes
from omicmr.methods.association import associate
from omicmr.methods.outcome_groups import group_outcomes
from omicmr.simulation.haplotypes import BASES_PER_VARIANT, Calls, linked_calls, variant_table

CHROMOSOMES = 22
# A chromosome's genotypes are held in memory, twice.
MAX_CALLS = 1.6e10

# As in the paper: the effects of causal variants, and the LD of a pleiotropic variant with one of them.
_LARGEST_EFFECT = 0.5
_PLEIOTROPY_R2 = (0.25, 0.95)
_PLEIOTROPIC_EFFECT = 0.4
_MAX_EQTLS, _EQTL_REACH = 5, 100_000
_LEAD_MAF = 0.15
_GENES_AT_ONCE, _VARIANTS_AT_ONCE = 24, 30_000
_MIN_GENES_A_CHROMOSOME = 100


@dataclass(frozen=True)
class Design:
    genes: int
    people: int
    reference_people: int
    exposure_people: int
    window: int
    spacing: int
    causal: int
    pleiotropic: int
    effect: float

    def __post_init__(self) -> None:
        require(1 <= self.genes <= 100_000, "--n-genes must be from 1 to 100,000.")
        require(
            min(self.people, self.reference_people, self.exposure_people) >= 50,
            "Each cohort needs 50 people.",
        )
        require(self.window >= 10_000, "--window must be at least 10,000.")
        require(np.isfinite(self.effect), "--effect must be a finite number.")
        require(
            max(self.causal, self.pleiotropic) <= self.genes,
            "There cannot be more causal or pleiotropic genes than genes.",
        )
        calls = self.variants(len(self.chromosomes()[0])) * (
            self.people + self.reference_people + self.exposure_people
        )
        require(
            calls <= MAX_CALLS,
            f"A chromosome would have {calls:.1e} genotypes, and the limit is {MAX_CALLS:.1e}. "
            "Lower --people, --n-genes or --gene-spacing.",
        )

    def chromosomes(self) -> list[Ints]:
        """The numbers of the genes on each."""
        return np.array_split(
            np.arange(self.genes), min(CHROMOSOMES, -(-self.genes // _MIN_GENES_A_CHROMOSOME))
        )

    def variants(self, genes: int) -> int:
        return (2 * self.window + (genes - 1) * self.spacing) // BASES_PER_VARIANT


@dataclass(frozen=True)
class Chromosome:
    """
    Attributes:
        genes: gene, chrom, start and end, and the truth: effect, pleiotropic and n_eqtls.
        genetic_value: The chromosome's part of each person's outcome.
    """

    variants: pl.DataFrame
    cohort: Calls
    reference: Calls
    genes: pl.DataFrame
    genetic_value: Floats
    sumstats: Iterator[pl.DataFrame]


def simulate_chromosomes(design: Design, seed: int, threads: int) -> Iterator[Chromosome]:
    random = np.random.default_rng(named_seed(seed, "transcriptome"))
    effects = np.zeros(design.genes)
    effects[random.choice(design.genes, design.causal, replace=False)] = design.effect * random.choice(
        [-1, 1], design.causal
    )
    pleiotropic = np.isin(
        np.arange(design.genes), random.choice(design.genes, design.pleiotropic, replace=False)
    )
    names = np.array([f"GENE{number + 1:0{len(str(design.genes))}}" for number in range(design.genes)])
    for chrom, own in enumerate(design.chromosomes(), 1):
        random = np.random.default_rng(named_seed(seed, "chromosome", str(chrom)))
        centres = design.window + design.spacing * np.arange(len(own))
        genes = pl.DataFrame({"gene": names[own], "chrom": str(chrom), "start": centres, "end": centres})
        genes = genes.with_columns(effect=effects[own], pleiotropic=pleiotropic[own])
        yield _Builder(design, chrom, genes, random, threads).build()


def outcome_sumstats(
    cohort: Genotypes, names: list[str], outcomes: Floats, threads: int
) -> Iterator[pl.DataFrame]:
    """A genome-wide association study of each row of `outcomes`."""
    people, variants = cohort.shape
    (group,), _ = group_outcomes(outcomes.T, None, np.ones(people, bool))
    for start in range(0, variants, _VARIANTS_AT_ONCE):
        part = cohort.subset(variants=slice(start, start + _VARIANTS_AT_ONCE))
        panel = part.panel(threads)
        fitted = associate(panel, group, True, threads)
        places = np.flatnonzero(fitted.testable)
        described = part.variant_table.with_columns(eaf=panel.frequencies, n=people)[places]
        for trait, name in enumerate(names):
            beta, se = fitted.effects(trait, places)
            yield described.select(pl.lit(name).alias("trait"), pl.all(), beta=beta, se=se)


class _Builder:
    def __init__(
        self, design: Design, chrom: int, genes: pl.DataFrame, random: np.random.Generator, threads: int
    ) -> None:
        self.design, self.genes, self.random, self.threads = design, genes, random, threads
        self.variants = variant_table(chrom, design.variants(genes.height), random)
        self.positions = self.variants["pos"].to_numpy()
        widths = [
            -(-people // 4) for people in (design.people, design.reference_people, design.exposure_people)
        ]
        calls = linked_calls(4 * sum(widths), self.variants.height, random)
        self.cohort, self.reference, exposure = np.hsplit(calls, np.cumsum(widths[:-1]))
        self.study = _core.Store.packed(exposure, design.exposure_people)
        self.everyone = np.ones(design.exposure_people, bool)

    def build(self) -> Chromosome:
        eqtls = [self._draw_eqtls(centre) for centre in self.genes["start"]]
        value, pleiotropic = np.zeros(self.design.people), []
        for (variants, effects), effect, wanted in zip(
            eqtls, self.genes["effect"], self.genes["pleiotropic"], strict=True
        ):
            partners = self._partners(variants) if wanted else variants[:0]
            pleiotropic.append(len(partners) > 0)
            direct = _PLEIOTROPIC_EFFECT * self.random.uniform(
                -_LARGEST_EFFECT, _LARGEST_EFFECT, len(partners)
            )
            if effect or len(partners):
                rows = np.append(variants, partners)
                counts = _core.Store.packed(self.cohort[rows], self.design.people).read(
                    np.arange(len(rows)), 1
                )
                value += np.append(effect * effects, direct) @ counts
        genes = self.genes.with_columns(
            pleiotropic=pl.Series(pleiotropic), n_eqtls=pl.Series([len(v) for v, _ in eqtls])
        )
        return Chromosome(self.variants, self.cohort, self.reference, genes, value, self._sumstats(eqtls))

    def _near(self, first: int, last: int, reach: int) -> Ints:
        return np.arange(*np.searchsorted(self.positions, [first - reach, last + reach + 1]))

    def _panel(self, rows: Ints) -> _core.Panel:
        return _core.Panel(self.study, rows, _core.Cohort(self.everyone), self.threads)

    def _draw_eqtls(self, centre: int) -> tuple[Ints, Floats]:
        """The first is common and strong, since a study analyses only the genes that have an instrument."""
        near = self.random.permutation(self._near(centre, centre, min(_EQTL_REACH, self.design.window // 2)))
        first = int(np.argmax(self._panel(near).is_common(_LEAD_MAF)))
        variants = np.roll(near, -first)[: self.random.integers(1, _MAX_EQTLS + 1)]
        effects = self.random.uniform(-_LARGEST_EFFECT, _LARGEST_EFFECT, len(variants))
        effects[0] = (effects[0] + np.copysign(_LARGEST_EFFECT, effects[0])) / 2
        return variants, effects

    def _partners(self, eqtls: Ints) -> Ints:
        """As many variants as there are eQTLs, each in moderate LD with one of them."""
        near = self._near(self.positions[eqtls.min()], self.positions[eqtls.max()], _EQTL_REACH)
        r = self._panel(near).correlations(eqtls - near[0], np.arange(len(near)), self.threads)
        r2 = np.max(r**2, axis=1)
        linked = near[(r2 > _PLEIOTROPY_R2[0]) & (r2 < _PLEIOTROPY_R2[1])]
        return self.random.choice(linked, min(len(eqtls), len(linked)), replace=False)

    def _sumstats(self, eqtls: list[tuple[Ints, Floats]]) -> Iterator[pl.DataFrame]:
        """Each gene's expression in a cohort of its own, regressed on the variants of its window."""
        people = self.design.exposure_people
        for start in range(0, len(eqtls), _GENES_AT_ONCE):
            genes, own = self.genes[start : start + _GENES_AT_ONCE], eqtls[start : start + _GENES_AT_ONCE]
            expression = [
                effects @ self.study.read(rows, 1) + self.random.normal(size=people) for rows, effects in own
            ]
            (group,), _ = group_outcomes(np.transpose(expression), None, self.everyone)
            hull = self._near(genes["start"][0], genes["start"][-1], self.design.window)
            panel = self._panel(hull)
            fitted = associate(panel, group, True, self.threads)
            variants = self.variants[hull].with_columns(eaf=panel.frequencies, n=people)
            for trait, (name, centre) in enumerate(genes["gene", "start"].rows()):
                places = self._near(centre, centre, self.design.window) - hull[0]
                places = places[fitted.testable[places]]
                beta, se = fitted.effects(trait, places)
                yield variants[places].select(pl.lit(name).alias("trait"), pl.all(), beta=beta, se=se)
