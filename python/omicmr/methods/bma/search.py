"""The posterior over models, by enumeration, shotgun search or sampling."""

from dataclasses import dataclass, replace
from typing import Literal, NamedTuple, TypeAlias

import numpy as np

from omicmr import _core
from omicmr.base.progress import progress
from omicmr.base.seeds import DEFAULT_SEED
from omicmr.base.types import Floats, Ints

SearchMethod: TypeAlias = Literal["auto", "exact", "shotgun", "sampler"]

DEFAULT_MAX_SIZE = 12
MAX_SIZE = 100
# The size limit binds when the largest size holds more of the posterior than this.
BINDING_SHARE = 0.01
# Under a second of one core, and enough for 30 exposures at the default sizes.
CHEAP_MODELS = 2.5e8
SHOTGUN_ITERATIONS = 100_000
PRECISION = 0.001
PILOT_PRECISION = 0.02
MODELS_KEPT = 100
# A sweep of K slots over d exposures is K (K + 10) (d + 100) units of work. This is about a CPU minute.
SAMPLER_WORK = 4e11


class ExposurePriors(NamedTuple):
    """For each exposure, its probability of being causal and the variance of its effect if it is."""

    probability: Floats
    variance: Floats

    @classmethod
    def uniform(cls, exposures: int, probability: float = 0.1, variance: float = 0.25) -> "ExposurePriors":
        return cls(np.full(exposures, probability), np.full(exposures, variance))


class Problem:
    """The regression of y on X, whose errors are independent with one variance.

    Args:
        products: The cross-products of the columns of X and then y.
        observations: The number of variants, or fewer where estimated LD overstates what they tell.
        nuisances: How many of X's last columns are not exposures. Only the sampler takes any.
    """

    def __init__(
        self, products: Floats, observations: int, prior: ExposurePriors, nuisances: int = 0
    ) -> None:
        self.products, self.observations, self.prior, self.nuisances = (
            products,
            observations,
            prior,
            nuisances,
        )
        self.exposures, self.yty = len(products) - 1 - nuisances, float(products[-1, -1])
        self.log_odds: Floats = np.log(prior.probability / (1 - prior.probability))
        gram, xty = products[:-1, :-1], products[-1, :-1]
        self.kernel = _core.Regression(
            gram, xty, self.yty, observations, 1 / prior.variance, self.log_odds, nuisances
        )

    @classmethod
    def of(cls, x: Floats, y: Floats, prior: ExposurePriors, observations: int | None = None) -> "Problem":
        columns = np.column_stack([x, y])
        return cls(columns.T @ columns, observations or len(y), prior)

    def effects(self, model: list[int]) -> Floats:
        return np.asarray(self.kernel.fit(np.array([model], dtype=np.int64))[0][0])


@dataclass(frozen=True)
class ModelSearch:
    """How to explore the models.

    Attributes:
        may_grow: Whether `max_size` is raised for as long as it binds.
        iterations: The shotgun's moves, or the sampler's most sweeps.
        precision: The standard error at which the sampler stops.
        cheap_models: The most that `auto` enumerates.
        work: What the sampler may spend when `iterations` is None.
        keep: How many of the best models are wanted.
    """

    method: SearchMethod = "auto"
    min_size: int = 0
    max_size: int = DEFAULT_MAX_SIZE
    may_grow: bool = False
    iterations: int | None = None
    precision: float = PRECISION
    cheap_models: float = CHEAP_MODELS
    work: float = SAMPLER_WORK
    keep: int = MODELS_KEPT
    seed: int = DEFAULT_SEED
    threads: int = 1

    @property
    def sizes(self) -> tuple[int, int]:
        return self.min_size, self.max_size

    def most_sweeps(self, problem: Problem) -> int:
        slots = max(self.max_size, 1)
        return self.iterations or int(self.work / (slots * (slots + 10) * (len(problem.log_odds) + 100)))


class Draws(NamedTuple):
    """Distinct models as ascending rows of columns, padded with -1, and how often the sampler drew each."""

    models: Ints
    counts: Ints


