"""Leaves the candidate instruments that are independent of each other."""

from dataclasses import replace

import numpy as np
import polars as pl

from omicmr import _core
from omicmr.base.errors import require
from omicmr.base.types import Ints
from omicmr.data.variant_index import position_keys
from omicmr.harmonisation.alignment import align
from omicmr.harmonisation.file_checks import check_file
from omicmr.harmonisation.matching import VARIANT_COLUMNS, Target
from omicmr.harmonisation.merging import Merged, in_position_order
from omicmr.io.sumstats import ReadOptions
from omicmr.ld.genotypes import Genotypes
from omicmr.methods.joint_selection import clump_owners


def clump_by_ld(merged: Merged, reference: Genotypes, r2: float, window: int, threads: int) -> Merged:
    """Clumps with the reference's LD, and takes from it the positions and frequencies that the inputs lack."""
    merged, panel_rows = _found_in(reference, merged)
    in_panel = reference.variant_table[panel_rows].select(
        panel_chrom="chrom", panel_pos="pos", panel_row=panel_rows
    )
    candidates = merged.variants.hstack(in_panel).sort("panel_pos", "panel_row")
    for part in candidates.partition_by("panel_chrom"):
        panel = reference.subset(variants=part["panel_row"].to_numpy()).panel(threads)
        varies = panel.squares > 0
        merged = merged.without(part["site"].filter(~varies), "does not vary in the reference")
        eaf = 0.5 + pl.col("sign") * pl.Series(panel.frequencies - 0.5)
        known = part.select("site", chrom="panel_chrom", pos="panel_pos", eaf=eaf)
        filled = merged.variants.join(known, on="site", how="left", suffix="_known").select(
            pl.coalesce(name, f"{name}_known") if name in ("chrom", "pos", "eaf") else name
            for name in merged.variants.columns
        )
        part = part.filter(varies)
        positions, strength = part["panel_pos"].fill_null(0).to_numpy(), part["strength"].to_numpy()
        lead = clump_owners(
            panel, np.flatnonzero(varies), positions, strength, r2, min(window, 2**32), threads
        )
        merged = _without_followers(replace(merged, variants=filled), part, lead, "in LD with ")
    return replace(merged, variants=in_position_order(merged.variants.drop("sign")))


def _found_in(reference: Genotypes, merged: Merged) -> tuple[Merged, Ints]:
    """The candidates that the reference holds, with their `sign`, and its row for each.

    LD needs no sign or strand, so a palindrome is found either way.
    """
    variants = merged.variants.select("site", *VARIANT_COLUMNS)
    target = Target(reference.variant_table)
    verdict = check_file(
        merged.sample, target, "the exposures", options=ReadOptions(side="exposure"), need_alleles=False
    )
    alignment = align(variants, target, verdict)
    merged = merged.without(alignment.lost["site"], alignment.lost["reason"])
    kept = alignment.kept
    # Of two candidates that are one record of the reference, only one comes back.
    merged = merged.without(
        merged.variants.join(kept, on="site", how="anti")["site"], "repeats another variant"
    )
    # A palindrome's frequency is of no use if its strand is unknown.
    sign = pl.when(verdict.one_strand | ~pl.Series(target.palindromic[kept["target_row"]])).then("sign")
    variants = merged.variants.hstack(kept.select(sign))
    return replace(merged, variants=variants), kept["target_row"].to_numpy()


def _without_followers(merged: Merged, variants: pl.DataFrame, lead: Ints, relation: str) -> Merged:
    follows = lead != np.arange(len(lead))
    return merged.without(
        variants["site"].filter(follows), relation + variants["variant"].gather(lead[follows])
    )


def prune_by_distance(merged: Merged, window: int, preselected: bool) -> Merged:
    """Without LD, a variant removes every weaker one within the window.

    `preselected` says that the exposures' files are lists of hits, which may stand as they are if unplaced.
    """
    placed = position_keys(merged.variants) > 0
    if not placed.any():
        require(
            preselected or len(placed) == 1,
            "The inputs have no positions, so variants in LD cannot be told apart. Give --reference or --instruments.",
        )
        note = "With no positions and no --reference, the exposures' variants were taken to be independent."
        return replace(merged, notes=[*merged.notes, note])
    merged = merged.without(merged.variants["site"].filter(~placed), "no position to prune by")
    variants = merged.variants
    chrom, pos = variants["chrom"].rle_id().to_numpy(), variants["pos"].to_numpy()
    window = min(window, 2**32)
    place = (chrom.astype(np.int64) << 34) + pos
    lead = np.full(len(pos), -1)
    for variant in _core.rank(variants["strength"].to_numpy()):
        if lead[variant] < 0:
            start, stop = np.searchsorted(place, [place[variant] - window, place[variant] + window + 1])
            near = lead[start:stop]
            near[near < 0] = variant
    merged = _without_followers(merged, variants, lead, f"within {window:,} bp of ")
    note = f"With no --reference, only the strongest variant within {window:,} bp was kept."
    return replace(merged, notes=[*merged.notes, note])
