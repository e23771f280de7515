"""What is said of each analysis: its findings, its plots and its methods, in plain text."""

from importlib import import_module
from typing import TYPE_CHECKING

from omicmr.report.findings.findings import Account

if TYPE_CHECKING:
    from omicmr.result import Result

# The other commands only make data, and have no report.
_ACCOUNTS = {
    "bma": "bma.ModelAveraging",
    "mr": "classical.Classical",
    "link": "scans.CohortScan",
    "cis": "scans.SummaryScan",
    "calibrate": "scans.Calibration",
    "coloc": "loci.Colocalisation",
    "finemap": "loci.FineMapping",
    "cojo": "instruments.JointSelection",
    "clump": "instruments.Clumping",
    "harmonise": "instruments.Harmonisation",
    "evaluate bma": "simulations.BmaStudy",
    "evaluate link": "simulations.LinkStudy",
    "demo": "simulations.Demonstration",
}


def account_of(result: "Result") -> Account | None:
    if result.analysis not in _ACCOUNTS:
        return None
    module, name = _ACCOUNTS[result.analysis].split(".")
    account: Account = getattr(import_module(f"{__name__}.{module}"), name)(result)
    return account
