"""A made-up `cis` result of any size, whose verdicts are known and whose names are long."""

import numpy as np
import polars as pl
from scipy.special import ndtr

import omicmr

GENES_PER_LOCUS = 5
# Of every hundredth locus, for every fifth outcome. The gene with the least p is only linked.
VERDICTS, PIPS, Z = (
    ["linked", "causal", "none", "linked", "none"],
    [0.02, 0.99, 0.0, 0.01, 0.0],
    [14, 9, 1, -6, 0.5],
)
SETTINGS = {"p_threshold": 5e-8, "reference": "reference", "seed": 1}


def gene_id(number):
    return f"ENSG{183486 + number:011}.12"


def outcome_name(number):
    return f"I9_CORONARY_ATHEROSCLEROSIS_AND_ANGINA_WIDE_{number:04}"


def evidence_table(genes, outcomes):
    gene, outcome = np.tile(np.arange(genes), outcomes), np.repeat(np.arange(outcomes), genes)
    locus, place = np.divmod(gene, GENES_PER_LOCUS)
    is_hit = (locus % 100 == outcome % 7) & (outcome % 5 == 0)
    z = np.where(is_hit, np.take(Z, place), np.random.default_rng(0).normal(size=len(gene)))
    start = 1_000_000 + locus // 22 * 2_000_000 + place * 40_000
    return pl.DataFrame(
        {
            "exposure": pl.Series(map(gene_id, range(genes))).gather(gene),
            "outcome": pl.Series(map(outcome_name, range(outcomes))).gather(outcome),
            "verdict": pl.Series(VERDICTS).gather(np.where(is_hit, place, 2)),
            "pip": np.where(is_hit, np.take(PIPS, place), 0.001),
            "beta": 0.03 * z,
            "ci_low": 0.03 * (z - 1.96),
            "ci_high": 0.03 * (z + 1.96),
            "p": 2 * ndtr(-np.abs(z)),
            "locus": locus,
            "chrom": pl.Series(locus % 22 + 1).cast(pl.String),
            "gene_start": start,
            "gene_end": start + 25_000,
            "lead_pos": start + 3_000,
        }
    ).with_columns(fdr=1 - pl.col("pip"), status=pl.lit("ok"))


def variants_table():
    """Of the first locus and outcome. The outcome has the causal gene's peak."""
    random, pos = np.random.default_rng(0), np.arange(950_000, 1_250_000, 400)
    r = np.exp(-np.abs(pos - 1_003_000 - 40_000 * np.arange(GENES_PER_LOCUS)[:, None]) / 50_000)
    r *= random.random(len(pos)) ** 0.5
    shared = {
        "variant": [f"chr1_{at}_A_G_b38" for at in pos],
        "pos": pos,
        "outcome_z": 9 * r[1] + random.normal(size=len(pos)),
    }
    return pl.concat(
        pl.DataFrame(
            shared | {"exposure_z": 20 * own + random.normal(size=len(pos)), "r2": own**2}
        ).with_columns(exposure=pl.lit(gene_id(gene)), outcome=pl.lit(outcome_name(0)), chrom=pl.lit("1"))
        for gene, own in enumerate(r)
    )


def screen(genes, outcomes):
    evidence = evidence_table(genes, outcomes)
    estimates = evidence.drop("verdict").with_columns(method=pl.lit("sparse"))
    result = omicmr.Result({"evidence": evidence, "estimates": estimates, "variants": variants_table()})
    result.run = {"command": "cis", "version": omicmr.__version__, "settings": SETTINGS, "inputs": {}}
    return result
