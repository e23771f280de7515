import numpy as np
import pandas as pd
import polars as pl
import pytest

import omicmr
from omicmr import InputError
from omicmr.harmonisation import gathering
from omicmr.io import dataframes as frames
from omicmr.io.wide import read_wide
from tests.flags import assert_each_flag_counts
from tests.harmonisation.studies import OTHER_STRAND, changed, panel, shuffled, some, study, swapped
from tests.harmonisation.test_alignment import DIFFERENCES

VARIANTS = panel(300, spacing=2_000_000)
LDL, HDL, CHD = (study(VARIANTS, trait, seed) for seed, trait in enumerate(["ldl", "hdl", "chd"]))


def harmonise(exposures=(LDL, HDL), outcome=CHD, **flags):
    tables = [rows.to_pandas() for rows in exposures]
    return omicmr.harmonise(exposure_stats=tables, outcome_stats=outcome.to_pandas(), **flags)


def listed(*names):
    return pd.DataFrame({"variant": names})


def test_agrees_with_twosamplemr(shared):
    folder = shared / "oracles/harmonise"
    result = omicmr.harmonise(exposure_stats=folder / "exposure.tsv", outcome_stats=folder / "outcome.tsv")
    ours = result.harmonised.set_index("variant")
    theirs = pd.read_csv(folder / "expected_action2.tsv", sep="\t").query("keep").set_index("variant")
    assert {name: name in ours.index for name in ours.index.symmetric_difference(theirs.index)} == DIFFERENCES
    ratios = (ours.beta_outcome / ours.beta_exposure) / (theirs.outcome_beta / theirs.exposure_beta)
    np.testing.assert_allclose(ratios.dropna(), 1, rtol=1e-12)
    given = set(pd.read_csv(folder / "exposure.tsv", sep="\t").variant)
    assert set(result.dropped.variant) == given - set(ours.index)
    assert result.dropped.variant.is_unique


def test_the_strongest_variant_of_each_window_is_kept(tmp_path):
    result = harmonise(out=tmp_path)
    wide = read_wide(tmp_path / "harmonised.tsv")
    assert wide.traits == ["ldl", "hdl", "chd"]
    z = np.maximum(*(np.abs(rows["beta"] / rows["se"]) for rows in (LDL, HDL)))
    candidates = VARIANTS.with_columns(z=z).filter(pl.col("z") > 5.45131).sort("z", descending=True)
    leads = []
    for name, chrom, pos in candidates["variant", "chrom", "pos"].rows():
        if all(chrom != other or abs(pos - place) > 10_000_000 for _, other, place in leads):
            leads.append((name, chrom, pos))
    assert set(wide.variants) == {name for name, *_ in leads}
    assert set(result.dropped.variant) == set(candidates["variant"]) - set(wide.variants) != set()
    assert wide.beta[:, 2].tolist() == CHD.filter(pl.col("variant").is_in(wide.variants))["beta"].to_list()


@pytest.mark.parametrize("seed", range(3))
def test_the_form_of_the_files_changes_nothing(seed, monkeypatch):
    def disguised(rows, turn):
        rows = swapped(changed(rows, some(rows, seed + turn), OTHER_STRAND), some(rows, seed + turn + 1))
        return reworded(rows)

    def reworded(rows):
        rows = rows.with_columns(pl.col("^.*_allele$").str.to_lowercase(), chrom="chr" + pl.col("chrom"))
        return shuffled(rows, seed)[np.random.default_rng(seed).permutation(rows.columns).tolist()].rename(
            str.upper
        )

    expected = harmonise()
    monkeypatch.setattr(gathering, "HELD_ROWS", 0)
    monkeypatch.setattr(gathering, "SAMPLE_SIZE", 40)
    monkeypatch.setattr(frames, "BATCH_ROWS", 110)
    result = harmonise([reworded(LDL), disguised(HDL, 10)], disguised(CHD, 20))
    pd.testing.assert_frame_equal(result.harmonised, expected.harmonised)
    pd.testing.assert_frame_equal(result.dropped, expected.dropped)
    # The table follows the first exposure's alleles, so turning that one turns whole rows.
    turned, straight = (r.harmonised for r in (harmonise([disguised(LDL, 30), HDL]), expected))
    for trait in ("hdl", "chd"):
        ratios = [table[f"beta_{trait}"] / table.beta_ldl for table in (turned, straight)]
        pd.testing.assert_series_equal(*ratios)


def test_every_lost_instrument_has_its_reason():
    outcome = changed(CHD, CHD["variant"] == "rs2", se=0.0)
    outcome = changed(outcome, CHD["variant"] == "rs3", other_allele=pl.lit("GGGG"))
    outcome = outcome.with_columns(variant="chd_" + pl.col("variant"))
    exposures = [LDL.filter(pl.col("variant") != "rs4"), HDL.filter(pl.col("variant") != "rs5")]
    result = harmonise(
        exposures, outcome, instruments=listed("rs1", "rs2", "rs3", "rs4", "rs5", "RS6", "rs999")
    )
    assert result.harmonised.variant.tolist() == ["rs1", "rs6"]
    assert dict(zip(result.dropped.variant, result.dropped.reason, strict=True)) == {
        "rs2": "zero standard error",
        "rs3": "alleles differ from those in ldl",
        "rs4": "absent from ldl",
        "rs5": "absent from hdl",
        "rs999": "absent from the exposures",
    }


