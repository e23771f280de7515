"""Reads summary statistics as a stream of batches of the long table, or whole."""

from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

import numpy as np
import pandas as pd
import polars as pl

from omicmr.base.errors import InputError, listing, require
from omicmr.base.types import Tables
from omicmr.data.recoding import distinct
from omicmr.io.sumstats.canonical import AdditiveRows, identify, quantify, split_usable
from omicmr.io.sumstats.frequencies import Frequencies
from omicmr.io.sumstats.long_table import DROPPED_SCHEMA, per_allele, require_columns
from omicmr.io.sumstats.options import ReadOptions
from omicmr.io.sumstats.sources import Source, list_inputs, open_sources

_SCALE_SHOWS_IN_ROWS = 20


@dataclass(frozen=True, eq=False)
class Origin:
    """One input file or DataFrame. All its batches share this object.

    Attributes:
        label: What a message calls it.
        notes: The layout and effect-allele column chosen, and how values were derived.
    """

    label: str
    layout: str
    notes: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class Batch:
    """Rows of the long table from one input, in its order, and the unusable rows beside them with `reason`."""

    rows: pl.DataFrame
    unusable: pl.DataFrame
    origin: Origin
    # In a streamed batch: for each of the input's rows, whether it is unusable.
    faulty: pl.Series | None = None

    @property
    def dropped(self) -> pl.DataFrame:
        """trait, variant and reason, for each unusable row."""
        return self.unusable[DROPPED_SCHEMA.names()]


@dataclass(frozen=True)
class Sumstats:
    """All the batches together.

    Attributes:
        files: The same rows, as one batch for each input.
    """

    rows: pl.DataFrame
    dropped: pl.DataFrame
    notes: list[str]
    files: list[Batch]
    options: ReadOptions

    def require(self, columns: Iterable[str], purpose: str) -> None:
        """Says what to supply if any input lacks a column that `purpose` needs."""
        needed = list(columns)
        for file in self.files:
            require_columns(file.rows, needed, purpose, file.origin.label, self.options)


def read_sumstats(sources: Tables, options: ReadOptions | None = None) -> Sumstats:
    by_origin: dict[Origin, list[Batch]] = {}
    for batch in stream_sumstats(sources, options):
        by_origin.setdefault(batch.origin, []).append(batch)
    files = [Batch(*_joined(batches), origin) for origin, batches in by_origin.items()]
    notes = [note for origin in by_origin for note in origin.notes]
    rows, unusable = _joined(files)
    return Sumstats(rows, unusable[DROPPED_SCHEMA.names()], notes, files, options or ReadOptions())


def stream_sumstats(sources: Tables, options: ReadOptions | None = None) -> Iterator[Batch]:
    """Batches of some 100,000 rows, one input after another. An input with no usable row is refused."""
    options = options or ReadOptions()
    inputs = list_inputs(sources)
    frequencies = None if options.frequencies is None else Frequencies(options.frequencies)
    selection = _Selection(options)
    n_frames = sum(isinstance(table, pd.DataFrame) for table in inputs)
    named_by_file: dict[str, str] = {}
    for place, table in enumerate(inputs, 1):
        frame_name = (options.side or "trait") + (f"_{place}" if n_frames > 1 else "")
        for source in open_sources(table, options, frame_name):
            if "trait" not in source.reading.columns | source.reading.constants:
                first = named_by_file.setdefault(source.stem, source.label)
                require(
                    first == source.label,
                    f"{first} and {source.label} would both be the trait {source.stem}. Rename one, or if they "
                    f"are parts of one trait give {options.flag('columns')} trait:{source.stem}.",
                )
            yield from _read_source(source, options, frequencies, selection)
    selection.require_all_found()


class _Selection:
    """The traits asked for. A gene's id also finds that id with a version, as ENSG01 does ENSG01.5."""

    def __init__(self, options: ReadOptions) -> None:
        names = [options.traits] if isinstance(options.traits, str) else options.traits or []
        self.wanted = dict.fromkeys(map(str, names), False)
        self.seen: dict[str, None] = {}

    def choose(self, traits: Iterable[str]) -> list[str]:
        chosen = []
        for trait in traits:
            self.seen[trait] = None
            spellings = {trait, trait.partition(".")[0] if trait.startswith("ENS") else trait}
            found = spellings & self.wanted.keys()
            self.wanted.update(dict.fromkeys(found, True))
            chosen += [trait] if found or not self.wanted else []
        return chosen

    def apply(self, rows: pl.DataFrame) -> pl.DataFrame:
        if not self.wanted:
            return rows
        return rows.filter(pl.col("trait").is_in(self.choose(distinct(rows["trait"]))))

    def require_all_found(self) -> None:
        absent = [name for name, found in self.wanted.items() if not found]
        require(
            not absent,
            f"The summary statistics have no trait named {listing(absent)}. They hold: {listing(self.seen)}.",
        )


