"""Puts a simulated locus through the check of LD that a scan makes."""

from dataclasses import replace

import numpy as np

from omicmr.data.marginals import Marginals
from omicmr.methods.aligned_rows import AlignedRows, Matched, stacked
from omicmr.methods.ld_check import check_ld
from omicmr.scan.aligning import already_aligned
from omicmr.scan.locus import Locus
from omicmr.store.tiles import Cells


def check_locus(locus: Locus, threads: int) -> Locus:
    """Drops the rows that contradict their partners in LD, and the traits that the LD does not fit as a whole."""
    if (ld := locus.ld) is None:
        return locus
    fits = check_ld([(one.effects, ld.take(one.variants)) for one in locus.exposures], threads)
    kept = [one.take(~fit.mismatched) for one, fit in zip(locus.exposures, fits, strict=True) if fit.fits]
    if (outcomes := locus.outcomes) is None:
        return replace(locus, exposures=kept)
    effects, numbers = outcomes.effects, np.arange(len(outcomes.names))
    whole = np.tile([0, len(ld)], (len(numbers), 1))
    rows = AlignedRows([_as_rows(effects)], whole, whole, locus.positions, ld.frequencies, ld)
    checked, faults = stacked(rows, numbers, effects.binary, threads)
    outcomes = replace(outcomes, effects=effects.without(~checked.present))
    numbers = np.setdiff1d(numbers, [number for number, *_, (_, does_fit, _, _) in faults if not does_fit])
    return replace(locus, exposures=kept, outcomes=outcomes.take(numbers) if len(numbers) else None)


def _as_rows(effects: Marginals) -> Matched:
    outcome, variant = np.argwhere(effects.present).T.copy()
    beta, se, eaf, n = (one[outcome, variant] for one in (effects.beta, effects.se, effects.eaf, effects.n))
    return already_aligned(
        Cells(outcome, variant, beta, se, eaf, n, np.full(len(n), np.nan)), np.ones(len(n))
    )
