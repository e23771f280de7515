"""`bma` against the published analysis, and the properties that both models share."""

import numpy as np
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal

import omicmr
from omicmr.simulation.metabolites import metabolite_panel
from tests.bma_data import AMD_30, AMD_49, FLAGGED, read, weighted
from tests.flags import assert_each_flag_counts
from tests.reference import bma as twin


def run(wide, **settings):
    return omicmr.bma(wide, **{"outcome": "disease", "skip": "sensitivity", "model": "published", **settings})


def by_exposure(table, column="mip"):
    return table.set_index("exposure")[column].sort_index()


@pytest.fixture
def wide():
    return metabolite_panel(60, 10, (0.3, -0.25)).wide.copy()


@pytest.fixture(scope="module")
def amd(shared):
    return omicmr.bma(AMD_49, outcome="amd", model="published")


def test_the_published_model_goes_from_49_exposures_to_the_oracle_with_and_without_flagged_variants(
    amd, shared
):
    oracle = read(shared / "oracles/bma/exact.tsv")
    for case, table in (("n148", amd.exposures), ("n145", amd.exposures_unflagged)):
        for column in ("mip", "mace"):
            expected = by_exposure(oracle[oracle.case == case], column)
            pd.testing.assert_series_equal(by_exposure(table, column), expected, rtol=0, atol=1e-8)
    assert len(amd.dropped) == 19
    assert amd.dropped.reason.str.startswith("no instrument").all()
    assert amd.details["amd"]["models"] == 194_129_627


def test_the_diagnostics_are_the_oracles(amd, shared):
    oracle = read(shared / "oracles/bma/diagnostics_n148.tsv")
    assert_frame_equal(amd.variants[oracle.columns], oracle, rtol=0, atol=1e-8)
    assert set(amd.variants.variant[amd.variants.flagged]) == set(FLAGGED)
    assert amd.models.exposures[0] == "LDL.D,S.HDL.TG"
    assert amd.diagnostics.model.max() == 2
    assert (amd.models_unflagged.posterior > 0.02).sum() == 5


def test_the_shotgun_gives_the_published_mips(shared):
    result = run(AMD_30, outcome="amd", exclude=FLAGGED, search="shotgun", min_size=1, iterations=100_000)
    mip = by_exposure(result.exposures)
    assert mip["XL.HDL.C"] == pytest.approx(0.70, abs=0.015)
    assert mip["L.HDL.C"] == pytest.approx(0.23, abs=0.015)
    assert not result.variants.flagged.any()


def test_the_sampler_is_within_half_a_percent_of_the_oracle(amd):
    result = run(AMD_30, outcome="amd", search="sampler")
    for table in ("exposures", "exposures_unflagged"):
        for column in ("mip", "mace"):
            gap = by_exposure(result.tables[table], column) - by_exposure(amd.tables[table], column)
            assert gap.abs().max() < 0.005
    assert result.models.exposures[:5].tolist() == amd.models.exposures[:5].tolist()
    np.testing.assert_allclose(result.models.posterior[:5], amd.models.posterior[:5], rtol=0.03)


def test_permutation_p_values_agree_with_the_oracle(shared):
    result = run(AMD_30, outcome="amd", exclude=FLAGGED, max_size=5, permutations=5000)
    oracle = read(shared / "oracles/bma/permutations_n145.tsv")
    np.testing.assert_allclose(by_exposure(result.exposures), by_exposure(oracle), atol=1e-6)
    p = by_exposure(oracle, "p")
    error = np.sqrt(p * (1 - p) * (1 / 5000 + 1 / 10_000))
    assert ((by_exposure(result.exposures, "p") - p).abs() < 4 * error + 2e-4).all()


