"""Marginal effects in a region, of one trait or of several, and what follows from them."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from omicmr.base.errors import InputError, require
from omicmr.base.types import Bools, Floats, Ints

# Stands in for an unknown sample size. In so many people, no variant explains much of a trait.
_COUNTLESS = 1e9
_BY_VARIANT = ("beta", "se", "eaf", "n")
_BY_TRAIT = ("variance", "binary")


class Marginals:
    """Per-allele effects of the alleles that the LD counts, with the variants in the LD's order.

    The arrays have the shape (variants,) for one trait, or (traits, variants) for a stack, and NaN for an absent
    effect. Every argument after `beta` may have any shape that broadcasts.

    Args:
        eaf: The frequencies of those alleles, and `n` the sample sizes. Both are NaN where unknown.
        variance: Each trait's. By default it is estimated from these variants.
        binary: For each trait, whether its effects are log odds ratios.
    """

    beta: Floats
    se: Floats
    eaf: Floats
    n: Floats
    # These have no dimension for one trait.
    variance: Floats
    binary: Bools

    def __init__(
        self,
        beta: ArrayLike,
        se: ArrayLike,
        eaf: ArrayLike | None = None,
        n: ArrayLike | None = None,
        variance: ArrayLike | None = None,
        *,
        binary: ArrayLike = False,
    ) -> None:
        self.beta = _shaped("beta", beta, None)
        shape = self.beta.shape
        require(
            len(shape) in (1, 2), f"`beta` must be a vector, or traits by variants, not of shape {shape}."
        )
        self.se, self.eaf, self.n = (
            _shaped("se", se, shape),
            _shaped("eaf", eaf, shape),
            _shaped("n", n, shape),
        )
        self.variance = _shaped("variance", variance, shape[:-1])
        self.binary = _shaped("binary", binary, shape[:-1], np.bool_)
        usable = np.isfinite(self.beta) & (self.se > 0) & (self.se < np.inf)
        require(
            (usable | np.isnan(self.beta)).all(),
            "Each effect must be finite, with a finite `se` above 0. Give an absent effect a `beta` of NaN.",
        )
        require(not ((self.eaf < 0) | (self.eaf > 1)).any(), "`eaf` must lie between 0 and 1.")
        require(not (self.variance <= 0).any(), "A trait's `variance` must be above 0.")

    @classmethod
    def from_z(cls, z: ArrayLike, n: ArrayLike | None = None, eaf: ArrayLike | None = None) -> Self:
        """Effects in SDs of the trait: per allele if `eaf` is given, or else as if each frequency were a half."""
        z = _shaped("z", z, None)
        sizes, frequency = _shaped("n", n, z.shape), _shaped("eaf", eaf, z.shape)
        require(not (sizes <= 1).any(), "`n` must be above 1.")
        spread = np.where((frequency > 0) & (frequency < 1), 2 * frequency * (1 - frequency), 0.5)
        se = 1 / np.sqrt(spread * (_filled_sizes(sizes) + z**2))
        return cls(z * se, se, frequency, sizes, 1.0)

    @classmethod
    def stack(cls, traits: Sequence["Marginals"]) -> Self:
        """Single traits that are given at the same variants."""
        require(
            len({trait.beta.shape for trait in traits}) == 1 and not traits[0].is_stacked,
            "A stack is made of single traits with the same variants.",
        )
        names = _BY_VARIANT + _BY_TRAIT
        return cls._of({name: np.array([getattr(trait, name) for trait in traits]) for name in names})

    @classmethod
    def unchecked(
        cls, beta: Floats, se: Floats, eaf: Floats, n: Floats, variance: Floats, binary: Bools
    ) -> Self:
        """From arrays that are known to be valid and to have their full shapes."""
        return cls._of(dict(zip(_BY_VARIANT + _BY_TRAIT, (beta, se, eaf, n, variance, binary), strict=True)))

    @classmethod
    def _of(cls, fields: dict[str, Any]) -> Self:
        """From arrays that have been checked."""
        made = object.__new__(cls)
        made.__dict__.update(fields)
        return made

    def _fields(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in _BY_VARIANT + _BY_TRAIT}

    def __repr__(self) -> str:
        traits = f"{self.n_traits:,} traits, " * self.is_stacked
        return f"Marginals({traits}{self.n_variants:,} variants)"

    @property
    def is_stacked(self) -> bool:
        return self.beta.ndim == 2

    @property
    def n_traits(self) -> int:
        return len(self.beta) if self.is_stacked else 1

    @property
    def n_variants(self) -> int:
        return int(self.beta.shape[-1])

    def take(self, variants: Ints | Bools | slice) -> Self:
        """Some variants, of every trait."""
        return self._of(
            self._fields() | {name: _columns(getattr(self, name), variants) for name in _BY_VARIANT}
        )

    def traits(self, which: int | Ints | Bools | slice) -> Self:
        """One trait of a stack, given its number, or else a smaller stack. Absent effects stay NaN."""
        return self._of({name: values[which, ...] for name, values in self.stacked()._fields().items()})

    def stacked(self) -> Self:
        """Itself, or one trait as a stack of one."""
        return (
            self if self.is_stacked else self._of({k: values[None] for k, values in self._fields().items()})
        )

    def without(self, effects: Bools) -> Self:
        """With these effects made absent."""
        return self._of(self._fields() | {"beta": np.where(effects, np.nan, self.beta)})

    def replace(self, **changes: Any) -> Self:
        """With other values for some of the constructor's arguments."""
        return type(self)(**self._fields() | changes)

    @cached_property
    def present(self) -> Bools:
        return ~np.isnan(self.beta)

    @cached_property
    def z(self) -> Floats:
        return self.beta / self.se

    @cached_property
    def has_sizes(self) -> Bools:
        """For each trait, whether any sample size is known."""
        return np.asarray(np.broadcast_to((_unbroadcast(self.n) > 1).any(-1), self.n.shape[:-1]))

    @cached_property
    def sizes(self) -> Floats:
        """`n`, with the trait's median where it is unknown."""
        return _filled_sizes(self.n)

    @cached_property
    def information(self) -> Floats:
        """The diagonal of X'X over the trait's whole variance."""
        return 1 / (self.se**2 + self.beta**2 / self.sizes)

    @cached_property
    def score_z(self) -> Floats:
        """As `z`, against the trait's whole variance. Unlike `z`, it is linear in the effects."""
        return np.asarray(self.beta * np.sqrt(self.information))

    @cached_property
    def frequencies(self) -> Floats:
        """`eaf`, or where it is unknown the minor frequency that the standard error suggests."""
        known = (self.eaf > 0) & (self.eaf < 1)
        if (known | ~self.present).all():
            return self.eaf
        each = self.information / self.sizes
        at_half = _medians(each / np.where(known, 4 * self.eaf * (1 - self.eaf), np.nan))
        at_half = np.where(np.isnan(at_half), np.fmax.reduce(each, -1), at_half)[..., None]
        return np.where(known, self.eaf, 0.5 - 0.5 * np.sqrt(np.maximum(1 - each / at_half, 0)))

    @cached_property
    def trait_variance(self) -> Floats:
        """`variance`, or else the median of what the variants imply.

        Without sample sizes it is in proportion to the square of the trait's unit, but is not its variance.
        """
        if not np.isnan(self.variance).any():
            return self.variance
        implied = _medians(implied_variances(self.beta, self.se, self.frequencies, self.sizes))
        return np.where(np.isnan(self.variance), implied, self.variance)


