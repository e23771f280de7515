"""The `bma-error` design of `simulate` and `evaluate`."""

from collections.abc import Sequence
from functools import partial
from itertools import product

import numpy as np
import polars as pl

from omicmr.base.errors import listing, require
from omicmr.base.types import Names, Table
from omicmr.commands.command import as_list
from omicmr.commands.designs.bma import chosen_names
from omicmr.io.effect_matrix import read_effect_matrix
from omicmr.result import Result
from omicmr.simulation.bma_error_design import (
    ERRORS,
    PANEL_PEOPLE,
    VARIATIONS,
    ErrorScenario,
    NoisyPanel,
    check_scenario,
    draw_noisy_replicate,
    make_noisy_panel,
)
from omicmr.simulation.bma_error_study import FIGURES, METHODS, calibration_table, score_noisy_replicate
from omicmr.simulation.bma_replicates import mean_and_error, run_replicates


def simulate_bma_error(
    *,
    matrix: Table | None = None,
    panel: str | None = None,
    outcome: str | None = None,
    variation: str = "plain",
    errors: str = "correlated",
    exposure_people: int = PANEL_PEOPLE,
    outcome_precision: float = 5,
    outliers: int = 0,
    causes: int = 4,
    seed: int,
) -> Result:
    """A wide table whose exposures' effects carry error, with the correlation of those errors.

    Args:
        matrix: A wide table of real effects on exposures, with their se_ or p_ columns.
        panel: The exposures: all those of `matrix` (the default with it), a number of them at random, or a
            synthetic VARIANTSxEXPOSURES (150x30 by default).
        outcome: A trait of `matrix` that is no exposure, but lends its standard errors to the outcome.
        variation: plain has the panel's variants. selected has stronger ones, chosen at p < 5e-8. overlap has an
            outcome that shares people with the exposures. outside is as selected, with one cause unmeasured.
        errors: The exposures' errors are correlated, as in one cohort, or independent.
        exposure_people: The size of the exposures' GWAS. The errors of `matrix` stand for 25,000.
        outcome_precision: How many times smaller the outcome's errors are than those of a GWAS like AMD's.
        outliers: How many variants have a large direct effect on the outcome.
        causes: How many exposures cause the outcome.
    """
    (chosen,), notes = _panels(None if panel is None else str(panel), matrix, outcome, seed)
    (variation,), (errors,) = (
        chosen_names("variation", variation, VARIATIONS),
        chosen_names("errors", errors, ERRORS),
    )
    scenario = ErrorScenario(
        chosen, variation, errors, exposure_people, float(outcome_precision), outliers, causes
    )
    data = draw_noisy_replicate(check_scenario(scenario), 0, seed)
    traits = [*(chosen.exposures[column] for column in data.columns), "outcome"]
    require(
        "outcome" not in traits[:-1],
        "`matrix` has a trait named outcome, as the simulated one is. Rename it.",
    )
    wide = pl.DataFrame({"variant": chosen.variants}).with_columns(
        pl.Series(f"{statistic}_{trait}", values[:, column])
        for column, trait in enumerate(traits)
        for statistic, values in (("beta", data.beta), ("se", data.se))
    )
    measured = np.isin(np.arange(len(data.effects)), data.columns)
    truth = {
        "exposure": chosen.exposures,
        "effect": data.effects,
        "causal": data.effects != 0,
        "measured": measured,
    }
    correlation = pl.DataFrame({"trait": traits, **dict(zip(traits, data.correlation, strict=True))})
    notes.append(
        "Analyse it with: omicmr bma wide.tsv --outcome outcome --error-correlation error_correlation.tsv"
    )
    return Result({"truth": pl.DataFrame(truth), "wide": wide, "error_correlation": correlation}, notes)


