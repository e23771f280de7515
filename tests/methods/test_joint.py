from dataclasses import replace

import numpy as np
import pytest
from scipy.special import ndtr, softmax

from omicmr import InputError, Ld, Marginals
from omicmr.methods import find_signals
from omicmr.methods.joint import SCALES, JointPriors, JointSettings, joint_model
from omicmr.methods.joint.stages import Genome, ReducedOutcome
from tests.reference import joint as twin

SCALE = 35
PRIORS = JointPriors(
    gene=0.05,
    hidden=0.04,
    eqtl=0.03,
    variant=0.002,
    scales=[scale == SCALE for scale in SCALES],
    routes=dict.fromkeys(JointPriors().routes, 0) | {"20kb": 1},
    loose=0,
)
FIXED = JointSettings(PRIORS, learn=False, overlap=0, background=1, heterogeneity=0, sweeps=8000)


def decaying(variants, decay):
    places = np.arange(variants)
    return decay ** np.abs(places[:, None] - places)


def at(variants, **effects):
    """`at(5, v1=2)` is a vector of 5 with 2 at place 1."""
    vector = np.zeros(variants)
    vector[[int(name[1:]) for name in effects]] = list(effects.values())
    return vector


def locus(weights, effects, r, seed=0):
    noise = np.random.default_rng(seed).normal(size=(len(weights) + 1, len(r))) @ np.linalg.cholesky(r).T
    z = np.vstack([weights, effects]) @ r + noise
    return Marginals(z[:-1], 1), Marginals(z[-1], 1)


SMALL_WEIGHTS = np.array([at(12, v1=200, v6=-100), at(12, v1=150, v10=150)])
SMALL_EFFECTS = [
    {"v1": 16, "v6": -8},
    {"v1": 12},
    {"v1": 14, "v6": 7},
    {"v1": 11, "v10": 10},
    {"v6": -9},
    {"v3": 12},
    {"v1": 1},
]


def assert_exact(fit, exact, atol):
    effectors = [fit.effector_prob[gene] for gene in range(len(exact[1]))]
    np.testing.assert_allclose(fit.pip, exact[0][: len(fit.pip)], atol=atol)
    np.testing.assert_allclose(effectors, exact[1], atol=atol)


@pytest.mark.parametrize("effects", SMALL_EFFECTS)
def test_the_sampler_gives_the_exact_posterior(effects):
    r = decaying(12, 0.5)
    z = r @ at(12, **effects)
    exact = twin.gene_probabilities(z, r, [twin.Gene([(1, w)]) for w in SMALL_WEIGHTS], PRIORS, SCALE)
    assert_exact(joint_model(Marginals(SMALL_WEIGHTS @ r, 1), Marginals(z, 1), Ld(r, 0), FIXED), exact, 0.03)


@pytest.mark.parametrize("effects", SMALL_EFFECTS[:-1])
def test_position_and_an_unmeasured_gene_give_the_exact_posterior(effects):
    """Twelve variants in LD lie among 188 in none, which have no effects."""
    positions, block, r = np.arange(1, 201) * 1250, slice(94, 106), np.eye(200)
    r[block, block] = decaying(12, 0.5)
    weights, z = np.pad(SMALL_WEIGHTS, ((0, 0), (94, 94))), np.pad(r[block, block] @ at(12, **effects), 94)
    spans = {0: (0, 90_000, 100_000), 1: (0, 150_000, 170_000), 2: (0, 120_000, 126_000)}
    genes = []
    for own, (_, start, end) in zip([*SMALL_WEIGHTS, None], spans.values(), strict=True):
        rates = np.exp(-np.maximum(np.maximum(start - positions, positions - end), 0) / 20_000)
        rates *= 1250 / (end - start + 40_000)
        elsewhere = (1 - rates[block].sum()) * 2 * ndtr(-FIXED.outcome_z / SCALE)
        genes.append(twin.Gene([] if own is None else [(1, own)], rates[block], elsewhere))
    exact = twin.gene_probabilities(z[block], r[block, block], genes, PRIORS, SCALE, 2)
    ld = Ld(r, 0, positions=positions)
    assert_exact(
        joint_model(Marginals(weights @ r, 1), Marginals(z, 1), ld, FIXED, gene_spans=spans), exact, 0.03
    )


