"""What the univariable estimators take and give."""

from dataclasses import dataclass
from math import nan
from typing import NamedTuple

import numpy as np

from omicmr.base.types import Bools, Floats, Ints


class InstrumentEffects(NamedTuple):
    """Marginal effects of the same alleles on one exposure and one outcome.

    Attributes:
        bx_se: NaN where unknown. All else is finite.
        ld: The signed correlations of those alleles. None means independent.
    """

    bx: Floats
    bx_se: Floats
    by: Floats
    by_se: Floats
    ld: Floats | None = None

    def take(self, rows: Ints | Bools) -> "InstrumentEffects":
        ld = None if self.ld is None else self.ld[np.ix_(rows, rows)]
        return InstrumentEffects(self.bx[rows], self.bx_se[rows], self.by[rows], self.by_se[rows], ld)

    def canonical(self) -> tuple["InstrumentEffects", Ints]:
        """The variants turned to raise the exposure and sorted by their values, with their former rows.

        Random draws that are made in this form depend on neither allele coding nor row order.
        """
        signs = np.copysign(1.0, np.where(self.bx == 0, self.by, self.bx))
        ld = None if self.ld is None else self.ld * np.outer(signs, signs)
        turned = InstrumentEffects(self.bx * signs, self.bx_se, self.by * signs, self.by_se, ld)
        order = np.lexsort(turned[:4])
        return turned.take(order), order


@dataclass(frozen=True, slots=True)
class PressoTests:
    """MR-PRESSO's three tests. `outlier_p` (Bonferroni) and `outliers` follow the variants as given."""

    raw_beta: float
    raw_se: float
    raw_p: float
    rss: float
    global_p: float
    global_p_mc_error: float
    global_draws: int
    outlier_p: Floats
    outliers: Bools
    distortion_percent: float = nan
    distortion_p: float = nan
    distortion_p_mc_error: float = nan
    distortion_draws: int = 0


@dataclass(frozen=True, slots=True)
class Estimate:
    """A causal effect. What a method does not give is NaN.

    Attributes:
        n_instruments: The variants behind the estimate, or those on offer if `status` is not "ok".
        q: Cochran's Q, on `q_df` degrees of freedom.
        se_mc_error: The Monte Carlo error of a standard error that comes from `draws` bootstrap draws.
    """

    n_instruments: int
    beta: float = nan
    se: float = nan
    p: float = nan
    q: float = nan
    q_df: float = nan
    intercept: float = nan
    intercept_se: float = nan
    intercept_p: float = nan
    draws: float = nan
    se_mc_error: float = nan
    presso: PressoTests | None = None
    status: str = "ok"