def test_instruments_may_be_bare_ids(tmp_path):
    (tmp_path / "ids.txt").write_text("rs7\nrs3\n")
    assert harmonise(instruments=tmp_path / "ids.txt").harmonised.variant.tolist() == ["rs3", "rs7"]


def test_standardised_effects_meet_per_allele_ones():
    scale = (2 * pl.col("eaf") * (1 - pl.col("eaf"))).sqrt()
    standardised = CHD.with_columns(LDL["eaf"]).with_columns(
        pl.col("beta", "se") * scale, unit=pl.lit("genotype_sd")
    )
    result = harmonise(outcome=standardised.drop("eaf"))
    pd.testing.assert_frame_equal(result.harmonised, harmonise().harmonised)
    with pytest.raises(InputError, match="need allele frequencies"):
        harmonise([LDL.drop("eaf")], standardised.drop("eaf"))


def test_another_build_is_refused_with_a_way_out():
    moved = CHD.with_columns(pl.col("pos") + 5000)
    with pytest.raises(InputError, match=r"different genome builds.*--outcome-columns pos="):
        harmonise(outcome=moved)
    by_id = harmonise(outcome=moved, outcome_columns="pos=")
    pd.testing.assert_frame_equal(by_id.harmonised, harmonise().harmonised)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"p_threshold": 1e-200}, "No variant reaches"),
        ({"outcome": LDL}, "both an exposure and an outcome"),
        ({"outcome": CHD[:20], "instruments": listed("rs50")}, r"absent from chd \(1\)"),
        ({"outcome": CHD.drop("pos").with_columns(variant="x" + pl.col("variant"))}, "share no variant"),
        ({"exposures": [LDL.drop("pos")], "outcome": CHD.drop("pos")}, "Give --reference or --instruments"),
        ({"instruments": listed("rs1"), "p_threshold": 0.1}, "replaces clumping"),
        ({"clump_r2": 0.1}, "needs --reference"),
    ],
)
def test_refusals(arguments, message):
    with pytest.raises(InputError, match=message):
        harmonise(**arguments)


def test_a_weak_repeat_contradicts_a_strong_row(monkeypatch):
    monkeypatch.setattr(gathering, "SAMPLE_SIZE", 30)
    leads = harmonise([LDL]).harmonised.variant[:3].tolist()
    repeats = LDL.filter(pl.col("variant").is_in(leads)).with_columns(beta=0.0)
    dropped = harmonise([pl.concat([LDL, repeats])]).dropped
    assert set(dropped.query("reason == 'repeated with different values'").variant) == set(leads)


@pytest.fixture(scope="module")
def reference():
    """Variants in pairs that are in strong LD. It lacks the first ten, and counts the other allele of half."""
    random = np.random.default_rng(4)
    counts = np.repeat(random.binomial(2, 0.3, (2000, 150)), 2, axis=1)
    counts = np.where(random.random(counts.shape) < 0.05, 1, counts)
    variants = swapped(VARIANTS, some(VARIANTS, 5)).drop("eaf")
    return omicmr.Genotypes(counts[:, 10:], variants[10:].to_pandas())


@pytest.mark.parametrize("unknown", [[], ["chrom", "pos", "eaf"]])
def test_clumping_across_exposures(reference, unknown):
    exposures = [rows.drop(unknown) for rows in (LDL, HDL)]
    result = harmonise(exposures, CHD.drop(unknown), reference=reference, clump_r2=0.1, p_threshold=0.01)
    z = np.maximum(*(np.abs(rows["beta"] / rows["se"]).to_numpy() for rows in (LDL, HDL)))
    reasons = {}
    for i in np.flatnonzero(z > 2.5758293):
        if i < 10 or z[i ^ 1] > z[i]:
            reasons[f"rs{i}"] = "absent from the reference" if i < 10 else f"in LD with rs{i ^ 1}"
    assert dict(zip(result.dropped.variant, result.dropped.reason, strict=True)) == reasons
    kept = [i for i in np.flatnonzero(z > 2.5758293) if f"rs{i}" not in reasons]
    table = result.harmonised
    assert (
        table[["variant", "pos", "beta_hdl"]].to_numpy().tolist()
        == HDL[kept]["variant", "pos", "beta"].to_numpy().tolist()
    )
    if unknown:
        counted = reference.frequencies(table.variant)
        same = reference.subset(variants=table.variant).variants.effect_allele == table.effect_allele
        np.testing.assert_allclose(table.eaf, np.where(same, counted, 1 - counted))


def test_each_flag_changes_the_result(reference):
    sides = {"exposure": [LDL, HDL], "outcome": [CHD, study(VARIANTS, "t2d", 3)]}
    base = {
        f"{side}_stats": pl.concat(rows).drop("eaf", "n").to_pandas().assign(other=0.004)
        for side, rows in sides.items()
    }
    changes = [{"exposures": "ldl"}, {"outcome": "chd"}, {"p_threshold": 0.01}, {"clump_window": 10}]
    changes += [{"instruments": listed("rs1")}, {"reference": reference}]
    changes.append({"reference": reference, "p_threshold": 0.01, "clump_r2": 1})
    for side in sides:
        changes.append({f"{side}_columns": "se=other"})
        changes += [{f"{side}_frequencies": VARIANTS.to_pandas()}, {f"{side}_sample_size": 500}]
    assert_each_flag_counts(omicmr.harmonise, base, changes)
