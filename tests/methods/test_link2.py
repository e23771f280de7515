import numpy as np
import pandas as pd
import pytest
from bed_reader import open_bed
from numpy.testing import assert_allclose

from omicmr import Genotypes, InputError
from omicmr.data.marginals import Marginals
from omicmr.ld import Ld
from omicmr.methods.link2 import Link2Settings, fit_components, link2
from omicmr.methods.near_copies import prune
from tests.reference import link2 as twin

COLUMNS = {
    "beta": "alpha",
    "se": "se(alpha)",
    "h2_pleiotropy": "sigma_y",
    "pleiotropy_se": "se(sigma_y)",
    "h2_exposure": "sigma_x",
}


@pytest.fixture(scope="module")
def reference(shared):
    genotypes = Genotypes(shared / "data/mrlink/reference_cohort")
    bed = open_bed(shared / "data/mrlink/reference_cohort.bed")
    common = np.flatnonzero(np.abs(bed.read(dtype="int8").mean(0) / 2 - 0.5) < 0.495)
    return (
        bed.sid[common],
        bed.allele_1[common],
        bed.bp_position[common],
        Ld.from_genotypes(genotypes, 0).take(common),
    )


def exact(r):
    return Ld(r, 0)


def simulated(m=120, outcomes=1, seed=0):
    rng = np.random.default_rng(seed)
    people = np.cumsum(rng.standard_normal((400, m)) * rng.choice([0.05, 4], m), axis=1) + 9 * rng.normal(
        size=(400, 1)
    )
    ld = np.corrcoef(people.T)
    noise = rng.standard_normal((1 + outcomes, 400)) @ ((people - people.mean(0)) / people.std(0)) / 20
    z_x = ld @ rng.normal(0, 1.5, m)
    return z_x + noise[0], 0.3 * z_x + rng.normal(0, 0.3, (outcomes, m)) @ ld + noise[1:], ld


@pytest.mark.parametrize("row", range(10))
def test_regions_match_the_authors_program(shared, reference, row):
    folder, (names, alleles, positions, ld) = shared / "oracles/mrlink2", reference
    expected = pd.read_csv(folder / "expected.tsv", sep="\t").iloc[row]
    start, end = map(int, expected.region.split(":")[1].split("-"))
    traits = []
    for trait in ("exposure", "outcome"):
        table = pd.read_csv(folder / f"{expected.case}_{trait}.txt.gz", sep="\t", index_col=0).reindex(names)
        z = table.beta / table.se * np.where(table.effect_allele == alleles, 1, -1)
        traits.append(
            Marginals.from_z(
                z.where((positions >= start) & (positions <= end)).to_numpy(), table.n_iids.to_numpy()
            )
        )
    ((fit,),) = link2(*traits, ld, Link2Settings(expected.var_explained))
    assert len(fit.variants) == expected.m_snps_overlap
    assert_allclose(
        [getattr(fit, field) for field in COLUMNS], expected[list(COLUMNS.values())].tolist(), rtol=1e-5
    )
    assert_allclose([fit.p, fit.pleiotropy_p], expected[["p(alpha)", "p(sigma_y)"]].tolist(), rtol=1e-5)
    if expected.setting == "default":
        assert names[fit.variants].tolist() == (folder / "variants_kept.txt").read_text().split()
        wanted = pd.read_csv(folder / "likelihoods.tsv", sep="\t", index_col=0).loc[expected.case]
        assert fit.n_components == wanted.n_components
        assert_allclose(fit.nll, wanted[["nll_full", "nll_alpha0", "nll_sigma_y0"]], rtol=0, atol=1e-6)


