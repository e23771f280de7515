import pickle
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from omicmr import Genotypes, InputError
from omicmr.io.checksums import checksums
from omicmr.io.genotype_files import decoding, vcf
from tests.harmonisation.studies import panel
from tests.io.genotype_writers import (
    WRITERS,
    compress_and_index,
    vcf_header,
    write_bed,
    write_bgen,
    write_pgen,
)

NAN = np.nan
VARIANTS = panel(600).drop("eaf").to_pandas()
VARIANTS.loc[[7, 8], "pos"] = VARIANTS.pos[6]
PEOPLE = [f"p{i}" for i in range(21)]
RANDOM = np.random.default_rng(1)
COUNTS = RANDOM.choice([0, 1, 2, NAN], (21, 600), p=[0.5, 0.3, 0.15, 0.05]).astype(np.float32)
SOME = [599, 8, 7, 300, 299, 8, 250]


@pytest.fixture(autouse=True)
def small_pieces(monkeypatch):
    monkeypatch.setattr(decoding, "_CELLS_AT_ONCE", 2100)


@pytest.mark.parametrize("kind", WRITERS)
def test_every_format_gives_the_same_genotypes(tmp_path, kind):
    genotypes = Genotypes(WRITERS[kind](tmp_path / "a.b", COUNTS, VARIANTS, PEOPLE))
    pd.testing.assert_frame_equal(genotypes.variants, VARIANTS)
    assert genotypes.people.IID.tolist() == PEOPLE
    with ThreadPoolExecutor(3) as pool:
        for counts in pool.map(genotypes.read, [SOME] * 6):
            np.testing.assert_array_equal(counts, COUNTS[:, SOME])
    assert genotypes.read([]).shape == (21, 0)
    np.testing.assert_array_equal(Genotypes(tmp_path / "a.b").read(), COUNTS)
    store, rows = pickle.loads(pickle.dumps(genotypes.source.reader)).load(np.array(SOME), 1)
    np.testing.assert_array_equal(store.read(rows, 1).T, COUNTS[:, SOME])


@pytest.mark.parametrize("kind", list(WRITERS)[1:])
def test_dosages(tmp_path, kind):
    dosages = COUNTS.copy()
    dosages[:, 450:] = np.abs(dosages[:, 450:] - RANDOM.uniform(0, 0.4, (21, 150)))
    genotypes = Genotypes(WRITERS[kind](tmp_path / "a", dosages, VARIANTS, PEOPLE))
    np.testing.assert_allclose(genotypes.read(), dosages, atol=1e-4)


