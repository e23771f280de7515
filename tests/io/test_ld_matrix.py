import numpy as np
import pandas as pd
import polars as pl
import pytest
from bed_reader import to_bed
from numpy.testing import assert_allclose

from omicmr import InputError
from omicmr.harmonisation.ld import align_ld
from omicmr.io.ld_matrix import read_ld_matrix

R = np.array([[1, 0.5, -0.25], [0.5, 1, 0.5], [-0.25, 0.5, 1]])
IDS = ["rs1", "rs2", "rs3"]
ALLELES = {"variant": IDS, "effect_allele": list("ACG"), "other_allele": list("GTA")}
FRAME = pd.DataFrame(R, IDS, IDS)
FULL = pd.DataFrame({**ALLELES, **dict(zip(IDS, R, strict=True))})


def save_npy(path):
    with path.open("wb") as file:
        np.save(file, R.astype("float32"))


def save_npz(path):
    with path.open("wb") as file:
        np.savez_compressed(file, ld=R, **ALLELES)


UNLABELLED = {
    "spaces": lambda path: np.savetxt(path, R),
    "plink": lambda path: np.savetxt(path, R, "%g", "\t"),
    "lower": lambda path: np.savetxt(path, np.tril(R), "%g", "\t"),
    "upper": lambda path: np.savetxt(path, np.triu(R), "%g", ","),
    "pandas": lambda path: pd.DataFrame(R).to_csv(path),
    "r": lambda path: pd.DataFrame(R, [1, 2, 3], ["V1", "V2", "V3"]).to_csv(path),
    "npy": save_npy,
    "triangle": lambda path: path.write_text("1\n0.5\t1\n-0.25\t0.5\t1\n"),
}
LABELLED = {
    "header": lambda path: FRAME.to_csv(path, index=False),
    "both": lambda path: FRAME.to_csv(path, sep="\t"),
    "columns in another order": lambda path: FRAME[IDS[::-1]].to_csv(path),
    "decimal commas": lambda path: FRAME.to_csv(path, sep=";", decimal=","),
    "parquet": lambda path: FRAME.to_parquet(path),
    "pairs": lambda path: path.write_text(
        "SNP1,SNP2,R\nrs1,rs2,0.5\nrs2,rs1,0.5\nrs1,rs3,-0.25\nrs3,rs2,0.5\n"
    ),
}
WITH_ALLELES = {
    "text": lambda path: FULL.to_csv(path, index=False),
    "parquet": lambda path: FULL.to_parquet(path),
    "npz": save_npz,
    "ieugwasr": lambda path: pd.DataFrame(R, columns=["rs1_A_G", "rs2_C_T", "rs3_G_A"]).to_csv(
        path, index=False
    ),
}


@pytest.mark.parametrize(
    ("write", "labels"),
    [
        pytest.param(write, labels, id=name)
        for writers, labels in ((UNLABELLED, None), (LABELLED, {"variant": IDS}), (WITH_ALLELES, ALLELES))
        for name, write in writers.items()
    ],
)
def test_every_form_gives_the_same_matrix(tmp_path, write, labels):
    write(tmp_path / "ld")
    matrix = read_ld_matrix(tmp_path / "ld")
    assert_allclose(matrix.r, R)
    assert (None if matrix.variants is None else matrix.variants.to_dict(as_series=False)) == labels


def test_frames_and_arrays_are_read_and_left_unchanged():
    lower = np.tril(R)
    for source in (FRAME, FULL, pd.DataFrame(R), lower):
        assert_allclose(read_ld_matrix(source).r, R)
    assert lower[0, 1] == 0


