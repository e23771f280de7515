"""MR-link on GEUVADIS: indels, a repeated id, missing calls, and far more variants than people."""

import numpy as np
import pandas as pd
import pytest

import omicmr
from tests.io.genotype_writers import WRITERS


def regress(counts, trait):
    """Slopes and standard errors of a trait on each variant alone, with missing calls at the mean."""
    x, y = np.nan_to_num(counts - np.nanmean(counts, axis=0)), trait - trait.mean()
    squares = np.where(x.any(axis=0), (x**2).sum(axis=0), np.nan)
    beta = y @ x / squares
    return beta, np.sqrt((y @ y / squares - beta**2) / (len(y) - 2))


@pytest.fixture(scope="module")
def study(shared):
    folder = shared / "data/real_cis"
    genotypes = omicmr.Genotypes(folder / "geuvadis")
    counts, variants = genotypes.read().astype(float), genotypes.variants
    expression, covariates = (
        pd.read_csv(folder / f"{n}.tsv", sep="\t") for n in ("expression", "covariates")
    )
    design = np.column_stack([np.ones(len(counts)), covariates.iloc[:, 2:]])
    parts = []
    for gene, chrom, position, _ in pd.read_csv(folder / "genes.tsv", sep="\t").itertuples(index=False):
        near = ((variants.chrom == str(chrom)) & ((variants.pos - position).abs() <= 100_000)).to_numpy()
        levels = expression[gene].to_numpy()
        beta, se = regress(counts[:, near], levels - design @ np.linalg.lstsq(design, levels)[0])
        eaf = np.nanmean(counts[:, near], axis=0) / 2
        parts.append(variants[near].assign(trait=gene, eaf=eaf, beta=beta, se=se, n=len(counts)))
    lead = counts[:, variants.variant == "chr17_35244527_G_A"][:, 0]
    outcome = expression[["FID", "IID"]].assign(y=lead + np.random.default_rng(1).normal(0, 0.5, len(lead)))
    return genotypes, {"exposure_stats": pd.concat(parts), "phenotype": outcome}


@pytest.fixture(scope="module")
def from_bed(study):
    return omicmr.link(genotypes=study[0], **study[1])


def test_four_genes_have_instruments_and_the_others_a_status(from_bed):
    estimates = from_bed.estimates.set_index("exposure")
    assert len(estimates) == 80
    assert (estimates.n_instruments > 0).sum() == 4
    assert set(estimates.status[estimates.n_instruments > 0]) == {"ok"}
    assert set(estimates.status[estimates.n_instruments == 0]) == {"no_instruments"}
    assert estimates.beta["ENSG00000166750"] > 0


@pytest.mark.parametrize("kind", ["bgen", "pgen", "vcf.gz"])
def test_other_formats_give_the_same_result(study, from_bed, tmp_path, kind):
    genotypes, inputs = study
    path = WRITERS[kind](tmp_path / "a", genotypes.read(), genotypes.variants, genotypes.people.IID.tolist())
    result = omicmr.link(genotypes=path, **inputs)
    for name, table in from_bed.tables.items():
        pd.testing.assert_frame_equal(result.tables[name], table, check_exact=True)


def test_the_order_of_people_changes_nothing(study, from_bed):
    genotypes, inputs = study
    shuffled = inputs | {"phenotype": inputs["phenotype"].sample(frac=1, random_state=1)}
    pd.testing.assert_frame_equal(omicmr.link(genotypes=genotypes, **shuffled).estimates, from_bed.estimates)
