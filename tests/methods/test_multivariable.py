import json

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from omicmr.methods import penalised
from omicmr.methods.classical.instrument_effects import InstrumentEffects
from omicmr.methods.classical.multivariable import MULTIVARIABLE, conditional_f


def fitted(name, bx, by, by_se, ld=None):
    return MULTIVARIABLE[name](InstrumentEffects(bx, np.full_like(bx, 0.05), by, by_se, ld))


def oracle(shared, name):
    folder = shared / "oracles/multivariable"
    expected = json.loads((folder / f"{name}.expected.json").read_text())
    table = pd.read_csv(folder / ("amd.tsv" if name.startswith("amd") else f"{name}.tsv"), sep="\t")
    if name == "amd_145x30":
        table = table[~table.gene.isin(["LIPC", "APOE", "FUT2"])]
    assert len(table) == expected["n_variants"]
    return (
        table,
        (table[expected["exposures"]].to_numpy(), table.by.to_numpy(), table.by_se.to_numpy()),
        expected,
    )


def simulated(n=60, d=5, seed=0):
    rng = np.random.default_rng(seed)
    bx, by_se = rng.normal(size=(n, d)) + rng.normal(size=(n, 1)), rng.uniform(0.5, 1, n)
    return bx, bx[:, 0] - 0.5 * bx[:, 1] + by_se * rng.normal(size=n), by_se


@pytest.mark.parametrize("name", ["lipids_chd", "lipids_sbp"])
def test_ivw_egger_and_conditional_f_match_r(shared, name):
    table, data, expected = oracle(shared, name)
    fit, wanted = fitted("mv_ivw", *data), expected["MendelianRandomization"]["ivw_random"]
    for field in ("beta", "se", "p", "Q"):
        assert_allclose(getattr(fit, field.lower()), wanted[field], rtol=1e-9)
    fit = fitted("mv_egger", *data)
    for j in range(2):
        wanted = expected["MendelianRandomization"][f"egger_orient_{j + 1}"]
        for field in ("beta", "se", "p", "intercept", "intercept_se", "intercept_p", "Q"):
            value = np.broadcast_to(wanted[field], 3)[j]
            assert getattr(fit, field.lower())[j] == pytest.approx(value, rel=1e-9)
    se, n = table[[f"{e}_se" for e in expected["exposures"]]].to_numpy(), len(table)
    for wanted in (expected["MVMR"]["no_covariance"], expected["MVMR"]["with_covariance"]):
        correlation = wanted.get("assumed_exposure_correlation")
        ours = conditional_f(data[0], se, error_correlation=correlation and np.array(correlation))
        assert_allclose(ours * (n - 2) / n, wanted["conditional_F"], rtol=1e-9)  # MVMR divides by n.


@pytest.mark.parametrize("name", ["amd_145x30", "amd_148x49"])
def test_penalised_fits_match_lars_and_glmnet(shared, name):
    table, (bx, by, by_se), expected = oracle(shared, name)
    x, y = bx / by_se[:, None], by / by_se
    wanted = expected["lars_normalized"]
    ours = penalised.fit_at_fractions(x, y, np.array(wanted["fractions"]))
    assert_allclose(ours.T, wanted["beta_at_fractions"], rtol=1e-8, atol=1e-9)
    for wanted in expected["glmnet"]:
        assert_allclose(
            penalised.fit_at_penalty(x, y, wanted["lambda"], wanted["alpha"]), wanted["beta"], atol=1e-8
        )
    wanted = expected["cv_lasso"]
    penalties, errors = penalised.cross_validate_penalty(
        x, y, table.fold.to_numpy(), 1, np.array(wanted["lambda"])
    )
    assert_allclose(errors, wanted["cvm"], rtol=1e-7)
    assert penalties[errors.argmin()] == wanted["lambda_min"]


@pytest.mark.parametrize("name", MULTIVARIABLE)
def test_swapping_alleles_or_exposures_changes_nothing(name):
    k = 20 if name == "mv_cml" else 60
    bx, by, by_se = simulated(k)
    ld = 0.5 ** np.abs(np.subtract.outer(np.arange(k), np.arange(k)))
    signs = np.random.default_rng(1).choice([-1.0, 1.0], k)
    fit = fitted(name, bx, by, by_se, ld)
    turned = fitted(name, bx[:, ::-1] * signs[:, None], by * signs, by_se, ld * np.outer(signs, signs))
    assert_allclose(turned.beta[::-1], fit.beta, atol=0.05 if name == "mv_cml" else 1e-7)
    assert fit.beta[0] == pytest.approx(1, abs=0.35 * (60 / k) ** 0.5)


def test_more_exposures_than_variants_suit_only_the_penalised_fits():
    data = simulated(30, 50)
    fits = {name: fitted(name, *data) for name in MULTIVARIABLE}
    assert [fit.status for fit in fits.values()] == ["too_few_instruments"] * 5 + ["ok"] * 3
    assert fits["lasso"].beta.argmax() == 0


def test_a_repeated_exposure_gives_a_status():
    bx, by, by_se = simulated()
    assert fitted("mv_ivw", bx[:, [0, 1, 0]], by, by_se).status == "collinear_exposures"
    assert np.isfinite(fitted("lasso", bx[:, [0, 1, 0]], by, by_se).beta).all()


@pytest.mark.parametrize("l1_ratio", [1.0, 0.5])
def test_stopping_a_path_early_keeps_its_minimum(l1_ratio):
    bx, by, _ = simulated(80, 40)
    folds = penalised.assign_folds(80, 1)
    tried, errors = penalised.cross_validate_penalty(bx, by, folds, l1_ratio)
    _, all_errors = penalised.cross_validate_penalty(
        bx, by, folds, l1_ratio, tried[0] * penalised.PENALTY_SHARES
    )
    assert len(errors) < len(all_errors)
    assert errors.argmin() == all_errors.argmin()


@pytest.mark.parametrize("shape", [(80, 30), (20, 40)])
def test_the_folds_paths_are_scikit_learns(shape):
    random = np.random.default_rng(4)
    x = random.standard_normal(shape) + 3 * random.standard_normal((shape[0], 1))
    x[:, 1], x[:, 2] = x[:, 0], 0
    y, folds = x[:, 3] - x[:, 4] + random.standard_normal(len(x)), np.arange(len(x)) % 2
    penalties = np.geomspace(10, 1e-3, 9)
    for l1_ratio, tolerance in ((1.0, 1e-6), (0.5, 0.1)):
        # scikit-learn's path gives up at a repeated column, which adds nothing to a lasso.
        own = np.delete(x, 1, 1) if l1_ratio == 1 else x
        errors = [
            (y[held] - own[held] @ penalised.fit_at_penalty(own[~held], y[~held], penalty, l1_ratio)) ** 2
            for penalty in penalties
            for held in (folds == 0, folds == 1)
        ]
        found = penalised.cross_validate_penalty(x, y, folds, l1_ratio, penalties)[1]
        np.testing.assert_allclose(found, np.reshape(errors, (len(penalties), -1)).mean(1), rtol=tolerance)
