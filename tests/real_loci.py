"""`cis` on the two real loci of the shared data."""

import omicmr


def mx2(shared):
    folder, alleles = shared / "data/real_loci/mx2", "effect_allele=alt,other_allele=ref"
    return omicmr.cis(
        exposure_stats=folder / "MX2.eQTL.txt.gz",
        outcome_stats=folder / "MX2.GWAS.txt.gz",
        ld=folder / "ld.txt.gz",
        ld_variants=folder / "ld_variants.tsv",
        ld_people=106,
        exposure_columns=f"{alleles},beta=slope,se=slope_se",
        outcome_columns=alleles,
    )


def pcsk9(shared):
    folder = shared / "data/real_loci/pcsk9"
    return omicmr.cis(exposure_stats=folder / "LDL.ma", outcome_stats=folder / "CAD.ma", ld=folder / "ld.tsv")
