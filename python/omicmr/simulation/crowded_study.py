"""Runs the methods of `cis` on crowded scans, and scores their findings."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import polars as pl

from omicmr.analyses.genes.verdicts import contests, with_verdicts
from omicmr.analyses.scans.pair_analysis import PairAnalysis
from omicmr.analyses.scans.pairs import PairOptions
from omicmr.analyses.scans.registry import SUMMARY_METHODS
from omicmr.base.defaults import FDR_LEVEL
from omicmr.base.types import Bools, Floats
from omicmr.data.marginals import Marginals
from omicmr.data.picks import VERDICTS
from omicmr.methods.cojo import cojo_many
from omicmr.methods.joint import joint_model
from omicmr.methods.multiple_testing import bayesian_fdr, benjamini_hochberg
from omicmr.scan.locus import Exposure
from omicmr.simulation import crowded_ctwas as ctwas
from omicmr.simulation.checking import check_locus
from omicmr.simulation.crowded_design import CrowdedDesign, SimulatedLocus, truth_table

METHODS = ("joint", "ctwas", "sparse", "ivw")
# From these |z| on, both traits' signals are beyond doubt. Below this r², a direct variant is not the eQTL.
STRONG_Z, DISTINCT_R2 = 8, 0.8

_SCORES = pl.Schema(
    {"exposure": pl.String, "score": pl.Float64, "pip": pl.Float64, "fdr": pl.Float64, "verdict": pl.String}
)


def run_scan(
    simulated: Sequence[SimulatedLocus],
    design: CrowdedDesign,
    methods: Sequence[str],
    seed: int,
    threads: int,
) -> pl.DataFrame:
    """The truth with each method's `score`, by which it ranks the exposures, and its `fdr`."""
    truth = truth_table(simulated)
    checked = [replace(one, locus=check_locus(one.locus, threads)) for one in simulated]
    usable, parts = [one for one in checked if one.locus.outcomes and one.locus.exposures], []
    for method in methods:
        if not usable:
            scores = _SCORES.to_frame()
        elif method == "joint":
            scores = _joint(usable, design, seed, threads)
        else:
            scores = _ctwas(usable, threads) if method == "ctwas" else _by_p(usable, method, seed, threads)
        scores = pl.concat([_SCORES.to_frame(), scores], how="diagonal").select(_SCORES.names())
        joined = truth.join(scores, on="exposure", how="left", maintain_order="left")
        parts.append(joined.with_columns(method=pl.lit(method)))
    return pl.concat(parts)


def _joint(loci: Sequence[SimulatedLocus], design: CrowdedDesign, seed: int, threads: int) -> pl.DataFrame:
    """A gene is judged once, at its causal tissue if it has one."""
    stacks, outcomes, lds, exact = [], [], [], []
    for one in loci:
        locus = one.locus
        assert locus.outcomes is not None and locus.ld is not None
        stacks.append(
            Marginals.stack([_at_every_variant(own, len(locus.positions)) for own in locus.exposures])
        )
        outcomes.append(locus.outcomes.effects)
        lds.append(locus.ld)
        exact.append(
            one.window.exact.take(one.typed).with_positions(locus.positions) if design.own_ld else locus.ld
        )
    named = [(own.name, own.gene) for one in loci for own in one.locus.exposures]
    exposures = pl.DataFrame(named, ["exposure", "key"], orient="row")
    fit = joint_model(
        stacks, outcomes, lds, outcome_ld=exact, genes=exposures["key"].to_list(), seed=seed, threads=threads
    )
    genes, links, pairs = (pl.DataFrame(fit.tables[name]) for name in ("genes", "links", "pairs"))
    keys = exposures["key"].unique(maintain_order=True)
    genes, links = (one.with_columns(key=keys[one["gene"]], gene=keys[one["gene"]]) for one in (genes, links))
    strongest = pairs.group_by(key=exposures["key"][pairs["exposure"]]).agg(
        pl.max("association_z", "other_route")
    )
    genes = genes.join(contests(links), "key", "left").join(strongest, "key")
    genes = with_verdicts(genes.with_columns(fdr=bayesian_fdr(genes["pip"].to_numpy())), genes.height)
    causal = truth_table(loci)["exposure", "causal"]
    judged = (
        exposures.join(causal, "exposure").sort(~pl.col("causal"), "exposure").unique("key", keep="first")
    )
    return judged.join(genes, "key").select("exposure", "pip", "fdr", "verdict", score="pip")


def _at_every_variant(exposure: Exposure, count: int) -> Marginals:
    places = exposure.variants.searchsorted(np.arange(count)).clip(max=len(exposure.variants) - 1)
    return exposure.effects.take(places).without(exposure.variants[places] != np.arange(count))


def _by_p(loci: Sequence[SimulatedLocus], method: str, seed: int, threads: int) -> pl.DataFrame:
    analysis = PairAnalysis((SUMMARY_METHODS[method],), PairOptions(seed=seed))
    estimates = pl.concat(analysis(one.locus, threads)["estimates"] for one in loci)
    fdr = benjamini_hochberg(estimates["p"].to_numpy())
    return estimates.select("exposure", score=-pl.col("p"), fdr=pl.lit(fdr)).fill_nan(None)


