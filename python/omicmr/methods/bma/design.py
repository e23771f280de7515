"""From a wide table to the effects that are analysed: design checks, missing values and units."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Literal, NamedTuple, TypeAlias

import numpy as np

from omicmr.base.defaults import GENOME_WIDE
from omicmr.base.errors import listing, require
from omicmr.base.types import Bools, Floats, Ints
from omicmr.io.wide import WideTable
from omicmr.methods.classical.weighted_regression import two_sided_p

OutcomeType: TypeAlias = Literal["auto", "quantitative", "binary"]

MAX_CORRELATION = 0.99
# A trait whose standard deviation is in this range is taken to be standardised.
UNIT_RANGE = (0.5, 2.0)
MIN_VARIANTS = 3


class Dropped(NamedTuple):
    """An exposure, with no variant, or a variant, with the trait that it lacks."""

    trait: str | None
    variant: str | None
    reason: str


@dataclass
class Design:
    """One outcome's variants and exposures, as rows and columns of the table in the order of their names.

    That order keeps random searches from depending on the order of the file.
    """

    table: WideTable
    outcome: int
    rows: Ints
    columns: Ints
    dropped: list[Dropped] = field(default_factory=list)

    @property
    def outcome_name(self) -> str:
        return self.table.traits[self.outcome]

    @property
    def exposures(self) -> list[str]:
        return [self.table.traits[column] for column in self.columns]

    @property
    def variants(self) -> list[str]:
        return [self.table.variants[row] for row in self.rows]

    def of_exposures(self, matrix: Floats) -> Floats:
        return matrix[np.ix_(self.rows, self.columns)]

    def drop_exposures(self, reasons: dict[int, str]) -> None:
        """By their place among `columns`."""
        names = self.exposures
        self.dropped += [Dropped(names[place], None, reason) for place, reason in reasons.items()]
        self.columns = np.delete(self.columns, list(reasons))

    def drop_variants(self, which: Bools, reason: str, traits: Iterable[str | None]) -> None:
        names = [self.table.variants[row] for row in self.rows[which]]
        self.dropped += [Dropped(trait, name, reason) for trait, name in zip(traits, names, strict=False)]
        self.rows = self.rows[~which]


def check_design(
    table: WideTable, outcome: int, exposures: list[int], exclude: set[str], prune: bool
) -> Design:
    """Exposures are pruned on all the variants, so that leaving a variant out never changes the panel."""
    by_name = sorted(exposures, key=table.traits.__getitem__)
    design = Design(table, outcome, np.argsort(table.variants), np.array(by_name, dtype=np.int64))
    name, everywhere = design.outcome_name, len(table.variants)
    silent = ~np.nan_to_num(design.of_exposures(table.beta)).any(0)
    design.drop_exposures(dict.fromkeys(np.flatnonzero(silent).tolist(), "every effect is zero or missing"))
    if prune:
        _prune(design)
    require(
        len(design.columns),
        f"{table.label}: no exposure has an effect with p < {GENOME_WIDE:g}. Add stronger instruments"
        + (", or keep weak exposures with --skip prune." if prune else "."),
    )
    excluded = np.array([variant in exclude for variant in design.variants])
    design.drop_variants(excluded, "excluded by --exclude", [None] * everywhere)
    lacking = np.isnan(table.beta[design.rows, outcome] + table.se[design.rows, outcome])
    design.drop_variants(lacking, "no outcome effect or standard error", [name] * everywhere)
    _complete(design)
    require_variants(design)
    return design


def require_variants(design: Design) -> None:
    table, outcome, name = design.table, design.outcome, design.outcome_name
    require(
        len(design.rows) >= MIN_VARIANTS,
        f"{table.label} leaves {len(design.rows)} of {len(table.variants)} variants with effects on {name} "
        f"and the exposures, and MR-BMA needs {MIN_VARIANTS}. Add variants, or fill in their effects.",
    )
    require(
        table.beta[design.rows, outcome].any(), f"{table.label}: every beta_{name} is 0. Check that column."
    )


def correlations(beta: Floats) -> Floats:
    """Between columns, about 0 and not about their means, which depend on the coding of the alleles."""
    known = ~np.isnan(beta)
    filled = np.where(known, beta, 0.0)
    filled /= np.maximum(np.abs(filled).max(0), np.finfo(float).tiny)
    # Each pair is compared on the variants that both have.
    squares = (filled**2).sum(0)[:, None] if known.all() else (filled**2).T @ known
    lengths = np.sqrt(squares * squares.T)
    return np.asarray(np.clip(filled.T @ filled / np.where(lengths > 0, lengths, 1), -1, 1))


def least_p(table: WideTable, columns: Ints) -> Floats:
    """Each trait's smallest p over all variants, from its p-values or else its standard errors."""
    p = table.p[:, columns]
    from_se = two_sided_p(np.fmax.reduce(np.abs(table.beta[:, columns] / table.se[:, columns])))
    return np.where(np.isnan(p).all(0), from_se, np.fmin.reduce(p))


