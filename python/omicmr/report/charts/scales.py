"""From an axis and its marks to its limits and ticks."""

import math
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from omicmr.base.types import Floats
from omicmr.report.charts.marks import Axis

# Above this, each doubling on a compressed axis takes the room of a quarter of it.
KNEE = 20.0
_PADDING = 0.05

Transform = Callable[[Floats], Floats]
Ticks = Sequence[tuple[float, str]]


def floats(values: ArrayLike) -> Floats:
    return np.asarray(values, dtype=float)


def _compress(values: Floats) -> Floats:
    return np.where(values > KNEE, KNEE * (1 + np.log2(np.maximum(values, KNEE) / KNEE) / 4), values)


def _expand(values: Floats) -> Floats:
    return np.where(values > KNEE, KNEE * 2 ** np.minimum(4 * (values / KNEE - 1), 900), values)


# Each with its inverse.
TRANSFORMS: dict[str, tuple[Transform, Transform]] = {
    "linear": (floats, floats),
    "log": (lambda values: np.log10(np.maximum(values, 1e-300)), lambda values: 10.0**values),
    "compressed": (_compress, _expand),
}


class Span(NamedTuple):
    """An axis whose limits are settled. `low` is above `high` if it runs backwards."""

    low: float
    high: float
    scale: str

    def shares(self, values: ArrayLike) -> Floats:
        """How far along the axis each value is, from 0 to 1."""
        forward = TRANSFORMS[self.scale][0]
        low, high = forward(floats([self.low, self.high]))
        return np.asarray((forward(floats(values)) - low) / (high - low))


def span_of(axis: Axis, places: Sequence[ArrayLike]) -> Span:
    forward, inverse = TRANSFORMS[axis.scale]
    given = [limit for limit in (axis.low, axis.high) if limit is not None]
    values = np.concatenate([floats(part).ravel() for part in (given, *places)])
    values = forward(values[np.isfinite(values) & ((values > 0) | (axis.scale != "log"))])
    low, high = (values.min(), values.max()) if len(values) else (0.0, 1.0)
    single = high - low <= 1e-9 * max(abs(low), abs(high), 1e-280)
    room = (abs(low) / 2 or 1.0) if single else _PADDING * (high - low)
    low, high = inverse(floats([low - room, high + room])).tolist()
    return Span(low if axis.low is None else axis.low, high if axis.high is None else axis.high, axis.scale)


def round_ticks(span: Span, most: int) -> Ticks:
    low, high = sorted((span.low, span.high))
    if span.scale == "log":
        powers = range(math.floor(math.log10(low)), math.ceil(math.log10(high)) + 1)
        for digits in (range(1, 10), (1, 2, 5), (1,)):
            places = [d * 10.0**power for power in powers for d in digits if low <= d * 10.0**power <= high]
            if len(places) <= most:
                break
        return [(place, _signed(f"{place:g}")) for place in places]
    if span.scale == "compressed" and high > KNEE:
        doublings = KNEE * 2.0 ** np.arange(1, math.log2(high / KNEE))
        return [(place, f"{place:,.0f}") for place in (0, KNEE, KNEE / 2, *doublings)]
    least = (high - low) / most
    unit = 10.0 ** math.floor(math.log10(least))
    step = next(digit * unit for digit in (1, 2, 5, 10) if digit * unit >= least * (1 - 1e-9))
    counts = range(math.ceil(low / step - 1e-9), math.floor(high / step + 1e-9) + 1)
    decimals = max(0, -math.floor(math.log10(step) + 1e-9))
    form = f",.{decimals}f" if decimals <= 6 and step < 1e7 else ".4g"
    return [(count * step, _signed(format(count * step, form)) if count else "0") for count in counts]


def _signed(number: str) -> str:
    return number.replace("-", "−")
