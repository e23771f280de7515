"""The wide table: one row a variant, and columns for each trait."""

import numpy as np
import polars as pl

from omicmr.base.errors import InputError, listing, require
from omicmr.base.types import Bools, Floats, Table
from omicmr.data.wide_table import WideTable
from omicmr.io.consistency import advice, check_p_values, mixup_shown_by_range
from omicmr.io.error_correlation import accompanying, read_error_correlation
from omicmr.io.tables import find_column, label_of, numbers, read_table, require_ids, texts
from omicmr.io.wide_layouts import in_own_layout

_STATISTICS = ("beta", "se", "p", "n", "binary")
_YES = r"^(?i:true|t|yes|1|1\.0)$"


def read_wide(source: Table, error_correlation: Table | None = None) -> WideTable:
    """Without `error_correlation`, it takes the one that `harmonise` left with the table, if any."""
    label = label_of(source, "wide")
    table, outcomes, dropped = in_own_layout(read_table(source, "wide"), label)
    id_column = require_ids(table, label, "variant", "snp", "rsid")
    table = table.select(texts(table, id_column), pl.exclude(id_column))
    table, notes = _one_row_a_variant(table, label)
    columns = _statistic_columns(table.columns, label)
    traits = list(columns["beta"])
    require(traits, f"{label} has no beta_TRAIT column. `omicmr harmonise` makes a wide table of raw files.")

    def read(column: str | None, statistic: str) -> Floats:
        if column is None:
            return np.full(table.height, np.nan)
        values = numbers(table, column, label)
        valid, rule = _valid(values, statistic)
        if len(bad := np.flatnonzero(~valid & ~np.isnan(values))):
            raise InputError(
                f"{label}: {column} is {values[bad[0]]:g} for {table[int(bad[0]), 0]}, but must be {rule}. "
                "Correct it, or remove the row."
            )
        return values

    beta, se, p, n = (np.column_stack([read(columns[s].get(t), s) for t in traits]) for s in _STATISTICS[:4])
    for place, trait in enumerate(traits):
        _judge(beta[:, place], se[:, place], p[:, place], n[:, place], trait, label)
    binary = tuple(t for t, name in columns["binary"].items() if texts(table, name).str.contains(_YES).any())
    eaf_column = find_column(table, "eaf")
    used = {eaf_column, *(column for by_trait in columns.values() for column in by_trait.values())}
    annotation = table[[name for name in table.columns if name not in used]].rename({id_column: "variant"})
    variants = table[id_column].to_list()
    errors = accompanying(source) if error_correlation is None else read_error_correlation(error_correlation)
    eaf = read(eaf_column, "eaf")
    return WideTable(
        label, variants, traits, beta, se, p, n, eaf, annotation, notes, errors, binary, outcomes, dropped
    )


def _judge(beta: Floats, se: Floats, p: Floats, n: Floats, trait: str, label: str) -> None:
    """Refuses a trait whose columns are wrong as a whole."""
    names = f"beta_{trait}", f"se_{trait}", f"p_{trait}"
    if not np.isnan(se + p).all():
        with np.errstate(divide="ignore"):
            check_p_values(beta, se, -np.log10(p), n, label=label, names=names)
    elif mixup := mixup_shown_by_range(beta, "beta"):
        raise InputError(f"In {label}, the values of {names[0]} crowd around 1. {advice(mixup, names, None)}")


def _one_row_a_variant(table: pl.DataFrame, label: str) -> tuple[pl.DataFrame, list[str]]:
    ids = table.to_series()
    if ids.has_nulls():
        raise InputError(
            f"{label}, row {ids.is_null().arg_true()[0] + 1}, has no variant. Name it or remove it."
        )
    if ids.n_unique() == table.height:
        return table, []
    distinct = table.unique(maintain_order=True)
    repeated = distinct.to_series().filter(distinct.to_series().is_duplicated()).unique(maintain_order=True)
    require(
        repeated.is_empty(), f"{label} has differing rows for {listing(repeated)}. Keep one row a variant."
    )
    return distinct, [f"{table.height - distinct.height} exactly repeated rows of {label} were counted once."]


def _statistic_columns(names: list[str], label: str) -> dict[str, dict[str, str]]:
    """For each statistic, the column of each trait that has a beta."""
    parts = [(name, name.partition("_")[0].lower(), name.partition("_")[2]) for name in names]
    traits = [trait for _, statistic, trait in parts if statistic == "beta" and trait]
    spelling = {trait.casefold(): trait for trait in traits} | {trait: trait for trait in traits}
    columns: dict[str, dict[str, str]] = {statistic: {} for statistic in _STATISTICS}
    for name, statistic, written in parts:
        trait = spelling.get(written) or spelling.get(written.casefold())
        if statistic in columns and trait:
            first = columns[statistic].setdefault(trait, name)
            require(first == name, f"{label} has both {first} and {name}. Remove one.")
    return columns


def _valid(values: Floats, statistic: str) -> tuple[Bools, str]:
    if statistic == "beta":
        return np.isfinite(values), "finite"
    if statistic in ("p", "eaf"):
        return (values >= 0) & (values <= 1), "between 0 and 1"
    noun = "a standard error" if statistic == "se" else "a sample size"
    return np.isfinite(values) & (values > 0), f"finite and above zero, as {noun}"
