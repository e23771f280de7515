"""A file of allele frequencies, for summary statistics that have none."""

import polars as pl

from omicmr.base.errors import InputError, listing
from omicmr.base.types import Table
from omicmr.data.variant_index import KeyIndex, id_keys
from omicmr.data.variants import canonical_alleles
from omicmr.io.sumstats.layouts import PLAIN_NAMES, ROLES, Layout
from omicmr.io.sumstats.recognition import Header
from omicmr.io.tables import open_table, read_whole

_ROLES = ("variant", "effect_allele", "other_allele", "eaf")


def _layout(name: str, *columns: str) -> Layout:
    return Layout(name, " ".join(columns), dict(zip(_ROLES, columns, strict=True)))


_LAYOUTS = (
    _layout("eQTLGen", "SNP", "AlleleB", "AlleleA", "AlleleB_all"),
    _layout("deCODE", "Name", "effectAllele", "otherAllele", "effectAlleleFreq"),
    _layout("PLINK 2 .afreq", "ID", "ALT", "REF", "ALT_FREQS"),
    Layout(
        "PLINK 1.9 .frq", "SNP A1 A2 MAF NCHROBS", dict(zip(_ROLES, ("SNP", "A1", "A2", "MAF"), strict=True))
    ),
    _layout("named columns", *(PLAIN_NAMES.columns[role] for role in _ROLES)),
)


class Frequencies:
    """Frequencies by variant id, given only to rows that have the same two alleles."""

    def __init__(self, source: Table) -> None:
        table = open_table(source, "frequency")
        header = Header(table.columns, table.label)
        layout = next((layout for layout in _LAYOUTS if header.fits(layout)), None)
        if layout is None:
            raise InputError(
                f"{table.label} is not a known frequency file. Its columns are: {listing(table.columns)}. "
                "Give it the columns variant, effect_allele, other_allele and eaf."
            )
        columns = header.roles(layout.columns)
        rows = read_whole(table, {name: ROLES[role] for role, name in columns.items()}).select(**columns)
        rows = rows.with_columns(canonical_alleles(rows[name]) for name in ("effect_allele", "other_allele"))
        self.label = table.label
        rows = rows.drop_nulls(["variant", "effect_allele", "eaf"])
        self._rows, self._index = rows.drop("variant"), KeyIndex(id_keys(rows["variant"]))

    def fill(self, rows: pl.DataFrame) -> pl.DataFrame:
        for ids in (name for name in ("variant", "spare_variant") if name in rows.columns):
            if rows["eaf"].has_nulls():
                rows = rows.with_columns(rows["eaf"].fill_null(self._look_up(rows, ids)))
        return rows

    def _look_up(self, rows: pl.DataFrame, ids: str) -> pl.Series:
        row, entry = self._index.pairs(id_keys(rows[ids]))
        pairs = self._rows[entry].with_columns(
            row=pl.Series(row), a=rows["effect_allele"].gather(row), b=rows["other_allele"].gather(row)
        )
        a, b, effect, other = pl.col("a"), pl.col("b"), pl.col("effect_allele"), pl.col("other_allele")
        same = (a == effect) & (b == other).fill_null(True)
        swapped = (a == other) & (b == effect).fill_null(True)
        found = pairs.select(
            "row", eaf=pl.when(same).then("eaf").when(swapped).then(1 - pl.col("eaf"))
        ).drop_nulls()
        if found["row"].n_unique() < found.height:
            found = found.unique().filter(pl.col("row").is_unique())
        return pl.repeat(None, rows.height, dtype=pl.Float64, eager=True).scatter(found["row"], found["eaf"])
