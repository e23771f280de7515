"""Streams a text table of any size, and refuses a row that does not fit its header."""

from collections.abc import Generator, Iterator, Mapping
from contextlib import closing
from typing import Any

import numpy as np
import polars as pl

from omicmr import _core
from omicmr.base.errors import InputError, require
from omicmr.base.threads import granted_threads, usable_cores
from omicmr.io.column_types import MISSING, TINY_P, Kind, Locate, as_kind, neg_log10
from omicmr.io.compression import InputFile, decoded, line_blocks, read_ahead, stored_size
from omicmr.io.dialect import is_number, is_remark, sniff
from omicmr.io.result_folder import unescape_formulas

BLOCK_BYTES = 8 << 20
# Above the probes of a methylation array, the widest table in use.
MAX_COLUMNS = 1_000_000
# Each column of a block costs a fixed time, so a table of thousands takes larger blocks.
_BYTES_A_COLUMN, _LARGEST_BLOCK = 16 << 10, 256 << 20
# A smaller file is a block or two, even if it is compressed.
_OVERLAP_BYTES = 1 << 20
_SNIFFED_LINES, _SNIFFED_BYTES = 40, 1 << 20
_FIRST_BLOCK = 1 << 14
_FAULTS: dict[int | str, str] = {
    "encoding": "is not UTF-8 text. Save the table as UTF-8.",
    "quote": "opens a quote and does not close it. Remove the quote, or the line break in that cell.",
}


