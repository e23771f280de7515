"""`link` with its default model."""

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit, softmax

import omicmr
from omicmr.methods import Ld, Marginals, cojo, sparse
from omicmr.simulation.haplotypes import simulated_genotypes
from tests.studies import assert_same_tables

FITTED = ["beta", "se", "p", "ci_low", "ci_high", "prob_pleiotropy"]
PEOPLE, INSTRUMENT_SE = 12_000, 0.01


@pytest.fixture(scope="module")
def expected(study):
    return study.link(model="sparse", threads=1)


def marginals(stats):
    return Marginals(*stats[["beta", "se", "eaf", "n"]].to_numpy().T)


class Gene:
    """One exposure with one eQTL, and a variant in moderate LD with it."""

    def __init__(self):
        self.genotypes = simulated_genotypes(PEOPLE, 500, np.random.default_rng(5))
        self.counts = self.genotypes.read().astype(float)
        eaf, r = self.counts.mean(axis=0) / 2, np.corrcoef(self.counts.T)
        moderate = (r**2 > 0.4) & (r**2 < 0.7) & (np.abs(eaf - 0.5) < 0.25)
        self.eqtl, self.partner = np.argwhere(moderate & moderate.T)[0]
        self.r2 = r**2
        ratio = self.counts[:, self.eqtl].std() / self.counts.std(axis=0)
        self.stats = self.genotypes.variants.assign(
            trait="gene", eaf=eaf, beta=0.5 * r[self.eqtl] * ratio, se=INSTRUMENT_SE * ratio, n=20_000
        )
        self.exposure = 0.5 * self.counts[:, self.eqtl]
        self.noise = np.random.default_rng(6).standard_normal(PEOPLE)

    def joint(self, stats):
        return cojo(marginals(stats), Ld.from_genotypes(self.genotypes, 0))

    def link(self, outcome, **settings):
        phenotype = self.genotypes.people.assign(y=outcome)
        return omicmr.link(
            exposure_stats=self.stats, genotypes=self.genotypes, phenotype=phenotype, **settings
        )


@pytest.fixture(scope="module")
def gene():
    return Gene()


def test_pleiotropy_is_not_taken_for_an_effect_and_its_variant_is_named(gene):
    outcome = 0.3 * gene.counts[:, gene.partner] + gene.noise
    assert abs(np.corrcoef(outcome, gene.exposure)[0, 1]) * PEOPLE**0.5 > 10
    result = gene.link(outcome)
    (estimate,) = result.estimates.itertuples()
    assert estimate.p > 0.05
    assert estimate.prob_pleiotropy > 0.99
    likeliest = gene.stats.variant.tolist().index(result.pleiotropy.variant[0])
    assert gene.r2[gene.partner, likeliest] > 0.95


def test_an_effect_is_found_for_a_single_gene(gene):
    (estimate,) = gene.link(0.6 * gene.exposure + gene.noise).estimates.itertuples()
    assert estimate.p < 1e-4
    assert estimate.ci_low < 0.6 < estimate.ci_high
    assert estimate.prob_pleiotropy < 0.5
    assert pd.isna(estimate.n_tags)


def test_cases_and_controls_give_a_log_odds_ratio(gene):
    cases = np.random.default_rng(7).random(PEOPLE) < expit(-1.5 + 0.9 * gene.exposure)
    result = gene.link(cases.astype(int))
    assert result.estimates.beta[0] == pytest.approx(0.9, abs=0.2)
    assert result.estimates.odds_ratio[0] == pytest.approx(np.exp(result.estimates.beta[0]))
    assert any("log odds ratio" in note for note in result.notes)


def test_genotypes_and_covariates_give_the_fit_of_numpys_adjusted_statistics(gene):
    covariate = (
        gene.counts[:, 70] + gene.counts[:, gene.partner] + np.random.default_rng(8).normal(0, 2, PEOPLE)
    )
    outcome = 0.3 * gene.exposure + 0.2 * gene.counts[:, gene.partner] + covariate + gene.noise
    result = gene.link(outcome, covariates=gene.genotypes.people.assign(c=covariate), maf=0)
    design, both = np.column_stack([np.ones(PEOPLE), covariate]), np.column_stack([gene.counts, outcome])
    left = both - design @ np.linalg.lstsq(design, both)[0]
    x, y = left[:, :-1], left[:, -1]
    squares = (x**2).sum(axis=0)
    beta = y @ x / squares
    adjusted = Marginals(beta, np.sqrt((y @ y / squares - beta**2) / (PEOPLE - 3)), gene.stats.eaf, PEOPLE)
    exposure, ld = marginals(gene.stats), Ld(np.corrcoef(x.T), people=0)
    fit = sparse(exposure, adjusted, ld, instruments=gene.joint(gene.stats)).at(0)
    (found,) = result.estimates.itertuples()
    assert (found.beta, found.se) == pytest.approx((fit.beta, fit.se), abs=0.25 * fit.se)


@pytest.mark.parametrize(("case", "causal"), [("no_causal", False), ("yes_causal", True)])
def test_the_authors_examples_get_their_verdicts(case, causal, shared):
    data = shared / "data/mrlink"
    result = omicmr.link(
        exposure_stats=data / f"{case}_effect_exposure_sumstats.txt",
        genotypes=data / "outcome_cohort",
        reference=data / "reference_cohort",
        phenotype=data / f"{case}_effect_outcome_pheno.txt",
    )
    assert (result.estimates.p[0] < 0.05) == causal


def test_threads_and_row_order_change_no_bit(study, expected):
    shuffled = study.changed(stats=study.stats.sample(frac=1, random_state=0))
    assert_same_tables(shuffled.link(model="sparse", threads=3), expected, exact=True)


def test_swapping_alleles_and_reordering_people_change_nothing(study, expected):
    mixed = study.recoded()
    assert_same_tables(mixed.link(model="sparse"), expected, ["estimates", "pleiotropy"])


def test_a_fit_depends_on_the_seed_and_on_no_other_gene_or_outcome(study, expected):
    one = {"model": "sparse", "exposures": "GENE04", "outcome": "outcome2"}
    among = expected.estimates.query("exposure == 'GENE04' and outcome == 'outcome2'")[FITTED].to_numpy()
    np.testing.assert_allclose(study.link(**one).estimates[FITTED], among, rtol=1e-9)
    assert study.link(**one, seed=99).estimates.p[0] != among[0, 2]


def test_a_cluster_gives_the_same_tables(study, expected):
    from distributed import LocalCluster

    local = {"host": "127.0.0.1", "dashboard_address": None, "processes": False}
    with LocalCluster(n_workers=2, threads_per_worker=1, protocol="tcp://", **local) as cluster:
        assert_same_tables(
            study.link(model="sparse", scheduler=cluster.scheduler_address), expected, exact=True
        )


@pytest.mark.parametrize("lead_z", [6.0, 12.0, 60.0])
def test_a_lone_instrument_is_misplaced_by_its_partners_share_of_the_posterior(gene, lead_z):
    stats = gene.stats.assign(se=gene.stats.se * 0.5 / INSTRUMENT_SE / lead_z)
    joint = gene.joint(stats)
    r2 = gene.r2[joint.selected.item()]
    posterior = softmax(np.where(r2 > 0.25, (stats.beta / stats.se) ** 2 / 2, -np.inf))
    assert joint.prob_not_causal == pytest.approx(posterior[r2 < 0.97].sum(), rel=1e-6, abs=0)
