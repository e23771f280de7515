"""Gene positions, from a table, a BED file or a GTF or GFF file."""

import re
from contextlib import closing
from pathlib import Path

import numpy as np
import polars as pl

from omicmr.base.errors import InputError, require
from omicmr.base.types import Table
from omicmr.data.builds import Build, build_named_in
from omicmr.data.intervals import Interval
from omicmr.data.variants import LAST_POSITION, canonical_chromosomes
from omicmr.io.compression import line_blocks, text_lines
from omicmr.io.tables import find_column, label_of, read_table, require_column, texts, whole_numbers
from omicmr.io.trait_names import gene_in_name, spellings_of, tidy_name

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
    "ensembl_id",
    "ensembl_gene_id",
    # The assays of UKB-PPP's protein map, and of SomaScan.
    "OlinkID",
    "Assay",
    "SeqId",
)
_ALIASES = (
    "gene_name",
    "symbol",
    "gene_symbol",
    "GeneSymbol",
    "hgnc_symbol",
    "HGNC.symbol",
    "external_gene_name",
)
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
    """Finds a trait's gene by id, symbol or assay, in any letter case. An Ensembl id is found whatever its version.

    Attributes:
        build: As the file's header or name states it.
    """

    def __init__(self, label: str, genes: pl.DataFrame, build: Build | None = None) -> None:
        self.label, self.build = label, build
        spans = genes.group_by("name", "chrom").agg(pl.col("start").min(), pl.col("end").max())
        self._spans: dict[str, set[Interval]] = {}
        for name, *span in spans.iter_rows():
            self._spans.setdefault(_spelling(name), set()).add(Interval(*span))
        named = genes.select("name", "symbol").drop_nulls().unique().filter(pl.col("name").is_unique())
        self._symbols = {_spelling(name): symbol for name, symbol in named.iter_rows()}

    def find(self, trait: str) -> Interval | str:
        """The gene's span, or the status of a trait that has none."""
        spans = self._spans.get(self._listed_name(trait), set())
        # Annotations repeat a gene on Y, in the pseudo-autosomal regions, and on alternative contigs.
        spans = {span for span in spans if span.chrom.isdecimal() or span.chrom == "X"} or spans
        if len(spans) == 1:
            return next(iter(spans))
        return "several_gene_positions" if spans else "no_gene_position"

    def spans(self) -> list[Interval]:
        return sorted(set().union(*self._spans.values()))

    def symbol(self, trait: str) -> str | None:
        """The symbol of a trait's gene, from the table or else from the trait's name."""
        return self._symbols.get(self._listed_name(trait)) or gene_in_name(trait)

    def _listed_name(self, trait: str) -> str:
        return next((name for name in map(_spelling, spellings_of(trait)) if name in self._spans), "")


def read_genes(source: Table) -> GenePositions:
    label = label_of(source, "gene")
    path = Path(label)
    suffixes, build = {suffix.lower() for suffix in path.suffixes}, build_named_in(path.name)
    if suffixes & {".gtf", ".gff", ".gff3"}:
        genes, build = _read_annotation(path), _build_in_header(path) or build
    elif ".bed" in suffixes:
        genes = _read_bed(path)
    else:
        table = read_table(source, "gene")
        genes = _read_columns(table, label)
        build = build or ("GRCh38" if find_column(table, "UKBPPP_ProteinID") else None)
    genes = genes.with_columns(canonical_chromosomes(genes["chrom"]), pl.col("start", "end").fill_nan(None))
    genes = genes.drop_nulls(["name", "chrom", "start", "end"])
    require(genes.height, f"{label} holds no gene with a name, a chromosome and a position.")
    start, end = pl.col("start"), pl.col("end")
    wrong = genes.filter((start < 0) | (start > end + 1) | (end > LAST_POSITION) | (start % 1 + end % 1 != 0))
    if wrong.height:
        name, first, last = wrong["name", "start", "end"].row(0)
        raise InputError(
            f"{label}: {name} runs from {first:g} to {last:g}. Give base pairs, the lower one first."
        )
    return GenePositions(label, genes.with_columns(pl.col("start", "end").cast(pl.Int64)), build)


def _spelling(name: str) -> str:
    """File names write HLA-DRA as HLA_DRA, and SomaScan's 10000-28 as 10000_28."""
    return _ENSEMBL_VERSION.sub(r"\1", tidy_name(name).upper()).replace("-", "_")


def _read_columns(table: pl.DataFrame, label: str) -> pl.DataFrame:
    start = require_column(table, label, *_STARTS, *_POINTS)
    end = find_column(table, *_ENDS) if find_column(table, *_STARTS) else None
    require_column(table, label, *_NAMES, *_ALIASES)
    names = [found for name in (*_NAMES, *_ALIASES) if (found := find_column(table, name))]
    symbols = texts(table, find_column(table, *_ALIASES, "gene") or names[0])
    spans = {
        "symbol": symbols.set(symbols.str.contains(r"^ENS[A-Z]*\d").fill_null(False), None),
        "chrom": texts(table, require_column(table, label, *_CHROMOSOMES)),
        "start": whole_numbers(table, start, label),
        "end": whole_numbers(table, end or start, label),
    }
    return pl.concat(pl.DataFrame({"name": texts(table, name), **spans}) for name in names)


def _read_bed(path: Path) -> pl.DataFrame:
    """BED counts from 0 and leaves out its end. Track lines and a header have no numbers there."""
    fields = text_lines(path).str.extract_all(r"\S+")
    fields = fields.filter(fields.list.get(1, null_on_oob=True).str.contains(r"^[+-]?\d"))
    require(
        len(fields) and (fields.list.len() >= 4).all(),
        f"{path} needs four columns on every line: chromosome, start, end and the gene's name.",
    )
    table = pl.DataFrame(
        {name: fields.list.get(i) for i, name in enumerate(("chrom", "start", "end", "name"))}
    )
    start, end = (whole_numbers(table, column, str(path)) for column in ("start", "end"))
    return table.select("name", "chrom").with_columns(
        start=np.asarray(start + 1), end=end, symbol=pl.lit(None, pl.String)
    )


def _read_annotation(path: Path) -> pl.DataFrame:
    """Each gene under its id and its name: from its own line, or else from its transcripts and exons."""
    for feature in ("gene", "transcript", "exon"):
        if len(lines := text_lines(path, f"\t{feature}\t")):
            break
    fields = lines.str.splitn("\t", 9).struct.unnest()
    start, end = (whole_numbers(fields, column, str(path)) for column in ("field_3", "field_4"))
    attributes = fields["field_8"]
    names = [
        attributes.str.extract(rf'(?:^|;\s*){key}[ =]"?([^";]+)') for key in ("gene_id", "gene_name", "Name")
    ]
    spans = {"symbol": names[1].fill_null(names[2]), "chrom": fields["field_0"], "start": start, "end": end}
    return pl.concat(pl.DataFrame({"name": name, **spans}) for name in names)


def _build_in_header(path: Path) -> Build | None:
    with closing(line_blocks(path, 1 << 13)) as blocks:
        lines = next(blocks, b"").decode(errors="replace").splitlines()
    # GENCODE's lifted annotation names the build that it came from, and then its own.
    return build_named_in(" ".join(line.rpartition("mapped to")[2] for line in lines if line.startswith("#")))
