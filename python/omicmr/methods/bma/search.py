"""The posterior over models, by enumeration, shotgun search or sampling."""

from dataclasses import dataclass, replace
from typing import Literal, NamedTuple, TypeAlias

import numpy as np
from scipy.special import logit

from omicmr import _core
from omicmr.base.progress import progress
from omicmr.base.seeds import DEFAULT_SEED
from omicmr.base.types import Floats, Ints

Method: TypeAlias = Literal["auto", "exact", "shotgun", "sampler"]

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
# A sweep of K slots over d exposures is K (K + 10) (d + 100) units of work. This is about two CPU minutes.
SAMPLER_WORK = 4e11


class Prior(NamedTuple):
    """For each exposure, its probability of being causal and the variance of its effect if it is."""

    probability: Floats
    variance: Floats

    @classmethod
    def uniform(cls, exposures: int, probability: float = 0.1, variance: float = 0.25) -> "Prior":
        return cls(np.full(exposures, probability), np.full(exposures, variance))


class Problem:
    """The regression of y on x, both on the scale where y's errors are independent with variance 1."""

    def __init__(self, x: Floats, y: Floats, prior: Prior, gram: Floats | None = None) -> None:
        self.x, self.y, self.prior = x, y, prior
        self.gram = x.T @ x if gram is None else gram
        self.xty, self.yty = x.T @ y, float(y @ y)
        self.log_odds: Floats = logit(prior.probability)
        self.kernel = _core.Regression(
            self.gram, self.xty, self.yty, len(y), 1 / prior.variance, self.log_odds
        )

    def with_prior(self, prior: Prior) -> "Problem":
        return Problem(self.x, self.y, prior, self.gram)

    def solve(self, models: Ints) -> tuple[Floats, Floats]:
        """θ and A⁻¹ for models of one size, given as rows of exposures."""
        a = self.gram[models[:, :, None], models[:, None, :]]
        inverse = np.linalg.inv(a + np.eye(models.shape[1]) / self.prior.variance[models][:, None, :])
        return np.einsum("mij,mj->mi", inverse, self.xty[models]), np.asarray(inverse, dtype=float)


@dataclass(frozen=True)
class Search:
    """How to explore the models.

    Attributes:
        may_grow: Whether `max_size` is raised for as long as it binds.
        iterations: The shotgun's moves, or the sampler's most sweeps.
        precision: The standard error at which the sampler stops.
        cheap_models: The most that `auto` enumerates.
    """

    method: Method = "auto"
    min_size: int = 0
    max_size: int = DEFAULT_MAX_SIZE
    may_grow: bool = False
    iterations: int | None = None
    precision: float = PRECISION
    cheap_models: float = CHEAP_MODELS
    seed: int = DEFAULT_SEED
    threads: int = 1

    @property
    def sizes(self) -> tuple[int, int]:
        return self.min_size, self.max_size


class Draws(NamedTuple):
    """Distinct models as rows of exposures, padded with -1, and how often the sampler drew each."""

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

    search: Search
    mip: Floats
    mace: Floats
    mip_se: Floats
    by_size: Floats
    best: list[list[int]]
    probabilities: Floats
    log_bfs: Floats
    models: int
    sweeps: int = 0
    draws: Draws | None = None

    @property
    def converged(self) -> bool:
        return not (self.mip_se > self.search.precision).any()

    @property
    def size_limit_binds(self) -> bool:
        return self.search.max_size < len(self.mip) and bool(self.by_size[-1] > BINDING_SHARE)


def average_models(problem: Problem, search: Search) -> Posterior:
    if not search.may_grow:
        return _run(problem, search)
    # Rough runs find the size limit at a small part of the cost of one precise run.
    pilot = _grow(problem, replace(search, method="sampler", precision=PILOT_PRECISION, iterations=2000))
    return _grow(problem, replace(search, max_size=pilot.search.max_size))


def _grow(problem: Problem, search: Search) -> Posterior:
    while (posterior := _run(problem, search)).size_limit_binds and search.max_size < MAX_SIZE:
        search = replace(search, max_size=min(MAX_SIZE, search.max_size * 3 // 2))
    return posterior


def _run(problem: Problem, search: Search) -> Posterior:
    exposures, kernel = len(problem.xty), problem.kernel
    models = _core.model_count(exposures, (0, search.max_size))
    automatic: Method = "exact" if models <= search.cheap_models else "sampler"
    search = replace(
        search,
        method=automatic if search.method == "auto" else search.method,
        max_size=min(search.max_size, exposures),
    )
    if search.method == "exact":
        with progress("Models", int(models)) as advance:
            found = kernel.enumerate(search.sizes, MODELS_KEPT, search.threads, advance)
        return _posterior(problem, search, found, np.zeros(exposures))
    if search.method == "shotgun":
        moves = search.iterations or SHOTGUN_ITERATIONS
        with progress("Shotgun moves", moves) as advance:
            found = kernel.shotgun(search.sizes, moves, MODELS_KEPT, search.seed, advance)
        return _posterior(problem, search, found, np.full(exposures, np.nan))
    slots = max(search.max_size, 1)
    sweeps = search.iterations or int(SAMPLER_WORK / (slots * (slots + 10) * (exposures + 100)))
    with progress("Sampler sweeps", None) as advance:
        sample = kernel.sample(
            search.sizes, search.precision, sweeps, MODELS_KEPT, search.seed, search.threads, advance
        )
    posterior = _posterior(problem, search, sample, sample["inclusion_se"])
    return replace(posterior, sweeps=sample["sweeps"], draws=Draws(sample["draws"], sample["draw_counts"]))


def _posterior(
    problem: Problem, search: Search, found: "_core.subsets._Posterior", mip_se: Floats
) -> Posterior:
    log_weights = found["best_log_weights"]
    return Posterior(
        search=search,
        mip=found["inclusion"],
        mace=found["effects"],
        mip_se=mip_se,
        by_size=found["by_size"],
        best=found["best"],
        probabilities=np.exp(log_weights - found["log_evidence"]),
        log_bfs=log_weights - np.array([problem.log_odds[model].sum() for model in found["best"]]),
        models=found["models"],
    )
