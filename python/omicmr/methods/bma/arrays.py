"""MR-BMA of one outcome, from arrays."""

from dataclasses import replace

import numpy as np
from numpy.typing import ArrayLike

from omicmr.base.errors import InputError, require
from omicmr.base.seeds import DEFAULT_SEED
from omicmr.base.types import Floats
from omicmr.data.marginals import Marginals
from omicmr.ld.linkage import Ld
from omicmr.methods.bma.fit import BmaFit
from omicmr.methods.bma.inputs import MIN_VARIANTS, BmaInput
from omicmr.methods.bma.models import PublishedFit, RobustFit
from omicmr.methods.bma.search import ExposurePriors
from omicmr.methods.bma.settings import BmaSettings
from omicmr.methods.bma.units import Units, find_units

# An outcome's effects may be this many prior SDs: if nothing tells its scale, and if it only looks like log odds.
MAX_PRIOR_SDS, MAX_LOG_ODDS_PRIOR_SDS = 10, 3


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


def _require_effects_within_prior(data: BmaInput, units: Units, prior: ExposurePriors) -> None:
    columns = data.weighted(units)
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
