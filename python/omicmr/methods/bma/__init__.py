"""MR-BMA: Bayesian model averaging over the subsets of many exposures (Zuber et al. 2020)."""

from omicmr.methods.bma.arrays import mr_bma
from omicmr.methods.bma.fit import BmaFit
from omicmr.methods.bma.settings import BmaSettings

__all__ = ["BmaFit", "BmaSettings", "mr_bma"]
