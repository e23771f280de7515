"""The check that every scan makes of its traits against the LD."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
import polars as pl

from omicmr.base.errors import InputError
from omicmr.base.types import Bools, Ints
from omicmr.io.sumstats import DROPPED_SCHEMA
from omicmr.loci.execution import Tables
from omicmr.loci.locus import Exposure, Locus
from omicmr.methods.ld_check import check_ld

LD_MISMATCH = "ld_mismatch"
CONTRADICTS_LD = "its effect contradicts its partners in LD"
# Below this, a trait has no signal with which LD could disagree.
MIN_CHECKED_Z = 5.0

# `complaint` is null if the LD fits. Of the outcomes, only those that it does not fit are listed.
CHECK_SCHEMA = pl.Schema(dict.fromkeys(("exposure", "outcome", "complaint"), pl.String()))


class Checked(NamedTuple):
    """The locus without what contradicts its LD, and the tables `dropped` and `checks`."""

    locus: Locus
    tables: Tables


def check_locus(locus: Locus, ld_label: str, threads: int, strong_outcomes: Bools | None = None) -> Checked:
    """Drops the rows that contradict their partners in LD, and the traits that the LD does not fit as a whole.

    Args:
        strong_outcomes: Those that may reach MIN_CHECKED_Z, if that is known.
    """
    if locus.ld is None:
        return Checked(locus, {})
    everyone = [*locus.exposures, *locus.rivals]
    traits = [(exposure.effects, locus.ld.take(exposure.variants)) for exposure in everyone]
    outcomes, strong = locus.outcomes, np.empty(0, np.int64)
    if outcomes is not None:
        strong = (
            np.arange(len(outcomes.names)) if strong_outcomes is None else np.flatnonzero(strong_outcomes)
        )
        traits += [(outcomes.effects.traits(strong), locus.ld)] * bool(len(strong))
    fits = check_ld(traits, threads) if traits else []
    checks: list[tuple[str, str | None, str | None]] = []
    dropped: dict[str, Ints] = {}
    kept: tuple[list[Exposure], list[Exposure]] = [], []
    for number, (exposure, fit) in enumerate(zip(everyone, fits, strict=False)):
        is_rival = number >= len(locus.exposures)
        if not is_rival and (fit.checked or not fit.fits):
            checks.append((exposure.name, None, None if fit.fits else fit.complaint(ld_label, exposure.name)))
        if fit.fits and fit.mismatched.any():
            dropped |= {} if is_rival else {exposure.name: exposure.variants[fit.mismatched]}
            exposure = exposure.take(~fit.mismatched)
        kept[is_rival].extend([exposure] * fit.fits)
    lost = list(dropped.items())
    if outcomes is not None:
        usable, wrong = np.ones(len(outcomes.names), bool), None
        for row, fit in zip(strong.tolist(), fits[len(everyone) :], strict=True):
            name, usable[row] = outcomes.names[row], fit.fits
            if not fit.fits:
                checks += [(exposure.name, name, fit.complaint(ld_label, name)) for exposure in kept[0]]
            elif fit.mismatched.any():
                wrong = np.zeros(outcomes.effects.beta.shape, bool) if wrong is None else wrong
                wrong[row] = fit.mismatched
                lost.append((name, np.flatnonzero(fit.mismatched)))
        outcomes = outcomes if wrong is None else replace(outcomes, effects=outcomes.effects.without(wrong))
        outcomes = outcomes if usable.all() else outcomes.take(usable) if usable.any() else None
    tables = {
        "dropped": dropped_variants(locus.variants, lost, CONTRADICTS_LD),
        "checks": pl.DataFrame(checks, CHECK_SCHEMA, orient="row"),
    }
    return Checked(replace(locus, exposures=kept[0], rivals=kept[1], outcomes=outcomes), tables)


def dropped_variants(
    variants: pl.DataFrame, lost: list[tuple[str, Ints]], reason: str | pl.Series
) -> pl.DataFrame:
    """Rows of `dropped`, from traits' places among the variants. `reason` may have an entry for each variant."""
    if not (lost := [(name, places) for name, places in lost if len(places)]):
        return pl.DataFrame(schema=DROPPED_SCHEMA)
    names, each = zip(*lost, strict=True)
    places = np.concatenate(each)
    return pl.DataFrame(
        {
            "trait": pl.Series(names).gather(np.repeat(np.arange(len(names)), list(map(len, each)))),
            "variant": variants["variant"].gather(places),
            "reason": reason if isinstance(reason, str) else reason.gather(places),
        }
    )


def misfit_notes(checks: pl.DataFrame, any_pair_is_left: bool) -> list[str]:
    """Refuses LD that fails most of the exposures that could judge it: the weaker ones could not show it."""
    checks = checks.sort("exposure", "outcome")
    complaints = checks["complaint"].drop_nulls()
    if complaints.is_empty():
        return []
    own = checks.filter(pl.col("outcome").is_null())["complaint"]
    if 2 * own.count() > len(own):
        others = f" Of {len(own):,} traits with a signal, {own.count():,} fail likewise." * (len(own) > 1)
        raise InputError(own.drop_nulls()[0] + others)
    if not any_pair_is_left:
        raise InputError(complaints[0])
    return [
        f"The LD does not fit in {len(complaints):,} cases, which have the status {LD_MISMATCH}. {complaints[0]}"
    ]
