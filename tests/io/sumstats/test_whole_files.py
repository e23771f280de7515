"""A column that is wrong as a whole is refused, with the entry that mends it. An honest one never is."""

import re

import numpy as np
import polars as pl
import pytest
from scipy import stats
from scipy.special import xlogy

from omicmr import Genotypes, InputError
from omicmr.io.consistency import rough_z
from omicmr.io.sumstats import ReadOptions
from omicmr.io.sumstats.long_table import neg_log10_p_of
from tests.io.sumstats.whole import read_sumstats

BETA, SE, P = pl.col("beta"), pl.col("se"), pl.col("p")


def study(z, se, p=None, **more):
    ids = {"variant": [f"rs{i}" for i in range(len(z))], "effect_allele": "A", "other_allele": "G"}
    p = 2 * stats.norm.sf(np.abs(z)) if p is None else p
    return pl.DataFrame(ids | {"beta": z * se, "se": se, "p": p, **more})


@pytest.fixture(params=["genome", "instruments", "five strong instruments"])
def honest(request):
    random = np.random.default_rng(1)
    size, mean = {"genome": (30_000, 0), "instruments": (40, 8), "five strong instruments": (5, 20)}[
        request.param
    ]
    z = random.normal(mean, 1, size) * np.resize([1, -1], size)
    return study(z, random.uniform(0.005, 0.02, size))


MISTAKES = {
    "odds ratios as beta": (lambda t: t.with_columns(BETA.exp()), "odds_ratio=beta"),
    "log odds as odds ratios": (lambda t: t.rename({"beta": "OR"}), "beta=OR"),
    "variance as se": (lambda t: t.with_columns(SE**2), "variance=se"),
    "se as variance": (lambda t: t.rename({"se": "varbeta"}), "se=varbeta"),
    "z as beta": (lambda t: t.with_columns(BETA / SE), "z=beta,beta="),
    "half an interval as se": (lambda t: t.with_columns(SE * 1.96), "se="),
    "logs as p": (lambda t: t.with_columns(-P.log10()), "neg_log10_p=p"),
}


@pytest.mark.parametrize("mistake", MISTAKES)
@pytest.mark.parametrize("unit", [1, 0.01])
def test_a_mistake_is_refused_with_the_entry_that_mends_it(honest, mistake, unit):
    spoil, entry = MISTAKES[mistake]
    honest = honest.with_columns(BETA * unit, SE * unit)
    with pytest.raises(InputError, match=f" {re.escape(entry)}[. ]"):
        read_sumstats(spoil(honest))
    mended = read_sumstats(spoil(honest), ReadOptions(entry)).rows
    np.testing.assert_allclose(mended["beta", "se"], honest["beta", "se"], rtol=1e-6, atol=1e-15)


@pytest.mark.parametrize(
    "spoil",
    [BETA * 100, SE * 100, SE * 3, P.shuffle(1), P.log10().neg().alias("p") / 1e3],
    ids=["beta in percent", "sd as se", "se of another scale", "p of other rows", "p of nothing"],
)
def test_other_contradictions_are_refused_and_can_be_overruled(spoil):
    wrong = study(np.random.default_rng(2).normal(size=2000), np.full(2000, 0.01)).with_columns(spoil)
    with pytest.raises(InputError, match="contradict p"):
        read_sumstats(wrong)
    assert read_sumstats(wrong, ReadOptions("p=")).rows.height == 2000


@pytest.mark.parametrize("column", [BETA.exp(), BETA * 50])
def test_one_wrong_trait_among_many_is_named(column):
    random = np.random.default_rng(3)
    rows = study(
        random.normal(size=60_000), np.full(60_000, 0.01), trait=np.resize(np.arange(50).astype(str), 60_000)
    )
    with pytest.raises(InputError, match="the trait 17 of"):
        read_sumstats(rows.with_columns(pl.when(pl.col("trait") == "17").then(column).otherwise(BETA)))


def test_without_p_values_the_range_shows_a_mistake():
    rows = study(np.random.default_rng(4).normal(size=100), np.full(100, 0.02)).drop("p")
    with pytest.raises(InputError, match="holds odds ratios"):
        read_sumstats(rows.with_columns(BETA.exp()))
    assert read_sumstats(rows.with_columns(BETA.exp()), ReadOptions("beta=beta")).rows["beta"].min() > 0.9
    with pytest.raises(InputError, match="holds log odds"):
        read_sumstats(rows.with_columns(BETA.abs()).rename({"beta": "OR"}))


