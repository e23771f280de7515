"""What every genotype format provides."""

from dataclasses import dataclass
from typing import Protocol

import polars as pl

from omicmr import _core
from omicmr.base.types import Ints


class Reader(Protocol):
    """Small enough to send to a cluster's workers by pickle, and safe to call from several threads."""

    def load(self, rows: Ints, threads: int) -> tuple[_core.Store, Ints]:
        """A store that holds these variants, and where each of them is in it."""

    def checksums(self) -> dict[str, str]: ...


@dataclass(frozen=True)
class GenotypeSource:
    """Opened genotypes.

    Attributes:
        variants: variant, chrom, pos, effect_allele (the one counted) and other_allele, in the files' order.
        people: FID and IID, in the files' order.
    """

    label: str
    variants: pl.DataFrame
    people: pl.DataFrame
    reader: Reader
