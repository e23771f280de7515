import json

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from omicmr.methods.classical import sensitivity
from omicmr.methods.classical.instrument_effects import InstrumentEffects
from omicmr.methods.classical.monte_carlo import Sampler
from omicmr.methods.classical.univariable import UNIVARIABLE
from tests.reference import classical as twin

INDEPENDENT = ["ldl_chd", "bmi_chd", "calcium_glucose.ld_ignored"]
CORRELATED = ["calcium_glucose.correlated", "mixed_signs"]


def oracle(shared, case):
    folder, name = shared / "oracles/univariable", case.split(".")[0]
    table = pd.read_csv(folder / f"{name}.tsv", sep="\t")
    ld = pd.read_csv(folder / f"{name}.ld.tsv", sep="\t").to_numpy() if case in CORRELATED else None
    effects = InstrumentEffects(*table[["bx", "bx_se", "by", "by_se"]].to_numpy().T, ld)
    return effects, json.loads((folder / f"{case}.expected.json").read_text()), table


def simulated(k=20, seed=0, correlation=0.0):
    rng = np.random.default_rng(seed)
    ld = correlation ** np.abs(np.subtract.outer(np.arange(k), np.arange(k)))
    truth, (bx_se, by_se) = rng.uniform(0.1, 0.4, k), rng.uniform(0.01, 0.02, (2, k))
    x, y = rng.standard_normal((2, k)) @ np.linalg.cholesky(ld).T
    return InstrumentEffects(
        truth + bx_se * x, bx_se, 0.3 * truth + by_se * y, by_se, ld if correlation else None
    )


def assert_fields(estimate, expected, fields):
    for field in fields.split():
        assert getattr(estimate, field.lower()) == pytest.approx(expected[field], rel=1e-9, abs=0), field


@pytest.mark.parametrize("case", INDEPENDENT + CORRELATED)
def test_ivw_and_egger_match_mendelianrandomization(shared, case):
    effects, expected, _ = oracle(shared, case)
    expected = expected["MendelianRandomization"]
    assert_fields(UNIVARIABLE["ivw"](effects), expected["ivw_random"], "beta se p Q")
    assert_fields(UNIVARIABLE["egger"](effects), expected["egger"], "beta se intercept intercept_se Q")
    assert sensitivity.mean_f(effects) == pytest.approx(expected["ivw_random"]["F"], rel=1e-9)
    if effects.ld is None:
        assert sensitivity.egger_i2(effects) == pytest.approx(expected["egger"]["I2_GX"], rel=1e-9)


@pytest.mark.parametrize("case", INDEPENDENT)
def test_wald_egger_and_leave_one_out_match_twosamplemr(shared, case):
    effects, expected, _ = oracle(shared, case)
    expected = expected["TwoSampleMR"]
    assert_fields(UNIVARIABLE["egger"](effects), expected["egger"], "p intercept_p Q_df")
    strongest = np.abs(effects.bx / effects.bx_se).argmax()
    assert_fields(
        UNIVARIABLE["wald"](effects), {f: v[strongest] for f, v in expected["wald"].items()}, "beta se p"
    )
    wanted = [expected["leave_one_out_ivw"][field] for field in ("beta", "se", "p")]
    assert_allclose(sensitivity.leave_one_out(effects), wanted, rtol=1e-9)


def test_steiger_matches_twosamplemr(shared):
    effects, expected, table = oracle(shared, "bmi_chd")
    ours = sensitivity.steiger(effects._replace(nx=table.nx.to_numpy(), ny=table.ny.to_numpy()))
    assert_fields(ours, expected["TwoSampleMR"]["steiger"], "r2_exposure r2_outcome p")


@pytest.mark.parametrize("case", CORRELATED)
def test_lda_egger_matches_its_authors_and_the_twin(shared, case):
    effects, expected, _ = oracle(shared, case)
    ours = UNIVARIABLE["lda_egger"](effects)
    assert_fields(ours, expected["lda_mr_egger"]["joint"], "beta se p intercept intercept_se intercept_p")
    assert_allclose([ours.beta, ours.se], twin.lda_egger(effects.bx, *effects[2:5]), rtol=1e-9)