def implied_variances(beta: Floats, se: Floats, frequency: Floats, n: Floats) -> Floats:
    """The trait's variance as each variant's regression implies it."""
    return 2 * frequency * (1 - frequency) * n * (se**2 + beta**2 / (n - 1))


def _shaped(
    name: str, values: ArrayLike | None, shape: tuple[int, ...] | None, kind: type = np.float64
) -> NDArray[Any]:
    try:
        array: NDArray[Any] = np.asarray(np.nan if values is None else values, kind)
    except (TypeError, ValueError) as error:
        raise InputError(f"`{name}` must be an array of numbers ({error}).") from error
    try:
        return array if shape in (None, array.shape) else np.broadcast_to(array, shape or ())
    except ValueError as error:
        raise InputError(f"`{name}` has the shape {array.shape}, where {shape} is needed.") from error


def _unbroadcast(values: Floats) -> Floats:
    """With a length of 1 along each axis that only repeats."""
    return values[tuple(slice(None if stride else 1) for stride in values.strides)]


def _columns(values: Floats, which: Ints | Bools | slice) -> Floats:
    """Of a stack, rows stay contiguous and broadcasts stay broadcasts, as they would not by indexing."""
    if values.ndim == 1 or isinstance(which, slice):
        return values[..., which]
    places, own = np.arange(values.shape[1])[which], _unbroadcast(values)
    own = own.take(places, axis=1) if values.strides[1] else own[:, : len(places)]
    shape = len(values), len(places)
    return own if own.shape == shape else np.broadcast_to(own, shape)


def _filled_sizes(n: Floats) -> Floats:
    if (_unbroadcast(n) > 1).all():
        return n
    known = n > 1
    return np.where(known, n, np.nan_to_num(_medians(np.where(known, n, np.nan)), nan=_COUNTLESS)[..., None])


def _medians(values: Floats) -> Floats:
    """Along the last axis and without NaN. NumPy's own loops over rows in Python, and warns of empty ones."""
    if not values.shape[-1]:
        return np.full(values.shape[:-1], np.nan)
    ordered, count = np.sort(values, -1), np.count_nonzero(~np.isnan(values), -1, keepdims=True)
    middle = np.take_along_axis(ordered, np.concatenate([(count - 1) // 2, count // 2], -1), -1)
    return np.asarray(middle.mean(-1))
