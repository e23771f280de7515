"""SuSiE's signals that stand out from the error of a reference's LD."""

from dataclasses import replace

import numpy as np

from omicmr import _core
from omicmr.base.defaults import GENOME_WIDE
from omicmr.data.marginals import Marginals
from omicmr.ld import Ld
from omicmr.methods.cojo import z_of
from omicmr.methods.susie import SusieFit, SusieSettings, susie

# About the least z that makes a credible set among thousands of variants, with exact LD.
_MIN_SET_Z = 4.0


def robust_susie(trait: Marginals, ld: Ld, settings: SusieSettings) -> SusieFit:
    """SuSiE allows for the mean error of LD. A set that its long tail could explain is taken out by a new fit."""
    while True:
        fit = susie(trait, ld, settings)
        count = _count_established(trait, ld, [int(found.variants[0]) for found in fit.sets])
        if count == len(fit.sets):
            return fit
        settings = replace(settings, max_signals=count)


def _count_established(trait: Marginals, ld: Ld, leads: list[int]) -> int:
    """Drops the lead that stands out least from the others, until all stand out."""
    if not ld.people or len(leads) < 2:
        return len(leads)
    trait, ld = trait.take(np.array(leads)), ld.take(np.array(leads))
    kept = list(range(len(leads)))

    def margin(lead: int) -> float:
        left, own, null, _ = (
            values[lead] for values in _core.condition(trait, ld, [at for at in kept if at != lead])
        )
        return float(left**2 / (_MIN_SET_Z**2 * own + z_of(GENOME_WIDE) ** 2 * (null - own)))

    while len(kept) > 1 and margin(weakest := min(kept, key=margin)) < 1:
        kept.remove(weakest)
    return len(kept)
