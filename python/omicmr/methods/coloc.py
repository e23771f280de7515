"""Do two traits share a causal variant? (Giambartolomei et al. 2014; Wallace 2020, 2021)

A method finds one trait's signals. They can be found once, and compared with those of many other traits.
"""

from collections.abc import Callable
from dataclasses import dataclass, field
from math import inf
from typing import Literal, NamedTuple, TypeAlias

import numpy as np

from omicmr import _core
from omicmr.base.defaults import GENOME_WIDE
from omicmr.base.errors import InputError, listing, require
from omicmr.base.types import Bools, Floats, Ints
from omicmr.data.marginals import Marginals
from omicmr.ld import Ld
from omicmr.methods.cojo import z_of
from omicmr.methods.coloc_pairs import Colocalisations, Signals, compare, single_signals
from omicmr.methods.further_signals import robust_susie
from omicmr.methods.susie import SusieSettings

# Conditioning leaves too little to estimate of a variant with a higher r² to one signal, or R² to all.
COLLINEAR_R2, DETERMINED_R2 = 0.8, 0.9
# The error of LD has a long tail, so it is held to the genome-wide threshold and not to the usual `signal_p`.
_LD_ERROR_MARGIN = (z_of(GENOME_WIDE) / z_of(1e-6)) ** 2 - 1
# If a trait's SD is 1, its standard errors imply a sample size. No study has one outside this range.
PLAUSIBLE_PEOPLE = 50, 2e7


@dataclass(frozen=True)
class ColocSettings:
    """Priors for one variant, and the rules for finding further signals.

    Attributes:
        p1: That it is causal for the first trait only; `p2` for the second only; `p12` for both.
        mode: Whether `cond` and `mask` adjust a signal for all the others, or for the stronger ones.
        quantitative_prior_sd: Of a causal effect, in SDs of the trait. `binary_prior_sd` is of a log odds ratio.
        susie: For that method, which estimates each signal's prior SD and uses none of the rules above.
    """

    p1: float = 1e-4
    p2: float = 1e-4
    p12: float = 1e-5
    mode: Literal["allbutone", "iterative"] = "allbutone"
    max_signals: int = 3
    signal_p: float = 1e-6
    mask_r2: float = 0.01
    quantitative_prior_sd: float = 0.15
    binary_prior_sd: float = 0.2
    susie: SusieSettings = field(default_factory=SusieSettings)

    def __post_init__(self) -> None:
        for name in ("p1", "p2", "p12", "signal_p", "mask_r2"):
            value = getattr(self, name)
            require(0 < value < 1, f"`{name}` must lie between 0 and 1, not {value}.")
        for name in ("max_signals", "quantitative_prior_sd", "binary_prior_sd"):
            require(0 < getattr(self, name) < inf, f"`{name}` must be above 0, not {getattr(self, name)}.")
        require(
            self.mode in ("allbutone", "iterative"), f"`mode` is allbutone or iterative, not {self.mode}."
        )


DEFAULT_COLOC = ColocSettings()


def trait_sd(traits: Marginals, sd: float | None = None) -> Floats:
    """Each trait's SD: as given, or from its standard errors and sample sizes, or else 1.

    It is NaN if there are no sample sizes and the standard errors show that the SD is not 1.
    """
    if sd is not None:
        require(0 < sd < inf, f"A trait's SD must be above 0, not {sd}.")
        return np.full(traits.beta.shape[:-1], float(sd))
    stack = traits.stacked()
    estimate, people = _core.trait_scales((stack.beta, stack.se, stack.eaf, stack.n)).T
    if (gaps := np.isnan(estimate)).any():
        some = stack.traits(gaps)
        estimate[gaps], people[gaps] = _core.trait_scales(
            (some.beta, some.se, some.frequencies, some.sizes)
        ).T
        is_not_one = (people[gaps] < PLAUSIBLE_PEOPLE[0]) | (people[gaps] > PLAUSIBLE_PEOPLE[1])
        estimate[gaps] = np.where(some.has_sizes, estimate[gaps], np.where(is_not_one, np.nan, 1.0))
    return np.reshape(estimate, traits.beta.shape[:-1])


def prior_sd(traits: Marginals, settings: ColocSettings = DEFAULT_COLOC, sd: float | None = None) -> Floats:
    """For each trait, the prior SD of a causal effect in its own units. It is NaN where `trait_sd` is."""
    quantitative = settings.quantitative_prior_sd * trait_sd(traits, sd)
    return np.where(traits.binary, settings.binary_prior_sd, quantitative)