@pytest.mark.parametrize("search", ["exact", "shotgun", "sampler", "auto"])
def test_alleles_order_and_threads_change_nothing(wide, search):
    settings = {
        "search": search,
        "model": "robust" if search == "auto" else "published",
        "permutations": 99,
        "skip": [],
    }
    before = run(wide, threads=1, **settings)
    for name, table in run(wide, threads=3, **settings).tables.items():
        assert_frame_equal(table, before.tables[name], check_exact=True)
    swapped = wide.index % 3 == 0
    wide.loc[swapped, wide.filter(like="beta_").columns] *= -1
    wide.loc[swapped, "eaf"] = 1 - wide.eaf
    after = run(wide.sample(frac=1, random_state=1).sample(frac=1, axis=1, random_state=2), **settings)
    for name in ("exposures", "models", "groups", "sensitivity", "design", "correlations"):
        assert_frame_equal(after.tables[name], before.tables[name], rtol=1e-9)
    np.testing.assert_allclose(np.sort(after.variants.q), np.sort(before.variants.q))


@pytest.mark.parametrize("model", ["robust", "published"])
@pytest.mark.parametrize("factor", [1e-6, 1e6])
@pytest.mark.parametrize("trait", ["M03", "disease"])
def test_a_change_of_unit_moves_no_probability(wide, model, factor, trait):
    wide[["beta_M03", "se_M03", "beta_disease", "se_disease"]] *= 1.3
    before = run(wide, model=model)
    wide[[f"beta_{trait}", f"se_{trait}"]] *= factor
    after = run(wide, model=model)
    np.testing.assert_allclose(by_exposure(after.exposures), by_exposure(before.exposures), atol=1e-9)
    np.testing.assert_allclose(
        by_exposure(after.design, "conditional_f"), by_exposure(before.design, "conditional_f")
    )
    for column in ("mace", "mace_low", "mace_high", "effect"):
        expected = by_exposure(before.exposures, column)["M03"] * (
            factor if trait == "disease" else 1 / factor
        )
        assert by_exposure(after.exposures, column)["M03"] == pytest.approx(expected)


def test_an_outcome_whose_errors_fit_either_kind_of_trait_is_asked_about(wide):
    before = run(wide).exposures
    for factor in (8, 30):
        scaled = wide.assign(beta_disease=factor * wide.beta_disease, se_disease=factor * wide.se_disease)
        with pytest.raises(omicmr.InputError, match=r"outcome.type.*quantitative"):
            run(scaled)
        after = run(scaled, outcome_type="quantitative").exposures
        np.testing.assert_allclose(after[["mip", "mace"]], before[["mip", "mace"]] * [1, factor])
        assert run(scaled, outcome_type="binary").details["disease"]["outcome_scale"] == 1


@pytest.mark.parametrize(
    ("trait", "factor"), [("M04", 0.01), ("M04", 1e6), ("disease", 1e-6), ("disease", 30)]
)
def test_a_unit_that_nothing_tells_and_that_cannot_be_1_is_asked_for(wide, trait, factor):
    wide = wide.drop(columns=wide.filter(like="n_").columns)
    before = run(wide).exposures
    wide[[f"beta_{trait}", f"se_{trait}"]] *= factor
    with pytest.raises(omicmr.InputError, match=f"n_{trait}"):
        run(wide)
    np.testing.assert_allclose(run(wide, trait_sd=f"{trait}={factor}").exposures.mip, before.mip, atol=1e-9)


def test_sample_sizes_tell_the_unit_without_frequencies(wide):
    wide[["beta_M03", "se_M03"]] *= 500
    assert by_exposure(run(wide.drop(columns="eaf")).design, "scale")["M03"] == pytest.approx(500, rel=0.05)


def test_the_case_of_an_outcome_in_other_units(shared):
    case = shared / "cases/units/bma-outcome-units"
    before, after = (run(case / name, model="robust").exposures for name in ("wide.tsv", "wide_x100.tsv"))
    assert set(after.exposure[after.mip > 0.9]) == {"M04", "M13", "M23"}
    np.testing.assert_allclose(by_exposure(after), by_exposure(before), atol=0.01)
    with pytest.raises(omicmr.InputError, match="standard deviation of 30"):
        run(case / "wide_x30.tsv")


