"""Both traits' associations with every variant of a region, which a small run reports for plots."""

import numpy as np
import polars as pl

from omicmr.base.types import Floats
from omicmr.ld.access import LdRows

# In pairs of an exposure and an outcome. A whole scan's variants would be millions of rows.
MAX_PAIRS_IN_FULL = 25

REGIONAL_SCHEMA = pl.Schema(
    dict.fromkeys(("exposure", "outcome", "variant", "chrom"), pl.String())
    | {"pos": pl.Int64()}
    | dict.fromkeys(("exposure_z", "outcome_z", "r2"), pl.Float64())
)


def regional_table(
    variants: pl.DataFrame, exposure: str, outcome: str, z: tuple[Floats, Floats], ld_rows: LdRows | None
) -> pl.DataFrame:
    """`z` has the exposure's and the outcome's. r2 is with the exposure's strongest variant."""
    lead = np.abs(z[0]).argmax(0, keepdims=True)
    table = variants.with_columns(
        exposure=pl.lit(exposure),
        outcome=pl.lit(outcome),
        exposure_z=z[0],
        outcome_z=pl.Series(z[1], nan_to_null=True),
        r2=ld_rows(lead)[0] ** 2 if ld_rows else pl.lit(None, pl.Float64),
    )
    return table.select(REGIONAL_SCHEMA.names())
