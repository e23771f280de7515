"""Matches a work unit's sites to its region, so that the core can gather the rows.

A site is matched once, for all the traits that have it. Only where a row's own values can decide its fate, as
between repeated rows, do the rows go through `align` one by one.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
import polars as pl

from omicmr.base.types import Bools, Floats, Ints
from omicmr.harmonisation import Target, align
from omicmr.harmonisation.alignment import REPEATS, match_sites, reasons_of
from omicmr.io.sumstats import DROPPED_SCHEMA
from omicmr.methods.aligned_rows import BY_ROW, AlignedRows, Matched, frequency_ranges
from omicmr.scan.locus import EVERY_TRAIT
from omicmr.store.store import Piece
from omicmr.store.tiles import Cells
from omicmr.studies.reference import RegionVariants
from omicmr.studies.study import PlacedRows

# A site's fate changes with its frequency only across bands at least this wide.
_NARROWEST_BAND = 0.15
# `series` is the trait's number in the unit, or -1 for all that have the variant.
LOST_SCHEMA = pl.Schema({"series": pl.Int64(), "variant": pl.String(), "reason": pl.String()})


class Unused(NamedTuple):
    """No trait uses a variant that is as rare as `maf` in its reference, or has one of the ids `excluded`."""

    maf: float = 0.0
    excluded: tuple[str, ...] = ()

    @property
    def rarity(self) -> str:
        cause = f"minor allele frequency of {self.maf:g} or less" if self.maf else "does not vary"
        return f"{cause} in the reference"


def already_aligned(cells: Cells, sign: Floats) -> Matched:
    """Here `cells.site` is the variant's place in the region."""
    piece = Piece.of(replace(cells, site=np.arange(len(cells))), len(cells))
    return Matched([piece], cells.site, cells.site, sign, cells.eaf, np.zeros(len(cells), bool), True)


