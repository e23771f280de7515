"""Archives, folders, manifests and builds, as the providers lay them out."""

import gzip
import shutil
import tarfile

import pytest

from omicmr import InputError
from omicmr.data.variants import positions_in_ids
from omicmr.io.sumstats import ReadOptions, find_datasets, stream_sumstats
from omicmr.io.trait_names import gene_in_name
from tests.io.sumstats.test_layouts import CASES
from tests.io.sumstats.whole import read_sumstats

PLAIN = "SNP CHR BP EA NEA BETA SE", "rs1 1 100 G A 0.5 0.1"


def save(path, *lines):
    path.parent.mkdir(parents=True, exist_ok=True)
    text = "".join(line.replace(" ", "\t") + "\n" for line in lines).encode()
    path.write_bytes(gzip.compress(text) if path.suffix == ".gz" else text)
    return path


def olink_archive(folder, protein, suffix=".tar"):
    name = protein.replace(":", "_")
    for chrom in ("X", "10", "2"):
        row = f"{chrom} 100 {chrom}:55:A:G:imp:v1 A G 0.7 1 1000 ADD 0.5 0.1 25 6 NA"
        save(folder / name / f"discovery_chr{chrom}_{protein}.gz", CASES["REGENIE"][0], row)
    with tarfile.open(folder / f"{name}{suffix}", "w:gz" if suffix != ".tar" else "w") as archive:
        archive.add(folder / name, name)
    shutil.rmtree(folder / name)
    return folder / f"{name}{suffix}"


def traits(source, options=None):
    return read_sumstats(source, options).rows["trait"].unique(maintain_order=True).to_list()


@pytest.mark.parametrize("suffix", [".tar", ".tar.gz", ".tgz"])
def test_an_archive_is_one_protein_on_two_builds(tmp_path, suffix):
    archive = olink_archive(tmp_path, "SORT1:Q99523:OID20213:v1:Cardiometabolic", suffix)
    stats = read_sumstats(archive)
    assert stats.rows["trait", "chrom"].rows() == [("SORT1", "2"), ("SORT1", "10"), ("SORT1", "X")]
    (origin,) = stats.origins
    assert (origin.build, origin.ids_hold_other_build) == ("GRCh38", True)
    assert positions_in_ids(stats.rows["variant"]).to_list() == [55] * 3
    assert find_datasets(tmp_path)[0].files == (archive,)
    shutil.unpack_archive(archive, tmp_path / "unpacked", filter="data")
    assert read_sumstats(tmp_path / "unpacked").rows.equals(stats.rows)


def test_assays_of_one_gene_stay_apart(tmp_path):
    for protein in (
        "A1BG:P04217:OID1:v1:Oncology",
        "A1BG:P04217:OID2:v1:Neurology_II",
        "IL6:P05231:OID3:v1:Oncology",
    ):
        olink_archive(tmp_path, protein)
    olink_archive(tmp_path, "IL12A_IL12B:P29459_P29460:OID4:v1:Oncology")
    save(tmp_path / "olink_protein_map_3k_v1.tsv", "Assay OlinkID")
    assert traits(tmp_path) == ["A1BG_OID1", "A1BG_OID2", "IL12A_IL12B", "IL6_OID3"]
    assert traits(tmp_path, ReadOptions(traits="A1BG")) == ["A1BG_OID1", "A1BG_OID2"]


@pytest.mark.parametrize(
    ("trait", "gene"),
    [
        ("10000_28_CRYBB2_CRBB2", "CRYBB2"),
        ("Proteomics_SMP_PC0_5443_62_NPPA_ANP_10032022", "NPPA"),
        ("European/IL6_OID3", "IL6"),
        ("HLA-DRA_P01903_OID20520_v1_Inflammation", "HLA-DRA"),
        ("finngen_R9_I9_CHD", None),
        ("30780_irnt", None),
    ],
)
def test_genes_in_names(trait, gene):
    assert gene_in_name(trait) == gene


@pytest.mark.parametrize("cut", [2048, 2560, 2600, 3584])
def test_an_archive_cut_anywhere_is_refused(tmp_path, cut):
    archive = olink_archive(tmp_path, "SORT1:Q99523:OID20213:v1:Cardiometabolic")
    archive.write_bytes(archive.read_bytes()[:cut])
    with pytest.raises(InputError, match="cut short"):
        read_sumstats(archive)


