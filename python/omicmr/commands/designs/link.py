"""The `link` design of `simulate` and `evaluate`."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from itertools import product
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
import polars as pl

from omicmr.base.errors import InputError, listing, require
from omicmr.base.progress import progress
from omicmr.base.seeds import named_seed
from omicmr.base.types import FilePath, Names
from omicmr.data.intervals import parse_region
from omicmr.io.dataframes import to_pandas
from omicmr.io.ownership import output_files
from omicmr.io.plink_writer import BED_CODES, PlinkWriter, packed
from omicmr.ld.genotypes import Genotypes
from omicmr.methods.link.calibration import MIN_GENES
from omicmr.result import Result
from omicmr.simulation.haplotypes import simulated_genotypes
from omicmr.simulation.link_design import PLEIOTROPY, VARIATIONS, Replicate, Scenario, draw_replicates
from omicmr.simulation.link_population import Cohort, Population, stack_people
from omicmr.simulation.link_scores import PAPER_B_U, score_runs
from omicmr.simulation.link_study import (
    METHODS,
    Task,
    checked_locus,
    in_batches,
    instrument_count,
    replicate_seed,
)

Sources = FilePath | Genotypes | Sequence[FilePath | Genotypes]
_Value = TypeVar("_Value")

# The size of the paper's region, for genotypes that are simulated.
PEOPLE, VARIANTS = 15_000, 3_101
MAX_CAUSAL, MAX_RUNS, LARGEST_B = 100, 10_000_000, 100.0


def simulate_link(
    *,
    genotypes: Sources | None = None,
    region: str | None = None,
    variation: str = "paper",
    causal_variants: int = 3,
    pleiotropy: str = "ld",
    b_e: float = 0.2,
    b_u: float | None = None,
    seed: int,
    threads: int,
    out: FilePath | None = None,
) -> Result:
    """The inputs of link for one gene, by the design of the MR-link paper.

    Args:
        genotypes: Genotypes of one region: a PLINK prefix, or a BGEN, PGEN or VCF file. The people of several
            are stacked. By default 15,000 people and 3,101 variants are simulated.
        region: The interval of `genotypes` to use, such as 2:102000000-103000000.
        variation: paper, polygenic, untyped, weak, small_reference or case_control.
        causal_variants: How many the exposure has, and as many the unobserved one.
        pleiotropy: The unobserved exposure has no effect (none), or its variants are in LD with the
            exposure's (ld), or half of them (partial) or all of them (overlap) are the same.
        b_e: The exposure's effect on the outcome.
        b_u: The unobserved exposure's effect on the outcome. By default 0.4.
    """
    if out is None:
        raise InputError("The link design writes genotypes as PLINK files. Give --out for them.")
    _choices("--variation", variation, VARIATIONS)
    _causal_counts(causal_variants)
    scenario = _scenarios(pleiotropy, b_u, b_e)[-1]
    require(_suits(scenario, causal_variants), _PARTIAL_NEEDS)
    design = VARIATIONS[variation]
    whole = region_genotypes(genotypes, region, seed, threads)
    population = Population(whole, design.hide, design.reference_size, threads)
    seeds = [replicate_seed(seed, variation, causal_variants, 0)]
    (replicate,) = draw_replicates(population, design, causal_variants, [scenario], seeds)
    with output_files(Path(out), "simulate link") as stage:
        for name, cohort in (("cohort", population.outcome), ("reference", population.reference)):
            with PlinkWriter(stage, name, pl.from_pandas(cohort.genotypes.people)) as writer:
                writer.append(cohort.genotypes.variant_table, _hard_calls(cohort))
    notes = [
        "In that folder, analyse it with: omicmr link --exposure-stats exposure_stats.tsv --genotypes cohort "
        "--reference reference --phenotype phenotype.tsv"
    ]
    if not instrument_count(checked_locus(replicate)):
        notes.append("By chance, this exposure has no instrument. Try another --seed.")
    return Result(_tables(replicate), notes, scenario._asdict())


def evaluate_link(
    *,
    replicates: int = 200,
    methods: Names = ("sparse", "ridge"),
    genotypes: Sources | None = None,
    region: str | None = None,
    variations: Names = "paper",
    causal_variants: int | Sequence[int] = (1, 3, 5, 10),
    pleiotropy: Names = ("none", "ld"),
    b_e: float | Sequence[float] = 0.1,
    b_u: float | Sequence[float] | None = None,
    seed: int,
    threads: int,
) -> Result:
    """The study of the MR-link paper, by error rates, power, AUC, bias and coverage.

    Args:
        replicates: Simulated data sets for each scenario. The paper has 1,500.
        methods: The methods to compare: link's sparse, ridge and ols; and from summary statistics
            cis_sparse, ivw_clumped and the other methods of cis.
        genotypes: Genotypes of one region: a PLINK prefix, or a BGEN, PGEN or VCF file. The people of several
            are stacked. By default 15,000 people and 3,101 variants are simulated.
        region: The interval of `genotypes` to use, such as 2:102000000-103000000.
        variations: Any of paper, polygenic, untyped, weak, small_reference and case_control.
        causal_variants: How many the exposure has, and as many the unobserved one.
        pleiotropy: Any of none, ld, partial and overlap.
        b_e: The exposure's effects on the outcome, besides 0.
        b_u: The unobserved exposure's effects on the outcome. By default 0.4.
    """
    methods, variations = (
        _choices("--methods", methods, METHODS),
        _choices("--variations", variations, VARIATIONS),
    )
    counts, scenarios = _causal_counts(causal_variants), _scenarios(pleiotropy, b_u, b_e)
    suited = {count: [each for each in scenarios if _suits(each, count)] for count in counts}
    require(any(suited.values()), _PARTIAL_NEEDS)
    runs_each = len(variations) * len(counts) * len(scenarios) * len(methods)
    require(
        2 <= replicates <= MAX_RUNS // runs_each,
        f"--replicates must be from 2 to {MAX_RUNS // runs_each:,}, which makes {MAX_RUNS:,} runs.",
    )
    whole, parts = region_genotypes(genotypes, region, seed, threads), []
    batches = [
        (count, batch) for count, batch in product(counts, in_batches(range(replicates))) if suited[count]
    ]
    with progress("Simulating", len(variations) * len(batches)) as show, ThreadPoolExecutor(threads) as pool:
        for name in variations:
            population = Population(whole, VARIATIONS[name].hide, VARIATIONS[name].reference_size, threads)
            tasks = [Task(name, count, suited[count], batch, methods) for count, batch in batches]
            for part in pool.map(Task.run, tasks, [population] * len(tasks), [seed] * len(tasks)):
                parts.append(part)
                show(len(parts))
    runs = pl.concat(parts)
    tables = score_runs(to_pandas(runs))
    notes = [
        "A rate is the false-positive rate where b_e is 0, and otherwise the power, among the runs that give a p.",
        "Columns that end in _se are Monte Carlo errors.",
    ]
    if "ridge" in methods and (tables["summary"]["runs"] < MIN_GENES).any():
        notes.append(f"The ridge needs {MIN_GENES} runs with an instrument to calibrate. Raise --replicates.")
    return Result({**tables, "runs": runs}, notes)


def region_genotypes(sources: Sources | None, region: str | None, seed: int, threads: int) -> Genotypes:
    """All the people of the genotypes given, or simulated ones."""
    if sources is None:
        require(region is None, "--region chooses among the variants of --genotypes. Give both or neither.")
        return simulated_genotypes(
            PEOPLE, VARIANTS, np.random.default_rng(named_seed(seed, "link genotypes"))
        )
    listed = sources if isinstance(sources, Sequence) and not isinstance(sources, str) else [sources]
    require(listed, "--genotypes needs at least one cohort.")
    cohorts = [Genotypes.of(source) for source in listed]
    if interval := parse_region(region):
        inside = (pl.col("chrom") == interval.chrom) & pl.col("pos").is_between(interval.start, interval.end)
        masks = [cohort.variant_table.select(inside.fill_null(False)).to_series() for cohort in cohorts]
        require(all(mask.any() for mask in masks), f"--genotypes has no variant in --region {region}.")
        cohorts = [
            cohort.subset(variants=mask.to_numpy()) for cohort, mask in zip(cohorts, masks, strict=True)
        ]
    return stack_people(cohorts, threads)


_PARTIAL_NEEDS = "Partial overlap needs at least 2 --causal-variants."


def _suits(scenario: Scenario, causal: int) -> bool:
    return causal > 1 or scenario.pleiotropy != "partial"


def _distinct(flag: str, given: _Value | Sequence[_Value]) -> list[_Value]:
    values = list(dict.fromkeys(np.atleast_1d(np.asarray(given)).tolist()))
    require(values, f"{flag} needs at least one value.")
    return values


def _choices(flag: str, given: Names, known: Any) -> list[str]:
    names: list[str] = _distinct(flag, given)
    unknown = [name for name in names if name not in known]
    require(not unknown, f"{flag} cannot be {listing(unknown)}. Choose from: {listing(known, len(known))}.")
    return names


def _causal_counts(given: int | Sequence[int]) -> list[int]:
    counts: list[int] = _distinct("--causal-variants", given)
    valid = all(isinstance(count, int) and 1 <= count <= MAX_CAUSAL for count in counts)
    require(valid, f"--causal-variants takes whole numbers from 1 to {MAX_CAUSAL}.")
    return counts


def _effects(flag: str, given: float | Sequence[float]) -> list[float]:
    values: list[float] = _distinct(flag, given)
    valid = all(isinstance(value, int | float) and abs(value) <= LARGEST_B for value in values)
    require(valid, f"{flag} takes numbers from {-LARGEST_B:g} to {LARGEST_B:g}.")
    return [float(value) for value in values]


def _scenarios(
    pleiotropy: Names, b_u: float | Sequence[float] | None, b_e: float | Sequence[float]
) -> list[Scenario]:
    """Each comes with its null, which is first."""
    kinds = _choices("--pleiotropy", pleiotropy, PLEIOTROPY)
    require(
        b_u is None or kinds != ["none"],
        "--b-u is the size of pleiotropy, and --pleiotropy is none. Drop one.",
    )
    strengths = _effects("--b-u", PAPER_B_U if b_u is None else b_u)
    return [
        Scenario(kind, strength, effect)
        for kind in kinds
        for strength in ([0.0] if kind == "none" else strengths)
        for effect in dict.fromkeys([0.0, *_effects("--b-e", b_e)])
    ]


def _hard_calls(cohort: Cohort) -> Any:
    """As a .bed file codes them. A dosage is rounded."""
    counts = np.nan_to_num(cohort.genotypes.read().T.round(), nan=3).astype(np.uint8)
    return packed(np.pad(BED_CODES[counts], ((0, 0), (0, -cohort.people % 4))))


def _tables(replicate: Replicate) -> dict[str, pl.DataFrame]:
    population = replicate.population
    variants = population.outcome.genotypes.variant_table
    truth = [
        population.variants[effects.variants].select(
            pl.lit(trait).alias("trait"), pl.all(), effect=effects.sizes
        )
        for trait, effects in (("exposure", replicate.causal), ("unobserved", replicate.unobserved[0]))
    ]
    tables = {"truth": pl.concat(truth)}
    studies = (
        ("exposure", replicate.exposure, population.exposure),
        ("outcome", replicate.outcome_statistics.traits(0), population.outcome),
    )
    for trait, study, cohort in studies:
        tables[f"{trait}_stats"] = variants.select(
            pl.lit(trait).alias("trait"),
            pl.all(),
            eaf=study.eaf,
            beta=study.beta,
            se=study.se,
            n=cohort.people,
        ).filter(cohort.squares > 0)
    people = pl.from_pandas(population.outcome.genotypes.people)
    return tables | {"phenotype": people.with_columns(outcome=replicate.outcomes[:, 0])}
