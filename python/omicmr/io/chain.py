"""A chain file in UCSC's format, which aligns two genome builds."""

from os import PathLike
from pathlib import Path

import numpy as np
import polars as pl

from omicmr.base.errors import require
from omicmr.base.types import FilePath, Ints
from omicmr.data.builds import build_of_lengths
from omicmr.data.liftover import Chain
from omicmr.data.variants import LAST_POSITION, canonical_chromosomes
from omicmr.io.compression import text_lines

_SIDE = (
    r"\s+(?<{0}chrom>\S+)\s+(?<{0}length>\d{{1,10}})\s+(?<{0}strand>[+-])"
    r"\s+(?<{0}start>\d{{1,10}})\s+(?<{0}end>\d{{1,10}})"
)
_HEADER = r"^chain\s+\S+" + _SIDE.format("") + _SIDE.format("target_")
_BLOCK = r"^(?<size>\d{1,10})(?:\s+(?<gap>\d{1,10})\s+(?<target_gap>\d{1,10}))?$"
# In letters, without "chr". Longer names are of patches and unplaced contigs.
_LONGEST_CHROMOSOME = 3


def read_chain(source: FilePath) -> Chain:
    require(isinstance(source, str | PathLike), f"`chain` must be a path, not {type(source).__name__}.")
    path = Path(source)
    lines = text_lines(path).str.strip_chars()
    lines = lines.filter(lines != "")
    is_header = lines.str.starts_with("chain")
    headers, blocks = _fields(lines.filter(is_header), _HEADER), _fields(lines.filter(~is_header), _BLOCK)
    require(
        blocks.height
        and is_header[0]
        and not headers["chrom"].has_nulls()
        and not blocks["size"].has_nulls(),
        f"{path} is not a chain file. Give one in UCSC's format, such as GRCh37_to_GRCh38.chain.gz.",
    )
    chain = (np.cumsum(is_header.to_numpy()) - 1)[~is_header.to_numpy()]
    names = [canonical_chromosomes(headers[f"{side}chrom"]).fill_null("0") for side in ("", "target_")]
    chromosomes = pl.concat(names).unique().sort().to_list()
    starts, target_starts = (
        _lowest_positions(headers, blocks, chain, side, path)
        + (chrom.cast(pl.Enum(chromosomes)).to_physical().cast(pl.Int64).to_numpy()[chain] << 32)
        for side, chrom in zip(("", "target_"), names, strict=True)
    )
    source_build, target_build = (
        build_of_lengths(dict(zip(chrom, headers[f"{side}length"], strict=True)))
        for side, chrom in zip(("", "target_"), names, strict=True)
    )
    sizes, is_reversed = blocks["size"].to_numpy(), (headers["strand"] != headers["target_strand"]).to_numpy()
    table = pl.DataFrame([starts, target_starts, sizes, is_reversed[chain]], orient="col")
    # Ensembl lists each block twice, with and without "chr", and again for the patches that cover it.
    is_primary = (names[0].str.len_bytes() <= _LONGEST_CHROMOSOME) & (
        names[1].str.len_bytes() <= _LONGEST_CHROMOSOME
    )
    table = table.filter(is_primary.gather(chain)).unique().sort(table.columns)
    require(table.height, f"{path} aligns no chromosome that is named like 1 or chr1.")
    return Chain(str(path), source_build, target_build, chromosomes, *(column.to_numpy() for column in table))


def _fields(lines: pl.Series, pattern: str) -> pl.DataFrame:
    fields = lines.str.extract_groups(pattern).struct.unnest()
    return fields.cast({name: pl.Int64 for name in fields.columns if not name.endswith(("chrom", "strand"))})


def _lowest_positions(
    headers: pl.DataFrame, blocks: pl.DataFrame, chain: Ints, side: str, path: Path
) -> Ints:
    """Of each block on one build. The file counts from 0, and on the minus strand from the chromosome's end."""
    length, start, end = (headers[side + name].to_numpy() for name in ("length", "start", "end"))
    sizes = blocks["size"].to_numpy()
    steps = sizes + blocks[f"{side}gap"].fill_null(0).to_numpy()
    require(
        (np.bincount(chain, steps, len(start)) == end - start).all() and length.max() <= LAST_POSITION,
        f"{path} is cut short or damaged: the blocks of a chain do not add up to its span. Download it again.",
    )
    passed = np.cumsum(steps) - steps
    along = start[chain] + passed - passed[np.searchsorted(chain, chain)]
    is_minus = (headers[f"{side}strand"] == "-").to_numpy()[chain]
    lowest: Ints = np.where(is_minus, length[chain] - along - sizes, along) + 1
    return lowest
