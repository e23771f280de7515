import re

import numpy as np
import pandas as pd
import pytest

import omicmr
from omicmr.ld import Ld
from omicmr.methods.clump import ClumpSettings, clump
from tests.reference import instruments as twin
from tests.reference.genotypes import Products
from tests.studies import WINDOW, assert_same_tables, reshuffled, with_swapped_alleles

SETTINGS = {
    "default": {},
    "wind100": {"ld_window": 100_000},
    "collinear0.1": {"collinearity": 0.1},
    "p1e-3": {"p_threshold": 1e-3},
}


@pytest.fixture(scope="module")
def reference(shared):
    return omicmr.Genotypes(shared / "data/mrlink/reference_cohort")


@pytest.mark.parametrize("setting", SETTINGS)
def test_cojo_gives_the_variants_and_effects_of_gcta(setting, shared, reference):
    folder = shared / "oracles/cojo"
    runs = pd.read_csv(folder / "summary.tsv", sep="\t").query("setting == @setting")
    gcta = pd.read_csv(folder / "expected.tsv", sep="\t").query("setting == @setting and case != 'sim11'")
    manc = (
        pd.read_csv(folder / "sim11.manc.tsv", sep="\t").rename(columns={"A1": "refA"}).assign(case="sim11")
    )
    expected = pd.concat([gcta, manc])
    result = omicmr.cojo(
        sumstats=[folder / f"{case}.ma.gz" for case in runs.case],
        reference=reference,
        ld_people=0,
        **SETTINGS[setting],
    )
    assert result.exposures.n_variants.tolist() == runs.n_matched.tolist()
    assert result.exposures.n_instruments.tolist() == runs.n_selected.tolist()
    for case, found in result.instruments.groupby("exposure"):
        own = expected[expected.case == case]
        assert found.variant.tolist() == own.SNP.tolist()
        sign = np.where(found.effect_allele.to_numpy() == own.refA.to_numpy(), 1, -1)
        np.testing.assert_allclose(found.beta * sign, own.bJ, rtol=1e-5)
        np.testing.assert_allclose(found.se, own.bJ_se, rtol=1e-5)
        np.testing.assert_allclose(found.p, own.pJ, rtol=1e-4, atol=1e-300)


@pytest.mark.parametrize("case", ["example_no_causal", "sim07", "sim11"])
def test_in_plinks_order_clumping_gives_its_clumps(case, shared, reference):
    variants = reference.variants
    p = (
        pd.read_csv(shared / f"oracles/cojo/{case}.ma.gz", sep=r"\s+")
        .set_index("SNP")
        .p[variants.variant]
        .to_numpy()
    )
    order = np.argsort(p, kind="stable")[: np.sum(p <= 5e-8)]
    strength = np.full(len(p), np.nan)
    strength[order] = np.arange(len(order), 0, -1)
    owners = clump(strength, Ld.from_genotypes(reference), ClumpSettings(0.1, 250_000), 2)
    clumps = pd.read_csv(shared / f"oracles/clump/{case}.clumped", sep=r"\s+")
    indexes = [index for index in order if owners[index] == index]
    assert variants.variant[indexes].tolist() == clumps.SNP.tolist()
    for index, total, members in zip(indexes, clumps.TOTAL, clumps.SP2, strict=True):
        claimed = (owners == index) & (np.arange(len(p)) != index)
        assert claimed.sum() == total
        assert variants.variant[claimed & (p <= 0.01)].tolist() == re.findall(r"([^,]+)\(1\)", members)


def test_clump_keeps_the_strongest_where_p_underflows(shared, reference):
    path = shared / "oracles/cojo/sim11.ma.gz"
    stats = pd.read_csv(path, sep=r"\s+")
    result = omicmr.clump(sumstats=path, reference=reference, clump_r2=0.1, clump_window=250_000)
    assert (stats.p == 0).sum() > 1
    strongest = (result.instruments.beta / result.instruments.se).abs().max()
    assert strongest == pytest.approx((stats.b / stats.se).abs().max())
    assert len(result.instruments) + len(result.dropped) == (stats.p < 5e-8).sum()
    assert set(result.dropped.reason.str.removeprefix("in LD with ")) <= set(result.instruments.variant)


