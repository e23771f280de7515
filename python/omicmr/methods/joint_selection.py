"""The old road's way to the methods. It goes with that road."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, cast

import numpy as np

from omicmr.base.types import Floats, Ints
from omicmr.data.marginals import Marginals
from omicmr.ld import Ld
from omicmr.ld.access import Linkage, MatrixPanel
from omicmr.ld.sources import MatrixSource, PanelSource
from omicmr.methods.clump import ClumpSettings, clump
from omicmr.methods.cojo import CojoSettings, JointEffects, cojo_many


@dataclass(frozen=True)
class Statistics:
    variants: Ints
    positions: Ints
    beta: Floats
    se: Floats
    frequency: Floats
    phenotypic_variance: float


def as_ld(linkage: Linkage, people: int = 0) -> Ld:
    ld = object.__new__(Ld)
    if isinstance(linkage, MatrixPanel):
        r = cast(Any, linkage.r)
        ld._start(MatrixSource(r, np.full(len(r), np.nan)), len(r), people, 0, None)
        return ld.take(linkage.rows)
    source = object.__new__(PanelSource)
    source.__dict__["panel"] = linkage
    ld._start(source, len(source.frequencies), people, 0, None)
    return ld


def select_jointly(
    panel: Linkage, traits: Sequence[Statistics], settings: CojoSettings, threads: int
) -> list[JointEffects]:
    ld = as_ld(panel)
    pairs = [
        (
            Marginals(t.beta, t.se, t.frequency, None, t.phenotypic_variance),
            ld.take(t.variants).with_positions(t.positions),
        )
        for t in traits
    ]
    return cojo_many(pairs, settings, threads)


def clump_owners(
    panel: Linkage, variants: Ints, positions: Ints, strength: Floats, r2: float, window: int, threads: int
) -> Ints:
    return clump(
        strength, as_ld(panel).take(variants).with_positions(positions), ClumpSettings(r2, window), threads
    )