def evaluate_bma_error(
    *,
    replicates: int = 200,
    methods: Names = ("robust", "published"),
    matrix: Table | None = None,
    panels: Names | None = None,
    outcome: str | None = None,
    variations: Names = "plain",
    errors: Names = ERRORS,
    exposure_people: int | Sequence[int] = (PANEL_PEOPLE, 10 * PANEL_PEOPLE),
    outcome_precision: float | Sequence[float] = (1, 5),
    outliers: int | Sequence[int] = (0, 8),
    causes: int | Sequence[int] = (0, 1, 4),
    seed: int,
    threads: int,
) -> Result:
    """MR-BMA's false discoveries, power and coverage when the exposures' effects carry error.

    Args:
        replicates: Simulated data sets for each scenario.
        methods: Any of robust, robust_unknown (without the errors' correlation), published and published_unflagged.
        matrix: A wide table of real effects on exposures, with their se_ or p_ columns.
        panels: Each is all, for the exposures of `matrix`; a number of them, at random; or a synthetic
            VARIANTSxEXPOSURES. By default all, or without `matrix` 150x30.
        outcome: A trait of `matrix` that is no exposure, but lends its standard errors to the outcome.
        variations: Any of plain, selected, overlap and outside, as in `simulate`.
        errors: The exposures' errors are correlated, as in one cohort, or independent.
        exposure_people: The sizes of the exposures' GWAS. The errors of `matrix` stand for 25,000.
        outcome_precision: How many times smaller the outcome's errors are than those of a GWAS like AMD's.
        outliers: How many variants have a large direct effect on the outcome.
        causes: How many exposures cause the outcome.
    """
    methods = chosen_names("methods", methods, METHODS)
    chosen, notes = _panels(panels, matrix, outcome, seed)
    levels = product(
        chosen,
        chosen_names("variations", variations, VARIATIONS),
        chosen_names("errors", errors, ERRORS),
        _whole_numbers("exposure_people", exposure_people),
        dict.fromkeys(np.atleast_1d(outcome_precision).astype(float).tolist()),
        _whole_numbers("outliers", outliers),
        _whole_numbers("causes", causes),
    )
    # Without a cause, none can be left out.
    scenarios = [
        check_scenario(ErrorScenario(*level)) for level in levels if level[-1] or level[1] != "outside"
    ]
    require(
        scenarios,
        "These settings leave no scenario. Give each a value, and `causes` one above 0 for outside.",
    )
    score = partial(score_noisy_replicate, methods=methods, seed=seed, threads=threads)
    summaries, bands = [], []
    for scenario, scores in run_replicates(score, scenarios, replicates, threads):
        figures = np.array([one.figures for one in scores]).transpose(2, 0, 1)
        labels = {
            **scenario._asdict(),
            "panel": scenario.panel.name,
            "method": methods,
            "replicates": replicates,
        }
        summaries.append(
            pl.DataFrame(labels | mean_and_error(dict(zip(FIGURES, figures, strict=True))), nan_to_null=True)
        )
        bands.append(np.sum([one.bands for one in scores], axis=0))
    summary = pl.concat(summaries).cast({pl.Int32: pl.Int64})
    notes.append("Picks are at an fdr of 0.05. Columns that end in _se are Monte Carlo errors.")
    return Result(
        {"summary": summary, "calibration": calibration_table(np.sum(bands, axis=0), methods)}, notes
    )


def _whole_numbers(argument: str, given: int | Sequence[int]) -> list[int]:
    values = np.atleast_1d(given).tolist()
    require(
        all(isinstance(value, int) for value in values), f"`{argument}` takes whole numbers, not {given!r}."
    )
    return list(dict.fromkeys(values))


def _panels(
    names: Names | None, source: Table | None, outcome: str | None, seed: int
) -> tuple[list[NoisyPanel], list[str]]:
    names = list(dict.fromkeys(as_list(names))) or ["150x30" if source is None else "all"]
    if source is None:
        require(outcome is None, "`outcome` names a trait of `matrix`. Give both or neither.")
        return [make_noisy_panel(name, None, None, seed) for name in names], []
    require(any("x" not in name for name in names), "Synthetic panels do not use `matrix`. Drop one.")
    matrix, notes = read_effect_matrix(source)
    outcome_se = None
    if outcome is not None:
        require(
            outcome in matrix.exposures,
            f"`matrix` has no trait {outcome}. Its traits are: {listing(matrix.exposures)}.",
        )
        column = matrix.exposures.index(outcome)
        outcome_se = None if matrix.se is None else matrix.se[:, column]
        matrix = matrix.with_columns(np.delete(np.arange(len(matrix.exposures)), column))
    return [make_noisy_panel(name, matrix, outcome_se, seed) for name in names], notes
