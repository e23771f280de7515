"""The whole analysis of one outcome: the fit, its diagnostics, the repeat and the prior sensitivity."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from omicmr.base.errors import InputError, require
from omicmr.base.types import Bools, Floats, Ints
from omicmr.methods.bma import design as checks
from omicmr.methods.bma import summaries
from omicmr.methods.bma.diagnostics import Diagnostics, diagnose_leaders, flag
from omicmr.methods.bma.permutations import PermutationTest, permutation_test
from omicmr.methods.bma.search import Posterior, Prior, Problem, Search, average_models
from omicmr.methods.classical.multivariable import conditional_f
from omicmr.methods.classical.weighted_regression import MIN_UNEXPLAINED_LD

# Squares of effects over standard errors must neither overflow nor vanish.
MAX_Z = 1e15
SENSITIVITY_GRID = {"prior_prob": (0.01, 0.05, 0.1, 0.2, 0.3), "prior_variance": (0.01, 0.09, 0.25, 0.49)}
SENSITIVITY_PRECISION = 0.005
SENSITIVITY_CHEAP_MODELS = 2e6
SENSITIVITY_MAX_SWEEPS = 20_000


@dataclass(frozen=True)
class Options:
    search: Search
    permutations: int
    group_r: float
    sensitivity: bool
    rescale: bool
    outcome_type: checks.OutcomeType


class Units(NamedTuple):
    """The standard deviations that the table implies, and the divisors of the effects for the fit."""

    exposure_sds: Floats
    outcome_sd: float
    exposure_scales: Floats
    outcome_scale: float

    @property
    def per_effect(self) -> Floats:
        """Turns fitted effects into outcome units per exposure unit."""
        return self.outcome_scale / self.exposure_scales


class Fit(NamedTuple):
    """The analysis of one set of variants. Effects are on the scale of the fit."""

    problem: Problem
    posterior: Posterior
    intervals: Floats
    groups: Ints
    group_mips: Floats
    test: PermutationTest | None


class Sensitivity(NamedTuple):
    parameter: str
    value: float
    posterior: Posterior


@dataclass(frozen=True)
class Analysis:
    """`unflagged` is `fit` itself if no variant is flagged, and None if too few would be left."""

    design: checks.Design
    units: Units
    correlation: Floats
    mean_f: Floats
    conditional_f: Floats
    fit: Fit
    leaders: list[Diagnostics]
    flagged: Bools
    unflagged: Fit | None
    sensitivity: list[Sensitivity]


def analyse(design: checks.Design, prior: Prior, ld: Floats | None, options: Options) -> Analysis:
    table, units = design.table, _units(design, options)
    bx = design.of_exposures(table.beta)
    by, by_se = table.beta[design.rows, design.outcome], table.se[design.rows, design.outcome]
    with np.errstate(over="ignore"):
        weighted = np.column_stack([bx * units.per_effect, by]) / by_se[:, None]
    require(
        np.abs(weighted).max() < MAX_Z and np.abs(weighted[:, -1]).max() > 1 / MAX_Z,
        f"{table.label}: the effects are out of all proportion to se_{design.outcome_name}. Check their units.",
    )
    correlation = checks.correlations(bx)

    def fit_to(kept: Bools) -> Fit:
        columns = weighted[kept] if ld is None else _whiten(weighted[kept], ld[np.ix_(kept, kept)])
        return _fit(Problem(columns[:, :-1], columns[:, -1], prior), correlation, options)

    fit = fit_to(np.ones(len(by), bool))
    leaders = diagnose_leaders(fit.problem, fit.posterior)
    flagged = flag(leaders)
    enough = (~flagged).sum() >= checks.MIN_VARIANTS and by[~flagged].any()
    unflagged = None if not enough else fit_to(~flagged) if flagged.any() else fit
    sensitivity = list(_vary_prior(fit.problem, fit.posterior)) if options.sensitivity else []
    mean_f, given_others = _instrument_strength(bx, design.of_exposures(table.se), ld)
    return Analysis(
        design, units, correlation, mean_f, given_others, fit, leaders, flagged, unflagged, sensitivity
    )


def _units(design: checks.Design, options: Options) -> Units:
    sds, outcome_sd = checks.trait_sds(design)
    if not options.rescale:
        return Units(sds, outcome_sd, np.ones(len(sds)), 1.0)
    if options.outcome_type == "quantitative" and np.isnan(outcome_sd):
        raise InputError(
            f"--outcome-type quantitative needs the columns eaf and n_{design.outcome_name} in "
            f"{design.table.label}, to tell the outcome's scale. Add them, or leave the flag out."
        )
    outcome_scale = checks.outcome_scale(outcome_sd, options.outcome_type)
    return Units(sds, outcome_sd, checks.exposure_scales(sds), outcome_scale)


def _whiten(columns: Floats, ld: Floats) -> Floats:
    """By the symmetric root, which leaves each row as near as can be to its own variant, in any order."""
    values, vectors = np.linalg.eigh(ld)
    if values[0] < MIN_UNEXPLAINED_LD:
        raise InputError(
            "The matrix of --ld is singular for these variants: some repeat what others tell. "
            "Clump them, or remove some with --exclude."
        )
    return np.asarray(vectors @ (vectors.T @ columns / np.sqrt(values)[:, None]))


def _fit(problem: Problem, correlation: Floats, options: Options) -> Fit:
    posterior = average_models(problem, options.search)
    draws = summaries.draw_models(problem, posterior)
    groups = summaries.group_exposures(correlation, posterior.mip, options.group_r)
    # The test must not depend on the outcome through a size limit that was raised for it.
    search = replace(options.search, max_size=min(options.search.max_size, len(groups)))
    return Fit(
        problem,
        posterior,
        summaries.effect_intervals(problem, posterior.mip, draws, search.seed),
        groups,
        summaries.group_inclusion(groups, posterior.mip, draws),
        permutation_test(problem, search, options.permutations) if options.permutations else None,
    )


def _vary_prior(problem: Problem, posterior: Posterior) -> Iterator[Sensitivity]:
    search = replace(
        posterior.search,
        method="auto",
        may_grow=False,
        iterations=SENSITIVITY_MAX_SWEEPS,
        precision=SENSITIVITY_PRECISION,
        cheap_models=SENSITIVITY_CHEAP_MODELS,
    )
    for (parameter, values), name in zip(SENSITIVITY_GRID.items(), Prior._fields, strict=True):
        for value in values:
            prior = problem.prior._replace(**{name: np.full(len(posterior.mip), value)})
            known = np.array_equal(prior, problem.prior) and posterior.search.method != "shotgun"
            varied = posterior if known else average_models(problem.with_prior(prior), search)
            yield Sensitivity(parameter, value, varied)


def _instrument_strength(bx: Floats, bx_se: Floats, ld: Floats | None) -> tuple[Floats, Floats]:
    """The mean F, and the conditional F on the variants that have every exposure's standard error."""
    known = ~np.isnan(bx_se)
    squares = np.where(known, bx / bx_se, 0.0) ** 2
    mean_f = np.where(known.any(0), squares.sum(0) / np.maximum(known.sum(0), 1), np.nan)
    rows = known.all(1)
    return mean_f, conditional_f(bx[rows], bx_se[rows], None if ld is None else ld[np.ix_(rows, rows)])