@dataclass(frozen=True)
class Aligner:
    """
    Attributes:
        ld_label: What messages call the LD, or None if the traits' signs cannot be checked against it.
        list_once: Whether a lost variant is listed once, and not for each trait.
    """

    unused: Unused
    ld_label: str | None
    list_once: bool

    def __call__(
        self,
        rows: Sequence[PlacedRows],
        names: Sequence[str],
        region: RegionVariants,
        bounds: Ints | None = None,
    ) -> tuple[AlignedRows, pl.DataFrame]:
        """With the rows of `dropped`. A trait without `bounds` has the whole region."""
        spans = (
            np.tile([0, len(region.positions)], (len(names), 1)) if bounds is None else region.spans(bounds)
        )
        bounds = np.tile(region.hull, (len(names), 1)) if bounds is None else bounds
        target, is_rare = region.target(), ~region.is_common(self.unused.maf)
        groups, lost = [], [pl.DataFrame(schema=LOST_SCHEMA)]
        for placed in rows:
            is_inside = (placed.places >= region.hull[0]) & (placed.places <= region.hull[1])
            matched, reasons, fates = self._by_site(placed, target, is_inside, is_rare)
            is_repeated, (series, sites) = matched.strays(bounds, len(is_rare), self.list_once)
            matched.variant[np.append(is_repeated, [False, False])[matched.variant]] = BY_ROW
            groups.append(matched)
            listed = placed.rows.sites["variant"].gather(sites), reasons.gather(fates[sites])
            lost.append(pl.DataFrame([pl.Series(np.where(self.list_once, -1, series)), *listed], LOST_SCHEMA))
            if (by_row := matched.variant == BY_ROW).any():
                cells = Cells.joined([piece.cells(by_row[piece.codes]) for piece in placed.rows.pieces])
                places, (first, last) = placed.places[cells.site], bounds[cells.series].T
                cells = cells.take((places >= first) & (places <= last))
                kept, others = self._by_row(placed, cells, target, is_rare)
                groups.append(kept)
                lost.append(others)
        dropped = pl.concat(lost)
        traits = pl.Series([EVERY_TRAIT, *names]).gather(dropped["series"] + 1)
        ld = region.ld if self.ld_label else None
        aligned = AlignedRows(groups, bounds, spans, region.positions, target.eaf, ld)
        return aligned, dropped.with_columns(trait=traits).select(DROPPED_SCHEMA.names())

    def _by_site(
        self, placed: PlacedRows, target: Target, is_inside: Bools, is_rare: Bools
    ) -> tuple[Matched, pl.Series, Ints]:
        """With the reasons for which a site can be lost, and each one's number among them."""
        (rows, places, rules), sites = placed, placed.rows.sites

        def match(which: Ints, eaf: Floats) -> tuple[Ints, Floats, Ints]:
            """Every site's variant, sign and fate, of which only these are worked out."""
            own = sites[which].with_columns(eaf=pl.Series(eaf[which], nan_to_null=True))
            pairs, own_fates = match_sites(own, target, rules)
            variant, sign, fates = np.full(len(eaf), -1), np.ones(len(eaf)), np.zeros(len(eaf), np.int64)
            variant[which[pairs.row]], sign[which[pairs.row]] = pairs.target_row, pairs.sign
            fates[which] = own_fates
            return variant, sign, fates

        lowest, highest = frequency_ranges(rows.pieces, sites.height)
        variant, sign, fates = match(np.flatnonzero(is_inside), highest)
        is_standardised = (sites["unit"] != "allele").to_numpy()
        by_row = is_standardised | (rules.minor_frequencies == "rows")
        by_row |= (highest - lowest >= _NARROWEST_BAND) | (np.isnan(lowest) != np.isnan(highest))
        # An indel is also judged by the ratio of two minor frequencies.
        by_row |= (variant < 0) & ((highest > 20 * lowest) | (1 - lowest > 20 * (1 - highest)))
        if len(varying := np.flatnonzero((lowest < highest) & is_inside)):
            for own, other in zip((variant, sign, fates), match(varying, lowest), strict=True):
                by_row[varying] |= own[varying] != other[varying]
        if by_row.any():
            by_row = np.isin(places, places[by_row]) & is_inside
        matched_eaf = np.append(target.eaf, np.nan)[variant]
        reasons = reasons_of(rules).append(pl.Series(["named in exclude", self.unused.rarity]))
        is_lost = np.append(is_rare, False)[variant]
        variant[is_lost], fates[is_lost] = -1, len(reasons) - 1
        if excluded := list(self.unused.excluded):
            here, there = (
                one["variant"].is_in(excluded).fill_null(False).to_numpy() for one in (sites, target.variants)
            )
            is_named = here | np.append(there, False)[variant]
            variant[is_named], fates[is_named], by_row[is_named] = -1, len(reasons) - 2, False
        variant[by_row] = BY_ROW
        return Matched(rows.pieces, places, variant, sign, matched_eaf, is_standardised), reasons, fates

    def _by_row(
        self, placed: PlacedRows, cells: Cells, target: Target, is_rare: Bools
    ) -> tuple[Matched, pl.DataFrame]:
        """With the rows that are lost."""
        alignment = align(cells.long_table(placed.rows.sites), target, placed.rules)
        is_lost = is_rare[alignment.kept["target_row"].to_numpy()]
        kept, rare = alignment.kept.filter(~is_lost), alignment.kept.filter(is_lost)
        lost = pl.concat(
            [alignment.lost, rare.with_columns(reason=pl.lit(self.unused.rarity))], how="diagonal"
        )
        # A repeated row is one trait's fault, and not the variant's.
        is_own = pl.col("fate").is_in(REPEATS) | (not self.list_once)
        lost = lost.with_columns(series=pl.when(is_own).then("trait").otherwise(-1))
        names = "trait", "target_row", "beta", "se", "eaf", "n", "neg_log10_p"
        cells = Cells(*(kept[name].to_numpy() for name in names))
        return already_aligned(cells, kept["sign"].to_numpy().astype(float)), lost[LOST_SCHEMA.names()]
