"""A locus is set by the genome, and not by how the work is cut."""

import numpy as np
import pandas as pd
import pytest

import omicmr
from omicmr.methods import JointSettings
from omicmr.scan.work_unit import UnitSignals
from tests.chromosomes import by_gene
from tests.studies import assert_same_tables

FIXED = JointSettings(learn=False, background=1.1)


@pytest.mark.parametrize(("exposures", "variants"), [(1, 700), (5, 2500), (17, 6000)])
def test_the_sizes_and_cuts_of_work_units_change_no_number(chromosome, exposures, variants, monkeypatch):
    expected = chromosome.cis(settings=FIXED)
    monkeypatch.setattr("omicmr.scan.units.MAX_EXPOSURES", exposures)
    monkeypatch.setattr("omicmr.analyses.genes.stretches.OWNED_VARIANTS", variants)
    monkeypatch.setattr("omicmr.scan.outcomes.UNIT_OUTCOMES", 1)
    monkeypatch.setattr("omicmr.scan.outcomes.UNIT_CELLS", 1)
    assert_same_tables(
        chromosome.cis(settings=FIXED, threads=1), expected, ["genes", "signals", "evidence"], exact=True
    )


@pytest.mark.parametrize("seed", range(3))
def test_genes_and_signals_in_no_ld_with_a_locus_change_none_of_its_numbers(chromosome, seed):
    """The chromosome is followed by a copy of itself, in other people and with far stronger signals."""
    random, reference = np.random.default_rng(seed), omicmr.Genotypes(chromosome.folder / "reference")
    shift = int(reference.variants.pos.max()) + int(random.integers(1_100_000, 2_900_000))

    def copied(table, *columns):
        moved = table.assign(**{name: table[name] + shift for name in columns})
        return moved.assign(**{name: "far" + table[name] for name in ("variant", "gene") if name in table})

    exposures, outcomes = chromosome.table("tissue1"), chromosome.table("outcome_stats")
    genes, counts = pd.read_csv(chromosome.folder / "genes.tsv", sep="\t"), reference.read()
    variants = pd.concat([reference.variants, copied(reference.variants, "pos")])
    both = {
        "reference": omicmr.Genotypes(np.hstack([counts, random.permutation(counts)]), variants),
        "exposure_stats": pd.concat(
            [exposures, copied(exposures, "pos").assign(trait="far" + exposures.trait)]
        ),
        "outcome_stats": pd.concat([outcomes, copied(outcomes, "pos").assign(beta=1.5 * outcomes.beta)]),
        "genes": pd.concat([genes, copied(genes, "start", "end")]),
    }
    expected = by_gene(chromosome.cis(settings=FIXED))
    found = by_gene(chromosome.cis(settings=FIXED, **both))
    assert len(found) > 1.8 * len(expected)
    pd.testing.assert_frame_equal(found.loc[expected.index], expected, check_exact=True)


def test_each_trait_is_fine_mapped_once(chromosome, monkeypatch):
    mapped, analyse = [], UnitSignals.__call__
    monkeypatch.setattr("omicmr.scan.units.MAX_EXPOSURES", 3)
    monkeypatch.setattr("omicmr.scan.outcomes.UNIT_OUTCOMES", 1)
    monkeypatch.setattr("omicmr.scan.outcomes.UNIT_CELLS", 1)

    def counting(self, unit, threads):
        mapped.extend(unit.names)
        return analyse(self, unit, threads)

    monkeypatch.setattr(UnitSignals, "__call__", counting)
    assert sorted(set(chromosome.cis().evidence.exposure)) == sorted(mapped)


def test_finemap_finds_the_loci_of_a_whole_gwas(chromosome):
    reference, gwas = omicmr.Genotypes(chromosome.folder / "reference"), chromosome.table("outcome_stats")
    strongest = gwas.loc[(gwas.beta / gwas.se).abs().idxmax()]
    gwas = gwas[gwas.trait == strongest.trait]
    twice = [
        pd.concat([table, table.assign(chrom="2", variant="b" + table.variant)])
        for table in (gwas, reference.variants)
    ]
    found = omicmr.finemap(
        sumstats=twice[0], reference=omicmr.Genotypes(np.tile(reference.read(), 2), twice[1])
    )
    members = set(",".join(found.credible_sets.variants).split(","))
    assert {strongest.variant, f"b{strongest.variant}"} <= members
    assert found.exposures.exposure.str.fullmatch(rf"{strongest.trait}@\d+:\d+-\d+").all()
