"""MR-BMA of one outcome, from arrays."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from omicmr.base.errors import InputError, require
from omicmr.base.seeds import DEFAULT_SEED
from omicmr.base.types import Bools, Floats, Ints
from omicmr.data.marginals import Marginals
from omicmr.ld.linkage import Ld
from omicmr.methods.bma import summaries
from omicmr.methods.bma.calibration import calibrate
from omicmr.methods.bma.diagnostics import LEADING_PROBABILITY, Diagnostics, diagnose, flag
from omicmr.methods.bma.permutations import PermutationTest, permutation_test
from omicmr.methods.bma.robust import RobustRegression, commonest_models
from omicmr.methods.bma.search import ExposurePriors, ModelSearch, Posterior, Problem, average_models
from omicmr.methods.bma.settings import BmaSettings
from omicmr.methods.bma.units import Units, find_units
from omicmr.methods.classical.instrument_effects import InstrumentEffects
from omicmr.methods.classical.weighted_regression import MIN_UNEXPLAINED_LD, NotEstimable, ld_inflation
from omicmr.methods.multiple_testing import bayesian_fdr

MIN_VARIANTS = 3
# Squares of effects over standard errors must neither overflow nor vanish.
MAX_Z = 1e15
# An outcome's effects may be this many prior SDs: if nothing tells its scale, and if it only looks like log odds.
MAX_PRIOR_SDS, MAX_LOG_ODDS_PRIOR_SDS = 10, 3
SENSITIVITY_GRID = {"prior_prob": (0.01, 0.05, 0.1, 0.2, 0.3), "prior_variance": (0.01, 0.09, 0.25, 0.49)}
# Of the precision and of the work of the main fit.
SENSITIVITY_ERROR, SENSITIVITY_WORK = 5, 1 / 32
SENSITIVITY_CHEAP_MODELS = 2e6


@dataclass(frozen=True)
class BmaInput:
    """Matrices of variants by traits, with the outcome last. The exposures' `se` may be NaN.

    Attributes:
        sds: The traits' standard deviations, or NaN.
        ld: The variants' correlations, in a sample of `ld_people`, or exact if that is 0.
        errors: The traits' error correlation.
    """

    names: list[str]
    beta: Floats
    se: Floats
    n: Floats
    eaf: Floats
    sds: Floats
    ld: Floats | None = None
    ld_people: int = 0
    errors: Floats | None = None

    def take(self, kept: Bools) -> "BmaInput":
        by_variant = {name: getattr(self, name)[kept] for name in ("beta", "se", "n", "eaf")}
        return replace(self, **by_variant, ld=None if self.ld is None else self.ld[np.ix_(kept, kept)])

    @cached_property
    def inflation(self) -> float:
        """The factor by which the LD's sampling error raises residual variance, and again that of estimates."""
        effects = InstrumentEffects(
            self.beta, self.se, self.beta[:, -1], self.se[:, -1], self.ld, self.ld_people
        )
        try:
            return ld_inflation(effects)
        except NotEstimable as error:
            raise InputError(
                f"The LD of {self.ld_people:,} people is too uncertain for {len(self.beta):,} variants. Clump them, "
                "give LD from more people with their number in `ld_people`, or set unlinked variants' LD to 0."
            ) from error

    @property
    def observations(self) -> int:
        return max(2, round(len(self.beta) / self.inflation))


class SensitivityRun(NamedTuple):
    parameter: str
    value: float
    posterior: Posterior


