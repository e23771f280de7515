"""Panels along one stretch of a chromosome."""

import math
from typing import TYPE_CHECKING

import numpy as np
import polars as pl

from omicmr.base.types import Floats
from omicmr.report.select import has_values, numbers

if TYPE_CHECKING:
    from matplotlib.axes import Axes

# Tall enough that noise does not look like a peak.
_MIN_PEAK = 6


def neg_log10_p(z: Floats) -> Floats:
    from scipy.special import log_ndtr

    return np.asarray(-(log_ndtr(-np.abs(z)) + math.log(2)) / math.log(10))


def with_places(variants: pl.DataFrame, among: pl.DataFrame) -> pl.DataFrame:
    """Adds `x`: the position in Mb, or the order in `among` if an LD matrix came without positions."""
    if has_values(among, "pos") or variants.is_empty():
        return variants.with_columns(x=pl.Series(numbers(variants, "pos") / 1e6))
    names = among["variant"].unique(maintain_order=True)
    order = pl.col("variant").replace_strict(names, range(1, len(names) + 1), default=None)
    return variants.with_columns(x=order.cast(pl.Float64))


def label_places(axes: "Axes", variants: pl.DataFrame, order: str = "the order of the input") -> None:
    if has_values(variants, "pos"):
        chrom = f" on chromosome {variants['chrom'].drop_nulls()[0]}" if has_values(variants, "chrom") else ""
        axes.set_xlabel(f"Position{chrom} (Mb)")
    else:
        axes.set_xlabel(f"Variant, in {order}")
        axes.locator_params("x", integer=True)


def association_axis(axes: "Axes", heights: Floats) -> None:
    """With room for labels above the peak."""
    axes.set(ylabel="−log₁₀ p", ylim=(0, 1.2 * float(np.nanmax(heights, initial=_MIN_PEAK))))
    axes.locator_params("y", nbins=3, steps=[1, 2, 5, 10])
