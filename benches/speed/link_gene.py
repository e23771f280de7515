"""One region, with its files already open: LD, COJO, clumping and MR-link against their twins."""

import tempfile
from pathlib import Path

import numpy as np
from bed_reader import to_bed

import omicmr
from benches.harness import Comparison, timed
from omicmr.methods.clump import ClumpSettings, clump
from omicmr.methods.cojo import cojo
from omicmr.methods.link.cohort import Gene, tagged_in_cohort
from omicmr.methods.outcome_groups import group_outcomes
from omicmr.simulation.haplotypes import simulated_genotypes
from tests.reference import instruments, link
from tests.reference.genotypes import Bed, Products
from tests.shared import SHARED

PEOPLE, REFERENCE_PEOPLE, VARIANTS = 15_000, 5_000, 3_101
SIZE = "15,000 people, 3,101 variants"


def population():
    """The paper's region, with its three cohorts as one, or without those files a simulated one."""
    if not (SHARED / "data/mrlink").is_dir():
        return simulated_genotypes(PEOPLE, VARIANTS, np.random.default_rng(0)).read()
    cohorts = [
        omicmr.Genotypes(SHARED / f"data/mrlink/{name}_cohort")
        for name in ("exposure", "reference", "outcome")
    ]
    counted = cohorts[0].variants.effect_allele
    return np.vstack(
        [np.where(one.variants.effect_allele == counted, one.read(), 2 - one.read()) for one in cohorts]
    )


def exposure(counts, random):
    """Marginal statistics of a trait with three causal variants, and everyone's genetic value."""
    causal = random.choice(np.flatnonzero(counts[:1000].std(axis=0) > 0.4), 3, replace=False)
    value = counts[:, causal] @ random.uniform(0.2, 0.5, 3)
    study, trait = Products(counts[:5000].T), value[:5000] + random.normal(size=5000)
    beta = study.project(slice(None), trait - trait.mean()) / study.squares
    se = np.sqrt((trait.var() * 5000 / study.squares - beta**2) / 4998)
    return (beta, se, study.frequencies, np.full(VARIANTS, 5000.0)), value


def select(reference, statistics, threads):
    """With the LD taken as exact, as the twin takes it."""
    ld = omicmr.Ld.from_genotypes(reference, people=0, threads=threads)
    common = np.flatnonzero(ld.is_common(0.01))
    joint = cojo(omicmr.Marginals(*statistics).take(common), ld.take(common), threads=threads)
    return Gene("gene", (0, VARIANTS), joint._replace(selected=common[joint.selected]))


def comparisons():
    counts, random = population(), np.random.default_rng(7)
    genes = [exposure(counts, random) for _ in range(5)]
    genes = [(statistics, 0.2 * value + random.normal(size=PEOPLE)) for statistics, value in genes]
    with tempfile.TemporaryDirectory() as scratch:
        prefixes = [Path(scratch) / name for name in ("cohort", "reference")]
        to_bed(f"{prefixes[0]}.bed", counts)
        to_bed(f"{prefixes[1]}.bed", counts[5000 : 5000 + REFERENCE_PEOPLE].copy())
        del counts
        yield from compare(*map(omicmr.Genotypes, prefixes), *map(Bed, prefixes), genes)


def compare(cohort, reference, cohort_bed, reference_bed, genes):
    def ours():
        for statistics, y in genes:
            (group,), _ = group_outcomes(y[:, None], None, cohort.members)
            gene = select(reference, statistics, 0)
            yield tagged_in_cohort(cohort.panel(0), [group], [gene], "ridge", 0.01, 1.0, 0)[0].beta[0]

    def twin():
        for statistics, y in genes:
            yield link.link_gene(reference_bed.decode(), cohort_bed.decode(), *statistics, y).beta

    np.testing.assert_allclose(list(ours()), list(twin()), rtol=1e-6)
    times = timed(lambda: list(ours()), 10).per(len(genes)), timed(lambda: list(twin())).per(len(genes))
    yield Comparison("link, one gene", "kernel", SIZE, times[0], "NumPy twin", times[1], 25)

    def twin_cojo():
        products = Products(reference_bed.decode())
        return instruments.cojo(products, products.is_common(0.01), *genes[0][0])

    small = "5,000 people, 3,101 variants"
    yield Comparison(
        "cojo",
        "kernel",
        small,
        timed(lambda: select(reference, genes[0][0], 0), 10),
        "NumPy twin",
        timed(twin_cojo),
        2,
    )
    z = np.abs(genes[0][0][0] / genes[0][0][1])
    hits = np.flatnonzero(z > 5.45)
    yield Comparison(
        "clump",
        "kernel",
        small,
        timed(
            lambda: clump(
                z[hits],
                omicmr.Ld.from_genotypes(reference.subset(variants=hits), threads=0).with_positions(hits),
                ClumpSettings(0.1, 10**7),
                0,
            ),
            10,
        ),
        "NumPy twin",
        timed(lambda: instruments.clump(reference_bed.decode(hits), hits, np.argsort(-z[hits]), 0.1, 10**7)),
        2,
    )
    twin_ld = timed(lambda: Products(cohort_bed.decode()).ld(slice(None)), 2)
    yield Comparison("Genotypes.ld", "python", SIZE, timed(cohort.ld), "NumPy twin", twin_ld, 2)
