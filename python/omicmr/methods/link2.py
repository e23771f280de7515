"""MR-link-2 (van der Graaf et al. 2025): a causal effect and pleiotropy from all the variants of a region."""

from collections import defaultdict
from dataclasses import dataclass, replace
from math import erfc, nan, sqrt

import numpy as np

from omicmr import _core
from omicmr.base.errors import require
from omicmr.base.types import Bools, Floats, Ints
from omicmr.data.marginals import Marginals
from omicmr.ld import Ld
from omicmr.methods.near_copies import prune

DEFAULT_MAF = 0.005
VAR_EXPLAINED = 0.99
MIN_SAMPLE_SHARE = 0.95
# The full model has three parameters.
MIN_COMPONENTS = 3
MAX_VARIANTS = 15_000
# The formula diverges for a matrix that has more components than it is said to have people.
_MAX_UNDERSTATEMENT = 4.0
# The variance χ²/n is that of normal variables. Products of linked allele counts vary about twice as much.
_KURTOSIS = 2.0


@dataclass(frozen=True)
class Link2Settings:
    """The leading eigenvalues of the LD are kept, up to the first that passes `var_explained` of their sum."""

    var_explained: float = VAR_EXPLAINED

    def __post_init__(self) -> None:
        require(
            0 < self.var_explained < 1, f"`var_explained` must lie between 0 and 1, not {self.var_explained}."
        )


DEFAULT_LINK2 = Link2Settings()


@dataclass(frozen=True, slots=True)
class Link2Fit:
    """One exposure against one outcome.

    Attributes:
        variants: The columns that were used, after the filter on sample size and pruning.
        beta: In outcome units per exposure unit. `se` is derived from the likelihood-ratio test.
        beta_sd: The same in SDs of the outcome per SD of the exposure.
        h2_exposure: The region's heritability of the exposure.
        h2_pleiotropy: Its heritability of the outcome by other routes, with the test of that being 0.
        nll: Negative log-likelihoods of the full model, without the effect, and without pleiotropy.
    """

    variants: Ints
    n_components: int = 0
    beta: float = nan
    se: float = nan
    p: float = nan
    h2_exposure: float = nan
    h2_pleiotropy: float = nan
    pleiotropy_se: float = nan
    pleiotropy_p: float = nan
    nll: tuple[float, ...] = (nan, nan, nan)
    status: str = "ok"
    beta_sd: float = nan


def link2(
    exposures: Marginals,
    outcomes: Marginals,
    ld: Ld,
    settings: Link2Settings = DEFAULT_LINK2,
    threads: int = 1,
) -> list[list[Link2Fit]]:
    """Fits every exposure (outer list) against every outcome (inner list).

    Pairs that have the same variants share one pruning and one decomposition. A pair's result does not
    depend on which other traits are given.
    """
    for side in (exposures, outcomes):
        ld.require_same_variants(side)
    sides, count = (exposures.stacked(), outcomes.stacked()), exposures.n_traits
    z, n, information, has_sizes = (
        np.concatenate([getattr(side, name) for side in sides])
        for name in ("z", "sizes", "information", "has_sizes")
    )
    noise = np.ones(len(z))
    if ld.people:
        noise[:] = [ld.noise_variance(side.traits(at)) for side in sides for at in range(side.n_traits)]
        noise = 1 + _KURTOSIS * (noise - 1)
    usable = _well_sampled(z, n)
    groups: dict[bytes, list[tuple[int, int]]] = defaultdict(list)
    packed = np.packbits(usable, axis=1)
    for x in np.flatnonzero(has_sizes[:count]).tolist():
        for y in (count + np.flatnonzero(has_sizes[count:])).tolist():
            groups[(packed[x] & packed[y]).tobytes()].append((x, y))
    fits: dict[tuple[int, int], Link2Fit] = {}
    for pairs in groups.values():
        variants, r = prune(np.flatnonzero(usable[list(pairs[0])].all(0)), ld, MAX_VARIANTS, threads)
        traits, places = np.unique(pairs, return_inverse=True)
        part, within = np.ix_(traits, variants), places.reshape(-1, 2)
        fitted = _fit_group(
            z[part], n[part], noise[traits], within, variants, r, settings.var_explained, ld.people, threads
        )
        fits.update(zip(pairs, in_own_units(fitted, n[part] / information[part], within), strict=True))
    unsized = Link2Fit(np.empty(0, np.int64), status="no_sample_size")
    return [[fits.get((x, y), unsized) for y in range(count, len(z))] for x in range(count)]


