"""`omicmr link`."""

from typing import Literal

import numpy as np
import polars as pl

from omicmr.analyses.instruments import COJO_NEEDS, INSTRUMENT_SCHEMA, reported_instruments, with_counts
from omicmr.analyses.link import (
    PLEIOTROPY_SCHEMA,
    TAG_SCHEMA,
    TAGS_LISTED_BELOW,
    LinkAnalysis,
    fit_schema,
)
from omicmr.analyses.link_tables import estimate_table
from omicmr.analyses.locus_table import REGIONAL_SCHEMA
from omicmr.analyses.shared_instruments import with_shared_instruments
from omicmr.base.defaults import COMMON_MAF, GENOME_WIDE
from omicmr.base.errors import listing, require
from omicmr.base.seeds import DEFAULT_SEED
from omicmr.base.types import Bools, FilePath, Names, Table, Tables
from omicmr.commands.command import as_list, command
from omicmr.io.dataframes import to_pandas
from omicmr.io.people_digest import are_in, recorded_digest
from omicmr.io.phenotypes import read_covariates, read_phenotypes
from omicmr.io.sumstats import ReadOptions
from omicmr.io.sumstats.sources import list_inputs
from omicmr.io.tables import label_of
from omicmr.ld.genotypes import Genotypes
from omicmr.loci.cluster import Scheduler
from omicmr.loci.execution import Execution
from omicmr.loci.file_checks import judge_cohort
from omicmr.loci.genome import Genome
from omicmr.loci.scan import MAX_LISTED_APART, scan
from omicmr.loci.windows import CIS_WINDOW, Scope
from omicmr.methods.cojo import CojoSettings, require_maf
from omicmr.methods.link.cohort import LinkModel
from omicmr.methods.outcome_groups import group_outcomes
from omicmr.result import Result


@command
def link(
    *,
    exposure_stats: Tables,
    genotypes: FilePath | Genotypes,
    phenotype: Table,
    reference: FilePath | Genotypes | None = None,
    covariates: Table | None = None,
    model: LinkModel = "sparse",
    exposures: Names | None = None,
    outcome: Names | None = None,
    genes: Table | None = None,
    region: str | None = None,
    window: int = CIS_WINDOW,
    maf: float = COMMON_MAF,
    p_threshold: float = GENOME_WIDE,
    overlap: Literal["refuse", "exclude", "allow"] = "refuse",
    exposure_columns: Names | None = None,
    exposure_frequencies: Table | None = None,
    exposure_sample_size: int | None = None,
    scheduler: Scheduler = None,
    seed: int = DEFAULT_SEED,
    threads: int = 0,
    out: FilePath | None = None,
) -> Result:
    """Estimate each gene's or protein's effect on outcomes measured in a cohort, allowing for pleiotropy (MR-link).

    Instruments are chosen by COJO. With --out, a run that is stopped resumes when the same command is given.

    Args:
        reference: Genotypes that supply LD for COJO, of the exposure study's ancestry. The cohort by default.
        model: sparse averages over which variants are pleiotropic, and its p-values hold for a single gene.
            ridge is the paper's method, whose p-values are calibrated over 100 genes or more. ols is its
            low-power alternative.
        overlap: What to do with people who were in the `assoc` run that made the exposure statistics:
            refuse them, exclude them from the outcome cohort, or allow them if only their ids coincide.
    """
    require_maf(maf)
    require(
        model == "sparse" or seed == DEFAULT_SEED, f"--model {model} draws no random numbers. Drop --seed."
    )
    settings, scope = CojoSettings(p_threshold), Scope.of(genes, region, window)
    cohort = Genome(Genotypes.of(genotypes))
    ld = cohort if reference is None else Genome(Genotypes.of(reference, cohort.genotypes))
    people = cohort.genotypes.source.people
    measured = read_phenotypes(phenotype, people, as_list(outcome))
    adjusted = None if covariates is None else read_covariates(covariates, people)
    notes = measured.notes + (adjusted.notes if adjusted else [])
    members = cohort.genotypes.members & ~np.isnan(measured.values).all(axis=1)
    members = _without_overlap(members, people["IID"], exposure_stats, overlap, notes)
    groups, unusable = group_outcomes(
        measured.values, adjusted.values if adjusted else None, members, measured.case_control
    )
    statuses = {measured.names[column]: status for column, status in unusable.items()}
    require(
        groups,
        f"No outcome of {measured.label} can be analysed: "
        f"{listing(f'{name} ({status})' for name, status in statuses.items())}. "
        "Each must vary among the people who have genotypes and every covariate.",
    )
    to_cohort = None if ld is cohort else judge_cohort(ld, cohort, threads)
    scanned = scan(
        exposure_stats,
        ReadOptions(exposure_columns, exposure_frequencies, exposure_sample_size, exposures, "exposure"),
        COJO_NEEDS,
        scope,
        {"reference": ld, "cohort": cohort},
        LinkAnalysis(model, settings, maf, to_cohort, groups, measured.names, seed),
        Execution(threads, scheduler, out),
    )
    found = scanned.tables
    instruments = found.get("instruments", pl.DataFrame(schema=INSTRUMENT_SCHEMA))
    described = with_shared_instruments(
        with_counts(scanned.exposures, found), instruments, ld.genotypes, threads
    )
    fits = found.get("fits", pl.DataFrame(schema=fit_schema(model)))
    estimates, fit_notes, details = estimate_table(described, measured.names, statuses, fits, model)
    notes += [*scanned.notes, *(to_cohort.notes if to_cohort else ()), *fit_notes]
    if measured.case_control.any():
        notes.append("For case-control outcomes, beta is a log odds ratio.")
    if model != "sparse" and described.height > MAX_LISTED_APART:
        notes.append(
            f"tags lists only the estimates whose p, before calibration, is below {TAGS_LISTED_BELOW}."
        )
    name, schema = ("pleiotropy", PLEIOTROPY_SCHEMA) if model == "sparse" else ("tags", TAG_SCHEMA)
    tables = {
        "estimates": estimates,
        "instruments": reported_instruments(found),
        name: found.get(name, pl.DataFrame(schema=schema)).sort("exposure", "outcome", maintain_order=True),
        "variants": found.get("variants", pl.DataFrame(schema=REGIONAL_SCHEMA)).sort(
            "exposure", "outcome", maintain_order=True
        ),
        "dropped": found["dropped"],
    }
    return Result({name: to_pandas(table) for name, table in tables.items()}, notes, details)


def _without_overlap(
    members: Bools, ids: pl.Series, exposure_stats: Tables, overlap: str, notes: list[str]
) -> Bools:
    """Instruments chosen in the outcome's own people would carry their confounding into the estimate."""
    recorded = {
        recorded_digest(source): label_of(source, "exposure") for source in list_inputs(exposure_stats)
    }
    for digest, label in recorded.items():
        shared = members & are_in(ids, digest) if digest else np.zeros_like(members)
        if not shared.any():
            continue
        finding = (
            f"{shared.sum():,} people of the outcome cohort, such as {ids.filter(shared)[0]}, were in {label}"
        )
        require(
            overlap != "refuse",
            f"{finding}, which would bias the estimates toward the confounded association. Leave them out with "
            "--overlap exclude, or if only their ids coincide, give --overlap allow.",
        )
        notes.append(f"{finding}, and were {'left out' if overlap == 'exclude' else 'kept'}.")
        members = members & ~shared if overlap == "exclude" else members
    return members