def test_neighbours_without_ld_are_refused_unless_said_to_be_independent(wide):
    placed = wide.assign(chrom=1, pos=1000 * (1 + wide.index))
    with pytest.raises(omicmr.InputError, match="Correlated instruments"):
        run(placed)
    assert_frame_equal(run(placed, independent=True).exposures, run(wide).exposures)


def test_missing_values_cost_variants_until_half_would_go(wide):
    expected = run(wide.drop(index=[0, 1]), exposures=[f"M{j:02}" for j in range(1, 10)])
    wide.loc[0, "se_disease"] = wide.loc[1, "beta_M02"] = np.nan
    wide.loc[20:, "beta_M10"] = np.nan
    result = run(wide)
    assert_frame_equal(result.exposures, expected.exposures)
    assert result.dropped.fillna("")[["trait", "variant", "reason"]].to_numpy().tolist() == [
        ["disease", "v1", "no outcome effect or standard error"],
        ["M10", "", "no effect for 40 of 59 variants"],
        ["M02", "v2", "no exposure effect"],
    ]


def test_a_duplicate_is_pruned_or_shares_its_probability_within_a_group(wide):
    leader = run(wide).exposures.exposure[0]
    wide = wide.assign(beta_twin=-wide[f"beta_{leader}"], se_twin=wide[f"se_{leader}"])
    for model in ("robust", "published"):
        pruned = run(wide, model=model)
        assert pruned.dropped.reason.tolist() == [f"correlates at -1.0000 with {leader}, which stands for it"]
        assert by_exposure(pruned.exposures, "twins").dropna().to_dict() == {leader: "twin"}
        assert pruned.groups.exposures.str.contains(f"{leader},twin").sum() == 1
    kept = run(wide, skip="prune", group_r=0.999)
    mip = by_exposure(kept.exposures)
    assert mip[leader] == pytest.approx(mip["twin"])
    pair = kept.groups[kept.groups["size"] == 2].iloc[0]
    assert mip["twin"] < 0.6 < 0.9 < pair.mip


def test_pruning_comes_before_exclusion(wide):
    wide["beta_rare"] = np.where(wide.index == 0, 0.5, 0.001)
    wide["se_rare"] = 0.01
    assert "rare" in run(wide, exclude="v1").exposures.exposure.tolist()
    assert run(wide[1:]).dropped.trait.tolist() == ["rare"]


@pytest.mark.parametrize("model", ["robust", "published"])
def test_each_of_several_outcomes_is_as_if_alone_but_for_the_fdr_over_all(wide, model):
    settings = {
        "exposures": ["M01", "M02", "M03", "M04"],
        "search": "sampler",
        "permutations": 50,
        "model": model,
    }
    both, alone = run(wide, outcome=["disease", "M05"], **settings), run(wide, outcome="M05", **settings)
    pooled = ["fdr", "picked", "picks", "groups_picked"]
    for name, table in alone.tables.items():
        part = both.tables[name].query("outcome == 'M05'").reset_index(drop=True)
        assert_frame_equal(
            *(each.drop(columns=pooled, errors="ignore") for each in (part, table)), check_dtype=False
        )
    pairs = both.exposures
    np.testing.assert_allclose(
        pairs.fdr, [1 - pairs.mip[pairs.mip >= mip].mean() for mip in pairs.mip], atol=1e-12
    )
    picks = pairs[pairs.fdr <= 0.05].groupby("outcome").exposure.agg(",".join)
    assert both.outcomes.set_index("outcome").picks.dropna().to_dict() == picks.to_dict()
    assert len(both.notes) <= len(alone.notes) + 3


def test_an_exposures_own_prior_multiplies_its_odds(wide):
    before = by_exposure(run(wide).exposures)["M01"]
    priors = pd.DataFrame({"Exposure": ["m01"], "prior_prob": [0.5]})
    after = by_exposure(run(wide, priors=priors).exposures)["M01"]
    assert after / (1 - after) == pytest.approx(9 * before / (1 - before))


