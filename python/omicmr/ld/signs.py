"""Does a matrix count the alleles that it is taken to count?

PLINK 1.9 counts each variant's minor allele unless told otherwise, and PLINK 2 its major one. Both give the same
signs, which differ from the stated ones between a variant whose stated allele is major and one whose is minor.
"""

import numpy as np

from omicmr.base.errors import InputError
from omicmr.base.types import Floats, Ints
from omicmr.io.ld_matrix import LdMatrix
from omicmr.ld.linkage import Ld

# So many variants of the smaller side are held against all of the other.
_SAMPLE = 200
# Room for frequencies that are from other people than the LD.
_BOUND_MARGIN = 0.2
# Below this, no sign matters.
_SLIGHT_R = 0.05


def require_stated_alleles(matrix: LdMatrix, places: Ints, frequencies: Floats) -> None:
    """`frequencies` are of the alleles that these rows are taken to count, or NaN."""
    listed = matrix.plink_list
    if listed is not None and all(listed.with_suffix(kind).is_file() for kind in (".bim", ".bed", ".fam")):
        genotypes = (
            Ld.from_genotypes(listed.with_suffix(".bed"), threads=1) if listed.suffix == ".bim" else None
        )
        if genotypes is not None and len(genotypes) == len(matrix.r):
            own = genotypes.take(places)
            rows, columns = _sides(own.frequencies)
            if np.nansum(matrix.r[np.ix_(places[rows], places[columns])] * own.block(rows, columns)) < 0:
                raise _by_minor_alleles(matrix, f"the genotypes beside {listed}")
            return
    rows, columns = _sides(frequencies)
    r = matrix.r[np.ix_(places[rows], places[columns])]
    # Two minor alleles cannot be more negatively correlated than if no haplotype had both.
    minor = np.minimum(frequencies, 1 - frequencies)
    root_odds = np.sqrt(minor / (1 - minor))
    bound = np.outer(root_odds[rows], root_odds[columns]) + _BOUND_MARGIN
    against_stated, against_minor = (r > bound).any(1), (r < -bound).any(1)
    if against_stated.sum() >= max(3, 3 * against_minor.sum()) and (r > bound).any(0).sum() >= 3:
        raise _by_minor_alleles(matrix, "the allele frequencies")
    if matrix.is_plinks and against_minor.sum() <= against_stated.sum() and (np.abs(r) > _SLIGHT_R).any():
        raise InputError(
            f"{matrix.label} is labelled as PLINK's, which by default signs r by the minor alleles, and nothing "
            "here shows whether it did. If the matrix was made with --keep-allele-order (ref-based in PLINK 2), "
            "give `ld_variants` as a table of variant, effect_allele (the one counted) and other_allele, or as "
            "a .bim with its genotypes beside it."
        )


def _sides(frequencies: Floats) -> tuple[Ints, Ints]:
    """Variants whose counted allele is major and those whose is minor: a sample of the fewer, and the rest."""
    fewer, more = sorted((np.flatnonzero(frequencies > 0.5), np.flatnonzero(frequencies < 0.5)), key=len)
    return fewer[:: max(1, -(-len(fewer) // _SAMPLE))], more


def _by_minor_alleles(matrix: LdMatrix, witness: str) -> InputError:
    return InputError(
        f"{matrix.label} is signed by each variant's minor or major allele, as {witness} show, and not by the "
        "alleles that it is taken to count. PLINK does that by default. Make it again with --keep-allele-order "
        "(ref-based in PLINK 2) and give its .bim as `ld_variants`, or give reference genotypes."
    )
