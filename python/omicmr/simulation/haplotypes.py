"""Genotypes with realistic LD, made at the speed of memory.

People copy their haplotypes from a few hundred ancestors, and switch ancestor between blocks of variants, mostly
at hotspots. The ancestors are the leaves of a genealogy that drifts along the chromosome, and each variant is a
mutation on one of its branches. That gives exact proxies, nested haplotypes, many rare variants and decaying LD.
"""

from collections.abc import Iterator

import numpy as np
import polars as pl
from numpy.typing import NDArray

from omicmr import _core
from omicmr.base.types import Floats, Ints
from omicmr.io.checksums import digest
from omicmr.io.genotype_files import GenotypeSource
from omicmr.io.genotype_files.arrays import ArrayReader
from omicmr.ld.genotypes import Genotypes

# That of common variants in Europeans: 9,000 in a window of 3 Mb.
BASES_PER_VARIANT = 333

_ANCESTORS = 128
_BLOCK_VARIANTS = 48
_MIN_FREQUENCY = 0.015
# The mean share of haplotypes that switch ancestor between two blocks, and of the genealogy that is drawn anew.
_SWITCHING, _DRIFT = 0.07, 0.04
_LOW_BITS = np.uint64(0x5555_5555_5555_5555)
_ALLELE_PAIRS = ("AG", "GA", "CT", "TC") * 3 + ("AC", "CA", "GT", "TG", "AT", "CG")

Calls = NDArray[np.uint8]


def linked_calls(people: int, variants: int, random: np.random.Generator) -> Calls:
    """One chromosome: a row of 2-bit calls for each variant, coded as in a .bed file."""
    calls = np.empty((variants, -(-people // 4)), np.uint8)
    for start, block in zip(range(0, variants, _BLOCK_VARIANTS), _blocks(people, random), strict=False):
        calls[start : start + _BLOCK_VARIANTS] = block[: variants - start, : calls.shape[1]]
    return calls


def variant_table(chrom: int, variants: int, random: np.random.Generator) -> pl.DataFrame:
    positions = (np.arange(variants) * BASES_PER_VARIANT) + random.integers(1, BASES_PER_VARIANT, variants)
    alleles = pl.Series(_ALLELE_PAIRS)[random.integers(len(_ALLELE_PAIRS), size=variants)]
    return pl.DataFrame({"pos": positions}).select(
        variant=pl.format("s{}_{}", pl.lit(chrom), "pos"),
        chrom=pl.lit(str(chrom)),
        pos="pos",
        effect_allele=alleles.str.head(1),
        other_allele=alleles.str.tail(1),
    )


def people_table(prefix: str, people: int) -> pl.DataFrame:
    ids = prefix + pl.int_range(1, people + 1, eager=True).cast(pl.String)
    return pl.DataFrame({"FID": ids, "IID": ids})


def simulated_genotypes(people: int, variants: int, random: np.random.Generator) -> Genotypes:
    """One region of one population, in memory. Take cohorts of it with `subset`."""
    calls = linked_calls(people, variants, random)
    reader = ArrayReader(_core.Store.packed(calls, people), variants, digest(calls.data))
    table = variant_table(1, variants, random)
    return Genotypes(GenotypeSource("the simulated genotypes", table, people_table("P", people), reader))


def _blocks(people: int, random: np.random.Generator) -> Iterator[Calls]:
    words = -(-people // 32)
    haplotypes = 64 * words
    cumulative = np.append(0, np.cumsum(random.dirichlet(np.full(_ANCESTORS, 4.0))))
    lottery = np.searchsorted(cumulative[1:-1], np.arange(0.5, 4096) / 4096)
    heights = _branch_heights(_ANCESTORS, random)
    ancestor = lottery[random.integers(4096, size=haplotypes)]
    # A row of bits for each ancestor, of the haplotypes that copy it. A person's two are neighbours.
    copies = np.zeros((_ANCESTORS + 1, words), np.uint64)
    _toggle(copies, ancestor, np.arange(haplotypes))
    while True:
        first, stop = _mutations(heights, cumulative, random)
        below = np.bitwise_xor.accumulate(copies, axis=0)
        carriers = below[stop] ^ below[first]
        one, other = carriers & _LOW_BITS, carriers >> np.uint64(1) & _LOW_BITS
        yield (~(one | other | (one & other) << np.uint64(1))).astype("<u8", copy=False).view(np.uint8)
        share = min(random.gamma(0.3, _SWITCHING / 0.3), 1.0)
        switching = random.choice(
            haplotypes, random.binomial(haplotypes, share), replace=False, shuffle=False
        )
        _toggle(copies, ancestor[switching], switching)
        ancestor[switching] = lottery[random.integers(4096, size=len(switching))]
        _toggle(copies, ancestor[switching], switching)
        drifting = random.random(_ANCESTORS) < _DRIFT
        heights[drifting] = _branch_heights(int(drifting.sum()), random)


def _toggle(copies: NDArray[np.uint64], ancestors: Ints, haplotypes: Ints) -> None:
    bits = np.uint64(1) << (haplotypes & 63).astype(np.uint64)
    np.bitwise_xor.at(copies.reshape(-1), (ancestors + 1) * copies.shape[1] + (haplotypes >> 6), bits)


def _branch_heights(count: int, random: np.random.Generator) -> Floats:
    """A coalescent point process: a leaf's lineage joins the nearest taller one on its left."""
    uniform = random.uniform(0, 1 - 1 / _ANCESTORS, count)
    return uniform / (1 - uniform)


def _mutations(heights: Floats, cumulative: Floats, random: np.random.Generator) -> tuple[Ints, Ints]:
    """Each variant's first carrier among the ancestors and one past its last, drawn by branch length."""
    tops = np.cumsum(heights)
    found = np.empty((2, 0), np.int64)
    while found.shape[1] < _BLOCK_VARIANTS:
        point = random.uniform(0, tops[-1], 2 * _BLOCK_VARIANTS)
        first = np.searchsorted(tops, point)
        taller = (heights > (tops[first] - point)[:, None]) & (np.arange(_ANCESTORS) > first[:, None])
        stop = np.where(taller.any(axis=1), taller.argmax(axis=1), _ANCESTORS)
        common = np.abs(cumulative[stop] - cumulative[first] - 0.5) < 0.5 - _MIN_FREQUENCY
        found = np.hstack([found, [first[common], stop[common]]])
    return found[0, :_BLOCK_VARIANTS], found[1, :_BLOCK_VARIANTS]
