"""The methods that the link design compares. Each takes a replicate, and fits all its outcomes."""

from collections.abc import Callable
from functools import partial

from omicmr.base.defaults import COMMON_MAF
from omicmr.base.seeds import named_seed
from omicmr.methods.link.cohort import Gene, LinkModel, fit_genes
from omicmr.methods.link.sparse import CrossProducts, fit_sparse
from omicmr.simulation.link_comparators import COMPARATORS
from omicmr.simulation.link_design import Replicate
from omicmr.simulation.link_runs import Run, sparse_settings


def _sparse(replicate: Replicate) -> list[Run]:
    runs, people = [], replicate.population.outcome.people
    for scenario, xty, yty in zip(replicate.scenarios, replicate.xty.T, replicate.yty, strict=True):
        fit = fit_sparse(
            CrossProducts(replicate.population.gram, xty, people, yty / (people - 1)),
            replicate.instruments,
            named_seed(replicate.seed, "sparse", *map(str, scenario)),
            sparse_settings(scenario),
        )
        runs.append(Run(fit.beta, fit.se, fit.p, fit.ci_low, fit.ci_high, fit.pleiotropy) if fit else Run())
    return runs


def _tagged(model: LinkModel, replicate: Replicate) -> list[Run]:
    gene = Gene("exposure", (0, len(replicate.xty)), replicate.instruments)
    ((fit,),) = fit_genes(replicate.population.outcome.panel, [replicate.group], [gene], model, COMMON_MAF, 0)
    return [Run.normal(*row) for row in zip(fit.beta, fit.se, fit.p, strict=True)]


METHODS: dict[str, Callable[[Replicate], list[Run]]] = {
    "sparse": _sparse,
    "ridge": partial(_tagged, "ridge"),
    "ols": partial(_tagged, "ols"),
    **COMPARATORS,
}
