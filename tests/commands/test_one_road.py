"""Every scan command takes one road to its loci, so all of them treat bad statistics alike."""

import numpy as np
import pytest

import omicmr
from omicmr.commands.designs.transcriptome import OUTCOME_STATS
from tests.studies import WINDOW

COMMANDS = ("cis", "link", "coloc", "finemap", "cojo", "clump")


@pytest.fixture(scope="module")
def run(study):
    def scan(command, stats):
        inputs = {
            "cis": {"exposure_stats": stats, "outcome_stats": study.folder / OUTCOME_STATS, "methods": "ivw"},
            "coloc": {
                "exposure_stats": stats,
                "outcome_stats": study.folder / OUTCOME_STATS,
                "methods": "abf",
            },
            "link": {
                "exposure_stats": stats,
                "genotypes": study.cohort,
                "phenotype": study.phenotype,
                "model": "ols",
            },
        }.get(command, {"sumstats": stats})
        return getattr(omicmr, command)(**inputs, reference=study.reference, genes=study.genes, window=WINDOW)

    return scan


@pytest.fixture(scope="module")
def flipped(study):
    """Each gene's strongest row that has three close partners, where that row is strong itself."""
    rows = []
    for _, own in study.stats.groupby("trait"):
        ld = np.abs(np.asarray(study.reference.subset(variants=own.variant.tolist()).ld()))
        z = (own.beta / own.se).abs() * (np.sort(ld)[:, -4] > 0.85)
        rows += [z.idxmax()] * int(z.max() > 10)
    assert len(rows) >= 3
    return study.stats.loc[rows]


@pytest.mark.parametrize("command", COMMANDS)
def test_the_same_flipped_rows_are_dropped_for_the_same_reason(command, study, run, flipped):
    stats = study.stats.copy()
    stats.loc[flipped.index, "beta"] *= -1
    dropped = run(command, stats).dropped.query("reason == 'its effect contradicts its partners in LD'")
    assert set(zip(dropped.trait, dropped.variant, strict=True)) == set(
        zip(flipped.trait, flipped.variant, strict=True)
    )


@pytest.mark.parametrize("command", COMMANDS)
def test_the_same_random_signs_are_refused(command, study, run):
    signs = np.random.default_rng(0).choice([-1, 1], len(study.stats))
    with pytest.raises(omicmr.InputError, match="do not follow the effect alleles"):
        run(command, study.stats.assign(beta=study.stats.beta * signs))
