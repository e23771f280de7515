import json
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.special import logsumexp

from omicmr import InputError
from omicmr.ld.access import rows_of
from omicmr.methods.coloc import COLOC, ColocSettings, RegionTrait, Signal, compare, condition

PAIRS = ["D1_D2", "D3_D4", "S1_S2"]


def oracle(shared, pair):
    folder = shared / "oracles/coloc"
    tables = [pd.read_csv(folder / f"{name}.tsv", sep="\t") for name in pair.split("_")]
    traits = [
        RegionTrait(
            t.beta.to_numpy(), t.varbeta.to_numpy() ** 0.5, t.maf.to_numpy(), t.n.to_numpy(), t.sdY[0]
        )
        for t in tables
    ]
    ld = pd.read_csv(folder / f"ld_{pair}.tsv.gz", sep="\t").to_numpy()
    return *traits, ld, json.loads((folder / f"{pair}.expected.json").read_text())


def posteriors(entry):
    return np.array([entry[f"PP.H{h}.abf"] for h in range(5)]).T


@pytest.mark.parametrize("pair", PAIRS)
def test_abf_and_conditioning_match_r(shared, pair):
    first, second, ld, expected = oracle(shared, pair)
    cases = {
        "abf": (first, second),
        "abf_other_priors": (first, second, None, ColocSettings(5e-4, 2e-5, 5e-6)),
        "abf_sdY_estimated": (replace(first, sd=None), replace(second, sd=None)),
        "abf_trait2_case_control": (first, replace(second, binary=True)),
    }
    for case, arguments in cases.items():
        assert_allclose(COLOC["abf"](*arguments)[0].pp, posteriors(expected[case]), rtol=1e-9, err_msg=case)
    table = pd.read_csv(shared / f"oracles/coloc/{pair}.per_snp.expected.tsv.gz", sep="\t")
    (ours,) = COLOC["abf"](first, second)
    assert ours.best_shared_pp == pytest.approx(table.snp_pp_h4.max(), rel=1e-9)
    assert_allclose(
        condition(first, [ours.hit1], ld[[ours.hit1]]), table[["cond_beta_1", "cond_varbeta_1"]].T, rtol=1e-9
    )


@pytest.mark.parametrize("mode", ["iterative", "allbutone"])
@pytest.mark.parametrize("method", ["cond", "mask"])
@pytest.mark.parametrize("pair", PAIRS)
def test_signals_match_r_once_its_pairs_of_a_variant_with_itself_are_added(shared, pair, method, mode):
    first, second, ld, expected = oracle(shared, pair)
    expected, settings = expected[f"signals_{method}_{mode}"], ColocSettings(mode=mode)
    wanted = dict(
        zip(zip(expected["hit1"], expected["hit2"], strict=True), posteriors(expected), strict=True)
    )
    firsts, seconds = (COLOC[method].signals(trait, rows_of(ld), settings) for trait in (first, second))
    results = COLOC[method](first, second, rows_of(ld), settings)
    assert len(results) == len(wanted)
    for ours, (one, other) in zip(results, [(a, b) for a in firsts for b in seconds], strict=True):
        same = one.open_log_bf + other.open_log_bf
        pp = ours.pp.copy()
        pp[3] += pp[0] * 1e-8 * np.exp(np.where(np.isinf(same), 0, same)).sum()
        assert_allclose(pp / pp.sum(), wanted[f"s{ours.hit1 + 1}", f"s{ours.hit2 + 1}"], rtol=1e-9)


@pytest.mark.parametrize("seed", range(20))
def test_posteriors_equal_a_sum_over_all_pairs_at_any_strength(seed):
    rng, m = np.random.default_rng(seed), 1 + seed % 7
    a, b = rng.exponential(10.0 ** (seed % 5), m) + rng.normal(size=(2, m))
    pairs = np.where(np.eye(m), -np.inf, np.add.outer(a, b))
    logs = np.array([0, logsumexp(a), logsumexp(b), logsumexp(pairs), logsumexp(a + b)])
    logs += np.log([1, 1e-4, 1e-4, 1e-8, 1e-5])
    assert_allclose(
        compare(Signal(0, a), Signal(0, b)).pp, np.exp(logs - logsumexp(logs)), rtol=1e-9, atol=1e-300
    )


@pytest.mark.parametrize("known", [True, False])
@pytest.mark.parametrize("method", ["cond", "mask"])
def test_a_shared_second_signal_is_found_under_any_coding_and_order(method, known):
    rng, m = np.random.default_rng(0), 200
    ld = 0.9 ** np.abs(np.subtract.outer(np.arange(m), np.arange(m)))
    z = np.array([ld[[30, 100]].T @ [15, 8], ld[[170, 100]].T @ [15, 8]])
    z += rng.standard_normal((2, m)) @ np.linalg.cholesky(ld).T
    se, extra = np.full(m, 0.02), (np.full(m, 0.5), 5000) if known else ()
    results = COLOC[method](*(RegionTrait(row * se, se, *extra) for row in z), rows_of(ld))
    assert [result.pp.argmax() for result in results] == [3, 3, 3, 4]
    signs, order = rng.choice([-1, 1], m), rng.permutation(m)
    turned = [RegionTrait((row * se * signs)[order], se, *extra) for row in z]
    again = COLOC[method](*turned, rows_of((ld * np.outer(signs, signs))[np.ix_(order, order)]))
    assert_allclose([result.pp for result in again], [result.pp for result in results], rtol=1e-8)


def test_bad_priors_and_missing_ld_are_refused():
    trait = RegionTrait(np.ones(3), np.ones(3))
    with pytest.raises(InputError, match="--p12"):
        ColocSettings(p12=0)
    with pytest.raises(InputError, match="need LD"):
        COLOC["cond"](trait, trait)
