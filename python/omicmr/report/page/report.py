"""Puts a result's account together as one page."""

import base64
import hashlib
from collections.abc import Iterator
from html import escape
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pandas as pd

from omicmr.report.charts.marks import HALF_WIDTH, Chart
from omicmr.report.charts.svg import to_svg
from omicmr.report.findings.findings import Account
from omicmr.report.findings.references import cited_in
from omicmr.report.page.exclusions import losses
from omicmr.report.page.markup import bullets, element, folded, plain_table, prose
from omicmr.report.page.table_data import tables_json
from omicmr.report.text import preview
from omicmr.report.wording import count, joined

if TYPE_CHECKING:
    from omicmr.result import Result

_NOTES_SHOWN, _MAX_LISTED = 10, 200


def render_report(account: Account) -> str:
    result, title = account.result, account.title()
    style, script = (
        (Path(__file__).parent / name).read_text("utf-8") for name in ("report.css", "report.js")
    )
    sections = {
        "Findings": _findings(account),
        "Plots": _plots(account),
        "Tables": _tables(result),
        "Left out": _losses(result),
        "Methods": _methods(account),
    }
    anchors = {name: name.lower().replace(" ", "-") for name, html in sections.items() if html}
    menu = "".join(f'<a href="#{anchor}">{name}</a>' for name, anchor in anchors.items())
    body = "\n".join(
        f'<section id="{at}"><h2>{name}</h2>{sections[name]}</section>' for name, at in anchors.items()
    )
    # The browser itself refuses any request, and any script but this one.
    digest = base64.b64encode(hashlib.sha256(script.encode()).digest()).decode()
    policy = f"default-src 'none'; img-src data:; style-src 'unsafe-inline'; script-src 'sha256-{digest}'"
    return f"""<!doctype html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta http-equiv="Content-Security-Policy" content="{policy}">
<meta name="viewport" content="width=device-width, initial-scale=1">
<link rel="icon" href="data:,">
{element("title", title)}
<style>{style}</style>
</head>
<body>
<nav><div>{element("strong", f"omicmr {result.analysis}")}{menu}</div></nav>
<main>
{element("h1", title)}
{body}
</main>
<script type="application/json" id="data">{tables_json(result.tables)}</script>
<script>{script}</script>
</body>
</html>
"""


def _findings(account: Account) -> str:
    headline, *rest = account.findings()
    links = "".join(f'<li><a href="{path}">{escape(text)}</a></li>' for path, text in account.links.items())
    html = f'<div class="findings">{prose("p", headline)}{bullets(rest)}{links and f"<ul>{links}</ul>"}</div>'
    if notes := account.result.notes:
        more = notes[_NOTES_SHOWN:]
        html += f'<div class="notes"><h3>Notes on this run</h3>{bullets(notes[:_NOTES_SHOWN])}'
        html += (
            folded(count(len(more), "more note"), bullets(more[: 10 * _MAX_LISTED])) if more else ""
        ) + "</div>"
    return html


def _plots(account: Account) -> str:
    galleries = [gallery for gallery in account.galleries() if gallery.charts]
    parts = []
    for number, (subject, charts) in enumerate(galleries):
        figures = f'<div class="figures">{"".join(map(_figure, charts))}</div>'
        parts.append(folded(subject, figures, number < 2) if len(galleries) > 1 else figures)
    hint = (
        "Of many outcomes or exposures, only the strongest are plotted. In Python, the plot_ methods of "
        "omicmr.load(FOLDER) draw any of them with matplotlib."
    )
    return "".join(parts) + f'<p class="aside">{hint}</p>' if parts else ""


def _figure(chart: Chart) -> str:
    return (
        f'<figure class="{"half" if chart.width <= HALF_WIDTH else "full"}">{element("h3", chart.title)}'
        f"{to_svg(chart)}{element('figcaption', chart.caption)}</figure>"
    )


def _tables(result: "Result") -> str:
    start = plain_table(preview(result.tables))
    return f"""<div id="tabs" role="group" aria-label="Table"></div>
<div class="controls" hidden>
<input id="filter" type="search" aria-label="Filter" placeholder="Filter by text, or by a rule such as p &lt; 0.001">
<span id="range" role="status"></span><button id="previous">Previous</button><button id="next">Next</button>
</div>
<div class="scroll" id="grid">{start}</div>
<p class="aside" id="cut">These are the first rows. The TSV files beside this report have all of them.</p>"""


def _losses(result: "Result") -> str:
    table = losses(result.tables)
    if table.empty:
        return (
            element("p", "No variant or exposure is listed as left out.")
            if "dropped" in result.tables
            else ""
        )
    where = "These are the rows of the dropped table, and those whose status is not ok. The notes tell of any others."
    rest = f" Only the first {_MAX_LISTED} reasons are shown." * (len(table) > _MAX_LISTED)
    return (
        f'<div class="scroll wrap">{plain_table(table[:_MAX_LISTED])}</div><p class="aside">{where}{rest}</p>'
    )


def _methods(account: Account) -> str:
    run = account.result.run
    text = " ".join([*account.methods(), f"The analysis used omicmr {run['version']}."])
    cited = bullets(cited_in(text))
    record = pd.DataFrame(list(_record(run)), columns=["Setting", "Value"])
    return (
        prose("p", text)
        + (cited and f'<div class="notes"><h3>References</h3>{cited}</div>')
        + folded("Settings and input checksums", f'<div class="scroll wrap">{plain_table(record)}</div>')
    )


def _record(run: dict[str, Any]) -> Iterator[tuple[str, str]]:
    for name, value in run["settings"].items():
        if value is not None:
            yield name, joined(value, _MAX_LISTED) if isinstance(value, list) else str(value)
    for name, checksums in run["inputs"].items():
        for path, checksum in list(checksums.items())[:_MAX_LISTED]:
            yield f"{name}: {path}", checksum
