"""The classical estimators and `mr`, against pytwosamplemr, R's MendelianRandomization and the twins."""

import tempfile
import warnings
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import pandas as pd

import omicmr
from benches.harness import Comparison, timed, timed_cli, timed_program
from benches.r_peer import has_r_package, rscript, timed_in_r
from omicmr.methods.classical.instrument_effects import InstrumentEffects
from omicmr.methods.classical.multivariable import MULTIVARIABLE
from omicmr.methods.classical.univariable import UNIVARIABLE
from omicmr.methods.classical.weak_instruments import CML_PAIRS
from tests.reference import classical as twin

R_PEER = "MendelianRandomization"
# The slow peers make few draws, and their times are scaled to the number that we make.
FEW_DRAWS = 200


def instruments(k, correlation=0.0):
    """A tenth of them are pleiotropic."""
    rng = np.random.default_rng(k)
    truth, (bx_se, by_se) = rng.uniform(0.1, 0.4, k), rng.uniform(0.01, 0.02, (2, k))
    by = 0.3 * truth + by_se * (rng.standard_normal(k) + 8 * (np.arange(k) % 10 == 0))
    ld = correlation ** np.abs(np.subtract.outer(np.arange(k), np.arange(k))) if correlation else None
    return InstrumentEffects(truth + bx_se * rng.standard_normal(k), bx_se, by, by_se, ld)


def each(call, count=50):
    return timed(lambda: [call() for _ in range(count)]).per(count)


def closed_forms(k, peer):
    for correlation in (0.0, 0.3):
        effects = instruments(k, correlation)
        size = f"{k} variants" + ", LD" * bool(correlation)
        for name in ("ivw", "egger"):
            ours = each(lambda name=name, effects=effects: UNIVARIABLE[name](effects), 20)
            if peer:
                data, method = (
                    peer.mr_input(*effects[:4], correlation=effects.ld),
                    getattr(peer, f"mr_{name}"),
                )
                baseline = each(lambda method=method, data=data: method(data), 5)
                yield Comparison(name, "python", size, ours, "pytwosamplemr", baseline, 2)
    ours = each(lambda: UNIVARIABLE["lda_egger"](effects), 20)
    baseline = each(lambda: twin.lda_egger(effects.bx, *effects[2:5]), 20)
    yield Comparison("lda_egger", "python", size, ours, "NumPy twin", baseline, 2)


def monte_carlo(k, peer):
    effects, size = instruments(k), f"{k} variants"
    for name, theirs in (("median", "mr_median"), ("mode", "mr_mbe")):
        draws = UNIVARIABLE[name](effects).draws
        ours, drawn = timed(lambda name=name: UNIVARIABLE[name](effects)), f"{size}, {draws:,} draws"
        few = draws if name == "median" else FEW_DRAWS
        baseline = timed(lambda name=name, few=few: getattr(twin, name)(*effects[:4], few))
        yield Comparison(name, "python", drawn, ours, "NumPy twin", baseline.times(draws / few), 2)
        if peer:
            data, method = peer.mr_input(*effects[:4]), getattr(peer, theirs)
            baseline = timed(lambda method=method, data=data: method(data, iterations=FEW_DRAWS))
            yield Comparison(
                name, "python", drawn, ours, "pytwosamplemr", baseline.times(draws / FEW_DRAWS), 2
            )
    ours, baseline = (
        each(lambda: UNIVARIABLE["presso"](effects), 5),
        timed(lambda: twin.presso(*effects[:4]), 5),
    )
    yield Comparison("presso", "python", f"{size}, 10,000 draws", ours, "NumPy twin", baseline, 10)


def robust_profile_score(k):
    one, rng = instruments(k), np.random.default_rng(0)
    three = one._replace(
        bx=np.column_stack([one.bx, rng.normal(0, 0.2, (k, 2))]), bx_se=np.tile(one.bx_se, (3, 1)).T
    )
    for name, effects in (("raps", one), ("mv_raps", three)):
        method = (UNIVARIABLE | MULTIVARIABLE)[name]
        data = np.column_stack([effects.bx, effects.by]), np.column_stack([effects.bx_se, effects.by_se])
        data += (np.eye(data[0].shape[1]),)
        baseline = each(lambda data=data: twin.raps(*data), 5)
        ours = each(lambda method=method, effects=effects: method(effects))
        yield Comparison(name, "python", f"{k} variants", ours, "NumPy twin", baseline, 10)


def penalised(d):
    from sklearn.linear_model import ElasticNetCV, LassoCV, LassoLarsCV

    rng = np.random.default_rng(d)
    x = rng.normal(size=(150, 6)) @ rng.normal(size=(6, d)) / 2.5 + 0.2 * rng.normal(size=(150, d))
    y, common = 0.3 * x[:, :4].sum(1) + rng.normal(size=150), {"cv": 10, "fit_intercept": False}
    peers = {
        "lars": LassoLarsCV(**common),
        "lasso": LassoCV(alphas=61, **common),
        "elastic_net": ElasticNetCV(alphas=61, **common),
    }
    for name, peer in peers.items():
        ours = timed(lambda name=name: MULTIVARIABLE[name](InstrumentEffects(x, x * np.nan, y, np.ones(150))))
        with warnings.catch_warnings(action="ignore"):
            baseline = timed(lambda peer=peer: peer.fit(x, y), 2)
        yield Comparison(name, "python", f"150 by {d}", ours, type(peer).__name__, baseline, 2)