def in_own_units(fits: list[Link2Fit], variances: Floats, pairs: Ints) -> list[Link2Fit]:
    """`variances` has a row for each trait: its variance over each variant's, which cancels from their ratio."""
    return [
        replace(fit, beta=fit.beta * ratio, se=fit.se * ratio)
        for fit, (x, y) in zip(fits, pairs.tolist(), strict=True)
        for ratio in [sqrt(np.median(variances[y] / variances[x])) if fit.status == "ok" else nan]
    ]


def standardise(z: Floats, n: Floats) -> Floats:
    """Marginal effects in SDs of the trait per SD of genotype."""
    return z / np.sqrt(n + z**2)


def components(
    ld: Floats, columns: Floats, var_explained: float, threads: int, people: int = 0
) -> tuple[Floats, Floats]:
    """The leading eigenvalues, up to the first that passes `var_explained`, and the columns' projections."""
    # The matrix is its own transpose, so neither memory order needs a copy.
    symmetric = np.ascontiguousarray(ld.T if ld.flags.f_contiguous else ld, np.float64)
    values, projections = _core.eigen_projections(symmetric, columns, threads)
    order = np.argsort(-values, kind="stable")
    values, projections = values[order], projections[order]
    totals = np.cumsum(values[values > 1e-10 * values[0]])
    count = min(len(totals), int(np.searchsorted(totals, var_explained * totals[-1], side="right")) + 1)
    return values[:count] * _understatement(values[:count], values, people), projections[:count]


def _understatement(kept: Floats, values: Floats, people: int) -> Floats | float:
    """How much more other people vary along a reference's eigenvectors than its own do (Ledoit and Péché 2011)."""
    if not people:
        return 1.0
    points = kept * (1 + 1j * people ** (-1 / 3))
    parts = np.array_split(points, -(-len(points) // 256))
    shares = np.concatenate([(values / (values - part[:, None])).sum(1) for part in parts]) / people
    return np.asarray(np.clip(np.abs(1 - shares) ** -2, 1, _MAX_UNDERSTATEMENT))


def fit_components(
    values: Floats,
    projections: Floats,
    pairs: list[tuple[int, int]],
    n: Floats,
    variants: Ints,
    threads: int = 1,
) -> list[Link2Fit]:
    """Fits pairs of columns of `projections`, whose traits have the sample sizes `n`."""
    fits = []
    for alpha, s_x, s_y, *nll, converged in _core.link2_fits(values, projections, pairs, n, threads).tolist():
        if not converged or np.isnan(alpha):
            fits.append(
                Link2Fit(variants, len(values), status="no_exposure_signal" if converged else "not_converged")
            )
            continue
        h2_exposure, h2_pleiotropy = len(variants) * s_x, len(variants) * s_y
        effect = _likelihood_ratio(alpha, nll[1] - nll[0])
        pleiotropy = _likelihood_ratio(h2_pleiotropy, nll[2] - nll[0])
        fits.append(
            Link2Fit(
                variants,
                len(values),
                alpha,
                *effect,
                h2_exposure,
                h2_pleiotropy,
                *pleiotropy,
                tuple(nll),
                "ok",
                alpha,
            )
        )
    return fits


def _well_sampled(z: Floats, n: Floats) -> Bools:
    sizes = np.where(np.isfinite(z) & np.isfinite(n), n, 0)
    return np.asarray((sizes >= 1) & (sizes >= MIN_SAMPLE_SHARE * sizes.max(1, keepdims=True, initial=0)))


def _fit_group(
    z: Floats,
    n: Floats,
    noise: Floats,
    pairs: Ints,
    variants: Ints,
    ld: Floats | None,
    var_explained: float,
    people: int,
    threads: int,
) -> list[Link2Fit]:
    if ld is None or len(variants) < MIN_COMPONENTS:
        status = "too_many_variants" if ld is None else "too_few_variants"
        return [Link2Fit(variants, status=status)] * len(pairs)
    values, projections = components(ld, standardise(z, n).T, var_explained, threads, people)
    if len(values) < MIN_COMPONENTS:
        return [Link2Fit(variants, len(values), status="too_few_variants")] * len(pairs)
    # The error of sampled LD has the pattern of LD itself, so it acts as a smaller sample would.
    sizes = np.floor(np.median(n, axis=1)) / noise
    return fit_components(values, projections, [(x, y) for x, y in pairs.tolist()], sizes, variants, threads)


def _likelihood_ratio(estimate: float, gain: float) -> tuple[float, float]:
    """The standard error and p that a gain in log-likelihood implies. Rounding alone is no gain."""
    if gain < 1e-10:
        return nan, 1.0
    return abs(estimate) / sqrt(2 * gain), erfc(sqrt(gain))
