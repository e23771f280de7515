"""What the methods of the link design have in common."""

from dataclasses import replace
from typing import NamedTuple, Self

import numpy as np
from scipy.special import ndtri

from omicmr.methods.link.sparse import DEFAULT_SPARSE, SparseSettings
from omicmr.simulation.link_design import Scenario

# No table tells a causal run's p-values apart below this, and refining them would take most of the time.
_CAUSAL_SETTINGS = replace(DEFAULT_SPARSE, least_p=2e-4)


class Run(NamedTuple):
    """One method on one outcome. What it does not give is NaN. The interval is at 95%."""

    beta: float = np.nan
    se: float = np.nan
    p: float = np.nan
    ci_low: float = np.nan
    ci_high: float = np.nan
    prob_pleiotropy: float = np.nan

    @classmethod
    def normal(cls, beta: float, se: float, p: float) -> Self:
        margin = float(ndtri(0.975)) * se
        return cls(beta, se, p, beta - margin, beta + margin)


def sparse_settings(scenario: Scenario) -> SparseSettings:
    return _CAUSAL_SETTINGS if scenario.b_e else DEFAULT_SPARSE
