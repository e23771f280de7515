import json
import shutil

import numpy as np
import pandas as pd
import pytest

import omicmr
from omicmr.methods import JointSettings
from omicmr.scan.work_unit import UnitSignals
from omicmr.store.signal_store import SignalStore
from tests.chromosomes import WINDOW, assert_same_findings, by_gene, findings
from tests.store import publications
from tests.studies import reshuffled

APART = {"sample_overlap": 0}


@pytest.fixture(scope="module")
def expected(chromosome):
    return chromosome.cis(**APART)


@pytest.fixture
def index(chromosome, tmp_path):
    given = {
        "reference": chromosome.folder / "reference",
        "genes": chromosome.folder / "genes.tsv",
        "window": WINDOW,
    }

    def run(files=chromosome.folder / "tissue1.parquet", **more):
        return omicmr.index(files, **given | {"out": tmp_path / "store", "signals": True} | more)

    return run


@pytest.fixture
def mapped(monkeypatch):
    """The traits that are fine-mapped."""
    names, analyse = [], UnitSignals.__call__

    def counting(self, unit, threads):
        names.extend(unit.names)
        return analyse(self, unit, threads)

    monkeypatch.setattr(UnitSignals, "__call__", counting)
    return names


@pytest.mark.parametrize("rows", [True, False])
def test_stored_signals_give_the_files_results(rows, chromosome, expected, index, mapped, tmp_path):
    assert index(rows=rows).traits.n_signals.sum() == len(expected.instruments)
    assert (tmp_path / "store/store.json").exists() == rows
    mapped.clear()
    found = chromosome.cis(exposure_stats=tmp_path / "store", **APART)
    assert not mapped
    pd.testing.assert_frame_equal(by_gene(found), by_gene(expected), atol=0.02)
    assert found.genes.verdict.value_counts().equals(expected.genes.verdict.value_counts())
    assert str(tmp_path.parent) not in (tmp_path / "store/signals/signals.json").read_text()


def test_signals_meet_a_reference_that_counts_other_alleles_and_can_be_chosen_by_name(
    chromosome, expected, index, tmp_path
):
    index(rows=False)
    reference = reshuffled(omicmr.Genotypes(chromosome.folder / "reference"), 1)
    assert_same_findings(
        chromosome.cis(exposure_stats=tmp_path / "store", reference=reference, **APART), expected, 0.05
    )
    gene = expected.evidence.gene[0]
    assert set(chromosome.cis(exposure_stats=tmp_path / "store", exposures=gene.lower()).evidence.gene) == {
        gene
    }
    assert len(chromosome.cis(exposure_stats=tmp_path / "store", genes=None).evidence) == len(
        expected.evidence
    )


def test_a_method_that_needs_every_variant_refuses_signals_alone(chromosome, index, tmp_path):
    index(rows=False)
    with pytest.raises(
        omicmr.InputError, match="holds only signals, and this needs the effect of every variant"
    ):
        chromosome.cis(exposure_stats=tmp_path / "store", methods="sparse")
    with pytest.raises(omicmr.InputError, match="holds only signals"):
        omicmr.convert(tmp_path / "store")
    with pytest.raises(omicmr.InputError, match="another `exposure_z`"):
        chromosome.cis(exposure_stats=tmp_path / "store", settings=JointSettings(exposure_z=5))


