"""Does LD fit a trait's summary statistics? docs/ld.md gives the rules."""

from collections.abc import Sequence
from typing import NamedTuple, Self, TypeAlias

import numpy as np

from omicmr import _core
from omicmr.base.errors import InputError
from omicmr.base.types import Bools
from omicmr.data.marginals import Marginals
from omicmr.ld import Ld

# The fields of `LdFit` as the core gives them, with the mismatched variants as a list.
Verdict: TypeAlias = tuple[list[int], bool, int, int]


class LdFit(NamedTuple):
    """
    Attributes:
        mismatched: The variants to drop.
        fits: False if the LD as a whole must not be used.
        checked: How many variants could be judged. It is 0 for a trait without a signal.
        wrong_signs: How many of the mismatched mirror their partners.
    """

    mismatched: Bools
    fits: bool
    checked: int
    wrong_signs: int

    @classmethod
    def of(cls, verdict: Verdict, n_variants: int) -> Self:
        mismatched = np.zeros(n_variants, bool)
        mismatched[verdict[0]] = True
        return cls(mismatched, *verdict[1:])

    def require(self, ld_name: str, trait: str) -> Bools:
        """The mismatched variants, or the refusal with its cause."""
        if not self.fits:
            raise InputError(self.complaint(ld_name, trait))
        return self.mismatched

    def complaint(self, ld_name: str, trait: str) -> str:
        count = int(self.mismatched.sum())
        if 2 * self.wrong_signs >= count:
            cause = (
                "have an effect opposite to what their partners in LD imply, so the signs of the LD "
                "do not follow the effect alleles. Give signed r with the allele that each row counts, "
                "or use reference genotypes"
            )
        else:
            cause = (
                "have an effect far from that of their near-perfect proxies. Check that the LD is in "
                "the order of its labels, and comes from the same ancestry and genome build"
            )
        return (
            f"{ld_name} does not fit the summary statistics of {trait}: of {self.checked} variants "
            f"that could be checked, at least {count} {cause}."
        )


def check_ld(traits: Sequence[tuple[Marginals, Ld]], threads: int = 1) -> list[LdFit]:
    """Finds the variants whose effects contradict their LD. A stack of traits gives a verdict for each row."""
    inputs, sizes = [], []
    for effects, ld in traits:
        ld.require_same_variants(effects)
        z, n = (np.ascontiguousarray(np.atleast_2d(values)) for values in (effects.z, effects.n))
        inputs.append((ld, z, n))
        sizes += [len(ld)] * len(z)
    return list(map(LdFit.of, _core.check_ld(inputs, threads), sizes))
