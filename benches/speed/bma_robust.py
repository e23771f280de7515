"""The robust MR-BMA against its NumPy twin on one thread, and against the published model."""

import numpy as np
from threadpoolctl import threadpool_limits

import omicmr
from benches.harness import Comparison, timed
from omicmr.data.marginals import Marginals
from omicmr.methods.bma import mr_bma
from omicmr.methods.bma.settings import ROBUST_PRECISION
from tests.bma_data import amd_exposures, nmr_panel, noisy_replicate
from tests.reference import bma_robust


def comparisons():
    amd = nmr_panel(amd_exposures())
    robust, published = (
        timed(lambda model=model: omicmr.bma(amd, outcome="amd", model=model))
        for model in ("robust", "published")
    )
    yield Comparison("bma, robust default", "python", "AMD", robust, "the published model", published, 0.5)
    amd = amd.dropna(subset="beta_amd")
    beta, se = (amd.filter(regex=f"^{name}_").to_numpy().T for name in ("beta", "se"))
    se = np.where(np.isnan(se), np.nanmedian(se[1:], axis=0), se)
    yield _against_twin("AMD", Marginals(beta[1:], se[1:]), Marginals(beta[0], se[0]), np.eye(len(beta)))
    exposures, outcome, data = noisy_replicate("1000x250", outliers=20)
    yield _against_twin("250 exposures, 1,000 variants", exposures, outcome, data.correlation)


def _against_twin(size, exposures, outcome, errors):
    arrays = exposures.beta.T, exposures.se.T, outcome.beta, outcome.se, errors
    with threadpool_limits(1):
        ours = timed(lambda: mr_bma(exposures, outcome, error_correlation=errors))
        twin = timed(lambda: bma_robust.fit(*arrays, ROBUST_PRECISION, 1), 1)
    return Comparison("bma, robust fit, 1 thread", "kernel", size, ours, "NumPy twin", twin, 20)
