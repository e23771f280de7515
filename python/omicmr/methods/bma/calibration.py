"""Regression calibration: the true effects on the exposures that their noisy estimates lead one to expect.

The estimates are whitened, so that their errors are independent with variance 1, and each principal
component is shrunk by its reliability: the share of its variance that is not error.
"""

from typing import NamedTuple

import numpy as np

from omicmr.base.types import Bools, Floats

# A smaller eigenvalue of the errors' correlation is within the rounding of published effects.
MIN_ERROR_EIGENVALUE = 1e-3
# A standard error that is derived from a p-value near 1 can be any size.
MAX_MISFIT = 4
# A component with less than this share of the first one's variance comes from repeated rows or columns.
NULL_COMPONENT = 1e-13


class Calibration(NamedTuple):
    """The effects B, with se ≈ s k', are diag(s) U diag(σ) M, where M has a row for each component.

    Attributes:
        variant_se: s, the part of the standard errors that belongs to the variant.
        scores: U diag(σ), of variants by components.
        loadings: M.
        reliability: Of each component.
        overlap: The correlation of each component's error with the outcome's.
    """

    variant_se: Floats
    scores: Floats
    loadings: Floats
    reliability: Floats
    overlap: Floats

    @property
    def expected_z(self) -> Floats:
        """The expected true effects, over `variant_se`."""
        return self.scores * self.reliability @ self.loadings

    @property
    def shared_error(self) -> Floats:
        """The outcome's error, in standard errors, that the exposures' errors predict."""
        return self.scores @ ((1 - self.reliability) * self.overlap)

    def hidden_variance(self, effects: Floats) -> float:
        """The error variance that residuals do not show, averaged over rows of `effects` on the z scale.

        Along the strong components, residuals hold the exposures' whole error. In the other directions,
        which decide the residual variance, they hold only the reliable share of it.
        """
        return float(((effects @ self.loadings.T - self.overlap) ** 2 @ (1 - self.reliability)).mean())


def calibrate(
    beta: Floats,
    se: Floats,
    correlation: Floats | None = None,
    overlap: Floats | None = None,
    whitener: Floats | None = None,
) -> Calibration:
    """`beta` and `se` are variants by exposures, and `se` may have gaps.

    Args:
        correlation: Between the exposures' errors at one variant. None means independent.
        overlap: The correlation of each exposure's error with the outcome's.
        whitener: The inverse root of the variants' LD. The rows of the result are then whitened by it.
    """
    variant_se, exposure_se = factor_errors(se)
    # Where sample sizes vary from cell to cell, the errors are larger and less alike than the factors say.
    misfit = np.minimum(np.nan_to_num(se / np.outer(variant_se, exposure_se), nan=1.0), MAX_MISFIT)
    spread = np.sqrt((misfit**2).mean(0))
    exposure_se, misfit = exposure_se * spread, misfit / spread
    z = beta / variant_se[:, None] / exposure_se
    z = z if whitener is None else whitener @ z
    overlap = np.zeros(len(exposure_se)) if overlap is None else overlap
    if correlation is not None:
        values, vectors = np.linalg.eigh(correlation * (misfit.T @ misfit / len(z)))
        roots = np.sqrt(np.maximum(values, MIN_ERROR_EIGENVALUE))
        z, overlap = z @ (vectors / roots), overlap @ (vectors / roots)
    left, singular, right = principal_components(z)
    loadings = right if correlation is None else right * roots @ vectors.T
    reliability = reliabilities(singular, max(z.shape))
    return Calibration(variant_se, left * singular, loadings * exposure_se, reliability, right @ overlap)


def principal_components(matrix: Floats) -> tuple[Floats, Floats, Floats]:
    """The thin SVD without its null components. Going by the cross-products takes a third of the time."""
    if matrix.shape[0] < matrix.shape[1]:
        right, singular, left = principal_components(matrix.T)
        return left.T, singular, right.T
    values, vectors = np.linalg.eigh(matrix.T @ matrix)
    kept = np.flatnonzero(values > NULL_COMPONENT * values[-1])[::-1]
    singular, vectors = np.sqrt(values[kept]), vectors[:, kept]
    return matrix @ (vectors / singular), singular, vectors.T


def factor_errors(se: Floats) -> tuple[Floats, Floats]:
    """A factor for each variant and one for each exposure, whose products fit the standard errors.

    A variant or an exposure with no standard error at all is taken to be a typical one.
    """
    known = ~np.isnan(se)
    logs = np.log(np.where(known, se, 1.0))
    of_variant = np.zeros(len(se))
    # One pass is exact without gaps.
    for _ in range(1 if known.all() else 20):
        of_exposure = _known_mean(logs.T - of_variant, known.T)
        of_variant = _known_mean(logs - of_exposure, known)
    return np.exp(of_variant), np.exp(of_exposure)


def _known_mean(values: Floats, known: Bools) -> Floats:
    counts = known.sum(1)
    means = (values * known).sum(1) / np.maximum(counts, 1)
    return np.asarray(means if counts.all() else np.where(counts > 0, means, np.median(means[counts > 0])))


def reliabilities(singular: Floats, longer_side: int) -> Floats:
    """1 less the precision along each component, by Ledoit and Wolf's smoothing of the spectrum."""
    count = len(singular)
    if not count:
        return singular
    ratio = count / longer_side
    bandwidth = ratio**0.7 / count**0.35
    precision = longer_side / singular**2
    gaps = precision - precision[:, None]
    hilbert = (precision * gaps / (gaps**2 + (bandwidth * precision) ** 2)).mean(1)
    raw = 1 - precision * (1 - ratio + 2 * ratio * hilbert)
    return np.clip(_non_increasing(raw, singular**2), 0, 1)


def _non_increasing(values: Floats, weights: Floats) -> Floats:
    """Isotonic regression. SciPy's would take longer to import than a small analysis takes."""
    blocks: list[tuple[float, float, int]] = []
    for mean, weight in zip(values.tolist(), weights.tolist(), strict=True):
        count = 1
        while blocks and blocks[-1][0] < mean:
            before, its_weight, its_count = blocks.pop()
            mean = (mean * weight + before * its_weight) / (weight + its_weight)
            weight, count = weight + its_weight, count + its_count
        blocks.append((mean, weight, count))
    return np.repeat([block[0] for block in blocks], [block[2] for block in blocks])
