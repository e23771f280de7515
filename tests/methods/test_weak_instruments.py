import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from omicmr.methods.classical.instrument_effects import InstrumentEffects
from omicmr.methods.classical.multivariable import MULTIVARIABLE
from omicmr.methods.classical.univariable import UNIVARIABLE
from tests.reference import classical as twin

OVERLAP = np.array([[1, 0.3], [0.3, 1]])
# The oracle's one start at 0 draws two pairs' redraws towards 0. These are from the same program with the
# random starts that its authors advise: five, and two in each of 100 redraws.
WITH_RANDOM_STARTS = {"g12": (0.05705, 0.06431), "g16": (0.33471, 0.05862)}
LIPID_ERRORS = np.array([[10, -1, 2, 1], [-1, 10, -4, -1], [2, -4, 10, 1], [1, -1, 1, 10]]) / 10


def simulated(seed, k, truth, strength=0.2, ld_decay=0.0, overlap=0.4):
    """The effects with a column for each exposure, their stacked columns and errors, and the LD."""
    rng, d = np.random.default_rng(seed), len(truth)
    ld = ld_decay ** np.abs(np.subtract.outer(np.arange(k), np.arange(k)))
    correlation = np.where(np.eye(d + 1), 1, overlap)
    se = rng.uniform(0.015, 0.025, (k, 1)) * np.ones(d + 1)
    errors = np.linalg.cholesky(ld) @ rng.standard_normal((k, d + 1)) @ np.linalg.cholesky(correlation).T
    x = ld @ rng.normal(0, strength, (k, d))
    columns = np.column_stack([x, x @ truth]) + se * errors
    effects = InstrumentEffects(
        columns[:, :-1], se[:, :-1], columns[:, -1], se[:, -1], ld if ld_decay else None, 0, correlation
    )
    return effects, columns, se, ld


@pytest.fixture
def bmi(shared):
    table = pd.read_csv(shared / "oracles/univariable/bmi_chd.tsv", sep="\t")
    return InstrumentEffects(*table[["bx", "bx_se", "by", "by_se"]].to_numpy().T, ny=np.full(79, 184305.0))


@pytest.fixture
def lipids(shared):
    table = pd.read_csv(shared / "oracles/multivariable/lipids_chd.tsv", sep="\t")
    columns = (["ldl", "hdl", "tg"], ["ldl_se", "hdl_se", "tg_se"], "by", "by_se")
    values = (table[names].to_numpy() for names in columns)
    return InstrumentEffects(*values, error_correlation=LIPID_ERRORS, ny=np.full(28, 17000.0))


def test_divw_matches_mendelianrandomization_and_its_authors(bmi, lipids):
    """mr_divw of MendelianRandomization 0.10.0, and mr.divw and mvmr.srivw (phi = 0) of mr.divw 9e17db9."""
    fit = UNIVARIABLE["divw"](bmi)
    assert_allclose([fit.beta, fit.se], [0.452940645619, 0.0598538283048], rtol=1e-10)
    assert UNIVARIABLE["divw"](bmi._replace(error_correlation=OVERLAP)).beta == pytest.approx(0.438326441465)
    assert_allclose(MULTIVARIABLE["mv_divw"](lipids).beta, [1.97397874749, -0.581889366072, 0.730856659899])
    separate = np.eye(4)
    separate[:3, :3] = LIPID_ERRORS[:3, :3]
    fit = MULTIVARIABLE["mv_divw"](lipids._replace(error_correlation=separate))
    assert_allclose(fit.beta, [1.99665108954, -0.607357862208, 0.729793253476], rtol=1e-10)
    assert_allclose(fit.se, [0.431920762939, 0.557989333642, 0.230756489685], rtol=1e-10)


def test_raps_matches_grapple(bmi, lipids):
    """grappleRobustEst of GRAPPLE 317e837 with Huber's loss. It finds the pleiotropy only to 1e-4."""
    cases = [
        (UNIVARIABLE["raps"](bmi), 0.460687, 0.060828, 0.02),
        (UNIVARIABLE["raps"](bmi._replace(error_correlation=OVERLAP)), 0.445460, 0.060984, 0.02),
        # GRAPPLE takes one degree of freedom off, and not one for each exposure.
        (MULTIVARIABLE["mv_raps"](lipids), [1.84345, -0.59939, 0.73291], [0.46877, 0.60925, 0.24952], 0.06),
    ]
    for fit, beta, se, tolerance in cases:
        assert_allclose((fit.beta - np.array(beta)) / se, 0, atol=tolerance)
        assert_allclose(fit.se, se, rtol=tolerance)


def test_cml_matches_mendelianrandomization(bmi, lipids):
    """mr_cML and mr_mvcML of version 0.10.0, by BIC alone."""
    best = UNIVARIABLE["cml"](bmi).details
    assert_allclose([*best.beta, *best.se], [0.489355605096, 0.0447631101734], rtol=1e-6)
    assert np.flatnonzero(best.invalid).tolist() == [60, 69]
    best = MULTIVARIABLE["mv_cml"](lipids).details
    assert_allclose(best.beta, [2.022822, -0.360013, 0.851868], atol=1e-4)
    assert_allclose(best.se, [0.322789, 0.414172, 0.172857], atol=1e-5)
    assert np.flatnonzero(best.invalid).tolist() == [19]


