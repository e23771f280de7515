"""Linkage disequilibrium, from genotypes or from a matrix."""
