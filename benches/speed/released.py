"""Against release 0.1.0: `cis` from stores on a grid and on one outcome, and `link` with the joint model.

OMICMR_RELEASED is the command of a Python that has that release. OMICMR_GRID_PROTEINS sets the size of the grid,
whose stores take 20 MB a protein, and OMICMR_GENES that of the other scans.
Every time is the CPU time of one call, without the interpreter's start.
"""

import json
import os
import shlex
import subprocess
import sys
import tempfile
from pathlib import Path

import polars as pl

import omicmr
from benches.harness import Comparison, Timing
from benches.phenome import Phenome, grid_inputs, proteome
from benches.transcriptomes import CACHE, cis_inputs, link_inputs, transcriptome
from omicmr.commands.designs.transcriptome import SUMSTATS

PROTEINS, OUTCOMES = int(os.environ.get("OMICMR_GRID_PROTEINS", 12)), 1000
# The release is given this many of the outcomes, as one file.
RELEASED_OUTCOMES = 50
GENES = int(os.environ.get("OMICMR_GENES", 200))

_TIMED_CALL = """
import json, sys, time
import pandas
import omicmr
command = getattr(omicmr, sys.argv[2])
start = time.process_time()
command(**json.loads(sys.argv[1]))
print(time.process_time() - start, int(open("/proc/self/status").read().split("VmHWM:")[1].split()[0]) / 1024)
"""


def cpu_time(python, arguments, command="cis"):
    call = [*python, "-c", _TIMED_CALL, json.dumps(arguments, default=str), command]
    return Timing(*map(float, subprocess.check_output(call, text=True).split()))


def grid_rows(released, scratch):
    inputs, folder = grid_inputs(PROTEINS, OUTCOMES), proteome(PROTEINS)
    pl.concat(map(Phenome(folder).outcome, range(RELEASED_OUTCOMES))).write_parquet(scratch / "part.parquet")
    part = inputs | {"exposure_stats": folder / SUMSTATS, "outcome_stats": scratch / "part.parquet"}
    size = f"a pair of {PROTEINS} x {OUTCOMES:,}, 3,000 variants"
    for methods, target in ((["sparse", "abf"], 10), (["ivw", "abf"], 50)):
        feature, chosen = f"cis --methods {','.join(methods)}", {"methods": methods}
        ours = cpu_time([sys.executable], inputs | chosen)
        theirs = cpu_time(released, part | chosen).per(PROTEINS * RELEASED_OUTCOMES)
        yield Comparison(feature, "python", size, ours.per(PROTEINS * OUTCOMES), "0.1.0", theirs, target)
        tenth = cpu_time([sys.executable], grid_inputs(PROTEINS, OUTCOMES // 10) | chosen)
        name = f"10 runs of {OUTCOMES // 10} outcomes, {tenth.peak_mb:,.0f} MB"
        yield Comparison(
            feature, "python", f"{PROTEINS} x {OUTCOMES:,}", ours, name, tenth.times(10), 10 / 11
        )


def one_outcome_rows(released):
    """The release was level with SMR and its HEIDI test, and stands in for it."""
    files = cis_inputs(transcriptome(GENES))
    stores = {name: CACHE / f"store{GENES}-{name}" for name in ("exposure_stats", "outcome_stats")}
    for name, store in stores.items():
        if not store.exists():
            omicmr.index(files[name], out=store)
    theirs = cpu_time(released, files)
    for feature, chosen, target in (("cis", {}, 2), ("cis --methods smr", {"methods": "smr"}, 5)):
        ours = cpu_time([sys.executable], files | stores | chosen)
        yield Comparison(feature, "python", f"{GENES} genes, 1 outcome", ours, "0.1.0's cis", theirs, target)


def link_row(released):
    inputs = link_inputs(transcriptome(GENES))
    ours, theirs = (cpu_time(python, inputs, "link") for python in ([sys.executable], released))
    return Comparison("link", "python", f"{GENES:,} genes, 12,449 people", ours, "0.1.0", theirs, 0.5)


def comparisons():
    if released := shlex.split(os.environ.get("OMICMR_RELEASED", "")):
        with tempfile.TemporaryDirectory() as scratch:
            yield from grid_rows(released, Path(scratch))
        yield from one_outcome_rows(released)
        yield link_row(released)
