"""Do two traits share a causal variant? (Giambartolomei et al. 2014; Wallace 2020)

Every method is called as `COLOC[name](first, second, ld_rows, settings)`, and returns a `Colocalisation`
for each pair of the traits' signals.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from math import inf, log
from typing import Literal, NamedTuple, Protocol

import numpy as np
from scipy.special import ndtri

from omicmr.base.errors import require
from omicmr.base.types import Bools, Floats
from omicmr.ld.access import LdRows

# The prior SD of a causal effect: in trait SDs for a quantitative trait, and as a log odds ratio.
QUANTITATIVE_PRIOR_SD = 0.15
BINARY_PRIOR_SD = 0.2
# Conditioning leaves too little of a variant above this r² to estimate.
COLLINEAR_R2 = 0.8
# What a masked variant counts for: about the log Bayes factor of a variant with no effect.
MASKED_LOG_BF = -1.1


@dataclass(frozen=True)
class RegionTrait:
    """One trait's finite per-allele effects at the variants that both traits have.

    Attributes:
        eaf: Allele frequencies, which with `n` give the trait's SD and its cross-products.
        sd: Of a quantitative trait. By default it is estimated from `eaf` and `n`, or else taken as 1.
        binary: Whether the effects are log odds ratios.
    """

    beta: Floats
    se: Floats
    eaf: Floats | None = None
    n: Floats | float | None = None
    sd: float | None = None
    binary: bool = False

    @cached_property
    def sums_of_squares(self) -> Floats | None:
        """The diagonal of X'X, where frequencies and sample sizes are known for all variants."""
        if self.eaf is None or self.n is None:
            return None
        sums = 2 * self.n * self.eaf * (1 - self.eaf)
        return sums if (sums > 0).all() else None

    @cached_property
    def scale(self) -> float:
        """The trait's SD."""
        if self.sd is not None or self.sums_of_squares is None:
            return self.sd or 1.0
        precision = self.se**-2
        return float(np.sqrt(precision @ self.sums_of_squares / (precision @ precision)))

    def log_bayes_factors(self, beta: Floats, variance: Floats) -> Floats:
        """Wakefield's approximation, under this trait's prior."""
        prior = (BINARY_PRIOR_SD if self.binary else QUANTITATIVE_PRIOR_SD * self.scale) ** 2
        remaining = variance / (variance + prior)
        return 0.5 * (np.log(remaining) + (1 - remaining) * beta**2 / variance)


@dataclass(frozen=True)
class ColocSettings:
    """Priors for one variant, and the rules for finding further signals.

    Attributes:
        p1: That it is causal for the first trait only; `p2` for the second only; `p12` for both.
        mode: Whether a signal is adjusted for all the others, or for the stronger ones.
    """

    p1: float = 1e-4
    p2: float = 1e-4
    p12: float = 1e-5
    mode: Literal["allbutone", "iterative"] = "allbutone"
    most_signals: int = 3
    signal_p: float = 1e-6
    mask_r2: float = 0.01

    def __post_init__(self) -> None:
        for name in ("p1", "p2", "p12", "signal_p", "mask_r2"):
            value = getattr(self, name)
            require(0 < value < 1, f"--{name.replace('_', '-')} must lie between 0 and 1, not {value}.")


DEFAULT_SETTINGS = ColocSettings()


class Colocalisation(NamedTuple):
    """One pair of signals. Variants are given by their rows.

    Attributes:
        pp: Of no causal variant, one for the first trait, one for the second, two distinct, and one shared.
        hit1: The lead variant of the first trait's signal; `hit2` of the second's.
        best_shared: The likeliest variant if one is shared, and `best_shared_pp` its posterior given that.
    """

    pp: Floats
    hit1: int
    hit2: int
    best_shared: int
    best_shared_pp: float


