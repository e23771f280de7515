"""The robust MR-BMA in NumPy, for independent variants, the default priors and no gross outlier."""

from typing import NamedTuple

import numpy as np
from scipy.optimize import isotonic_regression
from scipy.special import expit, logit, logsumexp

from tests.reference import bma, bma_sampler

OUTLIER_PROB, OUTLIER_VARIANCE, OUTLIER_COLUMNS = 0.02, 25, 24
PRIOR_VARIANCE, OUTSIDE_CAUSES, MAX_SIZE = 0.25, 4, 12
OUTSIDE_PROB = 0.1
LADDER = (0, 1 / 64, 1 / 16, 1 / 4, 1)


class RobustAverages(NamedTuple):
    mip: np.ndarray
    outlier_prob: np.ndarray
    outside_prob: float
    residual_variance: float


def calibrate(bx, bx_se, by, by_se, errors):
    """x, y, and the function from rows of effects to the variance that the residuals hide."""
    n, d = bx.shape
    s = np.exp(np.log(bx_se).mean(1))
    k = np.exp(np.log(bx_se / s[:, None]).mean(0))
    misfit = np.minimum(bx_se / np.outer(s, k), 4)
    spread = np.sqrt(np.mean(misfit**2, 0))
    k, misfit = k * spread, misfit / spread
    root = np.linalg.cholesky(errors[:d, :d] * (misfit.T @ misfit) / n).T
    u, sigma, vt = np.linalg.svd(bx / s[:, None] / k @ np.linalg.inv(root), full_matrices=False)
    m, p = max(n, d), min(n, d)
    q, v = p / m, m / sigma**2
    gaps, h = v - v[:, None], q**0.7 / p**0.35
    f = 1 - v * (1 - q + 2 * q * (v * gaps / (gaps**2 + h**2 * v**2)).mean(1))
    f = np.clip(isotonic_regression(f, weights=sigma**2, increasing=False).x, 0, 1)
    loadings, g, w = vt @ root * k, vt @ np.linalg.solve(root.T, errors[d, :d]), s / by_se
    x, y = w[:, None] * (u * sigma * f @ loadings), by / by_se - u @ (sigma * (1 - f) * g)
    return x, y, lambda theta: ((np.sqrt(np.mean(w**2)) * theta @ loadings.T - g) ** 2 @ (1 - f)).mean()


def outlier_chance(squared_z):
    spread = 1 + OUTLIER_VARIANCE
    return expit(logit(OUTLIER_PROB) - np.log(spread) / 2 + squared_z * (1 - 1 / spread) / 2)


