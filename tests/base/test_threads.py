import subprocess
import sys
import threading

import pyarrow as pa
import pytest

import omicmr
from omicmr.io import delimited


@pytest.fixture
def sumstats(tmp_path):
    rows = "".join(f"rs{i},A,G,0.1,0.2\n" for i in range(100))
    (path := tmp_path / "t.csv").write_text("variant,effect_allele,other_allele,beta,se\n" + rows)
    return path


@pytest.mark.parametrize("threads", [1, 2, 3])
def test_the_reader_and_arrow_use_the_threads_given(sumstats, monkeypatch, threads):
    idle, arrow_threads, seen = threading.active_count(), pa.cpu_count(), set()
    parse = delimited._core.parse_delimited

    def watched(*arguments):
        seen.add((1 + threading.active_count() - idle, pa.cpu_count()))
        return parse(*arguments)

    monkeypatch.setattr(delimited, "usable_cores", lambda: 8)
    monkeypatch.setattr(delimited, "_OVERLAP_BYTES", 0)
    monkeypatch.setattr(delimited._core, "parse_delimited", watched)
    assert len(omicmr.convert(sumstats, threads=threads).sumstats) == 100
    assert (seen, pa.cpu_count()) == ({(threads, threads)}, arrow_threads)


def test_arrow_is_limited_although_a_command_imports_it_late():
    script = """from omicmr.base.threads import limited_threads
with limited_threads(1):
    import pyarrow
    print(pyarrow.cpu_count())
"""
    assert subprocess.check_output([sys.executable, "-c", script]).split() == [b"1"]


def test_the_program_limits_polars(sumstats):
    script = "import sys; from omicmr.cli.main import run\n"
    script += "try: run()\nfinally: print(sys.modules['polars'].thread_pool_size())"
    words = ["convert", sumstats, "--sample-size", "9", "--threads", "1"]
    assert subprocess.check_output([sys.executable, "-c", script, *words]).split()[-1] == b"1"
