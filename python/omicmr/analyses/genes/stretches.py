"""Holds the exposures' signals against the outcomes, a stretch of a chromosome at a time.

A stretch is read with all that its genes and its own signals can be in LD with, so its cuts change no number.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import polars as pl

from omicmr.analyses.genes.atlas import Atlas
from omicmr.analyses.scans.link import cohort_statistics
from omicmr.analyses.scans.pairs import CohortOutcomes
from omicmr.data.intervals import Interval, joined
from omicmr.ld.published import PublishedLd
from omicmr.methods.joint.settings import JointSettings
from omicmr.methods.joint.stages import Coding, Reduced, StretchExposures
from omicmr.methods.signals import LD_REACH
from omicmr.scan.aligning import Aligner
from omicmr.scan.checks import SEEN_SCHEMA
from omicmr.scan.execution import Tables, join_tables
from omicmr.scan.outcome_scan import OutcomeScan
from omicmr.scan.outcomes import UNIT_CELLS, UNIT_OUTCOMES, AlignedOutcomes, OutcomeRows
from omicmr.scan.units import MAX_CALLS
from omicmr.studies.windows import position_order

# A stretch owns about so many variants, which is some four times as many as its flanks have.
OWNED_VARIANTS = 100_000
_FILTERED = pl.Schema({"outcome": pl.String})
REDUCED = pl.Schema(
    {
        "outcome": pl.String,
        "stretch": pl.Int64,
        "stored": pl.Binary,
        "background": pl.Float64,
        "variants": pl.Int64,
        "n_outcome": pl.Float64,
    }
)


class Stretch(NamedTuple):
    """`exposures` has each one's number, its gene's and its stored signals. Its own signals are those in `owned`."""

    number: int
    chromosome: int
    owned: Interval
    exposures: Sequence[tuple[int, int, bytes]]
    binding: Mapping[int, Coding]


@dataclass(frozen=True)
class StretchAnalysis:
    settings: JointSettings
    aligner: Aligner
    cohort: CohortOutcomes | None

    def __call__(self, unit: tuple[Stretch, OutcomeRows], threads: int) -> Tables:
        stretch, region = unit[0], unit[1].region
        assert region.ld is not None
        numbers, owned = (
            region.variants["row"].to_numpy(),
            (stretch.chromosome, *region.span_of(stretch.owned)),
        )
        prepared = StretchExposures(stretch.exposures, stretch.binding, numbers, region.ld, threads)
        if self.cohort:
            common = np.flatnonzero(region.is_common(self.aligner.unused.maf))
            cohort = cohort_statistics(region.ld, self.cohort, common, threads)
            return _tables(stretch, cohort.names, prepared.reduce(cohort.effects, owned, self.settings), [])
        outcomes = AlignedOutcomes(unit[1], self.aligner, threads)
        # A file of significant rows hides the QTLs that have no effect.
        names, is_filtered = pl.Series(outcomes.names, dtype=pl.String), outcomes.significant_only
        reduced, faults = prepared.reduce_rows(
            outcomes.rows, np.flatnonzero(~is_filtered).tolist(), owned, self.settings
        )
        tables = _tables(
            stretch, names.filter(~is_filtered).to_list(), reduced, names.filter(is_filtered).to_list()
        )
        return join_tables([tables, {"dropped": outcomes.dropped}, outcomes.tables(faults)])


def _tables(stretch: Stretch, names: list[str], reduced: list[Reduced], filtered: list[str]) -> Tables:
    rows = [(name, stretch.number, *one) for name, one in zip(names, reduced, strict=True)]
    has_outcome = bool(filtered) or any(one.variants for one in reduced)
    return {
        "reduced": pl.DataFrame(rows, REDUCED, orient="row").fill_nan(None),
        "filtered": pl.DataFrame([filtered], _FILTERED),
        "seen": pl.DataFrame([(None, None, None, has_outcome)], SEEN_SCHEMA, orient="row"),
    }


def reduce_outcomes(
    scan: OutcomeScan,
    atlas: Atlas,
    binding: Mapping[int, Coding],
    settings: JointSettings,
    cohort: CohortOutcomes | None,
) -> tuple[pl.LazyFrame, list[str]]:
    """Rows of `REDUCED`, and the outcomes that have only significant rows.

    The atlas's exposures have `gene_number`.
    """
    reference = scan.outcome_reference
    most = min(OWNED_VARIANTS, MAX_CALLS / reference.people / 2)
    # With its flanks, a stretch still has room for a whole unit of outcomes.
    most = min(most, 0.75 * UNIT_CELLS / min(max(len(scan.outcomes), 1), UNIT_OUTCOMES))
    if isinstance(reference.panel, PublishedLd):
        most = min(most, reference.panel.variants_at_once)
    runs = sorted(joined(scan.cover), key=position_order)
    pieces = [(run, piece) for run in runs for piece in reference.cut(run, most)]

    chrom = pl.col("chrom").fill_null("") if reference.has_positions else pl.lit("")
    usable = atlas.exposures.with_row_index("number").filter(pl.col("n_instruments") > 0)
    genes = (
        usable.group_by("gene_number", chrom=chrom).agg(pl.min("start"), pl.max("end")).sort("gene_number")
    )
    starts = np.array([reference.bounds(piece)[0] for _, piece in pieces], np.int64)
    middles = reference.places_of(genes["chrom"], ((genes["start"] + genes["end"]) // 2).fill_null(1))
    genes = genes.with_columns(piece=np.maximum(starts.searchsorted(middles, "right") - 1, 0)).filter(
        middles >= 0
    )
    reach = {
        at: ends for at, *ends in genes.group_by("piece").agg(pl.min("start"), pl.max("end")).iter_rows()
    }
    members = usable.join(genes.select("gene_number", "piece"), on="gene_number", maintain_order="left")
    by_piece = members.select("piece", "number", "gene_number").partition_by("piece", as_dict=True)

    def read(at: int) -> Interval:
        (run, piece), (start, end) = pieces[at], reach.get(at, (None, None))
        hull = Interval(run.chrom, min(piece.start, start or piece.start), max(piece.end, end or 0))
        return hull.widened(LD_REACH).within(run) or run

    def stretch(at: int) -> Stretch:
        own, piece = list[tuple[int, int, bytes]](), pieces[at][1]
        if (rows := by_piece.get((at,))) is not None:
            numbers = rows["number"].to_numpy().astype(np.int64)
            own += zip(numbers.tolist(), rows["gene_number"].to_list(), atlas.stored(numbers), strict=True)
        coding = {gene: binding[gene] for _, gene, _ in own if gene in binding}
        return Stretch(at, reference.chromosomes.index(piece.chrom), piece, own, coding)

    analysis = StretchAnalysis(settings, scan.outcome_aligner, cohort)
    found = scan.run_on_outcomes("outcomes", list(map(read, range(len(pieces)))), stretch, analysis)
    filtered = found.table("filtered", _FILTERED)["outcome"]
    return found.lazy("reduced", REDUCED), filtered.unique().to_list()
