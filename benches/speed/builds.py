"""Lifting positions to another genome build, against the package liftover. Both read the chain file."""

from importlib.util import find_spec

import numpy as np
import polars as pl

from benches.harness import Comparison, timed
from omicmr.io.chain import read_chain
from tests.shared import SHARED

CHAIN = SHARED / "data/chains/GRCh37_to_GRCh38.chain.gz"


def lift_with_peer(rows):
    from liftover import ChainFile

    chain = ChainFile(str(CHAIN), one_based=True)
    return [chain.query(chrom, pos) for chrom, pos in rows["chrom", "pos"].iter_rows()]


def comparisons():
    if CHAIN.is_file() and find_spec("liftover"):
        for count in (10_000, 5_000_000):
            random = np.random.default_rng(count)
            places = {"chrom": random.integers(1, 23, count), "pos": random.integers(1, 48_000_000, count)}
            rows = pl.DataFrame(places).sort("chrom", "pos").cast({"chrom": pl.String})
            rows = rows.with_columns(effect_allele=pl.lit("A"), other_allele=pl.lit("G"))
            ours = timed(lambda rows=rows: read_chain(CHAIN).lift(rows), 2)
            theirs = timed(lambda rows=rows: lift_with_peer(rows), 1)
            target = 2 if count > 10_000 else None
            yield Comparison("--chain", "python", f"{count:,} variants", ours, "liftover", theirs, target)