def trait_sds(design: Design) -> tuple[Floats, float]:
    """The exposures' and the outcome's standard deviations, or NaN where se, n and eaf do not tell."""
    table = design.table
    cells = np.ix_(design.rows, np.append(design.columns, design.outcome))
    se, n = table.se[cells], table.n[cells]
    eaf = table.eaf[design.rows, None]
    each = se * np.sqrt(2 * n * eaf * (1 - eaf))
    each[each == 0] = np.nan
    sds = np.full(each.shape[1], np.nan)
    known = ~np.isnan(each).all(0)
    sds[known] = np.nanmedian(each[:, known], axis=0)
    return sds[:-1], float(sds[-1])


def exposure_scales(sds: Floats) -> Floats:
    """What each exposure's effects are divided by for the fit."""
    return np.where((sds < UNIT_RANGE[0]) | (sds > UNIT_RANGE[1]), sds, 1.0)


def outcome_scale(sd: float, kind: OutcomeType) -> float:
    """Log odds give an apparent SD of 2 or more, so only a small one shows that a trait is quantitative."""
    too_large = sd > UNIT_RANGE[1] and kind == "quantitative"
    return sd if too_large or (sd < UNIT_RANGE[0] and kind != "binary") else 1.0


def _prune(design: Design) -> None:
    p = least_p(design.table, design.columns)
    weak = np.flatnonzero(p >= GENOME_WIDE).tolist()
    design.drop_exposures(
        {j: f"no instrument with p < {GENOME_WIDE:g}: the least is {p[j]:.2g}" for j in weak}
    )
    if not len(design.columns):
        return
    beta, names = design.of_exposures(design.table.beta), design.exposures
    r = correlations(beta)
    known = ~np.isnan(beta)
    reasons: dict[int, str] = {}
    settled = np.zeros(len(names), bool)
    # Of near-duplicates, the one with the most effects, and then the strongest instrument, stays.
    for kept in np.lexsort((np.delete(p, weak), -known.sum(0))).tolist():
        if settled[kept]:
            continue
        settled[kept] = True
        for twin in np.flatnonzero(~settled & (np.abs(r[kept]) > MAX_CORRELATION)).tolist():
            # A few shared variants correlate by chance.
            if 2 * (known[:, kept] & known[:, twin]).sum() > len(beta):
                settled[twin] = True
                reasons[twin] = f"correlates at {r[kept, twin]:.4f} with {names[kept]}, which stands for it"
    design.drop_exposures(reasons)


def _complete(design: Design) -> None:
    """Drops the variants that lack an exposure's effect.

    That costs power, while dropping an exposure can bias the others. So exposures go, the least
    complete first, only for as long as more than half of the variants would be lost.
    """
    missing = np.isnan(design.of_exposures(design.table.beta))
    gaps, per_variant = missing.sum(0), missing.sum(1)
    reasons: dict[int, str] = {}
    for worst in np.argsort(-gaps, kind="stable")[:-1].tolist():
        if 2 * np.count_nonzero(per_variant) <= len(missing):
            break
        reasons[worst] = f"no effect for {gaps[worst]} of {len(missing)} variants"
        per_variant -= missing[:, worst]
    design.drop_exposures(reasons)
    missing, names = np.delete(missing, list(reasons), axis=1), design.exposures
    lacked = (listing(names[j] for j in np.flatnonzero(row)) for row in missing[per_variant > 0])
    design.drop_variants(per_variant > 0, "no exposure effect", lacked)
