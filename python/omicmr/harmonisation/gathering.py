"""Takes from files of any size just the rows that a wide table needs."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from itertools import groupby

import numpy as np
import polars as pl

from omicmr.base.types import Bools, Tables
from omicmr.data.recoding import distinct
from omicmr.data.variant_index import Keys, KeySet, distinct_keys, id_keys, position_keys, site_lots
from omicmr.io.sumstats import Batch, ReadOptions, stream_sumstats

# Enough variants of each file to judge its build, strand and frequencies.
SAMPLE_SIZE = 5_000
# Inputs up to this size are read once and held, in some 500 MB.
HELD_ROWS = 3_000_000

_MAX_LOTS = 20_000_000

Chooser = Callable[[pl.DataFrame], Bools]


@dataclass(frozen=True)
class Gathered:
    """What was taken from one file.

    Attributes:
        traits: All that it holds, in order of name.
        n_rows: Its usable rows, taken or not.
    """

    label: str
    rows: pl.DataFrame
    unusable: pl.DataFrame
    traits: list[str]
    n_rows: int
    notes: list[str]


def gather_exposures(sources: Tables, options: ReadOptions, is_candidate: Chooser) -> list[Gathered]:
    """Every exposure's rows at the sites where any has a candidate. That can take a second reading."""
    held: list[Batch] = []
    lots: list[Keys] = []
    n_rows = 0

    def first_reading() -> Iterator[Batch]:
        nonlocal n_rows
        for batch in stream_sumstats(sources, options):
            n_rows += batch.rows.height
            held.append(batch)
            if n_rows > HELD_ROWS:
                held.clear()
            if n_rows <= _MAX_LOTS:
                lots.append(site_lots(batch.rows))
            yield batch

    files = gather(first_reading(), is_candidate)
    seeds = pl.concat(file.rows for file in files)
    if len(files) == 1 and n_rows <= _MAX_LOTS:
        seed_lots = KeySet(site_lots(seeds))
        if sum(seed_lots.holds(part).sum() for part in lots) == seeds.height:
            return files
    lots.clear()
    return gather(held or stream_sumstats(sources, options), at_sites_of(seeds))


def at_sites_of(variants: pl.DataFrame) -> Chooser:
    """Chooses rows by position or by id, so that a file on another build shows itself."""
    positions = position_keys(variants)
    by_position, by_id, all_have_positions = KeySet(positions), KeySet(id_keys(variants["variant"])), positions.all()

    def choose(rows: pl.DataFrame) -> Bools:
        keys = position_keys(rows)
        found = by_position.holds(keys)
        # Ids are slow to look up, and add nothing where positions find the same variants.
        if (
            all_have_positions
            and keys.all()
            and 2 * by_id.holds(id_keys(rows["variant"].filter(found))).sum() > found.sum()
        ):
            return found
        return found | by_id.holds(id_keys(rows["variant"]))

    return choose


def gather(batches: Iterable[Batch], choose: Chooser) -> list[Gathered]:
    """For each file, the chosen rows and those of a sample of its sites that the rows' order does not affect."""
    return [_gather_file(of_file, choose) for _, of_file in groupby(batches, lambda b: b.origin)]


def _gather_file(batches: Iterator[Batch], choose: Chooser) -> Gathered:
    parts, unusable, traits, n_rows = [], [], set[str](), 0
    smallest, limit = np.empty(0, np.uint64), np.iinfo(np.uint64).max
    for batch in batches:
        rows = batch.rows
        lots, chosen = site_lots(rows), choose(rows)
        smallest = distinct_keys(np.append(smallest, lots[lots <= limit]))[:SAMPLE_SIZE]
        limit = smallest[-1] if len(smallest) == SAMPLE_SIZE else limit
        taken = rows.with_columns(lot=lots, chosen=chosen).filter(chosen | (lots <= limit))
        # Text is copied, since a view of it would keep the whole batch in memory.
        parts.append(taken.with_columns(pl.col(pl.String) + ""))
        unusable.append(batch.unusable)
        n_rows += rows.height
        traits.update(distinct(rows["trait"]))
    rows = pl.concat(parts).filter(pl.col("chosen") | (pl.col("lot") <= pl.lit(limit, pl.UInt64)))
    rows, origin = rows.drop("lot", "chosen").rechunk(), batch.origin
    return Gathered(origin.label, rows, pl.concat(unusable), sorted(traits), n_rows, origin.notes)
