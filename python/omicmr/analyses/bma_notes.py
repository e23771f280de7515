"""What a reader must know of one outcome's MR-BMA, in sentences and in figures."""

from collections.abc import Iterator
from itertools import compress
from typing import Any

import numpy as np

from omicmr.base.defaults import WEAK_F
from omicmr.base.errors import listing
from omicmr.methods.bma.design import UNIT_RANGE
from omicmr.methods.bma.search import BINDING_SHARE, Posterior
from omicmr.methods.bma.workflow import Analysis, Fit, Options


def bma_notes(analysis: Analysis, options: Options) -> list[str]:
    design, fit = analysis.design, analysis.fit
    return [
        f"{len(design.columns):,} exposures and {len(design.rows):,} variants. {_search(fit.posterior)}",
        *_warnings(fit.posterior, options),
        *_losses(analysis),
        *_repeat(analysis, options),
        *_units(analysis, options),
        *_inference(analysis, options),
    ]


def bma_details(analysis: Analysis) -> dict[str, Any]:
    return {
        **_details(analysis.fit),
        "outcome_scale": analysis.units.outcome_scale,
        "flagged": list(compress(analysis.design.variants, analysis.flagged)),
        "unflagged": None if analysis.unflagged is None else _details(analysis.unflagged),
    }


def _details(fit: Fit) -> dict[str, Any]:
    posterior = fit.posterior
    return {
        "variants": len(fit.problem.y),
        "exposures": len(posterior.mip),
        "search": posterior.search.method,
        "min_size": posterior.search.min_size,
        "max_size": posterior.search.max_size,
        "size_limit_binds": posterior.size_limit_binds,
        "models": posterior.models,
        "sweeps": posterior.sweeps,
        "converged": posterior.converged,
        "permutation_statistic": fit.test.statistic if fit.test else None,
    }


def _search(posterior: Posterior) -> str:
    search = posterior.search
    sizes = f"{search.min_size} to {search.max_size} exposures"
    if search.method == "exact":
        return f"Exact over all {posterior.models:,} models of {sizes}."
    if search.method == "shotgun":
        return f"The shotgun saw {posterior.models:,} models of {sizes}. Its MIPs lean toward the leaders."
    return f"Sampled models of {sizes} for {posterior.sweeps:,} sweeps."


def _warnings(posterior: Posterior, options: Options) -> Iterator[str]:
    search = posterior.search
    if not posterior.converged:
        yield (
            f"NOT CONVERGED: mip_se is up to {posterior.mip_se.max():.2g}, above the {search.precision:g} "
            f"asked for. Give --iterations above {posterior.sweeps:,} to go on for longer."
        )
    if search.max_size > options.search.max_size:
        yield (
            f"The size limit was raised from {options.search.max_size} to {search.max_size}, as the largest "
            f"models held over {BINDING_SHARE:.0%} of the posterior."
        )
    if posterior.size_limit_binds:
        yield (
            f"Models of the largest size, {search.max_size}, hold {posterior.by_size[-1]:.1%} of the "
            "posterior, so the limit shapes the MIPs. Raise --max-size, or lower --prior-prob."
        )
    if np.isnan(posterior.probabilities[0]):
        yield "No model is probable enough for its posterior to be estimated. Compare them by log_bf."


def _losses(analysis: Analysis) -> Iterator[str]:
    dropped = analysis.design.dropped
    for noun, names in (
        ("Exposures", [row.trait for row in dropped if row.variant is None]),
        ("Variants", [row.variant for row in dropped if row.variant is not None]),
    ):
        if names:
            yield f"{noun} left out ({len(names):,}), with reasons in the dropped table: {listing(names, 5)}"


def _repeat(analysis: Analysis, options: Options) -> Iterator[str]:
    if not analysis.flagged.any():
        return
    design, repeat = analysis.design, analysis.unflagged
    flagged = compress(design.variants, analysis.flagged)
    yield f"Outlying or influential in every leading model: {listing(flagged)}."
    if repeat is None:
        yield "Too few variants are left to repeat the analysis without them."
        return
    mip = repeat.posterior.mip
    leaders = (f"{design.exposures[j]} {mip[j]:.2f}" for j in np.argsort(-mip, kind="stable")[:3])
    yield f"Without them (exposures_unflagged) the leading MIPs are: {listing(leaders)}."
    for warning in _warnings(repeat.posterior, options):
        yield f"In that repeat: {warning}"


def _units(analysis: Analysis, options: Options) -> Iterator[str]:
    units, names = analysis.units, analysis.design.exposures
    rescaled = [*compress(names, units.exposure_scales != 1), *["the outcome"] * (units.outcome_scale != 1)]
    if rescaled:
        yield f"Put in standard deviations for the fit: {listing(rescaled)}. MACE is in the input's units."
    unknown = np.isnan(units.exposure_sds)
    if unknown.any():
        which = "the exposures" if unknown.all() else listing(compress(names, unknown))
        yield f"Assumed to be in standard deviations, as se, n and eaf are not all given: {which}."
    if options.outcome_type == "auto" and np.isnan(units.outcome_sd):
        yield "The outcome is assumed to be in log odds or standard deviations."
    elif options.outcome_type == "auto" and units.outcome_sd > UNIT_RANGE[1] and options.rescale:
        yield (
            "The outcome is taken to be in log odds. If it is quantitative, its standard deviation is about "
            f"{units.outcome_sd:.3g}: give --outcome-type quantitative."
        )


def _inference(analysis: Analysis, options: Options) -> Iterator[str]:
    weak = int((analysis.conditional_f < WEAK_F).sum())
    if weak:
        yield (
            f"Exposures with a conditional F below {WEAK_F}: {weak}. Errors in their effects can move the "
            "evidence to correlated neighbours, so that fdr is too low."
        )
    if analysis.fit.test:
        yield (
            f"p is from {options.permutations:,} permutations of {analysis.fit.test.statistic}. It tests "
            "that no exposure is causal: pick exposures by fdr, not by p or p_bh."
        )
