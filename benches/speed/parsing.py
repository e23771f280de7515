"""What reading costs apart from its rows' conversion: the parser against the libraries', a file, a bad line."""

import gzip
import os
import subprocess
import sys
import tempfile
from collections import deque
from contextlib import suppress
from functools import partial
from pathlib import Path

from benches.harness import Comparison, Timing, timed, timed_program
from benches.speed.reading import MEDIUM, write_study

FILES, ROWS_A_FILE = 300, 50
FIELDS = 31_000_000
_TEXT = ("chromosome", "effect_allele", "other_allele", "rsid")


def parse_with_omicmr(path, columns):
    from omicmr.io.delimited import TextTable

    deque(TextTable(path).batches({name: "text" if name in _TEXT else "number" for name in columns}), 0)


def parse_with_polars(path, columns):
    """It does not refuse a short row, so it does less than the others."""
    import polars as pl

    from omicmr.io.column_types import MISSING

    schema = {name: pl.String if name in _TEXT else pl.Float64 for name in columns}
    pl.read_csv(path, separator="\t", schema=schema, null_values=MISSING)


def parse_with_pyarrow(path, columns):
    import polars as pl
    from pyarrow import csv

    from omicmr.io.column_types import MISSING

    types = {name: "string" if name in _TEXT else "float64" for name in columns}
    convert = csv.ConvertOptions(column_types=types, null_values=MISSING, strings_can_be_null=True)
    pl.from_arrow(
        csv.read_csv(path, csv.ReadOptions(use_threads=False), csv.ParseOptions(delimiter="\t"), convert),
        rechunk=False,
    )


def on_one_thread(parser, path):
    """polars fixes its threads as it is imported, so each parser has a process of its own."""
    words = [sys.executable, "-m", __spec__.name, parser.__name__, path]
    return Timing(float(subprocess.check_output(words, env=os.environ | {"POLARS_MAX_THREADS": "1"})))


def read(source):
    from omicmr.io.sumstats import stream_sumstats

    deque(stream_sumstats(source), 0)


def comparisons():
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        write_study(packed := folder / "study.tsv.gz", MEDIUM, 1)
        (plain := folder / "study.tsv").write_bytes(gzip.decompress(packed.read_bytes()))
        ours = on_one_thread(parse_with_omicmr, plain)
        for library, parser in (("polars", parse_with_polars), ("pyarrow", parse_with_pyarrow)):
            theirs = on_one_thread(parser, plain)
            yield Comparison("parse text, 1 thread", "kernel", f"{MEDIUM:,} rows", ours, library, theirs)

        (folder / "many").mkdir()
        for number in range(FILES):
            write_study(folder / f"many/trait{number}.tsv.gz", ROWS_A_FILE, number)
        each = timed(partial(read, folder / "many")).per(FILES)
        yield Comparison(
            "read a small file", "python", f"{ROWS_A_FILE} gzip rows", each, "3 ms", Timing(0.003), 1
        )

        (wide := folder / "wide.gz").write_bytes(gzip.compress(b"1\t" * FIELDS, 1))
        refusing = timed_program(sys.executable, "-m", __spec__.name, "refuse", wide)
        yield Comparison("refuse one line", "cli", f"{FIELDS:,} fields", refusing, "2 s", Timing(2), 1)


def _main(task, path):
    import omicmr
    from omicmr.base.threads import limited_threads

    if task == "refuse":
        with suppress(omicmr.InputError):
            omicmr.convert(path)
            sys.exit("The line was not refused.")
        return
    with path.open() as file, limited_threads(1):
        print(timed(partial(globals()[task], path, file.readline().split())).seconds)


if __name__ == "__main__":
    _main(sys.argv[1], Path(sys.argv[2]))
