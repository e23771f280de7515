"""The model of cTWAS (Zhao et al. 2024) in NumPy, as the comparator of the crowded design.

Genes, with their weights taken as known, and variants enter one sum of single effects. The priors of the two groups
are learned from a fit with one effect in each region.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from omicmr.base.types import Floats

EFFECTS, TOLERANCE, MAX_ITERATIONS = 5, 1e-3, 100
EM_ROUNDS = 50


class Region(NamedTuple):
    """The z-scores of the genes and then of the variants. `predictors` are the genes' weights, scaled."""

    z: Floats
    predictors: Floats

    @classmethod
    def of(cls, z: Floats, weights: Floats, r: Floats) -> "Region":
        """`weights` are genes by variants, and apply to standardised allele counts."""
        predictors = weights / np.sqrt(np.einsum("gj,gj->g", weights @ r, weights))[:, None]
        return cls(np.append(predictors @ z, z), predictors)

    def by_group(self, values: Floats) -> Floats:
        """From a value for genes and one for variants."""
        return np.repeat(values, [len(self.predictors), self.predictors.shape[1]])


def single_effect(z: Floats, priors: Floats, variances: Floats) -> tuple[Floats, Floats, float]:
    """Each candidate's probability and mean effect if it is the one, and the log Bayes factor of the effect."""
    shrinkage, odds = variances / (1 + variances), priors / (1 - priors)
    log_weights = np.log(odds) + (z**2 * shrinkage - np.log1p(variances)) / 2
    top = max(log_weights.max(), 0.0)
    weights = np.exp(log_weights - top)
    total = weights.sum() + np.exp(-top)
    return weights / total, shrinkage * z, float(top + np.log(total) - np.log1p(odds.sum()))


def learn_priors(regions: Sequence[Region]) -> tuple[Floats, Floats]:
    """The prior probabilities and variances of genes and of variants, by expectation maximisation."""
    priors, variances = np.array([0.01, 1e-4]), np.array([50.0, 50.0])
    sizes = np.sum([region.predictors.shape for region in regions], axis=0)
    for _ in range(EM_ROUNDS):
        found, squares = np.zeros(2), np.zeros(2)
        for region in regions:
            own = region.by_group(variances)
            alpha, mean, _ = single_effect(region.z, region.by_group(priors), own)
            genes, second = len(region.predictors), alpha * (mean**2 + own / (1 + own))
            found += alpha[:genes].sum(), alpha[genes:].sum()
            squares += second[:genes].sum(), second[genes:].sum()
        found = np.maximum(found, 1e-9)
        priors, variances = found / np.maximum(sizes, 1), np.maximum(squares / found, 1e-9)
    return priors, variances


def fine_map(region: Region, r: Floats, priors: Floats, variances: Floats) -> Floats:
    """The probability of each gene and then of each variant."""
    z, predictors = region
    genes, priors, variances = len(predictors), region.by_group(priors), region.by_group(variances)
    alpha, means, fitted = np.zeros((3, EFFECTS, len(z)))
    bound = -np.inf
    for _ in range(MAX_ITERATIONS):
        own_terms = 0.0
        for effect in range(EFFECTS):
            residual = z - fitted.sum(axis=0) + fitted[effect]
            alpha[effect], mean, log_bf = single_effect(residual, priors, variances)
            means[effect] = alpha[effect] * mean
            at_variants = r @ (means[effect, genes:] + means[effect, :genes] @ predictors)
            fitted[effect] = np.append(predictors @ at_variants, at_variants)
            own_terms += log_bf - means[effect] @ (residual - fitted[effect] / 2)
        previous, bound = bound, own_terms + means.sum(axis=0) @ (z - fitted.sum(axis=0) / 2)
        if bound - previous < TOLERANCE:
            break
    return np.asarray(1 - np.prod(1 - alpha, axis=0))
