from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numpy as np
import pytest
from scipy.special import log_ndtr

from omicmr import InputError, Ld, Marginals
from omicmr.methods.cojo import JointEffects
from omicmr.methods.link.sparse import DEFAULT_SPARSE, sparse
from tests.reference.sparse import CrossProducts, enumerate_models

PEOPLE, VARIANTS = 10_000, 11
LONG = replace(DEFAULT_SPARSE, length=6.0)


def gene(instruments=(3, 8), effect=0.0, direct=None, error=0.0, seed=0, prob_not_causal=0.0):
    """Variants whose LD falls with their distance, and an outcome whose noise has a known variance of 1."""
    random, places = np.random.default_rng(seed), np.arange(VARIANTS)
    sds = np.sqrt(PEOPLE * random.uniform(0.25, 0.5, VARIANTS))
    gram = 0.85 ** np.abs(places - places[:, None]) * np.outer(sds, sds)
    instruments, truth = np.array(instruments), np.zeros(VARIANTS)
    effects = np.array([0.4, -0.3, 0.25])[: len(instruments)]
    truth[instruments] = effect * effects
    for variant, size in (direct or {}).items():
        truth[variant] += size
    xty = gram @ truth + np.linalg.cholesky(gram) @ random.standard_normal(VARIANTS)
    joint = JointEffects(instruments, effects, error**2 * np.eye(len(effects)), prob_not_causal)
    return CrossProducts(gram, xty, PEOPLE, 1.0), joint


def as_summaries(products):
    """The outcome's statistics, which have no sample size and so the noise's own variance, and their LD."""
    squares = np.diag(products.gram)
    eaf = 0.5 - 0.5 * np.sqrt(1 - 2 * squares / products.people)
    outcome = Marginals(products.xty / squares, np.sqrt(products.variance / squares), eaf)
    return outcome, Ld(products.gram / np.sqrt(np.outer(squares, squares)), people=0)


def fit_sparse(products, joint, seed, settings=DEFAULT_SPARSE):
    outcome, ld = as_summaries(products)
    return sparse(outcome.traits(0), outcome, ld, settings, instruments=joint, seeds=seed).at(0)


def assert_same_posterior(fit, exact):
    assert np.log10(fit.p) == pytest.approx(exact.log10_p, abs=0.1)
    assert fit.se == pytest.approx(exact.se, rel=0.1)
    for name in ("beta", "ci_low", "ci_high"):
        assert getattr(fit, name) == pytest.approx(getattr(exact, name), abs=0.25 * exact.se)


@pytest.mark.parametrize("instruments", [(5,), (3, 8), (1, 5, 9)])
@pytest.mark.parametrize(
    ("effect", "direct"), [(0, None), (-0.3, None), (0, {4: 0.2}), (0.4, {2: 0.3, 7: -0.1})]
)
def test_the_posterior_is_that_of_enumerating_every_model(instruments, effect, direct):
    inputs = gene(instruments, effect, direct)
    fit, exact = fit_sparse(*inputs, 1, LONG), enumerate_models(*inputs, LONG)
    assert_same_posterior(fit, exact)
    odds = exact.pleiotropy / max(1 - exact.pleiotropy, 1e-300) * LONG.none / (1 - LONG.none)
    assert fit.prob_pleiotropy == pytest.approx(odds / (1 + odds), abs=0.03)
    found = np.bincount(fit.details.variant, fit.details.probability, VARIANTS)
    np.testing.assert_allclose(found, exact.inclusion / exact.pleiotropy * fit.prob_pleiotropy, atol=0.06)


def test_p_follows_the_exact_one_far_into_the_tail():
    genes = [gene((5,), effect, seed=seed) for seed, effect in enumerate(np.linspace(0.4, 1.2, 8))]
    exact = np.array([enumerate_models(*inputs, DEFAULT_SPARSE).log10_p for inputs in genes])
    fits = [fit_sparse(*inputs, 2) for inputs in genes]
    assert exact.min() < -12
    np.testing.assert_allclose(np.log10([fit.p for fit in fits]), exact, atol=0.2)
    assert all(0 < fit.log10_p_se < 0.2 for fit in fits)


