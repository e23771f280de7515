"""A list of variants: bare ids, or a table such as `omicmr clump` writes."""

import polars as pl

from omicmr.base.errors import require
from omicmr.base.types import Table
from omicmr.io.tables import find_column, open_table, read_whole, require_column

_ID_COLUMNS = ("variant", "snp", "rsid", "id")


def read_instruments(source: Table) -> pl.Series:
    """The distinct ids, in their order."""
    header = open_table(source, "instruments")
    if len(header.columns) > 1:
        column = require_column(header, header.label, *_ID_COLUMNS)
        ids = read_whole(header, {column: "text"}).to_series()
    else:
        table = open_table(source, "instruments", has_header=find_column(header, *_ID_COLUMNS) is not None)
        ids = read_whole(table, {table.columns[0]: "text"}).to_series()
    require(ids.count(), f"{header.label} lists no variant: its column of ids is empty.")
    return ids.drop_nulls().unique(maintain_order=True).alias("variant")
