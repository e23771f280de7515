import numpy as np
import pytest

from omicmr.simulation.haplotypes import simulated_genotypes
from omicmr.simulation.link_design import VARIATIONS, Scenario, draw_replicates
from omicmr.simulation.link_population import Population

WHOLE = simulated_genotypes(6000, 300, np.random.default_rng(0))


def draw(scenarios, variation="paper", count=1):
    design = VARIATIONS[variation]
    population = Population(WHOLE, design.hide, design.reference_size, 1)
    return list(draw_replicates(population, design, 4, scenarios, range(count)))


@pytest.mark.parametrize("variation", VARIATIONS)
def test_the_cross_products_are_those_of_the_outcomes(variation):
    replicate = draw([Scenario("none", 0, 0), Scenario("ld", 0.4, 0.2)], variation, 2)[1]
    counts, y = replicate.population.outcome.genotypes.read().astype(float), replicate.group().residuals
    np.testing.assert_allclose(replicate.xty, counts.T @ y, atol=0.02)
    np.testing.assert_allclose(replicate.yty, (y**2).sum(axis=0))


@pytest.mark.parametrize(("pleiotropy", "shared"), [("ld", 0), ("partial", 2), ("overlap", 4)])
def test_the_unobserved_exposures_variants_are_the_exposures_or_in_ld_with_them(pleiotropy, shared):
    for replicate in draw([Scenario(pleiotropy, 0.4, 0)], count=10):
        causal, unobserved = replicate.causal.variants, replicate.unobserved[0].variants
        r2 = (
            np.corrcoef(replicate.population.outcome.genotypes.read()[:, [*causal, *unobserved]].T)[:4, 4:]
            ** 2
        )
        same = np.isin(unobserved, causal)
        assert (len(set(unobserved)), same.sum()) == (4, shared)
        assert ((r2 > 0.25) & (r2 < 0.95)).any(axis=0)[~same].all()


def test_the_outcome_has_the_variance_of_the_papers_equations():
    (replicate,) = draw([Scenario("ld", 2.0, 0.4)])
    cohort, random = replicate.population.outcome, np.random.default_rng(1)
    confounder, noises = random.normal(0, 0.5, cohort.people), random.standard_normal((3, cohort.people))
    genetic = 0.4 * cohort.score(*replicate.causal) + 2.0 * cohort.score(*replicate.unobserved[0])
    rest = 0.4 * (confounder + noises[0]) + 2.0 * (confounder + noises[1]) + confounder + noises[2]
    assert np.var(replicate.outcomes[:, 0] - genetic) == pytest.approx(rest.var(), rel=0.07)


def test_the_variations_depart_from_the_paper_as_they_say():
    paper, polygenic, untyped, weak, small, binary = (
        draw([Scenario("ld", 0.4, 0)], name)[0] for name in VARIATIONS
    )
    assert len(polygenic.unobserved[0].variants) > 3 * len(paper.unobserved[0].variants)
    assert not untyped.population.seen[[*untyped.causal.variants, *untyped.unobserved[0].variants]].any()
    np.testing.assert_allclose(weak.causal.sizes, 0.4 * paper.causal.sizes)
    assert small.population.reference.people == 500
    assert set(binary.outcomes.ravel()) == {0, 1}
