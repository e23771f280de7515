"""VCF and BCF files, through cyvcf2."""

import os
from collections.abc import Callable, Iterator
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from omicmr.base.errors import import_extra, require
from omicmr.base.types import Ints
from omicmr.io.compression import decoded, line_blocks, open_raw, require_bgzf_end
from omicmr.io.genotype_files.decoding import Counts, LibraryReader, refusing_damage
from omicmr.io.genotype_files.listings import (
    one_variant_an_allele,
    people_table,
    table_of_records,
    variant_table,
)
from omicmr.io.genotype_files.source import GenotypeSource

# Reading on through this many records is quicker than a new query of the index.
_LONGEST_SKIP = 200
_MAX_CURSORS = 6
_MISSING_CALL, _NO_CALL = -1, -2


class VcfReader(LibraryReader):
    """Queries the file's index. `sites` has the chrom and pos of each variant, as the file spells them."""

    def __init__(self, path: Path, people: int, sites: pl.DataFrame, record: Ints, allele: Ints) -> None:
        super().__init__(path, people)
        self.contig = sites["chrom"].rle_id().to_numpy()
        self.contigs = sites["chrom"].rle().struct["value"].to_list()
        self.positions, self.record, self.allele = sites["pos"].to_numpy(), record, allele

    def open(self) -> Any:
        return _open(self.path)

    def decode(self, rows: Ints) -> Counts:
        counts = np.empty((len(rows), self.people), np.float32)
        with self.handle() as file:
            for place, (row, variant) in enumerate(zip(rows, self.variants(file, rows), strict=True)):
                if variant is None or self.positions[row] != variant.POS:
                    raise ValueError("it has changed, or its index is of another file")
                counts[place] = _dosages(variant, int(self.allele[row]))
        return counts

    def variants(self, file: Any, rows: Ints) -> Iterator[Any]:
        """The record of each row, or None past the end."""
        breaks = (np.diff(self.record[rows]) > _LONGEST_SKIP) | (np.diff(self.contig[rows]) != 0)
        for run in np.split(rows, np.flatnonzero(breaks) + 1):
            number, variant, records = -1, None, self.records(file, run[0], run[-1])
            for wanted in self.record[run]:
                while number < wanted:
                    number, variant = next(records, (wanted, None))
                yield variant

    def records(self, file: Any, first: int, last: int) -> Iterator[tuple[int, Any]]:
        """The records with their numbers, from no later than one variant's to no earlier than another's."""
        start = self.positions[first]
        while first and (self.positions[first - 1], self.contig[first - 1]) == (start, self.contig[first]):
            first -= 1
        overlapping = file(f"{self.contigs[self.contig[first]]}:{start}-{self.positions[last]}")
        return enumerate((variant for variant in overlapping if start <= variant.POS), self.record[first])


class UnindexedVcfReader(VcfReader):
    """Can only read onward. Regions overlap and come slightly out of order, so it keeps several places."""

    def open(self) -> list["_Cursor"]:
        return []

    def variants(self, file: list["_Cursor"], rows: Ints) -> Iterator[Any]:
        behind = [cursor for cursor in file if cursor.number <= self.record[rows[0]]]
        if behind:
            file.remove(cursor := max(behind, key=lambda cursor: cursor.number))
        else:
            cursor = _Cursor(self.path)
        file[:] = [cursor, *file[: _MAX_CURSORS - 1]]
        return map(cursor.at, self.record[rows].tolist())


class _Cursor:
    """Passes over records without parsing their genotypes."""

    def __init__(self, path: Path) -> None:
        self.number, self._variant, file = -1, None, _open(path)
        self._records: Iterator[Any] = file
        self._parse: Callable[[Any], Any] = lambda variant: variant
        if path.suffix.lower() != ".bcf":
            parser = _library().Writer.from_string(os.devnull, file.raw_header)
            lines = (line for block in line_blocks(path, 1 << 20) for line in block.split(b"\n"))
            self._records = (line for line in lines if line and not line.startswith(b"#"))
            self._parse = lambda line: parser.variant_from_string(decoded(line, path))

    def at(self, number: int) -> Any:
        if number > self.number:
            record = next(islice(self._records, number - self.number - 1, None), None)
            self.number, self._variant = number, None if record is None else self._parse(record)
        return self._variant


def open_vcf(path: Path) -> GenotypeSource:
    with open_raw(path) as file:
        require_bgzf_end(file, path)
    with refusing_damage(str(path)):
        people = people_table(_open(path).samples)
        require(people.height, f"{path} holds no people. Give a VCF file with genotypes.")
        listing = _open(path, samples=[])
        records = table_of_records((v.ID, v.CHROM, v.POS, ",".join(v.ALT), v.REF) for v in listing)
    records, record, allele = one_variant_an_allele(records)
    variants = variant_table(records, str(path))
    indexed = any(Path(f"{path}{suffix}").is_file() for suffix in (".tbi", ".csi"))
    reader = (VcfReader if indexed else UnindexedVcfReader)(path, people.height, records, record, allele)
    return GenotypeSource(str(path), variants, people, reader)


def _library() -> Any:
    library = import_extra("cyvcf2", "vcf", "Reading VCF and BCF genotypes")
    library.cyvcf2.set_htslib_log_level(0)
    return library


def _open(path: Path, **options: Any) -> Any:
    return _library().VCF(str(path.absolute()), **options)


def _dosages(variant: Any, allele: int) -> Counts:
    """From DS, or for a person who has none from GT. A haploid person's copy counts as two, as in PLINK."""
    keys = variant.FORMAT
    if "DS" not in keys and "GT" not in keys:
        raise ValueError(f"the variant at {variant.CHROM}:{variant.POS} has neither DS nor GT")
    # The last column says whether a call is phased.
    calls = variant.genotype.array()[:, :-1] if "GT" in keys else None
    if calls is not None and calls.shape[1] > 2:
        raise ValueError(f"the variant at {variant.CHROM}:{variant.POS} is not diploid")
    if calls is not None and "DS" not in keys:
        return _counts_of_calls(calls, allele)
    if (of_alleles := variant.format("DS", "Float")) is None:
        raise ValueError("its header does not declare DS with Type=Float")
    dosages: Counts = of_alleles[:, allele - 1].copy()
    if calls is not None:
        # PLINK 2 leaves DS out where the call is exact.
        is_called = ~(dosages >= 0) & (calls[:, 0] != _MISSING_CALL)
        haploid = (calls[:, -1] == _NO_CALL) | (calls.shape[1] == 1)
        # PLINK 2 writes a lone dot for a haploid person without a call, and other programs for anyone.
        if (
            not variant.CHROM.upper().endswith(("X", "Y", "M", "MT", "23", "24", "26"))
            or (dosages[haploid] > 1).any()
        ):
            haploid &= calls[:, 0] != _MISSING_CALL
        # Some programs already write a haploid dosage on the scale of 0 to 2.
        dosages[haploid] *= 1 if (dosages[haploid] > 1).any() else 2
        dosages[is_called] = _counts_of_calls(calls[is_called], allele)
    return dosages


def _counts_of_calls(calls: NDArray[np.int16], allele: int) -> Counts:
    first = calls[:, 0]
    second = np.where(calls[:, -1] == _NO_CALL, first, calls[:, -1])
    counts: Counts = np.add(first == allele, second == allele, dtype=np.float32)
    counts[np.minimum(first, second) < 0] = np.nan
    return counts
