"""The three cohorts of the MR-link paper's simulation, on one region."""

from collections.abc import Sequence

import numpy as np
import polars as pl
from numpy.typing import NDArray

from omicmr.base.defaults import COMMON_MAF
from omicmr.base.errors import require
from omicmr.base.types import Bools, Floats, Ints
from omicmr.ld import Ld
from omicmr.ld.genotypes import Genotypes

# The region's cross-products are held whole: 800 MB at the limit.
MAX_VARIANTS = 10_000
MAX_CALLS = 1_000_000_000
MIN_PEOPLE = 300
# A variant is in pleiotropic LD with another if their r² lies between these.
LD_RANGE = (0.25, 0.95)


class Cohort:
    """Some of a population's people, on the variants that the methods see."""

    def __init__(self, genotypes: Genotypes, counts: NDArray[np.float32], seen: Bools, threads: int) -> None:
        self.genotypes = genotypes
        self.ld = Ld.from_genotypes(genotypes, threads=threads)
        self.panel = self.ld.panel
        self.frequencies, self.squares = self.panel.frequencies, self.panel.squares
        self.people = self.panel.people
        self.positions: Ints = genotypes.variant_table["pos"].to_numpy()
        self._counts, self._seen = counts, seen

    def score(self, variants: Ints, effects: Floats) -> Floats:
        """Each person's genetic value. `variants` are the population's, seen or not."""
        values: Floats = np.einsum("i,ij->j", effects, self._counts[variants])
        return values

    def project(self, traits: Floats) -> Floats:
        """The products of each row of `traits` with the centred variants.

        For the hundreds of traits in a batch, BLAS in single precision is many times as fast as the panel.
        """
        centred = (traits - traits.mean(axis=1, keepdims=True)).astype(np.float32)
        return np.ascontiguousarray((self._counts @ centred.T)[self._seen].T, np.float64)


class Population:
    """The exposure's cohort is the first third of the people, the reference the second, and the outcome's all.

    Each cohort's traits get their own noise and confounder, so the people that two share are as good as new.

    Attributes:
        seen: Which of the common variants the methods see. The cohorts hold only these.
        eligible: The variants that may be causal: those not seen, if there are any.
    """

    def __init__(self, whole: Genotypes, hide: bool, reference_size: int | None, threads: int) -> None:
        people, variants = whole.shape
        _require_region(people, variants)
        require(
            whole.variant_table["chrom"].n_unique() == 1,
            "The link design takes one region, and the genotypes have several chromosomes. Choose one with --region.",
        )
        require(not whole.variant_table["pos"].has_nulls(), "The link design needs each variant's position.")
        order = np.argsort(whole.variant_table["pos"].to_numpy(), kind="stable")
        common = whole.subset(variants=order[whole.panel(threads).is_common(COMMON_MAF)[order]])
        require(
            common.shape[1] >= 30, f"The link design needs 30 common variants, and has {common.shape[1]}."
        )
        counts = common.read(threads=threads)
        genotypes, self.variants = Genotypes(counts, common.variants), common.variant_table
        counts = np.ascontiguousarray(counts.T)
        means = np.nanmean(counts, axis=1, keepdims=True)
        np.copyto(counts, means, where=np.isnan(counts))
        self.seen: Bools = np.arange(len(counts)) % 3 != 1 if hide else np.ones(len(counts), bool)
        self.eligible: Bools = ~self.seen if hide else self.seen
        gram = genotypes.gram(threads=threads).T
        self._products = gram[:, self.seen] if hide else gram
        r2 = gram**2 / np.diag(gram)
        r2 /= np.diag(gram)[:, None]
        self.in_ld: Bools = (r2 > LD_RANGE[0]) & (r2 < LD_RANGE[1]) & self.eligible

        def cohort(start: int, size: int) -> Cohort:
            rows = slice(start, start + size)
            seen = genotypes.subset(rows, self.seen)
            # An array of its own spares each product the other people's calls.
            own = Genotypes(seen.read(threads=threads), seen.variants, seen.people)
            return Cohort(own, counts[:, rows], self.seen, threads)

        third = people // 3
        self.exposure, self.outcome = cohort(0, third), cohort(0, people)
        self.reference = cohort(third, min(third, reference_size or third))

    def project_score(self, variants: Ints, effects: Floats) -> Floats:
        """X'g in the outcome's cohort, for the genetic value g, without a pass over the people."""
        products: Floats = np.einsum("i,ij->j", effects, self._products[variants])
        return products


def stack_people(cohorts: Sequence[Genotypes], threads: int) -> Genotypes:
    """All the people, on the variants that every cohort holds with the same position and alleles."""
    if len(cohorts) == 1:
        return cohorts[0]
    alleles = "effect_allele", "other_allele"
    keys = [
        pl.col("chrom", "pos"),
        pl.min_horizontal(alleles).alias("low"),
        pl.max_horizontal(alleles).alias("high"),
    ]
    tables = [
        cohort.variant_table.select(*keys, "effect_allele", row=pl.int_range(pl.len())) for cohort in cohorts
    ]
    on = ["chrom", "pos", "low", "high"]
    shared = tables[0].unique(on, keep="none", maintain_order=True)
    for table in tables[1:]:
        shared = shared.join(table.unique(on, keep="none"), on=on, how="semi", maintain_order="left")
    require(shared.height, "The --genotypes have no variant in common. Give cohorts of one region and build.")
    parts = []
    _require_region(sum(cohort.shape[0] for cohort in cohorts), shared.height)
    for cohort, table in zip(cohorts, tables, strict=True):
        own = shared.select(on).join(table, on=on, maintain_order="left")
        counts = cohort.read(own["row"].to_numpy(), threads)
        parts.append(
            np.where((own["effect_allele"] == shared["effect_allele"]).to_numpy(), counts, 2 - counts)
        )
    return Genotypes(np.vstack(parts), cohorts[0].subset(variants=shared["row"].to_numpy()).variants)


def _require_region(people: int, variants: int) -> None:
    require(people >= MIN_PEOPLE, f"The link design needs at least {MIN_PEOPLE} people, not {people}.")
    require(
        variants <= MAX_VARIANTS and people * variants <= MAX_CALLS,
        f"The link design takes one region of at most {MAX_VARIANTS:,} variants and {MAX_CALLS:,} calls, "
        f"and the genotypes have {variants:,} variants of {people:,} people. Choose one with --region.",
    )
