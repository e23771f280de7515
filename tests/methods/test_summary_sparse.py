import numpy as np
import pytest

from omicmr import Genotypes, Ld, Marginals
from omicmr.methods.cojo import JointEffects
from omicmr.methods.link.sparse import SparseSettings, sparse
from omicmr.simulation.haplotypes import simulated_genotypes
from tests.reference.sparse import CrossProducts, enumerate_models

PEOPLE = 3000


@pytest.mark.parametrize("as_matrix", [False, True])
def test_summary_statistics_give_the_exact_posterior_of_the_peoples_own_products(as_matrix):
    rng = np.random.default_rng(4)
    whole = simulated_genotypes(PEOPLE, 200, rng)
    genotypes = Genotypes(whole.read(np.flatnonzero(whole.panel(1).is_common(0.1))[:36:3]))
    x = genotypes.read().astype(float)
    x -= x.mean(0)
    y = 0.12 * x[:, 3] + 0.2 * x[:, 8] + rng.normal(size=PEOPLE)
    y -= y.mean()
    gram, xty = x.T @ x, x.T @ y
    beta = xty / gram.diagonal()
    se = np.sqrt((y @ y - beta * xty) / PEOPLE / gram.diagonal())
    outcome = Marginals(beta, se, genotypes.frequencies(), PEOPLE)
    ld = Ld(np.corrcoef(x.T), people=0) if as_matrix else Ld.from_genotypes(genotypes, people=0)
    joint = JointEffects(np.array([3]), np.array([0.4]), np.array([[1e-4]]))
    settings = SparseSettings(most=4, length=5)
    fit = sparse(outcome, outcome, ld, settings, instruments=joint).at(0)
    exact = enumerate_models(CrossProducts(gram, xty, PEOPLE, y.var()), joint, settings)
    assert np.log10(fit.p) == pytest.approx(exact.log10_p, abs=0.15)
    assert (fit.beta, fit.se) == pytest.approx((exact.beta, exact.se), rel=0.1)


@pytest.mark.parametrize(("reference_people", "jitter"), [(500, 0), (5000, 0), (5000, 0.01)])
def test_a_strong_signal_beside_a_null_gene_gives_no_finding_with_other_peoples_ld(reference_people, jitter):
    """`jitter` is the relative error that imputation or rounding leaves in a z-score."""
    rng = np.random.default_rng(11)
    whole = simulated_genotypes(12_000 + reference_people, 300, rng)
    counts = whole.read(np.flatnonzero(whole.panel(1).is_common(0.02)))
    study, ld = counts[:12_000].astype(float), Ld.from_genotypes(counts[12_000:])
    eaf, x = study.mean(0) / 2, (study - study.mean(0)) / study.std(0) / np.sqrt(len(study))
    r, p = x.T @ x, []
    for eqtl in rng.choice(len(r), 12, replace=False):
        linked = rng.choice(np.argsort(-np.where(r[eqtl] ** 2 < 0.9, r[eqtl] ** 2, 0))[:20], 4)
        z = 60 * r[[eqtl, *linked]] + rng.normal(size=(5, len(x))) @ x
        traits = Marginals.from_z(z * (1 + jitter * rng.normal(size=z.shape)), 400_000, eaf)
        p.extend(sparse(traits.traits(0), traits.traits(slice(1, None)), ld).p)
    assert min(p) > 1e-4


def test_the_interval_carries_the_exposures_error():
    r = 0.6 ** np.abs(np.arange(5) - np.arange(5)[:, None])
    exposure, outcome = Marginals.from_z(5.9 * r[2], 600), Marginals.from_z(40 * r[2], 400_000)
    fit = sparse(exposure, outcome, Ld(r, people=0)).at(0)
    assert fit.ci_low < fit.beta / 1.3 and fit.ci_high > fit.beta * 1.45