class Signal:
    """The evidence that each variant is the cause of one association."""

    def __init__(self, hit: int, log_bf: Floats, masked: Bools | None = None) -> None:
        self.hit, self.log_bf, self.masked = hit, log_bf, masked
        self.open_log_bf = log_bf if masked is None else np.where(masked, -inf, log_bf)
        self.best = int(self.open_log_bf.argmax())
        self.log_best = float(self.open_log_bf[self.best])
        # The best variant is kept apart: sums without it would otherwise be lost to cancellation.
        others = self.open_log_bf.copy()
        others[self.best] = -inf
        self.log_others, self.shares = _log_sum(others)
        self.log_open = float(np.logaddexp(self.log_best, self.log_others))
        self.n_masked = 0 if masked is None else int(np.count_nonzero(masked))
        self.log_total = float(np.logaddexp(self.log_open, MASKED_LOG_BF + _log(self.n_masked)))

    def log_sum_without(self, variant: int) -> float:
        if variant == self.best:
            return self.log_others
        return float(np.logaddexp(self.log_best, self.log_others + _log(1 - self.shares[variant])))


def compare(first: Signal, second: Signal, settings: ColocSettings = DEFAULT_SETTINGS) -> Colocalisation:
    shared, masked_pairs = first.log_bf + second.log_bf, 0
    if first.n_masked or second.n_masked:
        either = np.isinf(first.open_log_bf + second.open_log_bf)
        shared[either] = MASKED_LOG_BF
        m = len(shared)
        open_pairs = (m - first.n_masked) * (m - second.n_masked) - (m - int(np.count_nonzero(either)))
        masked_pairs = m * (m - 1) - open_pairs
    log_shared, shares = _log_sum(shared)
    # Pairs of distinct variants: with the first's best, with the second's best, and with neither.
    terms = [
        first.log_best + second.log_sum_without(first.best),
        first.log_others + _log(1 - first.shares[second.best]) + second.log_best,
        first.log_others + second.log_others + _log(1 - float(first.shares @ second.shares)),
        _log(masked_pairs),
    ]
    log_p1, log_p2 = log(settings.p1), log(settings.p2)
    hypotheses = [
        0.0,
        log_p1 + first.log_total,
        log_p2 + second.log_total,
        log_p1 + log_p2 + np.logaddexp.reduce(terms),
        log(settings.p12) + log_shared,
    ]
    best = _lead(shares)
    return Colocalisation(_log_sum(np.array(hypotheses))[1], first.hit, second.hit, best, float(shares[best]))


def single_signal(trait: RegionTrait, ld_rows: LdRows | None, settings: ColocSettings) -> list[Signal]:
    """The trait as it stands, taken to have at most one causal variant."""
    return [Signal(_lead(trait.beta / trait.se), trait.log_bayes_factors(trait.beta, trait.se**2))]


def conditioned_signals(trait: RegionTrait, ld_rows: LdRows | None, settings: ColocSettings) -> list[Signal]:
    """Signals by stepwise conditioning, each with the others' lead variants regressed out."""

    def z_given(hits: list[int], rows: Floats) -> Floats:
        beta, variance = condition(trait, hits, rows)
        return beta / np.sqrt(variance)

    def signal(hit: int, others: list[int], rows: Floats) -> Signal:
        return Signal(hit, trait.log_bayes_factors(*condition(trait, others, rows)))

    return _stepwise(trait, ld_rows, settings, z_given, signal)


def masked_signals(trait: RegionTrait, ld_rows: LdRows | None, settings: ColocSettings) -> list[Signal]:
    """Signals that are nearly independent, each with the variants in LD with the others hidden."""
    z, log_bf = trait.beta / trait.se, trait.log_bayes_factors(trait.beta, trait.se**2)

    def z_given(hits: list[int], rows: Floats) -> Floats:
        # The next lead exceeds by most what its slight LD with the earlier ones explains. Only it is judged.
        excess = np.abs(z) - np.abs(z[hits] @ rows)
        excess[(rows**2 > settings.mask_r2).any(0)] = -inf
        return np.where((excess == excess.max()) & (excess > -inf), z, 0.0)

    def signal(hit: int, others: list[int], rows: Floats) -> Signal:
        return Signal(hit, log_bf, (rows**2).max(0) > settings.mask_r2)

    return _stepwise(trait, ld_rows, settings, z_given, signal)


