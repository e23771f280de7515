"""The `bma` design of `simulate` and `evaluate`."""

from collections.abc import Sequence
from functools import partial
from itertools import product

import numpy as np
import polars as pl

from omicmr.base.errors import listing, require
from omicmr.base.types import Names, Table
from omicmr.commands.command import as_list
from omicmr.io.effect_matrix import read_effect_matrix
from omicmr.result import Result
from omicmr.simulation.bma_design import (
    SETTINGS,
    EffectPanel,
    PaperScenario,
    draw_replicate,
    make_panel,
    make_scenario,
    prune_matrix,
)
from omicmr.simulation.bma_replicates import mean_and_error, run_replicates
from omicmr.simulation.bma_study import FALSE_POSITIVE_RATES, METHODS, PaperScores, score_replicate


def simulate_bma(
    *, matrix: Table | None = None, panel: str | None = None, setting: str = "A", r2: float = 0.3, seed: int
) -> Result:
    """The design of the MR-BMA paper, as a wide table.

    Args:
        matrix: Effects on exposures: a wide table, or variant and then one column an exposure.
        panel: The exposures: all those of `matrix` (the default with it), a number of them at random, or a
            synthetic VARIANTSxEXPOSURES (150x12 by default).
        setting: A has four effects of 0.3, and B adds four of -0.3.
        r2: The share of the outcome's variance that the exposures explain.
    """
    name = panel if panel is not None else "150x12" if matrix is None else "all"
    (effects,), notes = _panels([str(name)], matrix, seed)
    data = draw_replicate(make_scenario(effects, setting, r2), 0, seed)
    names = [effects.exposures[column] for column in data.columns]
    require("outcome" not in names, "`matrix` has a trait named outcome, as the simulated one is. Rename it.")
    wide = {"variant": effects.variants, "beta_outcome": data.y, "se_outcome": data.noise_sd}
    wide |= {f"beta_{name}": column for name, column in zip(names, data.x.T, strict=True)}
    truth = pl.DataFrame({"exposure": names, "effect": data.theta, "causal": data.theta != 0})
    notes.append("Analyse it with: omicmr bma wide.tsv --outcome outcome --model published")
    return Result({"truth": truth, "wide": pl.DataFrame(wide)}, notes)


def evaluate_bma(
    *,
    replicates: int = 100,
    methods: Names = METHODS,
    matrix: Table | None = None,
    panels: Names | None = None,
    settings: Names = tuple(SETTINGS),
    r2: float | Sequence[float] = (0.1, 0.3, 0.5),
    seed: int,
    threads: int,
) -> Result:
    """The study of the MR-BMA paper, by ROC curves and mean squared error.

    Args:
        replicates: Simulated data sets for each scenario. The paper has 1,000.
        methods: The methods to compare.
        matrix: Effects on exposures: a wide table, or variant and then one column an exposure.
        panels: Each is all, for the exposures of `matrix`; a number of them, at random; or a synthetic
            VARIANTSxEXPOSURES. By default 12,all,2667x33, or without `matrix` 150x12,150x92,2667x33.
        settings: A has four effects of 0.3, and B adds four of -0.3.
        r2: The shares of the outcome's variance that the exposures explain.
    """
    methods = chosen_names("methods", methods, METHODS)
    if panels is None:
        panels = ["150x12", "150x92", "2667x33"] if matrix is None else ["12", "all", "2667x33"]
    chosen, notes = _panels(list(dict.fromkeys(as_list(panels))), matrix, seed)
    levels = product(chosen, dict.fromkeys(as_list(settings)), dict.fromkeys(np.atleast_1d(r2).tolist()))
    scenarios = [make_scenario(*level) for level in levels]
    require(scenarios, "`panels`, `settings` and `r2` each need at least one value.")
    score = partial(score_replicate, methods=methods, seed=seed, threads=threads)
    summaries, curves = zip(
        *(
            _summarise(scenario, methods, PaperScores(*map(np.array, zip(*scores, strict=True))))
            for scenario, scores in run_replicates(score, scenarios, replicates, threads)
        ),
        strict=True,
    )
    tables: dict[str, pl.DataFrame] = {"summary": pl.concat(summaries), "roc": pl.concat(curves)}
    if (tables["summary"]["replicates"] < replicates).any():
        notes.append("Some fits gave no estimate, as mv_ivw does with too few variants: see replicates.")
    return Result(tables, [*notes, "Columns that end in _se are Monte Carlo errors."])


def chosen_names(argument: str, given: Names, known: Sequence[str]) -> list[str]:
    names = list(dict.fromkeys(as_list(given)))
    unknown = [name for name in names if name not in known]
    require(
        names and not unknown,
        f"`{argument}` cannot be {listing(unknown) or 'empty'}. Choose from: {listing(known)}.",
    )
    return names


def _panels(names: list[str], source: Table | None, seed: int) -> tuple[list[EffectPanel], list[str]]:
    if source is None:
        return [make_panel(name, None, seed) for name in names], []
    require(any("x" not in name for name in names), "Synthetic panels do not use `matrix`. Drop one.")
    whole, notes = read_effect_matrix(source)
    matrix = prune_matrix(whole)
    if lost := [name for name in whole.exposures if name not in matrix.exposures]:
        notes.append(f"Left out, as correlated above 0.99 with an earlier one ({len(lost)}): {listing(lost)}")
    return [make_panel(name, matrix, seed) for name in names], notes


def _summarise(
    scenario: PaperScenario, methods: list[str], scores: PaperScores
) -> tuple[pl.DataFrame, pl.DataFrame]:
    panel, setting, r2 = scenario
    labels = {
        "panel": panel.name,
        "variants": len(panel.x),
        "exposures": panel.size,
        "setting": setting,
        "r2": r2,
    }
    curves = {
        "method": np.repeat(methods, len(FALSE_POSITIVE_RATES)),
        "fpr": np.tile(FALSE_POSITIVE_RATES, len(methods)),
    }
    figures = {"auc": scores.auc, "mse": scores.mse}
    if "bma" in methods:
        # The methods see the same data, so their paired differences are more precise than they are.
        figures |= {
            f"{name}_minus_bma": each - each[:, [methods.index("bma")]] for name, each in figures.items()
        }
    counts = {"method": methods, "replicates": (~np.isnan(scores.auc)).sum(0)}
    summary = pl.DataFrame({**labels, **counts, **mean_and_error(figures)})
    roc = pl.DataFrame({**labels, **curves, **mean_and_error({"tpr": scores.roc})})
    return summary.cast({pl.Int32: pl.Int64}), roc.cast({pl.Int32: pl.Int64})