def test_a_gene_is_not_its_own_neighbour():
    positions, r = np.arange(1, 201) * 1250, np.eye(200)
    spans = {0: (0, 110_000, 120_000), 1: (0, 130_000, 140_000)}
    given = Marginals(at(200, v100=30)[None], 1), Marginals(at(200, v100=9), 1), Ld(r, 0, positions=positions)
    priors = replace(PRIORS, gene=0, hidden=0, routes=dict.fromkeys(PRIORS.routes, 0) | {"neighbours": 1})
    fit = joint_model(*given, replace(FIXED, priors=priors), gene_spans=spans)
    assert fit.effector_prob[1] > 0.3
    assert fit.effector_prob[0] < priors.position


@pytest.mark.parametrize("acting", [5, 6, 8])
def test_an_uncertain_position_is_summed_over(acting):
    r = decaying(12, 0.96)
    exposure_z, z = 7 * r[5], 7 * r[acting]
    # Imputation adds this much noise to the comparison of a signal's places.
    blur = np.sqrt(1 + 0.002 * 7**2)
    alpha = softmax((exposure_z / blur) ** 2 / 2)
    exact = twin.gene_probabilities(
        z / blur, r, [twin.Gene(list(zip(alpha, np.eye(12), strict=True)))], PRIORS, SCALE, 2
    )
    assert_exact(joint_model(Marginals(exposure_z[None], 1), Marginals(z, 1), Ld(r, 0), FIXED), exact, 0.03)


@pytest.mark.parametrize("second", [-3.5, -2.5, 0, 3])
def test_a_weak_effect_at_a_second_eqtl_also_counts_for_the_hidden_route(second):
    r, weights, z = np.eye(12), at(12, v1=200, v6=-120), at(12, v1=5.5, v6=second)
    priors = replace(PRIORS, scales=[scale == 4 for scale in SCALES], eqtl=0.005)
    exact = twin.gene_probabilities(z, r, [twin.Gene([(1, weights)])], priors, 4)
    fit = joint_model(Marginals(weights[None], 1), Marginals(z, 1), Ld(r, 0), replace(FIXED, priors=priors))
    assert_exact(fit, exact, 0.04)


def test_the_error_of_ld_between_two_close_eqtls_is_no_evidence_for_their_gene():
    """Beside a strong signal, both traits differ between the two by more than a small reference explains."""
    r = np.eye(12)
    r[:3, :3] = [[1, 0.19, -0.16], [0.19, 1, 0.915], [-0.16, 0.915, 1]]
    exposure = Marginals((r @ at(12, v1=164, v2=-123))[None], 1)
    outcome = Marginals(at(12, v0=38, v1=22, v2=4), 1)
    fit = joint_model(exposure, outcome, Ld(r, 0), JointSettings(learn=False), outcome_ld=Ld(r, 70))
    assert fit.tables["signals"]["lead"].tolist() == [0]
    assert fit.pip[0] < 0.5


def test_a_quiet_gene_is_as_right_as_the_exact_posterior():
    r = decaying(12, 0.5)
    for seed in range(8):
        z = np.linalg.cholesky(r) @ np.random.default_rng(seed).normal(size=12)
        exact = twin.gene_probabilities(z, r, [twin.Gene([(1, w)]) for w in SMALL_WEIGHTS], PRIORS, SCALE, 2)
        fit = joint_model(Marginals(SMALL_WEIGHTS @ r, 1), Marginals(z, 1), Ld(r, 0), FIXED)
        np.testing.assert_allclose(fit.pip, exact[0], atol=0.01)


R = decaying(300, 0.9)
WEIGHTS = np.array(
    [at(300, v40=20, v140=-14, v250=10), at(300, v40=25, v200=12), at(300, v90=15), np.zeros(300)]
)


# One QTL says that its variant acts, and only the priors say how.
ONE_QTL_PIP = JointPriors.gene / (JointPriors.gene + JointPriors.hidden * JointPriors.qtl + JointPriors.eqtl)


def test_signals_have_their_places_sizes_and_errors():
    signals = find_signals(Marginals(WEIGHTS[:2] @ R / 10, 0.1), Ld(R, 0))
    assert signals.lead.tolist() == [40, 140, 250, 40, 200]
    np.testing.assert_allclose(signals.beta, [2, -1.4, 1, 2.5, 1.2], rtol=1e-3)
    np.testing.assert_allclose(signals.se, 0.1, rtol=1e-3)
    assert signals.variant[signals.in_credible_set()].tolist() == signals.lead.tolist()
    assert signals.take(np.array([1])).lead.tolist() == [40, 200]