def test_uncertain_instruments_widen_the_interval_and_are_not_taken_for_pleiotropy():
    products, joint = gene((1, 5, 9), 2.0, error=0.02)
    measured = joint._replace(beta=joint.beta + np.array([0.025, 0.025, -0.025]))
    fit = fit_sparse(products, measured, 1, LONG)
    sure = fit_sparse(products, measured._replace(covariance=0 * joint.covariance), 1, LONG)
    assert fit.prob_pleiotropy < 0.5 < 0.9 < sure.prob_pleiotropy
    assert fit.ci_low < 2.0 < fit.ci_high
    exact = enumerate_models(products, measured, LONG, fit.beta)
    assert (fit.ci_low, fit.ci_high) == pytest.approx((exact.ci_low, exact.ci_high), abs=0.25 * exact.se)


def test_an_instrument_that_may_not_be_the_causal_variant_may_be_pleiotropic():
    fits = []
    for prob_not_causal in (0.0, 1e-4, 0.3):
        inputs = gene((5,), 1.0, prob_not_causal=prob_not_causal)
        fits.append(fit_sparse(*inputs, 1, LONG))
        assert np.log10(fits[-1].p) == pytest.approx(enumerate_models(*inputs, LONG).log10_p, abs=0.1)
    assert fits[0].p < 1e-8 < fits[1].p < 1e-4 < fits[2].p


def test_an_instrument_that_may_have_no_effect_leaves_the_interval_open():
    fit = fit_sparse(*gene((5,), 1.0, error=0.3), 1)
    assert 0 < fit.ci_low < fit.beta < fit.ci_high == np.inf


def test_an_instrument_alone_gives_the_wald_ratio():
    products = CrossProducts(np.array([[4000.0]]), np.array([600.0]), PEOPLE, 1.0)
    fit = fit_sparse(products, JointEffects(np.array([0]), np.array([0.5]), np.zeros((1, 1))), 1)
    assert (fit.beta, fit.se) == pytest.approx((0.3, 2 / 4000**0.5), rel=1e-3)
    assert np.log(fit.p / 2) == pytest.approx(log_ndtr(-600 / 4000**0.5), abs=1e-3)
    assert (fit.prob_pleiotropy, fit.n_candidates, len(fit.details.variant)) == pytest.approx((0, 0, 0))


def test_the_interval_holds_zero_just_if_p_is_large():
    fits = [fit_sparse(*gene(effect=0.12, direct={4: 0.05}, seed=seed), seed) for seed in range(60)]
    assert {fit.p > 0.05 for fit in fits} == {False, True}
    assert all((fit.ci_low < 0 < fit.ci_high) == (fit.p > 0.05) for fit in fits)


def test_swapped_alleles_and_other_units_change_only_the_units():
    products, joint = gene(effect=0.2, direct={4: 0.2}, error=0.02)
    signs = np.random.default_rng(3).choice([-1.0, 1.0], VARIANTS)
    flipped = products._replace(
        gram=products.gram * np.outer(signs, signs), xty=1e6 * signs * products.xty, variance=1e12
    )
    scaled = JointEffects(joint.selected, 1e-3 * signs[joint.selected] * joint.beta, 1e-6 * joint.covariance)
    fit, other = fit_sparse(products, joint, 1), fit_sparse(flipped, scaled, 1)
    assert (other.beta / 1e9, other.ci_low / 1e9, other.p) == pytest.approx((fit.beta, fit.ci_low, fit.p))
    np.testing.assert_array_equal(other.details.variant, fit.details.variant)


