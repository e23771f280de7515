import json

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from omicmr import Genotypes, InputError
from omicmr.data.marginals import Marginals
from omicmr.ld import Ld
from omicmr.methods.coloc import COLOC, ColocSettings, coloc, condition, prior_sd
from omicmr.methods.finemap import FinemapSettings, fine_map
from omicmr.methods.susie import susie

SEVERAL = ["cond", "mask"]
PAIRS = ["D1_D2", "D3_D4", "S1_S2"]


def oracle(shared, pair):
    folder = shared / "oracles/coloc"
    tables = [pd.read_csv(folder / f"{name}.tsv", sep="\t") for name in pair.split("_")]
    traits = [Marginals(t.beta, t.varbeta**0.5, t.maf, t.n) for t in tables]
    ld = Ld(pd.read_csv(folder / f"ld_{pair}.tsv.gz", sep="\t"), 0)
    expected = json.loads((folder / f"{pair}.expected.json").read_text())
    return *traits, ld, tuple(t.sdY[0] for t in tables), expected


def posteriors(entry):
    return np.array([entry[f"PP.H{h}.abf"] for h in range(5)]).T


@pytest.mark.parametrize("pair", PAIRS)
def test_abf_and_conditioning_match_r(shared, pair):
    first, second, ld, sds, expected = oracle(shared, pair)
    cases = {
        "abf": coloc(first, second, sds=sds),
        "abf_other_priors": coloc(first, second, settings=ColocSettings(5e-4, 2e-5, 5e-6), sds=sds),
        "abf_sdY_estimated": coloc(first, second),
        "abf_trait2_case_control": coloc(first, second.replace(binary=True), sds=sds),
    }
    for case, found in cases.items():
        assert_allclose(found.pp[0], posteriors(expected[case]), rtol=1e-9, err_msg=case)
    table = pd.read_csv(shared / f"oracles/coloc/{pair}.per_snp.expected.tsv.gz", sep="\t")
    assert cases["abf"].best_shared_pp[0] == pytest.approx(table.snp_pp_h4.max(), rel=1e-9)
    beta, se, _ = condition(first, ld, cases["abf"].hit1.tolist(), sds[0])
    assert_allclose([beta, se**2], table[["cond_beta_1", "cond_varbeta_1"]].T, rtol=1e-9)


@pytest.mark.parametrize("mode", ["iterative", "allbutone"])
@pytest.mark.parametrize("method", ["cond", "mask"])
@pytest.mark.parametrize("pair", PAIRS)
def test_signals_match_r_once_its_pairs_of_a_variant_with_itself_are_added(shared, pair, method, mode):
    first, second, ld, sds, expected = oracle(shared, pair)
    expected, settings = expected[f"signals_{method}_{mode}"], ColocSettings(mode=mode)
    wanted = dict(
        zip(zip(expected["hit1"], expected["hit2"], strict=True), posteriors(expected), strict=True)
    )
    firsts, seconds = (
        COLOC[method].signals(trait, ld, settings, sd) for trait, sd in zip((first, second), sds, strict=True)
    )
    found = coloc(first, second, ld, method, settings, sds)
    assert len(found.pp) == len(wanted)
    sums = (firsts.log_bf[:, None] + seconds.log_bf).reshape(len(wanted), -1)
    for pp, hit1, hit2, same in zip(found.pp, found.hit1, found.hit2, sums, strict=True):
        pp[3] += pp[0] * 1e-8 * np.exp(np.where(np.isinf(same), 0, same)).sum()
        assert_allclose(pp / pp.sum(), wanted[f"s{hit1 + 1}", f"s{hit2 + 1}"], rtol=1e-9)


def test_susie_matches_coloc_susie_and_its_sets(shared):
    folder, reference = shared / "oracles/susie", Genotypes(shared / "data/mrlink/reference_cohort")
    stats, expected = (
        pd.read_csv(folder / name, sep="\t") for name in ("stats.tsv.gz", "coloc.expected.tsv")
    )
    ld = Ld(reference.ld(threads=1), 0)
    sets, names = pd.read_csv(folder / "sets.expected.tsv", sep="\t"), stats.variant.to_numpy()
    for pair in (f"g{number:02}" for number in range(1, 19)):
        x, y = (Marginals(stats[f"{pair}_beta_{side}"], stats[f"{pair}_se_{side}"], n=5000) for side in "xy")
        found, wanted = coloc(x, y, ld, "susie", ColocSettings(p12=5e-6)), expected.query("pair == @pair")
        assert len(found.pp) == len(wanted)
        # One outcome has a weak set, on which the two fits stop at slightly different points.
        tolerance = 6e-3 if pair == "g16" else 1e-3
        assert_allclose(np.sort(found.pp[:, 3:], 0), np.sort(wanted[["pp3", "pp4"]], 0), atol=tolerance)
        mapped = fine_map(x, ld, FinemapSettings(method="susie"))
        own = sets[sets.trait == f"{pair}_x"].variants.str.split(",")
        assert sorted(sorted(names[each.members]) for each in mapped.sets) == sorted(map(sorted, own))


