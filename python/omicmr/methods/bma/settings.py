"""Every prior and choice of MR-BMA."""

from dataclasses import dataclass
from typing import Literal, TypeAlias, get_args

import numpy as np
from numpy.typing import ArrayLike

from omicmr.base.errors import listing, require
from omicmr.base.seeds import DEFAULT_SEED
from omicmr.methods.bma.search import (
    DEFAULT_MAX_SIZE,
    MAX_SIZE,
    PRECISION,
    ExposurePriors,
    ModelSearch,
    SearchMethod,
)

BmaModel: TypeAlias = Literal["robust", "published"]
OutcomeType: TypeAlias = Literal["auto", "quantitative", "binary"]

MAX_EXPOSURES = 3_000
MAX_PERMUTATIONS = 10**8
MAX_ITERATIONS = 10**10
PRIOR_PROB = 0.1
# Measuring more traits does not add causes, so the robust model expects no more than this.
MAX_EXPECTED_CAUSES = 5
ROBUST_PRECISION = 0.002
PRIOR_RULES = {
    "prior_prob": (1e-12, 1 - 1e-12, "above 0 and below 1"),
    "prior_variance": (1e-12, 1e12, "from 1e-12 to 1e12"),
}


@dataclass(frozen=True, kw_only=True)
class BmaSettings:
    """The defaults are those of `omicmr.bma`, whose arguments of the same names say more.

    Attributes:
        prior_prob: One value, or one for each exposure, as is `prior_variance`. NaN takes the default.
        outlier_prob: The prior probability that a variant has a large direct effect on the outcome.
        outlier_variance: The variance of such an effect, in residual variances. A gross one gets more.
        outside_prob: The prior probability that traits outside the panel cause the outcome.
        outside_causes: Together those traits act as strongly as this many causal exposures.
        rescale: Whether traits are put in standard deviations for the fit.
    """

    model: BmaModel = "robust"
    prior_prob: ArrayLike | None = None
    prior_variance: ArrayLike = 0.25
    outlier_prob: float = 0.02
    outlier_variance: float = 25.0
    outside_prob: float = 0.1
    outside_causes: float = 4.0
    min_size: int = 0
    max_size: int | None = None
    search: SearchMethod = "auto"
    iterations: int | None = None
    precision: float | None = None
    permutations: int = 0
    group_r: float = 0.8
    outcome_type: OutcomeType = "auto"
    rescale: bool = True

    def __post_init__(self) -> None:
        for name, kind in (("model", BmaModel), ("search", SearchMethod), ("outcome_type", OutcomeType)):
            value = getattr(self, name)
            require(
                value in get_args(kind),
                f"`{name}` cannot be {value!r}. Choose from: {listing(get_args(kind))}.",
            )
        require(
            self.model == "published" or self.search in ("auto", "sampler"),
            f"`search` {self.search} cannot average over outliers. Give `model` published, or drop `search`.",
        )
        for name in PRIOR_RULES:
            if (given := getattr(self, name)) is not None:
                values = np.asarray(given, float)
                for value in np.unique(values[~np.isnan(values)]) if values.ndim else [values]:
                    check_prior(f"`{name}`", name, float(value))
        require(
            0 <= self.outlier_prob <= 0.5, f"`outlier_prob` must be from 0 to 0.5, not {self.outlier_prob}."
        )
        require(
            0 <= self.outside_prob < 1,
            f"`outside_prob` must be 0 or more and below 1, not {self.outside_prob}.",
        )
        for name in ("outlier_variance", "outside_causes"):
            require(1e-3 <= getattr(self, name) <= 1e6, f"`{name}` must be from 0.001 to a million.")
        require(0 < self.group_r <= 1, f"`group_r` must be above 0 and at most 1, not {self.group_r}.")
        require(
            0 <= self.permutations <= MAX_PERMUTATIONS, f"`permutations` can be at most {MAX_PERMUTATIONS:,}."
        )
        require(
            self.rescale or self.outcome_type != "quantitative",
            "`outcome_type` quantitative has no effect when rescaling is skipped. Drop one.",
        )
        require(self.largest >= 1, "`max_size` must be at least 1.")
        require(
            0 <= self.min_size <= self.largest,
            f"`min_size` {self.min_size} is above `max_size` {self.largest}, or below 0. Change one.",
        )
        if self.iterations is not None:
            require(self.search != "exact", "`iterations` has no effect on `search` exact. Drop one.")
            require(
                1 <= self.iterations <= MAX_ITERATIONS, f"`iterations` must be from 1 to {MAX_ITERATIONS:,}."
            )
        if self.precision is not None:
            require(
                self.search in ("auto", "sampler"),
                f"`precision` has no effect on `search` {self.search}. Drop one.",
            )
            require(
                1e-5 <= self.precision <= 0.1,
                f"`precision` must be from 0.00001 to 0.1, not {self.precision}.",
            )

    @property
    def robust(self) -> bool:
        return self.model == "robust"

    @property
    def default_precision(self) -> float:
        return ROBUST_PRECISION if self.robust else PRECISION

    @property
    def largest(self) -> int:
        return max(DEFAULT_MAX_SIZE, self.min_size) if self.max_size is None else self.max_size

    def priors(self, exposures: int) -> ExposurePriors:
        default = min(PRIOR_PROB, MAX_EXPECTED_CAUSES / exposures) if self.robust else PRIOR_PROB
        filled = []
        for name, usual in (("prior_prob", default), ("prior_variance", BmaSettings.prior_variance)):
            values = np.asarray(getattr(self, name), float)
            require(
                values.shape in ((), (exposures,)),
                f"`{name}` must be one number, or one for each of the {exposures:,} exposures.",
            )
            filled.append(np.where(np.isnan(values), usual, values) * np.ones(exposures))
        return ExposurePriors(*filled)

    def model_search(self, exposures: int, seed: int = DEFAULT_SEED, threads: int = 1) -> ModelSearch:
        require(
            exposures <= MAX_EXPOSURES,
            f"MR-BMA takes {MAX_EXPOSURES:,} exposures at most, not {exposures:,}.",
        )
        require(
            self.min_size <= exposures,
            f"`min_size` {self.min_size} is above the {exposures} exposures in use. Lower it.",
        )
        largest = min(self.largest, exposures)
        require(largest <= MAX_SIZE, f"A model holds at most {MAX_SIZE} exposures. Lower the sizes.")
        return ModelSearch(
            method="sampler" if self.robust else self.search,
            min_size=int(self.min_size),
            max_size=int(largest),
            may_grow=self.max_size is None and self.search in ("auto", "sampler"),
            iterations=self.iterations,
            precision=self.precision or self.default_precision,
            seed=seed,
            threads=threads,
        )


def check_prior(where: str, parameter: str, value: float) -> None:
    low, high, rule = PRIOR_RULES[parameter]
    require(low <= value <= high, f"{where} must be {rule}, not {value:g}.")