def test_cojo_and_clump_equal_their_twins(study):
    joint = omicmr.cojo(
        sumstats=study.stats, reference=study.reference, p_threshold=1e-3, ld_people=0
    ).instruments
    clumped = omicmr.clump(sumstats=study.stats, reference=study.reference, clump_r2=0.3).instruments
    for gene, stats in study.stats.groupby("trait"):
        counts = study.reference.read(stats.variant).T
        beta, se, eaf, n = stats[["beta", "se", "eaf", "n"]].to_numpy().T
        reference = Products(counts)
        selected, effects, errors = twin.cojo(reference, reference.is_common(0.01), beta, se, eaf, n, 1e-3)
        found = joint[joint.exposure == gene]
        assert found.variant.tolist() == stats.variant.iloc[selected].tolist()
        np.testing.assert_allclose(found[["beta", "se"]].T, [effects, errors], rtol=1e-8)
        z = np.abs(beta / se)
        order = np.argsort(-z, kind="stable")[: np.sum(z > 5.4513104)]
        owners = twin.clump(counts, stats.pos.to_numpy(), order, 0.3, 10**7)
        assert (
            clumped[clumped.exposure == gene].variant.tolist()
            == stats.variant[owners == np.arange(len(z))].tolist()
        )


@pytest.mark.parametrize("command", [omicmr.cojo, omicmr.clump])
def test_row_order_the_references_alleles_and_threads_change_nothing(command, study):
    expected = command(sumstats=study.stats, reference=study.reference, threads=1)
    shuffled = study.stats.sample(frac=1, random_state=0)
    assert len(expected.instruments) >= 12
    assert_same_tables(
        command(sumstats=shuffled, reference=reshuffled(study.reference, 1), threads=3), expected
    )


def test_effects_are_given_for_the_inputs_own_allele(study):
    expected = omicmr.cojo(sumstats=study.stats, reference=study.reference).instruments
    found = omicmr.cojo(
        sumstats=with_swapped_alleles(study.stats, slice(None)), reference=study.reference
    ).instruments
    assert found.effect_allele.tolist() == expected.other_allele.tolist()
    np.testing.assert_allclose(found.beta, -expected.beta)


def test_a_trait_on_several_chromosomes_gets_instruments_on_each(study):
    variants = study.reference.variants
    split = study.genes.start[5]
    relabel = lambda table: table.assign(chrom=np.where(table.pos > split, "X", "1"))  # noqa: E731
    two = study.stats[study.stats.trait.isin(study.genes.gene[[0, 11]])]
    reference = omicmr.Genotypes(study.reference.read(), relabel(variants))
    apart = omicmr.cojo(sumstats=two, reference=study.reference).instruments
    together = omicmr.cojo(sumstats=relabel(two).assign(trait="both"), reference=reference)
    assert together.instruments.variant.tolist() == apart.variant.tolist()
    assert set(together.instruments.chrom) == {"1", "X"}
    assert together.exposures.n_instruments.tolist() == [len(apart)]


def test_a_trait_without_a_significant_variant_has_a_status(study):
    weak = study.stats.assign(se=np.where(study.stats.trait == "GENE03", 10.0, study.stats.se))
    for command in (omicmr.cojo, omicmr.clump):
        statuses = command(sumstats=weak, reference=study.reference).exposures.set_index("exposure").status
        assert statuses["GENE03"] == "no_instruments"
        nothing = command(sumstats=weak[weak.trait == "GENE03"], reference=study.reference)
        assert nothing.instruments.empty


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"maf": 0.5}, "`maf`"),
        ({"p_threshold": 0}, "p_threshold"),
        ({"window": WINDOW}, "needs `?genes"),
        ({"region": "1:9-3"}, "lower one first"),
        ({"region": "1:a"}, "Write it as"),
    ],
)
def test_bad_settings_are_refused(settings, cause, study):
    for command in (omicmr.cojo, omicmr.clump):
        with pytest.raises(omicmr.InputError, match=cause):
            command(sumstats=study.stats, reference=study.reference, **settings)
