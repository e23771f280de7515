"""The core's loops over a scan's traits, from their tiles and the maps of their sites to a region's variants."""

from collections.abc import Sequence
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from omicmr import _core
from omicmr.base.types import Bools, Floats, Ints
from omicmr.data.marginals import Marginals
from omicmr.ld import Ld
from omicmr.methods.ld_check import Verdict

# The variant of a site whose rows are aligned one by one. That of a lost site is -1.
BY_ROW = _core.BY_ROW
# An outcome's number, the first variant of a peak and one past its last, and the core's verdict on that.
Fault: TypeAlias = tuple[int, int, int, Verdict]


class Matched(NamedTuple):
    """Rows of files that are aligned alike. The arrays have an entry for each site.

    Attributes:
        pieces: Of a store's tiles.
        variant: Its place in the region, or -1 if it is lost, or `BY_ROW`.
        matched_eaf: For a row that states no frequency.
        is_flipped: Whether the values already follow the variants' alleles.
    """

    pieces: Sequence[object]
    places: Ints
    variant: Ints
    sign: Floats
    matched_eaf: Floats
    is_standardised: Bools
    is_flipped: bool = False

    def strays(self, bounds: Ints, n_variants: int, list_once: bool) -> tuple[Bools, list[Ints]]:
        """The variants at which a trait has several rows, and the trait and the site of each lost row."""
        return _core.stray_rows(self, bounds, n_variants, list_once)


def frequency_ranges(pieces: Sequence[object], n_sites: int) -> list[Floats]:
    """Each site's lowest, which is NaN if any row has none, and its highest."""
    return _core.frequency_ranges(pieces, n_sites)


class AlignedRows(NamedTuple):
    """Some traits' rows. Each loop also checks them against the LD.

    Attributes:
        bounds: Each trait's first and last place, and `spans` its first variant and one past its last.
        checked_against: None if the traits' signs cannot be checked.
    """

    groups: list[Matched]
    bounds: Ints
    spans: Ints
    positions: Ints
    frequencies: Floats
    checked_against: Ld | None

    def gather(self, threads: int) -> tuple[dict[str, Any], list[tuple[Ints, float, list[Floats]]]]:
        """What was seen of each exposure, and the usable ones' variants, variance and columns of values."""
        return _core.gather_exposures(self, threads)

    def fine_map(self, ld: Ld | None, names: Ints, min_z: float, threads: int) -> list[dict[str, Any]]:
        """What was seen of each exposure, and the usable ones' signals, which know the variants by `names`."""
        return _core.fine_map_exposures(self, ld, names.astype(np.uint32), min_z, threads)


def stacked(rows: AlignedRows, numbers: Ints, binary: Bools, threads: int) -> tuple[Marginals, list[Fault]]:
    """Some of the traits at all the variants, without the effects that contradict the LD."""
    (beta, se, eaf, n), faults = _core.stack_outcomes(rows, numbers, threads)
    eaf, n = (one if one.shape == beta.shape else np.broadcast_to(one, beta.shape) for one in (eaf, n))
    return Marginals.unchecked(beta, se, eaf, n, np.full(len(beta), np.nan), binary), faults
