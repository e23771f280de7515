"""The `bma` command."""

from dataclasses import replace
from typing import Literal

import numpy as np
import pandas as pd

from omicmr.analyses.bma_notes import bma_details, bma_notes
from omicmr.analyses.bma_tables import bma_tables
from omicmr.analyses.mr_instruments import InstrumentChooser
from omicmr.base.errors import listing, require
from omicmr.base.seeds import DEFAULT_SEED, named_seed
from omicmr.base.types import FilePath, Floats, Names, Table
from omicmr.commands.command import as_list, command
from omicmr.io.ld_matrix import LdMatrix, read_ld_matrix
from omicmr.io.priors import check_prior, read_priors
from omicmr.io.wide import WideTable, read_wide
from omicmr.methods.bma.design import Design, Dropped, check_design, require_variants
from omicmr.methods.bma.search import DEFAULT_MAX_SIZE, MAX_SIZE, PRECISION, Prior, Search
from omicmr.methods.bma.workflow import Analysis, Options, analyse
from omicmr.result import Result

STEPS = ("prune", "rescale", "sensitivity")
MAX_EXPOSURES = 10_000
MAX_PERMUTATIONS = 10**8
MAX_ITERATIONS = 10**10


@command
def bma(
    wide: Table,
    *,
    outcome: Names,
    exposures: Names | None = None,
    exclude: Names | None = None,
    prior_prob: float = 0.1,
    prior_variance: float = 0.25,
    priors: Table | None = None,
    ld: Table | None = None,
    ld_variants: Table | None = None,
    min_size: int = 0,
    max_size: int | None = None,
    search: Literal["auto", "exact", "shotgun", "sampler"] = "auto",
    iterations: int | None = None,
    precision: float | None = None,
    permutations: int = 0,
    group_r: float = 0.8,
    outcome_type: Literal["auto", "quantitative", "binary"] = "auto",
    skip: Names | None = None,
    seed: int = DEFAULT_SEED,
    threads: int = 0,
    out: FilePath | None = None,
) -> Result:
    """Rank many correlated exposures by their probability of causing an outcome (MR-BMA).

    It checks the design, averages over models, flags outlying and influential variants, repeats the
    analysis without them, and varies the prior.

    Args:
        wide: A wide table of harmonised effects: variant, beta_TRAIT, and se_TRAIT for the outcome.
        exposures: The exposures to analyse, by name. By default every trait but the outcomes.
        exclude: Variants to leave out, by name.
        prior_prob: The prior probability that an exposure is causal.
        prior_variance: The prior variance of a causal effect, per standard deviation of the exposure.
        priors: A table of exposure, and prior_prob or prior_variance, for exposures with their own prior.
        min_size: The fewest exposures in a model.
        max_size: The most exposures in a model. By default 12, which auto and sampler raise while the
            largest models hold over 1% of the posterior.
        search: How to explore the models. auto enumerates up to 250 million, and otherwise samples.
        iterations: The moves of the shotgun (100,000 by default), or the most sweeps of the sampler.
        precision: The standard error of the MIPs at which the sampler stops (0.001 by default).
        permutations: Permutations for the p-values, which test that no exposure is causal.
        group_r: The correlation from which exposures are grouped with a leading one.
        outcome_type: A quantitative outcome is put in standard deviations, and a binary one stays in log
            odds. auto takes it to be quantitative only if its errors are too small for log odds.
        skip: Steps to leave out. prune drops exposures with no instrument at p < 5e-8, and one of each pair
            correlated above 0.99. rescale puts traits in standard deviations, where se, n and eaf show
            that they are not. sensitivity repeats the analysis over a range of priors.
    """
    strange = [step for step in as_list(skip) if step not in STEPS]
    require(not strange, f"--skip cannot be {listing(strange)}. Choose from: {listing(STEPS)}.")
    prune, rescale, sensitivity = (step not in as_list(skip) for step in STEPS)
    check_prior("--prior-prob", "prior_prob", prior_prob)
    check_prior("--prior-variance", "prior_variance", prior_variance)
    require(0 < group_r <= 1, f"--group-r must be above 0 and at most 1, not {group_r}.")
    require(permutations <= MAX_PERMUTATIONS, f"--permutations can be at most {MAX_PERMUTATIONS:,}.")
    require(rescale or outcome_type == "auto", "--outcome-type has no effect with --skip rescale. Drop one.")
    require(ld is not None or ld_variants is None, "--ld-variants labels the rows of --ld. Give --ld too.")
    _check_effort(search, iterations, precision)
    largest = max(DEFAULT_MAX_SIZE, min_size) if max_size is None else max_size
    require(largest >= 1, "--max-size must be at least 1.")
    require(min_size <= largest, f"--min-size {min_size} is above --max-size {largest}. Change one.")

    table = read_wide(wide)
    outcomes, candidates = _choose_traits(table, as_list(outcome), exposures)
    excluded = set(as_list(exclude))
    unknown = sorted(excluded.difference(table.variants))
    require(not unknown, f"{table.label} has no variant {listing(unknown)}. Correct --exclude.")
    own_priors = {} if priors is None else read_priors(priors, table)
    matrix = None if ld is None else read_ld_matrix(ld, ld_variants)
    completed = InstrumentChooser(table, candidates, outcomes, None)
    table = replace(table, se=completed.se)

    analyses, notes = [], completed.notes
    for column in outcomes:
        design = check_design(table, column, candidates, excluded, prune)
        correlation, ld_notes = (None, []) if matrix is None else _match_ld(design, matrix)
        _check_sizes(design, min_size, largest)
        exploration = Search(
            method=search,
            min_size=int(min_size),
            max_size=int(largest),
            may_grow=max_size is None and search in ("auto", "sampler"),
            iterations=iterations,
            precision=precision or PRECISION,
            seed=named_seed(seed, design.outcome_name),
            threads=threads,
        )
        options = Options(exploration, int(permutations), group_r, sensitivity, rescale, outcome_type)
        prior = Prior(
            *(
                np.array([own_priors.get((name, j), default) for j in design.columns], dtype=float)
                for name, default in (("prior_prob", prior_prob), ("prior_variance", prior_variance))
            )
        )
        analyses.append(analyse(design, prior, correlation, options))
        prefix = f"{design.outcome_name}: " if len(outcomes) > 1 else ""
        notes += [prefix + note for note in (*bma_notes(analyses[-1], options), *ld_notes)]
    require(
        (iterations is None and precision is None)
        or any(a.fit.posterior.search.method != "exact" for a in analyses),
        "--search auto scores every model here, so --iterations and --precision have no effect. "
        "Drop them, or give --search sampler.",
    )
    return Result(_stack(analyses), notes, {a.design.outcome_name: bma_details(a) for a in analyses})