class TextTable:
    """A delimited file, plain or compressed.

    Attributes:
        columns: The header's names. A column without one is `column_N`, counted from 1.
        remarks: The lines above the table that start with ##.
        commented: The lines read so far, by number, that would be rows but for the # or ## in front.
    """

    def __init__(self, path: InputFile, has_header: bool = True, separator: str | None = None) -> None:
        self.path, self.label = path, str(path)
        self.remarks: list[str] = []
        self.commented: list[int] = []
        self._dialect = sniff(self._first_lines(), self.label, has_header, separator)
        plain = [name.removeprefix("#") for name in self._dialect.names]
        if any(name.startswith("'") for name in plain):
            plain = pl.select(unescape_formulas(pl.lit(pl.Series(plain)))).to_series().to_list()
        self.columns = [name or f"column_{i + 1}" for i, name in enumerate(plain)]
        self._places = {name: place for place, name in enumerate(self.columns)}

    def batches(self, kinds: Mapping[str, Kind]) -> Iterator[pl.DataFrame]:
        """The columns asked for, a block of rows at a time. With threads to spare, the stages overlap."""
        for place, cell in self._dialect.marked_thousands.items():
            require(
                kinds.get(self.columns[place], "text") in ("text", "id"),
                f"{self.label}: {self.columns[place]} is {cell!r}, in which the point may mark thousands. "
                "Save the numbers without such marks.",
            )
        threads = granted_threads() if stored_size(self.path) > _OVERLAP_BYTES else 1
        # Three stages share two cores more evenly than two do, and cannot take more than there are.
        batches = self._batches(kinds, unpack_ahead=threads > 2 or threads == 2 == usable_cores())
        return read_ahead(batches) if threads > 1 else batches

    def _batches(self, kinds: Mapping[str, Kind], unpack_ahead: bool) -> Generator[pl.DataFrame, None, None]:
        size = min(max(BLOCK_BYTES, _BYTES_A_COLUMN * len(kinds)), _LARGEST_BLOCK)
        as_text = {
            name for name, kind in kinds.items() if kind in ("text", "id") or self._dialect.decimal_comma
        }
        to_skip, line = self._dialect.lines_before_data, 1
        unpacked = self._blocks(size)
        with closing(read_ahead(unpacked) if unpack_ahead else unpacked) as blocks:
            for block in blocks:
                if to_skip >= line:
                    *skipped, block = block.split(b"\n", to_skip - line + 1)
                    line += len(skipped)
                rows, n_lines = self._read_block(block, line, kinds, as_text)
                line += n_lines
                yield rows

    def _blocks(self, size: int) -> Generator[bytes, None, None]:
        with closing(line_blocks(self.path, size)) as blocks:
            for block in blocks:
                require(
                    not _has_too_wide_line(block),
                    f"{self.label} has a line of over {MAX_COLUMNS:,} fields, which is the limit. Is it a table?",
                )
                yield block

    def _first_lines(self) -> list[tuple[int, str]]:
        lines: list[tuple[int, str]] = []
        size = 0
        with closing(self._blocks(_FIRST_BLOCK)) as blocks:
            for number, raw in enumerate((raw for block in blocks for raw in block.splitlines()), 1):
                if number == 1 and b"\0ustar" in raw[:263]:
                    raise InputError(f"{self.label} is a tar archive. Give it a name that ends in .tar.")
                line = decoded(raw, self.path)
                if is_remark(line):
                    self.remarks += [line] if line.startswith("##") else []
                    continue
                lines.append((number, line))
                size += len(line)
                if (
                    len(lines) == _SNIFFED_LINES
                    or (len(lines) > 4 and size > _SNIFFED_BYTES)
                    or (len(lines) > 1 and size > 4 * _SNIFFED_BYTES)
                ):
                    break
        return lines

    def _read_block(
        self, block: bytes, first_line: int, kinds: Mapping[str, Kind], as_text: set[str]
    ) -> tuple[pl.DataFrame, int]:
        """A block's rows and its number of lines. A column whose numbers need care joins `as_text`."""
        parsed, n_lines, skipped = self._parse(block, first_line, list(kinds), as_text)
        if again := [name for name, cells in parsed.items() if _needs_text(cells, kinds[name])]:
            as_text.update(again)
            parsed |= self._parse(block, first_line, again, as_text)[0]
        if ids := [name for name, kind in kinds.items() if kind == "id" and parsed[name].has_missing]:
            parsed |= self._parse(block, first_line, ids, as_text, missing=[])[0]
        if skipped and b"#" in block:
            lines = block.split(b"\n")
            self.commented += [first_line + i for i in skipped if self._is_commented_row(lines[i].decode())]

        def locate(row: int) -> str:
            return f"{self.label}, line {first_line + np.delete(np.arange(n_lines), skipped)[row]}"

        has_apostrophes, columns = b"'" in block, []
        for name, cells in parsed.items():
            if name in as_text:
                text = pl.Series(cells).alias(name)
                if has_apostrophes:
                    text = text.to_frame().select(unescape_formulas(pl.first())).to_series()
                if self._dialect.decimal_comma:
                    _refuse_thousands_points(text, locate)
                columns.append(as_kind(text, kinds[name], locate))
            else:
                is_p = kinds[name] == "p"
                columns.append(neg_log10(name, cells) if is_p else pl.Series(name, cells, nan_to_null=True))
        return pl.DataFrame(columns), n_lines

    def _is_commented_row(self, line: str) -> bool:
        cells = _core.split_line(line.lstrip('"# '), ord(self._dialect.separator))
        return "#" in line[:2] and len(cells) == len(self.columns) and any(map(is_number, cells))

    def _parse(
        self, block: bytes, first_line: int, names: list[str], as_text: set[str], missing: list[str] = MISSING
    ) -> tuple[dict[str, Any], int, list[int]]:
        wanted = [(self._places[name], name not in as_text) for name in names]
        separator, header = ord(self._dialect.separator), self._dialect.header
        try:
            columns, n_lines, skipped = _core.parse_delimited(
                block, separator, len(self.columns), wanted, missing, header
            )
        except ValueError as fault:
            raise self._bad_line(first_line + fault.args[0], fault.args[1]) from None
        return dict(zip(names, columns, strict=True)), n_lines, skipped

    def _bad_line(self, line: int, fault: int | str) -> InputError:
        cause = _FAULTS.get(fault) or (
            f"has {fault} fields where the table has {len(self.columns)} columns. The file may be cut short. "
            "If not, mend or remove that line, and write NA for an empty cell."
        )
        return InputError(f"{self.label}, line {line}, {cause}")


def _has_too_wide_line(block: bytes) -> bool:
    """Such a line covers a whole stretch of half as many bytes, so most blocks need no closer look."""
    step, end = MAX_COLUMNS // 2, 0
    for start in range(0, len(block) - step, step):
        if start >= end and block.find(b"\n", start, start + step) < 0:
            line = block[block.rfind(b"\n", 0, start) + 1 : (end := block.find(b"\n", start))]
            n_words = len(line.split(None, MAX_COLUMNS))
            if max(n_words, *(line.count(separator) + 1 for separator in b"\t;,|")) > MAX_COLUMNS:
                return True
    return False


def _needs_text(cells: Any, kind: Kind) -> bool:
    return cells is None or (kind == "p" and isinstance(cells, np.ndarray) and bool((cells < TINY_P).any()))


def _refuse_thousands_points(text: pl.Series, locate: Locate) -> None:
    if len(rows := text.str.contains(r"^-?[1-9]\d{0,2}\.\d{3}$").arg_true()):
        raise InputError(
            f"{locate(rows[0])}: {text.name} is {text[rows[0]]!r} in a table of decimal commas, so the point may "
            "mark thousands. Save the numbers without such marks."
        )