def chain(m=200, decay=0.9):
    return decay ** np.abs(np.subtract.outer(np.arange(m), np.arange(m)))


@pytest.mark.parametrize(("n", "people"), [(5000, 0), (None, 0), (5000, 2000)])
@pytest.mark.parametrize("method", SEVERAL)
def test_a_shared_second_signal_is_found_under_any_coding_order_and_unit(method, n, people):
    rng, m, r = np.random.default_rng(0), 200, chain()
    z = np.array([r[[30, 100]].T @ [15, 9], r[[170, 100]].T @ [15, 9]])
    z += rng.standard_normal((2, m)) @ np.linalg.cholesky(r).T
    found = coloc(*(Marginals(row * 0.02, 0.02, 0.5, n) for row in z), Ld(r, people), method)
    assert found.pp.argmax(1).tolist() == [3, 3, 3, 4]
    signs, order, se = rng.choice([-1, 1], m), rng.permutation(m), 0.02 * (1e-6 if n else 1)
    turned = [Marginals(row * se * signs, se, 0.5, n).take(order) for row in z]
    again = coloc(*turned, Ld(r * np.outer(signs, signs), people).take(order), method)
    assert_allclose(again.pp, found.pp, rtol=1e-7)


@pytest.mark.parametrize("method", SEVERAL)
def test_neither_a_small_reference_nor_uneven_samples_make_a_second_signal(method):
    rng, r = np.random.default_rng(0), chain(decay=0.95)
    estimated = np.corrcoef(np.linalg.cholesky(r) @ rng.standard_normal((200, 500)))
    strong = Marginals.from_z(200 * r[100], 1e6)
    assert len(COLOC[method].signals(strong, Ld(estimated, 0)).hit) > 1
    assert COLOC[method].signals(strong, Ld(estimated, 500)).hit.tolist() == [100]
    n = np.where(np.arange(200) % 3, 40_000, 10_000)
    uneven = Marginals.from_z(30 * r[100] * np.sqrt(n / 40_000), n)
    for people in (0, 5000):
        assert COLOC[method].signals(uneven, Ld(r, people)).hit.tolist() == [100]


def test_susie_makes_no_signal_of_carriers_that_a_reference_happens_to_lack():
    r, frequencies = np.eye(200), np.full(200, 0.012)
    z = np.zeros(200)
    z[[10, 90, 150]] = 200, 60, 120
    trait, ld = (
        Marginals.from_z(z, 1e7, frequencies),
        Ld(r, 500, frequencies=np.where(z == 120, 0.4, frequencies)),
    )
    assert len(susie(trait, ld).sets) == 3
    assert sorted(COLOC["susie"].signals(trait, ld).hit) == [10, 150]


def test_a_stack_gives_each_trait_s_own_signals_at_the_variants_that_it_has():
    r = chain()
    z = np.array([r[[30, 100]].T @ [15, 9], np.full(200, np.nan), 12 * r[170]])
    z[2, :50] = np.nan
    found = COLOC["cond"].signals(Marginals.from_z(z, 1e4), Ld(r))
    assert (found.trait.tolist(), found.hit.tolist()) == ([0, 0, 2], [30, 100, 170])
    assert np.isnan(found.log_bf).sum(1).tolist() == [0, 0, 50]


def test_without_sample_sizes_an_sd_that_is_evidently_not_one_is_asked_for():
    se = 0.03 * np.array([[1], [20], [1e-6], [20]]) * np.ones(5)
    traits = Marginals(se, se, 0.3, binary=[False, False, False, True])
    assert_allclose(prior_sd(traits), [0.15, np.nan, np.nan, 0.2])
    with pytest.raises(InputError, match="SD is not 1"):
        coloc(traits.traits(0), traits.traits(1))
    assert_allclose(
        coloc(traits.traits(0), traits.traits(1), sds=(1, 20)).pp, coloc(*[traits.traits(0)] * 2).pp
    )


def test_bad_priors_and_missing_ld_are_refused():
    trait = Marginals.from_z(np.ones(3), 1000)
    with pytest.raises(InputError, match="p12"):
        ColocSettings(p12=0)
    with pytest.raises(InputError, match="needs LD"):
        coloc(trait, trait, method="cond")
