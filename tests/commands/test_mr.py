import json

import numpy as np
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal

import omicmr
from omicmr import InputError

WIDE_NAMES = {"bx": "beta_x", "bx_se": "se_x", "by": "beta_y", "by_se": "se_y", "nx": "n_x", "ny": "n_y"}


def oracle_table(shared, name):
    return pd.read_csv(shared / f"oracles/univariable/{name}.tsv", sep="\t").rename(columns=WIDE_NAMES)


@pytest.fixture
def wide():
    """Exposure a has the first 20 variants and an effect of 0.5; b has the other 10 and none."""
    rng, own = np.random.default_rng(0), np.arange(30) < 20
    a, b = rng.uniform(0.1, 0.3, (2, 30)) * [own, ~own]
    table = pd.DataFrame(
        {"variant": [f"rs{i}" for i in range(30)], "effect_allele": "A", "other_allele": "G"}
    )
    for name, truth in {"a": a, "b": b, "y": 0.5 * a}.items():
        table[f"beta_{name}"], table[f"se_{name}"] = truth + rng.normal(0, 0.01, 30), 0.01
    return table


def labelled_ld(table, ld):
    return pd.concat(
        [table[["variant", "effect_allele", "other_allele"]], pd.DataFrame(ld, columns=table.variant)], axis=1
    )


def test_the_command_line_gives_the_oracle_and_all_that_a_plot_needs(shared, cli, tmp_path):
    oracle_table(shared, "bmi_chd").to_csv(tmp_path / "wide.csv", index=False)
    assert cli("mr", tmp_path / "wide.csv", "--outcome", "y", "--out", tmp_path / "out").exit_code == 0
    result = omicmr.load(tmp_path / "out")
    expected = json.loads((shared / "oracles/univariable/bmi_chd.expected.json").read_text())
    ivw, egger = (result.estimates.set_index("method").loc[method] for method in ("ivw", "egger"))
    wanted = expected["MendelianRandomization"]["ivw_random"]
    assert [ivw.beta, ivw.ci_low, ivw.ci_high, ivw.q_p] == pytest.approx(
        [wanted["beta"], *wanted["ci"], wanted["Q_p"]]
    )
    assert [egger.ci_low, egger.ci_high] == pytest.approx(expected["MendelianRandomization"]["egger_t"]["ci"])
    wanted = expected["TwoSampleMR"]
    variants = result.variants.set_index("variant").loc[wanted["wald"]["variant"]]
    assert variants.ratio_se.tolist() == pytest.approx(wanted["wald"]["se"])
    assert variants.loo_beta.tolist() == pytest.approx(wanted["leave_one_out_ivw"]["beta"])
    assert result.diagnostics.steiger_direction.tolist() == ["forward"]
    assert result.presso.global_p[0] < 0.001


def test_correlated_instruments_match_the_oracle_in_any_row_order(shared):
    table, folder = oracle_table(shared, "mixed_signs"), shared / "oracles/univariable"
    expected = json.loads((folder / "mixed_signs.expected.json").read_text())
    result = omicmr.mr(table[::-1], outcome="y", ld=folder / "mixed_signs.ld.tsv", ld_people=0)
    beta = result.estimates.set_index("method").beta
    assert beta["ivw"] == pytest.approx(expected["MendelianRandomization"]["ivw_random"]["beta"], rel=1e-9)
    assert beta["lda_egger"] == pytest.approx(expected["lda_mr_egger"]["joint"]["beta"], rel=1e-9)
    table = oracle_table(shared, "calcium_glucose")
    assert omicmr.mr(table, outcome="y", ld=folder / "calcium_glucose.ld.tsv").dropped.empty


def test_unaligned_ld_is_refused_with_its_cause(shared):
    folder = shared / "data/real_cis/cd40_unaligned_ld"
    with pytest.raises(InputError, match=r"ld\.txt\.gz does not fit.*Prot.*do not follow the effect alleles"):
        omicmr.mr(folder / "sumstats.tsv", outcome="HF", ld=folder / "ld.txt.gz")


def test_each_exposure_has_its_own_instruments_whatever_else_is_run(wide):
    result = omicmr.mr(wide, outcome="y", methods="all")
    estimates = result.estimates.set_index(["exposure", "method"])
    assert (estimates.status == "ok").all()
    assert estimates.loc["a"].beta.tolist() == pytest.approx([0.5] * 18, abs=0.1)
    assert result.diagnostics.n_instruments.tolist() == [20, 10]
    alone = omicmr.mr(wide, outcome="y", exposures="b", methods="mode").estimates
    assert alone.se[0] == estimates.loc["b", "mode"].se
    assert omicmr.mr(wide, outcome="y", methods="ivw", instrument_p=1).estimates.n_instruments.tolist() == [
        30,
        30,
    ]


def test_alleles_rows_and_threads_change_nothing(wide):
    ld = labelled_ld(wide, 0.2 ** np.abs(np.subtract.outer(np.arange(30), np.arange(30))))
    turned = wide.copy()
    turned.loc[::3, ["beta_a", "beta_b", "beta_y"]] *= -1
    turned.loc[::3, ["effect_allele", "other_allele"]] = ["G", "A"]
    one = omicmr.mr(wide, outcome="y", methods="all", ld=ld, threads=1)
    other = omicmr.mr(turned.sample(frac=1, random_state=1), outcome="y", methods="all", ld=ld, threads=2)
    for name in ("estimates", "diagnostics", "presso"):
        assert_frame_equal(one.tables[name], other.tables[name], rtol=1e-8)


def test_every_lost_variant_has_a_reason(wide):
    ld = np.eye(30)
    ld[0, 1] = ld[1, 0] = 1
    wide.loc[1, "beta_a"] = 0.99 * wide.beta_a[0]
    wide.loc[1, "beta_y"] = wide.beta_y[0]
    ld[2] = ld[:, 2] = np.nan
    ld = labelled_ld(wide, ld).drop(index=3, columns="rs3")
    wide.loc[4, "other_allele"], wide.loc[5, "se_y"] = "C", np.nan
    result = omicmr.mr(wide, outcome="y", exposures="a", methods="ivw", ld=ld)
    reasons = result.dropped.set_index("variant").reason.sort_index()
    words = ["shared with stronger", "are missing", "absent", "alleles differ", "no standard error"]
    assert all(word in reason for word, reason in zip(words, reasons, strict=True))
    assert result.estimates.n_instruments[0] == 15


def test_too_little_data_gives_statuses(wide):
    result = omicmr.mr(wide[:2], outcome="y")
    assert result.estimates.status.tolist()[:12] == [
        *["ok"] * 2,
        *["too_few_instruments"] * 4,
        *["no_instruments"] * 6,
    ]
    blind = omicmr.mr(
        wide.drop(columns=["se_a", "se_b"]), outcome="y", exposures="a", methods="all"
    ).estimates
    assert (
        blind.method[blind.status != "ok"].tolist()
        == "divw median mode presso raps cml mv_divw mv_raps mv_cml".split()
    )


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"methods": "link2"}, "omicmr cis"),
        ({"outcome": "z"}, "no column beta_z"),
        ({"exposures": ["y"]}, "both"),
        ({"instrument_p": 0}, "above 0"),
        ({"instrument_p": 0.1, "methods": "lasso"}, "has none"),
        ({"ld_variants": "a.bim"}, "labels the rows"),
        ({"ld": np.eye(3)}, "without labels"),
    ],
)
def test_bad_arguments_are_refused(wide, arguments, message):
    with pytest.raises(InputError, match=message):
        omicmr.mr(wide, **{"outcome": "y", **arguments})
