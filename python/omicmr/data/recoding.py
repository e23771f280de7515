"""Works on each distinct value of a text column once."""

import operator
from collections.abc import Callable, Iterable
from functools import reduce

import polars as pl

# Up to this length, a Python set takes less time than a call into polars.
_SHORT = 1000


def distinct(cells: pl.Series) -> list[str]:
    """The values that occur, sorted. Comparing neighbours is cheaper than hashing, and most columns come in runs."""
    if len(cells) <= _SHORT:
        return sorted(set(cells.to_list()) - {None})
    later = cells.slice(1)
    changes = later.filter(later.ne_missing(cells.slice(0, len(later))))
    return sorted({cells[0], *(changes.unique() if len(changes) > 100 else changes).to_list()} - {None})


def recode(cells: pl.Series, rule: Callable[[str], str | None], usual: Iterable[str] = ()) -> pl.Series:
    """Applies a rule once to each distinct value, but for the `usual` ones, which it would leave alone."""
    unusual = [cells != value for value in usual if len(cells) > _SHORT]
    values = distinct(cells.filter(reduce(operator.and_, unusual)) if unusual else cells)
    changes = {old: new for old in values if (new := rule(old)) != old}
    return cells.replace(changes) if changes else cells
