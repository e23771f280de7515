"""Error rates, power, bias and coverage of the link design's runs, with their Monte Carlo errors."""

from typing import Any

import numpy as np
import pandas as pd

from omicmr.base.types import Floats
from omicmr.methods.link.calibration import fit_curve, why_no_curve

LEVEL, STRICT_LEVEL = 0.05, 0.001
# Of the genes in a scan.
PLEIOTROPIC_SHARE = 0.1
PAPER_B_U = 0.4
# A method that answers in fewer of a scenario's runs would add only noise to a mean over scenarios.
MIN_ANSWERED = 0.1

_NULL = ["variation", "causal_variants", "pleiotropy", "b_u", "method"]
_SCENARIO = ["variation", "causal_variants", "pleiotropy", "b_u", "b_e", "method"]
_COUNTS = ["replicates", "runs"]


def score_runs(runs: pd.DataFrame) -> dict[str, pd.DataFrame]:
    """The tables summary, pooled and scan. The ridge's p-values in `runs` are raw."""
    summary = _summarise(_calibrate_ridge(runs))
    tried = runs[runs["n_instruments"] > 0]
    answered = tried.assign(p=tried["p"].notna()).groupby(_SCENARIO)["p"].transform("mean")
    return {"summary": summary, "pooled": _pool(summary), "scan": _scan(tried[answered >= MIN_ANSWERED])}


def _calibrate_ridge(runs: pd.DataFrame) -> pd.DataFrame:
    """As in the paper, ridge gets a curve for each scenario. ridge_one_curve gets one for a scan's mix of genes."""
    ridge = runs[runs["method"] == "ridge"]
    parts = [runs[runs["method"] != "ridge"]]
    for _, own in ridge.groupby(_NULL, sort=False):
        parts.append(_calibrated(own, own[own["b_e"] == 0]))
    for _, own in ridge.groupby("variation", sort=False):
        null = own[own["b_e"] == 0]
        plain, linked = (null[null["pleiotropy"] == kind] for kind in ("none", "ld"))
        distance = (linked["b_u"] - PAPER_B_U).abs()
        linked = linked[distance == distance.min()].iloc[:: round(1 / PLEIOTROPIC_SHARE) - 1]
        if len(plain):
            parts.append(_calibrated(own, pd.concat([plain, linked])).assign(method="ridge_one_curve"))
    return pd.concat(parts)


def _calibrated(runs: pd.DataFrame, null: pd.DataFrame) -> pd.DataFrame:
    raw = null["p"].to_numpy()
    return runs.assign(p=np.nan if why_no_curve(raw) else fit_curve(raw).apply(runs["p"].to_numpy()))


def _summarise(runs: pd.DataFrame) -> pd.DataFrame:
    rows = []
    for labels, family in runs.groupby(_NULL, sort=False):
        null = family.loc[family["b_e"] == 0, "p"].dropna().to_numpy()
        for b_e, drawn in family.groupby("b_e"):
            tried = drawn[drawn["n_instruments"] > 0]
            fitted, p = tried.dropna(subset="beta"), tried["p"].dropna().to_numpy()
            bounded = fitted.dropna(subset="ci_low")
            figures = {
                f"rate_{LEVEL}": _mean(p < LEVEL),
                f"rate_{STRICT_LEVEL}": _mean(p < STRICT_LEVEL),
                "matched_power": _matched_power([(null, 1.0)], [(p, 1.0)], LEVEL) if b_e else _UNKNOWN,
                "auc": _auc(null, p) if b_e else _UNKNOWN,
                "bias": _mean(fitted["beta"] - fitted["b_e"]),
                "coverage": _mean((bounded["ci_low"] <= b_e) & (b_e <= bounded["ci_high"])),
                "prob_pleiotropy": _mean(fitted["prob_pleiotropy"].dropna()),
                "no_instruments": _mean(drawn["n_instruments"] == 0),
                "no_estimate": _mean(tried["p"].isna()),
            }
            counts = {"b_e": b_e, "replicates": len(drawn), "runs": len(tried)}
            rows.append(dict(zip(_NULL, labels, strict=True)) | counts | _with_errors(figures))
    table = pd.DataFrame(rows)
    return table[[*_SCENARIO, *table.columns.drop(_SCENARIO)]].sort_values(_SCENARIO, ignore_index=True)


