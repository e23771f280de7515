"""`simulate bma` and `evaluate bma`."""

import numpy as np
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal
from sklearn.metrics import roc_auc_score

import omicmr
from omicmr.simulation.bma_study import roc_curve


def test_bma_finds_the_truth_in_the_files_that_simulate_writes(cli, tmp_path):
    words = ["--panel", "3000x15", "--setting", "B", "--r2", 0.5, "--out", tmp_path]
    assert cli("simulate", "bma", *words).exit_code == 0
    data = omicmr.load(tmp_path)
    assert sorted(data.truth.effect[data.truth.causal]) == [-0.3] * 4 + [0.3] * 4
    x = data.wide.filter(like="beta_M").to_numpy()
    np.testing.assert_allclose(x.std(0, ddof=1), 1)
    assert np.corrcoef(x @ data.truth.effect, data.wide.beta_outcome)[0, 1] ** 2 == pytest.approx(
        0.5, abs=0.04
    )
    found = omicmr.bma(tmp_path / "wide.tsv", outcome="outcome", skip="sensitivity").exposures
    assert set(found.exposure[found.mip > 0.9]) == set(data.truth.exposure[data.truth.causal])


def test_the_metabolite_matrix_is_pruned_to_the_papers_92(shared):
    truth = omicmr.simulate("bma", matrix=shared / "data/nmr118/metabolite_beta.tsv").truth
    known = pd.read_csv(shared / "data/nmr118/metabolites.tsv", sep="\t")
    assert truth.exposure.tolist() == known.column[known.d92_keep_first == 1].tolist()


def test_a_wide_table_serves_as_the_matrix():
    wide = omicmr.simulate("bma").wide.drop(columns=["beta_outcome", "se_outcome"])
    plain = wide.rename(columns=lambda name: name.removeprefix("beta_")).assign(empty=np.nan)
    assert_frame_equal(*(omicmr.simulate("bma", matrix=table, panel="6").wide for table in (wide, plain)))


def test_roc_curves_treat_ties_as_a_random_order():
    evidence, causal = np.array([3.0, 2, 0, 0, 0, 0]), np.array([1, 0, 1, 0, 0, 0], bool)
    auc, rates = roc_curve(evidence, causal)
    assert auc == pytest.approx(roc_auc_score(causal, evidence))
    np.testing.assert_allclose(rates[[0, 25, 50, 100]], [0.5, 0.5, 0.5 + 1 / 6, 1])


def test_every_method_does_well_on_easy_data():
    result = omicmr.evaluate("bma", panels="2000x9", settings="A", r2=0.8, replicates=3)
    assert len(result.summary) == 6
    assert (result.summary.auc > 0.95).all()
    assert (result.summary.mse < 1e-3).all()
    assert (result.roc[result.roc.fpr == 0.01].tpr > 0.9).all()


def test_a_scenario_depends_neither_on_the_others_nor_on_the_workers():
    common = {"panels": "20x30", "methods": ["bma", "mv_ivw"], "replicates": 12, "r2": 0.5}
    alone = omicmr.evaluate("bma", settings="B", threads=1, **common).summary
    among = omicmr.evaluate("bma", threads=2, **common).summary
    assert_frame_equal(among[2:].reset_index(drop=True), alone, check_exact=True)
    assert alone.replicates.tolist() == [12, 0]


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"panels": "12"}, "needs `matrix`"),
        ({"panels": "big"}, "A panel is"),
        ({"panels": "999999999x999"}, "It may have"),
        ({"panels": "50x8"}, "too small"),
        ({"settings": "C"}, "no setting"),
        ({"r2": [1.0]}, "from 0.001 to 0.999"),
        ({"methods": "ivw"}, "cannot be ivw"),
        ({"replicates": 1}, "from 2 to"),
    ],
)
def test_bad_settings_are_refused(settings, message):
    with pytest.raises(omicmr.InputError, match=message):
        omicmr.evaluate("bma", **settings)


def test_a_flag_of_another_design_is_refused():
    with pytest.raises(omicmr.InputError, match="does not use `b_e`"):
        omicmr.simulate("bma", b_e=0.1)
