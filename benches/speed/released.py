"""Against release 0.1.0: `cis` from stores, on a grid and on one outcome.

OMICMR_RELEASED is the command of a Python that has that release. OMICMR_GRID_PROTEINS sets the size of the grid,
whose stores take 20 MB a protein, and OMICMR_GENES that of the other scans. Every time is that of one call, without
the interpreter's start and imports: by the clock for the grid, and in CPU time for one outcome.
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
from benches.transcriptomes import CACHE, cis_inputs, transcriptome
from omicmr.commands.designs.transcriptome import SUMSTATS

PROTEINS, OUTCOMES = int(os.environ.get("OMICMR_GRID_PROTEINS", 12)), 1000
# The release is given a smaller grid of the same design, with its outcomes in one file.
RELEASED_PROTEINS, RELEASED_OUTCOMES = 12, 100
GENES = int(os.environ.get("OMICMR_GENES", 200))

_TIMED_CALL = """
import json, sys, time
import pandas
import omicmr
cis, clock = omicmr.cis, getattr(time, sys.argv[2])
start = clock()
cis(**json.loads(sys.argv[1]))
print(clock() - start, int(open("/proc/self/status").read().split("VmHWM:")[1].split()[0]) / 1024)
"""


def timed_cis(python, arguments, clock="perf_counter", repeats=2):
    call = [*python, "-c", _TIMED_CALL, json.dumps(arguments, default=str), clock]
    runs = [Timing(*map(float, subprocess.check_output(call, text=True).split())) for _ in range(repeats)]
    return min(runs, key=lambda run: run.seconds)


def grid_rows(released, scratch):
    inputs, folder = grid_inputs(PROTEINS, OUTCOMES), proteome(RELEASED_PROTEINS)
    pl.concat(map(Phenome(folder).outcome, range(RELEASED_OUTCOMES))).write_parquet(scratch / "part.parquet")
    part = inputs | {"exposure_stats": folder / SUMSTATS, "outcome_stats": scratch / "part.parquet"}
    part |= {"reference": folder / "reference", "genes": folder / "genes.tsv"}
    size = f"a pair of {PROTEINS} x {OUTCOMES:,}, 3,000 variants"
    for methods, target in ((["sparse", "abf"], 10), (["ivw", "abf"], 50)):
        feature, chosen = f"cis --methods {','.join(methods)}", {"methods": methods}
        ours = timed_cis([sys.executable], inputs | chosen, repeats=1)
        theirs = timed_cis(released, part | chosen).per(RELEASED_PROTEINS * RELEASED_OUTCOMES)
        yield Comparison(feature, "python", size, ours.per(PROTEINS * OUTCOMES), "0.1.0", theirs, target)
        tenth = timed_cis([sys.executable], grid_inputs(PROTEINS, OUTCOMES // 10) | chosen, repeats=1)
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
    theirs = timed_cis(released, files, "process_time")
    for feature, chosen, target in (("cis", {}, 2), ("cis --methods smr", {"methods": "smr"}, 5)):
        ours = timed_cis([sys.executable], files | stores | chosen, "process_time")
        yield Comparison(feature, "python", f"{GENES} genes, 1 outcome", ours, "0.1.0's cis", theirs, target)


def comparisons():
    if released := shlex.split(os.environ.get("OMICMR_RELEASED", "")):
        with tempfile.TemporaryDirectory() as scratch:
            yield from grid_rows(released, Path(scratch))
        yield from one_outcome_rows(released)
