"""Tables that already have types: a DataFrame, or a parquet file."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from typing import TYPE_CHECKING

import numpy as np
import polars as pl

from omicmr.base.errors import InputError
from omicmr.base.types import Frame
from omicmr.io.column_types import MISSING, Kind, as_kind
from omicmr.io.compression import InputFile, open_raw

if TYPE_CHECKING:
    import pandas as pd
    import pyarrow.parquet as pq

BATCH_ROWS = 250_000


class FrameTable:
    """A pandas or polars DataFrame. A named index counts as a column."""

    def __init__(self, frame: Frame, label: str) -> None:
        if not isinstance(frame, pl.DataFrame):
            named = [name for name in frame.index.names if name is not None and name not in frame.columns]
            frame = frame.reset_index(named) if named else frame
        self.frame, self.label = frame, label
        self.columns = [str(name).strip().removeprefix("#") for name in self.frame.columns]

    def column(self, place: int, rows: slice = slice(None)) -> pl.Series:
        if isinstance(self.frame, pl.DataFrame):
            return self.frame.to_series(place)[rows].alias(self.columns[place])
        import pyarrow as pa

        cells = self.frame.iloc[rows, place]
        try:
            return pl.from_pandas(cells).alias(self.columns[place])
        except (pa.ArrowException, TypeError, ValueError):  # Objects of mixed types.
            return pl.from_pandas(cells.astype("string")).alias(self.columns[place])

    def batches(self, kinds: Mapping[str, Kind]) -> Iterator[pl.DataFrame]:
        places = {name: place for place, name in enumerate(self.columns)}
        for start in range(0, len(self.frame), BATCH_ROWS):
            rows = pl.DataFrame(
                [self.column(places[name], slice(start, start + BATCH_ROWS)) for name in kinds]
            )
            yield _typed(rows, kinds, self.label, start)


class ParquetTable:
    """A parquet file, read a part at a time."""

    def __init__(self, path: InputFile) -> None:
        self.path, self.label = path, str(path)
        with self._opened() as file:
            self._stored = {name.removeprefix("#"): name for name in file.schema_arrow.names}
        self.columns = list(self._stored)

    def batches(self, kinds: Mapping[str, Kind]) -> Iterator[pl.DataFrame]:
        start = 0
        with self._opened() as file:
            for batch in file.iter_batches(BATCH_ROWS, columns=[self._stored[name] for name in kinds]):
                rows = pl.DataFrame(batch).rename(lambda name: name.removeprefix("#"))
                yield _typed(rows, kinds, self.label, start)
                start += rows.height

    @contextmanager
    def _opened(self) -> Iterator["pq.ParquetFile"]:
        import pyarrow as pa
        import pyarrow.parquet as pq

        try:
            with open_raw(self.path) as file:
                yield pq.ParquetFile(file, pre_buffer=False)
        except (pa.ArrowException, OSError, UnicodeDecodeError) as error:
            cause = str(error).splitlines()[0]
            raise InputError(f"{self.label} is cut short or damaged ({cause}). Copy it again.") from error


def to_pandas(table: pl.DataFrame) -> "pd.DataFrame":
    """For a result. Whole numbers with gaps stay whole, where pandas would make floats of them."""
    gapped = [name for name, dtype in table.schema.items() if dtype.is_integer() and table[name].has_nulls()]
    frame = table.to_pandas()
    return frame.astype(dict.fromkeys(gapped, "Int64")) if gapped else frame


def stack_in_pandas(parts: Iterable[pl.DataFrame]) -> "pd.DataFrame":
    """Converts each part as it comes. Floats grow in place, where joining them at the end would hold them twice."""
    import pandas as pd

    floats, others = defaultdict[str, bytearray](bytearray), []
    for part in parts:
        for column in part:
            if column.dtype == pl.Float64:
                floats[column.name] += np.ascontiguousarray(column.to_numpy()).data
        others.append(to_pandas(part.drop(floats)))
    rest = pd.concat(others, ignore_index=True)
    columns = {name: np.frombuffer(floats[name]) if name in floats else rest[name] for name in part.columns}
    return pd.DataFrame(columns, copy=False)


def tidy_text(rows: pl.DataFrame) -> pl.DataFrame:
    """Text without padding, and null where it says that it is missing."""
    rows = rows.with_columns(pl.col(pl.Categorical, pl.Enum).cast(pl.String))
    return rows.with_columns(pl.col(pl.String).str.strip_chars().replace(MISSING, None))


def _typed(rows: pl.DataFrame, kinds: Mapping[str, Kind], label: str, start: int) -> pl.DataFrame:
    for name, dtype in rows.schema.items():
        if dtype.is_nested() or dtype == pl.Object:
            raise InputError(f"{label}: {name} holds lists or objects. Give one value in each cell.")
    ids = [
        rows[name].str.strip_chars()
        for name, kind in kinds.items()
        if kind == "id" and rows[name].dtype == pl.String
    ]
    return pl.DataFrame(
        [
            as_kind(cells, kinds[cells.name], lambda row: f"{label}, row {start + row + 1}")
            for cells in tidy_text(rows).with_columns(ids).get_columns()
        ]
    )
