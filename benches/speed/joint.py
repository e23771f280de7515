"""`link` with the joint model on a transcriptome, against itself without, and against release 0.1.0.

OMICMR_LINK_GENES sets the size, which is 13,778 for a whole transcriptome. OMICMR_RELEASED is the command of a
Python that has that release.
"""

import os
import shlex
import tempfile
from pathlib import Path

from benches.harness import Comparison, as_flags, timed_cli, timed_program
from benches.transcriptomes import link_inputs, transcriptome

GENES = int(os.environ.get("OMICMR_LINK_GENES", 2000))


def comparisons():
    words, size = ["link", *as_flags(link_inputs(transcriptome(GENES)))], f"{GENES:,} genes, 12,449 people"
    with tempfile.TemporaryDirectory() as scratch:
        ours = timed_cli(*words, "--out", Path(scratch, "joint"), repeats=1)
        without = timed_cli(*words, "--no-joint", "--out", Path(scratch, "without"), repeats=1)
        yield Comparison("link", "cli", size, ours, "link --no-joint", without)
        if released := shlex.split(os.environ.get("OMICMR_RELEASED", "")):
            old = timed_program(*released, "-m", "omicmr", *words, "--out", Path(scratch, "old"), repeats=1)
            yield Comparison("link", "cli", size, ours, "0.1.0, which has no joint model", old, 0.5)
