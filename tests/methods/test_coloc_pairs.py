import numpy as np
import pytest

from omicmr.methods.coloc_pairs import Signals, compare, single_signals

PRIORS = 1e-4, 1e-4, 1e-5


def by_definition(beta, se, prior_sd):
    share = prior_sd**2 / (prior_sd**2 + se**2)
    first, second = np.exp(0.5 * (np.log1p(-share) + share * (beta / se) ** 2))
    distinct = np.outer(first, second)[~np.eye(len(first), dtype=bool)].sum()
    weights = np.array([1, 1e-4 * first.sum(), 1e-4 * second.sum(), 1e-8 * distinct, 1e-5 * first @ second])
    return weights / weights.sum()


def test_stacked_outcomes_each_get_the_posterior_of_their_own_variants():
    random = np.random.default_rng(1)
    se = random.uniform(0.01, 0.03, (6, 101))
    beta = se * random.normal(size=se.shape)
    beta[:3, 40], beta[3, 70] = 12 * se[:3, 40], 9 * se[3, 70]
    beta[2, random.random(101) < 0.3], beta[2, 40], beta[5] = np.nan, 0.2, np.nan
    found = compare(single_signals(beta[0], se[0], 0.15), single_signals(beta[1:], se[1:], 0.15), *PRIORS)
    for outcome in range(1, 5):
        pair = np.ix_([0, outcome], np.flatnonzero(~np.isnan(beta[outcome])))
        assert found.pp[outcome - 1] == pytest.approx(
            by_definition(beta[pair], se[pair], 0.15), rel=1e-9, abs=0
        )
        assert found.n_variants[outcome - 1] == pair[1].size
    assert found.hit2[:3].tolist() == [40, 40, 70]
    assert found.best_shared[0] == 40
    assert np.isnan(found.pp[4]).all()


def test_priors_that_expect_several_causal_variants_are_lowered_and_keep_the_odds_of_sharing():
    flat = Signals(np.zeros(1, int), np.zeros(1, int), np.zeros((1, 50_000)))
    (pp,) = compare(flat, flat, *PRIORS).pp
    assert pp[1] / pp[0] == pytest.approx(1)
    assert pp[4] / pp[3] == pytest.approx(1e-5 / 1e-8 / 49_999)