class BmaFit:
    """What MR-BMA finds. Each part is worked out when it is first asked for.

    Arrays have an entry or a row for each exposure, unless they are said to be of the variants. Effects are in
    outcome units per exposure unit.

    Attributes:
        x: With `y`, the effects as they were regressed: in standard deviations, over the outcome's errors.
        outside_prob: The probability that traits outside the panel cause the outcome. NaN in the published model,
            and where the instruments resolve too few `directions` to tell.
        outlier_prob: Each variant's probability of a large direct effect. NaN in the published model.
        residual_variance: In squared standard errors of the outcome. NaN in the published model.
    """

    x: Floats
    y: Floats
    posterior: Posterior
    outlier_prob: Floats
    outside_prob = residual_variance = directions = np.nan

    def __init__(self, data: BmaInput, settings: BmaSettings, search: ModelSearch, units: Units) -> None:
        self.data, self.settings, self.search, self.units = data, settings, search, units
        self.prior = settings.priors(len(data.names) - 1)
        self._weights = np.ones(len(data.beta))

    @property
    def mip(self) -> Floats:
        """The probability that the exposure is causal."""
        return self.posterior.mip

    @property
    def mip_se(self) -> Floats:
        """The Monte Carlo error of `mip`."""
        return self.posterior.mip_se

    @property
    def fdr(self) -> Floats:
        """The expected share of non-causal exposures among those with at least this MIP."""
        return bayesian_fdr(self.mip)

    @property
    def mace(self) -> Floats:
        """The posterior mean of the effect, counted as 0 where the exposure is absent."""
        return self.posterior.mace * self.units.per_effect

    @cached_property
    def mace_interval(self) -> Floats:
        """The central 95% of the effect's posterior, with its mass at 0."""
        return self._drawn_effects.averaged_intervals(self.mip) * self.units.per_effect[:, None]

    @cached_property
    def effect(self) -> Floats:
        """The unshrunk effect if the exposure is causal, and the bounds of its 95% interval."""
        return self._drawn_effects.unshrunk() * self.units.per_effect[:, None]

    @cached_property
    def correlation(self) -> Floats:
        """Between the exposures' effects."""
        return summaries.correlations(self._exposure_effects)

    @cached_property
    def groups(self) -> Ints:
        """The exposure's group, from 0."""
        return summaries.group_exposures(self.correlation, self.mip, self.settings.group_r)

    @cached_property
    def group_mip(self) -> Floats:
        """For each group, the probability that at least one member is causal."""
        return summaries.group_inclusion(self.groups, self.mip, self._draws)

    @cached_property
    def test(self) -> PermutationTest | None:
        """The permutation test, if the settings ask for one."""
        # The test must not depend on the outcome, through a size limit that was raised or through weights.
        search = replace(self.search, method=self.settings.search)
        count = int(self.settings.permutations)
        return permutation_test(self.x, self.y, self.prior, search, count) if count else None

    @cached_property
    def diagnostics(self) -> list[Diagnostics]:
        """Of the variants, in each model above the leading probability, or in the best one if there is none."""
        leaders = max(1, int((self.posterior.probabilities > LEADING_PROBABILITY).sum()))
        noise = np.nan_to_num(self.residual_variance, nan=1.0)
        return [
            diagnose(self.x[:, model], self.y, self.prior.variance[model] / noise, self._weights, noise)
            for model in self.posterior.best[:leaders]
        ]

    def model_effects(self, model: list[int]) -> Floats:
        """The posterior means of one model's members."""
        return self._problem.effects(model) * self.units.per_effect[model]

    def vary_prior(self) -> Iterator[SensitivityRun]:
        """The fit at other priors, with a larger Monte Carlo error."""
        found = self.posterior.search
        search = replace(
            found,
            method="sampler" if self.settings.robust else "auto",
            may_grow=False,
            iterations=None,
            precision=SENSITIVITY_ERROR
            * replace(self.settings, precision=None).model_search(len(self.mip)).precision,
            cheap_models=SENSITIVITY_CHEAP_MODELS,
            work=found.work * SENSITIVITY_WORK,
            keep=0,
        )
        for (parameter, values), name in zip(SENSITIVITY_GRID.items(), ExposurePriors._fields, strict=True):
            for value in values:
                prior = self.prior._replace(**{name: np.full(len(self.mip), value)})
                known = np.array_equal(prior, self.prior) and found.method != "shotgun"
                yield SensitivityRun(parameter, value, self.posterior if known else self._at(prior, search))

    @property
    def flagged(self) -> Bools:
        """The variants that do not fit."""
        raise NotImplementedError

    @property
    def unflagged(self) -> "BmaFit | None":
        """The fit that flagged variants do not sway, or None if too few others are left."""
        raise NotImplementedError

    _exposure_effects: Floats
    _problem: Problem
    _draws: summaries.DrawnFits

    def _at(self, prior: ExposurePriors, search: ModelSearch) -> Posterior:
        raise NotImplementedError

    @cached_property
    def _drawn_effects(self) -> summaries.DrawnEffects:
        return summaries.DrawnEffects(self._draws, len(self.mip), self.data.observations, self.search.seed)


