"""Puts a case-control outcome on the scale of log odds, so that linear models of it give log odds ratios."""

import numpy as np

from omicmr.base.types import Floats

_MAX_STEPS = 50


def working_response(cases: Floats, basis: Floats) -> Floats | None:
    """The residuals of a logistic regression on the covariates alone, over its mean weight.

    Regressing them on genotypes is one step of Fisher scoring from that fit, and tests as its score does.
    `basis` is orthonormal and centred. None if the covariates tell every case from every control.
    """
    design = np.column_stack([np.ones(len(cases)), basis * np.sqrt(len(cases))])
    sign = 2 * cases - 1
    linear = np.full(len(cases), np.log(cases.mean() / (1 - cases.mean())))
    loss = np.logaddexp(0, -sign * linear).sum()
    for _ in range(_MAX_STEPS if basis.shape[1] else 0):
        risk = _risk(linear)
        information = design.T @ (design * (risk * (1 - risk))[:, None])
        step = design @ np.linalg.lstsq(information, design.T @ (cases - risk), rcond=1e-12)[0]
        while (next_loss := np.logaddexp(0, -sign * (linear + step)).sum()) > loss + 1e-6:
            step /= 2
        linear, gain, loss = linear + step, loss - next_loss, next_loss
        if gain < 1e-8:
            break
    if (sign * linear > 0).all():
        return None
    risk = _risk(linear)
    response: Floats = (cases - risk) / np.mean(risk * (1 - risk))
    return response


def _risk(log_odds: Floats) -> Floats:
    return np.exp(-np.logaddexp(0, -log_odds))
