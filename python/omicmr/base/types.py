"""Type aliases shared across the package."""

import sys
from collections.abc import Sequence
from os import PathLike
from typing import TYPE_CHECKING, Annotated, TypeAlias, TypeGuard

import numpy as np
from numpy.typing import NDArray

if TYPE_CHECKING:
    import pandas as pd
    import polars as pl

    Frame: TypeAlias = pd.DataFrame | pl.DataFrame
else:
    # Importing pandas takes longer than a small run, which need not use it.
    class Frame:
        """A pandas or polars DataFrame."""


Floats: TypeAlias = NDArray[np.float64]
Ints: TypeAlias = NDArray[np.int64]
Bools: TypeAlias = NDArray[np.bool_]

FilePath: TypeAlias = str | PathLike[str]
Table: TypeAlias = FilePath | Frame
# A flag that may be repeated.
Tables: TypeAlias = Table | Sequence[Table]
# A comma-separated list on the command line. In Python, one name may stand for a list of one.
Names: TypeAlias = str | Sequence[str]
# One or more objects such as SparseSettings, which have no form on the command line.
PYTHON_ONLY = "python only"
MethodSettings: TypeAlias = Annotated[object, PYTHON_ONLY]


def is_pandas(value: object) -> TypeGuard["pd.DataFrame"]:
    return isinstance(value, getattr(sys.modules.get("pandas"), "DataFrame", ()))


def is_frame(value: object) -> TypeGuard[Frame]:
    return is_pandas(value) or isinstance(value, getattr(sys.modules.get("polars"), "DataFrame", ()))
