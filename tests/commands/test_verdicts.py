"""The joint model's tables and verdicts, through `cis`."""

import json

import numpy as np
import pandas as pd
import pytest

import omicmr
from omicmr.methods import JointPriors, JointSettings
from tests.loci import SPACING, THREE, VARIANTS, Locus, R, gene_table
from tests.studies import assert_same_tables

FIXED = JointSettings(learn=False, background=1)


def test_a_causal_gene_makes_its_bystander_linked_and_has_its_effect():
    result = Locus({"A": THREE, "B": 25 * R[50], "C": 20 * R[350], "D": 0 * THREE}, -THREE / 2).cis()
    genes = result.genes.set_index("gene")
    assert genes.verdict.to_dict() == {"A": "causal", "B": "linked", "C": "none", "D": "none"}
    assert (genes.rivals["B"], genes.status["D"], genes.direction["A"]) == ("A", "no_instruments", -1)
    assert genes.ci_low["A"] < -0.5 < genes.ci_high["A"] < 0
    assert (genes.pip <= genes.effector_prob).sum() == 3
    assert genes.r2_outcome["A"] == pytest.approx(genes.r2_exposure["A"] / 4, rel=0.3)
    assert result.signals.set_index("variant").gene.to_dict() == {f"rs{at}": "A" for at in (50, 150, 250)}
    assert result.evidence.verdict.tolist() == genes.verdict.tolist()


def test_one_eqtl_is_colocalised_or_shared_or_linked():
    assert Locus({"A": 20 * R[50]}, 10 * R[50]).genes().verdict["A"] == "colocalised"
    assert Locus({"A": 20 * R[50]}, 10 * R[54]).genes().verdict["A"] == "linked"
    pair = Locus({"A": 20 * R[50], "B": -12 * R[50]}, 10 * R[50], noise=0).genes()
    assert pair[["verdict", "gene_set"]].to_numpy().tolist() == [["shared", "A,B"]] * 2
    assert pair.pip["A"] == pytest.approx(pair.pip["B"], abs=0.05)


def test_a_lone_gene_stays_colocalised_where_direct_effects_are_common():
    settings = JointSettings(JointPriors(gene=0.009, hidden=0.008, eqtl=0.02), learn=False)
    assert Locus({"A": 10 * R[50]}, 12 * R[50]).genes(settings=settings).verdict["A"] == "colocalised"


def test_an_error_in_the_model_stops_the_run_and_gives_no_other_fit(monkeypatch):
    def failing(*_):
        raise ValueError("broken")

    monkeypatch.setattr("omicmr.methods.joint.stages.StretchExposures.reduce_rows", failing)
    with pytest.raises(ValueError, match="broken"):
        Locus({"A": THREE}, THREE / 2).cis(methods=["joint", "sparse"])


def test_copies_in_the_reference_never_become_two_signals():
    copied = R.copy()
    copied[51], copied[:, 51] = copied[50], copied[:, 50]
    copied[51, 50:52] = copied[50, 50:52] = 1
    result = Locus({"A": 40 * R[50]}, {f"Y{at}": 0 * THREE for at in range(10)}).cis(ld=copied, ld_people=500)
    assert len(result.instruments) == 1
    assert result.genes.effector_prob.max() < 0.2


def test_secondary_signals_out_of_proportion_leave_a_gene_colocalised_and_not_causal():
    gene = Locus({"A": THREE}, 12 * R[50]).genes().loc["A"]
    assert (gene.verdict, gene.direction) == ("colocalised", 1)
    assert gene.pip < 0.2 < 0.9 < gene.pp4


def test_an_unmeasured_gene_takes_the_signals_inside_it_and_the_nearest_gene_can_be_wrong():
    result = Locus({"A": THREE}, THREE / 2 + 12 * R[340] - 9 * R[372]).cis(
        genes=gene_table(A=100, NEAR=48).pipe(
            lambda table: pd.concat([table, gene_table(U=338).assign(end=375 * SPACING)])
        )
    )
    genes, signals = result.genes.set_index("gene"), result.signals.set_index("variant")
    assert genes.verdict[["A", "U", "NEAR"]].tolist() == ["causal", "positional", "none"]
    assert (genes.status["U"], genes.pip["U"]) == ("unmeasured", 0)
    assert signals.loc["rs50", ["nearest_gene", "gene"]].tolist() == ["NEAR", "A"]
    assert signals.gene["rs340"] == "U"


def test_a_genes_weight_multiplies_its_odds():
    locus, genes = Locus({"A": 20 * R[300]}, 10 * R[50], noise=0), gene_table(A=300, B=40, C=56)
    even = locus.genes(genes=genes, settings=FIXED).effector_prob
    weights = pd.DataFrame({"gene": ["b"], "weight": [0.1]})
    lowered = locus.genes(genes=genes, settings=FIXED, gene_weights=weights).effector_prob
    assert even["B"] == pytest.approx(even["C"], abs=0.05)
    assert lowered["B"] / (1 - lowered["B"]) == pytest.approx(0.1 * even["B"] / (1 - even["B"]), rel=0.25)


@pytest.mark.parametrize("count", [2, 10, 49])
def test_further_tissues_never_cost_a_gene_its_verdict(count):
    tissues = [{"A": THREE * (1 - number / count)} for number in range(count)]
    result = Locus(tissues, THREE / 2).cis()
    assert result.genes[["gene", "verdict"]].to_numpy().tolist() == [["A", "causal"]]
    assert len(result.evidence) == count == len(result.tissues)


