"""A whole transcriptome, reading included, against the twin on all cores."""

import os
import sys
import tempfile

import numpy as np

import omicmr
from benches.harness import Comparison, as_flags, timed, timed_cli, timed_program
from benches.scan_twin import twin_link, twin_per_gene
from benches.transcriptomes import link_inputs, transcriptome


def on_cores(count, *words):
    """The command on this many cores. With one thread alone, the system's work would still use the other."""
    cores = ",".join(map(str, sorted(os.sched_getaffinity(0))[:count]))
    return timed_program("taskset", "-c", cores, sys.executable, "-m", "omicmr", *words, repeats=2)


def comparisons():
    for genes, ridge_target, sparse_target in ((6, None, None), (2000, 25, 5)):
        folder, size = transcriptome(genes), f"{genes:,} genes, 12,449 people"
        inputs, (twin_fits, twin) = link_inputs(folder), twin_per_gene(folder, twin_link)
        baseline = "NumPy twin of the ridge", twin.times(genes)
        with tempfile.TemporaryDirectory() as out:
            words = ["link", *as_flags(inputs), "--out", out, "--no-report", "--model"]
            for model, target in (("sparse", sparse_target), ("ridge", ridge_target)):
                python = timed(lambda inputs=inputs, model=model: omicmr.link(**inputs, model=model), 2)
                yield Comparison(f"link --model {model}", "python", size, python, *baseline, target)
                cli = timed_cli(*words, model, repeats=2)
                yield Comparison(f"link --model {model}", "cli", size, cli, *baseline, target)
            # The twin takes the LD as exact, and the exposure as it is given.
            published = {"exposures": list(twin_fits), "ld_people": 0, "exposure_sd": 1.0}
            found = omicmr.link(**inputs, model="ridge", **published).estimates.set_index("exposure").beta
            for gene, fit in twin_fits.items():
                np.testing.assert_allclose(found[gene], fit.beta if fit else np.nan, rtol=1e-5)
            if ridge_target and sys.platform == "linux":
                one, two = (on_cores(count, *words, "ridge") for count in (1, 2))
                yield Comparison("link --model ridge, 2 cores", "cli", size, two, "1 core", one, 1.8)
