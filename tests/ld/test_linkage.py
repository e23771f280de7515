import pickle

import numpy as np
import pytest

from omicmr.base.errors import InputError
from omicmr.data.marginals import Marginals
from omicmr.ld import Ld

COUNTS = np.random.default_rng(0).binomial(2, 0.3, (200, 9))
R = np.corrcoef(COUNTS.T)


@pytest.fixture(params=["matrix", "genotypes"])
def ld(request):
    return Ld(R, frequencies=COUNTS.mean(0) / 2) if request.param == "matrix" else Ld.from_genotypes(COUNTS)


def test_a_part_follows_its_variants_and_alleles_also_after_pickling(ld):
    at, flipped = np.array([7, 2, 4, 3]), np.array([True, False, False, True])
    counts = np.where(flipped, 2 - COUNTS[:, at], COUNTS[:, at])
    expected, part = np.corrcoef(counts.T), ld.take(at, flipped)
    for each in (part, pickle.loads(pickle.dumps(part))):
        np.testing.assert_allclose(each.matrix(), expected, atol=1e-12)
        np.testing.assert_allclose(each.rows([3, 1]), expected[[3, 1]], atol=1e-12)
        np.testing.assert_allclose(each.block(np.array([0]), np.array([1, 3])), expected[:1, [1, 3]])
        np.testing.assert_allclose(each.frequencies, counts.mean(0) / 2)
    np.testing.assert_allclose(part.take(slice(2), flipped[:2]).matrix(), R[np.ix_(at[:2], at[:2])])


def test_noise_grows_with_the_signal_unless_the_ld_is_exact(ld):
    trait = Marginals.from_z(40 * R[3])
    assert ld.people == (200 if ld.has_genotypes else 500)
    assert ld.noise_variance(trait) == pytest.approx(1 + 1600 / ld.people, rel=0.03)
    assert ld.with_people(0).noise_variance(trait) == 1


def test_sizes_that_do_not_match_are_refused(ld):
    with pytest.raises(InputError, match="3 variants and the LD is of 9"):
        ld.noise_variance(Marginals.from_z([1.0, 2.0, 3.0]))
    with pytest.raises(InputError, match="cannot be -1"):
        ld.with_people(-1)
