"""A simulated proteome study on GRCh37, and the same study as UKB-PPP, FinnGen and a GWAS would hand it out."""

import gzip
import io
import tarfile
from dataclasses import dataclass

import numpy as np
import pandas as pd

import omicmr
from omicmr.commands.designs.transcriptome import OUTCOME_STATS
from tests.studies import Study

# Each block's first and last position on GRCh37, its first on GRCh38, and whether it is reversed there.
BLOCKS = [(1, 200_000, 600_001, False), (200_001, 215_000, 805_001, True), (215_001, 10**6, 830_001, False)]
_OTHER_STRAND = str.maketrans("ACGT", "TGCA")


def on_grch38(table, position="pos"):
    """A table's positions, and its alleles if it has any, on the other build."""
    moved = table.copy()
    for first, last, target, is_reversed in BLOCKS:
        inside = table[position].between(first, last)
        along = last - table[position] if is_reversed else table[position] - first
        moved.loc[inside, position] = target + along[inside]
        for allele in {"effect_allele", "other_allele"} & set(table) if is_reversed else ():
            moved.loc[inside, allele] = table.loc[inside, allele].str.translate(_OTHER_STRAND)
    return moved


def write_chain(path):
    """From GRCh38 to GRCh37."""
    size38, size37, lines = 248_956_422, 249_250_621, []
    for number, (first, last, target, is_reversed) in enumerate(BLOCKS):
        length, start = last - first + 1, size37 - last if is_reversed else first - 1
        source = f"chr1 {size38} + {target - 1} {target - 1 + length}"
        lines += [
            f"chain 1 {source} chr1 {size37} {'+-'[is_reversed]} {start} {start + length} {number}",
            length,
            "",
        ]
    path.write_text("".join(f"{line}\n" for line in lines))
    return path


@dataclass(frozen=True)
class Proteome:
    proteins: pd.DataFrame
    outcomes: pd.DataFrame
    reference: omicmr.Genotypes
    genes: pd.DataFrame
    truth: pd.DataFrame

    @classmethod
    def simulate(cls, folder):
        study = Study.simulate(
            folder,
            10,
            causal_genes=3,
            n_outcomes=2,
            reference_people=500,
            people=20_000,
            exposure_people=8000,
        )
        variants = study.reference.variants
        # Strand cannot be told for a palindrome in a reversed block, on one build or on two.
        is_palindrome = variants.effect_allele.str.translate(_OTHER_STRAND) == variants.other_allele
        kept = ~(is_palindrome & variants.pos.between(*BLOCKS[1][:2]))
        ids = dict(zip(variants.variant[kept], "rs" + variants.pos[kept].astype(str), strict=True))

        def named(table):
            return (
                table.assign(variant=table.variant.map(ids)).dropna(subset="variant").reset_index(drop=True)
            )

        outcomes = omicmr.convert(folder / OUTCOME_STATS).sumstats.drop(columns="neg_log10_p")
        first, second = sorted(set(outcomes.trait))
        outcomes["trait"] = outcomes.trait.map({first: "finngen_R11_ASTHMA", second: "CAD"})
        reference = omicmr.Genotypes(study.reference.read()[:, kept], named(variants))
        return cls(named(study.stats), named(outcomes), reference, study.genes, study.truth)

    def genes_on_grch38(self):
        moved = self.genes.copy()
        for end in {"start", "end", "pos"} & set(moved):
            moved = on_grch38(moved, end)
        return moved

    def write_archives(self, folder):
        """A tar for each protein, with a file for its own chromosome and one with a far stronger trans signal."""
        folder.mkdir()
        for number, (gene, rows) in enumerate(self.proteins.groupby("trait")):
            name = f"{gene}_P{number:05}_OID{20000 + number}_v1_Inflammation"
            with tarfile.open(folder / f"{name}.tar", "w") as archive:
                for part in (rows, rows.assign(chrom="9", beta=5 * rows.beta)):
                    content = gzip.compress(_as_regenie(part).encode(), 1)
                    member = tarfile.TarInfo(
                        f"{name}/discovery_chr{part.chrom.iloc[0]}_{name.replace('_', ':')}.gz"
                    )
                    member.size = len(content)
                    archive.addfile(member, io.BytesIO(content))
        return folder

    def write_outcomes(self, folder, rsids=True):
        folder.mkdir()
        cad = self.outcomes.query("trait == 'CAD'")
        cad.drop(columns=["trait", "unit"]).to_csv(folder / "CAD.tsv", sep="\t", index=False)
        rows = on_grch38(self.outcomes.query("trait != 'CAD'")).sort_values("pos")
        # The builds do not always agree on which allele is the reference's.
        is_swapped = np.arange(len(rows)) % 7 == 0
        columns = {
            "#chrom": rows.chrom,
            "pos": rows.pos,
            "ref": rows.other_allele.where(~is_swapped, rows.effect_allele),
            "alt": rows.effect_allele.where(~is_swapped, rows.other_allele),
            "rsids": rows.variant if rsids else "",
            "nearest_genes": "",
            "pval": 10 ** -_neg_log10_p(rows),
            "mlogp": _neg_log10_p(rows),
            "beta": rows.beta.where(~is_swapped, -rows.beta),
            "sebeta": rows.se,
            "af_alt": rows.eaf.where(~is_swapped, 1 - rows.eaf),
        }
        pd.DataFrame(columns).to_csv(folder / "finngen_R11_ASTHMA.gz", sep="\t", index=False)
        half = int(rows.n.median()) // 2
        (folder / "finngen_R11_manifest.tsv").write_text(
            f"phenocode\tnum_cases\tnum_controls\nASTHMA\t{half}\t{half}\n"
        )
        return folder


def _neg_log10_p(rows):
    from scipy.special import log_ndtr

    return -(log_ndtr(-(rows.beta / rows.se).abs()) + np.log(2)) / np.log(10)


def _as_regenie(rows):
    """UKB-PPP gives the position on GRCh38, and in the id that on GRCh37."""
    moved = on_grch38(rows)
    ids = (
        rows.chrom
        + ":"
        + rows.pos.astype(str)
        + ":"
        + rows.other_allele
        + ":"
        + rows.effect_allele
        + ":imp:v1"
    )
    columns = {
        "CHROM": rows.chrom,
        "GENPOS": moved.pos,
        "ID": ids,
        "ALLELE0": rows.other_allele,
        "ALLELE1": rows.effect_allele,
        "A1FREQ": rows.eaf,
        "INFO": 1,
        "N": rows.n,
        "TEST": "ADD",
        "BETA": rows.beta,
        "SE": rows.se,
        "CHISQ": (rows.beta / rows.se) ** 2,
        "LOG10P": _neg_log10_p(rows),
        "EXTRA": "NA",
    }
    return pd.DataFrame(columns).sort_values("GENPOS").to_csv(sep=" ", index=False)
