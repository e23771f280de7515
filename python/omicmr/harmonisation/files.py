"""Aligns summary statistics that were read whole, judging each file by itself."""

import polars as pl

from omicmr.harmonisation.alignment import Alignment, align
from omicmr.harmonisation.file_checks import check_file
from omicmr.harmonisation.matching import Target
from omicmr.io.sumstats import Sumstats


def align_sumstats(
    sumstats: Sumstats,
    target: pl.DataFrame | Target,
    target_label: str = "the reference",
    need_alleles: bool = True,
) -> tuple[Alignment, list[str]]:
    """The alignment and the notes, which include the reader's dropped rows and notes."""
    target = Target.of(target)
    parts, notes = [], list(sumstats.notes)
    for file in sumstats.files:
        verdict = check_file(
            file.rows,
            target,
            file.origin.label,
            target_label,
            options=sumstats.options,
            need_alleles=need_alleles,
        )
        parts.append(align(file.rows, target, verdict))
        notes += verdict.notes
    lost = pl.concat([*(file.unusable for file in sumstats.files), *(part.lost for part in parts)])
    return Alignment(pl.concat([part.kept for part in parts]), lost.lazy()), notes
