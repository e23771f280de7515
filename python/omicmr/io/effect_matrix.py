"""A matrix of variants' effects on exposures, as the base of a simulation."""

from itertools import compress
from typing import NamedTuple

import numpy as np

from omicmr.base.errors import listing, require
from omicmr.base.types import Floats, Ints, Table
from omicmr.io.tables import ROW_NAMES, label_of, numbers, read_table, require_ids, texts
from omicmr.io.wide import read_wide


class EffectMatrix(NamedTuple):
    """Variants by exposures. `se` is None for a plain matrix, and may have gaps."""

    variants: list[str]
    exposures: list[str]
    beta: Floats
    se: Floats | None = None

    def with_columns(self, columns: Ints) -> "EffectMatrix":
        se = None if self.se is None else self.se[:, columns]
        return EffectMatrix(self.variants, [self.exposures[j] for j in columns], self.beta[:, columns], se)


def read_effect_matrix(source: Table) -> tuple[EffectMatrix, list[str]]:
    """The complete rows of a wide table or of a plain matrix, and notes."""
    label, table = label_of(source, "matrix"), read_table(source, "matrix")
    if any(column.lower().startswith("beta_") for column in table.columns):
        wide = read_wide(source).with_standard_errors([], [])
        whole, notes = EffectMatrix(wide.variants, wide.traits, wide.beta, wide.se), list(wide.notes)
    else:
        ids = texts(table, require_ids(table, label, "variant", "snp", "rsid"))
        require(
            not ids.has_nulls() and ids.is_unique().all(),
            f"{label} has a variant that is unnamed or repeated. Keep one named row a variant.",
        )
        names = [name for name in table.columns if name not in (ids.name, *ROW_NAMES)]
        require(names, f"{label} has no column of effects. Add one for each exposure.")
        beta = np.column_stack([numbers(table, name, label) for name in names])
        require(not np.isinf(beta).any(), f"{label} has an infinite effect. Correct it.")
        whole, notes = EffectMatrix(ids.to_list(), names, beta), []
    if (empty := np.asarray(np.isnan(whole.beta).all(0))).any():
        notes.append(f"Empty columns of {label} were left out: {listing(compress(whole.exposures, empty))}.")
    variants, exposures, beta, se = whole.with_columns(np.flatnonzero(~empty))
    if not (rows := np.asarray(~np.isnan(beta).any(1))).all():
        notes.append(f"{np.count_nonzero(~rows):,} variants of {label} lack an effect, and were left out.")
    return EffectMatrix(
        list(compress(variants, rows)), exposures, beta[rows], None if se is None else se[rows]
    ), notes
