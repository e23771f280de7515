"""NumPy twins of the classical estimators that the core computes, and of LDA-MR-Egger."""

from itertools import combinations

import numpy as np
from scipy import optimize, stats


def weighted_medians(ratios, weights):
    """One median for each row."""
    order = np.argsort(ratios, axis=1)
    sorted_weights = (weights / weights.sum())[order]
    centres = np.cumsum(sorted_weights, axis=1) - sorted_weights / 2
    rows, below = np.arange(len(ratios)), (centres < 0.5).sum(1) - 1
    low, high = ratios[rows, order[rows, below]], ratios[rows, order[rows, below + 1]]
    return low + (high - low) * (0.5 - centres[rows, below]) / (
        centres[rows, below + 1] - centres[rows, below]
    )


def median(bx, bx_se, by, by_se, draws=10_000, seed=1):
    """The estimate and its bootstrap standard error."""
    x, y = np.random.default_rng(seed).standard_normal((2, draws, len(bx)))
    weights = (bx / by_se) ** 2
    drawn = weighted_medians((by + by_se * y) / (bx + bx_se * x), weights)
    return weighted_medians((by / bx)[None], weights)[0], drawn.std(ddof=1)


def mad(values):
    return 1.4826 * np.median(np.abs(values - np.median(values, axis=-1, keepdims=True)), axis=-1)


def weighted_modes(ratios, weights, points=512, within=(-np.inf, np.inf)):
    """For each row, the best point of a grid. By default it spans all the ratios, as in the R packages."""
    bandwidths = 0.9 * np.minimum(ratios.std(1, ddof=1), mad(ratios)) * ratios.shape[1] ** -0.2
    scaled = ratios / bandwidths[:, None]
    ends = np.clip([ratios.min(1) - 3 * bandwidths, ratios.max(1) + 3 * bandwidths], *within) / bandwidths
    grids = np.linspace(*ends, points, axis=1)
    best = [
        grid[(np.exp(-0.5 * np.minimum((grid[:, None] - row) ** 2, 200)) @ weights).argmax()]
        for grid, row in zip(grids, scaled, strict=True)
    ]
    return np.array(best) * bandwidths


def mode(bx, bx_se, by, by_se, draws=10_000, seed=1, **grid):
    """The estimate and its bootstrap standard error."""
    ratios, errors = by / bx, np.hypot(by_se, by / bx * bx_se) / np.abs(bx)
    drawn = ratios + errors * np.random.default_rng(seed).standard_normal((draws, len(bx)))
    return weighted_modes(ratios[None], errors**-2, **grid)[0], mad(weighted_modes(drawn, errors**-2, **grid))


def presso(bx, bx_se, by, by_se, draws=10_000, seed=1):
    """The global p, each variant's Bonferroni p, and the distortion p, all by simulation."""
    rng, k = np.random.default_rng(seed), len(bx)

    def left_out_slopes(x, y):
        xy, xx = x * y, x * x
        return (xy.sum(-1, keepdims=True) - xy) / (xx.sum(-1, keepdims=True) - xx)

    x, y = bx / by_se, by / by_se
    slopes = left_out_slopes(x, y)
    observed = (y - slopes * x) ** 2
    null_x = x + bx_se / by_se * rng.standard_normal((draws, k))
    null_y = slopes * x + rng.standard_normal((draws, k))
    residuals = null_y - left_out_slopes(null_x, null_y) * null_x
    global_p = np.mean(np.einsum("ij,ij->i", residuals, residuals) > observed.sum())
    outlier_p = np.minimum(1, k * ((null_y - slopes * null_x) ** 2 > observed).mean(0))
    out = outlier_p <= 0.05
    if global_p >= 0.05 or not out.any():
        return global_p, outlier_p, np.nan
    xy, xx = x * y, x * x
    picks = rng.integers(k - out.sum(), size=(draws, k - 2 * out.sum()))
    null = (xy[out].sum() + xy[~out][picks].sum(1)) / (xx[out].sum() + xx[~out][picks].sum(1))
    raw, corrected = xy.sum() / xx.sum(), xy[~out].sum() / xx[~out].sum()
    return global_p, outlier_p, np.mean(np.abs(raw / null - 1) > abs(raw / corrected - 1))


