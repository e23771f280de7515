import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import stats

from omicmr.methods.tails import chi_square_p, t_quantile, two_sided_p

STATISTICS = np.array([0, -1e-3, 0.5, -2, 5, 20, 35])


@pytest.mark.parametrize("dof", [1, 3, 30, 5_000])
def test_the_tails_are_scipys(dof):
    assert_allclose(two_sided_p(STATISTICS, dof), 2 * stats.t.sf(np.abs(STATISTICS), dof), rtol=1e-9)
    q = dof * np.array([0, 0.5, 1, 1.2])
    assert_allclose(chi_square_p(q, dof), stats.chi2.sf(q, dof), rtol=1e-9)
    assert t_quantile(0.975, dof) == pytest.approx(stats.t.ppf(0.975, dof), rel=1e-8)


def test_the_normal_is_the_default_and_what_is_undefined_is_nan():
    assert_allclose(two_sided_p(STATISTICS), 2 * stats.norm.sf(np.abs(STATISTICS)), rtol=1e-12)
    assert t_quantile(2.5e-8) == pytest.approx(stats.norm.ppf(2.5e-8), rel=1e-12)
    undefined = two_sided_p(np.nan), two_sided_p(np.nan, 4), chi_square_p(np.nan, 2), chi_square_p(1, 0)
    assert np.isnan(undefined).all()
