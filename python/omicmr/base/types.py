"""Type aliases shared across the package."""

from collections.abc import Sequence
from os import PathLike
from typing import TypeAlias

import numpy as np
import pandas as pd
from numpy.typing import NDArray

Floats: TypeAlias = NDArray[np.float64]
Ints: TypeAlias = NDArray[np.int64]
Bools: TypeAlias = NDArray[np.bool_]

FilePath: TypeAlias = str | PathLike[str]
Table: TypeAlias = FilePath | pd.DataFrame
# A flag that may be repeated.
Tables: TypeAlias = Table | Sequence[Table]
# A comma-separated list on the command line. In Python, one name may stand for a list of one.
Names: TypeAlias = str | Sequence[str]
