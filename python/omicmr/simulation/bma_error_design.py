"""A design for MR-BMA in which the exposures' effects are estimates, with errors as real panels have."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from omicmr.base.errors import require
from omicmr.base.seeds import named_seed
from omicmr.base.types import Floats, Ints
from omicmr.io.effect_matrix import EffectMatrix
from omicmr.methods.bma.calibration import factor_errors
from omicmr.simulation.bma_design import check_shape, panel_source

VARIATIONS = ("plain", "selected", "overlap", "outside")
ERRORS = ("correlated", "independent")
# The size of the GWAS that a panel's own standard errors stand for.
PANEL_PEOPLE = 25_000
# The leading components of real z-scores are mostly signal, and the others mostly error.
LEADING_COMPONENTS, LEADING_SHARE, OTHER_SHARE = 6, 0.9, 0.4
# As on real NMR metabolites: the spread of the z-scores, and the errors of AMD over theirs.
SYNTHETIC_Z, OUTCOME_ERROR_RATIO = 2.5, 1.5
EFFECT_RANGE = (0.3, 0.6)
RESIDUAL_VARIANCE = 1.5
# In standard errors of the outcome. Three in eight outliers are among the strongest tenth of the variants.
OUTLIER_RANGE, STRONG_OUTLIERS = (4, 10), 3 / 8
# Selected variants reach p < 5e-8, and their true largest |z| has a Pareto law of index 2 over this range.
SELECTION_Z, TRUE_Z_RANGE = 5.45, (2, 60)
OVERLAP_CORRELATION = 0.5
NULL_VARIANTS = 2000


@dataclass(frozen=True)
class NoisyPanel:
    """True z-scores in a GWAS of `PANEL_PEOPLE`, with the standard errors and the correlation of the errors."""

    name: str
    variants: list[str]
    exposures: list[str]
    z: Floats
    se: Floats
    outcome_se: Floats
    correlation: Floats


class ErrorScenario(NamedTuple):
    panel: NoisyPanel
    variation: str
    errors: str
    exposure_people: int
    outcome_precision: float
    outliers: int
    causes: int


class ErrorReplicate(NamedTuple):
    """The matrices have the measured exposures, which are `columns` of the panel, and then the outcome.

    Attributes:
        correlation: Of the errors, as null variants estimate it.
        effects: The true effect of each of the panel's exposures, measured or not.
    """

    columns: Ints
    beta: Floats
    se: Floats
    correlation: Floats
    effects: Floats
    seed: int


def make_noisy_panel(
    name: str, matrix: EffectMatrix | None, outcome_se: Floats | None, seed: int
) -> NoisyPanel:
    source, size = panel_source(name, matrix, seed)
    random, n = np.random.default_rng(named_seed(seed, name, "errors")), len(source.variants)
    check_shape(f"The panel {name}", n, size)
    variants, exposures, beta, se = source.with_columns(
        np.sort(random.choice(len(source.exposures), size, replace=False))
    )
    if source is not matrix:
        eaf = random.uniform(0.1, 0.9, (n, 1))
        se, outcome_se = np.ones(size) / np.sqrt(2 * PANEL_PEOPLE * eaf * (1 - eaf)), None
        beta = SYNTHETIC_Z * beta * se
    require(
        se is not None and not np.isnan(se).all() and beta.any(0).all(),
        "This design needs a wide table as `matrix`, with effects and se_ or p_ columns for the exposures.",
    )
    assert se is not None
    of_variant, of_exposure = factor_errors(se)
    fitted = np.outer(of_variant, of_exposure)
    se = np.where(np.isnan(se), fitted, se)
    left, singular, right = np.linalg.svd(beta / se, full_matrices=False)
    true_z = (
        left
        * singular
        * np.where(np.arange(len(singular)) < LEADING_COMPONENTS, LEADING_SHARE, OTHER_SHARE)
        @ right
    )
    # The weakest variants show the correlation of the errors best.
    weighted = beta / se / np.maximum(1, ((beta / se) ** 2).mean(1, keepdims=True))
    unit = weighted / np.linalg.norm(weighted, axis=0)
    typical = OUTCOME_ERROR_RATIO * np.median(fitted, axis=1)
    outcome_se = typical if outcome_se is None else np.where(np.isnan(outcome_se), typical, outcome_se)
    return NoisyPanel(name, variants, exposures, true_z, se, outcome_se, unit.T @ unit)


def check_scenario(scenario: ErrorScenario) -> ErrorScenario:
    n, d = scenario.panel.z.shape
    require(1_000 <= scenario.exposure_people <= 10**7, "`exposure_people` must be from 1,000 to 10 million.")
    require(0.1 <= scenario.outcome_precision <= 100, "`outcome_precision` must be from 0.1 to 100.")
    require(
        0 <= scenario.outliers <= n // 4,
        f"`outliers` must be from 0 to {n // 4:,}, a quarter of the variants.",
    )
    require(
        0 <= scenario.causes < d - 1,
        f"`causes` must be from 0 to {d - 2:,} for the panel {scenario.panel.name}.",
    )
    require(
        scenario.causes or scenario.variation != "outside",
        "The variation outside needs `causes` of 1 or more.",
    )
    return scenario


def draw_noisy_replicate(scenario: ErrorScenario, number: int, seed: int) -> ErrorReplicate:
    """It depends on the seed, the scenario and its number alone."""
    panel, variation, errors, people, precision, outliers, causes = scenario
    own_seed = named_seed(seed, panel.name, *map(str, scenario[1:]), str(number))
    random, (n, d) = np.random.default_rng(own_seed), panel.z.shape
    correlation = np.eye(d + 1)
    if errors == "correlated":
        correlation[:d, :d] = panel.correlation
    if variation == "overlap":
        correlation[d, :d] = correlation[:d, d] = OVERLAP_CORRELATION * correlation[random.integers(d), :d]
    values, vectors = np.linalg.eigh(correlation)
    root = vectors * np.sqrt(np.maximum(values, 0)) @ vectors.T
    gain = np.sqrt(people / PANEL_PEOPLE)
    if variation in ("selected", "outside"):
        rows, true_z, noise = _select(panel.z, root, random)
    else:
        rows, true_z, noise = np.arange(n), gain * panel.z, random.standard_normal((n, d + 1)) @ root
    se = np.column_stack([panel.se[rows] / gain, panel.outcome_se[rows] / precision])
    effects, causal = np.zeros(d), random.choice(d, causes, replace=False)
    effects[causal] = _either_sign(EFFECT_RANGE, causes, random)
    direct = np.sqrt(RESIDUAL_VARIANCE - 1) * random.standard_normal(n)
    by_strength, strong = np.argsort(-np.abs(true_z).max(1)), round(STRONG_OUTLIERS * outliers)
    for pool, count in ((by_strength[: n // 10], strong), (by_strength[n // 10 :], outliers - strong)):
        direct[random.choice(pool, count, replace=False)] += _either_sign(OUTLIER_RANGE, count, random)
    true_beta = true_z * se[:, :d]
    beta = np.column_stack([true_beta, true_beta @ effects + direct * se[:, d]]) + noise * se
    columns = np.delete(np.arange(d), causal[:1] if variation == "outside" else [])
    traits = np.append(columns, d)
    estimated = np.corrcoef(root[traits] @ random.standard_normal((d + 1, NULL_VARIANTS)))
    return ErrorReplicate(columns, beta[:, traits], se[:, traits], estimated, effects, own_seed)


def _select(z: Floats, root: Floats, random: np.random.Generator) -> tuple[Ints, Floats, Floats]:
    """New variants that are significant for some exposure, with the errors that made them so.

    Each is a row of the panel, whose standard errors it takes, plus or less half of another.
    """
    n, (low, high) = len(z), TRUE_Z_RANGE
    shapes = z / np.maximum(np.abs(z).max(1, keepdims=True), 1e-12)
    batches: list[tuple[Ints, Floats, Floats]] = []
    while sum(len(batch[0]) for batch in batches) < n:
        first, second = random.integers(n, size=(2, 2 * n))
        true_z = shapes[first] + random.choice([-0.5, 0.5], (2 * n, 1)) * shapes[second]
        largest = np.minimum(low * (1 + random.pareto(2, (2 * n, 1))), high)
        true_z *= largest / np.maximum(np.abs(true_z).max(1, keepdims=True), 1e-12)
        noise = random.standard_normal((2 * n, len(root))) @ root
        kept = np.abs(true_z + noise[:, :-1]).max(1) > SELECTION_Z
        batches.append((first[kept], true_z[kept], noise[kept]))
    rows, true_z, noise = (np.concatenate(parts)[:n] for parts in zip(*batches, strict=True))
    return rows, true_z, noise


def _either_sign(sizes: tuple[float, float], count: int, random: np.random.Generator) -> Floats:
    return np.asarray(random.uniform(*sizes, count) * random.choice([-1, 1], count))
