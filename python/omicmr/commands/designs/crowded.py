"""The `crowded` design of `simulate` and `evaluate`."""

from contextlib import ExitStack
from pathlib import Path

import numpy as np
import polars as pl

from omicmr.base.errors import InputError, require
from omicmr.base.progress import progress
from omicmr.base.seeds import named_seed
from omicmr.base.types import FilePath, Floats, Names
from omicmr.commands.command import as_list
from omicmr.commands.designs.bma import chosen_names
from omicmr.data.marginals import Marginals
from omicmr.io.ownership import output_files
from omicmr.io.plink_writer import PlinkWriter
from omicmr.ld import Ld
from omicmr.ld.genotypes import Genotypes
from omicmr.result import Result
from omicmr.simulation.crowded_design import (
    LOCI_PER_CHROMOSOME,
    OUTCOME,
    VARIATIONS,
    CrowdedDesign,
    Population,
    SimulatedLocus,
    simulate_loci,
    truth_table,
)
from omicmr.simulation.crowded_study import METHODS, run_scan, score_runs
from omicmr.simulation.haplotypes import people_table, simulated_genotypes

MAX_LOCI = 22 * LOCI_PER_CHROMOSOME
MAX_PEOPLE = 1_000_000
# Of the population that stands in where no genotypes are given.
PEOPLE, VARIANTS = 5_000, 6_000


def simulate_crowded(
    *,
    genotypes: FilePath | Genotypes | None = None,
    variation: str = "base",
    n_loci: int = 40,
    people: int | None = None,
    seed: int,
    threads: int,
    out: FilePath | None = None,
) -> Result:
    """The inputs of cis for loci of six genes that share eQTLs, some of which act by other routes.

    Args:
        genotypes: Genotypes of one region, whose LD every locus takes. By default they are simulated.
        variation: base, strong, polygenic, small_reference, weak_eqtls, hidden, little_pleiotropy,
            no_causal_gene, overlap, untyped, other_shape or tissues.
        n_loci: How many loci, each of 700 variants.
        people: The size of a cohort for link, which is written only if this is given.
    """
    if out is None:
        raise InputError("The genotypes of a crowded scan are written as files. Give `out`.")
    require(people is None or 100 <= people <= MAX_PEOPLE, f"`people` must be from 100 to {MAX_PEOPLE:,}.")
    design = VARIATIONS[chosen_names("variation", [variation], list(VARIATIONS))[0]]
    population = _population(genotypes, n_loci, seed, threads)
    random = np.random.default_rng(named_seed(seed, "people"))
    reference = random.integers(population.people, size=design.reference_people)
    loci = list(simulate_loci(design, population, population.ld_of(reference), n_loci, seed))
    tables = {
        "truth": truth_table(loci),
        "genes": pl.concat(map(_genes, loci)),
        "outcome_stats": pl.concat(_rows(one, OUTCOME, one.outcome) for one in loci),
    }
    exposures = [(one, own) for one in loci for own in one.locus.exposures]
    stats = [f"exposure_stats{tissue + 1 if design.tissues > 1 else ''}" for tissue in range(design.tissues)]
    for tissue, name in enumerate(stats):
        own_tissue = exposures[tissue :: design.tissues]
        tables[name] = pl.concat(_rows(one, own.trait, own.effects) for one, own in own_tissue)
    with output_files(Path(out), "simulate crowded") as stage, ExitStack() as stack:
        files = stack.enter_context(PlinkWriter(stage, "reference", people_table("R", len(reference))))
        for one in loci:
            # In another order at each locus, or loci with the same genotypes would be in LD.
            drawn = random.permutation(reference)
            files.append(one.locus.variants, population.calls(drawn, one.window.places[one.typed]))
        if people is not None:
            files = stack.enter_context(PlinkWriter(stage, "cohort", ids := people_table("C", people)))
            tables["phenotype"] = ids.with_columns(
                **{OUTCOME: _cohort(loci, population, people, files, random)}
            )
    inputs = (
        f"--exposure-stats {' --exposure-stats '.join(f'{name}.tsv' for name in stats)} --reference reference"
    )
    notes = [f"In that folder: omicmr cis {inputs} --genes genes.tsv --outcome-stats outcome_stats.tsv"]
    notes += [
        f"Or: omicmr link {inputs} --genes genes.tsv --genotypes cohort --phenotype phenotype.tsv"
    ] * bool(people)
    return Result(tables, notes)