def against_r(k, folder):
    effects, path = instruments(k), folder / "wide.tsv"
    columns = dict(zip(["beta_x", "se_x", "beta_y", "se_y"], effects[:4], strict=True))
    others = np.random.default_rng(0).normal(size=(k, 2))
    table = pd.DataFrame(
        {"variant": [f"rs{i}" for i in range(k)], **columns, "u": others[:, 0], "v": others[:, 1]}
    )
    table.to_csv(path, sep="\t", index=False)
    read = (
        f'library({R_PEER}); t <- read.delim("{path}"); one <- mr_input(t$beta_x, t$se_x, t$beta_y, t$se_y)'
    )
    several = (
        "several <- mr_mvinput(cbind(t$beta_x, t$u, t$v), cbind(t$se_x, t$se_x, t$se_x), t$beta_y, t$se_y)"
    )
    calls = {
        "ivw": "mr_ivw(one)",
        "egger": "mr_egger(one)",
        "mv_ivw": "mr_mvivw(several)",
        "mv_egger": "mr_mvegger(several)",
        "divw": "mr_divw(one)",
    }
    joint = effects._replace(bx=np.column_stack([effects.bx, others]), bx_se=np.tile(effects.bx_se, (3, 1)).T)

    def fitted(name, count=50):
        method, data = (UNIVARIABLE[name], effects) if name in UNIVARIABLE else (MULTIVARIABLE[name], joint)
        return each(lambda: method(data), count)

    for name, baseline in zip(calls, timed_in_r(f"{read}; {several}", calls.values(), 30), strict=True):
        yield Comparison(
            name, "python", f"{k} variants", fitted(name), R_PEER, baseline, 10 if name == "divw" else 2
        )
    # One fit by BIC, which R repeats for each redraw.
    calls = {"cml": "mr_cML(one, MA=FALSE, DP=FALSE, n=5e4)", "mv_cml": "mr_mvcML(several, n=5e4, DP=FALSE)"}
    for name, baseline in zip(calls, timed_in_r(f"{read}; {several}", calls.values(), 1), strict=True):
        size = f"{k} variants, {2 * CML_PAIRS} redraws"
        yield Comparison(name, "python", size, fitted(name, 1), R_PEER, baseline.times(2 * CML_PAIRS), 10)
    ours = timed_cli("mr", path, "--outcome", "y", "--methods", "ivw,egger,median")
    baseline = timed_program(
        rscript(), "-e", f"{read}; mr_ivw(one); mr_egger(one); mr_median(one)", repeats=1
    )
    yield Comparison("mr: ivw, egger, median", "cli", f"{k} variants", ours, R_PEER, baseline, 2)


def panel(exposures, k, folder):
    """Each exposure has k instruments of its own among 1,000 variants."""
    rng, effects = np.random.default_rng(0), instruments(1000)
    columns = {"variant": [f"rs{i}" for i in range(1000)], "beta_y": effects.by, "se_y": effects.by_se}
    for exposure in range(exposures):
        columns[f"beta_{exposure}"] = effects.bx * (rng.permutation(1000) < k) + rng.normal(0, 0.005, 1000)
        columns[f"se_{exposure}"] = effects.bx_se
    table, size = pd.DataFrame(columns), f"{exposures} exposures of {k} variants"
    table.to_csv(folder / "panel.tsv", sep="\t", index=False)
    own = instruments(k)[:4]
    seconds = timed(lambda: (twin.median(*own, 5000), twin.presso(*own))).seconds
    baseline = timed(lambda: twin.mode(*own, FEW_DRAWS)).times(14_000 / FEW_DRAWS)
    baseline = baseline.times(exposures * (1 + seconds / baseline.seconds))
    yield Comparison(
        "mr", "python", size, timed(lambda: omicmr.mr(table, outcome="y"), 1), "NumPy twins", baseline, 2
    )
    ours = timed_cli(
        "mr", folder / "panel.tsv", "--outcome", "y", "--no-report", "--out", folder / "out", repeats=1
    )
    yield Comparison("mr", "cli", size, ours, "NumPy twins", baseline, 2)


def comparisons():
    peer = __import__("pytwosamplemr") if find_spec("pytwosamplemr") else None
    for k in (50, 500):
        yield from closed_forms(k, peer)
        yield from monte_carlo(k, peer)
    yield from robust_profile_score(50)
    for d in (12, 92):
        yield from penalised(d)
    with tempfile.TemporaryDirectory() as folder:
        yield from panel(100, 40, Path(folder))
        if has_r_package(R_PEER):
            yield from against_r(50, Path(folder))
