"""Finds the files that a path stands for, and opens each by its format."""

from collections.abc import Callable
from os import PathLike
from pathlib import Path

from omicmr.base.errors import InputError, listing, require
from omicmr.base.memory import release_freed_memory
from omicmr.base.types import FilePath
from omicmr.io.compression import reading
from omicmr.io.genotype_files.bgen import open_bgen
from omicmr.io.genotype_files.joined import join_sources
from omicmr.io.genotype_files.pgen import open_pgen
from omicmr.io.genotype_files.plink import open_plink
from omicmr.io.genotype_files.source import GenotypeSource
from omicmr.io.genotype_files.vcf import open_vcf
from omicmr.io.genotype_paths import format_suffix, genotype_files, genotype_files_near

# Reading a list of variants leaves as much again behind, which for a genome is hundreds of MB.
_LONG_LIST = 500_000
_OPENERS: dict[str, Callable[[Path], GenotypeSource]] = {
    ".bed": open_plink,
    ".pgen": open_pgen,
    ".bgen": open_bgen,
}


def open_genotypes(path: FilePath) -> GenotypeSource:
    """A file, its prefix, a folder, or a pattern in which {chrom} or * varies from file to file."""
    require(
        isinstance(path, str | PathLike),
        f"Genotypes must be a path or a NumPy array, not {type(path).__name__}.",
    )
    with reading(Path(path)):
        if not (files := genotype_files(Path(path))):
            present = sorted(file.name for file in genotype_files_near(Path(path)))
            nearby = f" That folder has {listing(present, 4)}." if present else ""
            raise InputError(
                f"There are no genotypes at {path}: no file {path}.bed, and no PGEN, BGEN, VCF or BCF file. "
                f"Check the prefix, and write {{chrom}} where the files of chromosomes differ.{nearby}",
            )
    sources = [_OPENERS.get(format_suffix(file), open_vcf)(file) for file in files]
    source = sources[0] if len(sources) == 1 else join_sources(str(path), sources)
    if source.variants.height > _LONG_LIST:
        release_freed_memory()
    return source
