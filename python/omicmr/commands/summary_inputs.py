"""The arguments that `cis`, `coloc` and `finemap` share: the source of LD, and the methods."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import polars as pl

from omicmr.base.errors import listing, require
from omicmr.base.types import FilePath, Names, Table, Tables
from omicmr.commands.command import as_list
from omicmr.io.ld_matrix import read_ld_matrix
from omicmr.io.sumstats import ReadOptions
from omicmr.ld.genotypes import Genotypes
from omicmr.loci.genome import Genome, VariantMap
from omicmr.loci.listed_genome import ListedGenome
from omicmr.loci.scan import Scanned
from omicmr.loci.windows import CIS_WINDOW, Scope
from omicmr.methods.study_ld import ASSUMED_PEOPLE


class LdFlags(NamedTuple):
    reference: FilePath | Genotypes | None
    ld: Table | None
    ld_variants: Table | None

    @property
    def given(self) -> bool:
        return self.reference is not None or self.ld is not None

    def open(self, sources: Tables, options: ReadOptions, scope: Scope) -> VariantMap:
        """Without genotypes, the variants are those of the summary statistics."""
        require(self.reference is None or self.ld is None, "Give --reference or --ld, not both.")
        require(
            self.ld is not None or self.ld_variants is None,
            "--ld-variants labels the rows of --ld. Give --ld too.",
        )
        if self.reference is not None:
            return Genome(Genotypes.of(self.reference))
        genome = ListedGenome(
            sources, options, None if self.ld is None else read_ld_matrix(self.ld, self.ld_variants)
        )
        require(
            genome.placed or (scope.genes is None and scope.region is None and scope.window == CIS_WINDOW),
            "--genes, --region and --window need positions, which the summary statistics do not have. "
            "Add the columns chrom and pos, or give --reference.",
        )
        return genome


def has_alleles(genome: VariantMap) -> bool:
    return not isinstance(genome, ListedGenome) or genome.lettered


def people_behind(genome: VariantMap, ld_people: int | None) -> tuple[int, list[str]]:
    if ld_people is not None:
        return ld_people, []
    if isinstance(genome, Genome):
        return genome.genotypes.shape[0], []
    note = (
        f"{genome.label} is taken to be from {ASSUMED_PEOPLE} other people. If it is from more, or from the "
        "study's own, --ld-people gives sharper results."
    )
    return ASSUMED_PEOPLE, [note]


def with_ld_notes(scanned: Scanned, genome: VariantMap) -> Scanned:
    """Also hides the order that stood in for positions, if there were none."""
    if not isinstance(genome, ListedGenome):
        return scanned
    exposures = scanned.exposures
    if not genome.placed:
        hidden = ("chrom", "start", "end", "lead_pos")
        exposures = exposures.with_columns(pl.lit(None, exposures[name].dtype).alias(name) for name in hidden)
    return replace(scanned, exposures=exposures, notes=[*genome.notes, *scanned.notes])


def method_names(methods: Names | None, known: Sequence[str], default: Sequence[str]) -> tuple[str, ...]:
    names = list(default) if methods is None else [name.lower() for name in as_list(methods)]
    unknown = [name for name in names if name not in (*known, "all")]
    require(
        names and not unknown,
        f"--methods cannot be {listing(unknown) or 'empty'}. Choose from: {', '.join(known)}, all.",
    )
    return tuple(known if "all" in names else dict.fromkeys(names))


def require_traits(flag: str, names: Sequence[str], scanned: Scanned) -> None:
    known = [*scanned.outcomes, *scanned.exposures["exposure"]]
    unknown = sorted(set(names) - set(known))
    require(not unknown, f"{flag} names {listing(unknown)}, but the traits are: {listing(known)}.")
