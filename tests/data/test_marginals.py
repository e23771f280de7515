import numpy as np
import pytest

from omicmr.base.errors import InputError
from omicmr.data.marginals import Marginals


def test_a_stack_gives_what_its_traits_give_alone_without_their_absent_effects():
    rng = np.random.default_rng(0)
    beta, se = rng.normal(size=(3, 8)), rng.uniform(0.1, 0.2, (3, 8))
    eaf, n = rng.uniform(0.1, 0.9, (3, 8)), rng.uniform(500, 900, (3, 8))
    beta[0, :2] = n[0, :3] = n[1] = eaf[1, 4] = eaf[2] = np.nan
    stack = Marginals(beta, se, eaf, n)
    assert stack.has_sizes.tolist() == [True, False, True]
    for row in range(3):
        kept = ~np.isnan(beta[row])
        alone = Marginals(beta[row, kept], se[row, kept], eaf[row, kept], n[row, kept])
        for name in ("score_z", "sizes", "frequencies"):
            np.testing.assert_allclose(getattr(stack, name)[row, kept], getattr(alone, name))
        assert stack.trait_variance[row] == pytest.approx(stack.traits(row).take(kept).trait_variance)
    np.testing.assert_array_equal(Marginals.stack([stack.traits(2), stack.traits(0)]).beta, beta[[2, 0]])


def test_z_scores_become_effects_on_a_trait_of_variance_one():
    trait = Marginals.from_z([30.0, -2.0], 10_000, [0.2, 0.6])
    np.testing.assert_allclose(trait.z, [30, -2])
    assert trait.replace(variance=None).trait_variance == pytest.approx(1, abs=1e-3)


@pytest.mark.parametrize(("se", "cause"), [([1, 0], "above 0"), ([1, 1, 1], "shape"), (["a", 1], "numbers")])
def test_bad_arrays_are_refused(se, cause):
    with pytest.raises(InputError, match=cause):
        Marginals([1.0, 2.0], se)