def condition(trait: RegionTrait, hits: list[int], rows: Floats) -> tuple[Floats, Floats]:
    """Each variant's effect and its variance given `hits`, whose LD with all variants is `rows`."""
    sums = None if trait.binary else trait.sums_of_squares
    # Without cross-products, or on the log odds scale, z-scores are conditioned at unit residual variance.
    root = 1 / trait.se if sums is None else np.sqrt(sums)
    score = trait.beta * root
    inverse = np.linalg.pinv(rows[:, hits], hermitian=True) if len(hits) > 1 else np.ones((1, 1))
    joint = inverse @ score[hits]
    left, unexplained = score - joint @ rows, 1 - (inverse @ rows * rows).sum(0)
    residual: Floats | float = 1.0
    if sums is not None and trait.n is not None:
        total = trait.n * trait.scale**2
        residual = (total - joint @ score[hits] - left * score) / (trait.n - len(hits) - 1)
        # LD from other people can explain more than there is. The marginal variance is then the safe one.
        residual = np.where(residual > 0, residual, trait.se**2 * sums)
    collinear = (rows**2 > COLLINEAR_R2).any(0) | (unexplained < 0.1)
    beta = np.where(collinear, 0.0, left / root)
    return beta, np.where(collinear, trait.se**2, residual * unexplained / root**2)


def _stepwise(
    trait: RegionTrait,
    ld_rows: LdRows | None,
    settings: ColocSettings,
    z_given: Callable[[list[int], Floats], Floats],
    adjusted: Callable[[int, list[int], Floats], Signal],
) -> list[Signal]:
    require(ld_rows is not None, "Conditioning and masking need LD. Give --reference or --ld.")
    assert ld_rows is not None
    z, least_z = trait.beta / trait.se, -ndtri(settings.signal_p / 2)
    hits: list[int] = []
    rows = np.empty((0, len(z)))
    while abs(z[hit := _lead(z)]) >= least_z:
        hits.append(hit)
        rows = np.vstack([rows, ld_rows(np.array([hit]))])
        if len(hits) >= settings.most_signals:
            break
        z = z_given(hits, rows)
    signals = single_signal(trait, None, settings) if len(hits) < 2 or settings.mode == "iterative" else []
    for place in range(len(signals), len(hits)):
        end = place if settings.mode == "iterative" else len(hits)
        others = [other for other in range(end) if other != place]
        signals.append(adjusted(hits[place], [hits[other] for other in others], rows[others]))
    return signals


class SignalFinder(Protocol):
    def __call__(
        self, trait: RegionTrait, ld_rows: LdRows | None, settings: ColocSettings
    ) -> list[Signal]: ...


class ColocMethod(NamedTuple):
    """A trait's `signals` can be found once, and given to `compare` with those of many other traits."""

    signals: SignalFinder
    needs_ld: bool

    def __call__(
        self,
        first: RegionTrait,
        second: RegionTrait,
        ld_rows: LdRows | None = None,
        settings: ColocSettings = DEFAULT_SETTINGS,
    ) -> list[Colocalisation]:
        if len(first.beta) == 0:
            return []
        firsts, seconds = self.signals(first, ld_rows, settings), self.signals(second, ld_rows, settings)
        return [compare(one, other, settings) for one in firsts for other in seconds]


COLOC = {
    "abf": ColocMethod(single_signal, needs_ld=False),
    "cond": ColocMethod(conditioned_signals, needs_ld=True),
    "mask": ColocMethod(masked_signals, needs_ld=True),
}


def _lead(z: Floats) -> int:
    """The first of the variants that tie for the largest statistic."""
    size = np.abs(z)
    return int((size >= size.max() * (1 - 1e-9)).argmax())


def _log(value: float) -> float:
    return log(value) if value > 0 else -inf


def _log_sum(logs: Floats) -> tuple[float, Floats]:
    """The log of the sum, and each term's share of it."""
    largest = float(logs.max())
    if largest == -inf:
        return -inf, np.zeros(len(logs))
    terms = np.exp(logs - largest)
    total = float(terms.sum())
    return largest + log(total), terms / total
