import numpy as np
import pandas as pd
import pytest
from bed_reader import open_bed

from omicmr import InputError
from omicmr.data.marginals import Marginals
from omicmr.ld import Ld
from omicmr.methods.ld_check import check_ld


def checked(z, r, n=None):
    (fit,) = check_ld([(Marginals.from_z(z, n), Ld(r))])
    return fit


def region(seed, people=500):
    """z-scores of three causal variants, and the LD of a small reference: singular below 300 people."""
    rng = np.random.default_rng(seed)
    ld = 0.97 ** np.abs(np.subtract.outer(np.arange(300), np.arange(300)))
    root, signs = np.linalg.cholesky(ld), rng.choice([-1, 1], 300)
    z = [30, -15, 10] @ ld[rng.choice(300, 3)] + root @ rng.standard_normal(300)
    return z * signs, np.corrcoef(signs[:, None] * (root @ rng.standard_normal((300, people))))


@pytest.mark.parametrize("people", [100, 500])
def test_valid_input_loses_nothing(people):
    for seed in range(20):
        z, ld = region(seed, people)
        assert not checked(z, ld).require("ld", "x").any()


@pytest.mark.parametrize("rank", [0, 1, 20])
@pytest.mark.parametrize("factor", [-1, 0])
def test_one_mismatched_variant_costs_only_itself(rank, factor):
    for seed in range(5):
        z, ld = region(seed)
        wrong = np.argsort(-np.abs(z))[rank]
        z[wrong] *= factor
        assert np.flatnonzero(checked(z, ld).require("ld", "x")).tolist() == [wrong]


def test_a_variant_in_few_people_or_none_is_passed_over():
    z, ld = region(0)
    n, lead = np.full(300, 1e4), np.abs(z).argmax()
    z[lead], n[lead], z[lead + 1] = z[lead] / 10, 100, np.nan
    assert not checked(z, ld, n).mismatched.any()
    assert check_ld([(Marginals.from_z(z[:0]), Ld(ld).take(slice(0)))])[0].fits


def test_ld_that_is_wrong_as_a_whole_is_refused_with_its_cause():
    z, ld = region(0)
    signs = np.random.default_rng(0).choice([-1, 1], 300)
    with pytest.raises(InputError, match="do not follow the effect alleles"):
        checked(z * signs, ld).require("ld", "x")
    assert not checked(np.random.default_rng(0).permutation(z), ld).fits


def test_no_real_region_with_its_own_singular_ld_loses_a_variant(shared):
    folder = shared / "data/real_cis"
    bed, expression = open_bed(folder / "geuvadis.bed"), pd.read_csv(folder / "expression.tsv", sep="\t")
    for gene, chrom, position, *_ in pd.read_csv(folder / "genes.tsv", sep="\t").itertuples(index=False):
        near = (bed.chromosome == str(chrom)) & (np.abs(bed.bp_position - position) <= 100_000)
        counts = bed.read(np.s_[:, near], dtype="float64")
        counts = np.nan_to_num(counts - np.nanmean(counts, 0))
        counts, y = counts / np.linalg.norm(counts, axis=0), expression[gene] - expression[gene].mean()
        r = y.to_numpy() @ counts / np.linalg.norm(y)
        assert len(r)
        assert not checked(r * np.sqrt(87 / (1 - r**2)), counts.T @ counts).mismatched.any()


@pytest.mark.parametrize("trait", ["D1", "D2", "D3", "D4", "S1", "S2"])
def test_the_colocalisation_examples_pass(shared, trait):
    table = pd.read_csv(shared / f"oracles/coloc/{trait}.tsv", sep="\t")
    ld = pd.read_csv(next((shared / "oracles/coloc").glob(f"ld_*{trait}*")), sep="\t").to_numpy()
    assert not checked((table.beta / table.varbeta**0.5).to_numpy(), ld).mismatched.any()


def test_a_stack_on_genotypes_gets_each_trait_s_own_verdict_on_any_threads():
    rng = np.random.default_rng(0)
    latent = np.cumsum(rng.standard_normal((2, 800, 200)), axis=2) + 10 * rng.standard_normal((2, 800, 1))
    ld = Ld.from_genotypes((latent > 0).sum(0))
    z = np.tile(30 * ld.rows(100), (4, 1))
    z[1, 101] *= -1
    z[2] *= rng.choice([-1, 1], 200)
    z[3] /= 10
    for threads in (1, 3):
        fits = check_ld([(Marginals.from_z(z), ld)], threads)
        assert [fit.fits for fit in fits] == [True, True, False, True]
        assert [np.flatnonzero(fits[row].mismatched).tolist() for row in (0, 1, 3)] == [[], [101], []]
        assert [fit.checked > 0 for fit in fits] == [True, True, True, False]