@pytest.mark.parametrize(("z", "kilobases"), [(5, [0, 700, 1400, 2800]), (12, [0, 100, 2700, 2800])])
def test_a_weak_signal_is_one_as_far_as_its_ld_goes_on_and_a_strong_one_across_a_gap(z, kilobases):
    r = 0.95 + 0.05 * np.eye(4)
    ld = Ld(r, 0).with_positions(1 + 1000 * np.array(kilobases))
    assert find_signals(Marginals(z * r[0] / 10, 0.1), ld).lead.tolist() == [0]


def test_the_causal_gene_is_told_from_its_bystander():
    fit = joint_model(*locus(WEIGHTS, 0.5 * WEIGHTS[0], R), Ld(R, 0))
    assert fit.pip[0] > 0.95
    assert fit.pip[1:3].max() < 0.05
    assert np.isnan(fit.pip[3])
    assert fit.n_signals.tolist() == [3, 2, 1, 0]
    assert fit.explained_by_genes > 0.9


def test_one_eqtl_leaves_the_gene_level_with_another_route():
    fit = joint_model(*locus(WEIGHTS, WEIGHTS[2], R), Ld(R, 0))
    assert fit.pip[2] == pytest.approx(ONE_QTL_PIP, abs=0.05)
    assert fit.pip[2] + fit.other_route[2] > 0.95


def test_the_tissues_of_a_gene_share_its_prior():
    exposures, outcome = locus(np.repeat(WEIGHTS[2:3], 8, axis=0), WEIGHTS[2], R)
    as_tissues = joint_model(exposures, outcome, Ld(R, 0), genes=["A"] * 8).pip.sum()
    assert as_tissues == pytest.approx(ONE_QTL_PIP, abs=0.05)
    assert joint_model(exposures, outcome, Ld(R, 0)).pip.sum() > 1.2 * as_tissues


def test_a_tissue_that_just_misses_a_signal_costs_its_gene_nothing():
    small, large = at(300, v40=10, v140=3.2), at(300, v40=30, v140=12)
    exposures, outcome = Marginals([small @ R, large @ R], 1), Marginals(2 * small @ R, 1)
    fit = joint_model(exposures, outcome, Ld(R, 0), genes=["A", "A"])
    assert fit.n_signals.tolist() == [1, 2]
    assert fit.pp4.min() > 0.95
    assert fit.pip.sum() > 0.8


def test_what_tissues_share_depends_on_no_allele_or_order():
    exposures, outcome = locus(
        [at(300, v40=12, v48=-3, v140=3), at(300, v40=30, v48=-14, v140=12)],
        at(300, v40=12, v48=-4, v140=4),
        R,
    )
    random = np.random.default_rng(1)
    signs, order = random.choice([-1, 1], 300), random.permutation(300)
    first = joint_model(exposures, outcome, Ld(R, 2000), genes=["A", "A"])
    changed = (Marginals((one.beta * signs)[..., order], 1) for one in (exposures, outcome))
    ld = Ld((R * np.outer(signs, signs))[np.ix_(order, order)], 2000)
    assert first.n_signals[0] < first.n_signals[1]
    np.testing.assert_allclose(joint_model(*changed, ld, genes=["A", "A"]).pip, first.pip, atol=1e-5)
    assert first.effector_prob["A"] > 0.5


def test_two_tags_of_an_untyped_variant_are_not_two_instruments():
    typed, weights = np.arange(300) != 90, at(300, v90=60)
    exposures, outcome = locus([weights], weights / 2, R)
    fit = joint_model(exposures.take(typed), outcome.take(typed), Ld(R[np.ix_(typed, typed)], 0))
    assert fit.n_signals[0] == 2
    assert fit.pip[0] < 0.7


def test_a_small_reference_does_not_turn_one_signal_into_proportional_ones():
    weights, highest = at(300, v90=100), {0: [], 300: []}
    for seed in range(5):
        sample = np.random.default_rng(seed).normal(size=(300, 300)) @ np.linalg.cholesky(R).T
        for people, pips in highest.items():
            fit = joint_model(*locus([weights], weights / 2, R, seed), Ld(np.corrcoef(sample.T), people))
            pips.append(fit.pip[0])
    assert max(highest[300]) < 0.7 < 0.95 < max(highest[0])


def test_alleles_order_units_and_threads_change_nothing():
    exposures, outcome = locus(WEIGHTS, 0.25 * WEIGHTS[0] + WEIGHTS[2] / 2, R)
    random = np.random.default_rng(0)
    signs, order = random.choice([-1, 1], 300), random.permutation(300)
    first = joint_model(exposures, outcome, Ld(R, 2000), threads=1)
    changed = (Marginals((7 * one.beta * signs)[..., order], 7) for one in (exposures, outcome))
    second = joint_model(*changed, Ld((R * np.outer(signs, signs))[np.ix_(order, order)], 2000), threads=2)
    np.testing.assert_allclose(second.pip, first.pip, atol=1e-5)


