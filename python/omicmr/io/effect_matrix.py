"""A matrix of variants' effects on exposures, as the base of a simulation."""

import numpy as np
import pandas as pd

from omicmr.base.errors import listing, require
from omicmr.base.types import Table
from omicmr.io.tables import ROW_NAMES, label_of, numbers, read_table, require_ids, texts
from omicmr.io.wide import read_wide


def read_effect_matrix(source: Table) -> tuple[pd.DataFrame, list[str]]:
    """The complete rows, indexed by variant, of a wide table's betas or of a plain matrix; and notes."""
    label, table = label_of(source, "matrix"), read_table(source, "matrix")
    if any(column.lower().startswith("beta_") for column in table.columns):
        wide = read_wide(source)
        effects, notes = pd.DataFrame(wide.beta, wide.variants, wide.traits), list(wide.notes)
    else:
        ids = require_ids(table, label, "variant", "snp", "rsid")
        columns = {
            name: numbers(table, name, label) for name in table.columns if name not in (ids, *ROW_NAMES)
        }
        effects, notes = pd.DataFrame(columns, texts(table, ids).to_list()), []
    named = effects.index.notna().all() and effects.index.is_unique
    require(named, f"{label} has a variant that is unnamed or repeated. Keep one named row a variant.")
    require(not np.isinf(effects.to_numpy()).any(), f"{label} has an infinite effect. Correct it.")
    if empty := list(effects.columns[effects.isna().all()]):
        notes.append(f"Empty columns of {label} were left out: {listing(empty)}.")
    complete = effects.drop(columns=empty).dropna()
    if lost := len(effects) - len(complete):
        notes.append(f"{lost:,} variants of {label} lack an effect, and were left out.")
    return complete, notes