class PublishedFit(BmaFit):
    """The model of Zuber et al. (2020), which takes the exposures' effects as exact."""

    def __init__(self, data: BmaInput, settings: BmaSettings, search: ModelSearch, units: Units) -> None:
        super().__init__(data, settings, search, units)
        columns = _weighted(data, units)
        columns = columns if data.ld is None else _roots(data.ld * data.inflation)[1] @ columns
        self.x, self.y, self._exposure_effects = columns[:, :-1], columns[:, -1], data.beta[:, :-1]
        self._problem = Problem.of(self.x, self.y, self.prior, data.observations)
        self.posterior = average_models(self._problem, search)
        self.outlier_prob = np.full(len(self.y), np.nan)

    @cached_property
    def flagged(self) -> Bools:
        return flag(self.diagnostics)

    @cached_property
    def unflagged(self) -> BmaFit | None:
        kept = ~self.flagged
        if kept.sum() < MIN_VARIANTS or not self.data.beta[kept, -1].any():
            return None
        if kept.all():
            return self
        repeat = PublishedFit(self.data.take(kept), self.settings, self.search, self.units)
        repeat._exposure_effects = self._exposure_effects
        return repeat

    @cached_property
    def _draws(self) -> summaries.DrawnFits:  # type: ignore[override]
        return summaries.fit_draws(self._problem, summaries.draw_models(self._problem, self.posterior))

    def _at(self, prior: ExposurePriors, search: ModelSearch) -> Posterior:
        return average_models(Problem(self._problem.products, self.data.observations, prior), search)


class RobustFit(BmaFit):
    """The model with errors in the exposures' effects, heterogeneity, outliers and causes outside the panel."""

    def __init__(self, data: BmaInput, settings: BmaSettings, search: ModelSearch, units: Units) -> None:
        super().__init__(data, settings, search, units)
        self._regression = regression = RobustRegression(
            *self._calibrate(), data.observations, self.prior, settings, search
        )
        self.x, self.y = regression.x, regression.y
        mixture = regression.average(self.prior, regression.search)
        self.outside_prob, self.residual_variance = mixture.outside_prob, regression.residuals.variance
        self.outlier_prob, self._draws = regression.outlier_prob(mixture.posterior), mixture.draws
        self.directions = regression.directions
        self._weights = regression.weights(self.outlier_prob)
        self._problem = regression.weighted_problem(self.prior, self._weights)
        models, shares, distinct = commonest_models(self._draws, search.keep)
        log_bfs = self._problem.kernel.fit(models)[3] - np.append(self._problem.log_odds, 0)[models].sum(1)
        best = [[member for member in model if member >= 0] for model in models.tolist()]
        self.posterior = replace(
            mixture.posterior, best=best, probabilities=shares, log_bfs=log_bfs, models=distinct
        )

    @property
    def flagged(self) -> Bools:
        return self.outlier_prob > 0.5

    @property
    def unflagged(self) -> BmaFit:
        return self

    def _at(self, prior: ExposurePriors, search: ModelSearch) -> Posterior:
        return self._regression.average(prior, search).posterior

    def _calibrate(self) -> tuple[Floats, Floats, Callable[[Floats], float]]:
        """x, y, and the variance that the errors of x hide at given effects."""
        data, scales = self.data, self.units.scales
        columns = _weighted(data, self.units)
        root, whitener = (None, None) if data.ld is None else _roots(data.ld * data.inflation)
        columns = columns if whitener is None else whitener @ columns
        self._exposure_effects = data.beta[:, :-1]
        if np.isnan(data.se[:, :-1]).all():
            return columns[:, :-1], columns[:, -1], lambda effects: 0.0
        errors = (None, None) if data.errors is None else (data.errors[:-1, :-1], data.errors[-1, :-1])
        beta, se = data.beta[:, :-1] / scales[:-1], data.se / scales
        found = calibrate(beta, se[:, :-1], *errors, whitener)
        self._exposure_effects = found.variant_se[:, None] * (
            found.expected_z if root is None else root @ found.expected_z
        )
        x, ratio = self._exposure_effects / se[:, -1:], np.sqrt(((found.variant_se / se[:, -1]) ** 2).mean())
        return (
            x if whitener is None else whitener @ x,
            columns[:, -1] - found.shared_error,
            lambda effects: found.hidden_variance(ratio * effects),
        )


def fit_bma(data: BmaInput, settings: BmaSettings, seed: int = DEFAULT_SEED, threads: int = 1) -> BmaFit:
    search = settings.model_search(len(data.names) - 1, seed, threads)
    units = find_units(data.beta, data.se, data.n, data.eaf, data.sds, data.names, settings)
    if settings.rescale and settings.outcome_type != "binary" and (units.binary or np.isnan(units.sds[-1])):
        _require_effects_within_prior(data, units, settings.priors(len(data.names) - 1))
    return (RobustFit if settings.robust else PublishedFit)(data, settings, search, units)


