"""How two pairs of alleles relate."""

from enum import IntEnum

import numpy as np
import polars as pl
from numpy.typing import NDArray

from omicmr.base.types import Bools


class Relation(IntEnum):
    """Why two records can be the same variant. A lower value is stronger evidence."""

    SAME_LETTERS = 0
    INDEL_CODES = 1
    OTHER_STRAND = 2
    ONE_ALLELE = 3
    NO_ALLELES = 4
    DIFFERENT = 5


def relate(
    a: pl.Series, b: pl.Series, x: pl.Series, y: pl.Series
) -> tuple[NDArray[np.int8], NDArray[np.int8]]:
    """The relation of effect and other alleles a/b to x/y, and the sign: 1 if a is x, -1 if it is y."""
    same, swapped = _holds((a == x) & (b == y)), _holds((a == y) & (b == x))
    sign = same.astype(np.int8) - swapped
    relation = np.zeros(len(a), np.int8)
    if len(rest := np.flatnonzero(sign == 0)):
        unusual = pl.DataFrame({"a": a, "b": b, "x": x, "y": y})[rest].select(**_unusual_relations())
        relation[rest], sign[rest] = unusual["relation"].to_numpy(), unusual["sign"].to_numpy()
    return relation, sign


def is_palindrome(a: pl.Series, b: pl.Series) -> Bools:
    """Whether the other strand shows the same two alleles, swapped."""
    found = _holds(
        (a == "A") & (b == "T") | (a == "T") & (b == "A") | (a == "C") & (b == "G") | (a == "G") & (b == "C")
    )
    length = a.str.len_bytes()
    if len(longer := np.flatnonzero(_holds((length > 1) & (length == b.str.len_bytes())))):
        pairs = pl.DataFrame({"a": a, "b": b})[longer]
        found[longer] = _holds(pairs.select(_other_strand(pl.col("a")) == pl.col("b")).to_series())
    return found


def _unusual_relations() -> dict[str, pl.Expr]:
    a, b, x, y = (pl.col(name) for name in "abxy")
    flipped_a, flipped_b = _other_strand(a), _other_strand(b)
    coded = _is_coded(a, b) | _is_coded(x, y)
    # Where a dash stands for the absent sequence, the other allele gives the length to check.
    same_gap = _gap(a, b).is_null() | _gap(x, y).is_null() | (_gap(a, b) == _gap(x, y))
    signs = {
        Relation.INDEL_CODES: pl.when(coded & same_gap).then(_longer(a, b) * _longer(x, y)),
        Relation.OTHER_STRAND: _sign(
            (flipped_a == x) & (flipped_b == y), (flipped_a == y) & (flipped_b == x)
        ),
        Relation.ONE_ALLELE: pl.when(b.is_null() | y.is_null()).then(_sign(a == x, (a == y) | (b == x))),
        Relation.NO_ALLELES: pl.when(a.is_null() | x.is_null()).then(1),
    }
    relations = [pl.when(sign.is_not_null()).then(int(relation)) for relation, sign in signs.items()]
    return {
        "relation": pl.coalesce(*relations, int(Relation.DIFFERENT)),
        "sign": pl.coalesce(*signs.values(), 0),
    }


def _other_strand(allele: pl.Expr) -> pl.Expr:
    return allele.str.replace_many(list("ACGT"), list("TGCA")).str.reverse()


def _is_coded(a: pl.Expr, b: pl.Expr) -> pl.Expr:
    return a.is_in(["I", "D", "-"]) | b.is_in(["I", "D", "-"])


def _longer(a: pl.Expr, b: pl.Expr) -> pl.Expr:
    """1 if the first allele is the longer, -1 if the second is, and null if neither."""
    first = (a == "I") | (b == "D") | (b == "-") | (a.str.len_bytes() > b.str.len_bytes())
    second = (b == "I") | (a == "D") | (a == "-") | (b.str.len_bytes() > a.str.len_bytes())
    return _sign(first, second)


def _gap(a: pl.Expr, b: pl.Expr) -> pl.Expr:
    """The number of bases inserted or deleted, or null for the codes I and D."""
    first, second = (allele.str.strip_chars("-").str.len_bytes().cast(pl.Int64) for allele in (a, b))
    return pl.when(~a.is_in(["I", "D"]) & ~b.is_in(["I", "D"])).then((first - second).abs())


def _sign(positive: pl.Expr, negative: pl.Expr) -> pl.Expr:
    return pl.when(positive).then(1).when(negative).then(-1)


def _holds(condition: pl.Series) -> Bools:
    return (condition.fill_null(False) if condition.has_nulls() else condition).to_numpy(writable=True)
