"""A result as a notebook shows it."""

from collections.abc import Mapping, Sequence

import pandas as pd

from omicmr.report.page.markup import bullets, element, folded, plain_table
from omicmr.report.text import preview, sizes
from omicmr.report.wording import count


def notebook_html(
    tables: Mapping[str, pd.DataFrame], findings: Sequence[str], notes: Sequence[str], plots: Sequence[str]
) -> str:
    start = preview(tables)
    parts = [
        *(f"<p>{element('strong', text)}</p>" for text in findings[:1]),
        bullets(findings[1:]),
        plain_table(start) if len(start) else "",
        element("p", sizes(tables)),
        element("p", f"Plots: {', '.join(f'{name}()' for name in plots)}") if plots else "",
        folded(count(len(notes), "note"), bullets(notes), len(notes) <= 12) if notes else "",
    ]
    # The classes keep MathJax from reading dollar signs as formulas.
    return f'<div class="tex2jax_ignore mathjax_ignore">{"".join(parts)}</div>'