def test_cml_with_ld_matches_cismr_cml(shared):
    def read(name):
        return pd.read_csv(shared / "oracles/cismr_cml" / name, sep="\t").set_index("pair")

    instruments, lds, paths = read("instruments.tsv"), read("ld.tsv"), read("path.expected.tsv")
    for pair, expected in read("expected.tsv").iterrows():
        own = instruments.loc[pair]
        ld = lds.loc[pair].pivot(index="variant_1", columns="variant_2", values="r")
        nx, ny = own.n_x.to_numpy(), own.n_y.to_numpy()
        zx, zy = (own.beta_x / own.se_x).to_numpy(), (own.beta_y / own.se_y).to_numpy()
        sx, sy = (zx**2 + nx - 2) ** -0.5, (zy**2 + ny - 2) ** -0.5
        r = ld.loc[own.variant, own.variant].to_numpy()
        fit = UNIVARIABLE["cml"](InstrumentEffects(zx * sx, sx, zy * sy, sy, r, nx=nx, ny=ny))
        best = fit.details
        bic = best.deviance + np.log(np.median(nx)) * best.invalid.sum()
        if pair == "g14":
            # The authors' search misses the direct variant here, and gives 0.62 for a true 0.4.
            assert bic < paths.loc[pair].bic.min() - 8
            assert abs(fit.beta - 0.4) < abs(expected.dp_beta - 0.4)
            continue
        assert ",".join(own.variant[best.invalid]) == str(expected.bic_invalid).replace("nan", "")
        assert_allclose([*best.beta, *best.se], [expected.bic_beta, expected.bic_se], atol=1e-3)
        assert bic == pytest.approx(paths.loc[pair].bic.min(), abs=1e-3)
        beta, se = WITH_RANDOM_STARTS.get(pair, (expected.dp_beta, expected.dp_se))
        assert (fit.beta, fit.se) == (pytest.approx(beta, abs=0.3 * se), pytest.approx(se, rel=0.25))


@pytest.mark.parametrize("name", ["divw", "raps"])
@pytest.mark.parametrize("pleiotropy", [0, 10])
def test_five_instruments_hold_their_level_however_much_they_disagree(name, pleiotropy):
    random, ones, fits = np.random.default_rng(1), np.ones(5), []
    for _ in range(1000):
        by = random.normal(0, np.hypot(1, pleiotropy), 5)
        fits.append(UNIVARIABLE[name](InstrumentEffects(random.uniform(6, 20, 5), ones, by, ones)))
    called = np.array([fit.p < 0.05 for fit in fits])
    assert 0.02 < called.mean() < 0.08
    assert called.tolist() == [fit.ci_low * fit.ci_high > 0 for fit in fits]


@pytest.mark.parametrize("ld_decay", [0.0, 0.5])
@pytest.mark.parametrize("truth", [[0.5], [0.5, -0.3]])
def test_the_core_matches_the_twins(truth, ld_decay):
    effects, columns, se, ld = simulated(1, 8, truth, ld_decay=ld_decay)
    columns[:, -1] += 0.3 * ld[2] * se[:, -1] / se[2, -1]
    effects = effects._replace(by=columns[:, -1])
    fit, (beta, error) = (
        MULTIVARIABLE["mv_divw"](effects),
        twin.divw(columns, se, effects.error_correlation, ld),
    )
    assert_allclose([fit.beta, fit.se], [beta, error], rtol=1e-9)
    assert_allclose(
        MULTIVARIABLE["mv_raps"](effects).beta, twin.raps(columns, se, effects.error_correlation), rtol=1e-4
    )
    best = MULTIVARIABLE["mv_cml"](effects).details
    beta, invalid = twin.cml(columns / se[:, -1:], se / se[:, -1:], effects.error_correlation, ld, 50_000, 2)
    assert np.flatnonzero(best.invalid).tolist() == invalid == [2]
    assert_allclose(best.beta, beta, rtol=1e-4)


@pytest.mark.parametrize("ld_decay", [0.0, 0.3])
@pytest.mark.parametrize("name", ["mv_divw", "mv_raps"])
def test_weak_instruments_and_overlap_leave_no_bias_and_honest_errors(name, ld_decay):
    truth = np.array([1.0, 0.0])
    samples = [simulated(seed, 100, truth, 0.04, ld_decay)[0] for seed in range(200)]
    fits = [MULTIVARIABLE[name](effects) for effects in samples]
    scores = np.array([(fit.beta - truth) / fit.se for fit in fits])
    assert_allclose(scores.mean(0), 0, atol=0.25)
    assert_allclose(scores.std(0), 1, atol=0.17)
    assert np.mean([MULTIVARIABLE["mv_ivw"](effects).beta[0] for effects in samples]) < 0.93


def test_cml_finds_the_valid_majority_beside_a_cluster_of_invalid_variants():
    effects = simulated(2, 30, [0.2])[0]
    effects.by[:12] += 0.8 * effects.bx[:12, 0] + 0.2 * np.sign(effects.bx[:12, 0])
    fit = MULTIVARIABLE["mv_cml"](effects)
    assert fit.details.invalid.tolist() == [True] * 12 + [False] * 18
    assert fit.beta[0] == pytest.approx(0.2, abs=2.5 * fit.se[0])
    assert fit.pleiotropy_p < 1e-20


def test_variants_of_the_outcome_alone_do_not_pass_for_instruments():
    bx, by = np.array([0.3, 0.25, 0.001, -0.002, 0.001]), np.array([0.15, 0.125, 0.2, -0.3, 0.25])
    fit = UNIVARIABLE["cml"](InstrumentEffects(bx, np.full(5, 0.01), by, np.full(5, 0.01)))
    assert fit.details.invalid.tolist() == [False, False, True, True, True]
    assert fit.details.beta[0] == pytest.approx(0.5)


def test_instruments_that_are_all_noise_give_a_status():
    effects = simulated(0, 30, [0.5], strength=0.0)[0]
    effects = effects._replace(bx=effects.bx / 2)
    assert MULTIVARIABLE["mv_divw"](effects).status == "weak_instruments"