@pytest.mark.parametrize("kind", WRITERS)
def test_a_truncated_file_is_refused(tmp_path, kind):
    path = Path(WRITERS[kind](tmp_path / "a", COUNTS, VARIANTS, PEOPLE))
    whole = path.read_bytes()
    for length in (0, 2, 30, len(whole) // 2, len(whole) - 9):
        path.write_bytes(whole[:length])
        with pytest.raises(InputError, match=path.name):
            Genotypes(path).read()


@pytest.mark.parametrize("kind", ["bgen", "vcf.gz", "bcf"])
def test_a_stale_index_is_refused(tmp_path, kind):
    path = Path(WRITERS[kind](tmp_path / "a", COUNTS, VARIANTS, PEOPLE))
    moved = VARIANTS.assign(pos=VARIANTS.pos + 10_000_000)
    path.write_bytes(Path(WRITERS[kind](tmp_path / "b", COUNTS, moved, PEOPLE)).read_bytes())
    with pytest.raises(InputError, match="index"):
        Genotypes(path).read()


@pytest.mark.parametrize(("kind", "suffix"), [("bed", ".bim"), ("pgen", ".pvar"), ("pgen", ".psam")])
def test_lists_of_other_genotypes_are_refused(tmp_path, kind, suffix):
    path = Path(WRITERS[kind](tmp_path / "a", COUNTS, VARIANTS, PEOPLE))
    listing = path.with_suffix(suffix)
    listing.write_text("".join(listing.read_text().splitlines(keepends=True)[:-1]))
    with pytest.raises(InputError, match="belong"):
        Genotypes(path)
    listing.unlink()
    with pytest.raises(InputError, match=f"no file .*a{suffix}"):
        Genotypes(path)


@pytest.mark.parametrize("pattern", ["chr{chrom}", "chr*.bed", "chr", ""])
def test_one_file_a_chromosome_with_people_matched_by_id(tmp_path, pattern):
    write_bed(tmp_path / "chr2", COUNTS[:, :300], VARIANTS[:300], PEOPLE)
    write_bed(tmp_path / "chrX", COUNTS[:0:-1, 300:], VARIANTS[300:], PEOPLE[:0:-1])
    genotypes, expected = Genotypes(tmp_path / pattern), COUNTS.copy()
    expected[0, 300:] = NAN
    pd.testing.assert_frame_equal(genotypes.variants, VARIANTS)
    for rows in (SOME, [5, 6], [400]):
        np.testing.assert_array_equal(genotypes.read(rows), expected[:, rows])
    assert len(genotypes.checksums()) == 6


def test_files_that_are_not_one_cohort_are_refused(tmp_path):
    write_bed(tmp_path / "a1", COUNTS[:, :300], VARIANTS[:300], PEOPLE)
    write_bed(tmp_path / "a2", COUNTS[:, 300:], VARIANTS[300:], [f"other_{name}" for name in PEOPLE])
    write_bed(tmp_path / "b1", COUNTS[:, :300], VARIANTS[:300], PEOPLE)
    for pattern, message in (("a*", "share 0 people"), ("*1", "the same part"), ("c", "has a1.bed, a2.bed")):
        with pytest.raises(InputError, match=message):
            Genotypes(tmp_path / pattern)


def test_a_bim_as_programs_write_it(tmp_path):
    write_bed(tmp_path / "a", COUNTS[:2, :3], VARIANTS[:3], PEOPLE[:2])
    (tmp_path / "a.bim").write_bytes(
        b"chr23 . 0 1e+05\tt c\r\n0 rs1;rs2 0 0 A G\r\n01  x,y 0.5 7 0 G\r\n\r\n"
    )
    (tmp_path / "a.fam").write_text("f|1 007 0 0 0 -9\nf|2 NA 0 0 0 -9\n")
    source = Genotypes(tmp_path / "a").source
    assert source.variants.rows() == [
        ("X:100000:C:T", "X", 100_000, "T", "C"),
        ("rs1;rs2", None, None, "A", "G"),
        ("x,y", "1", 7, None, "G"),
    ]
    assert source.people.rows() == [("f|1", "007"), ("f|2", "NA")]


@pytest.mark.parametrize("indexed", [False, True])
def test_vcf_with_several_alleles_and_haploid_calls(tmp_path, indexed, monkeypatch):
    monkeypatch.setattr(decoding, "_CELLS_AT_ONCE", 6)
    lines = [
        "X 5 a ACCC A . . . GT 0/1 1 ./1",
        "X 6 b C G,T . . . GT 1/2 2 0|1",
        "X 7 c C G,T . . . GT:DS 0/1:0.75,0.25 1:0.5,0 ./.:.",
        "X 8 d C . . . . GT 0 0 .",
    ]
    path = tmp_path / "a.vcf"
    path.write_text(vcf_header("X", "pqr") + "\n".join(lines).replace(" ", "\t") + "\n")
    genotypes = Genotypes(compress_and_index(str(path), False) if indexed else path)
    assert genotypes.variant_table["effect_allele"].to_list() == ["A", "G", "T", "G", "T", None]
    expected = [[1, 2, NAN], [1, 0, 1], [1, 2, 0], [0.75, 1, NAN], [0.25, 0, NAN], [0, 0, NAN]]
    np.testing.assert_array_equal(genotypes.read().T, expected)


def test_pgen_with_several_alleles(tmp_path):
    import pgenlib

    write_pgen(
        tmp_path / "a", COUNTS[:3, :1], VARIANTS[:1].assign(other_allele="C", effect_allele="G,T"), "pqr"
    )
    with pgenlib.PgenWriter(bytes(tmp_path / "a.pgen"), 3, 1, False, allele_ct_limit=3) as file:
        file.append_alleles(np.array([1, 2, 2, 2, 0, 1], np.int32), False, 3)
    np.testing.assert_array_equal(Genotypes(tmp_path / "a").read().T, [[1, 0, 1], [1, 2, 0]])


def test_bgen_with_several_alleles_and_haploid_calls(tmp_path):
    from bgen import BgenWriter

    with BgenWriter(tmp_path / "a.bgen", 2) as file:
        file.add_variant("", "a", "1", 5, ["C", "G", "T"], np.eye(6)[[4, 5]])
        file.add_variant("", "b", "1", 6, ["C", "G", "T"], np.eye(3)[[1, 2, 0, 1]].reshape(2, 6), phased=True)
        file.add_variant(
            "c", ".", "X", 7, ["C", "G"], np.array([[0, 1, 0], [0, 1, NAN]]), np.array([2, 1], np.uint8)
        )
    genotypes = Genotypes(tmp_path / "a")
    np.testing.assert_array_equal(genotypes.read().T, [[1, 0], [1, 2], [1, 1], [1, 0], [1, 2]])
    assert genotypes.variants.variant.tolist() == list("aabbc")
    assert genotypes.people.IID[0] == "no_sample_file_1"


def test_a_sample_file_names_the_people_of_a_bgen(tmp_path):
    path = write_bgen(tmp_path / "a", COUNTS[:2], VARIANTS, PEOPLE[:2])
    (tmp_path / "a.sample").write_text("ID_1 ID_2 missing\n0 0 0\nf x 0\ng y 0\n")
    assert Genotypes(path).source.people.rows() == [("f", "x"), ("g", "y")]
    (tmp_path / "a.sample").write_text("ID\n0\nx\n")
    with pytest.raises(InputError, match="lists 1 people"):
        Genotypes(path)


def test_a_missing_extra_is_named(tmp_path, monkeypatch):
    path = write_pgen(tmp_path / "a", COUNTS, VARIANTS, PEOPLE)
    monkeypatch.setitem(sys.modules, "pgenlib", None)
    with pytest.raises(InputError, match=r'pip install "\.\[pgen\]"'):
        Genotypes(path)


@pytest.mark.parametrize("kind", ["vcf", "vcf.gz", "bcf"])
def test_a_vcf_without_an_index_decodes_only_what_is_asked_for(tmp_path, kind, monkeypatch):
    path = WRITERS[kind](tmp_path / "a", COUNTS, VARIANTS, PEOPLE)
    Path(f"{path}.csi").unlink(missing_ok=True)
    genotypes, decoded, dosages = Genotypes(path), [], vcf._dosages
    monkeypatch.setattr(vcf, "_dosages", lambda *record: decoded.append(1) or dosages(*record))
    starts = [*range(0, 550, 25), *range(550, 0, -50)]
    for start in starts:
        window = slice(start, start + 50)
        np.testing.assert_array_equal(genotypes.read(window), COUNTS[:, window])
    assert len(decoded) == 50 * len(starts)


@pytest.mark.parametrize("kind", WRITERS)
@pytest.mark.parametrize("pattern", ["chr2", "chr{chrom}", "chr*", "chr", ""])
def test_the_checksums_of_a_prefix_or_pattern_follow_its_files(tmp_path, kind, pattern):
    path = Path(WRITERS[kind](tmp_path / "chr2", COUNTS[:, :9], VARIANTS[:9], PEOPLE))
    listings = [path.with_suffix(suffix) for suffix in (".bim", ".fam", ".pvar", ".psam", ".sample")]
    for file in filter(Path.exists, [path, *listings]):
        before = checksums(tmp_path / pattern)
        file.write_bytes(file.read_bytes() + b"\n")
        assert checksums(tmp_path / pattern) != before


@pytest.mark.parametrize(
    ("n_people", "n_listed", "cause"), [(20, 19, "more people"), (21, 22, "fewer people")]
)
def test_a_fam_with_a_line_more_or_less_is_refused(tmp_path, n_people, n_listed, cause):
    path = write_bed(tmp_path / "a", COUNTS[:n_people], VARIANTS, PEOPLE[:n_people])
    (tmp_path / "a.fam").write_text("".join(f"f p{i} 0 0 0 -9\n" for i in range(n_listed)))
    with pytest.raises(InputError, match=cause):
        Genotypes(path)


def test_a_call_stands_in_for_an_omitted_dosage(tmp_path):
    formats = '##FORMAT=<ID=GT,Number=1,Type=String,Description="">\n'
    formats += '##FORMAT=<ID=DS,Number=A,Type=Float,Description="">\n'
    rows = ["#CHROM POS ID REF ALT QUAL FILTER INFO FORMAT a b c d"]
    rows += [
        "1 5 rs1 A G . . . GT:DS 0/1:0.75 1/1 .:0.5 ./.",
        "X 5 rs2 A G . . . GT:DS .:0.75 1:0.875 0/1:1.25 1",
    ]
    contigs = "##fileformat=VCFv4.3\n##contig=<ID=1>\n##contig=<ID=X>\n"
    (tmp_path / "a.vcf").write_text(contigs + formats + "\n".join(rows).replace(" ", "\t") + "\n")
    np.testing.assert_array_equal(
        Genotypes(tmp_path / "a.vcf").read().T, [[0.75, 2, 0.5, NAN], [1.5, 1.75, 1.25, 2]]
    )


def test_a_bed_that_shrinks_during_a_run_names_the_cause(tmp_path):
    path = write_bed(tmp_path / "a", COUNTS, VARIANTS, PEOPLE)
    script = (
        "import os, sys, omicmr; g = omicmr.Genotypes(sys.argv[1]); os.truncate(sys.argv[1], 0); g.read()"
    )
    ended = subprocess.run([sys.executable, "-c", script, path], capture_output=True, text=True, cwd=tmp_path)
    assert ended.returncode != 0
    assert "cut short, rewritten or lost during the run" in ended.stderr


def test_numbered_people_show_by_themselves_whether_a_line_was_lost(tmp_path):
    path = Path(write_bed(tmp_path / "a", COUNTS[:20], VARIANTS, [f"person{i}" for i in range(1, 21)]))
    lines = (fam := path.with_suffix(".fam")).read_text().splitlines(keepends=True)
    fam.write_text("".join(lines[:-1]))
    np.testing.assert_array_equal(Genotypes(path).read(), COUNTS[:19])
    fam.write_text("".join(lines[:7] + lines[8:]))
    with pytest.raises(InputError, match="more people"):
        Genotypes(path)