@pytest.mark.parametrize("case", INDEPENDENT)
def test_median_and_mode_match_mendelianrandomization(shared, case):
    effects, expected, _ = oracle(shared, case)
    median, mode = (
        expected["MendelianRandomization"][key] for key in ("median_weighted", "mode_weighted_delta")
    )
    ours = UNIVARIABLE["median"](effects)
    assert (ours.beta, ours.se) == (
        pytest.approx(median["beta"], rel=1e-9),
        pytest.approx(median["se_mc"], rel=0.05),
    )
    assert_allclose([ours.beta, ours.se], twin.median(*effects[:4]), rtol=0.04)
    # R stops at a grid of 512 points. The twin gives R's answers on that grid, and ours on a fine one.
    ours = UNIVARIABLE["mode"](effects)
    beta, se = twin.mode(*effects[:4], draws=2000)
    assert (beta, se) == (pytest.approx(mode["beta"], rel=1e-9), pytest.approx(mode["se_mc"], rel=0.1))
    beta, se = twin.mode(*effects[:4], draws=2000, within=ours.beta + ours.se * np.array([-15, 15]))
    assert (ours.beta, ours.se) == (pytest.approx(beta, abs=0.03 * ours.se), pytest.approx(se, rel=0.1))
    if case == "ldl_chd":
        assert ours.beta == pytest.approx(2.823, abs=1e-3)
    else:
        assert ours.se == pytest.approx(mode["se_mc"], rel=0.1)


def test_the_mode_is_the_highest_of_several_peaks():
    for seed in range(100):
        effects = simulated(4 + seed % 25, seed)
        effects = effects._replace(
            by=effects.by + np.random.default_rng(seed).uniform(-0.1, 0.1, len(effects.by))
        )
        ours = Sampler("mode", effects, 1, 1).first(0)[0]
        assert ours == pytest.approx(twin.mode(*effects[:4], draws=1, points=5000)[0], abs=5e-4)


def test_presso_matches_its_authors_and_the_twin(shared):
    table = pd.read_csv(shared / "oracles/presso/summary_stats.tsv", sep="\t")
    expected = json.loads((shared / "oracles/presso/summary_stats.expected.json").read_text())
    effects = InstrumentEffects(*table[["E1_effect", "E1_se", "Y_effect", "Y_se"]].to_numpy().T)
    ours = UNIVARIABLE["presso"](effects)
    tests = ours.details
    assert_fields(ours, expected["outlier_corrected"], "beta se p")
    assert table.variant[tests.outliers].tolist() == expected["outliers"]
    wanted = [
        *map(expected["raw"].get, ["beta", "se", "p"]),
        expected["global"]["rss"],
        expected["distortion"]["percent"],
    ]
    assert_allclose(
        [tests.raw_beta, tests.raw_se, tests.raw_p, tests.rss, tests.distortion_percent], wanted, rtol=1e-9
    )
    assert tests.global_p < 2e-4
    assert tests.distortion_p == pytest.approx(expected["distortion"]["p_mc"], abs=0.004)
    assert_allclose(tests.outlier_p, twin.presso(*effects[:4], draws=100_000)[1], rtol=0.1, atol=0.015)


def test_presso_global_p_matches_the_twin():
    effects = simulated(seed=3)
    assert UNIVARIABLE["presso"](effects).details.global_p == pytest.approx(
        twin.presso(*effects[:4])[0], abs=0.025
    )


def test_presso_and_the_median_allow_for_ld():
    samples = [simulated(8, seed, 0.8) for seed in range(200)]
    p = np.array([UNIVARIABLE["presso"](effects).details.global_p for effects in samples])
    assert 0.4 < p.mean() < 0.6
    medians = [UNIVARIABLE["median"](effects) for effects in samples]
    assert np.std([(median.beta - 0.3) / median.se for median in medians]) == pytest.approx(1, abs=0.15)


@pytest.mark.parametrize("name", ["median", "mode"])
def test_the_reported_monte_carlo_error_is_the_spread_over_seeds(name):
    fits = [UNIVARIABLE[name](simulated(8), seed) for seed in range(40)]
    assert all(fit.se_mc_error <= 0.01 * fit.se for fit in fits)
    assert np.std([fit.se for fit in fits]) == pytest.approx(
        np.mean([fit.se_mc_error for fit in fits]), rel=0.35
    )