def unknown_scale(trait: str, sample_size: str, sd: str) -> InputError:
    """For a trait whose `prior_sd` is NaN. The other arguments name what would mend it."""
    return InputError(
        f"Colocalisation's prior needs the SD of {trait}, which has no sample sizes, and whose standard errors "
        f"show that its SD is not 1. Give `{sample_size}` or `{sd}`."
    )


class _Trait(NamedTuple):
    """One trait at the variants that it has."""

    effects: Marginals
    ld: Ld
    settings: ColocSettings
    sd: float
    prior_sd: float

    def log_bf(self, beta: Floats, se: Floats) -> Floats:
        return np.asarray(single_signals(beta, se, self.prior_sd).log_bf[0])

    @property
    def has_exact_ld(self) -> bool:
        """Whether the LD is that of the very people behind each effect."""
        return self.ld.people == 0 and np.ptp(self.effects.sizes) <= 0.05 * self.effects.sizes.max()


class Conditional(NamedTuple):
    """Effects given some signals. `z` tests for a further signal, and `se` weighs its places."""

    beta: Floats
    se: Floats
    z: Floats


_Found: TypeAlias = list[tuple[int, Floats]]


def condition(effects: Marginals, ld: Ld, hits: list[int], sd: float | None) -> Conditional:
    """With a trait's `sd`, as R's coloc conditions on exact LD. Without, on z-scores and with the LD's error."""
    rows = ld.rows(hits)
    if sd is None:
        left, unexplained, null_variance, variance = _core.condition(effects, ld, hits)
        root = np.sqrt(effects.information)
        null_variance += (null_variance - unexplained) * _LD_ERROR_MARGIN
    else:
        sums = 2 * effects.sizes * effects.frequencies * (1 - effects.frequencies)
        root = np.sqrt(sums)
        score, inverse = effects.beta * root, np.linalg.pinv(rows[:, hits], hermitian=True)
        joint = inverse @ score[hits]
        left, unexplained = score - joint @ rows, 1 - (inverse @ rows * rows).sum(0)
        residual = (effects.sizes * sd**2 - joint @ score[hits] - left * score) / (
            effects.sizes - len(hits) - 1
        )
        # A wrong SD can leave less than nothing to explain. The marginal variance is then the safe one.
        null_variance = variance = np.where(residual > 0, residual, effects.se**2 * sums) * unexplained
    is_open = (rows**2 <= COLLINEAR_R2).all(0) & (unexplained >= 1 - DETERMINED_R2)
    left, se = np.where(is_open, left, 0.0), np.sqrt(np.abs(variance)) / root
    z = left / np.sqrt(np.where(is_open, null_variance, 1.0))
    return Conditional(left / root, np.where(is_open, se, effects.se), z)


def _given(trait: _Trait, hits: list[int]) -> Conditional:
    has_cross_products = trait.has_exact_ld and trait.effects.has_sizes and not trait.effects.binary
    return condition(trait.effects, trait.ld, hits, trait.sd if has_cross_products else None)


def _conditioned(trait: _Trait) -> _Found:
    """Signals by stepwise conditioning, each with the others' lead variants regressed out."""
    return _stepwise(
        trait, lambda hits: _given(trait, hits).z, lambda others: trait.log_bf(*_given(trait, others)[:2])
    )


def _masked(trait: _Trait) -> _Found:
    """Signals that are nearly independent, each with the variants in LD with the others hidden.

    With sampled LD, a strong signal reaches variants that seem independent of it, so it is regressed out too.
    """
    effects = trait.effects

    def hidden(hits: list[int]) -> Bools:
        return np.asarray((trait.ld.rows(hits) ** 2 > trait.settings.mask_r2).any(0))

    def next_z(hits: list[int]) -> Floats:
        if not trait.has_exact_ld:
            return np.where(hidden(hits), 0.0, _given(trait, hits).z)
        # The next lead exceeds by most what its slight LD with the earlier ones explains. Only it is judged.
        excess = np.where(
            hidden(hits), -inf, np.abs(effects.z) - np.abs(effects.z[hits] @ trait.ld.rows(hits))
        )
        return np.where((excess == excess.max()) & (excess > -inf), effects.z, 0.0)

    def log_bf(others: list[int]) -> Floats:
        source = effects if trait.has_exact_ld else _given(trait, others)
        return np.where(hidden(others), -inf, trait.log_bf(source.beta, source.se))

    return _stepwise(trait, next_z, log_bf)