def mr_bma(
    exposures: Marginals,
    outcome: Marginals,
    settings: BmaSettings | None = None,
    *,
    ld: Ld | None = None,
    error_correlation: ArrayLike | None = None,
    seed: int = DEFAULT_SEED,
    threads: int = 1,
) -> BmaFit:
    """Which of many correlated exposures cause an outcome? No exposure or variant is left out.

    Args:
        exposures: A stack, with every effect present. A trait's `variance`, or else its `n`, tells its unit.
        outcome: One trait at the same variants.
        ld: Between the variants. None takes them to be independent.
        error_correlation: Between the errors of the exposures and, last, of the outcome. Without that last row
            and column, the outcome shares no people with the exposures.
    """
    settings, exposures = settings or BmaSettings(), exposures.stacked()
    require(
        not outcome.is_stacked and outcome.n_variants == exposures.n_variants >= MIN_VARIANTS,
        f"`outcome` must be one trait at the variants of `exposures`, of which there must be {MIN_VARIANTS} or more.",
    )
    beta, se, n, eaf = (
        np.vstack([getattr(exposures, name), getattr(outcome, name)]).T for name in ("beta", "se", "n", "eaf")
    )
    require(not np.isnan(beta).any(), "MR-BMA needs every effect. Leave out the variants that lack one.")
    require(beta.any(0).all(), "A trait has no effect but 0. Leave it out.")
    if outcome.binary:
        settings = replace(settings, outcome_type="binary")
    if ld is not None:
        ld.require_same_variants(outcome)
    names = [*(f"exposure {number}" for number in range(exposures.n_traits)), "the outcome"]
    sds = np.sqrt(np.append(exposures.variance, np.nan if outcome.binary else outcome.variance))
    errors = None if error_correlation is None else _checked_errors(error_correlation, len(names))
    data = BmaInput(names, beta, se, n, eaf, sds, errors=errors)
    data = data if ld is None else replace(data, ld=ld.matrix(), ld_people=ld.people)
    return fit_bma(data, settings, seed, threads)


def _checked_errors(given: ArrayLike, traits: int) -> Floats:
    given, errors = np.asarray(given, float), np.eye(traits)
    require(
        given.shape in ((traits, traits), (traits - 1, traits - 1))
        and np.allclose(given, given.T, atol=1e-3)
        and np.allclose(given.diagonal(), 1, atol=1e-3)
        and np.abs(given).max() < 1.001,
        f"`error_correlation` must be a symmetric matrix of correlations with {traits - 1} or {traits} rows.",
    )
    errors[: len(given), : len(given)] = given
    return errors


def _weighted(data: BmaInput, units: Units) -> Floats:
    with np.errstate(over="ignore"):
        columns = data.beta * np.append(units.per_effect, 1) / data.se[:, -1:]
    require(
        np.abs(columns).max() < MAX_Z and np.abs(columns[:, -1]).max() > 1 / MAX_Z,
        f"The effects are out of all proportion to the standard errors of {data.names[-1]}. Check their units.",
    )
    return columns


def _require_effects_within_prior(data: BmaInput, units: Units, prior: ExposurePriors) -> None:
    columns = _weighted(data, units)
    # Twice the noise is taken off, so that chance alone cannot raise the ratio.
    signal = (columns[:, -1] ** 2).sum() - 2 * len(columns) - 20
    allowed = (prior.variance * (columns[:, :-1] ** 2).sum(0)).max()
    if signal > (MAX_LOG_ODDS_PRIOR_SDS if units.binary else MAX_PRIOR_SDS) ** 2 * allowed:
        name = data.names[-1]
        size = f"add its sample size as n_{name}, or give `trait_sd` {name}=VALUE"
        raise InputError(
            f"The effects on {name} are {np.sqrt(signal / allowed):.2g} times what the prior expects of standard "
            "deviations or log odds. If they are log odds, give `outcome_type` binary. Otherwise "
            f"{'give `outcome_type` quantitative' if units.binary else size}."
        )


def _roots(ld: Floats) -> tuple[Floats, Floats]:
    """The symmetric root and its inverse, which leaves each row as near as can be to its own variant."""
    values, vectors = np.linalg.eigh(ld)
    require(
        values[0] >= MIN_UNEXPLAINED_LD,
        "`ld` is singular for these variants: some repeat what others tell. Clump them, or leave some out.",
    )
    return vectors * np.sqrt(values) @ vectors.T, vectors / np.sqrt(values) @ vectors.T