def test_no_rows_are_dropped_for_their_effect():
    rows = study(np.linspace(-45, 45, 40), np.full(40, 0.01))
    with pytest.raises(InputError, match="strongest effects"):
        read_sumstats(rows.drop("se"))
    with pytest.raises(InputError, match="negative standard error"):
        read_sumstats(rows.rename({"beta": "se", "se": "beta"}))
    with pytest.raises(InputError, match="percentages"):
        read_sumstats(rows.with_columns(eaf=np.geomspace(0.01, 50, 40)))
    only_p = read_sumstats(rows["variant", "p"]).rows
    assert only_p.height == 40
    assert only_p["neg_log10_p"][0] == np.inf
    assert read_sumstats(only_p).rows.equals(only_p)


@pytest.mark.parametrize(
    "interval",
    [lambda ends: ends, np.exp, np.negative, lambda ends: -1 / ends, lambda ends: ends + np.nan],
    ids=["of beta", "of the ratio", "of the other allele", "as the Catalog turns it", "absent"],
)
def test_an_empty_se_follows_from_an_interval_that_holds_the_effect_or_from_p(interval):
    rows = study(np.array([-10, -1, 0.5, 3]), np.array([0.02, 0.04, 0.1, 0.3]))
    lower, upper = np.sort(
        interval(np.array([rows["beta"] + side * 1.959964 * rows["se"] for side in (-1, 1)])), 0
    )
    read = read_sumstats(rows.with_columns(se=np.nan, ci_lower=lower, ci_upper=upper)).rows
    np.testing.assert_allclose(read["se"], rows["se"], rtol=1e-6)


def test_an_effect_outside_its_interval_is_refused():
    rows = study(np.linspace(5, 9, 10), np.full(10, 0.01)).drop("p")
    with pytest.raises(InputError, match="outside its own interval"):
        read_sumstats(rows.with_columns(ci_lower=3 * BETA - 0.02, ci_upper=3 * BETA + 0.02))


def t_tests(random, people=89):
    z = random.standard_t(people - 2, 3000) + np.linspace(0, 25, 3000)
    return study(z, random.uniform(0.05, 0.2, 3000), 2 * stats.t.sf(np.abs(z), people - 2))


def rare_disease(random):
    """Carriers and the cases among them, where 1 in 200 people is a case and a tenth of the variants matter."""
    carriers = random.integers(20, 2000, 6000)
    cases = random.binomial(carriers, np.where(random.random(6000) < 0.1, 0.04, 0.005))
    return carriers[cases > 0], cases[cases > 0], 0.005


def deviance(cases, total, risk):
    return 2 * (
        xlogy(cases, cases / (total * risk)) + xlogy(total - cases, (total - cases) / (total * (1 - risk)))
    )


def saddlepoint(random):
    """The score test's effect and error, beside Barndorff-Nielsen's p-value."""
    carriers, cases, risk = rare_disease(random)
    variance, share = carriers * risk * (1 - risk), cases / carriers
    root = np.sign(share - risk) * np.sqrt(np.abs(deviance(cases, carriers, risk)))
    wald = (np.log(share / (1 - share)) - np.log(risk / (1 - risk))) * np.sqrt(cases * (1 - share))
    with np.errstate(all="ignore"):
        p = np.nan_to_num(2 * stats.norm.sf(np.abs(root + np.log(wald / root) / root)), nan=1)
    return study((cases - carriers * risk) / np.sqrt(variance), 1 / np.sqrt(variance), p, n=400_000)


def firth(random):
    """In a two-by-two table, Firth's penalty adds half a person to each cell."""
    carriers, cases, risk = rare_disease(random)
    beta = np.log((cases + 0.5) / (carriers - cases + 0.5)) - np.log(risk / (1 - risk))
    se = np.sqrt(1 / (cases + 0.5) + 1 / (carriers - cases + 0.5))
    return study(beta / se, se, stats.chi2.sf(deviance(cases + 0.5, carriers + 1, risk), 1), n=400_000)


def polygenic(random):
    return study(random.normal(0, 2, 20_000), random.uniform(0.003, 0.02, 20_000))


