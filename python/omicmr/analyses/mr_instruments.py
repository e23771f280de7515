"""Which rows of a wide table each analysis of `mr` uses, and why not the others."""

import numpy as np
import pandas as pd
import polars as pl
from scipy.special import ndtri

from omicmr.base.errors import listing, require
from omicmr.base.types import Bools, Floats, Ints
from omicmr.data.marginals import Marginals
from omicmr.harmonisation.ld import AlignedLd, align_ld
from omicmr.io.ld_matrix import LdMatrix, describe_variants
from omicmr.io.wide import WideTable
from omicmr.methods.classical.instrument_effects import InstrumentEffects
from omicmr.methods.classical.sensitivity import MIN_OWN_VARIANCE, distinct_variants
from omicmr.methods.classical.weighted_regression import two_sided_p
from omicmr.methods.ld_check import check_ld

MAX_CORRELATED = 5_000
# A p-value of 0 has underflowed, and stands for one at least this small.
_MIN_P = 1e-300


class InstrumentChooser:
    """Rows come in the order of the variants' names, so that the table's own order changes nothing."""

    def __init__(
        self, table: WideTable, exposures: list[int], outcomes: list[int], ld: LdMatrix | None
    ) -> None:
        self.table, self.names = table, np.array(table.variants, dtype=object)
        self.notes = list(table.notes)
        self._dropped: list[tuple[str | None, str, str]] = []
        self.se = self._standard_errors(exposures + outcomes)
        for outcome in outcomes:
            name = table.traits[outcome]
            require(
                np.isfinite(self.se[:, outcome]).any(),
                f"{table.label} has no standard errors for the outcome. Add a column se_{name}.",
            )
        self._order = np.argsort(self.names, kind="stable")
        self._usable = np.ones(len(self.names), bool)
        self._ld = None if ld is None else self._take_ld(ld, exposures + outcomes)

    def own_rows(self, exposure: int, outcome: int, threshold: float | None) -> Ints:
        """The instruments of one exposure: those below the threshold, where one can be applied."""
        wanted, name = self._usable.copy(), self.table.traits[exposure]
        z = self.table.beta[:, exposure] / self.se[:, exposure]
        p = np.where(np.isnan(self.table.p[:, exposure]), two_sided_p(z), self.table.p[:, exposure])
        if threshold is not None and not np.isnan(p).all():
            wanted &= ~(p >= threshold)
        wanted = self._complete(wanted, [exposure], outcome)
        if not np.isnan(z).all():
            wanted = self._drop(wanted, np.isnan(z), name, f"no standard error for {name}")
        return self._distinct(wanted, [exposure], name)

    def joint_rows(self, exposures: list[int], outcome: int) -> Ints:
        return self._distinct(self._complete(self._usable, exposures, outcome), exposures, None)

    def effects(self, rows: Ints, exposure: int, outcome: int) -> InstrumentEffects:
        beta, se = self.table.beta, self.se
        return InstrumentEffects(
            beta[rows, exposure], se[rows, exposure], beta[rows, outcome], se[rows, outcome], self.ld(rows)
        )

    def ld(self, rows: Ints) -> Floats | None:
        if self._ld is None:
            return None
        among = np.searchsorted(self._ld.kept, rows)
        return self._ld.block(among, among)

    def dropped(self) -> pd.DataFrame:
        return pd.DataFrame(list(dict.fromkeys(self._dropped)), columns=["trait", "variant", "reason"])

    def _standard_errors(self, traits: list[int]) -> Floats:
        """The table's own, or else those that its effects and p-values imply."""
        se, beta, p = self.table.se.copy(), self.table.beta, self.table.p
        implied = np.isnan(se) & (p < 1) & (np.abs(beta) > 0)
        se[implied] = np.abs(beta[implied] / ndtri(np.maximum(p[implied], _MIN_P) / 2))
        if names := [self.table.traits[trait] for trait in traits if implied[:, trait].any()]:
            self.notes.append(f"Missing standard errors of {listing(names)} were derived from the p-values.")
        return se

    def _take_ld(self, matrix: LdMatrix, traits: list[int]) -> AlignedLd:
        table = self.table
        variants = describe_variants(table.annotation, table.label)
        ld = align_ld(matrix, variants.with_columns(eaf=pl.Series(table.eaf, nan_to_null=True)), table.label)
        self.notes += ld.notes
        self._dropped += ld.dropped.rows()
        mismatched = np.zeros(len(self.names), bool)
        for trait in traits:
            z = table.beta[ld.kept, trait] / table.se[ld.kept, trait]
            (fit,) = check_ld([(Marginals(z, 1.0, n=table.n[ld.kept, trait]), ld.ld)])
            mismatched[ld.kept] |= fit.require(matrix.label, f"{table.traits[trait]} in {table.label}")
        has_ld = np.isin(np.arange(len(self.names)), ld.kept)
        self._usable = self._drop(has_ld, mismatched, None, f"effect contradicts its LD in {matrix.label}")
        return ld

    def _complete(self, wanted: Bools, exposures: list[int], outcome: int) -> Bools:
        for trait in (*exposures, outcome):
            name = self.table.traits[trait]
            wanted = self._drop(wanted, np.isnan(self.table.beta[:, trait]), name, f"no effect on {name}")
        return self._drop(wanted, np.isnan(self.se[:, outcome]), name, f"no standard error for {name}")

    def _distinct(self, wanted: Bools, exposures: list[int], trait: str | None) -> Ints:
        rows = self._order[wanted[self._order]]
        require(
            self._ld is None or len(rows) <= MAX_CORRELATED,
            f"{self.table.label} has {len(rows):,} instruments, and --ld allows {MAX_CORRELATED:,}. "
            "Clump them first.",
        )
        if (ld := self.ld(rows)) is None:
            return rows
        cells = np.ix_(rows, np.array(exposures))
        strength = np.abs(self.table.beta[cells]) / np.nan_to_num(self.se[cells], nan=1.0)
        kept = distinct_variants(ld, strength.max(1))
        reason = f"over {1 - MIN_OWN_VARIANCE:.0%} of its variance is shared with stronger instruments"
        self._dropped += [(trait, variant, reason) for variant in self.names[rows[~kept]]]
        return rows[kept]

    def _drop(self, wanted: Bools, faulty: Bools, trait: str | None, reason: str) -> Bools:
        self._dropped += [(trait, variant, reason) for variant in self.names[wanted & faulty]]
        return wanted & ~faulty
