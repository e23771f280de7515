import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import omicmr
from omicmr.commands.designs.transcriptome import OUTCOME_STATS
from omicmr.methods.coloc import ColocSettings, coloc
from tests.methods.test_coloc import PAIRS, oracle, posteriors
from tests.studies import WINDOW

POSTERIORS = [f"pp{hypothesis}" for hypothesis in range(5)]


def inputs(shared, pair):
    first, second = (shared / f"oracles/coloc/{name}.tsv" for name in pair.split("_"))
    return {"exposure_stats": first, "outcome_stats": second}


@pytest.mark.parametrize("pair", PAIRS)
def test_abf_matches_r_without_ld(shared, pair, cli, tmp_path):
    *_, sds, expected = oracle(shared, pair)
    files = inputs(shared, pair)
    words = ["--exposure-stats", files["exposure_stats"], "--outcome-stats", files["outcome_stats"]]
    assert cli("coloc", *words, "--out", tmp_path, "--no-report").exit_code == 0
    known = files | {"exposure_sd": sds[0], "outcome_sd": sds[1]}
    results = {
        "abf_sdY_estimated": omicmr.load(tmp_path),
        "abf": omicmr.coloc(**known),
        "abf_other_priors": omicmr.coloc(**known, p1=5e-4, p2=2e-5, p12=5e-6),
        "abf_trait2_case_control": omicmr.coloc(**files, exposure_sd=sds[0], binary=pair[-2:]),
    }
    for case, result in results.items():
        assert_allclose(result.coloc[POSTERIORS].iloc[0], posteriors(expected[case]), rtol=1e-9, err_msg=case)


@pytest.mark.parametrize("mode", ["iterative", "allbutone"])
@pytest.mark.parametrize("pair", PAIRS)
def test_a_matrix_gives_rs_signals_and_the_posteriors_on_arrays(shared, pair, mode):
    first, second, ld, sds, expected = oracle(shared, pair)
    settings = {
        "ld": shared / f"oracles/coloc/ld_{pair}.tsv.gz",
        "ld_people": 0,
        "exposure_sd": sds[0],
        "outcome_sd": sds[1],
    }
    result = omicmr.coloc(**inputs(shared, pair), **settings, mode=mode)
    assert result.dropped.empty
    for method in ("cond", "mask"):
        found = result.coloc.query("method == @method").set_index(["exposure_hit", "outcome_hit"])
        hits = expected[f"signals_{method}_{mode}"]
        assert set(found.index) == set(zip(hits["hit1"], hits["hit2"], strict=True))
        own = coloc(first, second, ld, method, ColocSettings(mode=mode), sds)
        pairs = [(f"s{one + 1}", f"s{other + 1}") for one, other in zip(own.hit1, own.hit2, strict=True)]
        assert_allclose(found.loc[pairs, POSTERIORS], own.pp, 1e-8)


def test_an_unusable_row_costs_only_itself_beside_a_matrix_without_labels(shared):
    files, ld = inputs(shared, "S1_S2"), oracle(shared, "S1_S2")[2].matrix()
    table = pd.read_csv(files["exposure_stats"], sep="\t")
    table.loc[3, "beta"] = np.nan
    found = omicmr.coloc(**files | {"exposure_stats": table}, ld=ld)
    without = omicmr.coloc(
        **files | {"exposure_stats": table.drop(3)}, ld=np.delete(np.delete(ld, 3, 0), 3, 1)
    )
    # The outcome keeps its row there, which counts in the estimate of its standard deviation.
    pd.testing.assert_frame_equal(found.coloc, without.coloc, rtol=0.01)
    assert set(found.dropped.variant) == {"s4"}


def test_a_scan_needs_no_reference_for_abf_and_agrees_with_cis(study):
    scan = {"exposure_stats": study.stats, "outcome_stats": study.folder / OUTCOME_STATS}
    scan |= {"genes": study.genes, "window": WINDOW}
    alone = omicmr.coloc(**scan).coloc
    assert len(alone) == 12 * 3
    assert alone.exposure[0] in study.truth.query("effect != 0").gene.tolist()
    pd.testing.assert_frame_equal(
        omicmr.cis(**scan, reference=study.reference, methods="abf", maf=0).coloc, alone
    )


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"methods": "cond"}, "cond needs LD"),
        ({"methods": "ivw"}, "Choose from: abf"),
        ({"mode": "iterative"}, "`mode` is for"),
        ({"p12": 2.0}, "p12"),
        ({"exposure_sd": 0.0}, "exposure_sd"),
        ({"region": "1:1-10"}, "need positions"),
    ],
)
def test_bad_arguments_are_refused(settings, cause, shared):
    with pytest.raises(omicmr.InputError, match=cause):
        omicmr.coloc(**inputs(shared, "S1_S2"), **settings)
