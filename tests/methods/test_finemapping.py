from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose

from omicmr.data.marginals import Marginals
from omicmr.ld import Ld
from omicmr.methods.finemap import FinemapSettings, fine_map
from omicmr.simulation.haplotypes import simulated_genotypes
from tests.reference.finemapping import enumerate_configurations, sample_pips


def region(m, effects, seed, decay=0.9):
    rng = np.random.default_rng(seed)
    signs = rng.choice([-1.0, 1.0], m)
    ld = decay ** np.abs(np.subtract.outer(np.arange(m), np.arange(m))) * np.outer(signs, signs)
    causal = rng.choice(m, len(effects), replace=False)
    return effects @ ld[causal] + np.linalg.cholesky(ld) @ rng.standard_normal(m), ld, causal


def mapped(z, ld, n=1e15, threads=1, ld_people=0, **settings):
    settings = FinemapSettings(**{"prior_z": 6.0} | settings)
    return fine_map(Marginals.from_z(z, n), Ld(ld, ld_people), settings, 1, threads)


@pytest.mark.parametrize(("m", "most"), [(2, 2), (10, 10), (25, 3), (70, 2), (700, 1)])
@pytest.mark.parametrize("effects", [[], [4], [9, -6]])
def test_a_small_region_equals_the_enumeration_of_normal_densities(m, most, effects):
    z, ld, _ = region(m, np.array(effects), m)
    found, (pip, posterior) = mapped(z, ld, max_causal=most), enumerate_configurations(z, ld, most, 36)
    assert_allclose(found.pip, pip, rtol=1e-8, atol=1e-14)
    assert not found.pip_se.any()
    best = sorted(posterior, key=posterior.get, reverse=True)[:10]
    assert [tuple(each.members) for each in found.best] == best
    assert_allclose([each.posterior for each in found.best], [posterior[each] for each in best], rtol=1e-8)
    for credible in found.sets:
        holding = sum(share for members, share in posterior.items() if set(members) & set(credible.members))
        assert credible.probability == pytest.approx(holding, abs=1e-3)
        assert holding >= 0.95


def test_the_sampler_and_its_twin_agree_with_enumeration():
    z, ld, _ = region(16, np.array([7, 4]), 3)
    pip, _ = enumerate_configurations(z, ld, 5, 36)
    assert_allclose(sample_pips(z, ld.__getitem__, 5, 36, 1500, np.random.default_rng(0)), pip, atol=0.03)
    z, ld, _ = region(300, np.array([9, 6]), 3)
    found = mapped(z, ld, max_causal=3)
    assert 0 < found.pip_se.max() <= 0.01
    assert_allclose(
        found.pip, sample_pips(z, ld.__getitem__, 3, 36, 2000, np.random.default_rng(0)), atol=0.04
    )


@pytest.mark.parametrize("effects", [[], [5], [20, -8, 6]])
def test_a_shortlist_gives_what_the_whole_region_does_on_any_threads(effects):
    z, ld, causal = region(1000, np.array(effects), len(effects), 0.98)
    short, whole = mapped(z, ld), mapped(z, ld, max_unscreened=1000)
    assert_allclose(short.pip, whole.pip, atol=0.04)
    assert short.pip.sum() == pytest.approx(whole.pip.sum(), abs=0.05)
    assert short.best[0].members == whole.best[0].members
    assert short.best[0].posterior == pytest.approx(whole.best[0].posterior, rel=0.25)
    assert len(short.sets) == len(whole.sets)
    assert all(np.isin(credible.members, causal).any() for credible in short.sets)
    assert np.array_equal(mapped(z, ld, threads=3).pip, short.pip)


def test_perfect_copies_share_their_probability_and_their_set():
    z, ld, (causal,) = region(12, np.array([12]), 0, 0.5)
    order = np.append(np.arange(12), [causal] * 30)
    found = mapped(z[order], ld[np.ix_(order, order)], max_causal=3)
    assert sorted(found.sets[0].members) == [causal, *range(12, 42)]
    assert_allclose(found.pip[12:], found.pip[causal])


