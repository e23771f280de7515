"""Genotypes of a cohort or an LD reference, and their cross-products."""

import copy
from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, Self, TypeAlias

import numpy as np
import polars as pl
from numpy.typing import NDArray

from omicmr import _core
from omicmr.base.errors import listing, require
from omicmr.base.threads import require_unforked
from omicmr.base.types import Bools, FilePath, Floats, Ints
from omicmr.io.checksums import digest
from omicmr.io.dataframes import to_pandas
from omicmr.io.genotype_files import GenotypeSource, Reader, open_genotypes
from omicmr.io.genotype_files.arrays import wrap_array

if TYPE_CHECKING:
    import pandas as pd

# Ids, indices, a Boolean mask or a slice.
Selection: TypeAlias = "Sequence[Any] | NDArray[Any] | pd.Series[Any] | slice | None"

# 16 GB of doubles, which is a matrix of 44,000 variants squared.
MAX_CELLS = 2_000_000_000


class Genotypes:
    """Allele counts or dosages. A file is opened at once, but its genotypes are read only where needed.

    In every product, counts are centred on their mean, and a missing call takes that mean.

    Args:
        source: A PLINK prefix or another genotype file, or an array of people by variants that counts each
            variant's `effect_allele`. A missing call is NaN, or negative in an array of integers.
        variants: For an array, a table of variant, chrom, pos, effect_allele and other_allele.
        people: For an array, the ids of its rows, or a table of FID and IID. They are 0, 1, ... by default.
    """

    def __init__(
        self,
        source: FilePath | NDArray[Any] | GenotypeSource,
        variants: "pd.DataFrame | None" = None,
        people: "Sequence[Any] | pd.DataFrame | None" = None,
    ) -> None:
        require_unforked()
        if isinstance(source, np.ndarray):
            source = wrap_array(source, variants, people)
        else:
            require(
                variants is None and people is None, "A file lists its own variants and people. Use subset()."
            )
        self.source = source if isinstance(source, GenotypeSource) else open_genotypes(source)
        # Where this subset's variants and people are in the source.
        self.rows: Ints = np.arange(self.source.variants.height)
        self.persons: Ints = np.arange(self.source.people.height)
        self.variant_table = self.source.variants

    @classmethod
    def of(cls, source: "FilePath | Genotypes", beside: "Genotypes | None" = None) -> "Genotypes":
        """A file with the same variants as `beside` shares its list, which for a genome is hundreds of MB."""
        if isinstance(source, Genotypes):
            return source
        opened = cls(source)
        if beside is not None and opened.variant_table.equals(beside.variant_table):
            return cls(replace(opened.source, variants=beside.variant_table))
        return opened

    def __repr__(self) -> str:
        return f"Genotypes({self.source.label}: {self.shape[0]:,} people, {self.shape[1]:,} variants)"

    @property
    def shape(self) -> tuple[int, int]:
        return len(self.persons), len(self.rows)

    @property
    def variants(self) -> "pd.DataFrame":
        return to_pandas(self.variant_table)

    @property
    def people(self) -> "pd.DataFrame":
        return self.source.people[self.persons].to_pandas()

    def subset(self, people: Selection = None, variants: Selection = None) -> Self:
        """Some people or variants, by id, index, mask or slice, in the order given. Nothing is copied."""
        subset = copy.copy(self)
        if people is not None:
            subset.persons = self.persons[_places(people, self.source.people["IID"][self.persons], "person")]
            require(len(subset.persons), "The subset holds no people.")
            require(
                len(set(subset.persons)) == len(subset.persons), "The subset lists a person more than once."
            )
            subset.__dict__.pop("members", None)
        if variants is not None:
            places = _places(variants, self.variant_table["variant"], "variant")
            subset.rows, subset.variant_table = self.rows[places], self.variant_table[places]
        return subset

    def read(self, variants: Selection = None, threads: int = 0) -> NDArray[np.float32]:
        """Counts of the effect allele, people by variants, with NaN for a missing call."""
        rows = self.subset(variants=variants).rows
        require_fits(len(self.members), len(rows))
        store, rows = self.source.reader.load(rows, threads)
        counts = store.read(rows, threads).T
        return counts if np.array_equal(self.persons, np.arange(len(counts))) else counts[self.persons]

    def standardise(self, variants: Selection = None, threads: int = 0) -> Floats:
        """People by variants, each with mean 0 and variance 1, or all 0 if it does not vary."""
        subset = self.subset(variants=variants)
        panel = subset.panel(threads=threads)
        values = np.subtract(subset.read(threads=threads), 2 * panel.frequencies, dtype=np.float64)
        if panel.missing.any():
            np.copyto(values, 0.0, where=np.isnan(values))
        values *= np.sqrt(panel.people / np.where(panel.squares > 0, panel.squares, np.inf))
        return values

    def frequencies(self, variants: Selection = None, threads: int = 0) -> Floats:
        """Of each variant's effect allele, among the people with a call."""
        return self.subset(variants=variants).panel(threads=threads).frequencies

    def gram(self, variants: Selection = None, threads: int = 0) -> Floats:
        """X'X of the centred counts."""
        panel, places = self._square_panel(variants, threads)
        return panel.gram(places, threads)

    def ld(self, variants: Selection = None, threads: int = 0) -> Floats:
        """Signed correlations. A variant that does not vary has 0 with every other."""
        panel, places = self._square_panel(variants, threads)
        return panel.ld(places, threads)

    @cached_property
    def members(self) -> Bools:
        """Which of the source's people are in this subset."""
        return np.isin(np.arange(self.source.people.height), self.persons)

    def panel(self, threads: int = 0) -> _core.Panel:
        """These variants and people, as the kernels take them."""
        return load_panel(self.source.reader, self.rows, self.members, threads)

    def checksums(self) -> dict[str, str]:
        whole = self.shape == (self.source.people.height, self.source.variants.height)
        subset = {} if whole else {"subset": digest(self.rows.tobytes() + self.members.tobytes())}
        return self.source.reader.checksums() | subset

    def _square_panel(self, variants: Selection, threads: int) -> tuple[_core.Panel, Ints]:
        subset = self.subset(variants=variants)
        require_fits(len(subset.rows), len(subset.rows))
        return subset.panel(threads), np.arange(len(subset.rows))


