"""A unit's traits, aligned and without the variants that contradict the LD."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import polars as pl

from omicmr.base.errors import InputError
from omicmr.base.types import Bools, Floats, Ints
from omicmr.data.marginals import Marginals
from omicmr.io.sumstats import DROPPED_SCHEMA
from omicmr.loci.execution import Tables
from omicmr.loci.units import Unit, align_unit, too_rare
from omicmr.methods.joint_selection import as_ld
from omicmr.methods.ld_check import check_ld

LD_MISMATCH = "ld_mismatch"
# Below this, a trait has no signal with which LD could disagree.
MIN_CHECKED_Z = 5.0

# `complaint` is null if the LD fits. `outcome` is null for the check of the exposure itself.
CHECK_SCHEMA = pl.Schema(dict.fromkeys(("exposure", "outcome", "complaint"), pl.String()))


class Trait(NamedTuple):
    """
    Attributes:
        variants: Ascending places in the unit's region.
        sign: -1 where the input's effect allele is not the one that the LD counts.
    """

    name: str
    variants: Ints
    effects: Marginals
    sign: Floats

    def take(self, which: Ints | Bools | slice) -> "Trait":
        return Trait(self.name, self.variants[which], self.effects.take(which), self.sign[which])


@dataclass
class Checker:
    """Keeps the record of what was lost, and of each verdict on the LD.

    Attributes:
        ld_label: What messages call the LD, or None if there is none.
    """

    unit: Unit
    ld_label: str | None
    threads: int

    def __post_init__(self) -> None:
        self.region = self.unit.regions["reference"]
        self.ld = self.region.linkage(self.threads)
        self._dropped = [pl.DataFrame(schema=DROPPED_SCHEMA)]
        self._checks: list[tuple[str, str | None, str | None]] = []
        self._judged: dict[tuple[str, int, int], tuple[Trait, str | None]] = {}

    def aligned(self, unit: Unit, maf: float) -> list[Trait]:
        traits, dropped = align_unit(unit, self.ld, [too_rare(self.ld, maf)])
        self._dropped.append(dropped)
        return [
            Trait(locus.exposure.name, t.variants, Marginals(t.beta, t.se, t.eaf, t.n, t.variance), t.sign)
            for locus, t in zip(unit.loci, traits, strict=True)
        ]

    def exposure(self, trait: Trait) -> Trait | None:
        """None if the LD does not fit."""
        if not self._is_checkable(trait):
            return trait
        kept, complaint = self._judge(trait)
        self._checks.append((trait.name, None, complaint))
        return None if complaint else kept

    def outcome(self, trait: Trait, exposure: str, span: tuple[int, int]) -> Trait | None:
        """Its part in an exposure's locus, judged there alone, so that no other exposure affects the result."""
        inside = trait.take(slice(*np.searchsorted(trait.variants, span)))
        if not self._is_checkable(inside):
            return inside
        if (key := (trait.name, *span)) not in self._judged:
            self._judged[key] = self._judge(inside)
        kept, complaint = self._judged[key]
        self._checks.append((exposure, trait.name, complaint))
        return None if complaint else kept

    def drop(self, trait: str, variants: Ints, reason: str) -> None:
        if len(variants):
            names = self.region.variants["variant"].gather(variants)
            self._dropped.append(pl.DataFrame({"trait": trait, "variant": names, "reason": reason}))

    def tables(self) -> Tables:
        checks = pl.DataFrame(self._checks, CHECK_SCHEMA, orient="row")
        return {"dropped": pl.concat(self._dropped), "checks": checks}

    def _is_checkable(self, trait: Trait) -> bool:
        return self.ld_label is not None and bool((np.abs(trait.effects.z) >= MIN_CHECKED_Z).any())

    def _judge(self, trait: Trait) -> tuple[Trait, str | None]:
        (fit,) = check_ld([(trait.effects, as_ld(self.ld).take(trait.variants))], self.threads)
        if not fit.fits:
            return trait, fit.complaint(str(self.ld_label), trait.name)
        if not fit.mismatched.any():
            return trait, None
        self.drop(trait.name, trait.variants[fit.mismatched], "its effect contradicts its partners in LD")
        return trait.take(~fit.mismatched), None


def misfit_notes(tables: Tables) -> list[str]:
    """Refuses LD that fails most of the exposures that could judge it: the weaker ones could not show it."""
    checks = tables.get("checks", pl.DataFrame(schema=CHECK_SCHEMA)).sort("exposure", "outcome")
    complaints = checks["complaint"].drop_nulls()
    if complaints.is_empty():
        return []
    own = checks.filter(pl.col("outcome").is_null())["complaint"]
    if 2 * own.count() > len(own):
        others = f" Of {len(own):,} traits with a signal, {own.count():,} fail likewise." * (len(own) > 1)
        raise InputError(own.drop_nulls()[0] + others)
    return [
        f"The LD does not fit in {len(complaints):,} cases, which have the status {LD_MISMATCH}. {complaints[0]}"
    ]