def evaluate_crowded(
    *,
    genotypes: FilePath | Genotypes | None = None,
    variations: Names = ("base",),
    methods: Names = ("joint", "ctwas"),
    replicates: int = 3,
    n_loci: int = 396,
    seed: int,
    threads: int,
) -> Result:
    """Scans of loci whose genes share eQTLs, by false discovery rate, power, average precision and calibration.

    Args:
        genotypes: Genotypes of one region, whose LD every locus takes. By default they are simulated.
        variations: Any of base, strong, polygenic, small_reference, weak_eqtls, hidden, little_pleiotropy,
            no_causal_gene, overlap, untyped, other_shape, link and tissues, or all.
        methods: Any of joint, ctwas (a twin of its model), sparse and ivw.
        replicates: How many scans of each variation.
        n_loci: How many loci a scan has.
    """
    require(replicates >= 1, "`replicates` must be at least 1.")
    designs, chosen = _designs(variations), chosen_names("methods", methods, METHODS)
    population, runs = _population(genotypes, n_loci, seed, threads), []
    references: dict[int, Ld] = {}
    with progress("Scanning", len(designs) * replicates) as show:
        for name, design in designs.items():
            if (size := design.reference_people) not in references:
                random = np.random.default_rng(named_seed(seed, "reference", str(size)))
                references[size] = population.ld_of(random.integers(population.people, size=size))
            for scan in range(replicates):
                own_seed = named_seed(seed, name, str(scan))
                loci = list(simulate_loci(design, population, references[size], n_loci, own_seed))
                scored = run_scan(loci, design, chosen, own_seed, threads)
                runs.append(scored.with_columns(variation=pl.lit(name), scan=scan))
                show(len(runs))
    return Result(score_runs(pl.concat(runs)))


def _designs(variations: Names) -> dict[str, CrowdedDesign]:
    names = (
        VARIATIONS
        if as_list(variations) == ["all"]
        else chosen_names("variations", variations, list(VARIATIONS))
    )
    return {name: VARIATIONS[name] for name in names}


def _population(genotypes: FilePath | Genotypes | None, n_loci: int, seed: int, threads: int) -> Population:
    require(1 <= n_loci <= MAX_LOCI, f"`n_loci` must be from 1 to {MAX_LOCI}.")
    if genotypes is None:
        genotypes = simulated_genotypes(
            PEOPLE, VARIANTS, np.random.default_rng(named_seed(seed, "genotypes"))
        )
    return Population(Genotypes.of(genotypes), CrowdedDesign.variants, threads)


def _genes(simulated: SimulatedLocus) -> pl.DataFrame:
    locus = simulated.locus
    names = pl.DataFrame({"gene": list(dict.fromkeys(exposure.gene for exposure in locus.exposures))})
    return names.with_columns(
        chrom=pl.lit(locus.variants["chrom"][0]), start=int(locus.positions[0]), end=int(locus.positions[-1])
    )


def _rows(simulated: SimulatedLocus, trait: str, effects: Marginals) -> pl.DataFrame:
    figures = {name: getattr(effects, name).astype(np.float32) for name in ("eaf", "beta", "se")}
    variants = simulated.locus.variants.drop("row")
    return variants.select(pl.lit(trait).alias("trait"), pl.all(), **figures, n=int(effects.n[0]))


def _cohort(
    loci: list[SimulatedLocus],
    population: Population,
    people: int,
    files: PlinkWriter,
    random: np.random.Generator,
) -> Floats:
    """Writes a cohort's genotypes, and gives its outcome. Each locus draws its own people, so loci are unlinked."""
    heritability = sum(one.effects @ one.window.r @ one.effects for one in loci) / people
    require(
        heritability < 0.9,
        f"The effects of these loci would explain {heritability:.0%} of the outcome in {people:,} people. "
        "Raise `people` or lower `n_loci`.",
    )
    outcome = random.normal(size=people) * np.sqrt(1 - heritability)
    for one in loci:
        drawn = random.integers(population.people, size=people)
        files.append(one.locus.variants, population.calls(drawn, one.window.places[one.typed]))
        outcome += population.genetic_values(one.window.places, one.effects / np.sqrt(people))[drawn]
    return outcome