def test_copies_of_a_variant_count_as_one_candidate_with_their_weights_summed():
    products, joint = gene((1, 3), direct={10: 0.2})
    copied = np.append(np.arange(VARIANTS), [10, 10])
    inputs = (
        products._replace(gram=products.gram[np.ix_(copied, copied)], xty=products.xty[copied]),
        joint,
    )
    fit = fit_sparse(*inputs, 1, LONG)
    assert fit.n_candidates == fit_sparse(products, joint, 1).n_candidates
    assert fit.details.variant[0] == 10
    assert_same_posterior(fit, enumerate_models(*inputs, LONG))


def test_the_seed_alone_decides_the_draws():
    inputs = gene(effect=0.2, direct={4: 0.2})
    with ThreadPoolExecutor(3) as pool:
        first, again, other = pool.map(lambda seed: fit_sparse(*inputs, seed).p, (1, 1, 2))
    assert first == again != other


def test_instruments_without_effects_give_no_fit():
    products, joint = gene()
    assert fit_sparse(products, joint._replace(beta=0 * joint.beta), 1).status == "no_exposure_signal"


def test_inputs_that_make_no_model_are_refused():
    products, joint = gene()
    with pytest.raises(InputError, match="do not match"):
        fit_sparse(products, joint._replace(selected=joint.selected + VARIANTS), 1)
    with pytest.raises(InputError, match="not a distribution"):
        fit_sparse(products, joint, 1, replace(DEFAULT_SPARSE, none=1.0))


@pytest.mark.parametrize("instruments", [(5,), (3, 8), (1, 5, 9)])
def test_outcomes_without_a_signal_get_the_exact_posterior_without_a_chain(instruments):
    genes = [gene(instruments, seed=seed) for seed in range(6)]
    fits = [(fit_sparse(*inputs, 1), inputs) for inputs in genes]
    weighed = [(fit, inputs) for fit, inputs in fits if fit.draws == 0]
    assert len(weighed) >= 4
    for fit, inputs in weighed:
        assert_same_posterior(fit, enumerate_models(*inputs, DEFAULT_SPARSE))


def test_a_stack_gives_each_outcome_its_own_result_on_any_threads_and_without_its_absent_variants():
    products, joint = gene()
    quiet, ld = as_summaries(products)
    loud = as_summaries(gene(effect=0.3, direct={4: 0.2})[0])[0]
    absent = [np.arange(VARIANTS) == at for at in (0, 3)]
    outcomes = [quiet, loud, loud.without(absent[0]), quiet.without(absent[1])]
    stack = sparse(quiet, Marginals.stack(outcomes), ld, instruments=joint, threads=3)
    assert stack.status.tolist() == ["ok", "ok", "ok", "no_outcome_variants"]
    alone = [sparse(quiet, outcome, ld, instruments=joint).p[0] for outcome in outcomes]
    np.testing.assert_array_equal(stack.p, alone)
    rest, shifted = slice(1, None), joint._replace(selected=joint.selected - 1)
    assert sparse(quiet.take(rest), loud.take(rest), ld.take(rest), instruments=shifted).p[0] == stack.p[2]


def test_a_strong_direct_effect_is_not_left_to_a_proxy():
    """The instrument is a sum of haplotypes, so it and a third variant can stand in for the causal one."""
    random = np.random.default_rng(0)
    causal, third = (random.random((2, 200_000)) < [[0.08], [0.4]]).astype(float)
    third *= 1 - causal
    proxy = np.maximum(causal, random.random(len(causal)) < 0.0007)
    r = np.corrcoef([proxy, causal, third, causal + third])
    assert 0.99 < r[0, 1] ** 2 < 0.993
    exposure, outcome = (Marginals.from_z(r[at] * z, 400_000) for at, z in ((3, 40), (1, 80)))
    fit = sparse(exposure, outcome, Ld(r, people=0))
    assert fit.p[0] > 0.001
    assert 1 in fit.details.variant