@pytest.mark.parametrize("correlation", [0.0, 0.4])
@pytest.mark.parametrize("name", UNIVARIABLE)
def test_alleles_order_and_threads_change_nothing(name, correlation):
    effects, rng = simulated(correlation=correlation), np.random.default_rng(1)
    effects.by[0] += 0.2
    signs, (bx, bx_se, by, by_se, ld) = rng.choice([-1.0, 1.0], 20), effects[:5]
    turned = InstrumentEffects(
        bx * signs, bx_se, by * signs, by_se, ld if ld is None else ld * np.outer(signs, signs)
    )
    one, other = UNIVARIABLE[name](effects), UNIVARIABLE[name](turned.take(rng.permutation(20)), threads=3)
    assert_allclose([other.beta, other.se, other.p], [one.beta, one.se, one.p], rtol=1e-9, equal_nan=False)
    if name == "presso":
        assert (one.details.global_p, one.details.distortion_p) == (
            other.details.global_p,
            other.details.distortion_p,
        )


@pytest.mark.parametrize("correlation", [0.0, 0.4])
@pytest.mark.parametrize("name", UNIVARIABLE)
def test_a_stack_gives_each_outcome_its_own_estimate(name, correlation):
    effects = simulated(6, correlation=correlation)._replace(ld_people=200)
    others = [simulated(6, seed) for seed in (1, 2)]
    stack = effects._replace(by=np.array([e.by for e in others]), by_se=np.array([e.by_se for e in others]))
    together = UNIVARIABLE[name](stack, [5, 6])
    for place, seed in enumerate([5, 6]):
        ours, alone = together.at(place).columns(), UNIVARIABLE[name](stack.outcome(place), seed).columns()
        assert ours.pop("status") == alone.pop("status") == "ok"
        assert_allclose(list(ours.values()), list(alone.values()), rtol=1e-10)


def test_one_outcome_that_cannot_be_fitted_leaves_the_others():
    effects = simulated()
    stack = effects._replace(by=np.array([effects.by, effects.bx]), by_se=np.array([effects.by_se] * 2))
    assert UNIVARIABLE["lda_egger"](stack).status.tolist() == ["ok", "no_residual_variance"]


def test_weights_from_a_small_reference_keep_ivw_at_its_level():
    rng, k, people = np.random.default_rng(0), 25, 60
    root = np.linalg.cholesky(0.5 ** np.abs(np.subtract.outer(np.arange(k), np.arange(k))))
    spreads = {0: [], people: []}
    for _ in range(150):
        ld = np.corrcoef(root @ rng.standard_normal((k, people)))
        by = rng.standard_normal((20, k)) @ root.T
        effects = InstrumentEffects(root @ rng.normal(0, 8, k), np.ones(k), by, np.ones_like(by), ld)
        for stated, found in spreads.items():
            fit = UNIVARIABLE["ivw"](effects._replace(ld_people=stated))
            found.append(np.mean((fit.beta / fit.se) ** 2))
    assert np.mean(spreads[0]) > 1.5
    assert 0.8 < np.mean(spreads[people]) < 1.1
    assert UNIVARIABLE["ivw"](effects._replace(ld_people=k).outcome(0)).status == "small_ld_reference"


def test_many_correlated_instruments_give_generalised_least_squares():
    effects = simulated(400, correlation=0.5)
    weighted = np.linalg.solve(effects.ld * np.outer(effects.by_se, effects.by_se), effects.bx)
    assert UNIVARIABLE["ivw"](effects).beta == pytest.approx(weighted @ effects.by / (weighted @ effects.bx))
    assert sensitivity.leave_one_out(effects)[0][0] == pytest.approx(
        UNIVARIABLE["ivw"](effects.take(np.arange(1, 400))).beta
    )
    assert UNIVARIABLE["ivw"](effects._replace(ld=np.ones((400, 400)))).status == "singular_ld"


def test_leaving_out_a_correlated_variant_equals_refitting():
    effects = simulated(6, correlation=0.6)
    refits = [UNIVARIABLE["ivw"](effects.take(np.arange(6) != row)) for row in range(6)]
    assert_allclose(
        np.transpose(sensitivity.leave_one_out(effects)), [(r.beta, r.se, r.p) for r in refits], rtol=1e-8
    )


@pytest.mark.parametrize("name", UNIVARIABLE)
def test_what_cannot_be_estimated_gives_a_status(name):
    method, effects = UNIVARIABLE[name], simulated()
    statuses = [method(effects.take(np.arange(k))).status for k in range(method.min_instruments + 1)]
    assert statuses == ["no_instruments", *["too_few_instruments"] * (method.min_instruments - 1), "ok"]
    assert method(effects._replace(bx=np.zeros(20))).status != "ok"
    assert method(effects._replace(ld=np.ones((20, 20)))).status == (
        "ok" if name == "wald" else "singular_ld"
    )