def test_proxies_tested_in_fewer_people_are_not_taken_for_signals():
    _, ld, _ = region(20, np.array([]), 0, 0.98)
    n = np.where(np.arange(20) % 3 == 0, 3e14, 1e15)
    z = 30 * ld[10] * np.sqrt(n / n[10])
    assert [credible.members.tolist() for credible in mapped(z, ld, n, max_causal=4).sets] == [[10]]
    assert len(mapped(z, ld, max_causal=4).sets) > 1


def test_ld_from_few_people_makes_no_signal_of_its_error():
    rng, (_, ld, _) = np.random.default_rng(0), region(30, np.array([]), 0, 0.95)
    estimated = np.corrcoef(np.linalg.cholesky(ld) @ rng.standard_normal((30, 500)))
    settings = {"max_causal": 4, "prior_z": None}
    assert len(mapped(200 * ld[7], estimated, **settings).sets) > 1
    (credible,) = mapped(200 * ld[7], estimated, ld_people=500, **settings).sets
    assert credible.members.tolist() == [7]


@pytest.mark.parametrize("effects", [[], [4], [7, -4.5]])
def test_the_sampler_for_a_reference_gives_the_exact_posterior_when_that_is_vast(effects):
    z, ld, _ = region(25, np.array(effects), 4)
    exact, found = mapped(z, ld, max_causal=3), mapped(z, ld, max_causal=3, ld_people=10**12)
    assert_allclose(found.pip, exact.pip, atol=0.03)
    assert_allclose(found.by_size, exact.by_size, atol=0.03)
    assert found.best[0].members == exact.best[0].members
    assert found.best[0].posterior == pytest.approx(exact.best[0].posterior, abs=0.04)
    assert found.best[0].log_bf == pytest.approx(exact.best[0].log_bf, rel=0.01, abs=1e-6)


def test_a_lone_signal_is_placed_as_sharply_with_a_small_reference_as_with_exact_ld():
    z, ld, _ = region(60, np.array([60]), 1, 0.9995)
    assert_allclose(
        mapped(z, ld, ld_people=200, prior_z=60).pip, mapped(z, ld, max_causal=1, prior_z=60).pip, atol=0.03
    )


def test_a_rare_lead_is_not_lost_to_the_proxies_that_a_chain_passes_through():
    counts = simulated_genotypes(5500, 200, np.random.default_rng(0)).read()
    ld, r = Ld.from_genotypes(counts[:500]), np.corrcoef(counts[500:].T)
    rare = np.flatnonzero(ld.is_common(0.01) & ~ld.is_common(0.05))
    assert len(rare) > 20
    for causal in rare:
        assert fine_map(Marginals.from_z(40 * r[causal], 1e5), ld).pip[r[causal] ** 2 > 0.95].sum() > 0.99


def test_two_variants_that_stand_for_the_causal_one_do_not_take_its_place():
    for seed in range(8):
        haplotypes = np.random.default_rng(seed).choice(3, (2, 41_000), p=[0.75, 0.22, 0.03])
        counts = np.column_stack([(haplotypes == kind).sum(0) for kind in range(3)])
        r = np.corrcoef(counts[1000:].T)
        found = fine_map(Marginals.from_z(128 * r[0], 1e8), Ld.from_genotypes(counts[:1000]))
        assert found.pip[0] > 0.99


def test_an_absent_effect_is_left_out():
    z, ld, (causal,) = region(20, np.array([12]), 0, 0.5)
    z[0] = np.nan
    found = mapped(z, ld)
    assert np.isnan(found.pip[0])
    assert found.sets[0].members.tolist() == found.best[0].members == [causal]


def test_bad_settings_are_refused():
    for name, value in (("max_causal", 0), ("coverage", 1.0), ("prior_z", np.nan)):
        with pytest.raises(ValueError, match=name):
            replace(FinemapSettings(), **{name: value})
