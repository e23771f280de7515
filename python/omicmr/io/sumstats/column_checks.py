"""Refuses a file in which a column is wrong as a whole, by its faulty rows or by the columns beside it."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from omicmr.base.errors import InputError
from omicmr.base.types import Bools, Floats, Ints
from omicmr.data.recoding import distinct
from omicmr.io.consistency import advice, check_p_values, differs, mixup_shown_by_range, rough_z
from omicmr.io.sumstats.effects import Effects, se_of_interval
from omicmr.io.sumstats.layouts import EFFECT_ROLES, ERROR_ROLES, P_ROLES
from omicmr.io.sumstats.long_table import neg_log10_p_of
from omicmr.io.sumstats.recognition import Reading

# The rows of a batch that are held against their p-values.
_SAMPLED_ROWS, _SAMPLED_ROWS_A_TRAIT = 4096, 200
_GOLDEN_RATIO = (1 + 5**0.5) / 2


@dataclass(frozen=True)
class Tolerance:
    """How many of a trait's rows may have a fault before its column is taken to be wrong.

    Attributes:
        roles: Those whose column is at fault. The first that the file has counts.
        way_out: With {column}, and {flag} for the flag that names columns.
    """

    roles: tuple[str, ...]
    share: float
    count: int
    way_out: str


_IGNORE = "Correct the values, or ignore them with {flag} "
# Dropping more than a stray few of the first five would select on the effect or on p.
_TOLERANCES = {
    "negative odds or hazard ratio": Tolerance(
        ("odds_ratio", "hazard_ratio"), 0.01, 1, "If {column} holds their logarithms, give {flag} beta={column}."
    ),
    "negative standard error": Tolerance(
        ("se", "variance"), 0.01, 1, "If {column} holds the effects, name beta and se with {flag}."
    ),
    "p-value is not between 0 and 1": Tolerance(
        P_ROLES, 0.01, 1, "Say what {column} holds with {flag} p={column}, neg_log10_p={column} or log10_p={column}."
    ),
    "p-value is 0 and there is no standard error": Tolerance(
        P_ROLES, 0, 0, "These are the strongest effects. Name a column with {flag} se=COLUMN, or write 1e-300 for 0."
    ),
    "effect is 0 or p-value is 1, and there is no standard error": Tolerance(
        P_ROLES, 0.1, 4, "The values are too coarsely rounded to give one. Name a column with {flag} se=COLUMN."
    ),
    "frequency is not between 0 and 1": Tolerance(
        ("eaf", "allele_count"), 0.25, 4, "Divide percentages by 100, or ignore the column with {flag} eaf=."
    ),
    "sample size is not a positive number": Tolerance(("n", "n_cases"), 0.5, 4, _IGNORE + "n=."),
    "position is not a whole number below 2^32": Tolerance(("pos",), 0.5, 4, _IGNORE + "pos=."),
}  # fmt: skip


@dataclass(frozen=True)
class ColumnJudge:
    """Refuses a batch in which any one trait has a column that is wrong as a whole."""

    label: str
    reading: Reading
    flag: str

    def check_faults(self, traits: pl.Series, reasons: list[str], first_fault: Ints) -> None:
        """`first_fault` is each row's index in `reasons`, or -1."""
        for index, reason in enumerate(reasons):
            tolerance, has_fault = _TOLERANCES.get(reason), first_fault == index
            if tolerance is None or has_fault.sum() <= tolerance.count:
                continue
            tally = pl.DataFrame({"trait": traits, "faulty": has_fault}).group_by(
                "trait", maintain_order=True
            )
            counts = tally.agg(pl.col("faulty").sum(), pl.len())
            wrong = counts.filter(
                pl.col("faulty") > tolerance.count, pl.col("faulty") > tolerance.share * pl.col("len")
            )
            for trait, count, total in wrong.head(1).rows():
                column = self._column(tolerance.roles)[1]
                raise InputError(
                    f"In {self._label_of(trait)}, {count:,} of {total:,} rows read cannot be used because of {column}: "
                    f"{reason}. {tolerance.way_out.format(column=column, flag=self.flag)}"
                )

    def check_effects(self, traits: pl.Series, effects: Effects, usable: Bools | None) -> None:
        rows = np.arange(effects.height) if usable is None else np.flatnonzero(usable)
        names = (
            distinct(traits)
            if "trait" in self.reading.columns or "study" in self.reading.columns
            else [traits[0]]
        )
        rows = _sample(rows, max(_SAMPLED_ROWS, _SAMPLED_ROWS_A_TRAIT * len(names)))
        if len(names) == 1:
            return self._check_trait(names[0], effects, rows)
        suspect = self._suspect_rows(effects, rows)
        groups = pl.DataFrame({"trait": traits.gather(rows), "row": rows, "suspect": suspect}).group_by(
            "trait", maintain_order=True
        )
        # Asking about each of thousands of traits in turn would take longer than reading them.
        for trait, members in (
            groups.agg("row", pl.col("suspect").mean()).filter(pl.col("suspect") > 0.1).drop("suspect").rows()
        ):
            self._check_trait(trait, effects, np.array(members))
        return None

    def _suspect_rows(self, effects: Effects, rows: Ints) -> Bools:
        beta, se = effects["beta"][rows], effects["se"][rows]
        with np.errstate(all="ignore"):
            z, stated = np.abs(beta / se), rough_z(self._stated_p(effects, rows))
            suspect = np.where(np.isnan(stated), z > 5, differs(z, stated) & (np.maximum(z, stated) > 1))
            return suspect | self._outside_interval(effects, rows)

    def _check_trait(self, trait: str, effects: Effects, rows: Ints) -> None:
        (effect_role, effect), (error_role, error) = self._column(EFFECT_ROLES), self._column(ERROR_ROLES)
        beta, stated, label = effects["beta"][rows], self._stated_p(effects, rows), self._label_of(trait)
        effect_role = "odds_ratio" if effect_role == "hazard_ratio" else effect_role
        if not np.isnan(stated).all():
            names, roles = (effect, error, self._column((*P_ROLES, "z"))[1]), (effect_role, error_role)
            se, n = effects["se"][rows], effects["n"][rows]
            check_p_values(beta, se, stated, n, label=label, names=names, roles=roles, flag=self.flag)
        elif (
            effect_role != "z"
            and effect_role not in self.reading.named
            and "unit" not in self.reading.columns
            and (mixup := mixup_shown_by_range(beta, effect_role))
        ):
            raise InputError(
                f"The values of {effect} in {label} are unlike those of its role. "
                f"{advice(mixup, (effect, error), self.flag)} If not, give {self.flag} {effect_role}={effect}."
            )
        outside = self._outside_interval(effects, rows)
        if outside.sum() > max(1, np.sum(effects["ci_lower"][rows] < effects["ci_upper"][rows]) / 2):
            raise InputError(
                f"In {label}, {effect} lies outside its own interval in {outside.sum():,} of {len(rows):,} rows "
                f"checked. Check what it holds, or if it is right ignore the interval with {self.flag} "
                "ci_lower=,ci_upper=."
            )

    def _stated_p(self, effects: Effects, rows: Ints) -> Floats:
        """A p-value says nothing about a standard error that follows from it."""
        stated = effects["neg_log10_p"][rows]
        if (
            "z" in self.reading.columns
            and self._column(EFFECT_ROLES)[0] != "z"
            and not effects.holds("neg_log10_p")
        ):
            return np.where(effects.took("se", "z")[rows], np.nan, neg_log10_p_of(effects["z"][rows]))
        return np.where(effects.took("se", "neg_log10_p")[rows], np.nan, stated)

    def _outside_interval(self, effects: Effects, rows: Ints) -> Bools:
        if not effects.holds("ci_lower"):
            return np.zeros(len(rows), bool)
        lower, upper = effects["ci_lower"][rows], effects["ci_upper"][rows]
        with np.errstate(all="ignore"):
            return (lower < upper) & np.isnan(se_of_interval(lower, upper, effects["beta"][rows]))

    def _column(self, roles: tuple[str, ...]) -> tuple[str, str]:
        columns = self.reading.columns
        return next(((role, columns[role]) for role in roles if role in columns), (roles[0], roles[0]))

    def _label_of(self, trait: str) -> str:
        return f"the trait {trait} of {self.label}" if "trait" in self.reading.columns else self.label


def _sample(rows: Ints, size: int) -> Ints:
    """Evenly spread, but at no fixed step, since the traits of a file may take turns."""
    if len(rows) < 2 * size:
        return rows
    return rows[np.sort((np.arange(size) * _GOLDEN_RATIO % 1 * len(rows)).astype(np.int64))]
