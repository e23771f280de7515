"""False and true further signals, and noise outcomes, when LD is from a reference of other people.

Run as `python -m benches.studies.reference_ld [REFERENCES] [SEED]`. Each reference is drawn anew, on a new window,
and serves 25 regions of each kind. Every figure comes from a command, with its defaults.

For `mrlink` the study's LD is that of the exposure and outcome cohorts, and a reference is drawn from the third
cohort. For `kg_chr20` the study's LD is that of its 503 people, and a reference draws from them with replacement.
"""

import sys
from typing import NamedTuple

import numpy as np
import pandas as pd
import polars as pl

import omicmr
from tests.shared import SHARED

STUDY_SIZE, VARIANTS, REGIONS = 100_000, 1500, 25
LEAD_Z = (20, 40, 100, 200)
TWO = "40 and 15"
# For each lead's z and each reference.
NOISE_EXPOSURES, NOISE_OUTCOMES = 3, 100
ESTIMATORS = ["sparse", "ivw", "link2"]
QUIET = {"report": False, "threads": 1}


class Region(NamedTuple):
    """`study` has a column of unit length for each variant."""

    reference: omicmr.Genotypes
    variants: pl.DataFrame
    study: np.ndarray

    def scores(self, effects, rng):
        """A row of z-scores for each row of joint effects, against the trait's whole variance."""
        noise = rng.standard_normal((len(effects), len(self.study)), dtype=np.float32)
        return ((effects.astype(np.float32) @ self.study.T + noise) @ self.study).astype(float)

    def table(self, names, scores):
        sd = np.sqrt(2 * STUDY_SIZE * self.variants["eaf"] * (1 - self.variants["eaf"])).to_numpy()
        se = np.sqrt(1 - scores**2 / STUDY_SIZE) / sd
        return pl.concat([self.variants] * len(names)).with_columns(
            trait=np.repeat(names, len(sd)), beta=(scores / sd).ravel(), se=se.ravel(), n=STUDY_SIZE
        )


def draw_region(source, people, rng):
    cohorts = [f"mrlink/{name}_cohort" for name in ("exposure", "outcome", "reference")]
    files = [
        omicmr.Genotypes(SHARED / "data" / name)
        for name in (cohorts if source == "mrlink" else ["kg_chr20/eur503"])
    ]
    start = rng.integers(files[0].shape[1] - VARIANTS)
    files = [file.subset(variants=slice(start, start + VARIANTS)) for file in files]
    variants = files[0].variant_table
    counts = [
        np.where(file.variant_table["effect_allele"] == variants["effect_allele"], own, 2 - own)
        for file in files
        for own in [np.nan_to_num(file.read(threads=1))]
    ]
    study = np.vstack(counts[:2])
    reference = counts[-1][rng.choice(len(counts[-1]), people, replace=source != "mrlink")]
    frequency = study.mean(0, dtype=float) / 2
    usable = (np.abs(reference.mean(0) / 2 - 0.5) < 0.4895) & (np.abs(frequency - 0.5) < 0.498)
    usable &= variants["variant"].is_unique().to_numpy()
    variants, study = variants.filter(usable), study[:, usable] - study[:, usable].mean(0)
    return Region(
        omicmr.Genotypes(reference[:, usable], variants.to_pandas()),
        variants.with_columns(eaf=frequency[usable]),
        study / np.linalg.norm(study, axis=0),
    )


def draw_traits(region, rng):
    """The truth of each trait, and their summary statistics."""
    kinds, count = np.repeat([*map(str, LEAD_Z), TWO], REGIONS), region.variants.height
    causal = rng.integers(count, size=len(kinds))
    z = np.array([40.0 if kind == TWO else float(kind) for kind in kinds])
    effects, planted = np.zeros((len(kinds), count)), causal.copy()
    effects[np.arange(len(kinds)), causal] = z / np.sqrt(1 + z**2 / STUDY_SIZE)
    for row in np.flatnonzero(kinds == TWO):
        planted[row] = rng.choice(np.flatnonzero((region.study[:, causal[row]] @ region.study) ** 2 < 0.2))
        effects[row, planted[row]] = rng.choice([-15, 15])
    names = [f"T{row}" for row in range(len(kinds))]
    truth = pd.DataFrame({"z": kinds, "causal": region.variants["variant"][planted].to_list()}, names)
    return truth, region.table(names, region.scores(effects, rng))


def signals(region, truth, stats, rng):
    """For each trait, whether each method found a second signal, and whether a set holds the last causal variant."""
    ld = {"reference": region.reference, **QUIET}
    counts = {"cojo": omicmr.cojo(sumstats=stats, **ld).instruments.groupby("exposure").size()}
    one_signal = 12.0 * (np.arange(region.variants.height) == region.variants["eaf"].arg_max())
    partner = region.table(["partner"], region.scores(one_signal[None], rng))
    pairs = omicmr.coloc(
        exposure_stats=stats, outcome_stats=partner, methods=["cond", "mask", "susie"], **ld
    ).coloc
    for method, own in pairs.groupby("method"):
        counts[f"coloc {method}"] = own.groupby("exposure").exposure_hit.nunique()
    held = {}
    for method in ("subsets", "susie"):
        sets = omicmr.finemap(sumstats=stats, method=method, **ld).credible_sets
        counts[f"finemap {method}"] = sets.groupby("exposure").size()
        holds = [
            truth.causal[name] in variants.split(",")
            for name, variants in zip(sets.exposure, sets.variants, strict=True)
        ]
        held[f"held, {method}"] = truth.index.isin(sets.exposure[holds])
    return (pd.DataFrame(counts).reindex(truth.index) > 1).assign(z=truth.z, **held)


def noise_tests(region, truth, stats, rng):
    chosen = truth[truth.z != TWO].groupby("z").head(NOISE_EXPOSURES)
    names = [f"N{row}" for row in range(NOISE_OUTCOMES)]
    noise = region.table(names, region.scores(np.zeros((len(names), region.variants.height)), rng))
    estimates = omicmr.cis(
        exposure_stats=stats.filter(pl.col("trait").is_in(chosen.index.tolist())),
        outcome_stats=noise,
        reference=region.reference,
        methods=ESTIMATORS,
        joint=False,
        **QUIET,
    ).estimates
    return estimates[["method", "p"]].assign(z=truth.z[estimates.exposure].to_numpy())


def main(references=2, seed=1):
    rng, found, tested = np.random.default_rng(seed), [], []
    for source in ("mrlink", "kg_chr20"):
        for people in (500, 5000):
            for _ in range(references):
                region = draw_region(source, people, rng)
                traits = draw_traits(region, rng)
                found.append(signals(region, *traits, rng).assign(ld=source, people=people))
                tested.append(noise_tests(region, *traits, rng).assign(ld=source, people=people))
    found, tested = pd.concat(found), pd.concat(tested).dropna()
    print(
        f"Share of {references * REGIONS} regions with a second signal, and with the causal variant in a set"
    )
    print(found.groupby(["ld", "people", "z"], sort=False).mean().round(3).to_string())
    print(
        found[found.z != TWO]
        .drop(columns="z")
        .groupby(["ld", "people"], sort=False)
        .mean()
        .round(4)
        .to_string()
    )
    for keys in (["ld", "people"], ["z"]):
        rates = tested.groupby(["method", *keys]).p.agg(
            tests="size",
            below_5_percent=lambda p: (p < 0.05).mean(),
            below_0_1_percent=lambda p: (p < 0.001).mean(),
        )
        print("\nOutcomes of pure noise", rates.round(4).to_string(), sep="\n")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
