"""The false discovery rate and power at a nominal 0.05, on the real metabolite effects.

The outcome is simulated with AMD's standard errors, from causal exposures that are drawn at random.
"""

import numpy as np
from omicmr.methods.bma.design import check_design, correlations
from scipy.stats import sem
from threadpoolctl import threadpool_limits

from omicmr.io.wide import read_wide
from omicmr.methods.bma import summaries
from omicmr.methods.bma.permutations import permutation_test
from omicmr.methods.bma.search import Search, average_models
from omicmr.methods.multiple_testing import benjamini_hochberg
from tests.bma_data import AMD_30, nmr_wide, problem_of, read

LEVEL, REPLICATES = 0.05, 1000
# The fewest with which one exposure of 30 can pass Benjamini-Hochberg. They cost the most.
PERMUTATIONS, PERMUTED_REPLICATES = 640, 150
EFFECTS = {"0": [], "1 of 0.3": [0.3], "1 of 0.6": [0.6], "4 of 0.3": [0.3] * 4, "4 of ±0.6": [0.6, -0.6] * 2}
# The typical standard error of the metabolites' effects.
EXPOSURE_SE = 0.012


def shares(picked, causal):
    """The share of the picks that are false, and of the causal ones that are picked."""
    return (picked & ~causal).sum() / max(picked.sum(), 1), (picked & causal).sum() / max(causal.sum(), 1)


def study(wide, replicates, permuted=0, exposure_se=0.0):
    table = read_wide(wide)
    outcome = table.index("amd")
    design = check_design(table, outcome, [j for j in range(len(table.traits)) if j != outcome], set(), True)
    beta, se = design.of_exposures(table.beta), table.se[design.rows, outcome][:, None]
    print(f"{beta.shape[1]} exposures, further error in their effects {exposure_se}")
    for name, effects in EFFECTS.items():
        random, found = np.random.default_rng(1), {"fdr": [], "groups": [], "p_bh": []}
        for replicate in range(replicates):
            theta = random.permutation(np.pad(effects, (0, beta.shape[1] - len(effects))))
            y = (beta / se) @ theta + random.standard_normal(len(beta))
            measured = beta + exposure_se * random.standard_normal(beta.shape)
            problem, search = problem_of(measured / se, y), Search("sampler", precision=0.01, seed=replicate)
            posterior = average_models(problem, search)
            found["fdr"].append(shares(summaries.posterior_fdr(posterior.mip) <= LEVEL, theta != 0))
            groups = summaries.group_exposures(correlations(measured), posterior.mip, 0.8)
            group_fdr = summaries.posterior_fdr(
                summaries.group_inclusion(groups, posterior.mip, posterior.draws)
            )
            found["groups"].append(shares(group_fdr <= LEVEL, np.bincount(groups, theta != 0) > 0))
            if replicate < permuted:
                p = permutation_test(problem, search, PERMUTATIONS).p
                found["p_bh"].append(shares(benjamini_hochberg(p) <= LEVEL, theta != 0))
        figures = {rule: np.array(rows).T for rule, rows in found.items() if rows}
        cells = (
            f"{rule} {false.mean():.3f} ± {sem(false):.3f}, power {power.mean():.2f}"
            for rule, (false, power) in figures.items()
        )
        print(f"  {name}:", "; ".join(cells), flush=True)


if __name__ == "__main__":
    with threadpool_limits(1):
        study(read(AMD_30), REPLICATES, PERMUTED_REPLICATES)
        study(nmr_wide(), REPLICATES // 2)
        study(read(AMD_30), REPLICATES // 2, exposure_se=EXPOSURE_SE)