def load_panel(reader: Reader, rows: Ints, members: Bools, threads: int) -> _core.Panel:
    store, rows = reader.load(rows, threads)
    return _core.Panel(store, rows, _core.Cohort(members), threads)


def _places(selection: Selection, ids: pl.Series, what: str) -> Ints:
    everything = np.arange(len(ids))
    if isinstance(selection, slice):
        return everything[selection]
    wanted = np.atleast_1d(np.asarray(selection))
    if wanted.dtype.kind == "b":
        require(len(wanted) == len(ids), f"The mask has {len(wanted)} entries where {len(ids)} are needed.")
        return np.flatnonzero(wanted)
    if wanted.dtype.kind in "iu" or not len(wanted):
        outside = wanted[(wanted >= len(ids)) | (wanted < -len(ids))]
        require(not len(outside), f"There is no {what} at index {listing(outside)}: there are {len(ids)}.")
        return everything[wanted.astype(np.int64)]
    known = pl.DataFrame({"id": ids, "place": everything})
    found = pl.DataFrame({"id": wanted.astype(str)}).join(
        known, on="id", how="left", maintain_order="left_right"
    )
    absent = found.filter(pl.col("place").is_null())["id"]
    require(absent.is_empty(), f"The genotypes have no {what} named {listing(absent)}.")
    return found["place"].to_numpy()


def require_fits(rows: int, columns: int) -> None:
    require(
        rows * columns <= MAX_CELLS,
        f"A matrix of {rows:,} by {columns:,} is past the limit of {MAX_CELLS:,} cells. Choose fewer variants.",
    )
