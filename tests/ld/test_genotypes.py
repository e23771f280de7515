import pickle

import numpy as np
import pandas as pd
import pytest
from bed_reader import open_bed, to_bed

import omicmr
from tests.reference.genotypes import Bed, Products


@pytest.fixture(scope="module")
def counts():
    random = np.random.default_rng(0)
    counts = random.binomial(2, random.uniform(0.05, 0.95, 40), (301, 40)).astype(np.float32)
    counts[:, 20:] = np.where(random.random((301, 20)) < 0.8, counts[:, :20], counts[:, 20:])
    counts[:, ::3][random.random((301, 14)) < 0.1] = np.nan
    counts[:, 7] = 2
    return counts


@pytest.fixture(scope="module")
def prefix(counts, tmp_path_factory):
    path = tmp_path_factory.mktemp("bed") / "cohort.bed"
    to_bed(path, counts, {"chromosome": ["1"] * 40, "bp_position": range(1, 41)})
    return path.with_suffix("")


def test_a_bed_file_reads_as_bed_reader_and_the_twin_read_it(prefix):
    expected = open_bed(f"{prefix}.bed").read()
    np.testing.assert_array_equal(omicmr.Genotypes(prefix).read(), expected)
    np.testing.assert_array_equal(Bed(prefix).decode().T, expected)


@pytest.mark.parametrize("kind", ["file", "floats", "integers", "dosages"])
def test_products_of_a_subset_equal_the_twin(kind, counts, prefix):
    counts = counts * np.float32(0.93) if kind == "dosages" else counts
    source = {"file": prefix, "integers": np.nan_to_num(counts, nan=-127).astype(np.int8)}.get(kind, counts)
    people, variants = np.random.default_rng(1).permutation(301)[:200], [30, 3, 7, 10, 23]
    subset = omicmr.Genotypes(source).subset(people, variants)
    twin, everything = Products(counts[people][:, variants].T.astype(float)), slice(None)
    np.testing.assert_array_equal(subset.read(), counts[people][:, variants])
    np.testing.assert_allclose(subset.frequencies(), twin.frequencies, atol=1e-12)
    np.testing.assert_allclose(subset.gram(), twin.gram(everything), atol=1e-9)
    np.testing.assert_allclose(subset.ld(), twin.ld(everything) + np.diag([0, 0, 1, 0, 0]), atol=1e-12)


def test_standardised_counts_have_the_ld_as_their_covariance(counts):
    genotypes = omicmr.Genotypes(np.delete(counts, 7, axis=1))
    standardised = genotypes.standardise()
    np.testing.assert_allclose(standardised.mean(axis=0), 0, atol=1e-12)
    np.testing.assert_allclose(standardised.T @ standardised / 301, genotypes.ld(), atol=1e-12)
    assert not omicmr.Genotypes(counts).standardise()[:, 7].any()


def test_ld_is_the_same_to_the_bit_for_other_people_orders_alleles_and_threads(counts):
    ld, signs = omicmr.Genotypes(counts).ld(threads=1), np.resize([1, -1, -1], 40)
    other = omicmr.Genotypes(np.where(signs < 0, 2 - counts, counts)[::-1]).ld(threads=3)
    np.testing.assert_array_equal(other * np.outer(signs, signs), ld)


def test_people_and_variants_are_chosen_by_id_or_mask(counts):
    variants = pd.DataFrame({"variant": [f"rs{i}" for i in range(40)]})
    genotypes = omicmr.Genotypes(counts, variants, [f"p{i}" for i in range(301)])
    chosen = genotypes.subset(["p5", "p2"], np.arange(40) % 39 == 0)
    np.testing.assert_array_equal(chosen.read(["rs39"]), counts[[5, 2], 39:])
    assert chosen.people["IID"].tolist() == ["p5", "p2"]


def test_a_reader_survives_pickling(prefix, counts):
    for source in (prefix, counts):
        store, rows = pickle.loads(pickle.dumps(omicmr.Genotypes(source).source.reader)).load(
            np.array([3]), 1
        )
        np.testing.assert_array_equal(store.read(rows, 1)[0], counts[:, 3])


@pytest.mark.parametrize(
    ("make", "cause"),
    [
        (lambda counts: omicmr.Genotypes(counts + 1), "from 0 to 2"),
        (lambda counts: omicmr.Genotypes(counts[0]), "people by variants"),
        (lambda counts: omicmr.Genotypes(counts, people=["a"]), "a row for each person"),
        (lambda counts: omicmr.Genotypes(counts).ld(["rs1"]), "no variant named rs1"),
        (lambda counts: omicmr.Genotypes(counts).ld([40]), "no variant at index 40"),
        (lambda counts: omicmr.Genotypes(counts).subset([1, 1]), "more than once"),
        (lambda counts: omicmr.Genotypes(counts).ld(np.zeros(50_000, int)), "past the limit"),
    ],
)
def test_bad_input_names_its_cause(make, cause, counts):
    with pytest.raises(omicmr.InputError, match=cause):
        make(counts)
