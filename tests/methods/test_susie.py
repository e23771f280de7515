import numpy as np
import pandas as pd
import pytest

from omicmr import Genotypes, InputError, Ld, Marginals
from omicmr.methods.susie import SusieSettings, susie
from tests.reference import susie as twin

VARIANTS = 200


def region(seed, effects=(12, -7)):
    random, places = np.random.default_rng(seed), np.arange(VARIANTS)
    r = 0.95 ** np.abs(places[:, None] - places)
    causal = np.array([40, 130])[: len(effects)]
    return r[:, causal] @ effects + np.linalg.cholesky(r) @ random.normal(size=VARIANTS), r


def test_exact_ld_gives_the_probabilities_and_sets_of_susier(shared):
    folder, genotypes = shared / "oracles/susie", Genotypes(shared / "data/mrlink/reference_cohort")
    ld = Ld(genotypes.ld(), people=0)
    stats, pips, sets, fits = (
        pd.read_csv(folder / name, sep="\t")
        for name in ("stats.tsv.gz", "pip.expected.tsv.gz", "sets.expected.tsv", "fits.expected.tsv")
    )
    for trait, bound in zip(fits.trait, fits.elbo, strict=True):
        beta, se = (stats[trait.replace("_", f"_{column}_")] for column in ("beta", "se"))
        fit = susie(Marginals(beta, se, n=5000), ld)
        np.testing.assert_allclose(fit.pip, pips[trait], atol=1e-3, err_msg=trait)
        assert fit.lower_bound - 2500 * np.log(2 * np.pi) - 2499.5 == pytest.approx(bound, abs=0.01)
        expected = [set(names.split(",")) for names in sets.variants[sets.trait == trait]]
        assert len(fit.sets) == len(expected), trait
        for found in fit.sets:
            # Variants in perfect LD tie for a set's last places.
            names = set(stats.variant[found.variants])
            assert max(len(names & one) / len(names | one) for one in expected) >= 0.75, trait


@pytest.mark.parametrize("people", [0, 500])
@pytest.mark.parametrize("seed", range(3))
def test_the_kernel_agrees_with_its_twin(seed, people):
    z, r = region(seed, (30, -9))
    fit = susie(Marginals(z, 1), Ld(r, people), SusieSettings(max_signals=3, tolerance=1e-6))
    np.testing.assert_allclose(fit.pip, twin.susie(z, r, people, effects=3), atol=0.02 if people else 1e-3)
    assert [found.variants[0] for found in fit.sets] == pytest.approx([40, 130], abs=3)


def test_a_small_reference_invents_no_second_set_beside_a_strong_signal():
    counts = {0: [], 300: []}
    for seed in range(10):
        z, r = region(seed, (100,))
        sample = np.random.default_rng(seed).normal(size=(300, VARIANTS)) @ np.linalg.cholesky(r).T
        for people, found in counts.items():
            found.append(len(susie(Marginals(z, 1), Ld(np.corrcoef(sample.T), people)).sets))
    assert counts[300] == [1] * 10
    assert min(counts[0]) > 1


def test_alleles_order_and_unit_change_nothing():
    z, r = region(1)
    random = np.random.default_rng(0)
    signs, order = random.choice([-1, 1], VARIANTS), random.permutation(VARIANTS)
    first = susie(Marginals(z, 1, n=9000), Ld(r))
    changed = (r * np.outer(signs, signs))[np.ix_(order, order)]
    second = susie(Marginals((50 * z * signs)[order], 50, n=9000), Ld(changed))
    np.testing.assert_allclose(second.pip, first.pip[order], atol=1e-8)


def test_an_absent_or_unweighted_variant_has_no_probability():
    z, r = region(2)
    lead = np.abs(z).argmax()
    absent = susie(Marginals(np.where(np.arange(VARIANTS) == lead, np.nan, z), 1), Ld(r))
    unweighted = susie(Marginals(z, 1), Ld(r), weights=np.arange(VARIANTS) != lead)
    assert absent.pip[lead] == unweighted.pip[lead] == 0
    assert np.isnan(absent.log_bf[:, lead]).all()
    np.testing.assert_allclose(absent.pip, unweighted.pip, atol=1e-6)


def test_no_signal_gives_no_effect():
    fit = susie(Marginals(np.zeros(5), 1), Ld(np.eye(5)))
    assert (fit.sets, fit.pip.tolist(), fit.signal_log_bf.shape) == ([], [0] * 5, (0, 5))


def test_bad_arguments_are_named():
    with pytest.raises(InputError, match="No variant has both"):
        susie(Marginals([np.nan, 1], 1), Ld(np.eye(2)), weights=[1, 0])
    with pytest.raises(InputError, match="one finite number"):
        susie(Marginals([1, 1], 1), Ld(np.eye(2)), weights=[1])
    with pytest.raises(InputError, match="coverage"):
        SusieSettings(coverage=1)
