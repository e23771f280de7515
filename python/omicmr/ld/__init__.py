"""Linkage disequilibrium, from genotypes or from a matrix."""

from omicmr.ld.linkage import ASSUMED_PEOPLE, Ld

__all__ = ["ASSUMED_PEOPLE", "Ld"]
