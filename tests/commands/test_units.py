"""No p-value or probability of any analysis command depends on a trait's unit."""

import numpy as np
import pandas as pd
import pytest

import omicmr
from omicmr.commands.designs.transcriptome import OUTCOME_STATS
from tests.studies import WINDOW

GENES = ["GENE03", "GENE04", "GENE05"]
UNITLESS = r"^(status|verdict|p|p_raw|fdr|pip|mip|pp\d|f|variant|credible_set|n_instruments|prob_\w+|\w+_p)$"
SCALES = [(1e-6, 1.0), (1e6, 1.0), (1.0, 1e-6), (1.0, 1e6)]


def scaled(table, factor):
    return table.assign(beta=table.beta * factor, se=table.se * factor)


@pytest.fixture(scope="module")
def run(study):
    exposure = study.stats.query("trait in @GENES")
    outcome = omicmr.convert(study.folder / OUTCOME_STATS).sumstats.query("trait == 'outcome'")
    outcome = outcome.drop(columns="neg_log10_p")
    where = {"reference": study.reference, "genes": study.genes, "window": WINDOW}
    random = np.random.default_rng(0)
    effects = random.normal(0, 0.1, (40, 3))
    effects = np.column_stack([effects, effects[:, 0] * 0.3]) + random.normal(0, 0.01, (40, 4))

    def wide(x, y):
        columns = {"variant": [f"rs{number}" for number in range(len(effects))]}
        for name, beta, factor in zip("abcy", effects.T, (x, 1, 1, y), strict=True):
            columns |= {f"beta_{name}": beta * factor, f"se_{name}": 0.01 * factor, f"n_{name}": 30_000}
        return pd.DataFrame(columns)

    def analyse(name, x, y):
        command, _, model = name.partition(" ")
        if command in ("mr", "bma"):
            return getattr(omicmr, command)(wide(x, y), outcome="y", **{"methods": "all"} if model else {})
        if command == "link":
            phenotype = study.phenotype[["IID"]].assign(outcome=study.phenotype.outcome * y)
            return study.link(exposure_stats=scaled(exposure, x), phenotype=phenotype, model=model)
        if command in ("cis", "coloc"):
            traits = {"exposure_stats": scaled(exposure, x), "outcome_stats": scaled(outcome, y)}
            return getattr(omicmr, command)(**traits, **where, methods="all")
        return getattr(omicmr, command)(sumstats=scaled(exposure, x * y), **where)

    return analyse


@pytest.mark.parametrize(
    "name",
    ["cis", "coloc", "link sparse", "link ridge", "link ols", "finemap", "cojo", "clump", "mr all", "bma"],
)
def test_scaling_a_trait_by_a_million_either_way_moves_nothing_that_has_no_unit(name, run):
    def unitless(result):
        tables = {title: table.filter(regex=UNITLESS) for title, table in result.tables.items()}
        return {title: table for title, table in tables.items() if table.shape[1]}

    expected = unitless(run(name, 1.0, 1.0))
    assert any(table.select_dtypes(float).notna().any(axis=None) for table in expected.values())
    for x, y in SCALES:
        for title, table in unitless(run(name, x, y)).items():
            pd.testing.assert_frame_equal(
                table, expected[title], rtol=1e-3, atol=1e-6, obj=f"{title} at {x}, {y}"
            )
