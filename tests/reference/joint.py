"""The joint model's exact posterior on a few variants, by enumeration, for fixed priors and one scale."""

from itertools import combinations, product

import numpy as np
from scipy.special import softmax


def gene_probabilities(z, r, genes, priors, scale, max_direct=3):
    """`genes` holds, for each gene, its possible vectors of joint effects, each with its probability."""
    odds = {kind: rate / (1 - rate) for kind, rate in priors.items()}
    at_eqtl = sum(probability * (w != 0) for gene in genes for probability, w in gene)
    shared = np.minimum(at_eqtl, 1)
    direct_odds = odds["variant"] + odds["eqtl"] * shared
    states = []
    for gene in genes:
        own = [(0.0, np.zeros_like(r), False)]
        for probability, w in gene:
            hidden = (w**2 / (w @ w) + (w != 0) / np.count_nonzero(w)) / 2
            own.append((np.log(odds["gene"] * probability), np.outer(w, w) / (w @ r @ w), True))
            own.append((np.log(odds["hidden"] * probability), np.diag(hidden), False))
        states.append(own)
    subsets = [list(chosen) for size in range(max_direct + 1) for chosen in combinations(range(len(z)), size)]
    direct = np.array([np.diag(np.isin(np.arange(len(z)), chosen)) for chosen in subsets], float)
    direct_prior = np.array([np.log(direct_odds[chosen]).sum() for chosen in subsets])
    log_weights, is_causal = [], []
    for state in product(*states):
        covariance = r + scale**2 * r @ (direct + sum(part[1] for part in state)) @ r
        fit = np.linalg.solve(covariance, z) @ z + np.linalg.slogdet(covariance)[1]
        log_weights.append(sum(part[0] for part in state) + direct_prior - fit / 2)
        is_causal.append([part[2] for part in state])
    return softmax(log_weights).sum(axis=1) @ np.array(is_causal)