def test_priors_are_learned_from_many_loci():
    """Every third locus has an effect, whose size is drawn from the default mixture."""
    ld, learned, random = Ld(R, 0), {}, np.random.default_rng(0)
    sizes = random.choice(SCALES, 240, p=JointPriors().mixtures[0]) * random.normal(size=240)
    sizes *= np.arange(240) % 3 == 0
    for name, effects in (("gene", WEIGHTS[0] / np.linalg.norm(WEIGHTS[0])), ("eqtl", at(300, v140=1))):
        loci = [locus(WEIGHTS[:3], effects * size, R, seed) for seed, size in enumerate(sizes)]
        fits = [joint_model(*zip(*loci, strict=True), [ld] * 240, threads=count) for count in (1, 2)]
        assert fits[0].pip.tolist() == fits[1].pip.tolist()
        learned[name] = fits[0].priors
    assert learned["gene"].gene == pytest.approx(80 / 720, rel=0.4)
    # Of an effect at one of three QTLs, the data cannot say whether it is through the gene.
    other = learned["eqtl"]
    assert other.eqtl * 1440 + other.hidden * 720 * other.qtl == pytest.approx(80, rel=0.4)
    assert max(learned["gene"].eqtl, other.gene) < 0.02


def test_overlap_and_a_polygenic_background_are_estimated():
    random, r = np.random.default_rng(0), decaying(1000, 0.3)
    errors = random.normal(size=(20, 2, 1000)) @ np.linalg.cholesky(r).T
    exposures = [Marginals(15 * r[500] + own[:1], 1) for own in errors]
    outcomes = [Marginals(0.6 * own[0] + own[1], 1) for own in errors]
    fit = joint_model(exposures, outcomes, [Ld(r, 0)] * 20)
    assert fit.overlap.mean() == pytest.approx(0.6 / np.sqrt(1.36), abs=0.03)
    assert fit.background == pytest.approx(1 + 0.36 * 2 / 3, abs=0.06)


def test_overlap_takes_the_shared_error_from_a_weak_eqtl():
    exposures, outcome, ld = Marginals(3.9 * R[None, 90], 1), Marginals(3.5 * R[90], 1), Ld(R, 0)
    apart, shared = (
        joint_model(exposures, outcome, ld, replace(FIXED, overlap=rho)).pip[0] for rho in (0, 0.9)
    )
    assert shared < apart / 2


def test_an_outcome_may_lack_variants_or_whole_signals():
    exposures, outcome = locus(WEIGHTS, 0.6 * WEIGHTS[0], R)
    places = np.arange(300)
    fit = joint_model(exposures, outcome.without((places > 230) | (abs(places - 90) < 20)), Ld(R, 0))
    assert fit.pip[0] > 0.8
    assert np.isnan(fit.pip[2])
    assert np.isnan(joint_model(exposures, outcome.without(places >= 0), Ld(R, 0)).pip).all()


def test_extreme_signals_and_ld_that_is_not_positive_definite_give_probabilities():
    rounded = np.round(decaying(300, 0.99), 1)
    exposures, outcome = locus(40 * WEIGHTS, 30 * WEIGHTS[0] - 50 * WEIGHTS[2], decaying(300, 0.99))
    for r in (rounded, decaying(300, 0.99)):
        pip = joint_model(exposures, outcome, Ld(r, 0)).pip[:3]
        assert ((pip >= 0) & (pip <= 1)).all()


def test_a_damaged_region_and_bad_settings_are_refused():
    exposures, outcome = locus(WEIGHTS[:1], WEIGHTS[0], R)
    with pytest.raises(InputError, match="damaged"):
        Genome([], [], FIXED).weigh([ReducedOutcome([b"\xff" * 9], 1.0, 0)], FIXED.priors, 1)
    for make, words in (
        (lambda: JointPriors(gene=0.7), "from 0 to 0.5"),
        (lambda: JointPriors(scales=[1, 2]), "8 weights"),
        (lambda: JointSettings(overlap=2), "from -1 to 1"),
        (lambda: joint_model(exposures, outcome, Ld(np.eye(3))), "same variants"),
    ):
        with pytest.raises(InputError, match=words):
            make()
