"""SMR and its HEIDI test (Zhu et al. 2016)."""

from dataclasses import dataclass
from math import nan
from typing import Any

import numpy as np

from omicmr import _core
from omicmr.base.defaults import GENOME_WIDE
from omicmr.base.errors import require
from omicmr.base.types import Floats, Ints
from omicmr.data.estimate import Estimate
from omicmr.data.marginals import Marginals
from omicmr.ld import Ld
from omicmr.methods.classical.from_marginals import by_present_variants, require_same_variants
from omicmr.methods.tails import t_quantile, two_sided_p

_MAX_CANDIDATES = 500
_MIN_HEIDI_VARIANTS = 3


@dataclass(frozen=True)
class SmrSettings:
    """The defaults are those of the SMR program.

    Attributes:
        p_threshold: What the exposure's top variant must reach.
        heidi_p: What the exposure's other variants must reach to enter HEIDI.
        min_r2: They must have more r² than this with the top variant,
        max_r2: and less than this with it and with each other.
        max_variants: HEIDI takes this many of the strongest, with the top variant among them.
    """

    p_threshold: float = GENOME_WIDE
    heidi_p: float = 1.5654e-3
    min_r2: float = 0.05
    max_r2: float = 0.9
    max_variants: int = 20

    def __post_init__(self) -> None:
        require(0 < self.p_threshold <= 1, "`p_threshold` must be above 0 and at most 1.")
        require(0 < self.heidi_p < 1, "`heidi_p` must lie between 0 and 1.")
        require(0 <= self.min_r2 < self.max_r2 < 1, "`min_r2` must be below `max_r2`, and both from 0 to 1.")
        require(self.max_variants >= _MIN_HEIDI_VARIANTS, "`max_variants` must be at least 3.")


def smr(
    exposure: Marginals,
    outcome: Marginals,
    ld: Ld | None = None,
    settings: SmrSettings | None = None,
    threads: int = 1,
) -> Estimate[Any]:
    """The ratio at the exposure's top variant, for one outcome or for each of a stack.

    The traits and the LD are given at all the variants of a region. With `ld`, `pleiotropy_p` is HEIDI's
    p-value, and `n_variants` counts the variants in that test. `details` is the top variant's place.
    """
    settings = settings or SmrSettings()
    require_same_variants(exposure, outcome, ld)
    require(not exposure.is_stacked, "`smr` takes one exposure.")
    strength = np.abs(exposure.z)
    strong = np.flatnonzero(strength >= -t_quantile(max(settings.heidi_p, settings.p_threshold) / 2))

    def fit(variants: Ints, outcomes: Marginals) -> Estimate[Floats]:
        places = strong[variants]
        if not len(places) or two_sided_p(strength[places].max()) > settings.p_threshold:
            return Estimate(status="no_instruments", beta=np.full(outcomes.n_traits, nan), n_instruments=0)
        # Of tied variants the last, as in SMR.
        top = int(np.flatnonzero(strength[places] >= strength[places].max() - 1e-6)[-1])
        bx, bx_se = exposure.beta[places[top]], exposure.se[places[top]]
        beta = outcomes.beta[:, top] / bx
        se = np.hypot(outcomes.se[:, top], beta * bx_se) / abs(bx)
        heidi_p: Any = nan
        count = nan
        if ld is not None:
            tested, r = _heidi_variants(strength[places], top, ld.take(places), settings)
            if len(tested) >= _MIN_HEIDI_VARIANTS:
                own = exposure.beta[places[tested]].tolist(), exposure.z[places[tested]].tolist()
                others = outcomes.beta[:, tested], outcomes.se[:, tested]
                heidi_p, count = _core.heidi(own, others, r, ld.people, threads), len(tested)
        return Estimate(
            beta=beta,
            se=se,
            p=two_sided_p(beta / se),
            n_instruments=1,
            n_variants=count,
            pleiotropy_p=heidi_p,
            details=int(places[top]),
        )

    return by_present_variants(outcome.take(strong), fit)


def _heidi_variants(strength: Floats, top: int, ld: Ld, settings: SmrSettings) -> tuple[Ints, Floats]:
    """The variants of the test with the top one first, and their LD."""
    candidates = np.flatnonzero(two_sided_p(strength) < settings.heidi_p)
    if len(candidates) > _MAX_CANDIDATES:
        candidates = np.argsort(-strength, kind="stable")[:_MAX_CANDIDATES]
    r2 = ld.block(np.array([top]), candidates)[0] ** 2
    partners = candidates[(r2 > settings.min_r2) & (r2 < settings.max_r2)]
    close = ld.matrix(partners) ** 2 > settings.max_r2
    # Of each close pair, the variant that is in more such pairs goes, or else the earlier one.
    rank = close.sum(1) * len(partners) - np.arange(len(partners))
    partners = partners[~(close & (rank[:, None] > rank)).any(1)]
    strongest = partners[np.argsort(-strength[partners], kind="stable")[: settings.max_variants - 1]]
    tested = np.append(top, strongest)
    return tested, ld.matrix(tested)
