"""All the batches of `stream_sumstats` together."""

from types import SimpleNamespace

import polars as pl

from omicmr.io.sumstats import stream_sumstats


def read_sumstats(sources, options=None):
    batches = list(stream_sumstats(sources, options))
    origins = list(dict.fromkeys(batch.origin for batch in batches))
    return SimpleNamespace(
        rows=pl.concat(batch.rows for batch in batches),
        dropped=pl.concat(batch.dropped for batch in batches),
        origins=origins,
        notes=[note for origin in origins for note in origin.notes],
    )