def _pool(summary: pd.DataFrame) -> pd.DataFrame:
    """The mean over the numbers of causal variants, whose replicates are independent."""
    keys = [name for name in _SCENARIO if name != "causal_variants"]
    figures = summary.columns.drop([*_SCENARIO, *_COUNTS])
    errors = [name for name in figures if name.endswith("_se")]
    terms = summary.assign(**{name: summary[name] ** 2 for name in errors})
    terms.loc[terms["no_estimate"] > 1 - MIN_ANSWERED, figures[~figures.str.startswith("no_")]] = np.nan
    groups = terms.groupby(keys)
    pooled = groups[list(figures)].mean()
    pooled[errors] = np.sqrt(pooled[errors] / groups[errors].count())
    return groups[_COUNTS].sum().join(pooled).reset_index()


def _scan(runs: pd.DataFrame) -> pd.DataFrame:
    """The share of causal genes found when one threshold, with a true rate of 0.001, serves a mix of genes."""
    rows = []
    for (variation, method), own in runs.dropna(subset="p").groupby(["variation", "method"]):
        plain, linked = (own[own["pleiotropy"] == kind] for kind in ("none", "ld"))
        for b_u, b_e in linked.loc[linked["b_e"] != 0, ["b_u", "b_e"]].drop_duplicates().to_numpy():
            mix = ((plain, 1 - PLEIOTROPIC_SHARE), (linked[linked["b_u"] == b_u], PLEIOTROPIC_SHARE))
            null, causal = (
                [
                    (part["p"].to_numpy(), share / kind["causal_variants"].nunique())
                    for kind, share in mix
                    for _, part in kind[kind["b_e"] == effect].groupby("causal_variants")
                ]
                for effect in (0, b_e)
            )
            if len(plain):
                power = _matched_power(null, causal, STRICT_LEVEL)
                rows.append((variation, b_u, b_e, method, sum(len(p) for p, _ in null), *power))
    columns = ["variation", "b_u", "b_e", "method", "null_runs", "power", "power_se"]
    return pd.DataFrame(rows, columns=columns).sort_values(columns[:4], ignore_index=True)


_UNKNOWN = np.nan, np.nan


def _with_errors(figures: dict[str, tuple[float, float]]) -> dict[str, float]:
    return {
        name + suffix: value
        for name, pair in figures.items()
        for suffix, value in zip(("", "_se"), pair, strict=True)
    }


def _mean(values: Any) -> tuple[float, float]:
    values = np.asarray(values, float)
    return (values.mean(), values.std(ddof=1) / np.sqrt(len(values))) if len(values) > 1 else _UNKNOWN


def _auc(null: Floats, causal: Floats) -> tuple[float, float]:
    """The chance that a causal run has the smaller p. The error is DeLong's, for independent runs."""
    if min(len(null), len(causal)) < 2:
        return _UNKNOWN

    def share_below(values: Floats, others: Floats) -> Floats:
        others = np.sort(others)
        return (others.searchsorted(values, "left") + others.searchsorted(values, "right")) / (
            2 * len(others)
        )

    (auc, of_null), (_, of_causal) = _mean(share_below(null, causal)), _mean(share_below(causal, null))
    return auc, np.hypot(of_null, of_causal)


def _matched_power(
    null: list[tuple[Floats, float]], causal: list[tuple[Floats, float]], level: float
) -> tuple[float, float]:
    """Power at the threshold whose false-positive rate is `level`, for weighted sets of p-values.

    The error includes the threshold's. With fewer null runs than one over the level, there is no threshold.
    """
    if sum(len(p) for p, _ in null) < 1 / level or min(len(p) for p, _ in causal) < 2:
        return _UNKNOWN
    values = np.concatenate([p for p, _ in null])
    order = np.argsort(values)
    weights = np.concatenate([np.full(len(p), share / len(p)) for p, share in null])[order]
    rates = np.cumsum(weights)
    rate_error = np.sqrt(np.sum(weights[: rates.searchsorted(level) + 1] ** 2))
    thresholds = np.interp([level - rate_error, level, level + rate_error], rates, values[order])
    low, power, high = (sum(share * np.mean(p <= limit) for p, share in causal) for limit in thresholds)
    variance = sum((share * _mean(p <= thresholds[1])[1]) ** 2 for p, share in causal)
    return float(power), float(np.sqrt(variance + ((high - low) / 2) ** 2))
