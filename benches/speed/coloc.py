"""Colocalisation of one region, against pycoloc and R's coloc."""

import tempfile
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.signal import lfilter

from benches.harness import Comparison, timed
from benches.r_peer import has_r_package, timed_in_r
from omicmr import Ld, Marginals
from omicmr.methods.coloc import coloc

DECAY, PEOPLE = 0.95, 5000
METHODS = ["abf", "cond", "mask"]
# The peers' conditioning and masking list every pair of variants, which rules out larger regions.
MAX_FOR_PAIRS = 500


def region(m):
    """Two traits with two causal variants each, one of them shared."""
    rng, places, powers = np.random.default_rng(m), np.arange(m), DECAY ** np.arange(m)

    def ld_rows(rows):
        return powers[np.abs(rows[:, None] - places)]

    tables = []
    for causal in ([m // 5, m // 2], [4 * m // 5, m // 2]):
        z = [14, 9] @ ld_rows(np.array(causal)) + lfilter(
            [(1 - DECAY**2) ** 0.5], [1, -DECAY], rng.normal(size=m)
        )
        maf = rng.uniform(0.1, 0.5, m)
        variance = 1 / (2 * PEOPLE * maf * (1 - maf))
        tables.append(
            pd.DataFrame(
                {"snp": [f"s{i}" for i in places], "beta": z * variance**0.5, "varbeta": variance, "MAF": maf}
            )
        )
    return tables, ld_rows


def in_python(tables, ld_rows, methods):
    import pycoloc

    datasets = [{**{c: t[c].to_numpy() for c in t}, "N": PEOPLE, "sdY": 1, "type": "quant"} for t in tables]
    for method in methods:
        if method == "abf":
            yield timed(lambda: pycoloc.coloc_abf(*datasets))
            continue
        ld = pd.DataFrame(ld_rows(np.arange(len(tables[0]))), tables[0].snp.tolist(), tables[0].snp.tolist())
        yield timed(
            lambda m=method, ld=ld: pycoloc.coloc_signals(
                *datasets, LD=ld, method=m, mode="allbutone", p12=1e-5
            ),
            1,
        )


def in_r(tables, methods):
    with tempfile.TemporaryDirectory() as folder:
        setup = ["library(coloc)"]
        for name, table in zip("ab", tables, strict=True):
            table.to_csv(path := Path(folder, name), index=False)
            setup.append(f'{name} <- c(as.list(read.csv("{path}")), N = {PEOPLE}, sdY = 1, type = "quant")')
        if len(methods) > 1:
            setup.append(
                f"ld <- toeplitz({DECAY}^(seq_along(a$snp) - 1)); dimnames(ld) <- list(a$snp, a$snp)"
            )
        signals = 'coloc.signals(a, b, LD = ld, method = "{}", mode = "allbutone", p12 = 1e-5)'
        return timed_in_r(
            "\n".join(setup), ["coloc.abf(a, b)" if m == "abf" else signals.format(m) for m in methods], 2
        )


def comparisons():
    for m in (500, 9000):
        (tables, ld_rows), size = region(m), f"{m:,} variants"
        columns = [(t.beta.to_numpy(), t.varbeta.to_numpy() ** 0.5, t.MAF.to_numpy(), PEOPLE) for t in tables]
        ld = Ld(ld_rows(np.arange(m)), 0)
        ours = {
            name: timed(
                lambda name=name, c=columns, ld=ld: coloc(Marginals(*c[0]), Marginals(*c[1]), ld, name), 20
            )
            for name in METHODS
        }
        methods, peers = METHODS if m <= MAX_FOR_PAIRS else ["abf"], {}
        if find_spec("pycoloc"):
            # Its conditioning stops with a TypeError under current NumPy.
            working = [name for name in methods if name != "cond"]
            peers["pycoloc"] = zip(working, in_python(tables, ld_rows, working), strict=True)
        if has_r_package("coloc"):
            peers["R coloc"] = zip(methods, in_r(tables, methods), strict=True)
        for peer, timings in peers.items():
            for name, baseline in timings:
                yield Comparison(f"coloc {name}", "python", size, ours[name], peer, baseline, 2)
        for name in METHODS[len(methods) :]:
            yield Comparison(f"coloc {name}", "python", size, ours[name], "our abf", ours["abf"])