def test_people_in_both_studies_are_allowed_for_once_however_many_tissues_there_are():
    def pip(count):
        return Locus([{"A": 5 * R[50]}] * count, 0 * THREE, noise=0).genes(sample_overlap=0.9).pip["A"]

    assert pip(20) == pytest.approx(pip(1), abs=0.005)
    assert pip(20) < 0.05


def test_one_gene_against_many_null_outcomes_has_no_finding():
    result = Locus({"A": THREE}, {f"Y{number}": 0 * THREE for number in range(300)}).cis()
    assert set(result.genes.verdict) <= {"none", "linked"}
    assert result.details["priors"]["gene"] < 0.01


def test_sure_findings_leave_no_room_for_noise():
    outcomes = {f"Y{number}": THREE * (number > 0) for number in range(60)}
    found = Locus({"A": THREE}, outcomes).cis().genes.set_index("outcome")
    assert found.fdr["Y0"] < 0.05
    assert (found.verdict == "causal").to_dict() == {name: name != "Y0" for name in outcomes}


def test_a_run_takes_the_priors_that_another_learned(tmp_path):
    many = Locus({"A": THREE}, {f"Y{number}": THREE / 2 for number in range(10)}).cis(
        out=tmp_path, report=False
    )
    found = Locus({"A": 20 * R[50]}, 10 * R[50]).cis(priors=tmp_path)
    assert found.priors.gene[0] == many.details["priors"]["gene"] > 0.1
    assert not found.details["priors"]["learned"]


def vep_forms(folder):
    """Each says that rs50 alters the protein of A, and that rs150 alters another gene's or none."""
    rows = [
        ("rs50", 51_000, "A", "missense_variant"),
        ("rs150", 151_000, "B", "stop_gained"),
        ("rs150", 151_000, "A", "intron_variant"),
    ]
    text = ["## VEP", "#Uploaded_variation\tLocation\tAllele\tGene\tConsequence\tExtra"]
    text += [
        f"{name}\t1:{pos}\tA\tENSG0{gene}\t{term},other\tSYMBOL={gene}" for name, pos, gene, term in rows
    ]
    vcf = [
        '##INFO=<ID=CSQ,Number=.,Type=String,Description="VEP. Format: Allele|Consequence|SYMBOL|Gene">',
        "#CHROM\tPOS",
    ]
    vcf += [
        f"chr1\t{pos}\t.\tG\tA\t.\t.\tCSQ=A|{term}&other|{gene}|ENSG0{gene}" for _, pos, gene, term in rows
    ]
    objects = [
        json.dumps(
            {
                "input": f"1 {pos} {name} G A",
                "transcript_consequences": [{"gene_id": gene, "consequence_terms": [term]}],
            }
        )
        for name, pos, gene, term in rows
    ]
    for name, lines in {"vep.txt": text, "vep.vcf": vcf, "vep.json": objects}.items():
        (folder / name).write_text("\r\n".join(lines))
        yield folder / name


def test_a_coding_qtl_is_flagged_and_does_not_set_the_effect(tmp_path):
    locus, genes = Locus({"A": 30 * R[50] + THREE}, THREE / 2, noise=0), gene_table(A=48)
    assert np.isnan(locus.genes(genes=genes).beta_coding["A"])
    for annotations in vep_forms(tmp_path):
        gene = locus.genes(genes=genes, annotations=annotations).loc["A"]
        assert gene.beta_coding == pytest.approx(0.2, abs=0.04)
        assert gene.beta == pytest.approx(0.5, abs=0.1)
    (tmp_path / "other.txt").write_text("variant\tgene\nrs50\tA\n")
    with pytest.raises(omicmr.InputError, match="not the output of VEP"):
        locus.cis(genes=genes, annotations=tmp_path / "other.txt")


def test_a_gtfs_exons_cast_doubt_on_an_assays_qtls_only(tmp_path):
    lines = [
        f'1\tx\t{feature}\t50900\t51100\t.\t+\t.\tgene_id "G1"; gene_name "IL6";'
        for feature in ("gene", "CDS")
    ]
    (genes := tmp_path / "genes.gtf").write_text("\n".join(lines))
    for name, status in (("IL6", "ok"), ("IL6_P05231_OID20101_v1_Inflammation", "only_coding_qtls")):
        assert Locus({name: 30 * R[50]}, 10 * R[50]).genes(genes=genes).status["IL6"] == status


def test_excluded_variants_are_used_by_no_trait():
    excluded = VARIANTS[["variant"]][200:]
    result = Locus({"A": THREE}, THREE / 2).cis(exclude=excluded)
    assert result.instruments.variant.tolist() == result.signals.variant.tolist() == ["rs50", "rs150"]
    assert set(result.dropped.query("reason == 'named in exclude'").variant) == set(excluded.variant)


def test_batches_of_outcomes_change_nothing(monkeypatch):
    locus = Locus({"A": THREE, "B": 25 * R[50]}, {"X": THREE / 2, "Y": 7 * R[50], "Z": 0 * THREE})
    whole = locus.cis()
    monkeypatch.setattr("omicmr.analyses.scans.tables.PAIRS_AT_ONCE", 2)
    apart = locus.cis()
    assert apart.tables.is_streamed("genes")
    assert_same_tables(apart, whole, ["priors"], exact=True)
    pd.testing.assert_frame_equal(
        *(one.genes.sort_values(["gene", "outcome"], ignore_index=True) for one in (apart, whole))
    )
    assert whole.priors.gene[0] > whole.priors.gene[2]