class Weighted:
    """The exposures, the outliers' own columns and y, with every other variant at its expected weight."""

    def __init__(self, x, y, leverage, chance, variance, hidden):
        (self.n, self.d), self.variance, self.hidden = x.shape, variance, hidden
        self.suspects = np.sort(np.argsort(-leverage * (chance * (1 - chance) + 0.01))[:OUTLIER_COLUMNS])
        self.roots = np.sqrt(1 - chance * OUTLIER_VARIANCE / (1 + OUTLIER_VARIANCE))
        self.roots[self.suspects] = 1
        self.columns = np.column_stack([x, np.eye(self.n)[:, self.suspects], y]) * self.roots[:, None]

    def regression(self, columns):
        counts = [self.d, len(self.suspects)]
        prior_prob = np.repeat([min(0.1, 5 / self.d), OUTLIER_PROB], counts)
        prior_variance = np.repeat([PRIOR_VARIANCE / self.variance, OUTLIER_VARIANCE], counts)
        regression = bma.Regression(columns[:, :-1], columns[:, -1], prior_prob, prior_variance)
        regression.counted, regression.yty = self.d, regression.yty + self.n * self.hidden
        return regression

    def pilot(self, precision, seed, hidden_variance):
        """The outliers' probabilities, the residual variance and its hidden part."""
        regression, draws = self.regression(self.columns), []
        mip = bma_sampler.sample(regression, 0, min(self.d, MAX_SIZE), precision, seed, draws)[0]
        draws = draws[:: max(1, len(draws) // 1024)]
        theta = np.zeros((len(draws), regression.d))
        for rows, models in by_size(draws):
            theta[rows[:, None], models] = regression.score(models)[1]
        hidden = hidden_variance(theta[:, : self.d])
        variances = (regression.yty - theta @ regression.xty) / self.n - self.hidden + hidden
        residuals = (self.columns[:, -1] - theta @ self.columns[:, :-1].T) / self.roots
        chance = outlier_chance(residuals**2 / np.maximum(variances, 1)[:, None]).mean(0)
        chance[self.suspects] = mip[self.d :]
        return chance, max(1, variances.mean()), hidden

    def ladder(self):
        """The regressions with more and more of the latent trait, and the log odds of their empty models."""
        u, sigma, vt = np.linalg.svd(self.columns[:, : self.d], full_matrices=False)
        size = OUTSIDE_CAUSES * PRIOR_VARIANCE
        if (sigma**2 / (sigma**2 + self.d * self.variance / size)).sum() < 8:
            return [self.regression(self.columns)], np.nan
        if self.n > self.d and sigma[-1] > 1e-8 * sigma[0]:
            own = np.median(1 / (vt.T**2 @ sigma**-2)) / (self.n - self.d + 1)
            size = min(size, (self.variance * (1 + 2 * np.sqrt(2 / self.n)) - 1) / own)
        latent = size / self.variance * sigma**2 / self.d
        directions = (latent / (1 + latent)).sum()
        along = u.T @ self.columns
        rungs = [self.regression(self.columns - u * (1 - (1 + s * latent) ** -0.5) @ along) for s in LADDER]
        fit = self.n * np.log(rungs[0].yty / rungs[-1].yty) - np.log1p(latent).sum()
        return rungs, logit(OUTSIDE_PROB) + fit / 2 - np.log(2) * max(0, 18 - directions) / 1.5


def by_size(draws):
    sizes = np.array([len(draw) for draw in draws])
    for size in np.unique(sizes):
        rows = np.flatnonzero(sizes == size)
        yield rows, np.array([draws[row] for row in rows], dtype=int)


def log_weights(regression, draws):
    scores = np.empty(len(draws))
    for rows, models in by_size(draws):
        scores[rows] = regression.score(models)[0]
    return scores


def outside_probability(rungs, log_base, max_size, precision, seed):
    """By the geometric bridge from rung to rung, with its standard error."""
    ladders = []
    for random in np.random.default_rng(seed).spawn(bma_sampler.CHAINS):
        chains = [bma_sampler.Chain(rungs[0], 0, max_size, random, burn_in=16)]
        for rung in rungs[1:]:
            chains.append(bma_sampler.Chain(rung, 0, max_size, random, chains[-1].members.copy(), 6))
        ladders.append(chains)
    sums, done, more = np.full((len(ladders), 2, len(rungs) - 1), -np.inf), 0, 8
    while True:
        for chains, own_sums in zip(ladders, sums, strict=True):
            for at, chain in enumerate(chains):
                chain.run(more, draws := [])
                own = log_weights(rungs[at], draws)
                for way, step, other in ((0, at, at + 1), (1, at - 1, at - 1)):
                    if 0 <= other < len(rungs):
                        added = logsumexp((log_weights(rungs[other], draws) - own) / 2)
                        own_sums[way, step] = np.logaddexp(own_sums[way, step], added)
        ratios = [logsumexp(np.delete(sums, out, 0), 0).sum(1) @ [1, -1] for out in ([], *range(len(sums)))]
        log_odds, error = log_base + ratios[0], np.std(ratios[1:]) * np.sqrt(len(sums) - 1)
        nearer = expit(min(0, 3 * error - abs(log_odds)))
        if error * nearer * (1 - nearer) <= precision:
            return expit(log_odds), error * expit(log_odds) * expit(-log_odds)
        done += more
        more = done // 2


def fit(bx, bx_se, by, by_se, errors, precision, seed):
    x, y, hidden_variance = calibrate(bx, bx_se, by, by_se, errors)
    d, max_size = x.shape[1], min(x.shape[1], MAX_SIZE)
    solved = np.linalg.solve(x.T @ x + np.eye(d) / (min(0.1, 5 / d) * PRIOR_VARIANCE), x.T)
    leverage = (x * solved.T).sum(1)
    residuals = (y - x @ (solved @ y)) / np.sqrt(1 - leverage)
    variance = max(1, (np.median(np.abs(residuals)) / 0.6745) ** 2)
    state = outlier_chance(residuals**2 / variance), variance, 0
    for pilot_precision in (0.1, min(max(precision, 0.02), 5 * precision)):
        state = Weighted(x, y, leverage, *state).pilot(pilot_precision, seed, hidden_variance)
    weighted = Weighted(x, y, leverage, *state)
    rungs, log_base = weighted.ladder()
    share, error = (
        outside_probability(rungs, log_base, max_size, 0.8 * precision, seed) if rungs[1:] else (0, 0)
    )
    left = np.sqrt(precision**2 - min(error, 0.8 * precision) ** 2)
    mip = sum(
        part * bma_sampler.sample(rung, 0, max_size, min(0.1, left / part**0.5), seed)[0]
        for part, rung in ((1 - share, rungs[0]), (share, rungs[-1]))
        if part > precision / 100
    )
    chance = state[0]
    chance[weighted.suspects] = mip[d:]
    return RobustAverages(mip[:d], chance, share if rungs[1:] else np.nan, state[1])