@pytest.mark.parametrize(
    ("files", "expected"),
    [
        (["LDL.chr1.tsv", "LDL.chr2.tsv", "HDL.chr1.tsv", "HDL.chr2.tsv"], ["HDL", "LDL"]),
        (["chr1_LDL.txt.gz", "chr22_LDL.txt.gz"], ["LDL"]),
        (["LDL/chr1.tsv", "LDL/chrX.tsv", "HDL/chr1.tsv", "HDL/chr2.tsv"], ["HDL", "LDL"]),
        (["chr1/LDL.tsv", "chr2/LDL.tsv"], ["LDL"]),
        (["lipids/EUR/LDL.tsv", "lipids/EAS/LDL.tsv", "BMI.tsv"], ["BMI", "EAS/LDL", "EUR/LDL"]),
        (
            ["CHRM1.tsv", "CHRM2.tsv", "chr1_500.tsv", "chr2_900.tsv"],
            ["CHRM1", "CHRM2", "chr1_500", "chr2_900"],
        ),
        (["LDL.tsv", "out/run.json", "out/estimates.tsv", ".cache/a.tsv"], ["LDL"]),
    ],
)
def test_traits_are_named_by_their_files_and_folders(tmp_path, files, expected):
    for name in files:
        save(tmp_path / name, *PLAIN)
    assert traits(tmp_path) == expected


def test_chromosomes_of_two_layouts_are_not_joined(tmp_path):
    save(tmp_path / "a_chr1.tsv", *PLAIN)
    save(tmp_path / "a_chr2.tsv", *CASES["REGENIE"][:2])
    with pytest.raises(InputError, match="different studies, rename them"):
        read_sumstats(tmp_path)


def test_finngens_manifest_gives_the_sample_size(tmp_path):
    save(tmp_path / "finngen_R9_I9_CHD.gz", *CASES["FinnGen"][:2])
    save(tmp_path / "R8_manifest.tsv", "phenocode num_cases num_controls", "I9_CHD 1 2")
    assert read_sumstats(tmp_path).rows["n"].to_list() == [None]
    save(tmp_path / "R9_manifest.tsv", "phenocode num_cases num_controls", "I9_AF 5 5", "I9_CHD 100 900")
    stats = read_sumstats(tmp_path)
    assert stats.rows["trait", "n"].rows() == [("finngen_R9_I9_CHD", 1000)]
    assert (stats.origins[0].binary, stats.origins[0].build) == (True, "GRCh38")


def test_decodes_excluded_variants_are_dropped(tmp_path):
    header, row, _ = CASES["deCODE"]
    save(tmp_path / "10000_28_CRYBB2_CRBB2.txt.gz", header, row, row.replace("100 chr1:100", "200 chr1:200"))
    save(tmp_path / "assocvariants.excluded.txt.gz", "Chrom Pos Name", "chr1 200 chr1:200:G:A")
    stats = read_sumstats(tmp_path, ReadOptions(traits="CRYBB2"))
    assert stats.rows["pos"].to_list() == [100]
    assert stats.dropped["reason"].to_list() == ["excluded by the provider"]


def test_the_catalogs_metadata_is_used(tmp_path):
    header, row, _ = CASES["GWAS-SSF"]
    path = save(tmp_path / "GCST1.tsv", header.removesuffix(" n"), row.removesuffix(" 1000"))
    yaml = "genome_assembly: GRCh37\ncoordinate_system: 0-based\n"
    yaml += "samples:\n- sample_size: 700\n- x: y\n  sample_size: 5\n"
    (tmp_path / "GCST1.tsv-meta.yaml").write_text(yaml)
    stats = read_sumstats(path)
    assert (stats.origins[0].build, *stats.rows["pos", "n"].row(0)) == ("GRCh37", 101, 705)


@pytest.mark.parametrize(
    ("name", "lines", "columns", "build"),
    [
        ("a.tsv", PLAIN, None, None),
        ("a.hg19.tsv", PLAIN, None, "GRCh37"),
        ("a_buildGRCh37.tsv", PLAIN, "build:hg38", "GRCh38"),
        ("a.tsv", CASES["GTEx"][:2], None, "GRCh38"),
        ("a.tsv", (*PLAIN, "rs2 21 48000000 G A 0.5 0.1", "rs3 22 5 G A 0.5 0.1"), None, "GRCh37"),
        ("a.tsv", (*PLAIN, "rs2 17 83000000 G A 0.5 0.1"), None, "GRCh38"),
        (
            "a.vcf",
            (
                "##contig=<ID=1,length=248956422>",
                "#CHROM POS ID REF ALT QUAL FILTER INFO FORMAT a",
                "1 100 rs1 A G . PASS . ES:SE 0.5:0.1",
            ),
            None,
            "GRCh38",
        ),
    ],
)
def test_a_build_is_stated_or_inferred(tmp_path, name, lines, columns, build):
    assert read_sumstats(save(tmp_path / name, *lines), ReadOptions(columns)).origins[0].build == build


def test_ignored_positions_are_kept_beside_the_rows(tmp_path):
    (batch,) = stream_sumstats(save(tmp_path / "a", *PLAIN, "rs2 1 7 G A NA 0.1"), ReadOptions("pos="))
    assert (batch.rows["pos"].to_list(), batch.ignored_pos.to_list()) == ([None], [100])
