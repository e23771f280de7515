"""The exposures' signals, which are found once for all the outcomes."""

from collections.abc import Callable
from dataclasses import replace
from pathlib import PurePath
from typing import NamedTuple

import numpy as np
import polars as pl

from omicmr.base.errors import require
from omicmr.base.types import Ints
from omicmr.methods.signals import Signals, no_signals
from omicmr.scan.driver import Scan
from omicmr.scan.outcome_scan import OutcomeScan
from omicmr.scan.stored_scan import StoredScan
from omicmr.store.signal_table import TRAITS, VARIANTS, SignalTable

SIGNALS = pl.Schema(
    {
        "exposure": pl.String,
        "stored": pl.Binary,
        "n_instruments": pl.Int64,
        "r2_exposure": pl.Float64,
        "n_variants": pl.Int64,
        "n_exposure": pl.Float64,
    }
)
# By sampling alone, signals can explain a little more than all of a trait.
_MAX_EXPLAINED = 1.5


class Atlas(NamedTuple):
    """
    Attributes:
        exposures: Those of the scan, with the figures of `SIGNALS`, `f` and `has_size`. A skipped one has none.
        leads: Each signal at its likeliest variant, in the columns of the table `instruments`.
        stored: The signals of some rows of `exposures`. They know a variant by its row in the outcomes' reference.
    """

    exposures: pl.DataFrame
    leads: pl.DataFrame
    stored: Callable[[Ints], list[bytes]]


def atlas_of(scan: OutcomeScan, min_z: float) -> Atlas:
    if isinstance(scan, StoredScan):
        return Atlas(scan.exposures.hstack(scan.figures), _as_instruments(scan.leads), scan.stored)
    assert isinstance(scan, Scan)
    exposures, signals = find_signals_of(scan, min_z)
    effects = {
        "exposure": exposures["exposure"].gather(signals.trait),
        "beta": signals.beta,
        "se": signals.se,
    }
    leads = scan.reference.variants_of(signals.lead).hstack(pl.DataFrame(effects))
    stored = exposures["stored"]
    if scan.to_outcomes:
        stored = pl.Series(
            signals.renumbered(*scan.rows_for_outcomes(signals.variant)).stored(), dtype=pl.Binary
        )
    exposures = exposures.drop("stored").with_columns(
        f=pl.Series(signals.mean_chi2, nan_to_null=True), has_size=True
    )
    return Atlas(exposures, _as_instruments(leads), lambda rows: stored.gather(rows).to_list())


def find_signals_of(scan: Scan, min_z: float) -> tuple[pl.DataFrame, Signals]:
    """The scan's exposures with the columns of `SIGNALS`, and their signals in that order."""
    found = scan.find_signals(min_z).table("signals", SIGNALS)
    _require_possible_sizes(found)
    exposures = scan.exposures.join(found, on="exposure", how="left", maintain_order="left")
    exposures = exposures.with_columns(pl.col("stored").fill_null(no_signals()))
    return exposures, Signals.from_stored(exposures["stored"].to_list())


def signal_table(scan: Scan, min_z: float) -> SignalTable:
    """What a store keeps of a scan's exposures."""
    exposures, signals = find_signals_of(scan, min_z)
    rows, numbers = np.unique(signals.variant, return_inverse=True)
    each = [
        (trait.study or PurePath(scan.files[trait.name].label).name.partition(".")[0], trait.stated_gene)
        for trait in scan.traits
    ]
    named = pl.DataFrame(each, dict.fromkeys(("study", "stated_gene"), pl.String), orient="row")
    traits = exposures.hstack(named).with_columns(kind=None).select(TRAITS.names()).cast(TRAITS)
    return SignalTable(
        traits, replace(signals, variant=numbers), scan.reference.variants_of(rows)[VARIANTS.names()]
    )


def _as_instruments(leads: pl.DataFrame) -> pl.DataFrame:
    unstated = (pl.lit(None, pl.Float64).alias(name) for name in ("p", "neg_log10_p"))
    return leads.select(
        "exposure", "variant", "effect_allele", "beta", "se", *unstated, "other_allele", "chrom", "pos"
    )


def _require_possible_sizes(found: pl.DataFrame) -> None:
    """A z-score against a trait's whole variance is below the root of its sample size, however strong."""
    for name, explained, size in found.top_k(1, by="r2_exposure")[
        "exposure", "r2_exposure", "n_exposure"
    ].rows():
        require(
            size is None or explained <= _MAX_EXPLAINED,
            f"The signals of {name} would explain more than all of it in {size or 0:,.0f} people. Check its sample "
            "size, and that the LD is of its ancestry.",
        )
