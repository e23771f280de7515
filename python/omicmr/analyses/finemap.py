"""Fine-mapping for the loci of one unit."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from omicmr.base.seeds import named_seed
from omicmr.base.types import Ints
from omicmr.loci.execution import Tables
from omicmr.loci.prepare import LD_MISMATCH, Checker, Trait
from omicmr.loci.units import Unit
from omicmr.methods.cojo import cojo
from omicmr.methods.finemap import FineMap, FinemapSettings, fine_map
from omicmr.methods.joint_selection import as_ld

# A large scan lists only the variants above this, and those of credible sets.
MIN_LISTED_PIP = 0.001

_TEXT, _NUMBER, _COUNT = pl.String(), pl.Float64(), pl.Int64()
SCHEMAS = {
    "variants": pl.Schema(
        {"variant": _TEXT, "pip": _NUMBER, "exposure": _TEXT, "credible_set": _COUNT, "pip_se": _NUMBER}
        | {"chrom": _TEXT, "pos": _COUNT, "z": _NUMBER}
    ),
    "credible_sets": pl.Schema(
        {
            "exposure": _TEXT,
            "credible_set": _COUNT,
            "lead_variant": _TEXT,
            "lead_pip": _NUMBER,
            "size": _COUNT,
        }
        | {"probability": _NUMBER, "purity": _NUMBER, "variants": _TEXT}
    ),
    "configurations": pl.Schema(
        {"exposure": _TEXT, "variants": _TEXT, "size": _COUNT, "posterior": _NUMBER, "log_bf": _NUMBER}
    ),
    "fits": pl.Schema(
        {"exposure": _TEXT, "fit_status": _TEXT, "n_variants": _COUNT, "n_credible_sets": _COUNT}
        | {"expected_causal": _NUMBER, "at_max_causal": _NUMBER}
    ),
    # The best configuration and COJO's instruments, for the survey of sharing.
    "chosen": pl.Schema({"exposure": _TEXT, "source": _TEXT, "chrom": _TEXT, "pos": _COUNT, "row": _COUNT}),
}


@dataclass(frozen=True)
class FinemapAnalysis:
    settings: FinemapSettings
    maf: float
    ld_label: str
    seed: int
    people: int

    def __call__(self, unit: Unit, threads: int) -> Tables:
        checker = Checker(unit, self.ld_label, threads)
        rows: dict[str, list[tuple[Any, ...]]] = {name: [] for name in SCHEMAS if name != "variants"}
        variants = [pl.DataFrame(schema=SCHEMAS["variants"])]
        for aligned in checker.aligned(unit, self.maf):
            trait = checker.exposure(aligned) if len(aligned.variants) else None
            if trait is None:
                status = LD_MISMATCH if len(aligned.variants) else "no_variants"
                rows["fits"].append((aligned.name, status, len(aligned.variants), None, None, None))
                continue
            seed = named_seed(self.seed, trait.name)
            found = fine_map(
                trait.effects,
                as_ld(checker.ld, self.people).take(trait.variants),
                self.settings,
                seed,
                threads,
            )
            variants.append(_variant_table(trait, found, checker))
            self._describe(trait, found, checker, rows)
            if unit.scan_size > 1:
                rows["chosen"] += _chosen(trait, found, checker)
        tables = {
            name: pl.DataFrame(own, SCHEMAS[name], orient="row").fill_nan(None) for name, own in rows.items()
        }
        return tables | {"variants": pl.concat(variants)} | checker.tables()

    def _describe(
        self, trait: Trait, found: FineMap, checker: Checker, rows: dict[str, list[tuple[Any, ...]]]
    ) -> None:
        names = checker.region.variants["variant"]

        def named(members: Ints | list[int]) -> list[str]:
            return [names[place] for place in trait.variants[members].tolist()]

        for number, (members, probability, purity) in enumerate(found.sets, 1):
            ids, lead_pip = named(members), found.pip[members[0]]
            row = trait.name, number, ids[0], lead_pip, len(ids), probability, purity, ",".join(ids)
            rows["credible_sets"].append(row)
        for best, posterior, log_bf in found.best:
            rows["configurations"].append(
                (trait.name, ",".join(named(best)) or "(none)", len(best), posterior, log_bf)
            )
        at_most = found.by_size[self.settings.max_causal :].sum()
        rows["fits"].append((trait.name, "ok", len(found.pip), len(found.sets), found.pip.sum(), at_most))


def _variant_table(trait: Trait, found: FineMap, checker: Checker) -> pl.DataFrame:
    number = np.zeros(len(found.pip), np.int64)
    for count, credible in enumerate(found.sets, 1):
        number[credible.members] = count
    listed = np.flatnonzero((found.pip >= MIN_LISTED_PIP * checker.unit.list_once) | (number > 0))
    table = checker.region.variants[trait.variants[listed]].with_columns(
        pip=found.pip[listed],
        exposure=pl.lit(trait.name),
        credible_set=pl.Series(number[listed]).replace(0, None),
        pip_se=found.pip_se[listed],
        z=(trait.effects.z * trait.sign)[listed],
    )
    return table.select(SCHEMAS["variants"].names())


def _chosen(trait: Trait, found: FineMap, checker: Checker) -> list[tuple[Any, ...]]:
    region = checker.region
    joint = cojo(trait.effects, as_ld(checker.ld).take(trait.variants), threads=checker.threads)
    return [
        (
            trait.name,
            source,
            region.variants["chrom"][place],
            int(region.positions[place]),
            int(region.rows[place]),
        )
        for source, members in (("finemap", found.best[0].members), ("cojo", joint.selected.tolist()))
        for place in trait.variants[members].tolist()
    ]