def _check_effort(search: str, iterations: int | None, precision: float | None) -> None:
    if iterations is not None:
        require(search != "exact", "--iterations has no effect on --search exact. Drop one.")
        require(1 <= iterations <= MAX_ITERATIONS, f"--iterations must be from 1 to {MAX_ITERATIONS:,}.")
    if precision is not None:
        require(search in ("auto", "sampler"), f"--precision has no effect on --search {search}. Drop one.")
        require(1e-5 <= precision <= 0.1, f"--precision must be from 0.00001 to 0.1, not {precision}.")


def _check_sizes(design: Design, min_size: int, max_size: int) -> None:
    count = len(design.columns)
    require(min_size <= count, f"--min-size {min_size} is above the {count} exposures in use. Lower it.")
    require(min(max_size, count) <= MAX_SIZE, f"A model holds at most {MAX_SIZE} exposures. Lower the sizes.")


def _choose_traits(
    table: WideTable, outcome: list[str], exposures: Names | None
) -> tuple[list[int], list[int]]:
    require(outcome, f"Name an outcome with --outcome. The traits are: {listing(table.traits, 20)}.")
    outcomes = list(dict.fromkeys(map(table.index, outcome)))
    if exposures is None:
        chosen = [column for column in range(len(table.traits)) if column not in outcomes]
    else:
        chosen = list(dict.fromkeys(map(table.index, as_list(exposures))))
    both = [table.traits[column] for column in outcomes if column in chosen]
    require(not both, f"{listing(both)} is in both --outcome and --exposures. Remove it from one.")
    require(chosen, f"{table.label} leaves no exposure. Add beta_ columns, or name some in --exposures.")
    require(
        len(chosen) <= MAX_EXPOSURES,
        f"{table.label} has {len(chosen):,} exposures, and the limit is {MAX_EXPOSURES:,}. Use --exposures.",
    )
    return outcomes, chosen


def _match_ld(design: Design, matrix: LdMatrix) -> tuple[Floats, list[str]]:
    """Keeps the design's variants that `mr` would use with this LD, and gives their correlations."""
    table, columns = design.table, design.columns.tolist()
    beta = np.full_like(table.beta, np.nan)
    beta[design.rows] = table.beta[design.rows]
    chooser = InstrumentChooser(replace(table, beta=beta, notes=[]), columns, [design.outcome], matrix)
    rows = chooser.joint_rows(columns, design.outcome)
    wanted = set(design.variants)
    lost = chooser.dropped().itertuples(index=False, name=None)
    design.dropped += [Dropped(None, variant, reason) for _, variant, reason in lost if variant in wanted]
    design.rows = rows
    require_variants(design)
    correlation = chooser.ld(rows)
    assert correlation is not None
    return correlation, chooser.notes


def _stack(analyses: list[Analysis]) -> dict[str, pd.DataFrame]:
    parts = [bma_tables(analysis) for analysis in analyses]
    return {name: pd.concat([part[name] for part in parts], ignore_index=True) for name in parts[0]}
