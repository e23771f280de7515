import numpy as np
import pytest
from numpy.testing import assert_allclose

from omicmr import InputError, Ld, Marginals, _core
from omicmr.methods.clump import ClumpSettings, clump
from omicmr.methods.cojo import CojoSettings, cojo, cojo_many
from omicmr.simulation.haplotypes import simulated_genotypes
from tests.reference import sampling_error as twin


@pytest.fixture(scope="module")
def people():
    """A study's allele counts and LD, and a reference of 500 others."""
    counts = simulated_genotypes(20_500, 300, np.random.default_rng(0)).read()
    return counts[500:].mean(0, dtype=float) / 2, np.corrcoef(counts[500:].T), Ld.from_genotypes(counts[:500])


def test_one_strong_variant_is_one_instrument_unless_the_ld_is_called_exact(people):
    frequencies, r, reference = people
    common = np.flatnonzero(reference.is_common(0.01))[::12]
    traits = Marginals.from_z(100 * r[common], 1e6, frequencies)
    for ld, is_one in ((reference, True), (reference.with_people(0), False)):
        found = cojo_many([(traits.traits(row), ld) for row in range(len(common))])
        assert {len(joint.selected) == 1 for joint in found} == {is_one}


@pytest.mark.parametrize("count", [0, 500])
def test_a_matrix_a_batch_any_alleles_and_any_unit_give_what_genotypes_give_alone(people, count):
    frequencies, r, reference = people
    ld, z = reference.with_people(count), np.array([20, -14, 12]) @ r[[20, 150, 280]]
    trait, flipped = Marginals.from_z(z, 1e5, frequencies), np.arange(300) % 3 == 0
    alone = cojo(trait, ld)
    assert len(alone.selected) >= 2
    sign = np.where(flipped, -1e-9, 1e-9)
    turned = Marginals(trait.beta * sign, trait.se * 1e-9, np.abs(flipped - frequencies), 1e5, 1e-18)
    matrix = Ld(ld.matrix(), count, frequencies=ld.frequencies)
    batch = cojo_many([(trait, matrix), (turned, ld.take(slice(None), flipped))], threads=3)
    for joint, factor in zip(batch, (np.ones(300), sign), strict=True):
        assert joint.selected.tolist() == alone.selected.tolist()
        assert_allclose(joint.beta / factor[joint.selected], alone.beta, rtol=1e-7)
        assert_allclose(joint.se / np.abs(factor[joint.selected]), alone.se, rtol=1e-7)


def test_joint_standard_errors_carry_the_error_of_the_reference():
    rng, r = np.random.default_rng(0), np.array([[1, 0.5, 0.1], [0.5, 1, -0.3], [0.1, -0.3, 1]])
    root, effects, errors = np.linalg.cholesky(r), np.array([70, -45, 60]), []
    for _ in range(400):
        trait = Marginals.from_z(r @ effects + root @ rng.standard_normal(3), 1e9, 0.5)
        joint = cojo(trait, Ld(np.corrcoef(root @ rng.standard_normal((3, 800))), 800))
        errors.append((joint.beta - effects * trait.se) / joint.se)
    assert_allclose(np.std(errors, axis=0), 1, atol=0.12)


def test_conditioning_equals_its_twin(people):
    _, r, reference = people
    common = np.flatnonzero(reference.is_common(0.01))
    ld, rng, signals = reference.take(common), np.random.default_rng(0), [5, 200, 90]
    trait = Marginals.from_z(
        np.array([30, -14, 12]) @ r[common[signals]][:, common], rng.uniform(1e4, 4e4, len(ld))
    )
    left, _, variance, _ = _core.condition(trait, Ld(ld.matrix(), 500, frequencies=ld.frequencies), signals)
    expected = twin.condition(trait.score_z, ld.matrix(), ld.frequencies, trait.n, 500, signals)
    assert_allclose([left, variance], expected, rtol=1e-7, atol=1e-8)


def test_absent_effects_and_distant_variants_are_passed_over():
    r = np.array([[1, 0.9, 0.9], [0.9, 1, 0.9], [0.9, 0.9, 1]])
    trait, ld = Marginals.from_z([np.nan, 10, 9], 1e4), Ld(r, positions=[1, 2, 500])
    assert cojo(trait, ld).selected.tolist() == [1]
    assert cojo(trait, ld, CojoSettings(ld_window=100)).selected.tolist() == [1, 2]
    assert clump(trait, ld).tolist() == [1, 1, 1]
    assert clump(trait, ld, ClumpSettings(window=100)).tolist() == [1, 1, 2]
    assert len(cojo(trait.take(slice(1)), ld.take(slice(1))).selected) == 0
    with pytest.raises(InputError, match="position order"):
        cojo(trait, ld.with_positions([3, 2, 1]).with_people(0).take(np.array([2, 0, 1])))
