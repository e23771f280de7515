"""The table of exposures that have their own prior in MR-BMA."""

from collections.abc import Callable

import numpy as np

from omicmr.base.errors import require
from omicmr.base.types import Table
from omicmr.data.wide_table import WideTable
from omicmr.io.tables import find_column, label_of, numbers, read_table, require_column, require_ids, texts

PARAMETERS = ("prior_prob", "prior_variance")


def read_priors(
    source: Table, wide: WideTable, check: Callable[[str, str, float], None]
) -> dict[tuple[str, int], float]:
    """The values by parameter and the wide table's column. An empty cell keeps the common prior.

    Args:
        check: Refuses a value, given where it stands and its parameter.
    """
    label, table = label_of(source, "priors"), read_table(source, "priors")
    names = texts(table, require_ids(table, label, "exposure", "trait"))
    require(not names.has_nulls(), f"{label} has a row with no exposure. Name it or remove it.")
    require_column(table, label, *PARAMETERS)
    traits = [wide.index(name) for name in names]
    priors: dict[tuple[str, int], float] = {}
    for parameter in PARAMETERS:
        if (column := find_column(table, parameter)) is None:
            continue
        for name, trait, value in zip(names, traits, numbers(table, column, label), strict=True):
            if not np.isnan(value):
                check(f"{label}: the {parameter} of {name}", parameter, value)
                first = priors.setdefault((parameter, trait), value)
                require(first == value, f"{label} gives {name} two values of {parameter}. Keep one.")
    return priors
