"""Pairs each row with the target's records of the same site."""

from dataclasses import dataclass, fields
from functools import cached_property
from typing import Self

import numpy as np
import polars as pl
from numpy.typing import NDArray

from omicmr.base.types import Bools, Floats, Ints
from omicmr.data.variant_index import KeyIndex, Keys, id_keys, position_keys
from omicmr.harmonisation.alleles import Relation, is_palindrome, relate
from omicmr.io.sumstats import SCHEMA

VARIANT_COLUMNS = ("variant", "chrom", "pos", "effect_allele", "other_allele", "eaf")


def with_variant_columns(rows: pl.DataFrame) -> pl.DataFrame:
    """Adds, empty, any of the columns that describe a variant which these rows lack."""
    absent = [name for name in VARIANT_COLUMNS if name not in rows.columns or rows[name].dtype == pl.Null]
    return rows.with_columns(pl.lit(None, SCHEMA[name]).alias(name) for name in absent) if absent else rows


class Target:
    """The variants to align to. Make one to align many batches, since it keeps its indexes."""

    def __init__(self, variants: pl.DataFrame, is_trait: bool = False) -> None:
        self.variants = with_variant_columns(variants).select(VARIANT_COLUMNS).rechunk()
        # A panel's frequencies are counted, but a trait's may be mislabelled.
        self.is_trait = is_trait or "beta" in variants.columns
        self.eaf: Floats = self.variants["eaf"].cast(pl.Float64).to_numpy()

    @classmethod
    def of(cls, target: "pl.DataFrame | Target") -> "Target":
        return target if isinstance(target, Target) else cls(target)

    @cached_property
    def positions(self) -> Keys:
        return position_keys(self.variants)

    @cached_property
    def by_position(self) -> KeyIndex:
        return KeyIndex(self.positions)

    @cached_property
    def by_id(self) -> KeyIndex:
        return KeyIndex(id_keys(self.variants["variant"]))

    @cached_property
    def all_have_positions(self) -> bool:
        return bool(self.positions.all())

    @cached_property
    def indel(self) -> Bools:
        effect, other = (self.variants[name].str.len_bytes() for name in ("effect_allele", "other_allele"))
        return (effect != other).fill_null(False).to_numpy()

    @cached_property
    def palindromic(self) -> Bools:
        return is_palindrome(self.variants["effect_allele"], self.variants["other_allele"])


@dataclass(frozen=True)
class Pairs:
    """Rows and target records that may be the same variant, in order of row.

    Attributes:
        sign: By the letters, 1 if the effect alleles are the same and -1 if they are swapped.
        eaf: The row's frequency, not yet flipped.
    """

    row: Ints
    target_row: Ints
    relation: NDArray[np.int8]
    sign: NDArray[np.int8]
    palindromic: Bools
    eaf: Floats
    target_eaf: Floats

    def take(self, which: Bools | Ints) -> Self:
        return type(self)(*(getattr(self, field.name)[which] for field in fields(self)))

    def flipped_eaf(self) -> Floats:
        """The row's frequency of the target's effect allele."""
        return np.where(self.sign < 0, 1 - self.eaf, self.eaf)

    def same_id(self, rows: pl.DataFrame, target: Target) -> Bools:
        ours, theirs = rows["variant"].gather(self.row), target.variants["variant"].gather(self.target_row)
        same: Bools = id_keys(ours) == id_keys(theirs)
        return same


def same_sites(rows: pl.DataFrame, target: Target, match_by: str) -> tuple[Ints, Ints]:
    return _by_position(rows, target) if match_by == "position" else _by_id(rows, target)


def find_pairs(rows: pl.DataFrame, target: Target, match_by: str) -> Pairs:
    row, target_row = same_sites(rows, target, match_by)
    whole = len(row) == rows.height and bool((row == np.arange(len(row))).all())
    a, b = (rows[name] if whole else rows[name].gather(row) for name in ("effect_allele", "other_allele"))
    x, y = target.variants["effect_allele", "other_allele"][target_row].get_columns()
    relation, sign = relate(a, b, x, y)
    palindromic = target.palindromic[target_row]
    if len(partial := np.flatnonzero(relation == Relation.ONE_ALLELE)):
        palindromic[partial] |= is_palindrome(a.gather(partial), b.gather(partial))
    eaf = rows["eaf"].cast(pl.Float64).to_numpy()[row]
    return Pairs(row, target_row, relation, sign, palindromic, eaf, target.eaf[target_row])


def _by_id(rows: pl.DataFrame, target: Target) -> tuple[Ints, Ints]:
    return target.by_id.pairs(id_keys(rows["variant"]))


def _by_position(rows: pl.DataFrame, target: Target) -> tuple[Ints, Ints]:
    keys = position_keys(rows)
    row, target_row = target.by_position.pairs(keys)
    if target.all_have_positions and keys.all():
        return row, target_row
    id_row, id_target_row = _by_id(rows, target)
    unplaced = (keys[id_row] == 0) | (target.positions[id_target_row] == 0)
    row, target_row = np.append(row, id_row[unplaced]), np.append(target_row, id_target_row[unplaced])
    order = np.argsort(row, kind="stable")
    return row[order], target_row[order]
