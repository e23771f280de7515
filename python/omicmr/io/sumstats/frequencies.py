"""A file of allele frequencies, for summary statistics that have none."""

import polars as pl

from omicmr.base.errors import InputError, listing
from omicmr.base.types import Table
from omicmr.data.variant_index import KeyIndex, id_keys
from omicmr.data.variants import canonical_alleles
from omicmr.io.column_types import as_numbers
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


def _one_row_an_allele(rows: pl.DataFrame) -> pl.DataFrame:
    """PLINK 2 lists a site's alternative alleles with commas, and their frequencies likewise."""
    alleles, frequencies = (pl.col(name).str.split(",") for name in ("effect_allele", "eaf"))
    is_listed = (alleles.list.len() > 1) & (alleles.list.len() == frequencies.list.len())
    listed = rows.filter(is_listed).with_columns(alleles, frequencies).explode("effect_allele", "eaf")
    return pl.concat([rows.filter(~is_listed.fill_null(False)), listed])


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
        kinds = {name: "either" if role == "eaf" else ROLES[role] for role, name in columns.items()}
        rows = read_whole(table, kinds).select(**columns)
        if rows["eaf"].dtype == pl.String:
            rows = _one_row_an_allele(rows)
            frequencies = as_numbers(
                rows["eaf"], lambda row: f"{table.label}, variant {rows['variant'][row]}"
            )
            rows = rows.with_columns(frequencies)
        rows = rows.with_columns(canonical_alleles(rows[name]) for name in ("effect_allele", "other_allele"))
        self.label = table.label
        rows = rows.drop_nulls(["variant", "effect_allele", "eaf"])
        self._rows, self._index = rows.drop("variant"), KeyIndex(id_keys(rows["variant"]))

    def fill(self, rows: pl.DataFrame, spare_ids: pl.Series | None) -> pl.Series:
        """The rows' own frequencies, and this file's for those that have none."""
        eaf = rows["eaf"]
        for ids in (rows["variant"], spare_ids):
            if ids is not None and eaf.has_nulls():
                eaf = eaf.fill_null(self._look_up(rows, ids))
        return eaf

    def _look_up(self, rows: pl.DataFrame, ids: pl.Series) -> pl.Series:
        row, entry = self._index.pairs(id_keys(ids))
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
