import numpy as np
import pandas as pd
import pytest

import omicmr
from omicmr import Genotypes, InputError
from omicmr.simulation import crowded_ctwas as ctwas
from omicmr.simulation.crowded_design import VARIATIONS, Population, simulate_loci
from omicmr.simulation.crowded_study import average_precision
from omicmr.simulation.haplotypes import simulated_genotypes


@pytest.fixture(scope="module")
def genotypes():
    return simulated_genotypes(600, 1800, np.random.default_rng(0))


def test_the_twin_gives_the_probabilities_of_ctwas(shared):
    z, weights, expected, priors = (
        pd.read_csv(shared / "oracles/ctwas" / name, sep="\t")
        for name in ("simulated.z.tsv.gz", "simulated.weights.tsv", "simulated.expected.tsv.gz", "priors.tsv")
    )
    r = Genotypes(shared / "data/mrlink/reference_cohort").ld()
    weights = weights.pivot_table("weight", "gene", "variant").reindex(columns=z.variant).fillna(0)
    groups = priors.set_index("group").loc[["liver|expression", "SNP"]]
    for outcome in ("g02", "g07", "g15"):
        region = ctwas.Region.of(z[outcome].to_numpy(), weights.to_numpy(), r)
        pip = ctwas.fine_map(region, r, groups.prior.to_numpy(), groups.prior_variance.to_numpy())
        own = expected[expected.outcome == outcome].set_index("id").loc[[*weights.index, *z.variant]]
        np.testing.assert_allclose(region.z[: len(weights)], own.z[: len(weights)], atol=1e-4)
        np.testing.assert_allclose(pip, own.pip, atol=1e-3)


def test_the_twin_learns_the_priors_that_made_its_data():
    random, regions = np.random.default_rng(0), []
    for number in range(400):
        z = random.normal(size=25)
        z[{0: 0, 1: 5, 2: 6}.get(number % 4, 24)] += 10 * random.normal() * (number % 4 < 3)
        regions.append(ctwas.Region(z, np.zeros((5, 20))))
    priors, variances = ctwas.learn_priors(regions)
    odds = priors / (1 - priors)
    assert 5 * odds[0] / (20 * odds[1]) == pytest.approx(0.5, rel=0.25)
    np.testing.assert_allclose(variances, 100, rtol=0.4)


def test_average_precision_counts_ties_and_untested_genes_against_a_method():
    causal = np.array([True, False, True, False])
    assert average_precision(causal, np.array([4.0, 3, 2, 1])) == pytest.approx((1 + 2 / 3) / 2)
    assert average_precision(causal, np.array([1.0, 1, np.nan, np.nan])) == pytest.approx(0.5)


def test_the_design_has_its_stated_rates_and_noise(genotypes):
    population = Population(genotypes, 200, 1)
    loci = list(simulate_loci(VARIATIONS["polygenic"], population, population.ld_of(np.arange(600)), 120, 1))
    truth = pd.DataFrame([row for one in loci for row in one.truth])
    assert truth.causal.mean() == pytest.approx(0.05, abs=0.025)
    assert truth.n_eqtls.mean() == pytest.approx(2.4, abs=0.2)
    assert truth.exposure_z.median() == pytest.approx(np.sqrt(0.08 * 5000), rel=0.05)
    noise = [one.outcome.score_z - one.window.r @ one.effects for one in loci]
    assert np.var(noise) == pytest.approx(1, abs=0.08)
    quiet = [one.outcome.z**2 for one in loci if all(row["other_r2"] is None for row in one.truth)]
    assert np.mean(quiet) == pytest.approx(1.7, abs=0.25)


def test_cis_and_link_find_the_causal_genes_in_the_files(genotypes, tmp_path):
    simulated = omicmr.simulate(
        "crowded", genotypes=genotypes, variation="other_shape", n_loci=25, people=6000, out=tmp_path
    )
    causal = simulated.truth.set_index("exposure").causal
    inputs = {"exposure_stats": tmp_path / "exposure_stats.tsv", "reference": tmp_path / "reference"}
    inputs |= {"genes": tmp_path / "genes.tsv", "report": False}
    for result in (
        omicmr.cis(**inputs, outcome_stats=tmp_path / "outcome_stats.tsv"),
        omicmr.link(**inputs, genotypes=tmp_path / "cohort", phenotype=tmp_path / "phenotype.tsv"),
    ):
        evidence = result.evidence.set_index("exposure")
        assert sorted(evidence.index) == sorted(causal.index)
        assert average_precision(causal[evidence.index].to_numpy(), evidence.pip.to_numpy()) > 0.5


def test_evaluate_scores_each_method_and_the_joint_model_makes_fewer_false_findings(genotypes):
    result = omicmr.evaluate(
        "crowded",
        genotypes=genotypes,
        variations="strong",
        methods=["joint", "ctwas", "ivw"],
        replicates=1,
        n_loci=60,
    )
    rates = result.error_rates.set_index("method")
    assert rates.true["joint"] > 0
    assert rates.false["joint"] <= 2 < 10 < rates.false["ivw"]
    assert rates.average_precision["ivw"] < rates.average_precision[["joint", "ctwas"]].min()
    np.testing.assert_allclose(result.verdicts.iloc[:, 3:].sum(axis=1), 1)


def test_unusable_designs_are_refused(genotypes, tmp_path):
    for flags, words in (
        ({"variation": "dense"}, "Choose from"),
        ({"n_loci": 0}, "from 1 to"),
        ({"genotypes": genotypes.subset(variants=slice(500))}, "700 variants"),
        ({"genotypes": genotypes, "people": 100, "n_loci": 10}, "would explain"),
    ):
        with pytest.raises(InputError, match=words):
            omicmr.simulate("crowded", out=tmp_path, **flags)
    assert not list(tmp_path.glob("*.bed"))
