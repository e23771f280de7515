"""MR-link for the loci of one unit."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl

from omicmr import _core
from omicmr.analyses.instruments import joint_instruments, joint_tables
from omicmr.analyses.locus_table import MAX_PAIRS_IN_FULL, regional_table
from omicmr.base.types import Bools, Floats, Ints
from omicmr.harmonisation import AlignmentRules, align
from omicmr.ld.access import rows_of_panel
from omicmr.loci.execution import Tables, join_tables
from omicmr.loci.genome import Region
from omicmr.loci.units import AlignedTrait, Unit, align_unit, too_rare
from omicmr.methods.association import associate
from omicmr.methods.cojo import CojoSettings, JointEffects
from omicmr.methods.link.cohort import Gene, GeneFit, LinkModel, fit_genes
from omicmr.methods.outcome_groups import OutcomeGroup

# A large scan lists a gene's tags only if its raw p is below this. All of them would be millions of rows.
TAGS_LISTED_BELOW = 0.05

FIT_SCHEMA = pl.Schema(
    dict.fromkeys(("exposure", "outcome", "status"), pl.String())
    | dict.fromkeys(("n_tags", "n_people"), pl.Int64())
    | dict.fromkeys(("beta", "se", "p"), pl.Float64())
)
SPARSE_SCHEMA = pl.Schema(
    dict.fromkeys(("ci_low", "ci_high", "prob_pleiotropy", "log10_p_se"), pl.Float64())
    | {"n_candidates": pl.Int64()}
)
TAG_SCHEMA = pl.Schema(
    dict.fromkeys(("exposure", "outcome", "variant", "chrom"), pl.String()) | {"pos": pl.Int64()}
)
PLEIOTROPY_SCHEMA = pl.Schema({**TAG_SCHEMA, "probability": pl.Float64()})


def fit_schema(model: LinkModel) -> pl.Schema:
    return pl.Schema({**FIT_SCHEMA, **SPARSE_SCHEMA}) if model == "sparse" else FIT_SCHEMA


@dataclass(frozen=True)
class LinkAnalysis:
    """
    Attributes:
        to_cohort: How the reference aligns to the outcome cohort, or None if they are the same genotypes.
        outcomes: The names of the groups' columns.
    """

    model: LinkModel
    cojo: CojoSettings
    maf: float
    to_cohort: AlignmentRules | None
    groups: list[OutcomeGroup]
    outcomes: list[str]
    seed: int

    def __call__(self, unit: Unit, threads: int) -> Tables:
        reference, cohort = unit.regions["reference"], unit.regions["cohort"]
        reference_panel = reference.panel(threads)
        panel = reference_panel if self.to_cohort is None else cohort.panel(threads)
        counterparts = _Counterparts(reference, reference_panel, cohort, panel, self.to_cohort)
        absent = counterparts.absent, counterparts.reasons
        traits, dropped = align_unit(unit, reference_panel, [too_rare(reference_panel, self.maf), absent])
        joints = joint_instruments(unit, reference_panel, traits, self.cojo, threads)
        genes = [
            counterparts.gene(locus.exposure.name, cohort.span_of(locus.interval), trait.variants, joint)
            for locus, trait, joint in zip(unit.loci, traits, joints, strict=True)
            if len(joint.selected)
        ]
        parts = [joint_tables(unit, traits, joints), {"dropped": dropped}]
        if not genes:
            return join_tables(parts)
        found = fit_genes(panel, self.groups, genes, self.model, self.maf, threads, self.seed, self.outcomes)
        for group, fits in zip(self.groups, found, strict=True):
            parts.append(self._tables(group, genes, fits, cohort, unit.list_once))
            if unit.scan_size * len(self.outcomes) <= MAX_PAIRS_IN_FULL:
                own_panel = panel.among(group.cohort, threads)
                parts += self._regions(unit, traits, counterparts, own_panel, group, threads)
        return join_tables(parts)

    def _regions(
        self,
        unit: Unit,
        traits: Sequence[AlignedTrait],
        counterparts: "_Counterparts",
        panel: _core.Panel,
        group: OutcomeGroup,
        threads: int,
    ) -> Iterator[Tables]:
        fitted = associate(panel, group, True, threads)
        for locus, trait in zip(unit.loci, traits, strict=True):
            kept = fitted.testable[counterparts.place[trait.variants]]
            own, sign = trait.variants[kept], trait.sign[kept]
            places, variants = counterparts.place[own], unit.regions["reference"].variants[own]
            exposure_z, ld_rows = (trait.beta / trait.se)[kept] * sign, rows_of_panel(panel, places, threads)
            for number, column in enumerate(group.columns if len(own) else ()):
                z = exposure_z, np.divide(*fitted.effects(number, places)) * counterparts.sign[own] * sign
                yield {
                    "variants": regional_table(
                        variants, locus.exposure.name, self.outcomes[column], z, ld_rows
                    )
                }

    def _tables(
        self, group: OutcomeGroup, genes: Sequence[Gene], fits: Sequence[GeneFit], cohort: Region, large: bool
    ) -> Tables:
        each = len(group.columns)
        columns = {
            "exposure": np.repeat([gene.name for gene in genes], each),
            "outcome": [self.outcomes[column] for column in group.columns] * len(genes),
            "status": [status for fit in fits for status in fit.status],
            "n_tags": np.repeat([len(fit.tags) for fit in fits], each),
            "n_people": np.full(each * len(genes), group.people),
            **{name: np.concatenate([getattr(fit, name) for fit in fits]) for name in ("beta", "se", "p")},
        }
        table = pl.DataFrame(columns, FIT_SCHEMA, nan_to_null=True)
        if self.model == "sparse":
            return _sparse_tables(table.with_columns(n_tags=pl.lit(None, pl.Int64)), fits, cohort)
        listed = (
            np.flatnonzero(table["p"].to_numpy() < TAGS_LISTED_BELOW) if large else np.arange(table.height)
        )
        tags = [fits[row // each].tags for row in listed.tolist()]
        return {"fits": table, "tags": _variants_of(table[listed], tags, cohort)}


def _sparse_tables(table: pl.DataFrame, genes: Sequence[GeneFit], cohort: Region) -> Tables:
    fitted, fits = table["status"] == "ok", [fit for gene in genes for fit in gene.sparse]
    rows = [(fit.ci_low, fit.ci_high, fit.pleiotropy, fit.log10_p_se, fit.candidates) for fit in fits]
    done = table.filter(fitted).hstack(pl.DataFrame(rows, SPARSE_SCHEMA, orient="row"))
    probabilities = np.concatenate([np.empty(0), *(fit.carrier_probabilities for fit in fits)])
    carriers = _variants_of(done, [fit.carriers for fit in fits], cohort)
    return {
        "fits": pl.concat([done, table.filter(~fitted)], how="diagonal"),
        "pleiotropy": carriers.with_columns(probability=probabilities),
    }


def _variants_of(fits: pl.DataFrame, places: Sequence[Ints], cohort: Region) -> pl.DataFrame:
    """A row for each variant of each fit."""
    owners = fits["exposure", "outcome"][
        np.repeat(np.arange(fits.height), np.fromiter(map(len, places), int))
    ]
    variants = np.concatenate([np.empty(0, np.int64), *places])
    return owners.hstack(cohort.variants["variant", "chrom", "pos"][variants])


class _Counterparts:
    """Each reference variant's place and sign in the outcome cohort."""

    def __init__(
        self,
        reference: Region,
        reference_panel: _core.Panel,
        cohort: Region,
        panel: _core.Panel,
        verdict: AlignmentRules | None,
    ) -> None:
        count = reference.variants.height
        self.place: Ints = np.arange(count)
        self.sign: Floats = np.ones(count)
        self.reasons = pl.repeat(None, count, dtype=pl.String, eager=True)
        if verdict is not None:
            variants = reference.variants.with_columns(
                eaf=_frequencies(reference_panel), place=self.place.copy()
            )
            alignment = align(variants, cohort.variants.with_columns(eaf=_frequencies(panel)), verdict)
            kept = alignment.kept["place"].to_numpy()
            self.place[kept], self.sign[kept] = alignment.kept["target_row"], alignment.kept["sign"]
            self.reasons.scatter(alignment.lost["place"], alignment.lost["reason"])
        self.absent: Bools = self.reasons.is_not_null().to_numpy()

    def gene(self, name: str, window: tuple[int, int], candidates: Ints, joint: JointEffects) -> Gene:
        chosen = candidates[joint.selected]
        sign = self.sign[chosen]
        turned = joint.beta * sign, joint.covariance * np.outer(sign, sign)
        return Gene(name, window, JointEffects(self.place[chosen], *turned, joint.prob_not_causal))


def _frequencies(panel: _core.Panel) -> pl.Series:
    return pl.Series(panel.frequencies, nan_to_null=True)
