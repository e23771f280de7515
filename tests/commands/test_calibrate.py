import numpy as np
import pandas as pd
import pytest
from scipy import stats

import omicmr


def raw(p):
    return pd.DataFrame({"exposure": [f"g{i}" for i in range(len(p))], "p_raw": p})


def test_the_example_gives_the_oracles_curve(shared):
    result = omicmr.calibrate(shared / "data/mrlink/uncalibrated_p_values_example.txt")
    # From oracles/link/README.md, where SciPy fitted them.
    assert result.details == pytest.approx({"a": 3.96236, "b": 0.60990}, rel=2e-5)
    assert result.estimates.columns[:3].tolist() == ["exposure", "p_raw", "p"]


@pytest.mark.parametrize("shapes", [(4, 0.6), (0.8, 3), (30, 20)])
def test_the_fit_is_scipys_maximum_likelihood(shapes):
    p = np.random.default_rng(0).beta(*shapes, 500)
    a, b, *_ = stats.beta.fit(p, floc=0, fscale=1)
    result = omicmr.calibrate(raw(np.append(p, np.nan)))
    np.testing.assert_allclose(result.estimates.p, np.append(stats.beta.cdf(p, a, b), np.nan), rtol=1e-5)


def test_strong_effects_do_not_bend_the_curve():
    null = np.random.default_rng(0).beta(4, 0.6, 1000)
    assert omicmr.calibrate(raw(np.append(null, [1e-30] * 50))).details == omicmr.calibrate(raw(null)).details


def test_a_given_curve_serves_a_single_gene():
    assert omicmr.calibrate(raw([0.3]), a=4, b=0.6).estimates.p[0] == pytest.approx(
        stats.beta.cdf(0.3, 4, 0.6)
    )


@pytest.mark.parametrize(
    ("p", "shapes", "cause"),
    [
        ([0.5], {}, "at least 100"),
        ([0.5] * 200, {}, "all alike"),
        ([1.5], {}, "outside 0 to 1"),
        ([0.5], {"a": 2}, "both"),
    ],
)
def test_bad_input_names_its_cause(p, shapes, cause):
    with pytest.raises(omicmr.InputError, match=cause):
        omicmr.calibrate(raw(p), **shapes)


def test_each_outcome_has_its_own_curve_and_the_corrections_are_over_all():
    p = np.random.default_rng(0).beta([[4], [2]], 0.6, (2, 150))
    both = omicmr.calibrate(raw(p.ravel()).assign(outcome=["CAD"] * 149 + ["cad"] + ["T2D"] * 150))
    assert both.details == {
        "CAD": omicmr.calibrate(raw(p[0])).details,
        "T2D": omicmr.calibrate(raw(p[1])).details,
    }
    np.testing.assert_allclose(both.estimates.p_bonferroni, np.minimum(300 * both.estimates.p, 1))
