"""`omicmr finemap`."""

import polars as pl

from omicmr.analyses.finemap import MIN_LISTED_PIP, SCHEMAS, FinemapAnalysis
from omicmr.analyses.shared_instruments import sharing_survey
from omicmr.base.errors import listing, require
from omicmr.base.seeds import DEFAULT_SEED
from omicmr.base.types import FilePath, Names, Table, Tables
from omicmr.commands.command import command
from omicmr.commands.summary_inputs import LdFlags, has_alleles, people_behind, with_ld_notes
from omicmr.io.dataframes import to_pandas
from omicmr.io.sumstats import ReadOptions
from omicmr.ld.genotypes import Genotypes
from omicmr.loci.cluster import Scheduler
from omicmr.loci.execution import Execution
from omicmr.loci.prepare import misfit_notes
from omicmr.loci.scan import MAX_LISTED_APART, scan, status_note
from omicmr.loci.windows import CIS_WINDOW, Scope
from omicmr.methods.cojo import require_maf
from omicmr.methods.finemap import FinemapSettings
from omicmr.result import Result
from omicmr.store.ingest import Needs

_ROUGH_PIP_SE = 0.05


@command
def finemap(
    *,
    sumstats: Tables,
    reference: FilePath | Genotypes | None = None,
    ld: Table | None = None,
    ld_variants: Table | None = None,
    ld_people: int | None = None,
    max_causal: int = FinemapSettings.max_causal,
    coverage: float = FinemapSettings.coverage,
    prior_z: float | None = None,
    exposures: Names | None = None,
    genes: Table | None = None,
    region: str | None = None,
    window: int = CIS_WINDOW,
    maf: float = 0.0,
    columns: Names | None = None,
    frequencies: Table | None = None,
    sample_size: int | None = None,
    seed: int = DEFAULT_SEED,
    scheduler: Scheduler = None,
    threads: int = 0,
    out: FilePath | None = None,
) -> Result:
    """Find each trait's causal variants: their posterior probabilities, credible sets and best configurations.

    With several traits, `sharing` tells how often they have the same variants, or variants in LD.

    Args:
        max_causal: The most causal variants that a region may have.
        coverage: The probability with which a credible set holds a causal variant.
        prior_z: The prior standard deviation of a causal variant's z-score. By default the region's largest
            z-score, or 5 if that is more.
    """
    flags = LdFlags(reference, ld, ld_variants)
    require(flags.given, "finemap needs LD. Give genotypes with --reference, or a matrix with --ld.")
    require_maf(maf)
    options, scope = (
        ReadOptions(columns, frequencies, sample_size, exposures),
        Scope.of(genes, region, window),
    )
    genome = flags.open(sumstats, options, scope)
    people, notes = people_behind(genome, ld_people)
    analysis = FinemapAnalysis(
        FinemapSettings(max_causal, coverage, prior_z), maf, genome.label, seed, people
    )
    needs = Needs("Fine-mapping", ("beta", "se"), alleles=has_alleles(genome))
    scanned = scan(
        sumstats, options, needs, scope, {"reference": genome}, analysis, Execution(threads, scheduler, out)
    )
    scanned = with_ld_notes(scanned, genome)
    notes = [*scanned.notes, *notes, *misfit_notes(scanned.tables)]
    found = {name: scanned.tables.get(name, pl.DataFrame(schema=schema)) for name, schema in SCHEMAS.items()}
    traits = scanned.exposures.join(found["fits"], on="exposure", how="left", maintain_order="left")
    traits = traits.with_columns(status=pl.coalesce("status", "fit_status")).drop("fit_status")
    traits, sharing = sharing_survey(traits, found["chosen"], genome, threads)
    if len(full := traits.filter(pl.col("at_max_causal") > 0.5)["exposure"]):
        notes.append(
            f"The most causal variants allowed are likely in {listing(full)}. Raise --max-causal, or check the LD."
        )
    if len(rough := found["variants"].filter(pl.col("pip_se") > _ROUGH_PIP_SE)["exposure"].unique().sort()):
        notes.append(
            f"Some pip of {listing(rough)} is rough, since its signals are hard to sample. See pip_se."
        )
    if traits.height > MAX_LISTED_APART:
        notes.append(
            f"variants lists only those in a credible set or with a pip of {MIN_LISTED_PIP} or more."
        )
    tables = {
        "variants": found["variants"].sort("exposure", -pl.col("pip"), maintain_order=True),
        "credible_sets": found["credible_sets"].sort("exposure", maintain_order=True),
        "configurations": found["configurations"].sort("exposure", maintain_order=True),
        "exposures": traits.drop("trait"),
        "sharing": sharing,
        "dropped": scanned.tables["dropped"],
    }
    notes.append(status_note(traits["status"]))
    return Result({name: to_pandas(table) for name, table in tables.items()}, notes)
