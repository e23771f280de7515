"""Reads the Parquet files of a store's pages and tiles, through the core."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from omicmr import _core
from omicmr.base.types import Floats

Shard = _core.Shard
_POSITIONS = ("pos", "ignored_pos")


def read_sites(shard: Shard, group: int, columns: Sequence[str], eaf: Floats) -> pl.DataFrame:
    """Of a page, whose frequencies have been read."""

    def column(name: str) -> pl.Series:
        if name in _POSITIONS:
            return pl.Series(shard.positions(group, name), nan_to_null=True).cast(pl.Int64)
        return pl.Series(eaf if name == "eaf" else shard.text(group, name), nan_to_null=True)

    return pl.DataFrame({name: column(name) for name in columns})


def stored_ratios(
    page: pl.DataFrame, site: NDArray[np.int32], se: NDArray[Any], eaf: NDArray[Any] | None
) -> tuple[NDArray[np.float32], NDArray[np.float32] | None]:
    """A tile's columns `se_ratio` and `maf_ratio`, from which a shard gives these values back."""
    return _core.stored_ratios((page["se"].to_numpy(), page["eaf"].to_numpy()), site, se, eaf)
