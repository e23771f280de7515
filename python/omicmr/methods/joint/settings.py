"""The joint model's priors and settings."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np

from omicmr import _core
from omicmr.base.errors import require

# In the core's order.
KINDS = ("gene", "hidden", "eqtl", "variant")
SCALES = tuple(_core.JOINT_SCALES)
MAX_SWEEPS = 1_000_000


@dataclass(frozen=True)
class JointPriors:
    """How often each kind of effect occurs, and how large it is.

    The default for genes is about the sum of the two tissues' priors that cTWAS learned for LDL cholesterol. The
    next two add up to it, so that a gene with one eQTL is as likely as another route from that variant.

    Attributes:
        gene: That a gene is causal. Its tissues share this probability.
        hidden: That an unmeasured mediator has a gene's eQTLs, with effects of its own.
        eqtl: That an eQTL's variant acts on the outcome by another route.
        variant: That any variant acts on the outcome directly.
        scales: The weights of the SDs in `SCALES`, which are in the outcome's z-scores. One sequence serves
            every kind, or a mapping gives one for each.
    """

    gene: float = 0.02
    hidden: float = 0.005
    eqtl: float = 0.015
    variant: float = 2e-4
    scales: Sequence[float] | Mapping[str, Sequence[float]] = (0.3, 0.25, 0.2, 0.12, 0.07, 0.03, 0.02, 0.01)

    def __post_init__(self) -> None:
        for kind, rate in zip(KINDS, self.rates, strict=True):
            require(0 <= rate <= 0.5, f"The prior `{kind}` must be from 0 to 0.5, not {rate}.")
        require(self.variant > 0, "The prior `variant` must be above 0, or no signal could go unexplained.")
        _ = self.mixtures

    @property
    def rates(self) -> list[float]:
        return [self.gene, self.hidden, self.eqtl, self.variant]

    @property
    def mixtures(self) -> list[list[float]]:
        """For each kind, adding up to 1."""
        scales = self.scales
        given = [scales.get(kind, ()) if isinstance(scales, Mapping) else scales for kind in KINDS]
        require(
            all(len(one) == len(SCALES) and min(one) >= 0 and 0 < sum(one) < np.inf for one in given),
            f"`scales` needs {len(SCALES)} weights of 0 or more, not all 0, for each of {', '.join(KINDS)}.",
        )
        return [[weight / sum(one) for weight in one] for one in given]


@dataclass(frozen=True)
class JointSettings:
    """Everything that the joint model assumes.

    Attributes:
        priors: The means of the hyperprior, or with `learn=False` the priors themselves.
        overlap: The correlation between the errors of an exposure and an outcome. It is the share of people in
            both studies times the traits' correlation. By default it is estimated for each pair.
        background: The variance of an outcome's z-scores away from its signals, which polygenic effects raise
            above 1. By default it is estimated for each outcome.
        exposure_z: What a signal of an exposure must reach. A weak one counts by the probability that it is real.
        outcome_z: What a signal of an outcome must reach to be fine-mapped. Weaker effects at eQTLs still count.
        sharing_odds: The prior odds that a signal is at the variant of a given signal of another exposure.
        heterogeneity: The relative SD by which a causal gene's effects may stray from proportion, as they do
            when the exposure was measured in another tissue or population.
        sweeps: Of the sampler. By default from 4,000 in a small run to 150 in a large grid.
    """

    priors: JointPriors = field(default_factory=JointPriors)
    learn: bool = True
    overlap: float | None = None
    background: float | None = None
    exposure_z: float = 3.7
    outcome_z: float = 4.0
    sharing_odds: float = 0.1
    heterogeneity: float = 0.05
    sweeps: int | None = None

    def __post_init__(self) -> None:
        require(self.overlap is None or -1 <= self.overlap <= 1, "`overlap` must be from -1 to 1.")
        require(self.background is None or 1 <= self.background < np.inf, "`background` must be 1 or more.")
        require(min(self.exposure_z, self.outcome_z) >= 3, "`exposure_z` and `outcome_z` must be 3 or more.")
        require(0 <= self.sharing_odds < np.inf, "`sharing_odds` must be 0 or more.")
        require(0 <= self.heterogeneity <= 1, "`heterogeneity` must be from 0 to 1.")
        require(
            self.sweeps is None or 1 <= self.sweeps <= MAX_SWEEPS,
            f"`sweeps` must be from 1 to {MAX_SWEEPS:,}.",
        )
