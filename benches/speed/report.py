"""A whole report, against drawing only its plots with matplotlib."""

import io
import tempfile
from pathlib import Path

import omicmr
from benches.harness import Comparison, timed
from omicmr.report.charts.figure import to_figure
from omicmr.report.findings import account_of
from omicmr.report.page.report import render_report
from omicmr.simulation.metabolites import OUTCOME, metabolite_panel
from tests.report.examples import widened
from tests.studies import Study


def by_matplotlib(result):
    """Its import, which takes longer than a report, is not charged to it."""
    for gallery in account_of(result).galleries():
        for chart in gallery.charts:
            to_figure(chart).savefig(io.StringIO(), format="svg")


def comparisons():
    with tempfile.TemporaryDirectory() as scratch:
        genes = Study.simulate(Path(scratch), 12).link(model="sparse")
    for size, result in (
        ("bma, 24 exposures", omicmr.bma(metabolite_panel().wide, outcome=OUTCOME)),
        ("link, 20,000 genes", widened(genes, 20_000, 1)),
    ):
        ours = timed(lambda result=result: render_report(account_of(result)))
        baseline = timed(lambda result=result: by_matplotlib(result), 2)
        yield Comparison("report.html", "python", size, ours, "matplotlib, plots only", baseline, 2)
