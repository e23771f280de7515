"""Kills and interrupts a scan at random moments. `python -m benches.studies.scan_faults [TRIALS]`"""

import random
import re
import signal
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from benches.harness import as_flags
from benches.transcriptomes import link_inputs, transcriptome
from omicmr.io.run_folder import CHECKPOINTS


def start(out):
    words = [
        sys.executable,
        "-m",
        "omicmr",
        "link",
        *as_flags(link_inputs(transcriptome(200))),
        "--model",
        "ridge",
    ]
    return subprocess.Popen(
        [*words, "--out", out], stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True
    )


def tables(folder):
    return {path.name: path.read_bytes() for path in folder.glob("*.tsv")}


def main(trials):
    moments = random.Random(0)
    with tempfile.TemporaryDirectory() as scratch:
        began, whole = time.perf_counter(), Path(scratch, "whole")
        start(whole).communicate()
        seconds, expected, waits, resumed = time.perf_counter() - began, tables(whole), [], []
        assert expected
        for trial in range(trials):
            out, sent = Path(scratch, str(trial)), (signal.SIGKILL, signal.SIGINT)[trial % 2]
            run = start(out)
            time.sleep(moments.uniform(0.05, 1) * seconds)
            began = time.perf_counter()
            run.send_signal(sent)
            assert "Traceback" not in run.communicate()[1]
            waits += [time.perf_counter() - began] * (sent == signal.SIGINT)
            assert all(content == expected[name] for name, content in tables(out).items())
            finished = len(list((out / CHECKPOINTS).glob("*/*-[0-9]*.zip")))
            reported = re.search(r"Resuming: (\d+)", start(out).communicate()[1])
            assert (int(reported[1]) if reported else 0) == finished
            assert tables(out) == expected
            resumed.append(finished)
    print(f"{trials} reruns gave the same bytes, and reused every finished unit: {resumed}")
    print(f"Ctrl-C was answered within {max(waits):.2f} s")


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else 20)
