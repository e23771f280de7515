"""What a scan's check of its traits against the LD has found, as tables."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import polars as pl

from omicmr.base.errors import InputError
from omicmr.base.types import Bools, Floats, Ints
from omicmr.data.variants import LAST_POSITION
from omicmr.io.sumstats import DROPPED_SCHEMA
from omicmr.methods.aligned_rows import Fault
from omicmr.methods.ld_check import LdFit, Verdict
from omicmr.scan.execution import Tables
from omicmr.studies.reference import RegionVariants

LD_MISMATCH = "ld_mismatch"
CONTRADICTS_LD = "its effect contradicts its partners in LD"
# In the order of the core's codes.
_LOSSES = pl.Series([CONTRADICTS_LD, "may tag a far stronger variant that could not be used"])
NONE_DROPPED = pl.DataFrame(schema=DROPPED_SCHEMA)

# What was found of each exposure on the way. `status` is null if it reached the analysis.
SEEN_SCHEMA = pl.Schema(
    {"exposure": pl.String(), "status": pl.String(), "lead_pos": pl.Int64(), "has_outcome": pl.Boolean()}
)
LOST_LEAD_SCHEMA = pl.Schema({"exposure": pl.String(), "lost_z": pl.Float64(), "kept_z": pl.Float64()})
# `complaint` is null if the LD fits. Of the outcomes, only those that it does not fit are listed, with where.
CHECK_SCHEMA = pl.Schema(
    dict.fromkeys(("exposure", "outcome", "complaint", "chrom"), pl.String())
    | dict.fromkeys(("start", "end"), pl.Int64())
)


class Seen(NamedTuple):
    """What the core found of a work unit's exposures. The first five arrays have an entry for each.

    Attributes:
        lead_z: Of its strongest row, whether or not that could be used. `lead_place` is -1 if it has no row.
        kept_z: Of the best that is left if that row was far stronger and was lost, or else NaN.
        lost_to: The exposure of each row that was dropped, with its `lost_variant` and `lost_reason`.
        misfits: The exposures that the LD does not fit, each with the core's verdict.
    """

    is_usable: Bools
    is_checked: Bools
    lead_z: Floats
    lead_place: Ints
    kept_z: Floats
    lost_to: Ints
    lost_variant: Ints
    lost_reason: Ints
    misfits: list[tuple[int, Verdict]]

    def tables(self, names: Sequence[str], variants: pl.DataFrame, ld_label: str | None) -> Tables:
        """`seen`, `dropped`, `checks` and `lost_leads`."""
        exposure, complaint = pl.Series("exposure", names), pl.Series([None] * len(names), dtype=pl.String)
        for at, verdict in self.misfits:
            complaint[at] = LdFit.of(verdict, variants.height).complaint(str(ld_label), names[at])
        lost = exposure[self.lost_to], variants["variant"][self.lost_variant], _LOSSES[self.lost_reason]
        status = pl.when(complaint.is_not_null()).then(pl.lit(LD_MISMATCH)).when(pl.Series(~self.is_usable))
        lead = pl.Series(self.lead_place & LAST_POSITION).set(pl.Series(self.lead_place < 0), None)
        seen = exposure.to_frame().with_columns(
            status=status.then(pl.lit("no_variants")), lead_pos=lead, has_outcome=False
        )
        checks = pl.DataFrame([exposure, complaint.alias("complaint")]).filter(self.is_checked)
        return {
            "seen": seen,
            "dropped": pl.DataFrame(lost, DROPPED_SCHEMA),
            "checks": pl.concat([CHECK_SCHEMA.to_frame(), checks], how="diagonal"),
            "lost_leads": pl.DataFrame(
                [exposure, *map(pl.Series, (self.lead_z, self.kept_z))], LOST_LEAD_SCHEMA
            ).drop_nans(),
        }


def fault_tables(
    faults: Sequence[Fault], names: Sequence[str], region: RegionVariants, ld_label: str | None
) -> Tables:
    """`dropped` and `checks`, of outcomes."""
    checks, lost, positions = [], [], region.positions
    for number, start, stop, verdict in faults:
        name, fit = names[number], LdFit.of(verdict, stop - start)
        if fit.fits:
            lost.append((name, start + np.flatnonzero(fit.mismatched)))
        else:
            where = region.variants["chrom"][0], int(positions[start]), int(positions[stop - 1])
            checks.append((None, name, fit.complaint(str(ld_label), name), *where))
    return {
        "dropped": dropped_variants(region.variants, lost, CONTRADICTS_LD),
        "checks": pl.DataFrame(checks, CHECK_SCHEMA, orient="row"),
    }


def dropped_variants(
    variants: pl.DataFrame, lost: list[tuple[str, Ints]], reason: str | pl.Series
) -> pl.DataFrame:
    """Rows of `dropped`, from traits' places among the variants. `reason` may have an entry for each variant."""
    if not (lost := [(name, places) for name, places in lost if len(places)]):
        return NONE_DROPPED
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
    checks = checks.sort("exposure", "outcome", "chrom", "start", nulls_last=True)
    complaints = checks["complaint"].drop_nulls()
    if complaints.is_empty():
        return []
    own = checks.filter(pl.col("outcome").is_null())["complaint"]
    if 2 * own.count() > len(own):
        others = (
            f" Of {len(own):,} traits with a signal, {own.count():,} fail likewise." if own[1:].len() else ""
        )
        raise InputError(own.drop_nulls()[0] + others)
    if not any_pair_is_left:
        raise InputError(complaints[0])
    return [
        f"The LD does not fit in {len(complaints):,} cases, which have the status {LD_MISMATCH}. {complaints[0]}"
    ]
