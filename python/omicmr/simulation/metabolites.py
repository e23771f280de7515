"""A synthetic metabolite panel: clusters of correlated exposures, of which a few cause an outcome."""

from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from omicmr.base.errors import require
from omicmr.base.seeds import DEFAULT_SEED
from omicmr.base.types import Floats

if TYPE_CHECKING:
    import pandas as pd

CLUSTER_SIZE = 6
EXPOSURE_PEOPLE, OUTCOME_PEOPLE = 115_000, 100_000
# Per allele, in standard deviations of the exposure: about that of lipid variants on NMR metabolites.
TYPICAL_EFFECT = 0.04
OUTCOME = "disease"


class MetabolitePanel(NamedTuple):
    """A wide table whose outcome is named `outcome`, and the truth: exposure, effect, causal."""

    wide: "pd.DataFrame"
    truth: "pd.DataFrame"


def exposure_names(count: int) -> list[str]:
    return [f"M{number:0{len(str(count))}}" for number in range(1, count + 1)]


def correlated_effects(variants: int, exposures: int, random: np.random.Generator) -> Floats:
    """Heavy-tailed effects of unit variance.

    Neighbours in a cluster of six correlate at 0.6 to 0.96, like lipoprotein subclasses, and all
    exposures share one weaker factor.
    """

    def draw(columns: int) -> Floats:
        return np.asarray(random.laplace(0, 0.5**0.5, (variants, columns)))

    effects = draw(exposures)
    for j, r in enumerate(random.uniform(0.55, 0.95, exposures)):
        if j % CLUSTER_SIZE:
            effects[:, j] = r * effects[:, j - 1] + np.sqrt(1 - r * r) * effects[:, j]
    return np.asarray(np.sqrt(0.85) * effects + np.sqrt(0.15) * draw(1))


def metabolite_panel(
    variants: int = 150,
    exposures: int = 24,
    effects: tuple[float, ...] = (0.3, -0.25, 0.2),
    seed: int = DEFAULT_SEED,
) -> MetabolitePanel:
    """Summary statistics, with sampling error, in which `effects` go to exposures spread over the panel."""
    import pandas as pd

    require(len(effects) <= exposures, f"{exposures} exposures cannot hold {len(effects)} causal ones.")
    random, names = np.random.default_rng(seed), exposure_names(exposures)
    theta = np.zeros(exposures)
    for part, effect in zip(np.array_split(np.arange(exposures), len(effects) or 1), effects, strict=False):
        theta[random.choice(part)] = effect
    true_effects = TYPICAL_EFFECT * correlated_effects(variants, exposures, random)
    beta = np.column_stack([true_effects @ theta, true_effects])
    eaf = random.uniform(0.1, 0.9, variants)
    people = np.array([OUTCOME_PEOPLE] + [EXPOSURE_PEOPLE] * exposures)
    se = 1 / np.sqrt(2 * people * (eaf * (1 - eaf))[:, None])
    beta += se * random.standard_normal(beta.shape)
    columns: dict[str, object] = {"variant": [f"v{number + 1}" for number in range(variants)], "eaf": eaf}
    for j, trait in enumerate([OUTCOME, *names]):
        columns |= {f"beta_{trait}": beta[:, j], f"se_{trait}": se[:, j], f"n_{trait}": people[j]}
    return MetabolitePanel(
        pd.DataFrame(columns), pd.DataFrame({"exposure": names, "effect": theta, "causal": theta != 0})
    )
