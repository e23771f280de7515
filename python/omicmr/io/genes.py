"""Gene positions, from a table, a BED file or a GTF or GFF file."""

import re
from contextlib import closing
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl

from omicmr.base.errors import InputError, require
from omicmr.base.types import Table
from omicmr.data.intervals import Interval
from omicmr.data.variants import LAST_POSITION, canonical_chromosomes
from omicmr.io.compression import decoded, line_blocks
from omicmr.io.tables import find_column, label_of, numbers, read_table, require_column, texts

_NAMES = (
    "gene",
    "gene_id",
    "Gene stable ID",
    "exposure",
    "trait",
    "phenotype_id",
    "molecular_trait_id",
    "protein",
    "probe",
    "name",
)
_ALIASES = ("gene_name", "symbol", "gene_symbol")
_CHROMOSOMES = (
    "chrom",
    "chr",
    "chromosome",
    "seqname",
    "seqnames",
    "chromosome_name",
    "Chromosome/scaffold name",
)
_STARTS = ("start", "chromStart", "gene_start", "start_position", "Gene start (bp)")
_ENDS = ("end", "chromEnd", "gene_end", "end_position", "stop", "Gene end (bp)")
_POINTS = ("pos", "position", "tss", "gene_pos", "phenotype_pos")
_ENSEMBL_VERSION = re.compile(r"^(ENS[A-Z]*\d+)\.\d+$")


class GenePositions:
    """Finds a trait by its name in any letter case. An Ensembl id is found whatever its version."""

    def __init__(self, label: str, genes: pl.DataFrame) -> None:
        self.label = label
        spans = genes.group_by("name", "chrom").agg(pl.col("start").min(), pl.col("end").max())
        self._spans: dict[str, set[Interval]] = {}
        for name, *span in spans.iter_rows():
            self._spans.setdefault(_spelling(name), set()).add(Interval(*span))

    def find(self, name: str) -> Interval | str:
        """The gene's span, or the status of a trait that has none."""
        spans = self._spans.get(_spelling(name), set())
        # Annotations repeat a gene on Y, in the pseudo-autosomal regions, and on alternative contigs.
        spans = {span for span in spans if span.chrom.isdecimal() or span.chrom == "X"} or spans
        if len(spans) == 1:
            return next(iter(spans))
        return "several_gene_positions" if spans else "no_gene_position"


def read_genes(source: Table) -> GenePositions:
    label = label_of(source, "gene")
    suffixes = set() if isinstance(source, pd.DataFrame) else {s.lower() for s in Path(source).suffixes}
    if suffixes & {".gtf", ".gff", ".gff3"}:
        genes = _read_annotation(Path(label))
    else:
        genes = _read_bed(Path(label)) if ".bed" in suffixes else _read_columns(source, label)
    genes = genes.with_columns(canonical_chromosomes(genes["chrom"]), pl.col("start", "end").fill_nan(None))
    genes = genes.drop_nulls()
    require(genes.height, f"{label} holds no gene with a name, a chromosome and a position.")
    start, end = pl.col("start"), pl.col("end")
    wrong = genes.filter((start < 0) | (start > end + 1) | (end > LAST_POSITION) | (start % 1 + end % 1 != 0))
    if wrong.height:
        name, _, first, last = wrong.row(0)
        raise InputError(
            f"{label}: {name} runs from {first:g} to {last:g}. Give base pairs, the lower one first."
        )
    return GenePositions(label, genes.with_columns(pl.col("start", "end").cast(pl.Int64)))


def _spelling(name: str) -> str:
    return _ENSEMBL_VERSION.sub(r"\1", name.upper())


def _read_columns(source: Table, label: str) -> pl.DataFrame:
    table = read_table(source, "gene")
    start = require_column(table, label, *_STARTS, *_POINTS)
    end = find_column(table, *_ENDS) if find_column(table, *_STARTS) else None
    require_column(table, label, *_NAMES, *_ALIASES)
    names = [found for name in (*_NAMES, *_ALIASES) if (found := find_column(table, name))]
    spans = {
        "chrom": texts(table, require_column(table, label, *_CHROMOSOMES)),
        "start": numbers(table, start, label),
        "end": numbers(table, end or start, label),
    }
    return pl.concat(pl.DataFrame({"name": texts(table, name), **spans}) for name in names)


def _read_bed(path: Path) -> pl.DataFrame:
    """BED counts from 0 and leaves out its end. Track lines and a header have no numbers there."""
    fields = _lines(path).str.extract_all(r"\S+")
    fields = fields.filter(fields.list.get(1, null_on_oob=True).str.contains(r"^[+-]?\d"))
    require(
        len(fields) and (fields.list.len() >= 4).all(),
        f"{path} needs four columns on every line: chromosome, start, end and the gene's name.",
    )
    table = pl.DataFrame(
        {name: fields.list.get(i) for i, name in enumerate(("chrom", "start", "end", "name"))}
    )
    start, end = (numbers(table, column, str(path)) for column in ("start", "end"))
    return table.select("name", "chrom").with_columns(start=np.asarray(start + 1), end=end)


def _read_annotation(path: Path) -> pl.DataFrame:
    """Each gene under its id and its name: from its own line, or else from its transcripts and exons."""
    for feature in ("gene", "transcript", "exon"):
        if len(lines := _lines(path, f"\t{feature}\t")):
            break
    fields = lines.str.splitn("\t", 9).struct.unnest()
    start, end = (numbers(fields, column, str(path)) for column in ("field_3", "field_4"))
    attributes = fields["field_8"]
    names = [
        attributes.str.extract(rf'(?:^|;\s*){key}[ =]"?([^";]+)') for key in ("gene_id", "gene_name", "Name")
    ]
    return pl.concat(
        pl.DataFrame({"name": n, "chrom": fields["field_0"], "start": start, "end": end}) for n in names
    )


def _lines(path: Path, holding: str = "") -> pl.Series:
    kept = [pl.Series([], dtype=pl.String)]
    with closing(line_blocks(path, 8 << 20)) as blocks:
        for block in blocks:
            lines = pl.Series(decoded(block, path).split("\n"))
            kept.append(lines.filter(lines.str.contains(holding, literal=True) & ~lines.str.starts_with("#")))
    return pl.concat(kept)
