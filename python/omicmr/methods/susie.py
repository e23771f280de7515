"""Fine-mapping by the sum of single effects (SuSiE; Wang et al. 2020, Zou et al. 2022)."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from omicmr import _core
from omicmr.base.errors import require
from omicmr.base.types import Floats, Ints
from omicmr.data.marginals import Marginals
from omicmr.ld.linkage import Ld

MAX_SIGNALS = 100
# susieR's search for a prior variance can miss a weak effect. It finds one that has support at either of these
# shares of the trait's variance: the second is its first probe, and the first stands for the probes near 0.
SUSIER_PROBES = (2e-5, 0.112)


@dataclass(frozen=True)
class SusieSettings:
    """The defaults are susieR's.

    Attributes:
        max_signals: How many single effects are fitted.
        prior_variance: Of an effect, in z-scores. By default each effect's is estimated, and may be 0.
        coverage: The probability that a credible set holds its effect's variant.
        min_purity: The least |r| between two variants of a set that is reported.
        tolerance: The change in the evidence lower bound at which the fit stops.
    """

    max_signals: int = 10
    prior_variance: float | None = None
    coverage: float = 0.95
    min_purity: float = 0.5
    max_iterations: int = 100
    tolerance: float = 1e-3

    def __post_init__(self) -> None:
        require(1 <= self.max_signals <= MAX_SIGNALS, f"`max_signals` must be from 1 to {MAX_SIGNALS}.")
        require(
            self.prior_variance is None or 0 < self.prior_variance < 1e12,
            "`prior_variance` is in squared z-scores, and must be above 0 and below 1e12.",
        )
        require(0 < self.coverage < 1, "`coverage` must lie between 0 and 1.")
        require(0 <= self.min_purity <= 1, "`min_purity` must be from 0 to 1.")
        require(self.max_iterations >= 1, "`max_iterations` must be at least 1.")


class SusieSet(NamedTuple):
    """The credible set of one effect, with its most probable variant first."""

    effect: int
    variants: Ints
    coverage: float
    purity: float


@dataclass(frozen=True)
class SusieFit:
    """The effects whose prior variance is above 0. The first three arrays are effects by variants.

    Attributes:
        alpha: The probability that the effect is at each variant.
        log_bf: Each variant's natural-log Bayes factor given the other effects, and NaN where it is absent.
        mean: The posterior mean effect, in z-scores.
        effect_log_bf: Of each effect, wherever it is.
        lower_bound: On the log Bayes factor of the whole fit.
    """

    alpha: Floats
    log_bf: Floats
    mean: Floats
    effect_log_bf: Floats
    prior_variance: Floats
    sets: list[SusieSet]
    lower_bound: float
    iterations: int
    converged: bool

    @property
    def pip(self) -> Floats:
        """Each variant's probability of having any effect."""
        return np.asarray(1 - np.prod(1 - self.alpha, axis=0))

    @property
    def signal_log_bf(self) -> Floats:
        """The rows of `log_bf` that have a credible set, which colocalisation compares."""
        return self.log_bf[[found.effect for found in self.sets]]


def susie(
    trait: Marginals, ld: Ld, settings: SusieSettings | None = None, weights: ArrayLike | None = None
) -> SusieFit:
    """Fine-maps one trait. `weights` are the variants' prior weights, which are equal by default.

    Unless the LD is exact, each effect is judged against the error that the LD of the other effects brings, and
    variants that were tested in fewer people count as less correlated with the rest.
    """
    require(not trait.is_stacked, "SuSiE takes one trait at a time.")
    ld.require_same_variants(trait)
    prior = np.ones(len(ld)) if weights is None else np.asarray(weights, np.float64)
    require(
        prior.shape == (len(ld),) and ((prior >= 0) & (prior < np.inf)).all(),
        "`weights` must hold one finite number of 0 or more for each variant.",
    )
    n = np.maximum(trait.sizes, 3)
    z = trait.z * np.sqrt((n - 1) / (trait.z**2 + n - 2))
    sizes = trait.sizes if ld.people and np.ptp(trait.sizes) else None
    as_susier = not ld.people and trait.has_sizes
    probes = [share * (n.max() - 1) for share in SUSIER_PROBES] if as_susier else None
    fields = _core.fit_susie(ld, z, sizes, prior, settings or SusieSettings(), probes)
    fields["log_bf"][:, ~trait.present] = np.nan
    fields["sets"] = [SusieSet(*found) for found in fields["sets"]]
    return SusieFit(**fields)
