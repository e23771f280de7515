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
    assert blind.method[blind.status != "ok"].tolist() == [
        "divw",
        "median",
        "mode",
        "presso",
        "raps",
        "cml",
        "mv_divw",
        "mv_raps",
        "mv_cml",
    ]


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


@pytest.mark.parametrize("factor", [1e-6, 1e6])
@pytest.mark.parametrize("trait", ["a", "y"])
def test_a_traits_unit_changes_only_the_scale_of_its_estimates(wide, trait, factor):
    wide.loc[3, "beta_y"] += 0.1
    scaled = wide.assign(**{name: wide[name] * factor for name in (f"beta_{trait}", f"se_{trait}")})
    one, other = (omicmr.mr(table, outcome="y", methods="all") for table in (wide, scaled))
    gain = factor if trait == "y" else np.where(one.estimates.exposure == "a", 1 / factor, 1)
    np.testing.assert_allclose(other.estimates.beta / gain, one.estimates.beta, rtol=1e-4, atol=1e-7)
    unitless = ["status", "p", "fdr", "q", "pleiotropy_p", "tuning"]
    assert_frame_equal(other.estimates[unitless], one.estimates[unitless], rtol=1e-3)
    assert_frame_equal(other.diagnostics, one.diagnostics, rtol=1e-6)


def test_the_main_estimate_is_not_biased_by_weak_instruments():
    rng = np.random.default_rng(3)
    truth = rng.normal(0, 0.03, 2000)
    table = pd.DataFrame({"variant": [f"rs{i}" for i in range(2000)], "se_x": 0.01, "se_y": 0.01})
    table["beta_x"], table["beta_y"] = truth + rng.normal(0, 0.01, (2, 2000))
    result = omicmr.mr(table, outcome="y", threads=1)
    main, ivw = result.estimates.iloc[0], result.estimates.iloc[1]
    assert main.method == result.details["default_method"] == "divw"
    assert ivw.ci_high < main.ci_low < 1 < main.ci_high


def test_neighbours_need_ld_or_a_word_that_they_are_independent(wide):
    expected = omicmr.mr(wide, outcome="y", methods="ivw").estimates
    close = wide.assign(chrom=1, pos=1000 + 2000 * np.arange(30))
    with pytest.raises(InputError, match=r"19 of the 20 instruments .* within 250,000 bp"):
        omicmr.mr(close, outcome="y", methods="ivw")
    accepted = [
        (close, {"independent": True}),
        (close, {"ld": labelled_ld(wide, np.eye(30))}),
        (close.assign(independent=True), {}),
        (close.assign(pos=np.append(1_000_001, 1_000_000 * np.arange(1, 30))), {}),
    ]
    for table, flags in accepted:
        assert_frame_equal(omicmr.mr(table, outcome="y", methods="ivw", **flags).estimates, expected)


def test_a_binary_outcome_has_odds_ratios(wide):
    assert "odds_ratio" not in omicmr.mr(wide, outcome="y", methods="egger").estimates
    for table, kind in ((wide, "binary"), (wide.assign(binary_y=True), "auto")):
        fits = omicmr.mr(table, outcome="y", methods="egger", outcome_type=kind).estimates
        np.testing.assert_allclose(
            np.log(fits[["odds_ratio", "or_low", "or_high"]]), fits[["beta", "ci_low", "ci_high"]]
        )


def test_conditional_f_uses_the_error_correlation(wide):
    wide["beta_b"] = wide.beta_a + np.random.default_rng(1).normal(0, 0.01, 30)
    names = ["a", "b", "y"]
    correlation = pd.DataFrame([[1, 0.95, 0], [0.95, 1, 0], [0, 0, 1]], names, names)
    plain, informed = (
        omicmr.mr(wide, outcome="y", methods="mv_ivw", error_correlation=given).diagnostics.conditional_f
        for given in (None, correlation)
    )
    assert (informed / plain).tolist() == pytest.approx([20, 20], rel=0.02)


def test_twosamplemrs_table_gives_each_exposure_its_listed_instruments(wide):
    def rows(trait, own, sign):
        part, alleles = wide[own], "AG"[::sign]
        columns = {"SNP": part.variant, "exposure": "exposure", "id.exposure": trait, "outcome": "y"}
        for side, name in (("exposure", trait), ("outcome", "y")):
            columns |= {f"beta.{side}": sign * part[f"beta_{name}"], f"se.{side}": part[f"se_{name}"]}
            columns |= {f"effect_allele.{side}": alleles[0], f"other_allele.{side}": alleles[1]}
        return pd.DataFrame(columns).assign(mr_keep=part.variant != "rs0", **{"ncase.outcome": 900})

    table = pd.concat([rows("a", slice(22), 1), rows("b", slice(18, 30), -1)])
    result = omicmr.mr(table, methods="ivw")
    assert result.dropped.to_numpy().tolist() == [["a", "rs0", "mr_keep is FALSE"]]
    for place, (trait, own) in enumerate([("a", slice(1, 22)), ("b", slice(18, 30))]):
        alone = omicmr.mr(wide[own], outcome="y", exposures=trait, methods="ivw", instrument_p=1).estimates
        assert np.log(result.estimates.odds_ratio[place]) == pytest.approx(alone.beta[0])
    with pytest.raises(InputError, match="not harmonised"):
        omicmr.mr(table.assign(**{"effect_allele.outcome": "T"}))
