"""The `bma` design of `simulate` and `evaluate`."""

from collections.abc import Sequence
from itertools import islice, product

import numpy as np
import pandas as pd

from omicmr.base.errors import listing, require
from omicmr.base.progress import progress
from omicmr.base.types import Floats, Names, Table
from omicmr.commands.command import as_list
from omicmr.io.effect_matrix import read_effect_matrix
from omicmr.result import Result
from omicmr.simulation.bma_design import (
    SETTINGS,
    EffectPanel,
    Scenario,
    draw_replicate,
    make_panel,
    make_scenario,
    prune_matrix,
)
from omicmr.simulation.bma_study import FALSE_POSITIVE_RATES, METHODS, Scores, score_replicates

MAX_REPLICATES = 100_000
REPLICATES_PER_TASK = 10
# Below this many fits, starting worker processes takes longer than the fits.
MIN_PARALLEL_FITS = 600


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
    require("outcome" not in names, "--matrix has a trait named outcome, as the simulated one is. Rename it.")
    wide = {"variant": effects.variants, "beta_outcome": data.y, "se_outcome": data.noise_sd}
    wide |= {f"beta_{name}": column for name, column in zip(names, data.x.T, strict=True)}
    truth = pd.DataFrame({"exposure": names, "effect": data.theta, "causal": data.theta != 0})
    notes.append("Analyse it with: omicmr bma wide.tsv --outcome outcome")
    return Result({"truth": truth, "wide": pd.DataFrame(wide)}, notes)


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
    from joblib import Parallel, delayed

    require(2 <= replicates <= MAX_REPLICATES, f"--replicates must be from 2 to {MAX_REPLICATES:,}.")
    methods = list(dict.fromkeys(as_list(methods)))
    unknown = [name for name in methods if name not in METHODS]
    require(not unknown, f"The bma design has no method {listing(unknown)}. Choose from: {listing(METHODS)}.")
    if panels is None:
        panels = ["150x12", "150x92", "2667x33"] if matrix is None else ["12", "all", "2667x33"]
    chosen, notes = _panels(list(dict.fromkeys(as_list(panels))), matrix, seed)
    levels = product(chosen, dict.fromkeys(as_list(settings)), dict.fromkeys(np.atleast_1d(r2).tolist()))
    scenarios = [make_scenario(*level) for level in levels]
    require(scenarios and methods, "--methods, --panels, --settings and --r2 each need at least one value.")

    step = REPLICATES_PER_TASK
    tasks = [range(first, min(first + step, replicates)) for first in range(0, replicates, step)]
    # scikit-learn's paths hold the GIL, so the workers are processes.
    workers = threads if len(scenarios) * replicates * len(methods) >= MIN_PARALLEL_FITS else 1
    finished = Parallel(workers, return_as="generator")(
        delayed(score_replicates)(scenario, task, methods, seed) for scenario in scenarios for task in tasks
    )
    summaries, curves = [], []
    with progress("Scenarios", len(scenarios)) as advance:
        for done, scenario in enumerate(scenarios, 1):
            scores = Scores(*map(np.concatenate, zip(*islice(finished, len(tasks)), strict=True)))
            summary, curve = _summarise(scenario, methods, scores)
            summaries.append(summary)
            curves.append(curve)
            advance(done)
    list(finished)
    tables = {"summary": pd.concat(summaries, ignore_index=True), "roc": pd.concat(curves, ignore_index=True)}
    if (tables["summary"].replicates < replicates).any():
        notes.append("Some fits gave no estimate, as mv_ivw does with too few variants: see replicates.")
    return Result(tables, [*notes, "Columns that end in _se are Monte Carlo errors."])


def _panels(names: list[str], source: Table | None, seed: int) -> tuple[list[EffectPanel], list[str]]:
    if source is None:
        return [make_panel(name, None, seed) for name in names], []
    require(any("x" not in name for name in names), "Synthetic panels do not use --matrix. Drop one.")
    whole, notes = read_effect_matrix(source)
    matrix = prune_matrix(whole)
    if lost := [name for name in whole.columns if name not in matrix.columns]:
        notes.append(f"Left out, as correlated above 0.99 with an earlier one ({len(lost)}): {listing(lost)}")
    return [make_panel(name, matrix, seed) for name in names], notes


def _mean_and_error(values: Floats) -> tuple[Floats, Floats]:
    """Over the replicates that have a value."""
    table = pd.DataFrame(values.reshape(len(values), -1))
    return table.mean().to_numpy(), table.sem().to_numpy()


def _summarise(scenario: Scenario, methods: list[str], scores: Scores) -> tuple[pd.DataFrame, pd.DataFrame]:
    panel, setting, r2 = scenario
    labels = {"panel": panel.name, "variants": len(panel.x), "exposures": panel.size}
    summary = pd.DataFrame({**labels, "setting": setting, "r2": r2, "method": methods})
    roc = summary.merge(pd.DataFrame({"fpr": FALSE_POSITIVE_RATES}), how="cross")
    roc["tpr"], roc["tpr_se"] = _mean_and_error(scores.roc)
    summary["replicates"] = (~np.isnan(scores.auc)).sum(0)
    for name, values in (("auc", scores.auc), ("mse", scores.mse)):
        summary[name], summary[f"{name}_se"] = _mean_and_error(values)
    if "bma" in methods:
        # The methods see the same data, so their paired differences are more precise than they are.
        for name, values in (("auc", scores.auc), ("mse", scores.mse)):
            gaps = values - values[:, [methods.index("bma")]]
            summary[f"{name}_minus_bma"], summary[f"{name}_minus_bma_se"] = _mean_and_error(gaps)
    return summary, roc
