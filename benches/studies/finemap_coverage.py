"""How often a 95% credible set holds a causal variant, by the source of the LD.

Run as `python -m benches.studies.finemap_coverage [REPLICATES] [SEED]`. The traits are those of the MR-link paper:
5,000 people, and 1 to 5 causal variants with effects of up to 0.5 an allele.
"""

import sys
import time

import numpy as np
import pandas as pd

from omicmr import Genotypes, Ld
from omicmr.data.marginals import Marginals
from omicmr.methods.association import associate
from omicmr.methods.finemap import fine_map
from omicmr.methods.outcome_groups import group_outcomes
from tests.shared import SHARED


def simulated_traits(study, replicates, rng):
    people, variants = study.shape
    causals = [rng.choice(variants, 1 + number % 5, replace=False) for number in range(replicates)]
    values = [
        study.read(at, 1) @ rng.uniform(-0.5, 0.5, len(at)) + rng.normal(0, 1.12, people) for at in causals
    ]
    (group,), _ = group_outcomes(np.transpose(values), None, np.ones(people, bool))
    return causals, associate(study.panel(1), group, True, 1)


def joint_z(z, ld):
    inverse = np.linalg.inv(ld + 1e-6 * np.eye(len(z)))
    return inverse @ z / np.sqrt(np.diag(inverse))


def score(found, causal, z):
    """`z` are the causal variants' own, given the others: what a search that knew them would see."""
    covered = {variant for credible in found.sets for variant in credible.members.tolist()}
    strong = causal[np.abs(z) > 5.45]
    certain = np.flatnonzero(found.pip > 0.9)
    return {
        "sets": len(found.sets),
        "true sets": sum(np.isin(credible.members, causal).any() for credible in found.sets),
        "set variants": len(covered),
        "significant causal": len(strong),
        "of those, in a set": len(covered.intersection(strong.tolist())),
        "pip > 0.9": len(certain),
        "of those, causal": np.isin(certain, causal).sum(),
    }


def main(replicates=200, seed=1):
    study, others = (Genotypes(SHARED / f"data/mrlink/{name}_cohort") for name in ("exposure", "reference"))
    common = study.panel(1).is_common(0.01)
    study, others = study.subset(variants=common), others.subset(variants=common)
    signs = np.where(study.variants.effect_allele == others.variants.effect_allele, 1, -1)
    causals, fitted = simulated_traits(study, replicates, np.random.default_rng(seed))
    everything, own, table = np.arange(study.shape[1]), study.panel(1), {}
    small = Genotypes(others.subset(slice(500)).read(), others.variants)
    for name, source, people, sign in (
        ("the study's own", study, 0, 1),
        ("5,000 others", others, 5000, signs),
        ("500 others", small, 500, signs),
    ):
        ld, start, runs = Ld.from_genotypes(source, people, 1), time.process_time(), []
        for number, causal in enumerate(causals):
            beta, se = fitted.effects(number, everything)
            trait = Marginals(beta * sign, se, ld.frequencies, np.full(len(se), float(study.shape[0])))
            found = fine_map(trait, ld, seed=number)
            runs.append(score(found, causal, joint_z((beta / se)[causal], own.ld(causal, 1))))
        sums = pd.DataFrame(runs).sum()
        coverage = sums["true sets"] / sums["sets"]
        table[name] = {
            **sums,
            "coverage": coverage,
            "its error": np.sqrt(coverage * (1 - coverage) / sums["sets"]),
            "CPU ms a trait": 1000 * (time.process_time() - start) / replicates,
        }
    print(pd.DataFrame(table).round(3).to_string())


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
