"""Judges each input against the reference once, on a sample that the order of its rows does not affect."""

import numpy as np
import polars as pl

from omicmr.harmonisation import AlignmentRules, check_file
from omicmr.loci.genome import NOWHERE, Genome
from omicmr.store.ingest import Intake

SAMPLE_ROWS = 5_000
_RUNS = 20


def judge_files(intake: Intake, threads: int) -> dict[int, AlignmentRules]:
    """A verdict for each file with a spooled row. If there is none, the first file is judged to say why."""
    if not intake.spool.index.height:
        example = intake.files[0].example
        if example.height and (intake.genome.locate(example) == NOWHERE).all():
            _judge(intake, 0, example, threads)
        return {}
    files = np.array([series.file for series in intake.series])
    traits = pl.Series([series.trait for series in intake.series])
    index = intake.spool.index.with_row_index("stretch")
    series = index["series"].to_numpy()
    index = index.with_columns(file=files[series], trait=traits[series], bin=pl.col("first") // 2**20)
    bins = index.group_by("file", "trait", "bin").agg("stretch", pl.sum("count"))
    bins = bins.sort(pl.struct("trait", "bin").hash())
    sample = bins.filter((pl.col("count").cum_sum() - pl.col("count")).over("file") < SAMPLE_ROWS)
    verdicts = {}
    for (file,), own in sample.sort("file").group_by("file", maintain_order=True):
        rows = intake.spool.read([(np.array(stretches), 0, 2**63 - 1) for stretches in own["stretch"]])
        named = zip(own["trait"], rows.traits, strict=True)
        table = pl.concat(
            rows.long_table(records).with_columns(trait=pl.lit(trait)) for trait, records in named
        )
        verdicts[file] = _judge(intake, file, table, threads)
    return verdicts


def judge_cohort(reference: Genome, cohort: Genome, threads: int) -> AlignmentRules:
    """How to align the reference's variants to the outcome cohort's."""
    variants = reference.genotypes.variant_table
    chosen = reference.covered_by(cohort)
    if not len(chosen):
        chosen = np.arange(min(SAMPLE_ROWS, variants.height))
    elif len(chosen) > SAMPLE_ROWS:
        # In runs, since scattered variants are slow to read from a large file.
        chosen = np.concatenate([part[: SAMPLE_ROWS // _RUNS] for part in np.array_split(chosen, _RUNS)])
    sample = variants[chosen].with_columns(eaf=reference.genotypes.frequencies(chosen, threads))
    return check_file(sample, cohort.target_for(sample, threads), reference.label, "the outcome cohort")


def _judge(intake: Intake, file: int, rows: pl.DataFrame, threads: int) -> AlignmentRules:
    target, label = intake.genome.target_for(rows, threads), intake.files[file].origin.label
    return check_file(
        rows, target, label, intake.genome.role, options=intake.options, need_alleles=intake.needs.alleles
    )
