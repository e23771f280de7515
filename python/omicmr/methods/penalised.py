"""Lars, lasso and elastic net without an intercept, tuned by cross-validation.

The objective is glmnet's without standardisation:
RSS / 2n + penalty (l1_ratio |b|₁ + (1 - l1_ratio) |b|₂² / (2 rms(y))).
"""

from typing import NamedTuple

import numpy as np

from omicmr import _core
from omicmr.base.types import Floats, Ints

FOLDS = 10
# Penalties as shares of the least one that selects nothing, and L1 norms as shares of the unpenalised norm.
PENALTY_SHARES = np.geomspace(1, 1e-3, 61)
FRACTIONS = np.concatenate([[0], np.geomspace(1e-6, 1, 181)])
# The dense end of a path costs the most and rarely holds the minimum, so paths are followed in stages.
STAGE_ENDS = (21, 31, 41, 61)
LARS_STAGE_SHARES = (0.03, 0.003, 0.0)
FEW_COLUMNS = 20
MAX_STEPS_PER_COLUMN = 20
# Of y'y, for a step of coordinate descent. This is glmnet's rule and default.
DESCENT_TOLERANCE = 1e-7


class Fold(NamedTuple):
    """The outcomes and cross-products of the rows that train, and the rows that are held out."""

    y: Floats
    gram: Floats
    xy: Floats
    held_x: Floats
    held_y: Floats


def assign_folds(rows: int, seed: int) -> Ints:
    return np.random.default_rng(seed).permutation(rows) % FOLDS


def fit_at_penalty(x: Floats, y: Floats, penalty: float, l1_ratio: float = 1.0) -> Floats:
    """The exact solution: an elastic net is a lasso whose Gram matrix has a ridge."""
    ridge = len(y) * penalty * (1 - l1_ratio) / _rms(y)
    gram = x.T @ x + ridge * np.eye(x.shape[1])
    return _knots(gram, x.T @ y, len(y) * penalty * l1_ratio)[1][:, -1]


def fit_at_fractions(x: Floats, y: Floats, fractions: Floats) -> Floats:
    """Lars on columns of unit length: a column of coefficients for each fraction of the last L1 norm."""
    whole = Fold(y, x.T @ x, x.T @ y, x[:0], y[:0])
    paths = (_lars_path(whole, fractions, share) for share in _lars_stages(x))
    return next(path for path in paths if path.shape[1] == len(fractions))


def cross_validate_penalty(
    x: Floats, y: Floats, folds: Ints, l1_ratio: float = 1.0, penalties: Floats | None = None
) -> tuple[Floats, Floats]:
    """The penalties tried and their mean squared errors. Given penalties, largest first, are all tried."""
    ends = STAGE_ENDS if penalties is None else (len(penalties),)
    if penalties is None:
        penalties = np.abs(x.T @ y).max() / (len(y) * l1_ratio) * PENALTY_SHARES
    parts = _split(x, y, folds)
    paths = [np.empty((x.shape[1], 0)) for _ in parts]
    for end in ends:
        paths = [
            _lasso_path(part, penalties[:end])
            if l1_ratio == 1
            else _extend_net_path(part, path, penalties[:end], l1_ratio)
            for part, path in zip(parts, paths, strict=True)
        ]
        errors = _squared_errors(parts, paths)
        if _past_minimum(errors):
            break
    return penalties[:end], errors.mean(0)


def cross_validate_fraction(x: Floats, y: Floats, folds: Ints) -> tuple[Floats, Floats]:
    """The fractions tried and their mean squared errors."""
    parts = _split(x, y, folds)
    for share in _lars_stages(x):
        errors = _squared_errors(parts, [_lars_path(part, FRACTIONS, share) for part in parts])
        if _past_minimum(errors):
            break
    return FRACTIONS[: errors.shape[1]], errors.mean(0)


def _lars_stages(x: Floats) -> tuple[float, ...]:
    return LARS_STAGE_SHARES if x.shape[1] > FEW_COLUMNS else (0.0,)


