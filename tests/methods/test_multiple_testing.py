import numpy as np
from scipy.stats import false_discovery_control

from omicmr.methods.multiple_testing import bayesian_fdr, benjamini_hochberg, bonferroni


def test_fdr_equals_scipy_and_ignores_missing_values():
    p = np.random.default_rng(0).uniform(size=50).round(2) ** 3
    adjusted = benjamini_hochberg(np.insert(p, 7, np.nan))
    assert np.isnan(adjusted[7])
    np.testing.assert_allclose(np.delete(adjusted, 7), false_discovery_control(p))


def test_bonferroni_counts_only_the_tests_made():
    np.testing.assert_array_equal(bonferroni(np.array([0.01, np.nan, 0.7])), [0.02, np.nan, 1.0])


def test_the_fdr_of_probabilities_is_their_mean_error_down_the_ranking_with_ties_together():
    rates = bayesian_fdr(np.array([0.5, np.nan, 1.0, 0.8, 0.5]))
    np.testing.assert_allclose(rates, [0.3, np.nan, 0, 0.1, 0.3])
