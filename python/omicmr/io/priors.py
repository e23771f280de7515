"""The table of exposures that have their own prior in MR-BMA."""

import numpy as np

from omicmr.base.errors import require
from omicmr.base.types import Table
from omicmr.io.tables import find_column, label_of, numbers, read_table, require_column, require_ids, texts
from omicmr.io.wide import WideTable

RANGES = {"prior_prob": (1e-12, 1 - 1e-12), "prior_variance": (1e-12, 1e12)}
_RULES = {"prior_prob": "above 0 and below 1", "prior_variance": "from 1e-12 to 1e12"}


def check_prior(where: str, parameter: str, value: float) -> None:
    low, high = RANGES[parameter]
    require(low <= value <= high, f"{where} must be {_RULES[parameter]}, not {value:g}.")


def read_priors(source: Table, wide: WideTable) -> dict[tuple[str, int], float]:
    """The values by parameter and the wide table's column. An empty cell keeps the common prior."""
    label, table = label_of(source, "priors"), read_table(source, "priors")
    names = texts(table, require_ids(table, label, "exposure", "trait"))
    require(not names.has_nulls(), f"{label} has a row with no exposure. Name it or remove it.")
    require_column(table, label, *RANGES)
    traits = [wide.index(name) for name in names]
    priors: dict[tuple[str, int], float] = {}
    for parameter in RANGES:
        if (column := find_column(table, parameter)) is None:
            continue
        for name, trait, value in zip(names, traits, numbers(table, column, label), strict=True):
            if not np.isnan(value):
                check_prior(f"{label}: the {parameter} of {name}", parameter, value)
                first = priors.setdefault((parameter, trait), value)
                require(first == value, f"{label} gives {name} two values of {parameter}. Keep one.")
    return priors