def test_a_bim_file_labels_the_rows_and_signs_follow_the_effect_alleles(tmp_path):
    (tmp_path / "a.bim").write_text("1 rs1 0 10 A G\n1 rs2 0 20 C T\n1 rs3 0 30 G A\n")
    matrix = read_ld_matrix(R, tmp_path / "a.bim")
    wanted = pl.DataFrame(
        {"variant": ["rs3", "rs9", "rs1"], "effect_allele": list("AAA"), "other_allele": list("GGG")}
    )
    ld = align_ld(matrix, wanted, "the table")
    assert (ld.kept.tolist(), ld.dropped["variant"].to_list()) == ([0, 2], ["rs9"])
    assert_allclose(ld.ld.matrix(), [[1, 0.25], [0.25, 1]])
    with pytest.raises(InputError, match="no effect_allele to compare"):
        align_ld(matrix, wanted.select("variant"), "the table")


@pytest.mark.parametrize("row", range(3))
def test_a_variant_without_correlations_costs_only_itself(tmp_path, row):
    r = R.copy()
    r[row] = r[:, row] = np.nan
    np.savetxt(tmp_path / "ld", r, "%g", "\t")
    assert np.flatnonzero(~read_ld_matrix(tmp_path / "ld").known).tolist() == [row]


@pytest.mark.parametrize(
    ("source", "message"),
    [
        (R[:2], "square"),
        (FRAME[:2], "square"),
        (2 * R, "not covariances"),
        (R + np.diag([0.1, 0], 1), "symmetric"),
        (np.array([[1, 2], [2, 1]]), "from -1 to 1"),
        (R * np.nan, "no correlations"),
        (FRAME.rename(columns={"rs1": "rs7"}), "different variants"),
        (np.broadcast_to(0.0, (40_000, 40_000)), "limit"),
    ],
)
def test_what_is_no_correlation_matrix_is_refused(source, message):
    with pytest.raises(InputError, match=message):
        read_ld_matrix(source)


@pytest.mark.parametrize("write", [save_npy, save_npz])
def test_a_cut_file_is_refused(tmp_path, write):
    write(path := tmp_path / "ld")
    path.write_bytes(path.read_bytes()[:-20])
    with pytest.raises(InputError, match="cannot be read"):
        read_ld_matrix(path)


@pytest.mark.parametrize("kind", ["<f8", "<f4"])
@pytest.mark.parametrize(
    "cells", [R, R[np.tril_indices(3)], np.tril(R)], ids=["square", "triangle", "square0"]
)
def test_plinks_binary_forms_are_told_apart_and_a_cut_one_is_refused(tmp_path, kind, cells):
    cells.astype(kind).tofile(path := tmp_path / "plink.ld.bin")
    assert_allclose(read_ld_matrix(path).r, R)
    path.write_bytes(path.read_bytes()[:-8])
    with pytest.raises(InputError, match="cut short"):
        read_ld_matrix(path)


@pytest.mark.parametrize(
    "text",
    [
        "variant1 variant2 r r2\nchr1_10_G_A chr1_20_T_C 0.5 0.25\n",
        "#CHROM_A POS_A ID_A MAJ_A CHROM_B POS_B ID_B MAJ_B UNPHASED_R\n1 10 rs1 A 1 20 rs2 C 0.5\n",
        "#CHROM_A POS_A ID_A REF_A ALT_A CHROM_B POS_B ID_B REF_B ALT_B PHASED_R\n1 10 rs1 G A 1 20 rs2 C T -0.5\n",
        " CHR_A BP_A SNP_A CHR_B BP_B SNP_B R\n 1 10 rs1 1 20 rs2 0.5\n",
    ],
)
def test_pairs_are_signed_by_the_alleles_that_they_name(tmp_path, text):
    (tmp_path / "ld").write_text(text)
    (tmp_path / "a.bim").write_text("1 rs0 0 5 A G\n1 rs2 0 20 C T\n1 rs1 0 10 A G\n")
    wanted = {
        "variant": IDS[:2],
        "chrom": "1",
        "pos": [10, 20],
        "effect_allele": ["A", "T"],
        "other_allele": ["G", "C"],
    }
    matrix = read_ld_matrix(
        tmp_path / "ld", tmp_path / "a.bim" if "SNP_A" in text or "MAJ_A" in text else None
    )
    assert_allclose(align_ld(matrix, pl.DataFrame(wanted), "the table").ld.matrix(), [[1, -0.5], [-0.5, 1]])


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("SNP_A SNP_B R2\nrs1 rs2 0.25\n", "holds r²"),
        ("SNP_A SNP_B R\nrs1 rs2 0.5\nrs2 rs3 0.5\n", "lacks 1 of the 3 pairs"),
        ("SNP_A SNP_B R\nrs1 rs2 0.5\nrs2 rs1 -0.5\n", "more than one r"),
        ("ID_A MAJ_A ID_B MAJ_B UNPHASED_R\nrs1 A rs2 C 0.5\n", "both alleles"),
        ("1\n0.5 1\n0.2 0.5\n", "cut short"),
        ("1\n0.5 1\n0.2 x 1\n", "row 3"),
    ],
)
def test_pairs_and_triangles_that_are_not_whole_are_refused(tmp_path, text, cause):
    (tmp_path / "ld").write_text(text)
    with pytest.raises(InputError, match=cause):
        read_ld_matrix(tmp_path / "ld")


