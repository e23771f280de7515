import numpy as np
import pandas as pd
import pytest

import omicmr
from omicmr.simulation.haplotypes import simulated_genotypes
from tests.studies import assert_same_tables, reshuffled

SMALL = {"causal_variants": 3, "methods": ["sparse", "ridge"]}


@pytest.fixture(scope="module")
def region():
    return simulated_genotypes(6000, 300, np.random.default_rng(0))


def test_the_sparse_model_holds_its_level_where_the_ridge_with_one_curve_does_not(region):
    result = omicmr.evaluate("link", genotypes=region, replicates=160, b_u=1.0, b_e=0.4, **SMALL)
    rows = result.summary.set_index(["pleiotropy", "b_e", "method"])
    assert rows["rate_0.05"]["ld", 0, "sparse"] < 0.1 < 0.25 < rows["rate_0.05"]["ld", 0, "ridge_one_curve"]
    assert rows["rate_0.05"]["none", 0.4, "sparse"] > 0.5
    assert rows.coverage["ld", 0.4, "sparse"] > 0.88
    assert rows.prob_pleiotropy["none", 0, "sparse"] < 0.3 < 0.7 < rows.prob_pleiotropy["ld", 0, "sparse"]


def test_threads_change_no_bit(region):
    one, three = (
        omicmr.evaluate("link", genotypes=region, replicates=70, threads=n, b_e=0, **SMALL) for n in (1, 3)
    )
    assert_same_tables(one, three, exact=True)


def test_simulated_files_are_the_first_replicate_of_evaluate(region, tmp_path):
    made = omicmr.simulate("link", genotypes=region, b_e=0.3, seed=2, out=tmp_path)
    found = omicmr.link(
        exposure_stats=tmp_path / "exposure_stats.tsv",
        genotypes=tmp_path / "cohort",
        reference=tmp_path / "reference",
        phenotype=tmp_path / "phenotype.tsv",
        model="ridge",
    ).estimates
    runs = omicmr.evaluate("link", genotypes=region, replicates=2, b_e=0.3, seed=2, **SMALL).runs
    (run,) = runs.query(
        "replicate == 0 and method == 'ridge' and pleiotropy == 'ld' and b_e > 0"
    ).itertuples()
    assert (found.beta[0], found.p_raw[0]) == pytest.approx((run.beta, run.p), rel=1e-3)
    assert made.truth.trait.value_counts().to_dict() == {"exposure": 3, "unobserved": 3}


def test_cohorts_are_stacked_whichever_allele_they_count(region, tmp_path):
    first, second = region.subset(slice(0, 3000)), reshuffled(region.subset(slice(3000, None)), 1)
    omicmr.simulate("link", genotypes=[first, second], out=tmp_path)
    stacked = omicmr.Genotypes(tmp_path / "cohort")
    places = pd.Index(region.variants.variant).get_indexer(stacked.variants.variant)
    np.testing.assert_array_equal(stacked.read().sum(axis=0), region.read().sum(axis=0)[places])


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"variations": "odd"}, "`variations` cannot be odd"),
        ({"methods": "lasso"}, "`methods` cannot be lasso"),
        ({"causal_variants": 0}, "whole numbers from 1"),
        ({"causal_variants": 1, "pleiotropy": "partial"}, "at least 2"),
        ({"pleiotropy": "none", "b_u": 1.0}, "Drop one"),
        ({"b_e": np.nan}, "`b_e` takes numbers"),
        ({"replicates": 10**9}, "`replicates` must be"),
        ({"region": "7:1-100"}, "no variant in `region`"),
    ],
)
def test_bad_settings_are_refused(region, settings, message):
    with pytest.raises(omicmr.InputError, match=message):
        omicmr.evaluate("link", genotypes=region, **settings)
