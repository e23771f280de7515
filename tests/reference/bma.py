"""MR-BMA in batched NumPy: enumeration, the shotgun search and permutations."""

from itertools import combinations
from typing import NamedTuple

import numpy as np


class Averages(NamedTuple):
    mip: np.ndarray
    mace: np.ndarray
    by_size: np.ndarray
    models: int


class Regression:
    """Models are rows of exposures. The priors are one number, or one for each exposure."""

    def __init__(self, x, y, prior_prob=0.1, prior_variance=0.25):
        self.n, self.d = x.shape
        # Columns past this one are nuisances, which only the sampler knows of.
        self.counted = self.d
        self.precision = np.broadcast_to(1 / prior_variance, self.d)
        self.a = x.T @ x + np.diag(self.precision)
        self.xty, self.yty = x.T @ y, y @ y
        self.log_entry = np.log(prior_prob / (1 - prior_prob)) + 0.5 * np.log(self.precision)

    def score(self, models):
        """The log of the Bayes factor times the prior odds, and θ, for models of one size."""
        a, xty = self.a[models[:, :, None], models[:, None, :]], self.xty[models]
        theta = np.linalg.solve(a, xty[:, :, None])[:, :, 0]
        likelihood = -0.5 * self.n * np.log1p(-(theta * xty).sum(1) / self.yty)
        return likelihood - 0.5 * np.linalg.slogdet(a)[1] + self.log_entry[models].sum(1), theta

    def average(self, by_size):
        """Over distinct models, given as one array for each size."""
        scores = [self.score(models) for models in by_size]
        largest = max(log_weights.max() for log_weights, _ in scores)
        mip, mace, sizes = np.zeros(self.d), np.zeros(self.d), np.zeros(by_size[-1].shape[1] + 1)
        for models, (log_weights, theta) in zip(by_size, scores, strict=True):
            weights = np.exp(log_weights - largest)
            mip += np.bincount(models.ravel(), np.repeat(weights, models.shape[1]), self.d)
            mace += np.bincount(models.ravel(), (weights[:, None] * theta).ravel(), self.d)
            sizes[models.shape[1]] = weights.sum()
        total = sizes.sum()
        return Averages(mip / total, mace / total, sizes / total, sum(map(len, by_size)))


def all_models(d, size):
    return np.array(list(combinations(range(d), size)), dtype=int)


def enumerate_models(regression, min_size, max_size):
    return regression.average([all_models(regression.d, size) for size in range(min_size, max_size + 1)])


def neighbours(model, d, min_size, max_size):
    """The models one deletion, one swap and one addition away: an array for each size that is allowed."""
    k, outside = len(model), np.delete(np.arange(d), model)
    less_one = np.broadcast_to(model, (k, k))[~np.eye(k, dtype=bool)].reshape(k, max(k - 1, 0))
    swaps = np.column_stack([np.repeat(less_one, d - k, axis=0), np.tile(outside, k)])
    additions = np.column_stack([np.broadcast_to(model, (d - k, k)), outside])
    return [m for m in (less_one, swaps, additions) if len(m) and min_size <= m.shape[1] <= max_size]


def shotgun(regression, min_size, max_size, iterations, seed, remember=False):
    """With `remember`, a model's neighbourhood is scored only on the first visit."""
    model, visited = tuple(range(min_size)), {}
    for uniform in np.random.default_rng(seed).random(iterations):
        if not (remember and model in visited):
            around = neighbours(np.array(model, dtype=int), regression.d, min_size, max_size)
            log_weights = np.concatenate([regression.score(models)[0] for models in around])
            visited[model] = around, np.exp(log_weights - log_weights.max()).cumsum()
        around, cumulative = visited[model]
        choice = cumulative.searchsorted(uniform * cumulative[-1], side="right")
        for models in around:
            if choice < len(models):
                break
            choice -= len(models)
        model = tuple(sorted(models[choice].tolist()))
    seen = {}
    for around, _ in visited.values():
        for models in around:
            seen.setdefault(models.shape[1], []).append(models)
    return regression.average([_distinct(np.concatenate(seen[size])) for size in sorted(seen)])


def _distinct(models):
    """For up to 63 exposures."""
    return models[np.unique((1 << models).sum(1), return_index=True)[1]]


def permutation_mips(regression, xty, max_size):
    """Exact MIPs for each column of `xty`, with one factorisation of each model for all of them."""
    inclusion, total = np.zeros(xty.shape), np.ones(xty.shape[1])
    for size in range(1, max_size + 1):
        every = all_models(regression.d, size)
        for models in np.array_split(every, len(every) // 512 + 1):
            root = np.linalg.cholesky(regression.a[models[:, :, None], models[:, None, :]])
            prior = regression.log_entry[models].sum(1) - np.log(np.einsum("mii->mi", root)).sum(1)
            z = np.linalg.inv(root) @ xty[models]
            explained = np.einsum("mip,mip->mp", z, z) / regression.yty
            weights = np.exp(prior[:, None] - 0.5 * regression.n * np.log1p(-explained))
            holds = np.zeros((regression.d, len(models)))
            holds[models, np.arange(len(models))[:, None]] = 1
            inclusion += holds @ weights
            total += weights.sum(0)
    return inclusion / total


def permutation_test(x, y, max_size, permutations, seed):
    """The observed MIPs and their p-values. Each permuted value takes a random sign."""
    random = np.random.default_rng(seed)
    permuted = random.permuted(np.tile(y, (permutations, 1)), axis=1)
    permuted *= random.choice([-1, 1], permuted.shape)
    mips = permutation_mips(Regression(x, y), x.T @ np.vstack([y, permuted]).T, max_size)
    return mips[:, 0], (mips >= mips[:, :1]).mean(1)
