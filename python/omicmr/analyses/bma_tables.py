"""The tables of one outcome's MR-BMA, with effects in the units of the input."""

import numpy as np
import pandas as pd

from omicmr.base.types import Floats
from omicmr.methods.bma.design import Dropped, least_p
from omicmr.methods.bma.summaries import posterior_fdr
from omicmr.methods.bma.workflow import Analysis, Fit
from omicmr.methods.multiple_testing import benjamini_hochberg

# Correlations are listed among this many leading exposures: all of an NMR panel.
MAX_CORRELATED_EXPOSURES = 250


def bma_tables(analysis: Analysis) -> dict[str, pd.DataFrame]:
    fit, repeat = analysis.fit, analysis.unflagged
    by_fit = {"exposures": _exposures, "models": _models, "groups": _groups}
    first = {name: build(analysis, fit) for name, build in by_fit.items()}
    second = {
        f"{name}_unflagged": first[name][:0] if repeat is None else build(analysis, repeat)
        for name, build in by_fit.items()
    }
    diagnostics = _diagnostics(analysis)
    tables = {
        **first,
        "variants": _variants(analysis, diagnostics),
        **second,
        "diagnostics": diagnostics,
        "sizes": pd.DataFrame(
            {"size": range(len(fit.posterior.by_size)), "posterior": fit.posterior.by_size}
        ),
        "design": _design(analysis),
        "correlations": _correlations(analysis),
        **({"sensitivity": _sensitivity(analysis)} if analysis.sensitivity else {}),
        "dropped": pd.DataFrame(analysis.design.dropped, columns=list(Dropped._fields), dtype="string"),
    }
    return {name: table.assign(outcome=analysis.design.outcome_name) for name, table in tables.items()}


def _ranked(mip: Floats) -> list[int]:
    return list(np.argsort(-mip, kind="stable"))


def _joined(names: list[str], places: list[int]) -> str:
    return ",".join(names[place] for place in places)


def _exposures(analysis: Analysis, fit: Fit) -> pd.DataFrame:
    posterior, per_effect = fit.posterior, analysis.units.per_effect
    p = fit.test.p if fit.test else np.full(len(posterior.mip), np.nan)
    columns = {
        "exposure": np.array(analysis.design.exposures, dtype=object),
        "mip": posterior.mip,
        "mace": posterior.mace * per_effect,
        "mip_se": posterior.mip_se,
        "p": p,
        "fdr": posterior_fdr(posterior.mip),
        "p_bh": benjamini_hochberg(p),
        "mace_low": fit.intervals[:, 0] * per_effect,
        "mace_high": fit.intervals[:, 1] * per_effect,
        "group": fit.groups + 1,
    }
    order = _ranked(posterior.mip)
    return pd.DataFrame({name: values[order] for name, values in columns.items()})


def _models(analysis: Analysis, fit: Fit) -> pd.DataFrame:
    posterior, names, per_effect = fit.posterior, analysis.design.exposures, analysis.units.per_effect

    def effects(model: list[int]) -> str:
        theta = fit.problem.solve(np.array([model], dtype=np.int64))[0][0] * per_effect[model]
        return ",".join(f"{value:.6g}" for value in theta)

    return pd.DataFrame(
        {
            "exposures": [_joined(names, model) or "(none)" for model in posterior.best],
            "size": [len(model) for model in posterior.best],
            "posterior": posterior.probabilities,
            "log_bf": posterior.log_bfs,
            "effects": [f"[{effects(model)}]" for model in posterior.best],
        }
    )


def _groups(analysis: Analysis, fit: Fit) -> pd.DataFrame:
    members: list[list[int]] = [[] for _ in fit.group_mips]
    for exposure in _ranked(fit.posterior.mip):
        members[fit.groups[exposure]].append(exposure)
    order, names = _ranked(fit.group_mips), analysis.design.exposures
    return pd.DataFrame(
        {
            "group": np.array(order) + 1,
            "exposures": [_joined(names, members[group]) for group in order],
            "size": [len(members[group]) for group in order],
            "mip": fit.group_mips[order],
            "fdr": posterior_fdr(fit.group_mips)[order],
        }
    )


def _diagnostics(analysis: Analysis) -> pd.DataFrame:
    """A row for each variant of each leading model, in the order of the input."""
    order, leaders = np.argsort(analysis.design.rows), analysis.leaders
    fields = ("predicted", "q", "cooks_distance", "outlier", "influential")
    return pd.DataFrame(
        {
            "model": np.repeat(np.arange(1, len(leaders) + 1), len(order)),
            "variant": np.tile(np.array(analysis.design.variants, dtype=object)[order], len(leaders)),
            "observed": np.tile(analysis.fit.problem.y[order], len(leaders)),
            **{name: np.concatenate([getattr(model, name)[order] for model in leaders]) for name in fields},
            "q_limit": leaders[0].q_limit,
            "cooks_limit": np.repeat([model.cooks_limit for model in leaders], len(order)),
        }
    )


def _variants(analysis: Analysis, diagnostics: pd.DataFrame) -> pd.DataFrame:
    rows, annotation = analysis.design.rows, analysis.design.table.annotation
    best = diagnostics[: len(rows)].assign(flagged=analysis.flagged[np.argsort(rows)])
    variants = best[["variant", "q", "cooks_distance", "flagged", "observed", "predicted"]]
    genes = [column for column in annotation.columns if column.casefold() == "gene"]
    return variants.assign(gene=annotation[genes[0]].gather(np.sort(rows)).to_list()) if genes else variants


def _design(analysis: Analysis) -> pd.DataFrame:
    design, prior = analysis.design, analysis.fit.problem.prior
    return pd.DataFrame(
        {
            "exposure": design.exposures,
            "least_p": least_p(design.table, design.columns),
            "mean_f": analysis.mean_f,
            "conditional_f": analysis.conditional_f,
            "sd": analysis.units.exposure_sds,
            "scale": analysis.units.exposure_scales,
            "prior_prob": prior.probability,
            "prior_variance": prior.variance,
        }
    )


def _correlations(analysis: Analysis) -> pd.DataFrame:
    leading = np.sort(_ranked(analysis.fit.posterior.mip)[:MAX_CORRELATED_EXPOSURES])
    first, second = (leading[places] for places in np.triu_indices(len(leading), 1))
    names = np.array(analysis.design.exposures, dtype=object)
    r = analysis.correlation[first, second]
    return pd.DataFrame({"exposure": names[first], "other": names[second], "r": r})


def _sensitivity(analysis: Analysis) -> pd.DataFrame:
    runs, names = analysis.sensitivity, np.array(analysis.design.exposures, dtype=object)
    mip = np.array([run.posterior.mip for run in runs])
    order = np.argsort(-mip, axis=1, kind="stable")

    def by_rank(values: object) -> Floats:
        return np.take_along_axis(np.asarray(values), order, axis=1).ravel()

    return pd.DataFrame(
        {
            "parameter": np.repeat([run.parameter for run in runs], len(names)),
            "value": np.repeat([run.value for run in runs], len(names)),
            "exposure": names[order.ravel()],
            "rank": np.tile(np.arange(1, len(names) + 1), len(runs)),
            "mip": by_rank(mip),
            "mace": by_rank([run.posterior.mace * analysis.units.per_effect for run in runs]),
            "mip_se": by_rank([run.posterior.mip_se for run in runs]),
            "size_limit_binds": np.repeat([run.posterior.size_limit_binds for run in runs], len(names)),
        }
    )
