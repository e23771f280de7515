import numpy as np
import pytest

from omicmr import Genotypes
from omicmr.data.marginals import Marginals
from omicmr.ld.access import MatrixPanel, remembered, rows_of_panel
from omicmr.methods.cojo import JointEffects
from omicmr.methods.link.sparse import CrossProducts, SparseSettings
from omicmr.methods.link.summary_sparse import fit_summary_sparse
from omicmr.methods.study_ld import study_ld
from omicmr.simulation.haplotypes import simulated_genotypes
from tests.reference.sparse import enumerate_models

PEOPLE = 3000


@pytest.mark.parametrize("as_matrix", [False, True])
@pytest.mark.parametrize("ld_people", [0, 300])
def test_summary_statistics_give_the_exact_posterior_of_the_peoples_own_products(as_matrix, ld_people):
    rng = np.random.default_rng(4)
    whole = simulated_genotypes(PEOPLE, 200, rng)
    chosen = np.flatnonzero(whole.panel(1).is_common(0.1))[:36:3]
    genotypes = Genotypes(whole.read(chosen), whole.subset(variants=chosen).variants)
    x = genotypes.read().astype(float)
    x -= x.mean(0)
    y = 0.12 * x[:, 3] + 0.2 * x[:, 8] + rng.normal(size=PEOPLE)
    y -= y.mean()
    gram, xty, panel = x.T @ x, x.T @ y, genotypes.panel(1)
    beta = xty / gram.diagonal()
    se = np.sqrt((y @ y - beta * xty) / PEOPLE / gram.diagonal())
    outcome, everything = Marginals(beta, se, panel.frequencies, np.full(12, float(PEOPLE))), np.arange(12)
    source = MatrixPanel(np.corrcoef(x.T), everything, panel.frequencies) if as_matrix else panel
    ld = study_ld(source, everything, outcome, remembered(rows_of_panel(source, everything)), ld_people)
    joint, settings = (
        JointEffects(np.array([3]), np.array([0.4]), np.array([[1e-4]])),
        SparseSettings(most=4, length=5),
    )
    fit = fit_summary_sparse(outcome, ld, joint, settings, 1, 1)

    explained = xty[[3, 8]] @ np.linalg.solve(gram[np.ix_([3, 8], [3, 8])], xty[[3, 8]]) / y.var()
    assert ld.noise_variance == pytest.approx(1 + explained / 300 if ld_people else 1, rel=0.1)
    shrunk = np.where(np.eye(12), gram, gram * ld.shrinkage)
    exact = enumerate_models(
        CrossProducts(shrunk, xty, PEOPLE, y.var() * ld.noise_variance, False), joint, settings
    )
    assert np.log10(fit.p) == pytest.approx(exact.log10_p, abs=0.15)
    assert (fit.beta, fit.se) == pytest.approx((exact.beta, exact.se), rel=0.1)