def _read_source(
    source: Source, options: ReadOptions, frequencies: Frequencies | None, selection: _Selection
) -> Iterator[Batch]:
    converter = _Converter(source, options, frequencies)
    if "trait" in converter.constants and not selection.choose([converter.constants["trait"]]):
        return
    origin, additive = converter.origin, AdditiveRows()
    n_read = n_kept = n_with_eaf = 0
    reasons: Counter[str] = Counter()
    for raw in source.batches:
        n_read += raw.height
        raw = additive.of(raw)
        if (raw := selection.apply(raw) if "trait" not in converter.constants else raw).height:
            batch = converter.convert(raw)
            n_kept, n_with_eaf = n_kept + batch.rows.height, n_with_eaf + batch.rows["eaf"].count()
            if batch.unusable.height:
                reasons.update(dict(batch.unusable["reason"].value_counts().rows()))
            yield batch
    require(n_read, f"{source.label} has a header but no rows. Check that it was written or copied whole.")
    counted = "; ".join(f"{reason} ({count:,})" for reason, count in sorted(reasons.items()))
    require(
        n_kept or not reasons,
        f"No row of {source.label} can be used: {counted}. It was read as {origin.layout}. Correct the values, "
        f"or say what its columns mean with {options.flag('columns')}.",
    )
    if frequencies is not None and n_kept and not n_with_eaf:
        raise InputError(f"{frequencies.label} and {source.label} share no variant id with the same alleles.")
    if reasons:
        origin.notes.append(f"Rows of {source.label} that cannot be used: {counted}.")


class _Converter:
    """Makes batches of the long table from one input's columns."""

    def __init__(self, source: Source, options: ReadOptions, frequencies: Frequencies | None) -> None:
        self.reading, self.options, self.frequencies = source.reading, options, frequencies
        self.origin = Origin(source.label, self.reading.layout.name, [_describe(source)])
        roles = self.reading.columns.keys()
        self.constants = ({} if "trait" in roles else {"trait": source.stem}) | self.reading.constants
        self.has_effects = bool(roles & {"beta", "odds_ratio", "z"})
        self.z_only = "z" in roles and not roles & {"beta", "odds_ratio", "se"}
        # The long table has every column, whether or not it holds anything.
        self.has_alleles = "effect_allele" in roles and "unit" not in roles

    def convert(self, raw: pl.DataFrame) -> Batch:
        layout, ignored = self.reading.layout, self.reading.ignored
        raw = raw.drop(ignored, strict=False)
        raw = raw.with_columns(**{role: pl.lit(value) for role, value in self.constants.items()})
        rows = quantify(identify(raw, layout.chromosome_25), self.options.sample_size)
        # These can come from other columns too.
        if derived := [role for role in ("pos", "eaf") if role in ignored]:
            rows = rows.with_columns(pl.lit(None, rows[role].dtype).alias(role) for role in derived)
        if self.z_only:
            require_columns(rows, ["n"], "Turning z-scores into effects", self.origin.label, self.options)
        if layout.unit == "by_se" and "unit" not in raw.columns:
            unit = self.constants["unit"] = _unit_shown_by(rows)
            self.origin.notes.append(
                f"The standard errors of {self.origin.label} show that its unit is {unit}."
            )
            rows = rows.with_columns(unit=pl.lit(unit))
        if self.frequencies is not None:
            rows = self.frequencies.fill(rows)
        if self.z_only or self.frequencies is not None:
            rows = per_allele(rows, pl.col("eaf"))
        usable, unusable, faulty = split_usable(rows, self.has_effects, self.has_alleles)
        return Batch(usable, unusable, self.origin, faulty)


def _describe(source: Source) -> str:
    layout, roles = source.reading.layout, source.reading.columns
    allele = roles.get("effect_allele") or ("locus" in roles and f"the last allele in {roles['locus']}")
    sentences = [
        f"Read {source.label} as {layout.name}, "
        + (f"with the effect allele from {allele}." if allele else "which names no effect allele.")
    ]
    if "odds_ratio" in roles and "beta" not in roles:
        sentences.append(f"beta is the log of {roles['odds_ratio']}.")
    has_effect, has_error = (
        roles.keys() & {"beta", "odds_ratio"},
        roles.keys() & {"se", "variance", "ci_lower"},
    )
    if has_effect and not has_error:
        sentences.append(f"se follows from beta and {roles.get('z', 'the p-value')}.")
    if "z" in roles and not has_effect and not has_error:
        sentences.append(f"Effects follow from {roles['z']} and n, in standard deviations of the trait.")
    return " ".join([*sentences, layout.caveat]).strip()


def _unit_shown_by(rows: pl.DataFrame) -> str:
    """Per standard deviation of genotype, se √(n + z²) is the trait's SD on every row. Per allele it varies."""
    scale = rows.select((pl.col("se") ** 2 * pl.col("n") + pl.col("beta") ** 2).sqrt()).to_series()
    values = scale.filter(scale.is_finite() & (scale > 0)).to_numpy()
    if not len(values):
        return "allele"
    trait_sd = np.median(values) if len(values) >= _SCALE_SHOWS_IN_ROWS else 1.0
    return "genotype_sd" if np.mean(np.abs(values / trait_sd - 1) < 0.02) > 0.9 else "allele"


def _joined(batches: list[Batch]) -> tuple[pl.DataFrame, pl.DataFrame]:
    return pl.concat(batch.rows for batch in batches), pl.concat(batch.unusable for batch in batches)
