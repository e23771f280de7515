"""What a report costs, up to a grid of three million pairs: python -m benches.studies.report_cost

The results are made up, and their long tables are read from parquet files, as those of a streamed scan are.
Each size is measured in a new process, with the import of matplotlib.
"""

import multiprocessing
import resource
import sys
import tempfile
import time
from pathlib import Path

import polars as pl

import omicmr
from omicmr.report.findings import findings_of
from omicmr.report.page.report import render_report
from tests.report.examples import run_of
from tests.report.screens import screen

SIZES = (15, 1), (20_000, 1), (3_000, 1_000)
MAX_MB = 10


def write(folder, genes, outcomes):
    result = screen(genes, outcomes)
    for name in result.tables:
        result.tables.lazy(name).sink_parquet(folder / f"{name}.parquet")
    return list(result.tables), result.run


def measure(folder, names, record):
    result = omicmr.Result({name: pl.scan_parquet(folder / f"{name}.parquet") for name in names})
    result.run, start = record, time.process_time()
    page = render_report(findings_of(run_of(result)))
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e3
    return time.process_time() - start, len(page.encode()) / 1e6, page.count("<svg"), peak


def main():
    sizes = []
    with (
        tempfile.TemporaryDirectory() as scratch,
        multiprocessing.get_context("spawn").Pool(1, maxtasksperchild=1) as pool,
    ):
        for genes, outcomes in SIZES:
            written = pool.apply(write, (Path(scratch), genes, outcomes))
            seconds, size, plots, peak = pool.apply(measure, (Path(scratch), *written))
            print(
                f"{genes:,} exposures by {outcomes:,}: {seconds:.1f} CPU seconds, {plots} plots, "
                f"a page of {size:.1f} MB, and {peak:,.0f} MB of memory"
            )
            sizes.append(size)
    sys.exit(max(sizes) > MAX_MB)


if __name__ == "__main__":
    main()