def test_correlated_instruments_are_generalised_least_squares_in_any_coding(wide):
    r = 0.3 ** np.abs(np.subtract.outer(np.arange(60), np.arange(60)))
    wide = wide.assign(effect_allele="A", other_allele="G")
    labels = wide[["variant", "effect_allele", "other_allele"]].copy()
    result = run(wide, ld=r, ld_variants=labels, ld_people=0, exclude="v60")
    x, y = (np.linalg.solve(np.linalg.cholesky(r[:59, :59]), part) for part in weighted(wide[:59], "disease"))
    expected = twin.enumerate_models(twin.Regression(x, y), 0, 10)
    np.testing.assert_allclose(by_exposure(result.exposures), expected.mip, atol=1e-10)
    np.testing.assert_allclose(by_exposure(result.exposures, "mace"), expected.mace, atol=1e-10)
    labels.loc[::2, ["effect_allele", "other_allele"]] = ["G", "A"]
    signs = np.tile([-1, 1], 30)
    other = run(
        wide, ld=(r * np.outer(signs, signs))[58::-1, 58::-1], ld_variants=labels[58::-1], ld_people=0
    )
    assert_frame_equal(other.exposures, result.exposures)
    assert_frame_equal(other.variants, result.variants)
    assert other.dropped.variant.tolist() == result.dropped.variant.tolist() == ["v60"]


def test_sensitivity_rows_are_the_analyses_at_those_priors(wide):
    table = run(wide, skip=[]).sensitivity
    for parameter, value in (("prior_prob", 0.3), ("prior_variance", 0.01)):
        rows = table[(table.parameter == parameter) & (table.value == value)]
        np.testing.assert_allclose(rows.mip, run(wide, **{parameter: value}).exposures.mip)


def test_the_default_size_limit_grows_and_a_given_one_is_reported():
    wide = metabolite_panel(300, 45, (0.5, -0.5, 0.5) * 5).wide
    grown, held = run(wide, precision=0.01), run(wide, precision=0.01, max_size=12)
    assert grown.exposures.mip.sum() > 14
    assert not grown.details["disease"]["size_limit_binds"]
    assert any("the limit shapes the MIPs" in note for note in held.notes)


def test_a_run_that_is_cut_short_says_so(wide):
    result = run(wide, search="sampler", iterations=64, precision=1e-5)
    assert not result.details["disease"]["converged"]
    assert any(note.startswith("NOT CONVERGED") for note in result.notes)


def test_a_null_outcome_picks_nothing():
    result = run(metabolite_panel(100, 12, (), seed=2).wide)
    assert result.models.exposures[0] == "(none)"
    assert result.exposures.fdr.min() > 0.5