HONEST = {
    "t-tests in 89 people": t_tests,
    "t-tests with their n": lambda random: t_tests(random, 25).with_columns(n=25),
    "saddlepoint": saddlepoint,
    "Firth": firth,
    "p of one digit": lambda random: polygenic(random).with_columns(P.round_sig_figs(1)),
    "p of two decimals": lambda random: polygenic(random).with_columns(P.round(2)),
    "p with a floor": lambda random: t_tests(random, 10_000).with_columns(P.clip(2.2e-16)),
    "effects of two decimals": lambda random: polygenic(random).with_columns(BETA.round(2), SE.round(3)),
    "odds ratios of two decimals": lambda r: (
        polygenic(r).with_columns(BETA.exp().round(2)).rename({"beta": "OR"})
    ),
    "genomic control of se": lambda random: polygenic(random).with_columns(SE * np.sqrt(2)),
    "genomic control of p": lambda random: polygenic(random).with_columns(SE / np.sqrt(2)),
}


@pytest.mark.parametrize("kind", HONEST)
@pytest.mark.parametrize("rows_kept", ["all", "significant", "a few"])
def test_honest_files_are_read(kind, rows_kept):
    for seed in range(10 if rows_kept == "a few" else 1):
        rows = HONEST[kind](np.random.default_rng(seed))
        rows = {"all": rows, "significant": rows.filter(P < 1e-6), "a few": rows.sample(2 + seed, seed=1)}[
            rows_kept
        ]
        assert read_sumstats(rows).rows.height == rows.height > 0


def test_no_shared_input_is_refused(shared):
    patterns = [
        *("oracles/cojo/*.ma.gz", "oracles/coloc/[DS]?.tsv", "oracles/mrlink2/*causal*.txt.gz"),
        *("oracles/harmonise/exposure.tsv", "oracles/harmonise/outcome.tsv", "oracles/ctwas/ldl*.z.tsv.gz"),
        *("data/mrlink/*sumstats.txt", "data/real_loci/*/*.ma", "data/real_cis/published_leads.tsv"),
        "formats/samples/[!Ses]*", "formats/samples/eqtl*", "formats/samples/saige*", "formats/samples/*.besd",
    ]  # fmt: skip
    for pattern in patterns:
        paths = list(shared.glob(pattern))
        assert paths, pattern
        for path in paths:
            assert read_sumstats(
                path, ReadOptions(sample_size=1000) if "ctwas" in pattern else None
            ).rows.height
    alleles = "effect_allele=alt,other_allele=ref"
    for name, columns in (("GWAS", alleles), ("eQTL", f"{alleles},beta=slope,se=slope_se,p=pval_nominal")):
        assert read_sumstats(
            shared / f"data/real_loci/mx2/MX2.{name}.txt.gz", ReadOptions(columns)
        ).rows.height
    wide = shared / "data/nmr118/variants_outcomes.tsv"
    for trait in ("ldl", "hdl", "tg"):
        assert read_sumstats(
            wide, ReadOptions([f"{role}={role}_{trait}" for role in ("beta", "se", "p")])
        ).rows.height
    assert all(len(Genotypes(path).people) for path in shared.glob("data/*/*.bed"))


def test_the_normal_tail_and_its_inverse():
    z = np.r_[0, np.geomspace(1e-3, 1e3, 400)]
    exact = -(stats.norm.logsf(z) + np.log(2)) / np.log(10)
    np.testing.assert_allclose(neg_log10_p_of(-z), exact, rtol=1e-12, atol=1e-15)
    np.testing.assert_allclose(rough_z(exact), z, rtol=1e-3, atol=1e-3)


@pytest.mark.parametrize("kind", ["t-tests", "genomic control", "rounding"])
@pytest.mark.parametrize("rows_a_trait", [2, 25])
def test_no_trait_among_thousands_fits_a_mistake_by_chance(kind, rows_a_trait):
    """Each trait's variants are in close LD, and each trait has a unit of its own."""
    random, n_traits = np.random.default_rng(5), 6000 // rows_a_trait

    def by_trait(values):
        return np.repeat(values, rows_a_trait) * random.normal(1, 0.01, n_traits * rows_a_trait)

    z, se = by_trait(random.uniform(1, 20, n_traits)), by_trait(random.uniform(0.2, 2, n_traits))
    rows = {
        "t-tests": study(z, se, 2 * stats.t.sf(z, 87)),
        "genomic control": study(z, se, 2 * stats.norm.sf(z / 1.4)),
        "rounding": study(z / 5, se / 100).with_columns(BETA.round(2), SE.round(3)),
    }[kind].with_columns(trait=np.repeat(np.arange(n_traits), rows_a_trait))
    assert read_sumstats(rows).rows.height == rows.height