@pytest.mark.parametrize("seed", range(24))
def test_no_start_of_a_general_optimiser_finds_a_better_fit(seed):
    rng = np.random.default_rng(seed)
    values = np.exp(rng.uniform(-3, 4, rng.choice([5, 30, 200])))
    # Heavy tails, as a few causal variants give, are what makes the likelihood bumpy.
    g, d = rng.standard_t(2, (2, len(values))) * [[0.02], [rng.choice([0, 0.002, 0.02])]]
    c_x, c_y = values * [g, rng.choice([0, 0.4]) * g + d] + rng.normal(size=(2, len(g))) * np.sqrt(
        values / [[2e3], [3e4]]
    )
    (fit,) = fit_components(values, np.column_stack([c_x, c_y]), [(0, 1)], np.array([2e3, 3e4]), np.arange(1))
    best = twin.fit(values, c_x, c_y, 2e3, 3e4, starts=(-1, 0, 1))[1]
    assert (np.array(fit.nll) <= np.array(best) + 1e-8).all()
    at_estimate = twin.negative_log_likelihood(
        fit.beta, fit.h2_exposure, fit.h2_pleiotropy, values, c_x, c_y, 2e3, 3e4
    )
    assert fit.nll[0] == pytest.approx(at_estimate, abs=1e-7)


def test_it_matches_the_twin_under_any_allele_coding_and_thread_count():
    z_x, z_y, ld = simulated(300, outcomes=2)
    fits = link2(Marginals.from_z(z_x, 5e4), Marginals.from_z(z_y, 8e4), exact(ld))[0]
    assert fits[0].beta == pytest.approx(twin.link2(z_x, z_y[0], 5e4, 8e4, ld)[0], rel=1e-4)
    signs = np.random.default_rng(1).choice([-1, 1], 300)
    turned = (
        Marginals.from_z(z_x * signs, 5e4),
        Marginals.from_z(z_y * signs, 8e4),
        exact(ld * np.outer(signs, signs)),
    )
    assert_allclose([f.beta for f in link2(*turned, threads=3)[0]], [f.beta for f in fits], rtol=1e-9)


def test_outcomes_share_a_decomposition_and_a_missing_variant_costs_only_its_own():
    z_x, z_y, ld = simulated(outcomes=4)
    z_y[1, -1], n_y = np.nan, np.full(z_y.shape, 8e4)
    n_y[2, -1] = 7e4
    together = link2(Marginals.from_z(z_x, 5e4), Marginals.from_z(z_y, n_y), exact(ld))[0]
    assert together[0].variants is together[3].variants
    assert [119 in fit.variants for fit in together] == [True, False, False, True]
    for fit, z, n in zip(together, z_y, n_y, strict=True):
        assert link2(Marginals.from_z(z_x, 5e4), Marginals.from_z(z, n), exact(ld))[0][
            0
        ].beta == pytest.approx(fit.beta, rel=1e-10)


def test_what_cannot_be_fitted_gives_a_status():
    z_x, z_y, ld = simulated()
    outcome = Marginals.from_z(z_y, 8e4)
    fits = link2(Marginals.from_z(np.array([z_x * np.nan, z_x * 0]), 5e4), outcome, exact(ld))
    assert [fit.status for (fit,) in fits] == ["too_few_variants", "no_exposure_signal"]
    assert link2(Marginals.from_z(z_x), outcome, exact(ld))[0][0].status == "no_sample_size"
    with pytest.raises(InputError, match="var_explained"):
        Link2Settings(1.5)


def test_the_effect_follows_the_traits_units_and_its_p_does_not():
    z_x, z_y, ld = simulated()
    x, y = Marginals.from_z(z_x, 5e4), Marginals.from_z(z_y[0], 8e4)
    ((fit,),), ((scaled,),) = (
        link2(x, each, Ld(ld)) for each in (y, Marginals(y.beta * 1e-6, y.se * 1e-6, n=y.n))
    )
    assert_allclose([scaled.beta * 1e6, scaled.beta_sd, scaled.p], [fit.beta, fit.beta_sd, fit.p], rtol=1e-6)


@pytest.mark.parametrize("seed", range(6))
def test_pruning_equals_the_full_comparison_when_copies_lie_far_apart(seed):
    order = np.argsort(np.arange(400) + np.random.default_rng(seed).normal(0, 30 * seed, 400))
    ld = simulated(400, seed=seed)[2][np.ix_(order, order)].round(3)
    kept, among = prune(np.arange(400), exact(ld), 400)
    assert kept.tolist() == twin.prune(ld).tolist()
    assert_allclose(among, ld[np.ix_(kept, kept)])
    assert prune(np.arange(400), exact(ld), len(kept) - 1).ld is None
