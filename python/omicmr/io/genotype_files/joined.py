"""Several genotype files, such as one for each chromosome, as one."""

from itertools import pairwise

import numpy as np
import polars as pl

from omicmr import _core
from omicmr.base.errors import require
from omicmr.base.types import Ints
from omicmr.io.genotype_files.decoding import Counts, DecodingReader
from omicmr.io.genotype_files.source import GenotypeSource, Reader


class JoinedReader(DecodingReader):
    """`places` says, for each part, where its people are among all. It is None if they are the same."""

    def __init__(
        self, label: str, people: int, parts: list[Reader], starts: Ints, places: list[Ints | None]
    ) -> None:
        super().__init__(label, people)
        self.parts, self.starts, self.places = parts, starts, places

    def load(self, rows: Ints, threads: int) -> tuple[_core.Store, Ints]:
        parts = np.unique(self._part_of(rows))
        if len(parts) == 1 and self.places[parts[0]] is None:
            return self.parts[int(parts[0])].load(rows - self.starts[parts[0]], threads)
        return super().load(rows, threads)

    def decode(self, rows: Ints) -> Counts:
        counts = np.full((len(rows), self.people), np.nan, np.float32)
        part_of = self._part_of(rows)
        for part in np.unique(part_of).tolist():
            first, last = np.searchsorted(part_of, [part, part + 1])
            store, stored = self.parts[part].load(rows[first:last] - self.starts[part], 1)
            places = self.places[part]
            counts[first:last, slice(None) if places is None else places] = store.read(stored, 1)
        return counts

    def checksums(self) -> dict[str, str]:
        return {name: value for part in self.parts for name, value in part.checksums().items()}

    def _part_of(self, rows: Ints) -> Ints:
        return np.searchsorted(self.starts, rows, "right") - 1


def join_sources(label: str, sources: list[GenotypeSource]) -> GenotypeSource:
    """People are matched by id. One who is not in some file, as happens with X, has missing calls there."""
    people = sources[0].people
    for source in sources[1:]:
        if not source.people.equals(people):
            people = pl.concat([people, source.people]).unique(maintain_order=True)
    _require_different_variants(sources)
    places = [
        None if source.people.equals(people) else _places(source, people, sources) for source in sources
    ]
    starts = np.cumsum([0, *(source.variants.height for source in sources[:-1])])
    reader = JoinedReader(label, people.height, [source.reader for source in sources], starts, places)
    return GenotypeSource(
        label, pl.concat([source.variants for source in sources], rechunk=True), people, reader
    )


def _places(source: GenotypeSource, people: pl.DataFrame, sources: list[GenotypeSource]) -> Ints:
    require(
        source.people.is_unique().all(), f"{source.label} repeats a person, so its people cannot be matched."
    )
    largest = max(sources, key=lambda other: other.people.height)
    shared = source.people.join(largest.people, on=["FID", "IID"], how="semi").height
    require(
        2 * shared > source.people.height,
        f"{source.label} and {largest.label} share {shared:,} people, so they are not parts of one cohort. "
        "Name one of them, or give a pattern with {chrom}.",
    )
    found = source.people.join(people.with_row_index("place"), on=["FID", "IID"], maintain_order="left")
    return found["place"].to_numpy().astype(np.int64)


def _require_different_variants(sources: list[GenotypeSource]) -> None:
    """Files whose variants interleave are versions of the same data, or other cohorts."""
    spans = sorted(
        (chrom, start, end, source.label)
        for source in sources
        for chrom, start, end in source.variants.drop_nulls(["chrom", "pos"])
        .group_by("chrom")
        .agg(start=pl.col("pos").min(), end=pl.col("pos").max())
        .rows()
    )
    for (chrom, _, end, label), (next_chrom, start, _, next_label) in pairwise(spans):
        # The pseudo-autosomal regions lie at both ends of X, and often in a file of their own.
        require(
            chrom != next_chrom or start >= end or chrom == "X",
            f"{label} and {next_label} cover the same part of chromosome {chrom}. "
            "Name one of them, or give a pattern with {chrom}.",
        )
