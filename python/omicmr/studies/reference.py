"""The variants that a scan's traits are aligned to, found by region, with their LD if there is any."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
import polars as pl

from omicmr.base.defaults import COMMON_MAF
from omicmr.base.errors import require
from omicmr.base.types import Bools, Floats, Ints
from omicmr.data.intervals import Interval, chromosome_order
from omicmr.data.variant_index import KeyIndex, distinct_keys, id_keys
from omicmr.data.variants import LAST_POSITION, positions_in_ids
from omicmr.harmonisation import AlignmentRules, Target, align
from omicmr.harmonisation.ld import align_ld
from omicmr.harmonisation.matching import find_pairs
from omicmr.io.ld_matrix import LdMatrix
from omicmr.ld import Ld
from omicmr.ld.genotypes import Genotypes
from omicmr.ld.linkage import ASSUMED_PEOPLE
from omicmr.ld.published import PublishedLd
from omicmr.methods.signals import runs

# A place is a chromosome's number in the upper half of an integer and a position in the lower.
NOWHERE = -1
# Variants without positions are one region.
MAX_WITHOUT_POSITIONS = 1_000_000
_MIN_FILLING, _FILLING_SHARE = 50, 0.8
_CALLS_AT_ONCE = 1 << 30


@dataclass(frozen=True)
class RegionVariants:
    """The variants of an interval in position order, with `row`. Genotypes are read where they are first used.

    Attributes:
        stated_eaf: Where there are no genotypes to count, the exposures' frequencies.
        n_others: How many more variants an LD matrix has, which no exposure does.
        hull: The interval's first and last place.
    """

    variants: pl.DataFrame
    positions: Ints
    ld: Ld | None
    stated_eaf: Floats | None = None
    n_others: int = 0
    hull: tuple[int, int] = (1, 0)

    @property
    def frequencies(self) -> Floats:
        if self.stated_eaf is not None:
            return self.stated_eaf
        assert self.ld is not None
        return self.ld.frequencies

    def with_drift(self, drift: float) -> Self:
        return self if self.ld is None else replace(self, ld=self.ld.with_error(drift))

    def is_common(self, maf: float) -> Bools:
        if self.ld is not None:
            return self.ld.is_common(maf)
        return ~(np.minimum(self.frequencies, 1 - self.frequencies) <= maf)

    def is_filled_by(self, variants: Ints) -> bool:
        """Whether these are nearly all of the common variants from the first of them to the last."""
        if len(variants) < _MIN_FILLING:
            return False
        is_common = self.is_common(COMMON_MAF)
        possible = is_common[variants[0] : variants[-1] + 1].sum() + self.n_others
        return bool(is_common[variants].sum() >= _FILLING_SHARE * possible)

    def span_of(self, interval: Interval) -> tuple[int, int]:
        """The first variant in the interval, and one past the last."""
        start, stop = np.searchsorted(self.positions, [interval.start, interval.end + 1])
        return int(start), int(stop)

    def spans(self, bounds: Ints) -> Ints:
        """As `span_of`, for each first and last place."""
        return self.positions.searchsorted((bounds & LAST_POSITION) + np.arange(2))

    def target(self) -> Target:
        return Target(self.variants.with_columns(eaf=pl.Series(self.frequencies, nan_to_null=True)))

    def places_of(self, variants: pl.DataFrame, rules: AlignmentRules) -> tuple[Ints, Floats, pl.Series]:
        """For another list's variants: each one's place here or -1, its sign, and why it has no place."""
        place, sign = np.full(variants.height, -1), np.ones(variants.height)
        target = self.target() if rules.one_ancestry else Target(self.variants.drop("eaf", strict=False))
        alignment = align(variants.with_columns(place=np.arange(variants.height)), target, rules)
        kept, lost = alignment.kept["place"].to_numpy(), alignment.lost
        place[kept], sign[kept] = alignment.kept["target_row"], alignment.kept["sign"]
        reasons = pl.repeat(None, variants.height, dtype=pl.String, eager=True)
        return place, sign, reasons.scatter(lost["place"], lost["reason"])


class Reference:
    """Those of genotypes or published matrices, or else the exposures' own, with an LD matrix or with no LD.

    Attributes:
        panel: The genotypes or matrices, which list the variants.
        populations: Groups of the genotypes' people, of which the first study is yet to choose one.
        role: What messages call it when a file is matched to it.
        has_positions: If not, the variants are one region, in which their order stands in for a position.
    """

    def __init__(
        self,
        variants: pl.DataFrame,
        label: str,
        role: str,
        rows: Ints,
        source: Genotypes | PublishedLd | Ld | None,
        ld_people: int | None = None,
    ) -> None:
        self.variants, self.label, self.role, self._rows = variants, label, role, rows
        self.panel = None if isinstance(source, Ld) else source
        self.populations: dict[str, Genotypes] = {}
        self._matrix = source if isinstance(source, Ld) else None
        self.has_ld, self._ld_people = source is not None, ld_people
        self.notes: list[str] = []
        self.has_alleles = variants["effect_allele"].count() > 0
        self.has_positions = bool((variants["chrom"].is_not_null() & variants["pos"].is_not_null()).any())
        self.chromosomes = sorted(variants["chrom"].unique().drop_nulls(), key=chromosome_order)
        self.chromosomes = self.chromosomes if self.has_positions else [""]
        self._numbers = {chrom: number for number, chrom in enumerate(self.chromosomes)}
        self.places = self.places_of(variants["chrom"], variants["pos"]) if self.has_positions else rows + 1
        unplaced = np.count_nonzero(self.places == NOWHERE)
        # Files are nearly always in order, which spares two more arrays of the genome's length.
        in_order = not unplaced and bool((self.places[1:] >= self.places[:-1]).all())
        self._order = None if in_order else np.argsort(self.places, kind="stable")[unplaced:]
        self._sorted = self.places if self._order is None else self.places[self._order]

    @classmethod
    def of_panel(
        cls,
        panel: Genotypes | PublishedLd,
        ld_people: int | None = None,
        variants: pl.DataFrame | None = None,
    ) -> Self:
        """`variants` stands in for its own list, once that has been moved to another build."""
        label = panel.source.label if isinstance(panel, Genotypes) else panel.label
        listed = panel.variant_table.drop("eaf", strict=False) if variants is None else variants
        reference = cls(listed, label, "the reference", panel.rows, panel, ld_people)
        if isinstance(panel, PublishedLd) and ld_people is None and panel.people is None:
            reference.notes.append(_assumed_people(label))
        require(reference.has_positions, f"The variants of {label} need chromosomes and positions.")
        return reference

    @classmethod
    def of_variants(
        cls,
        variants: pl.DataFrame,
        label: str,
        matrix: LdMatrix | None,
        ld_people: int | None,
        forward_strand: bool,
    ) -> Self:
        if matrix is None:
            reference = cls(variants, label, "the exposures' variants", np.arange(variants.height), None)
        else:
            aligned = align_ld(matrix, variants, label, forward_strand=forward_strand)
            require(len(aligned.kept), f"{matrix.label} has correlations for no variant of {label}.")
            listed = pl.Series(aligned.ld.frequencies, nan_to_null=True)
            variants = variants[aligned.kept].with_columns(pl.col("eaf").fill_null(listed))
            variants = _flipped(variants, pl.Series(aligned.signs > 0))
            frequencies = np.full(len(matrix.r), np.nan)
            frequencies[aligned.places] = variants["eaf"].to_numpy()
            ld = Ld.from_matrix(matrix, ld_people, frequencies)
            reference = cls(variants, matrix.label, "the LD matrix", aligned.places, ld, ld_people)
            reference.notes += aligned.notes
            reference.notes += [_assumed_people(matrix.label)] if ld_people is None else []
            if matrix.error:
                reference.notes.append(
                    f"Warning: {matrix.label} was thresholded, or is far from a matrix of correlations, so it is "
                    f"trusted only as far as LD from {ld.people:,} people. Give the whole matrix, or genotypes."
                )
        require(
            reference.has_positions or variants.height <= MAX_WITHOUT_POSITIONS,
            f"{label} has {variants.height:,} variants without positions, which would be one region. "
            "Add the columns chrom and pos, or give `reference`.",
        )
        return reference

    def on_another_build(self, variants: pl.DataFrame) -> Self:
        assert self.panel is not None
        moved = self.of_panel(self.panel, self._ld_people, variants)
        moved.populations = self.populations
        return moved

    @property
    def genotypes(self) -> Genotypes | None:
        return self.panel if isinstance(self.panel, Genotypes) else None

    @property
    def is_exact(self) -> bool:
        """Whether its people were said to be the study's own."""
        return self._ld_people == 0

    @property
    def ld_people(self) -> int:
        """How many people the LD is taken to be from, or 0 if it is exact or there is none."""
        return self.ld_of(self._rows[:0], 1).people if self.has_ld else 0

    @property
    def people(self) -> int:
        """How many have genotypes, which bounds the size of a work unit."""
        return self.genotypes.source.people.height if self.genotypes else 1

    def places_of(self, chrom: pl.Series, pos: pl.Series | Ints) -> Ints:
        number: Ints | np.int64
        if len(chrom) and not chrom.has_nulls() and (chrom == chrom[0]).all():
            number = np.int64(self._numbers.get(chrom[0], NOWHERE))
        else:
            lengths, names = chrom.rle().struct.unnest().get_columns()
            numbers = names.replace_strict(self._numbers, default=NOWHERE, return_dtype=pl.Int64)
            number = np.repeat(numbers.fill_null(NOWHERE).to_numpy(), lengths.to_numpy())
        position = (
            (pos.fill_null(0) if pos.has_nulls() else pos).to_numpy() if isinstance(pos, pl.Series) else pos
        )
        return np.where((number >= 0) & (position > 0), number << 32 | position, NOWHERE)

    def places_by_id(self, ids: pl.Series) -> Ints:
        places = np.full(len(ids), NOWHERE)
        row, found = self.target.by_id.pairs(id_keys(ids))
        places[row] = self.places[found]
        return places

    def places_by_ids_positions(self, places: Ints) -> Ints:
        """From places on the other build, where its ids hold positions on that one, as UKB-PPP's do."""
        found = np.full(len(places), NOWHERE)
        row, own = self._by_ids_positions.pairs(np.maximum(places, 0).view(np.uint64))
        found[row] = self.places[own]
        return found

    def with_positions(self, rows: pl.DataFrame) -> pl.DataFrame:
        """Gives the rows that lack a position the one that their id has here."""
        lacking = rows["chrom"].is_null() | rows["pos"].is_null()
        places = np.full(rows.height, NOWHERE)
        places[lacking.to_numpy()] = self.places_by_id(rows["variant"].filter(lacking))
        found, chrom = (
            pl.Series(places != NOWHERE),
            pl.Series(self.chromosomes).gather(np.maximum(places >> 32, 0)),
        )
        return rows.with_columns(
            chrom=chrom.zip_with(found, rows["chrom"]),
            pos=pl.Series(places & LAST_POSITION).zip_with(found, rows["pos"]),
        )

    def coverage(self, places: Ints) -> tuple[Ints, Ints]:
        """The first and last variant on each place's chromosome."""
        first, last = self._covered
        number = np.maximum(places >> 32, 0)
        return first[number], last[number]

    def covered(self, places: Ints) -> Ints:
        """The places, with NOWHERE for those beyond its first or last variant of a chromosome."""
        first, last = self.coverage(places)
        return np.where((places >= first) & (places <= last), places, NOWHERE)

    def bounds(self, interval: Interval) -> tuple[int, int]:
        """An interval's first and last place. On an unknown chromosome, nothing lies between them."""
        if interval.chrom not in self._numbers:
            return 1, 0
        base = self._numbers[interval.chrom] << 32
        return base + interval.start, base + interval.end

    def interval(self, first: int, last: int) -> Interval:
        return Interval(self.chromosomes[first >> 32], first & LAST_POSITION, last & LAST_POSITION)

    def count(self, interval: Interval) -> int:
        return len(self._ranks(interval))

    def covered_by(self, other: "Reference") -> Ints:
        """Its variants between the other's first and last on each chromosome, in position order."""
        spans = (other.interval(*ends) for ends in zip(*other._covered, strict=True) if ends[0] <= ends[1])
        return np.concatenate([self._unsorted(np.asarray(self._ranks(span), np.int64)) for span in spans])

    def region(self, interval: Interval, threads: int) -> RegionVariants:
        ranks = self._ranks(interval)
        return self._region(
            self._unsorted(np.arange(ranks.start, ranks.stop)), self.bounds(interval), threads
        )

    def scattered(self, places: Ints, threads: int) -> RegionVariants:
        """Those at these places, on any chromosomes. Their hull holds every place, and NOWHERE too."""
        return self._region(self.variants_at(places), (NOWHERE, np.iinfo(np.int64).max), threads)

    def places_of_rows(self, rows: Ints) -> Ints:
        return self.places[self._by_row[rows]]

    def rows_in_order(self) -> Ints:
        return self._rows if self._order is None else self._rows[self._order]

    def _region(self, inside: Ints, hull: tuple[int, int], threads: int) -> RegionVariants:
        positions = self.places[inside] & LAST_POSITION
        variants = self.variants[inside].with_columns(row=self._rows[inside])
        if (positions[1:] == positions[:-1]).any():
            # Ids order the variants at one position, so that the order of the files does not matter.
            variants = variants.sort("pos", "variant", maintain_order=True)
        ld = (
            self.ld_of(variants["row"].to_numpy(), threads).with_positions(positions) if self.has_ld else None
        )
        if self.panel:
            return RegionVariants(variants, positions, ld, hull=hull)
        n_others = 0 if self._matrix is None else len(self._matrix) - self.variants.height
        return RegionVariants(variants.drop("eaf"), positions, ld, variants["eaf"].to_numpy(), n_others, hull)

    def cut(self, interval: Interval, most: float) -> list[Interval]:
        """Into pieces with equally many variants, and about `most` at the most. There is none without variants."""
        ranks = self._ranks(interval)
        step = -(-len(ranks) // max(int(-(-len(ranks) // most)), 1)) or 1
        starts = sorted({interval.start, *(self._sorted[ranks[step::step]] & LAST_POSITION).tolist()})
        ends = [*(start - 1 for start in starts[1:]), interval.end]
        return [Interval(interval.chrom, *piece) for piece in zip(starts, ends, strict=True) if ranks]

    def rows_of(
        self, variants: pl.DataFrame, rules: AlignmentRules, threads: int
    ) -> tuple[Ints, Floats, pl.Series]:
        """For another list's variants: each one's `row` here or -1, its sign, and why it has no row."""
        near = self.variants_at(self.places_of(variants["chrom"], variants["pos"]))
        eaf = self._frequencies(self._rows[near], threads) if rules.one_ancestry else None
        own = RegionVariants(self.variants[near], self.places[near], None, eaf)
        place, sign, reasons = own.places_of(variants, rules)
        return np.append(self._rows[near], -1)[place], sign, reasons

    def with_frequencies(self, rows: Ints, threads: int) -> pl.DataFrame:
        """As `variants_of`, with `eaf`."""
        variants = self.variants_of(rows)
        if self.panel is None:
            return variants
        return variants.with_columns(eaf=pl.Series(self._frequencies(rows, threads), nan_to_null=True))

    def _frequencies(self, rows: Ints, threads: int) -> Floats:
        """A part of the file at a time, since rows from all over it would bring the whole into memory."""
        found, parts = np.empty(len(rows)), rows.astype(np.int64) * self.people // _CALLS_AT_ONCE
        order = np.argsort(parts, kind="stable")
        for own in np.split(order, np.flatnonzero(np.diff(parts[order])) + 1):
            found[own] = self.ld_of(rows[own], threads).frequencies
        return found

    def variants_of(self, rows: Ints) -> pl.DataFrame:
        """Those with these values of `row`."""
        return self.variants[self._by_row[rows]]

    @cached_property
    def _by_row(self) -> Ints:
        numbers = np.zeros(self._rows.max(initial=0) + 1, np.int64)
        numbers[self._rows] = np.arange(len(self._rows))
        return numbers

    def ld_of(self, rows: Ints, threads: int) -> Ld:
        """Of the variants with these values of `row`."""
        if isinstance(self.panel, PublishedLd):
            return Ld.from_published(self.panel, rows, self._ld_people)
        if self.genotypes is None:
            assert self._matrix is not None
            return self._matrix.take(rows)
        reader, members = self.genotypes.source.reader, self.genotypes.members
        return Ld.from_reader(reader, rows, members, self._ld_people, threads=threads)

    @cached_property
    def target(self) -> Target:
        """All its variants. Indexing a genome's takes seconds, so `target_at` is better where it serves."""
        target = Target(self.variants, is_trait=self.panel is None)
        target.eaf = target.eaf.copy()
        return target

    def variants_at(self, places: Ints) -> Ints:
        """Which of `variants` lie at these places, in order of place."""
        places = distinct_keys(places[places != NOWHERE].view(np.uint64)).view(np.int64)
        starts, stops = np.searchsorted(self._sorted, places), np.searchsorted(self._sorted, places, "right")
        return self._unsorted(runs(starts, stops - starts))

    def target_at(self, places: Ints, threads: int | None) -> Target:
        """Its `variants_at` these places, with their frequencies counted if `threads` is given."""
        rows = self.variants_at(places)
        if self.panel is None or threads is None or not len(rows):
            return Target(self.variants[rows], is_trait=self.panel is None)
        return Target(
            self.variants[rows].with_columns(
                eaf=pl.Series(self.panel.frequencies(rows, threads), nan_to_null=True)
            )
        )

    def target_for(self, variants: pl.DataFrame, places: Ints, threads: int) -> Target:
        """What a file's check needs: where many of its variants are shared, those alone."""
        if self.panel is None:
            return self.target
        near = self.target_at(places, threads)
        if 4 * near.variants.height >= len(distinct_keys(places.view(np.uint64))) and near.variants.height:
            return near
        matched = np.unique(find_pairs(variants, self.target, "position").target_row)
        self.target.eaf[matched] = self.panel.frequencies(matched, threads)
        return self.target

    @cached_property
    def _by_ids_positions(self) -> KeyIndex:
        spread = self.variants[:: self.variants.height // 1000 + 1]
        variants = (
            self.variants if (positions_in_ids(spread["variant"]) != spread["pos"]).any() else spread.clear()
        )
        places = self.places_of(variants["chrom"], positions_in_ids(variants["variant"]))
        return KeyIndex(np.maximum(places, 0).view(np.uint64))

    @cached_property
    def _covered(self) -> tuple[Ints, Ints]:
        edges = np.searchsorted(self._sorted, np.arange(len(self.chromosomes) + 1) << 32)
        return self._sorted[np.minimum(edges[:-1], len(self._sorted) - 1)], self._sorted[edges[1:] - 1]

    def _ranks(self, interval: Interval) -> range:
        first, last = self.bounds(interval)
        start = self._sorted.searchsorted(first)
        return range(start, max(start, self._sorted.searchsorted(last, "right")))

    def _unsorted(self, ranks: Ints) -> Ints:
        return ranks if self._order is None else self._order[ranks]


def _flipped(variants: pl.DataFrame, same: pl.Series) -> pl.DataFrame:
    """To the alleles that the matrix counts."""
    effect, other, eaf = variants["effect_allele", "other_allele", "eaf"].get_columns()
    return variants.with_columns(
        effect_allele=effect.zip_with(same, other),
        other_allele=other.zip_with(same, effect),
        eaf=eaf.zip_with(same, 1 - eaf),
    )


def _assumed_people(label: str) -> str:
    return (
        f"{label} is taken to be from {ASSUMED_PEOPLE} other people. If it is from more, or from the study's own, "
        "`ld_people` gives sharper results."
    )
