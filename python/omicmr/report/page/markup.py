"""Pieces of HTML. Each takes plain text and escapes it."""

import re
from collections.abc import Iterable
from html import escape

import pandas as pd

from omicmr.report.text import cell_texts

_EXPONENT = re.compile(r"\b[\d.]+e-\d+")


def element(tag: str, text: str) -> str:
    return f"<{tag}>{escape(text)}</{tag}>"


def prose(tag: str, text: str) -> str:
    """No line breaks in a number such as 5e-8."""
    return _EXPONENT.sub(r'<span style="white-space:nowrap">\g<0></span>', element(tag, text))


def bullets(texts: Iterable[str]) -> str:
    items = "".join(prose("li", text) for text in texts)
    return items and f"<ul>{items}</ul>"


def folded(summary: str, html: str, is_open: bool = False) -> str:
    return f"<details{' open' * is_open}>{element('summary', summary)}{html}</details>"


def plain_table(table: pd.DataFrame) -> str:
    sides = [f' style="text-align:{"right" if dtype.kind in "fiu" else "left"}"' for dtype in table.dtypes]

    def row(tag: str, texts: Iterable[str]) -> str:
        cells = (f"<{tag}{side}>{escape(text)}</{tag}>" for side, text in zip(sides, texts, strict=True))
        return f"<tr>{''.join(cells)}</tr>"

    body = "".join(
        row("td", texts) for texts in zip(*(cell_texts(column) for _, column in table.items()), strict=True)
    )
    return f"<table><thead>{row('th', map(str, table.columns))}</thead><tbody>{body}</tbody></table>"