def lda_egger(bx, by, by_se, ld):
    """The slope and its standard error, from joint effects as Barfield et al. write it."""
    joint_x, joint_y = np.linalg.solve(ld, np.column_stack([bx, by])).T
    weights = ld @ np.linalg.solve(np.outer(by_se, by_se) * ld, ld)
    design = np.column_stack([joint_x, np.sign(joint_x)])
    covariance = np.linalg.inv(design.T @ weights @ design)
    coefficients = covariance @ design.T @ weights @ joint_y
    residuals = joint_y - design @ coefficients
    return coefficients[0], np.sqrt(covariance[0, 0] * (residuals @ weights @ residuals) / (len(bx) - 2))


def error_covariances(se, correlation, ld):
    """Of the traits' estimates, indexed by two traits and then two variants. The outcome is the last trait."""
    return np.einsum("ia,jb,ab,ij->abij", se, se, correlation, ld)


def divw(effects, se, correlation, ld):
    """The estimates and their standard errors. The columns are the exposures and then the outcome."""
    errors = error_covariances(se, correlation, ld)
    weights = np.linalg.inv(errors[-1, -1])
    gram = effects.T @ weights @ effects - np.einsum("ij,abji->ab", weights, errors)
    bread = np.linalg.inv(gram[:-1, :-1])
    contrast = np.append(-bread @ gram[:-1, -1], 1)
    spread = max(0, contrast @ gram @ contrast / np.trace(weights @ ld))
    with_residual = np.einsum("abij,b->aij", errors, contrast)
    residual = np.einsum("aij,a->ij", with_residual, contrast) + spread * ld
    x, leak = weights @ effects[:, :-1], weights @ with_residual[:-1]
    meat = x.T @ residual @ x + np.einsum("aij,bji->ab", leak, leak)
    return -contrast[:-1], np.sqrt(np.diag(bread @ meat @ bread))


def raps(effects, se, correlation, huber=1.345):
    """The estimates, by alternating a general minimiser with a root finder for the pleiotropy."""

    def loss(t):
        return np.where(np.abs(t) < huber, t**2 / 2, huber * (np.abs(t) - huber / 2))

    def total(beta, spread):
        contrast = np.append(-beta, 1)
        variances = ((se * contrast) @ correlation * (se * contrast)).sum(1)
        return loss(effects @ contrast / np.sqrt(variances + spread)).sum()

    grid = np.linspace(-8, 8, 4001)
    target = (len(effects) - len(correlation) + 1) * np.trapezoid(loss(grid) * stats.norm.pdf(grid), grid)
    beta = np.linalg.lstsq(effects[:, :-1], effects[:, -1])[0]
    for _ in range(50):
        spread, before = 0.0, beta
        if total(beta, 0) > target:
            spread = optimize.brentq(lambda s, b: total(b, s) - target, 0, 4 * np.sum(effects**2), (beta,))
        beta = optimize.minimize(total, beta, (spread,), method="BFGS").x
        if np.allclose(beta, before, rtol=1e-6):
            break
    return beta


def cml(effects, se, correlation, ld, n, max_invalid):
    """BIC's estimates and invalid variants, from the joint effects and every set up to a size."""
    inverse = np.linalg.inv(ld)
    joint, errors = inverse @ effects, inverse @ error_covariances(se, correlation, ld) @ inverse

    def deviance(beta, valid):
        contrast = np.append(-beta, 1)
        residuals, covariance = joint[valid] @ contrast, np.einsum("a,b,abij->ij", contrast, contrast, errors)
        return residuals @ np.linalg.solve(covariance[np.ix_(valid, valid)], residuals)

    fits = []
    for size in range(max_invalid + 1):
        for invalid in combinations(range(len(ld)), size):
            valid = np.delete(np.arange(len(ld)), invalid)
            start = np.linalg.lstsq(joint[valid, :-1], joint[valid, -1])[0]
            best = optimize.minimize(deviance, start, (valid,), method="BFGS")
            fits.append((best.fun + size * np.log(n), list(invalid), best.x))
    _, invalid, beta = min(fits, key=lambda fit: fit[0])
    return beta, invalid
