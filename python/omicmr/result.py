"""What every command returns."""

import warnings
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

from omicmr.base.types import FilePath
from omicmr.io.ownership import command_of
from omicmr.io.result_folder import read_folder, write_folder
from omicmr.io.result_tables import AnyTable, ResultTables
from omicmr.report.findings import account_of
from omicmr.report.findings.findings import Account
from omicmr.report.plots import bma, classical, loci, scans, simulations
from omicmr.report.plots.methods import PlotMethod
from omicmr.report.text import summarise

if TYPE_CHECKING:
    import pandas as pd


class Result:
    """Named tables, each an attribute, and the record of the run that made them.

    Attributes:
        tables: The DataFrames by name, the main one first.
        notes: What a reader of the tables must know, in plain sentences.
        details: Figures about the fit as a whole, such as the number of models.
        run: The command, package version, settings and input checksums.
    """

    plot_mips = PlotMethod(bma.mips, "bma")
    plot_models = PlotMethod(bma.models, "bma")
    plot_diagnostics = PlotMethod(bma.diagnostics, "bma")
    plot_correlations = PlotMethod(bma.correlations, "bma")
    plot_sensitivity = PlotMethod(bma.sensitivity, "bma")
    plot_manhattan = PlotMethod(scans.manhattan, "link", "cis")
    plot_qq = PlotMethod(scans.qq, "link", "cis", "mr", "calibrate")
    plot_volcano = PlotMethod(scans.volcano, "link", "cis", "mr")
    plot_estimates = PlotMethod(scans.estimates, "link", "cis", "mr")
    plot_locus = PlotMethod(loci.locus, "link", "cis", "coloc")
    plot_coloc = PlotMethod(loci.coloc, "cis", "coloc")
    plot_pips = PlotMethod(loci.pips, "finemap")
    plot_scatter = PlotMethod(classical.scatter, "mr")
    plot_forest = PlotMethod(classical.forest, "mr")
    plot_funnel = PlotMethod(classical.funnel, "mr")
    plot_leave_one_out = PlotMethod(classical.leave_one_out, "mr")
    plot_roc = PlotMethod(simulations.roc, "evaluate bma")
    plot_mse = PlotMethod(simulations.mse, "evaluate bma")
    plot_error_rates = PlotMethod(simulations.error_rates, "evaluate link")
    plot_power = PlotMethod(simulations.power, "evaluate link")
    plot_truth = PlotMethod(simulations.truth, "demo")

    def __init__(
        self,
        tables: Mapping[str, AnyTable],
        notes: Iterable[str] = (),
        details: Mapping[str, Any] | None = None,
    ) -> None:
        self.tables = ResultTables(tables)
        self.notes = list(notes)
        self.details = dict(details or {})
        self.run: dict[str, Any] = {}

    def __getattr__(self, name: str) -> "pd.DataFrame":
        tables: ResultTables = self.__dict__.get("tables", {})
        if name not in tables:
            raise AttributeError(f"This result has no table {name!r}. Its tables are: {', '.join(tables)}.")
        return tables[name]

    def __dir__(self) -> list[str]:
        others = [name for name in super().__dir__() if not name.startswith("plot_")]
        return [*others, *self.plots, *self.tables]

    def __repr__(self) -> str:
        return summarise(self.tables, self._printed_findings()[:1], self.notes)

    def _repr_html_(self) -> str:
        from omicmr.report.page.notebook import notebook_html

        return notebook_html(self.tables, self._printed_findings(), self.notes, self.plots)

    @property
    def analysis(self) -> str:
        """The command that made it, with its design if it has one: "bma", or "evaluate link"."""
        return command_of(self.run)

    @property
    def plots(self) -> list[str]:
        """The names of the methods that plot this kind of result."""
        members = vars(Result).items()
        return [
            name for name, plot in members if isinstance(plot, PlotMethod) and self.analysis in plot.analyses
        ]

    @property
    def findings(self) -> list[str]:
        """What the analysis found, in plain words."""
        account = account_of(self)
        return [] if account is None else list(account.findings())

    def save(self, folder: FilePath, *, report: bool = True) -> None:
        """Write each table as NAME.tsv, with run.json and, for an analysis, report.html.

        If the report cannot be made, the tables are still written, and then its error is raised.
        """
        page = None
        try:
            if report and (account := account_of(self)) is not None:
                page = _report(account)
        except Exception as error:
            error.add_note(f"The tables are in {folder}, but the report could not be made.")
            raise
        finally:
            write_folder(Path(folder), self.tables, self._record(), page)

    def _record(self) -> dict[str, Any]:
        return {**self.run, "notes": self.notes, "details": self.details}

    def _printed_findings(self) -> list[str]:
        """A result whose tables a user has cut down must still print."""
        try:
            return self.findings
        except (KeyError, AttributeError) as error:
            warnings.warn(f"This result could not be put in words: {error!r}", RuntimeWarning, stacklevel=3)
            return []


def _report(account: Account) -> str:
    from omicmr.report.page.report import render_report

    return render_report(account)


def load(folder: FilePath) -> Result:
    """Bring back a result that `--out` or `Result.save` wrote."""
    tables, record = read_folder(Path(folder))
    result = Result(tables, record.pop("notes"), record.pop("details"))
    result.run = record
    return result