def test_other_ld_settings_or_rows_are_never_served_stale_signals(chromosome, index, mapped, tmp_path):
    store, half = (
        tmp_path / "store",
        omicmr.Genotypes(chromosome.folder / "reference").subset(people=slice(250)),
    )
    index()
    for other in ({"reference": half}, {"window": WINDOW // 2}, {"ld_people": 0}):
        mapped.clear()
        assert any(
            "found again from its rows" in note
            for note in chromosome.cis(exposure_stats=store, **other).notes
        )
        assert mapped
    mapped.clear()
    assert "has these signals already" in " ".join(index().notes)
    assert not mapped
    index(reference=half)
    assert mapped
    assert len(list(store.glob("signals/*.parquet"))) == 5
    omicmr.index(chromosome.table("tissue1").assign(trait=lambda rows: rows.trait + "b").head(900), out=store)
    assert any("other rows" in note for note in chromosome.cis(exposure_stats=store, reference=half).notes)


def test_an_interrupted_index_resumes(index, mapped, monkeypatch, tmp_path):
    monkeypatch.setattr("omicmr.scan.units.MAX_EXPOSURES", 1)
    whole, count = index(out=tmp_path / "whole").traits, len(mapped)
    with pytest.MonkeyPatch.context() as patch, pytest.raises(KeyboardInterrupt):
        analyse = UnitSignals.__call__

        def stopping(self, unit, threads):
            if len(mapped) >= count + 8:
                raise KeyboardInterrupt
            return analyse(self, unit, threads)

        patch.setattr(UnitSignals, "__call__", stopping)
        index(threads=1)
    pd.testing.assert_frame_equal(index().traits, whole)
    assert len(mapped) == 2 * count


def test_damaged_signals_and_those_of_a_later_version_are_refused(chromosome, index, tmp_path):
    index(rows=False)
    part = next(tmp_path.glob("store/signals/candidates-*"))
    part.write_bytes(part.read_bytes()[:-20])
    with pytest.raises(omicmr.InputError, match="are damaged"):
        chromosome.cis(exposure_stats=tmp_path / "store")
    manifest = tmp_path / "store/signals/signals.json"
    manifest.write_text(json.dumps(json.loads(manifest.read_text()) | {"format_version": 2}))
    with pytest.raises(omicmr.InputError, match="newer omicmr"):
        chromosome.cis(exposure_stats=tmp_path / "store")


def test_a_released_store_gains_signals(shared, tmp_path):
    released = next(path.parent for path in sorted((shared / "released").rglob("store.json")))
    store = shutil.copytree(released, tmp_path / "store", copy_function=shutil.copyfile)
    store.chmod(0o755)
    rows = omicmr.convert(store).sumstats
    variants = rows.drop_duplicates("variant")[["variant", "chrom", "pos", "effect_allele", "other_allele"]]
    leads = rows.loc[(rows.beta / rows.se).abs().groupby(rows.trait).idxmax()]
    genes = pd.DataFrame({"gene": leads.trait, "chrom": leads.chrom, "start": leads.pos, "end": leads.pos})
    ld = {"ld": np.eye(len(variants)), "ld_variants": variants}
    found = omicmr.index(store, out=store, signals=True, genes=genes, **ld)
    assert set(found.traits.trait) == set(rows.trait)
    assert found.traits.n_signals.sum() > 0
    pd.testing.assert_frame_equal(omicmr.convert(store).sumstats, rows)


@pytest.fixture(scope="module")
def sets(chromosome):
    given = {
        "reference": chromosome.folder / "reference",
        "genes": chromosome.folder / "genes.tsv",
        "window": WINDOW,
    }
    rows = chromosome.table("tissue1")
    return publications.credible_sets(rows, omicmr.finemap(sumstats=rows, method="susie", **given))


@pytest.mark.parametrize("write", publications.SOURCES)
def test_credible_sets_in_each_sources_layout_keep_the_findings(write, sets, chromosome, expected, tmp_path):
    (folder := tmp_path / "download").mkdir()
    write(folder, sets)
    traits = omicmr.index(folder, out=tmp_path / "store").traits
    assert traits.n.isna().all() if write is publications.finngen else np.allclose(traits.n, 8000, rtol=0.01)
    found = chromosome.cis(exposure_stats=tmp_path / "store")
    assert findings(expected, 0.8) <= findings(found, 0.5)
    # SuSiE and the stepwise search disagree on a weak second signal of one gene.
    assert len(findings(found, 0.8) - findings(expected, 0.5)) <= 1
    likely = sorted(findings(expected, 0.8))
    ours, theirs = (
        by_gene(one, ["direction", "beta"]).loc[likely].dropna(subset="direction")
        for one in (found, expected)
    )
    assert ours.direction.tolist() == theirs.direction[ours.index].tolist()
    assert (
        ours.beta.isna().all()
        if write is publications.open_targets
        else np.allclose(ours.beta, theirs.beta[ours.index], rtol=0.3)
    )


def test_the_real_samples_read_to_their_stated_values(shared, tmp_path):
    folder = shared / "formats/ld-and-signals"

    def read(name):
        omicmr.index(folder / name, out=tmp_path / name)
        (table,) = SignalStore.open(tmp_path / name).read()
        return table

    table, stated = (
        read("eqtl_catalogue"),
        pd.read_csv(folder / "eqtl_catalogue/QTD000584.credible_sets.tsv", sep="\t"),
    )
    assert sorted(table.signals.n_candidates) == sorted(stated.groupby("cs_id").variant.nunique())
    leads = stated.sort_values(["pip", "variant"], ascending=[False, True]).drop_duplicates("cs_id")
    assert np.sort(table.signals.beta) == pytest.approx(np.sort(leads.beta), rel=1e-5)
    table = read("finngen/finngen_R9_AB1_EBV.SUSIE.snp.bgz")
    lead = table.variants.row(int(table.signals.lead[0]), named=True)
    assert (lead["chrom"], lead["pos"], lead["effect_allele"]) == ("6", 2912516, "C")
    assert (table.signals.beta[0], table.signals.se[0]) == pytest.approx((0.196413, 0.029879), rel=1e-4)
    table = read("open_targets/credible_sets.parquet")
    heart = table.traits["study"].to_list().index("GTEx_ge_heart_left_ventricle")
    own = table.signals.take(np.array([heart]))
    assert table.traits["trait"][heart] == "ENSG00000055950"
    assert (own.z[0], own.scale[0]) == (pytest.approx(8.82, abs=0.01), np.inf)


def test_credible_sets_are_known_in_any_letter_case_and_need_true_probabilities(tmp_path):
    file, header = tmp_path / "sets.tsv", "MOLECULAR_TRAIT_ID\tGENE_ID\tCS_ID\tVARIANT\tPIP\tBETA\tSE\n"
    file.write_text(header + "G\tG\tG_L1\tchr1_100_A_G\t0.99\t0.5\t0.05\n")
    assert omicmr.index(file, out=tmp_path / "store").traits.n_signals.tolist() == [1]
    (datasets := tmp_path / "datasets.tsv").write_text(
        "DATASET_ID\tSAMPLE_GROUP\tSAMPLE_SIZE\nsets\tliver\t200\n"
    )
    assert "sets_liver" in omicmr.index([file, datasets], out=tmp_path / "named").traits.to_csv()
    pd.DataFrame(columns=["studylocusid", "studyid", "locus"]).to_parquet(
        renamed := tmp_path / "sets.parquet"
    )
    with pytest.raises(omicmr.InputError, match="have been renamed"):
        omicmr.index(renamed, out=tmp_path / "renamed")
    file.write_text(header + "G\tG\tG_L1\tchr1_100_A_G\tinf\t0.5\t0.05\n")
    with pytest.raises(omicmr.InputError, match="probability outside 0 to 1"):
        omicmr.index(file, out=tmp_path / "other")
