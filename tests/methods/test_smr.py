import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from omicmr import InputError
from omicmr.data.marginals import Marginals
from omicmr.ld import Ld
from omicmr.methods.classical.from_marginals import classical_mr, steiger
from omicmr.methods.classical.smr import smr

COUNT = 41
R = 0.9 ** np.abs(np.subtract.outer(np.arange(COUNT), np.arange(COUNT)))
ROOT = np.linalg.cholesky(R)


def trait(rng, variant, z, shape=()):
    return Marginals.from_z(z * R[variant] + rng.standard_normal((*shape, COUNT)) @ ROOT.T, 50_000)


def test_smr_and_heidi_match_the_smr_program(shared):
    stats = pd.read_csv(shared / "oracles/smr/stats.tsv.gz", sep="\t")
    expected = pd.read_csv(shared / "oracles/smr/expected.tsv", sep="\t").set_index("probeID")
    ld = Ld.from_genotypes(next((shared / "data/mrlink").rglob("reference_cohort.bed")), people=0)
    for pair in (f"g{number:02}" for number in range(1, 19)):
        x, y = (Marginals(stats[f"{pair}_beta_{side}"], stats[f"{pair}_se_{side}"]) for side in "xy")
        fit = smr(x, y, ld)
        if pair not in expected.index:
            assert fit.status == "no_instruments"
            continue
        wanted = expected.loc[pair]
        assert (stats.variant[fit.details], fit.n_variants) == (wanted.topSNP, wanted.nsnp_HEIDI)
        assert_allclose([fit.beta, fit.se, fit.p], [wanted.b_SMR, wanted.se_SMR, wanted.p_SMR], rtol=1e-5)
        assert fit.pleiotropy_p == pytest.approx(wanted.p_HEIDI, rel=0.01, abs=0)


def test_heidi_keeps_its_level_with_a_small_reference_and_finds_linkage():
    rng, shared_p, linked_p = np.random.default_rng(0), [], []
    for _ in range(100):
        ld = Ld(np.corrcoef(ROOT @ rng.standard_normal((COUNT, 200))), 200)
        exposure = trait(rng, 20, 60)
        shared_p.append(smr(exposure, trait(rng, 20, 10, (30,)), ld).pleiotropy_p)
        linked_p.append(smr(exposure, trait(rng, 24, 10), ld).pleiotropy_p)
    assert np.mean(np.array(shared_p) < 0.05) == pytest.approx(0.05, abs=0.02)
    assert np.mean(np.array(linked_p) < 0.05) > 0.95


def test_alleles_units_and_threads_change_nothing():
    rng = np.random.default_rng(1)
    x, y, signs = trait(rng, 20, 15), trait(rng, 22, 6, (3,)), rng.choice([-1.0, 1.0], COUNT)
    one = smr(x, y, Ld(R))
    x, y = Marginals(x.beta * signs * 1e6, x.se * 1e6), Marginals(y.beta * signs / 1e6, y.se / 1e6)
    other = smr(x, y, Ld(R).take(slice(None), signs < 0), threads=2)
    assert_allclose([other.beta * 1e12, other.p, other.pleiotropy_p], [one.beta, one.p, one.pleiotropy_p])
    assert_allclose(smr(x, y).p, one.p)


@pytest.mark.parametrize("method", ["smr", "ivw", "cml"])
def test_an_outcome_that_lacks_variants_is_fitted_on_those_it_has(method):
    rng, absent = np.random.default_rng(2), np.zeros((4, COUNT), bool)
    absent[1, 20] = absent[3] = True
    used = np.arange(COUNT) if method == "smr" else np.arange(12, 29, 4)
    x, y = trait(rng, 20, 30).take(used), trait(rng, 20, 8, (4,)).without(absent).take(used)
    ld = Ld(R).take(used)

    def fit(*data):
        return smr(*data) if method == "smr" else classical_mr(*data, method)

    together = fit(x, y, ld)
    assert together.status.tolist() == ["ok", "ok", "ok", "no_instruments"]
    for place in range(3):
        own = y.present[place]
        alone = fit(x.take(own), y.traits(place).take(own), ld.take(own))
        assert (together.p[place], together.pleiotropy_p[place]) == pytest.approx(
            (alone.p, alone.pleiotropy_p)
        )


def test_steiger_tells_the_direction_of_each_outcome():
    x, y = Marginals.from_z([20.0, 15], 10_000), Marginals.from_z([[4.0, 3], [40, 30], [20, 15]], 10_000)
    test = steiger(x, y, Ld(np.array([[1, 0.3], [0.3, 1]])))
    assert np.sign(np.round(test.r2_exposure - test.r2_outcome, 9)).tolist() == [1, -1, 0]
    assert (test.p < 1e-20).tolist() == [True, True, False]


def test_bad_arrays_are_refused():
    x = Marginals.from_z([20.0, 15], 10_000)
    with pytest.raises(InputError, match="same variants"):
        smr(x, x.take(np.array([0])))
    with pytest.raises(InputError, match="positive definite"):
        classical_mr(x, x, error_correlation=1.2)
    with pytest.raises(InputError, match="Choose from"):
        classical_mr(x, x, method="other")
