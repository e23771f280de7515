"""What the command line costs on small inputs, where starting is most of the time."""

import sys
import tempfile
from pathlib import Path

from benches.harness import Comparison, as_flags, timed_cli, timed_program
from tests.calls import Inputs

SMALL = (
    "bma",
    "mr",
    "link",
    "cis",
    "coloc",
    "finemap",
    "cojo",
    "clump",
    "harmonise",
    "assoc",
    "convert",
    "calibrate",
)
POSITIONAL = ("wide", "file")


def comparisons():
    bare = timed_program(sys.executable, "-c", "pass", repeats=20)
    yield Comparison("--help", "cli", "", timed_cli("--help", repeats=20), "bare Python start", bare, 0.2)
    imports = timed_program(sys.executable, "-c", "import numpy, polars", repeats=10)
    with tempfile.TemporaryDirectory() as scratch:
        calls = Inputs.simulate(Path(scratch)).saved_in(Path(scratch)).calls()
        for name in SMALL:
            flags = {flag: value for flag, value in calls[name][1].items() if flag != "methods"}
            words = [*(flags.pop(flag) for flag in POSITIONAL if flag in flags), *as_flags(flags)]
            ours = timed_cli(name, *words, repeats=5)
            yield Comparison(name, "cli", "small", ours, "importing NumPy and polars", imports, 0.5)