def test_the_command_line_writes_what_python_returns(wide, cli, tmp_path):
    wide.to_csv(tmp_path / "wide.csv", index=False)
    words = ["--outcome", "disease", "--exclude", "v1,v2", "--permutations", 20, "--out", tmp_path / "out"]
    assert cli("bma", tmp_path / "wide.csv", *words).exit_code == 0
    saved = omicmr.load(tmp_path / "out")
    for name, table in run(wide, exclude=["v1", "v2"], permutations=20, skip=[], model=None).tables.items():
        assert_frame_equal(saved.tables[name].fillna(np.nan), table.fillna(np.nan), check_dtype=False)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"outcome": "typo"}, "no column beta_typo"),
        ({"exposures": ["disease"]}, "is in both"),
        ({"exposures": []}, "leaves no exposure"),
        ({"exclude": "typo"}, "no variant typo"),
        ({"exclude": [f"v{i}" for i in range(1, 60)]}, "leaves 1 of 60 variants"),
        ({"prior_prob": 1}, "above 0 and below 1"),
        ({"prior_variance": float("nan")}, "must be from 1e-12"),
        ({"priors": pd.DataFrame({"exposure": ["M01"], "prior_prob": [2]})}, "prior_prob of M01"),
        ({"priors": pd.DataFrame({"exposure": ["M01"] * 2, "prior_prob": [0.1, 0.2]})}, "two values"),
        ({"min_size": 3, "max_size": 2}, "3 is above"),
        ({"min_size": 11}, "above the 10 exposures"),
        ({"search": "exact", "iterations": 5}, "no effect"),
        ({"precision": 0.01}, "scores every model"),
        ({"search": "shotgun", "precision": 0.01}, "no effect"),
        ({"skip": "typo"}, "cannot be typo"),
        ({"permutations": 10**9}, "at most"),
        ({"model": "robust", "search": "exact"}, "cannot average over outliers"),
        ({"outlier_prob": 0.1}, "no effect on the published model"),
        ({"model": "robust", "outside_prob": 1}, "below 1"),
        ({"trait_sd": "M01"}, "TRAIT=VALUE"),
        ({"trait_sd": "M01=-1"}, "above 0"),
        ({"trait_sd": "disease=2", "outcome_type": "binary"}, "Drop one"),
        ({"ld_people": 500}, "Give `ld` too"),
    ],
)
def test_bad_settings_are_refused(wide, settings, message):
    with pytest.raises(omicmr.InputError, match=message):
        run(wide, **settings)


def test_a_table_that_cannot_be_analysed_is_refused(wide):
    for table, message in [
        (wide.drop(columns="se_disease"), "Add a column se_disease"),
        (wide.assign(beta_disease=0.0), "every beta_disease is 0"),
        (wide.assign(**dict.fromkeys(wide.filter(like="se_M"), 9.0)), "no exposure has an effect with p"),
        (wide.assign(beta_M01=1e100 * wide.beta_M01), "out of all proportion"),
    ]:
        with pytest.raises(omicmr.InputError, match=message):
            run(table)


def test_each_flag_changes_the_result(wide):
    wide = wide.assign(effect_allele="A", other_allele="G", beta_disease=wide.beta_disease / 9)
    wide["se_disease"] /= 9
    labels = wide[["variant", "effect_allele", "other_allele"]]
    r = 0.3 ** np.abs(np.subtract.outer(np.arange(60), np.arange(60)))
    traits = [f"M{j:02}" for j in range(1, 11)]
    changes = [
        *({"outcome": "M01"}, {"exposures": ["M01", "M02"]}, {"exclude": "v1"}, {"skip": []}),
        *({"prior_prob": 0.3}, {"prior_variance": 1}, {"min_size": 3}, {"max_size": 1}, {"seed": 2}),
        *({"permutations": 9}, {"group_r": 0.01}, {"outcome_type": "binary"}, {"search": "shotgun"}),
        {"priors": pd.DataFrame({"exposure": ["M01"], "prior_prob": [0.5]})},
        *({"model": "published"}, {"outlier_prob": 0.2}, {"trait_sd": "M01=3"}),
        {"error_correlation": pd.DataFrame(0.5 + 0.5 * np.eye(10), traits, traits).reset_index()},
        {"search": "shotgun", "iterations": 2},
        {"search": "sampler", "precision": 0.05},
        {"ld": pd.DataFrame(r, labels.variant, labels.variant).join(labels.set_index("variant"))},
    ]
    base = {"wide": wide, "outcome": "disease", "skip": "sensitivity"}
    changes.append({"ld": pd.DataFrame(r), "ld_variants": labels.sample(frac=1, random_state=1)})
    changes.append({"ld": pd.DataFrame(r), "ld_variants": labels, "ld_people": 100})
    changes.append({"wide": metabolite_panel().wide, "outside_prob": 0})
    # These two only lift refusals and losses, which other tests see.
    assert_each_flag_counts(omicmr.bma, base | {"independent": False, "forward_strand": False}, changes)
