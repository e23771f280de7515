"""Lists the inputs behind a flag, and opens each as batches of columns named by role."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import pandas as pd
import polars as pl

from omicmr.base.errors import require
from omicmr.base.types import Table, Tables
from omicmr.io.compression import reading
from omicmr.io.delimited import TextTable
from omicmr.io.sumstats import besd, gwas_vcf
from omicmr.io.sumstats.layouts import ROLES
from omicmr.io.sumstats.options import ReadOptions
from omicmr.io.sumstats.recognition import Header, Reading, ignored_roles, parse_mapping, recognise
from omicmr.io.tables import OpenTable, open_table

_COMPRESSED = {".gz", ".bgz", ".zst", ".bz2", ".xz"}
_FORMAT_SUFFIXES = {
    *(".tsv", ".txt", ".csv", ".ma", ".vcf", ".parquet", ".besd", ".tbl", ".h", ".regenie", ".stats"),
    *(".glm", ".linear", ".logistic", ".hybrid", ".firth", ".assoc", ".qassoc", ".sumstats"),
}
# What lies beside summary statistics in a folder.
_COMPANIONS = (".tbi", ".csi", ".esi", ".epi", ".log", ".md", ".md5", ".yaml", ".json", ".info", ".pdf")
_COMPANION_STARTS = (".", "_", "readme", "md5sum", "license")


@dataclass(frozen=True)
class Source:
    """One input, opened.

    Attributes:
        stem: The trait of rows that name none.
        batches: Columns named by role.
    """

    label: str
    stem: str
    reading: Reading
    batches: Iterator[pl.DataFrame]


def list_inputs(sources: Tables) -> list[Table]:
    """Each file and DataFrame, with a folder's files in order of name."""
    given = list(sources) if isinstance(sources, list | tuple) else [sources]
    require(given, "No summary statistics were given.")
    inputs: list[Table] = []
    for source in given:
        is_path = isinstance(source, str | Path) or hasattr(source, "__fspath__")
        inputs += _files_at(Path(source)) if is_path else [source]  # type: ignore[arg-type, list-item]
    return inputs


def open_sources(source: Table, options: ReadOptions, frame_name: str) -> list[Source]:
    is_frame = isinstance(source, pd.DataFrame)
    path = Path(frame_name if is_frame else str(source))
    stem = frame_name if is_frame else _stem(path)
    if not is_frame and path.suffix.lower() == ".besd":
        return [Source(str(path), stem, _fixed(besd.READING, path, options), besd.batches(path))]
    table = open_table(source, frame_name)
    if isinstance(table, TextTable) and gwas_vcf.fits(table):
        return [Source(table.label, stem, _fixed(gwas_vcf.READING, path, options), gwas_vcf.batches(table))]
    suffixes = [suffix.lower() for suffix in path.suffixes]
    readings = recognise(Header(table.columns, table.label), suffixes, options)
    return [
        Source(
            table.label,
            stem if len(readings) == 1 else f"{stem} {r.layout.name.split()[-1]}",
            r,
            _by_role(table, r),
        )
        for r in readings
    ]


def _by_role(table: OpenTable, reading: Reading) -> Iterator[pl.DataFrame]:
    for batch in table.batches({name: ROLES[role] for role, name in reading.columns.items()}):
        yield pl.DataFrame({role: batch[name] for role, name in reading.columns.items()})


def _fixed(reading: Reading, path: Path, options: ReadOptions) -> Reading:
    """A format whose columns cannot be renamed, but can be ignored."""
    given, constants = parse_mapping(options)
    require(
        not any(given.values()),
        f"{path} is {reading.layout.name}, so {options.flag('columns')} can only ignore a column, as pos= does.",
    )
    columns = {role: name for role, name in reading.columns.items() if role not in given | constants}
    return Reading(reading.layout, columns, constants, ignored_roles(given))


def _files_at(path: Path) -> Sequence[Path]:
    with reading(path):
        if not path.is_dir():
            prefixed = path.with_name(f"{path.name}.besd")
            return [prefixed if not path.exists() and prefixed.exists() else path]
        if (path / "run.json").is_file() and (path / "sumstats.tsv").is_file():
            return [path / "sumstats.tsv"]
        files = [
            file
            for file in sorted(path.iterdir())
            if not file.is_dir()
            and not file.name.lower().endswith(_COMPANIONS)
            and not file.name.lower().startswith(_COMPANION_STARTS)
        ]
    require(files, f"The folder {path} holds no summary statistics. Subfolders are not searched.")
    return files


def _stem(path: Path) -> str:
    """The name without the suffixes of formats, so that LDL.C.tsv.gz is LDL.C."""
    path = path.with_suffix("") if path.suffix.lower() in _COMPRESSED else path
    if path.suffix.lower() not in _FORMAT_SUFFIXES:
        return path.stem
    while path.suffix.lower() in _FORMAT_SUFFIXES:
        path = path.with_suffix("")
    return path.name