@dataclass(frozen=True)
class Posterior:
    """What a search found.

    Attributes:
        search: As it was run: never "auto", and with the size limit that it ended on.
        mip_se: 0 from enumeration, and NaN from the shotgun, whose error is a bias.
        best: The best models, best first, with their `probabilities` and `log_bfs`.
        models: The distinct models scored, or for the sampler drawn.
    """

    search: ModelSearch
    mip: Floats
    mace: Floats
    mip_se: Floats
    by_size: Floats
    best: list[list[int]]
    probabilities: Floats
    log_bfs: Floats
    models: int
    nuisance_mip: Floats
    sweeps: int = 0
    draws: Draws | None = None

    @property
    def converged(self) -> bool:
        return not (self.mip_se > self.search.precision).any()

    @property
    def size_limit_binds(self) -> bool:
        return self.search.max_size < len(self.mip) and bool(self.by_size[-1] > BINDING_SHARE)


def average_models(problem: Problem, search: ModelSearch) -> Posterior:
    if search.may_grow:
        # Rough runs find the size limit at a small part of the cost of one precise run.
        search = replace(search, max_size=explore(problem, pilot_of(search)).search.max_size)
    return explore(problem, search)


def pilot_of(search: ModelSearch, precision: float = PILOT_PRECISION) -> ModelSearch:
    return replace(
        search, method="sampler", precision=precision, iterations=None, work=search.work / 200, keep=0
    )


def explore(problem: Problem, search: ModelSearch) -> Posterior:
    """Runs the search, and again with a larger size limit for as long as that may grow and binds."""
    posterior = _run(problem, search)
    while search.may_grow and posterior.size_limit_binds and search.max_size < MAX_SIZE:
        search = replace(search, max_size=min(MAX_SIZE, search.max_size * 3 // 2))
        posterior = _run(problem, search)
    return posterior


def _run(problem: Problem, search: ModelSearch) -> Posterior:
    exposures, kernel = problem.exposures, problem.kernel
    models = _core.model_count(exposures, (0, search.max_size))
    automatic: SearchMethod = "exact" if models <= search.cheap_models else "sampler"
    search = replace(
        search,
        method=automatic if search.method == "auto" else search.method,
        max_size=min(search.max_size, exposures),
    )
    if search.method == "exact":
        with progress("Models", int(models)) as advance:
            found = kernel.enumerate(search.sizes, search.keep, search.threads, advance)
        return _posterior(problem, search, found, np.zeros(exposures))
    if search.method == "shotgun":
        moves = search.iterations or SHOTGUN_ITERATIONS
        with progress("Shotgun moves", moves) as advance:
            found = kernel.shotgun(search.sizes, moves, search.keep, search.seed, advance)
        return _posterior(problem, search, found, np.full(exposures, np.nan))
    sweeps = search.most_sweeps(problem)
    with progress("Sampler sweeps", None) as advance:
        sample = kernel.sample(
            search.sizes, search.precision, sweeps, search.keep, search.seed, search.threads, advance
        )
    posterior = _posterior(problem, search, sample, sample["inclusion_se"][:exposures])
    return replace(posterior, sweeps=sample["sweeps"], draws=Draws(sample["draws"], sample["draw_counts"]))


def _posterior(
    problem: Problem, search: ModelSearch, found: "_core.subsets._Posterior", mip_se: Floats
) -> Posterior:
    log_weights, exposures = found["best_log_weights"], problem.exposures
    return Posterior(
        search=search,
        mip=found["inclusion"][:exposures],
        mace=found["effects"][:exposures],
        mip_se=mip_se,
        by_size=found["by_size"],
        best=found["best"],
        probabilities=np.exp(log_weights - found["log_evidence"]),
        log_bfs=log_weights - np.array([problem.log_odds[model].sum() for model in found["best"]]),
        models=found["models"],
        nuisance_mip=found["inclusion"][exposures:],
    )