def _ctwas(loci: Sequence[SimulatedLocus], threads: int) -> pl.DataFrame:
    """A gene's weights are its joint effects at p < 5e-8."""
    names, regions, matrices = [], [], []
    for one in loci:
        locus = one.locus
        assert locus.ld is not None
        assert locus.outcomes is not None
        z, weights = np.nan_to_num(locus.outcomes.effects.score_z[0]), []
        traits = [(exposure.effects, locus.ld.take(exposure.variants)) for exposure in locus.exposures]
        for exposure, joint in zip(locus.exposures, cojo_many(traits, threads=threads), strict=True):
            if len(joint.selected):
                own = np.zeros(len(z))
                own[exposure.variants[joint.selected]] = joint.beta / exposure.effects.se[joint.selected]
                weights.append(own)
                names.append(exposure.name)
        matrices.append(locus.ld)
        regions.append(ctwas.Region.of(z, np.reshape(weights, (-1, len(z))), locus.ld.matrix()))
    priors = ctwas.learn_priors(regions)
    fits = zip(regions, matrices, strict=True)
    pip = np.concatenate(
        [ctwas.fine_map(one, ld.matrix(), *priors)[: len(one.predictors)] for one, ld in fits]
    )
    figures = {"exposure": names, "score": pip, "pip": pip, "fdr": bayesian_fdr(pip)}
    return pl.DataFrame(figures, schema_overrides={"exposure": pl.String})


def average_precision(causal: Bools, score: Floats) -> float:
    """The mean, over causal genes, of the share that are causal among all that rank at least as high."""
    score = np.nan_to_num(score, nan=-np.inf)
    every, true = np.sort(-score), np.sort(-score[causal])
    precision = np.searchsorted(true, true, "right") / np.searchsorted(every, true, "right")
    return float(precision.mean()) if len(true) else np.nan


def score_runs(runs: pl.DataFrame) -> dict[str, pl.DataFrame]:
    """`runs` are the results of `run_scan`, with `variation` and `scan`."""
    return {"error_rates": _error_rates(runs), "calibration": _calibration(runs), "verdicts": _verdicts(runs)}


def _error_rates(runs: pl.DataFrame) -> pl.DataFrame:
    rows = []
    for (variation, method, _), scan in runs.group_by("variation", "method", "scan", maintain_order=True):
        causal, found = scan["causal"].to_numpy(), (scan["fdr"] <= FDR_LEVEL).fill_null(False).to_numpy()
        counts = int((found & causal).sum()), int((found & ~causal).sum()), int(scan["findable"].sum())
        rows.append((variation, method, *counts, average_precision(causal, scan["score"].to_numpy())))
    scans = pl.DataFrame(
        rows, ["variation", "method", "true", "false", "findable", "precision"], orient="row"
    )
    true, false, findable, precision = map(pl.col, scans.columns[2:])
    findings = (true + false).sum()
    fdr, power = false.sum() / findings, true.sum() / findable.sum().replace(0, None)
    summary = scans.fill_nan(None).group_by("variation", "method", maintain_order=True)
    return summary.agg(
        pl.len().alias("scans"),
        pl.sum("findable", "true", "false"),
        fdr=fdr,
        fdr_se=(fdr * (1 - fdr) / findings).sqrt(),
        power=power,
        power_se=true.sum().sqrt() / findable.sum().replace(0, None),
        scans_with_findings=(true + false > 0).mean(),
        average_precision=precision.mean(),
        average_precision_se=precision.std() / precision.count().sqrt(),
    ).fill_nan(None)


def _calibration(runs: pl.DataFrame) -> pl.DataFrame:
    fifth = (pl.col("pip") * 5).floor().clip(0, 4)
    bins = runs.drop_nulls("pip").group_by("variation", "method", pip_low=fifth / 5, pip_high=(fifth + 1) / 5)
    table = bins.agg(count=pl.len(), mean_pip=pl.mean("pip"), true_share=pl.mean("causal"))
    return table.sort("variation", "method", "pip_low")


def _verdicts(runs: pl.DataFrame) -> pl.DataFrame:
    """The joint model's verdicts on genes of each kind."""
    causal, other_r2 = pl.col("causal"), pl.col("other_r2")
    is_strong = pl.min_horizontal(pl.col("effect_z").abs(), "exposure_z") > STRONG_Z
    is_alone = (pl.col("n_eqtls") == 1) & ~pl.col("shares_eqtl") & other_r2.is_null()
    kinds = {
        "causal, findable": pl.col("findable"),
        "causal, one strong eQTL of its own and no other effect nearby": causal & is_strong & is_alone,
        "causal, all": causal,
        f"null, with another effect at r2 below {DISTINCT_R2}": ~causal & (other_r2 < DISTINCT_R2),
        f"null, with another effect at r2 of {DISTINCT_R2} or more": ~causal & (other_r2 >= DISTINCT_R2),
        "null, with no effect nearby": ~causal & other_r2.is_null(),
    }
    joint, verdict = runs.filter(method="joint"), pl.col("verdict").fill_null("none")
    shares = {name: (verdict == name).mean() for name in VERDICTS}
    parts = [
        joint.filter(is_of_kind).group_by("variation", genes=pl.lit(kind)).agg(count=pl.len(), **shares)
        for kind, is_of_kind in kinds.items()
    ]
    return pl.concat(parts).sort("variation", maintain_order=True)
