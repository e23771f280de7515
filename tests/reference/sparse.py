"""The sparse model of MR-link in NumPy, by enumerating every model. It suits small regions only."""

from itertools import combinations
from typing import NamedTuple

import numpy as np
from scipy.optimize import brentq
from scipy.special import gammaln, log_ndtr, logsumexp, ndtr
from scipy.stats import nbinom


class CrossProducts(NamedTuple):
    """Of centred allele counts. `variance` is the noise's."""

    gram: np.ndarray
    xty: np.ndarray
    people: float
    variance: float


class Exact(NamedTuple):
    log10_p: float
    beta: float
    se: float
    ci_low: float
    ci_high: float
    pleiotropy: float
    inclusion: np.ndarray


def candidate_weights(gram, z, instruments, prob_not_causal, settings):
    """Each variant's prior weight, with a group of proxies' on its first."""
    r2 = gram**2 / np.outer(np.diag(gram), np.diag(gram))
    nearness = r2[instruments].max(axis=0)
    eligible = (nearness < 0.97) | (len(instruments) > 1)
    band = np.searchsorted(settings.band_edges, nearness)
    counts = np.bincount(band[eligible], minlength=len(settings.band_shares))
    own = np.array(settings.band_shares)[band] / np.maximum(counts[band], 1)
    main = np.argmax(settings.band_shares)
    rivals = (band < main) & (z**2 > max(30, *z[instruments] ** 2))
    own[rivals] = settings.band_shares[main] / max(counts[main], rivals.sum(), 1)
    own += settings.background / max(eligible.sum(), 1)
    own[~eligible] = prob_not_causal * settings.band_shares[main] / max(counts[main] + (~eligible).sum(), 1)
    weights = np.zeros(len(gram))
    for variant in np.flatnonzero((own > 0) & ((band > 0) | (np.abs(z) >= 3))):
        close = r2[variant] > max(0.99, 1 - 2 / z[variant] ** 2)
        groups = np.flatnonzero((weights > 0) & close & (np.abs(z**2 - z[variant] ** 2) < 2))
        weights[groups[-1] if len(groups) else variant] += own[variant]
    return weights


def log_size_prior(size, instruments, settings):
    if size == 0:
        return np.log(settings.none)
    mean = settings.extra_base + settings.extra_per_instrument * (instruments - 1)
    extra = nbinom.logpmf(size - 1, settings.shape, settings.shape / (settings.shape + mean))
    return np.log1p(-settings.none) + extra + gammaln(size + 1)


def enumerate_models(products, joint, settings, effect=0.0):
    """The noise variance is known. The instruments' errors reach the outcome in proportion to `effect`."""
    instruments, effects, covariance, prob_not_causal = joint[:4]
    gram, xty = products.gram, products.xty / np.sqrt(products.variance)
    weights = candidate_weights(gram, xty / np.sqrt(np.diag(gram)), instruments, prob_not_causal, settings)

    # Errors across the predicted exposure join the noise. The error along it rescales the effect.
    along = gram[np.ix_(instruments, instruments)] @ effects
    along /= along @ effects
    across = np.eye(len(effects)) - np.outer(effects, along)
    errors = effect**2 / products.variance * across @ covariance @ across.T
    shrink = np.linalg.solve(np.eye(len(effects)) + errors @ gram[np.ix_(instruments, instruments)], errors)
    gram, xty = (
        gram - gram[:, instruments] @ shrink @ gram[instruments],
        xty - gram[:, instruments] @ shrink @ xty[instruments],
    )
    with_score = gram[:, instruments] @ effects
    gram = np.block([[gram, with_score[:, None]], [with_score, with_score[instruments] @ effects]])
    xty = np.append(xty, xty[instruments] @ effects)

    candidates = np.flatnonzero(weights)
    log_weight, mean, variance, members = [], [], [], []
    for size in range(min(settings.most, len(candidates)) + 1):
        models = np.array([(*model, len(weights)) for model in combinations(candidates, size)])
        log_prior = log_size_prior(size, len(effects), settings) + np.log(weights[models[:, :-1]]).sum(axis=1)
        holds = np.zeros((len(models), len(weights)), bool)
        np.put_along_axis(holds, models[:, :-1], True, axis=1)
        for scale, share in zip(settings.scales, settings.scale_shares, strict=True):
            precision = products.people / 2 / scale**2
            a = gram[models[:, :, None], models[:, None, :]] + np.diag([precision] * size + [0])
            factor = np.linalg.cholesky(a)
            z = np.linalg.solve(factor, xty[models][..., None])[..., 0]
            pivots = np.diagonal(factor, axis1=1, axis2=2)
            log_bf = 0.5 * (z**2).sum(axis=1) - np.log(pivots).sum(axis=1) + 0.5 * size * np.log(precision)
            log_weight.append(log_prior + np.log(share) + log_bf)
            mean.append(z[:, -1] / pivots[:, -1] * np.sqrt(products.variance))
            variance.append(products.variance / pivots[:, -1] ** 2)
            members.append(holds)
    log_weight, mean, variance, members = map(np.concatenate, (log_weight, mean, variance, members))
    return _summarise(log_weight - logsumexp(log_weight), mean, variance, members, along @ covariance @ along)


def _summarise(log_weight, mean, variance, members, relative_variance):
    z = mean / np.sqrt(variance)
    log_tail = min(logsumexp(log_weight + log_ndtr(side * z)) for side in (1, -1))
    likely = log_weight > -25
    weight, mean, variance, members = (
        np.exp(log_weight[likely]),
        mean[likely],
        variance[likely],
        members[likely],
    )
    centre = weight @ mean
    sd = np.sqrt(weight @ (variance + (mean - centre) ** 2) + centre**2 * relative_variance)

    def quantile(probability):
        def gap(b):
            return weight @ ndtr((b - mean) / np.sqrt(variance + b**2 * relative_variance)) - probability

        return brentq(gap, centre - 20 * sd, centre + 20 * sd, xtol=1e-6 * sd)

    return Exact(
        (log_tail + np.log(2)) / np.log(10),
        quantile(0.5),
        sd,
        quantile(0.025),
        quantile(0.975),
        weight @ members.any(axis=1),
        weight @ members,
    )
