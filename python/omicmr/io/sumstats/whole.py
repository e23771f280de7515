"""Summary statistics read whole."""

from dataclasses import dataclass

import polars as pl

from omicmr.base.types import Tables
from omicmr.io.sumstats.conversion import Batch
from omicmr.io.sumstats.options import ReadOptions
from omicmr.io.sumstats.reading import stream_sumstats


@dataclass(frozen=True)
class Sumstats:
    rows: pl.DataFrame
    notes: list[str]
    files: list[Batch]
    options: ReadOptions


def read_sumstats(sources: Tables) -> Sumstats:
    batches = list(stream_sumstats(sources))
    return Sumstats(pl.concat(b.rows for b in batches), batches[0].origin.notes, batches, ReadOptions())
