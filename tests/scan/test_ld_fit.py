"""LD is trusted only as far as it fits."""

import numpy as np
import pandas as pd
import pytest

import omicmr
from tests.chromosomes import Chromosome, assert_same_findings, findings
from tests.loci import THREE, VARIANTS, Locus, R, statistics
from tests.studies import assert_same_tables


def test_a_reference_of_the_studys_people_has_no_drift(chromosome):
    assert chromosome.cis().details["ld_drift"] == {"exposures": 0, "outcomes": 0}


@pytest.mark.parametrize("way", ["weights", "generations"])
def test_drift_is_measured_with_and_without_frequencies(way, tmp_path):
    drifted = Chromosome.simulate(
        tmp_path,
        reference_drift=0.012,
        drift_by=way,
        reference_people=2000,
        exposure_people=30_000,
        n_genes=130,
        n_outcomes=1,
    )
    result = drifted.cis()
    # So short a chromosome drifts by a factor of two more or less than is expected.
    reference, rows = omicmr.Genotypes(tmp_path / "reference"), drifted.table("tissue1")
    both = reference.variants.assign(own=reference.frequencies()).merge(
        rows.drop_duplicates("variant"), on="variant"
    )
    own = both.own.where(both.effect_allele_x == both.effect_allele_y, 1 - both.own)
    drift = ((own - both.eaf) ** 2 / both.eaf / (1 - both.eaf))[both.eaf.between(0.05, 0.95)].mean()
    assert result.details["ld_drift"] == pytest.approx({"exposures": drift, "outcomes": drift}, rel=0.4)
    assert any("differ by a drift of" in note for note in result.notes)
    bare = drifted.cis(exposure_stats=drifted.table("tissue1").drop(columns="eaf"))
    assert bare.details["ld_drift"]["exposures"] == pytest.approx(drift, rel=0.6)
    assert drifted.cis(ld_people=0).details["ld_drift"] == {"exposures": 0, "outcomes": 0}


def test_a_mixed_reference_is_refused_and_keep_chooses_its_people(tmp_path):
    mixed = Chromosome.simulate(tmp_path, reference_ancestry=0.5, reference_people=1000)
    with pytest.raises(omicmr.InputError, match=r"allele frequencies.*different ancestries.*`keep`"):
        mixed.cis()
    panel = pd.read_csv(tmp_path / "reference.panel", sep="\t")
    expected = mixed.cis(keep=tmp_path / "reference.panel", population="eur")
    assert expected.details["ld_people"] == 500
    assert findings(expected)
    best = mixed.cis(keep=panel)
    assert any("EUR fits the exposures best" in note for note in best.notes)
    ids = panel.query("super_pop == 'EUR'")["sample"]
    pd.DataFrame({"family": ids, "person": ids}).to_csv(
        tmp_path / "keep.txt", sep=" ", header=False, index=False
    )
    for found in (best, mixed.cis(keep=tmp_path / "keep.txt")):
        assert_same_tables(found, expected, ["genes"], exact=True)
    for wrong, cause in (
        ({"population": "FIN"}, "has no population FIN"),
        ({"keep": panel.assign(sample="x")}, "fewer than 20"),
    ):
        with pytest.raises(omicmr.InputError, match=cause):
            mixed.cis(**{"keep": panel} | wrong)


def test_each_study_has_its_own_ld(chromosome, tmp_path):
    own = {f"{side}_reference": chromosome.folder / "reference" for side in ("exposure", "outcome")}
    assert_same_findings(
        chromosome.cis(reference=None, sample_overlap=0, **own), chromosome.cis(sample_overlap=0), 0.03
    )
    abroad = Chromosome.simulate(tmp_path, variation="eqtl31k+distant_outcomes", n_outcomes=30)
    with pytest.raises(omicmr.InputError, match="ancestr"):
        abroad.cis()
    found = abroad.cis(outcome_reference=tmp_path / "outcome_reference")
    truth = set(
        omicmr.load(tmp_path).truth.query("causal")[["gene", "outcome"]].itertuples(index=False, name=None)
    )
    assert len(findings(found) & truth) > 2 * len(findings(found) - truth)
    with pytest.raises(omicmr.InputError, match="ivw must have one LD"):
        abroad.cis(outcome_reference=tmp_path / "outcome_reference", methods="ivw")


def panel_and_trait(seed):
    """Genotypes of 1,000 people, and a trait with one signal at a z of 60 in the people that they are from."""
    random = np.random.default_rng(seed)
    haplotypes = random.normal(size=(2, 21_000, 100)) @ np.linalg.cholesky(R[:100, :100] ** 0.2).T > 0
    counts = haplotypes.sum(axis=0).astype(float)
    r = np.corrcoef(counts[1000:].T)
    z = 60 * r[50] + np.linalg.cholesky(r) @ random.normal(size=100)
    return counts[:1000], VARIANTS[:100].assign(trait="A", beta=z / 100, se=0.01, n=200_000)


@pytest.mark.parametrize("pattern", ["at random", "two arrays"])
def test_missing_calls_give_no_further_signal(pattern):
    for seed in range(4):
        counts, trait = panel_and_trait(seed)
        random = np.random.default_rng(seed)
        missing = random.random(counts.shape) < 0.2
        if pattern == "two arrays":
            missing = np.outer(np.arange(1000) < 300, np.arange(100) % 2)
        reference = omicmr.Genotypes(np.where(missing, np.nan, counts), VARIANTS[:100].drop(columns="eaf"))
        assert omicmr.cojo(sumstats=trait, reference=reference).instruments.variant.tolist() == ["rs50"]


@pytest.mark.parametrize("damage", ["threshold", "noise"])
def test_a_damaged_matrix_gives_no_false_signal_even_if_it_is_said_to_be_exact(damage):
    random = np.random.default_rng(0)
    places, noise = random.uniform(0.5, 1.5, len(R)).cumsum(), np.triu(random.normal(0, 0.04, R.shape), 1)
    true = 0.9 ** np.abs(places[:, None] - places)
    r = np.where(true < 0.2, 0, true) if damage == "threshold" else (true + (noise + noise.T) * (1 - true**2))
    result = Locus({"A": 100 * true[50]}, 50 * true[50]).cis(ld=r)
    assert result.instruments.variant.tolist() == result.signals.variant.tolist() == ["rs50"]
    assert result.genes.verdict.tolist() == ["colocalised"]
    assert any("was thresholded, or is far from" in note for note in result.notes)


def test_a_lost_lead_variant_is_said_and_its_tags_are_not_signals():
    r = (-0.75) ** np.abs(np.arange(400)[:, None] - np.arange(400))
    trait = statistics({"A": 0 * THREE}).assign(beta=lambda table: 60 * r[50] * table.se)
    lacking = r.copy()
    lacking[50], lacking[:, 50] = np.nan, np.nan
    given = {"ld": lacking, "ld_variants": VARIANTS, "ld_people": 0}
    mapped = omicmr.finemap(sumstats=trait, **given)
    assert mapped.exposures.status.tolist() == ["lead_variant_lost"]
    assert mapped.credible_sets.empty
    found = omicmr.cis(
        exposure_stats=trait, outcome_stats=trait.assign(trait="Y", beta=trait.beta / 4), **given
    )
    assert len(found.instruments) == 1
    assert found.genes.verdict[0] != "causal"
    assert any("strongest variant of A has a |z| of 60.0" in note for note in found.notes)
