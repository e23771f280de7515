"""What every classical estimator does alike: count its instruments, give a status, and take stacks."""

from collections.abc import Callable, Sequence
from math import nan
from typing import Any, NamedTuple

import numpy as np

from omicmr.base.seeds import DEFAULT_SEED
from omicmr.data.estimate import Estimate
from omicmr.methods.classical.instrument_effects import InstrumentEffects


class NotEstimable(Exception):
    """The data do not determine the estimate. The one argument is the status to report."""


class Estimator(NamedTuple):
    """An estimator. A call gives one estimate, or a stack over the outcomes or over the exposures.

    Attributes:
        fit: Takes the effects, a seed and a number of threads.
        min_instruments: With one exposure. Each further exposure needs one more, unless `penalised`.
        stacks: Whether `fit` takes a stack of outcomes at once.
    """

    fit: Callable[[InstrumentEffects, int, int], Estimate[Any]]
    min_instruments: int
    needs_exposure_se: bool = False
    stacks: bool = False
    penalised: bool = False

    def __call__(
        self, effects: InstrumentEffects, seed: int | Sequence[int] = DEFAULT_SEED, threads: int = 1
    ) -> Estimate[Any]:
        """`seed` may have a value for each outcome of a stack."""
        outcomes, exposures = effects.by.shape[:-1], effects.bx.shape[1:]
        try:
            self._check(effects)
            if not outcomes or self.stacks:
                return self.fit(effects, seed if isinstance(seed, int) else int(np.ravel(seed)[0]), threads)
        except NotEstimable as status:
            if not outcomes or isinstance(status, _Unsuitable):
                beta = np.full(outcomes or exposures, nan)[()]
                return Estimate(status=str(status), beta=beta, n_instruments=len(effects.bx))
        seeds = [seed] * outcomes[0] if isinstance(seed, int) else seed
        return Estimate.stack([self(effects.outcome(i), own, threads) for i, own in enumerate(seeds)])

    def _check(self, effects: InstrumentEffects) -> None:
        k, extra = len(effects.bx), 0 if self.penalised or effects.bx.ndim == 1 else effects.bx.shape[1] - 1
        if k < self.min_instruments + extra:
            raise _Unsuitable("too_few_instruments" if k else "no_instruments")
        if self.needs_exposure_se and np.isnan(effects.bx_se).any():
            raise _Unsuitable("no_exposure_se")


class _Unsuitable(NotEstimable):
    """For a cause that all the outcomes of a stack share."""