def linked(variants):
    """Allele counts in which rare alleles are in strong LD, and every other variant counts its major allele."""
    rng = np.random.default_rng(0)
    latent = np.repeat(rng.standard_normal((2, 900, variants // 6)), 6, 2) + rng.normal(
        0, 0.3, (2, 900, variants)
    )
    minor = (latent > 1).sum(0)
    return np.where(np.arange(variants) % 2, 2 - minor, minor), minor


def test_squared_or_absolute_correlations_are_refused_but_positive_ones_are_not():
    r = np.corrcoef(linked(60)[1].T)
    for unsigned in (r**2, np.abs(r)):
        with pytest.raises(InputError, match="holds r²"):
            read_ld_matrix(unsigned)
    for positive in (
        r[:6, :6],
        0.9 ** np.abs(np.subtract.outer(np.arange(300), np.arange(300))),
        np.eye(300),
    ):
        assert_allclose(read_ld_matrix(positive).r, positive)


@pytest.mark.parametrize("witness", ["genotypes", "allele frequencies"])
def test_a_matrix_that_plink_signed_by_minor_alleles_is_refused(tmp_path, witness):
    counts, minor = linked(12)
    labels = {
        "variant": [f"rs{at}" for at in range(12)],
        "effect_allele": ["A"] * 12,
        "other_allele": ["G"] * 12,
    }
    listed = {"sid": labels["variant"], "allele_1": ["A"] * 12, "allele_2": ["G"] * 12}
    to_bed(tmp_path / "ref.bed", counts.astype("int8"), listed)
    table = pl.DataFrame(labels)
    if witness != "genotypes":
        (tmp_path / "ref.bed").unlink()
        table = table.with_columns(eaf=counts.mean(0) / 2)

    def aligned(r):
        return align_ld(read_ld_matrix(r, tmp_path / "ref.bim"), table, "the table").ld.matrix()

    assert_allclose(aligned(np.corrcoef(counts.T)), np.corrcoef(counts.T))
    with pytest.raises(InputError, match=f"minor or major allele, as the {witness}"):
        aligned(np.corrcoef(minor.T))


def test_plinks_labels_are_refused_where_nothing_shows_their_alleles_to_be_the_counted_ones(tmp_path):
    (tmp_path / "a.bim").write_text("1 rs1 0 10 A G\n1 rs2 0 20 C T\n1 rs3 0 30 G A\n")
    table = pl.DataFrame(ALLELES | {"eaf": [0.3, 0.6, 0.4]})
    with pytest.raises(InputError, match="nothing here shows"):
        align_ld(read_ld_matrix(R, tmp_path / "a.bim"), table, "the table")
    assert_allclose(align_ld(read_ld_matrix(R, pd.DataFrame(ALLELES)), table, "the table").ld.matrix(), R)
