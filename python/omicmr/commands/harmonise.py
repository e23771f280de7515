"""`omicmr harmonise`."""

import math

import polars as pl

from omicmr.base.defaults import CLUMP_R2, CLUMP_WINDOW, GENOME_WIDE
from omicmr.base.errors import InputError, require
from omicmr.base.types import Bools, FilePath, Names, Table, Tables
from omicmr.commands.command import command
from omicmr.data.variant_index import KeySet, id_keys
from omicmr.harmonisation.gathering import at_sites_of, gather, gather_exposures
from omicmr.harmonisation.merging import Merged, Side, merge, wide_table
from omicmr.harmonisation.pruning import clump_by_ld, prune_by_distance
from omicmr.io.dataframes import to_pandas
from omicmr.io.instrument_list import read_instruments
from omicmr.io.sumstats import DROPPED_SCHEMA, ReadOptions, dropped_rows, reaches, stream_sumstats
from omicmr.ld.genotypes import Genotypes
from omicmr.result import Result


@command
def harmonise(
    *,
    exposure_stats: Tables,
    outcome_stats: Tables,
    reference: FilePath | Genotypes | None = None,
    instruments: Table | None = None,
    exposures: Names | None = None,
    outcome: Names | None = None,
    p_threshold: float = GENOME_WIDE,
    clump_r2: float = CLUMP_R2,
    clump_window: int = CLUMP_WINDOW,
    exposure_columns: Names | None = None,
    exposure_frequencies: Table | None = None,
    exposure_sample_size: int | None = None,
    outcome_columns: Names | None = None,
    outcome_frequencies: Table | None = None,
    outcome_sample_size: int | None = None,
    threads: int = 0,
    out: FilePath | None = None,
) -> Result:
    """Align exposures and an outcome into the wide table that `bma` and `mr` read.

    The candidates are the variants that are significant for some exposure and that every input holds.
    They are clumped across all exposures, strongest first, and keep their marginal effects.
    Every candidate that is lost is in `dropped`, with the reason.

    Args:
        reference: Genotypes that supply LD for clumping. Without them, one variant is kept in each window.
        instruments: The variants to use, in place of clumping: ids, or a table with a variant column.
        p_threshold: A candidate's p-value is below this for some exposure.
        clump_r2: A kept variant removes the weaker ones whose r² with it is above this.
        clump_window: How many base pairs from a kept variant it removes others.
    """
    require(0 < p_threshold <= 1, f"--p-threshold must be above 0 and at most 1, not {p_threshold}.")
    require(0 <= clump_r2 <= 1, f"--clump-r2 must be between 0 and 1, not {clump_r2}.")
    require(reference is not None or clump_r2 == CLUMP_R2, "--clump-r2 needs --reference, which supplies LD.")
    require(
        instruments is None
        or (reference is None and (p_threshold, clump_window) == (GENOME_WIDE, CLUMP_WINDOW)),
        "--instruments replaces clumping, so leave out --reference, --p-threshold and --clump-window.",
    )
    exposure_options = ReadOptions(
        exposure_columns, exposure_frequencies, exposure_sample_size, exposures, "exposure"
    )
    outcome_options = ReadOptions(
        outcome_columns, outcome_frequencies, outcome_sample_size, outcome, "outcome"
    )
    panel = None if reference is None else Genotypes.of(reference)
    listed = None if instruments is None else read_instruments(instruments)
    listed_keys = None if listed is None else KeySet(id_keys(listed))

    def is_candidate(rows: pl.DataFrame) -> Bools:
        if listed_keys is None:
            return reaches(rows, -math.log10(p_threshold))
        return listed_keys.holds(id_keys(rows["variant"]))

    exposure_side = Side(gather_exposures(exposure_stats, exposure_options, is_candidate), exposure_options)
    seeds = pl.concat(file.rows for file in exposure_side.files)
    require(
        is_candidate(seeds).any(),
        f"No variant reaches p < {p_threshold:g} for any exposure. Raise --p-threshold, or give --instruments."
        if listed is None
        else f"No exposure has a usable row for any id of --instruments. Their ids are like {seeds[0, 'variant']}.",
    )
    outcome_files = gather(stream_sumstats(outcome_stats, outcome_options), at_sites_of(seeds))
    merged = merge(exposure_side, Side(outcome_files, outcome_options), is_candidate)
    _require_variants(merged)
    n_rows = sum(file.n_rows for file in exposure_side.files)
    n_chosen = int(is_candidate(seeds).sum())
    rule = f"reach p < {p_threshold:g}" if listed is None else "are of the listed instruments"
    notes = [f"{n_chosen:,} of the exposures' {n_rows:,} rows {rule}. The others are not listed in dropped."]
    dropped = []
    if listed is not None:
        known = KeySet(id_keys(pl.concat([seeds["variant"], merged.dropped["variant"]])))
        dropped.append(
            dropped_rows(listed.filter(~known.holds(id_keys(listed))).to_frame(), "absent from the exposures")
        )
    elif panel is not None:
        merged = clump_by_ld(merged, panel, clump_r2, clump_window, threads)
    else:
        merged = prune_by_distance(merged, clump_window, preselected=2 * n_chosen > n_rows)
    _require_variants(merged)
    table, unit_notes = wide_table(merged, exposure_options)
    lost = pl.concat([merged.dropped, *dropped]).sort(DROPPED_SCHEMA.names())
    return Result(
        {"harmonised": to_pandas(table), "dropped": to_pandas(lost)}, [*merged.notes, *notes, *unit_notes]
    )


def _require_variants(merged: Merged) -> None:
    if merged.variants.is_empty():
        counts = merged.dropped["reason"].value_counts().sort("count", "reason", descending=True).head(5)
        raise InputError(
            "No candidate variant is left that every input holds: "
            f"{'; '.join(f'{reason} ({count:,})' for reason, count in counts.rows())}. "
            "Leave out the traits that lack them, with --exposures or --outcome."
        )
