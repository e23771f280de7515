"""Brings variants to a target's genome build, by whichever means finds the most of them there."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import NamedTuple

import numpy as np
import polars as pl

from omicmr.base.types import Bools
from omicmr.data.liftover import Chain
from omicmr.data.variant_index import KeyIndex, Keys, id_keys, position_keys, sample_hashes
from omicmr.data.variants import positions_in_ids
from omicmr.harmonisation.alleles import Relation
from omicmr.harmonisation.matching import Target, find_pairs

_SAMPLED_ROWS = 5_000
# A way that finds this share of the most is as good.
_AS_GOOD = 0.95


class Move(NamedTuple):
    """`apply` gives rows their positions on the target's build, or none. `means` is empty if they stay."""

    means: str
    apply: Callable[[pl.DataFrame], pl.DataFrame]

    def notes(self, label: str, target_label: str) -> list[str]:
        return [
            f"{label} and {target_label} differ in genome build, and were matched by {self.means}."
        ] * bool(self.means)


STAY = Move("", lambda rows: rows)


def choose_move(rows: pl.DataFrame, target: Target, chain: Chain | None) -> Move:
    """Rows are moved only if that finds over twice as many with the same alleles. A stated build can be wrong."""
    if not (position_keys(rows).any() and target.positions.any()):
        return STAY
    sample = rows.filter(sample_hashes(rows) / 2.0**64 * rows.height <= _SAMPLED_ROWS)
    sample = sample if sample.height >= 100 else rows

    def found(move: Move) -> int:
        moved = move.apply(sample)
        pairs = find_pairs(moved if move is STAY else moved.drop_nulls("pos"), target, "position")
        return len(set(pairs.row[pairs.relation != Relation.DIFFERENT].tolist()))

    if 2 * (unmoved := found(STAY)) >= sample.height:
        return STAY
    counts = [(found(move), move) for move in _moves(target, chain)]
    most = max(count for count, _ in counts)
    return STAY if most <= 2 * unmoved else next(move for count, move in counts if count >= _AS_GOOD * most)


def at_sites_of(variants: pl.DataFrame, chain: Chain | None) -> Callable[[pl.DataFrame], Bools]:
    """Chooses the sites that some move could bring to these variants."""
    forms = [variants, _at_id_positions(variants)] if _has_ids_with_positions(variants) else [variants]
    forms += [] if chain is None else [chain.lift(variants), chain.inverse().lift(variants)]
    positions = KeyIndex(np.concatenate([position_keys(form) for form in forms]))
    # Putting a whole file's ids in one case would take longer than all else.
    names = variants["variant"]
    ids = KeyIndex(pl.concat([names, names.str.to_lowercase(), names.str.to_uppercase()]).hash().to_numpy())

    def choose(sites: pl.DataFrame) -> Bools:
        found = positions.holds(position_keys(sites)) | ids.holds(sites["variant"].hash().to_numpy())
        if _has_ids_with_positions(sites):
            found |= positions.holds(position_keys(_at_id_positions(sites)))
        return found

    return choose


def _moves(target: Target, chain: Chain | None) -> Iterator[Move]:
    """In order of preference. A chain serves in either direction."""
    yield Move("the positions in its ids", _at_id_positions)
    in_target_ids = KeyIndex(position_keys(_at_id_positions(target.variants)))
    yield Move("the positions in the ids", partial(_looked_up, position_keys, in_target_ids, target))
    yield Move(
        "ids and alleles", partial(_looked_up, lambda rows: id_keys(rows["variant"]), target.by_id, target)
    )
    for lift in () if chain is None else (chain, chain.inverse()):
        yield Move(f"lifting with {lift.label}", partial(_lifted, lift))


def _has_ids_with_positions(rows: pl.DataFrame) -> bool:
    return bool(rows["variant"].gather_every(1 + rows.height // 1000).str.contains(":", literal=True).any())


def _at_id_positions(rows: pl.DataFrame) -> pl.DataFrame:
    return rows.with_columns(positions_in_ids(rows["variant"]))


def _lifted(chain: Chain, rows: pl.DataFrame) -> pl.DataFrame:
    return chain.lift(rows).select(rows.columns)


def _looked_up(
    keys_of: Callable[[pl.DataFrame], Keys], index: KeyIndex, target: Target, rows: pl.DataFrame
) -> pl.DataFrame:
    """With the position of the target's record that has their key. Their chromosome stays, and must agree."""
    row, record = index.pairs(keys_of(rows))
    positions = np.zeros(rows.height, np.int64)
    positions[row] = target.variants["pos"].gather(record).fill_null(0).to_numpy()
    return rows.with_columns(pos=pl.Series(positions).replace(0, None))
