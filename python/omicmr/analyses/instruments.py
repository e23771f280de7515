"""The analyses that choose instruments: COJO and clumping, for the loci of one unit."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from omicmr import _core
from omicmr.base.types import Floats, Ints
from omicmr.io.sumstats import significance
from omicmr.loci.execution import Tables
from omicmr.loci.genome import Region
from omicmr.loci.units import AlignedTrait, Unit, align_unit, too_rare
from omicmr.methods.cojo import CojoSettings, JointEffects
from omicmr.methods.joint_selection import Statistics, clump_owners, select_jointly
from omicmr.store.ingest import Needs
from omicmr.store.spool import strength

COJO_NEEDS = Needs("COJO", ("beta", "se", "n"))

INSTRUMENT_SCHEMA = pl.Schema(
    dict.fromkeys(("exposure", "variant", "effect_allele"), pl.String())
    | dict.fromkeys(("beta", "se", "p", "neg_log10_p"), pl.Float64())
    | {"other_allele": pl.String(), "chrom": pl.String(), "pos": pl.Int64()}
    | dict.fromkeys(("eaf", "marginal_beta", "marginal_se"), pl.Float64())
    # Where the variant is in the reference's files. It is for later steps, and is not reported.
    | {"row": pl.Int64()}
)
COUNT_SCHEMA = pl.Schema({"exposure": pl.String(), "n_variants": pl.Int64(), "n_instruments": pl.Int64()})


@dataclass(frozen=True)
class CojoAnalysis:
    settings: CojoSettings
    maf: float

    def __call__(self, unit: Unit, threads: int) -> Tables:
        panel = unit.regions["reference"].panel(threads)
        traits, dropped = align_unit(unit, panel, [too_rare(panel, self.maf)])
        joints = joint_instruments(unit, panel, traits, self.settings, threads)
        return {**joint_tables(unit, traits, joints), "dropped": dropped}


@dataclass(frozen=True)
class ClumpAnalysis:
    r2: float
    window: int
    maf: float

    def __call__(self, unit: Unit, threads: int) -> Tables:
        region = unit.regions["reference"]
        panel = region.panel(threads)
        traits, dropped = align_unit(unit, panel, [too_rare(panel, self.maf)])
        chosen, claimed = [], [dropped]
        for locus, trait in zip(unit.loci, traits, strict=True):
            z = strength(trait.beta, trait.se, trait.neg_log10_p)
            positions = region.positions[trait.variants]
            owners = clump_owners(panel, trait.variants, positions, z, self.r2, self.window, threads)
            kept, names = owners == np.arange(len(owners)), region.variants["variant"][trait.variants]
            chosen.append(np.flatnonzero(kept))
            lost = {"variant": names.filter(~kept), "reason": "in LD with " + names[owners[~kept]]}
            claimed.append(pl.DataFrame(lost).select(pl.lit(locus.exposure.name).alias("trait"), pl.all()))
        marginal = [(t.beta[at], t.se[at], t.neg_log10_p[at]) for t, at in zip(traits, chosen, strict=True)]
        return {**_instrument_tables(unit, traits, chosen, marginal), "dropped": pl.concat(claimed)}


def joint_instruments(
    unit: Unit, panel: _core.Panel, traits: Sequence[AlignedTrait], settings: CojoSettings, threads: int
) -> list[JointEffects]:
    positions = unit.regions["reference"].positions
    statistics = [
        Statistics(t.variants, positions[t.variants], t.beta, t.se, t.eaf, t.variance) for t in traits
    ]
    return select_jointly(panel, statistics, settings, threads)


def joint_tables(unit: Unit, traits: Sequence[AlignedTrait], joints: Sequence[JointEffects]) -> Tables:
    effects = [(joint.beta, joint.se, np.full(len(joint.beta), np.nan)) for joint in joints]
    return _instrument_tables(unit, traits, [joint.selected for joint in joints], effects)


def _instrument_tables(
    unit: Unit,
    traits: Sequence[AlignedTrait],
    chosen: Sequence[Ints],
    effects: Sequence[tuple[Floats, Floats, Floats]],
) -> Tables:
    """`instruments`, for the input's own effect alleles, and the `counts` of each locus."""
    region, names = unit.regions["reference"], [locus.exposure.name for locus in unit.loci]

    def of_chosen(field: str) -> Floats:
        return np.concatenate([getattr(trait, field)[at] for trait, at in zip(traits, chosen, strict=True)])

    beta, se, stated = (np.concatenate(column) for column in zip(*effects, strict=True))
    columns = {
        "exposure": np.repeat(names, list(map(len, chosen))),
        "place": of_chosen("variants").astype(np.int64),
        "sign": of_chosen("sign"),
        "beta": beta,
        "se": se,
        "neg_log10_p": stated,
        "eaf": of_chosen("eaf"),
        "marginal_beta": of_chosen("beta"),
        "marginal_se": of_chosen("se"),
    }
    counts = [names, [len(trait.variants) for trait in traits], list(map(len, chosen))]
    return {
        "instruments": instrument_table(region, columns),
        "counts": pl.DataFrame(counts, COUNT_SCHEMA, orient="col"),
    }


def instrument_table(region: Region, columns: Mapping[str, NDArray[Any]]) -> pl.DataFrame:
    """Names the variant at each `place`, and turns it by `sign`. Columns outside the schema follow as they are."""
    places, sign, eaf = columns["place"], columns["sign"], columns["eaf"]
    variants, same = region.variants[places], pl.Series(sign > 0)
    turned = {name: columns[name] * sign for name in ("beta", "marginal_beta")}
    turned["eaf"] = np.where(sign > 0, eaf, 1 - eaf)
    table = variants.with_columns(
        *(pl.Series(name, values, nan_to_null=True) for name, values in {**columns, **turned}.items()),
        effect_allele=variants["effect_allele"].zip_with(same, variants["other_allele"]),
        other_allele=variants["other_allele"].zip_with(same, variants["effect_allele"]),
        row=region.rows[places],
    )
    neg_log10_p = significance(table)
    table = table.with_columns(neg_log10_p=neg_log10_p, p=10.0 ** -neg_log10_p.to_numpy())
    others = [name for name in columns if name not in (*INSTRUMENT_SCHEMA, "place", "sign")]
    return table.select(*INSTRUMENT_SCHEMA, *others).cast(INSTRUMENT_SCHEMA)


def with_counts(exposures: pl.DataFrame, tables: Tables) -> pl.DataFrame:
    """Adds n_variants and n_instruments, and a status for each exposure that these leave with nothing to fit."""
    counts = tables.get("counts", pl.DataFrame(schema=COUNT_SCHEMA)).group_by("exposure").sum()
    counted = exposures.join(counts, on="exposure", how="left", maintain_order="left")
    counted = counted.with_columns(pl.col("n_variants", "n_instruments").fill_null(0))
    empty = pl.when(pl.col("n_variants") == 0).then(pl.lit("no_variants"))
    return counted.with_columns(
        pl.col("status").fill_null(empty.when(pl.col("n_instruments") == 0).then(pl.lit("no_instruments")))
    )


def reported_instruments(tables: Tables) -> pl.DataFrame:
    instruments = tables.get("instruments", pl.DataFrame(schema=INSTRUMENT_SCHEMA))
    return instruments.sort("exposure", maintain_order=True).drop("row")
