"""Gathers the fits of `mr` into its tables."""

from collections import defaultdict
from dataclasses import fields
from math import nan
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import chdtrc, ndtri, stdtrit

from omicmr.base.types import Floats
from omicmr.methods.classical import sensitivity
from omicmr.methods.classical.instrument_effects import Estimate, InstrumentEffects, PressoTests
from omicmr.methods.classical.multivariable import JointFit
from omicmr.methods.multiple_testing import benjamini_hochberg

ESTIMATE_COLUMNS = [
    *[
        "exposure",
        "outcome",
        "method",
        "beta",
        "se",
        "p",
        "fdr",
        "status",
        "n_instruments",
        "ci_low",
        "ci_high",
    ],
    *["q", "q_df", "q_p", "intercept", "intercept_se", "intercept_p", "draws", "se_mc_error", "tuning"],
]
# Their p-values, and so their intervals, come from Student's t on the degrees of freedom of Q.
_STUDENT = ["egger", "lda_egger", "presso"]
_PER_VARIANT = ("outlier_p", "outliers")
_PRESSO_COLUMNS = [field.name for field in fields(PressoTests) if field.name not in _PER_VARIANT]


class Tables:
    def __init__(self) -> None:
        self._estimates: list[dict[str, Any]] = []
        self._presso: list[dict[str, Any]] = []
        self._diagnostics: dict[tuple[str, str], dict[str, Any]] = defaultdict(dict)
        self._columns: dict[str, dict[str, list[Any]]] = defaultdict(lambda: defaultdict(list))

    def add_estimate(self, exposure: str, outcome: str, method: str, estimate: Estimate) -> None:
        pair = {"exposure": exposure, "outcome": outcome}
        self._estimates.append(
            {**pair, "method": method, **{f.name: getattr(estimate, f.name) for f in fields(estimate)}}
        )
        if tests := estimate.presso:
            figures = {name: getattr(tests, name) for name in _PRESSO_COLUMNS}
            self._presso.append({**pair, "n_outliers": int(tests.outliers.sum()), **figures})

    def add_instruments(
        self,
        exposure: str,
        outcome: str,
        variants: list[str],
        effects: InstrumentEffects,
        sample_sizes: tuple[Floats, Floats],
        presso: PressoTests | None,
    ) -> None:
        k, f = len(variants), (effects.bx / effects.bx_se) ** 2
        figures = self._diagnostics[exposure, outcome]
        figures["n_instruments"] = k
        if k:
            r2_x, r2_y, p = sensitivity.steiger(effects, *sample_sizes)
            direction = None if np.isnan(r2_x + r2_y) else "forward" if r2_x > r2_y else "reverse"
            figures |= {
                "mean_f": sensitivity.mean_f(effects),
                "least_f": f.min(),
                "egger_i2": sensitivity.egger_i2(effects),
            }
            figures |= {
                "r2_exposure": r2_x,
                "r2_outcome": r2_y,
                "steiger_direction": direction,
                "steiger_p": p,
            }
        divisor = np.where(effects.bx == 0, nan, effects.bx)
        self._extend(
            "variants",
            exposure=[exposure] * k,
            outcome=[outcome] * k,
            variant=variants,
            beta_exposure=effects.bx,
            se_exposure=effects.bx_se,
            beta_outcome=effects.by,
            se_outcome=effects.by_se,
            f=f,
            ratio=effects.by / divisor,
            ratio_se=effects.by_se / np.abs(divisor),
            **dict(zip(("loo_beta", "loo_se", "loo_p"), sensitivity.leave_one_out(effects), strict=True)),
            outlier_p=presso.outlier_p if presso else np.full(k, nan),
            outlier=presso.outliers if presso else np.zeros(k, bool),
        )

    def add_joint_fit(self, exposures: list[str], outcome: str, method: str, fit: JointFit, k: int) -> None:
        values = {field.name: getattr(fit, field.name) for field in fields(fit)}
        for place, exposure in enumerate(exposures):
            own = {
                name: v[place] if isinstance(v, np.ndarray) else v
                for name, v in values.items()
                if v is not None
            }
            self._estimates.append(
                {"exposure": exposure, "outcome": outcome, "method": method, "n_instruments": k, **own}
            )

    def add_joint_variants(
        self, outcome: str, method: str, variants: list[str], by: Floats, by_se: Floats, predicted: Floats
    ) -> None:
        labels = {"outcome": [outcome] * len(by), "method": [method] * len(by), "variant": variants}
        self._extend("joint_variants", **labels, beta_outcome=by, se_outcome=by_se, predicted=predicted)

    def add_conditional_f(self, exposures: list[str], outcome: str, strengths: Floats) -> None:
        for exposure, strength in zip(exposures, strengths, strict=True):
            self._diagnostics[exposure, outcome]["conditional_f"] = strength

    def frames(self) -> dict[str, pd.DataFrame]:
        pairs = [{"exposure": x, "outcome": y, **figures} for (x, y), figures in self._diagnostics.items()]
        frames = {"estimates": self._estimate_frame(), "diagnostics": pd.DataFrame(pairs)}
        for name, columns in self._columns.items():
            frames[name] = pd.DataFrame(columns)
        if self._presso:
            frames["presso"] = pd.DataFrame(self._presso)
        return frames

    def _extend(self, table: str, **columns: Any) -> None:
        for name, values in columns.items():
            self._columns[table][name] += values.tolist() if isinstance(values, np.ndarray) else values

    def _estimate_frame(self) -> pd.DataFrame:
        table = pd.DataFrame(self._estimates, columns=ESTIMATE_COLUMNS)
        beta, se, p, q, df = (table[name].to_numpy(float) for name in ("beta", "se", "p", "q", "q_df"))
        reach = se * np.where(table["method"].isin(_STUDENT), stdtrit(df, 0.975), ndtri(0.975))
        fdr = np.full(len(table), nan)
        for rows in table.groupby(["outcome", "method"]).indices.values():
            fdr[rows] = benjamini_hochberg(p[rows])
        return table.assign(
            fdr=fdr, ci_low=beta - reach, ci_high=beta + reach, q_p=np.where(df > 0, chdtrc(df, q), nan)
        )