def _split(x: Floats, y: Floats, folds: Ints) -> list[Fold]:
    labels = np.unique(folds)
    held = [(x[folds == label], y[folds == label]) for label in labels]
    # Sums over the other folds keep a column's exact zeros, where differences from the whole would not.
    others = 1 - np.eye(len(labels))
    grams = np.tensordot(others, [a.T @ a for a, _ in held], 1)
    xys = others @ [a.T @ b for a, b in held]
    return [Fold(y[folds != label], grams[i], xys[i], *held[i]) for i, label in enumerate(labels)]


def _squared_errors(parts: list[Fold], paths: list[Floats]) -> Floats:
    """A row for each held-out variant, and a column for each point that every path has reached."""
    reached = min(path.shape[1] for path in paths)
    pairs = zip(parts, paths, strict=True)
    return np.vstack([part.held_y[:, None] - part.held_x @ path[:, :reached] for part, path in pairs]) ** 2


def _past_minimum(errors: Floats) -> bool:
    """Whether the last point is worse than the best by a standard error of their difference."""
    excess = errors[:, -1] - errors[:, errors.mean(0).argmin()]
    return bool(excess.mean() > excess.std() / np.sqrt(len(excess)))


def _knots(gram: Floats, xy: Floats, least_penalty: float) -> tuple[Floats, Floats]:
    """The lasso path of RSS / 2 + penalty |b|₁: the penalty and the coefficients at each knot."""
    return _core.lasso_knots(gram.ravel(), xy, least_penalty, MAX_STEPS_PER_COLUMN * len(xy))


def _lasso_path(fold: Fold, penalties: Floats) -> Floats:
    wanted = len(fold.y) * penalties
    knots, path = _knots(fold.gram, fold.xy, wanted[-1])
    return _interpolate(-wanted, -knots, path)


def _lars_path(fold: Fold, fractions: Floats, least_share: float) -> Floats:
    """Coefficients at the fractions that the path reaches before its penalty falls to `least_share`."""
    lengths = np.sqrt(fold.gram.diagonal())
    lengths[lengths == 0] = 1
    gram, xy = fold.gram / np.outer(lengths, lengths), fold.xy / lengths
    least_squares = _solve_if_definite(gram, xy) if len(fold.y) > len(xy) else None
    if least_squares is None:
        least_share = 0.0
    path = _knots(gram, xy, least_share * np.abs(xy).max())[1]
    norms = np.abs(path).sum(0)
    wanted = fractions * (norms[-1] if least_squares is None else np.abs(least_squares).sum())
    return (
        _interpolate(wanted[wanted <= norms[-1]] if least_share else wanted, norms, path) / lengths[:, None]
    )


def _solve_if_definite(gram: Floats, xy: Floats) -> Floats | None:
    from scipy.linalg import lapack

    root, solution, failed = lapack.dposv(gram, xy)
    return None if failed or root.diagonal().min() < 1e-6 else np.asarray(solution)


def _extend_net_path(fold: Fold, path: Floats, penalties: Floats, l1_ratio: float) -> Floats:
    wanted = len(fold.y) * penalties[path.shape[1] :]
    l2_ratio = (1 - l1_ratio) / _rms(fold.y)
    pairs = [(penalty * l1_ratio, penalty * l2_ratio) for penalty in wanted.tolist()]
    start = path[:, -1] if path.size else np.zeros(len(path))
    tolerance = DESCENT_TOLERANCE * float(fold.y @ fold.y)
    further = _core.elastic_net_path(fold.gram.ravel(), fold.xy, start.tolist(), pairs, tolerance)
    return np.hstack([path, further])


def _interpolate(wanted: Floats, knots: Floats, path: Floats) -> Floats:
    place = np.interp(wanted, knots, np.arange(len(knots)))
    before = place.astype(np.int64)
    after = np.minimum(before + 1, len(knots) - 1)
    return np.asarray(path[:, before] + (place - before) * (path[:, after] - path[:, before]))


def _rms(y: Floats) -> float:
    return float(np.sqrt(y @ y / len(y))) or 1.0
