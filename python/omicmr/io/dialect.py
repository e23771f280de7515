"""Finds the separator and the header of a text table from its first lines."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from omicmr import _core
from omicmr.base.errors import require

# In order of preference. A space stands for any run of spaces and tabs.
_SEPARATORS = "\t;,| "
_CELLS_SEEN = 200
_BELOW_1, _THOUSANDS = re.compile(r"\b0\.\d"), re.compile(r"[1-9]\d{0,2}\.\d{3}")
_NUMBER = re.compile(r"[+-]?(\d+[.,]?\d*|\.\d+)([eE][+-]?\d+)?")


@dataclass(frozen=True)
class Dialect:
    """How a text table is written.

    Attributes:
        names: The header's cells, or empty ones if there is no header.
        header: The header's line.
        lines_before_data: Titles, comments and the header.
        marked_thousands: For a column's place, a cell whose point seems to mark thousands.
    """

    separator: str
    names: list[str]
    header: str
    lines_before_data: int
    decimal_comma: bool = False
    marked_thousands: Mapping[int, str] = field(default_factory=dict)


def is_remark(line: str) -> bool:
    """A comment or an empty row. `#CHROM` and `#NA` are neither."""
    if line[:1].isalnum() and not line.startswith("sep="):
        return False
    return not line.strip(_SEPARATORS + '"') or not _core.split_line(line, ord(" "))


def is_number(cell: str) -> bool:
    return _NUMBER.fullmatch(cell) is not None


def sniff(
    lines: Sequence[tuple[int, str]], label: str, has_header: bool, known_separator: str | None
) -> Dialect:
    """The dialect of a file, from its first lines that are not remarks, each with its number."""
    require(lines, f"{label} is empty. Check that it was written or copied whole.")
    text = "\n".join(line for _, line in lines)
    present = [separator for separator in known_separator or _SEPARATORS if separator in text]
    # Lone tabs split alike as tabs and as blanks.
    is_plain = present == ["\t"] and "\t\t" not in text and "\n\t" not in text and "\t\n" not in text
    split = {
        separator: [_core.split_line(line, ord(separator)) for _, line in lines]
        for separator in (present if is_plain else dict.fromkeys([*present, " "]))
    }
    separator = max(split, key=lambda candidate: _agreeing_rows(split[candidate]))
    rows = split[separator]
    width = _usual_width(rows)
    if not has_header:
        return Dialect(separator, [""] * width, "", lines[0][0] - 1)
    index = _header_index(rows, width)
    names = rows[index]
    if len(names) == width - 1 and (data := rows[index + 1 :]) and any(row[-1] for row in data):
        require(
            _starts_with_row_names(data, names, lines[-1][1]),
            f"{label} has {width - 1} names in its header and {width} fields in its rows. Name each column. "
            "If the first holds R's row names, write the table with row.names = FALSE or col.names = NA.",
        )
        names = ["", *names]
    decimal_comma = "0," in text and _has_decimal_commas(rows[index + 1 :])
    marked = {} if _BELOW_1.search(text) or "." not in text else _marked_thousands(rows[index + 1 :])
    return Dialect(separator, names, lines[index][1], lines[index][0], decimal_comma, marked)


def _has_decimal_commas(rows: Sequence[list[str]]) -> bool:
    starts = {cell.lstrip("-")[:2] for row in rows for cell in row[:_CELLS_SEEN]}
    return "0," in starts and "0." not in starts


def _marked_thousands(rows: Sequence[list[str]]) -> dict[int, str]:
    """8.500 beside 950. A program that keeps a decimal's last zeros would have written 950.000."""
    marked = {}
    for place, cells in enumerate(zip(*(row[:_CELLS_SEEN] for row in rows), strict=False)):
        pointed = [cell for cell in cells if "." in cell[1:]]
        has_hundreds = any(len(cell) == 3 and cell.isdecimal() and cell != "999" for cell in cells)
        round_ones = [cell for cell in pointed if cell.endswith("0")]
        if has_hundreds and round_ones and all(map(_THOUSANDS.fullmatch, pointed)):
            marked[place] = round_ones[0]
    return marked


def _usual_width(rows: Sequence[list[str]]) -> int:
    counts = Counter(map(len, rows))
    return max(counts, key=lambda width: (counts[width], width))


def _agreeing_rows(rows: Sequence[list[str]]) -> float:
    width = _usual_width(rows)
    return list(map(len, rows)).count(width) if width > 1 else 0.5


def _header_index(rows: Sequence[list[str]], width: int) -> int:
    """Passes over titles, which are narrower than the table or mostly empty."""
    filled = [i for i, row in enumerate(rows) if 2 * sum(map(bool, row)) > width]
    first_data = next((i for i in filled if len(rows[i]) == width and any(map(is_number, rows[i]))), None)
    above = [i for i in filled if first_data is None or i < first_data]
    exact = [i for i in above if len(rows[i]) == width]
    return exact[0] if exact else above[-1] if above else first_data or 0


def _starts_with_row_names(rows: Sequence[list[str]], header: list[str], a_line: str) -> bool:
    """R writes a name for each row, and none in the header. Without more signs, any name may be the absent one."""
    firsts = [row[0] for row in rows]
    return len(set(firsts)) == len(firsts) and (
        a_line.startswith('"')
        or all(map(str.isdigit, firsts))
        or all(row[0] in row[1:] or row[0] in header for row in rows)
    )