def _stepwise(
    trait: _Trait, next_z: Callable[[list[int]], Floats], log_bf: Callable[[list[int]], Floats]
) -> _Found:
    effects, settings = trait.effects, trait.settings
    hits, min_z = [_lead(effects.z)], z_of(settings.signal_p)
    while len(hits) < settings.max_signals and abs(effects.z[hits[0]]) >= min_z:
        z = next_z(hits)
        if abs(z[hit := _lead(z)]) < min_z:
            break
        hits.append(hit)
    found = []
    for place, hit in enumerate(hits):
        others = hits[:place] + hits[place + 1 :] * (settings.mode == "allbutone")
        found.append((hit, log_bf(others) if others else trait.log_bf(effects.beta, effects.se)))
    return found


def _fine_mapped(trait: _Trait) -> _Found:
    """A signal for each of SuSiE's credible sets, so there may be none."""
    return [
        (int(row.argmax()), row)
        for row in robust_susie(trait.effects, trait.ld, trait.settings.susie).signal_log_bf
    ]


def _lead(z: Floats) -> int:
    """The first of the variants that tie for the largest statistic."""
    size = np.abs(z)
    return int((size >= size.max() * (1 - 1e-9)).argmax())


class ColocMethod(NamedTuple):
    """`find` gives the signals of a trait with LD. Without it, each trait is one signal."""

    find: Callable[[_Trait], _Found] | None
    needs_scale: bool = True

    @property
    def needs_ld(self) -> bool:
        return self.find is not None

    def signals(
        self,
        trait: Marginals,
        ld: Ld | None = None,
        settings: ColocSettings = DEFAULT_COLOC,
        sd: float | None = None,
    ) -> Signals:
        """Of one trait, or of each trait of a stack. `sd` is that of a quantitative trait."""
        priors = np.atleast_1d(prior_sd(trait, settings, sd))
        if self.needs_scale and (np.isnan(priors) & trait.present.any(-1)).any():
            raise unknown_scale("a trait", "n", "sd")
        if self.find is None:
            return single_signals(trait.beta, trait.se, priors)
        if ld is None:
            raise InputError("Every method but abf needs LD. Give `ld`.")
        rows: list[tuple[int, int, Ints, Floats]] = []
        for number in np.flatnonzero(np.atleast_1d(trait.present.any(-1))).tolist():
            effects, own_ld, places = ld.at_present(trait.traits(number) if trait.is_stacked else trait)
            prior = float(priors[number])
            found = self.find(
                _Trait(effects, own_ld, settings, prior / settings.quantitative_prior_sd, prior)
            )
            rows += [(number, places[hit], places, log_bf) for hit, log_bf in found]
        spread = np.full((len(rows), trait.n_variants), np.nan)
        for row, (*_, places, log_bf) in zip(spread, rows, strict=True):
            row[places] = log_bf
        numbers, hits = (np.array([row[column] for row in rows], np.int64) for column in (0, 1))
        return Signals(numbers, hits, spread)


COLOC = {
    "abf": ColocMethod(None),
    "cond": ColocMethod(_conditioned),
    "mask": ColocMethod(_masked),
    "susie": ColocMethod(_fine_mapped, needs_scale=False),
}


def coloc(
    first: Marginals,
    second: Marginals,
    ld: Ld | None = None,
    method: str = "abf",
    settings: ColocSettings = DEFAULT_COLOC,
    sds: tuple[float | None, float | None] = (None, None),
    threads: int = 1,
) -> Colocalisations:
    """The five posteriors for each pair of the traits' signals. Either side may be a stack of traits.

    Args:
        method: abf, cond, mask or susie.
        sds: The SDs of quantitative traits. By default they are estimated.
    """
    require(method in COLOC, f"`method` must be one of {listing(COLOC)}, not {method}.")
    require(
        first.n_variants == second.n_variants > 0,
        f"The traits must be given at the same variants, but have {first.n_variants:,} and {second.n_variants:,}.",
    )
    find = COLOC[method].signals
    one, other = find(first, ld, settings, sds[0]), find(second, ld, settings, sds[1])
    return compare(one, other, settings.p1, settings.p2, settings.p12, threads)
