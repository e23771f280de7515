"""Does an LD matrix fit a trait's summary statistics?

As a whole: strongly associated variants must agree with their close partners in LD. One by one: a variant
that the region's other signals leave unexplained is causal or mismatched. A causal one can depart from
what its partners predict, but not to the mirror image, nor far from a near-perfect proxy. Few rows of
LD are read, and nothing is inverted without a ridge, so singular LD and small references are fine.
"""

from collections import Counter
from typing import NamedTuple

import numpy as np

from omicmr.base.errors import require
from omicmr.base.types import Bools, Floats, Ints
from omicmr.ld.access import LdBlock, LdRows, RememberedRows, remembered

# The test of the whole takes this many of the strongest variants, and as many spread over the other strong
# ones, each with its proxies or else a few close partners.
SAMPLE = 24
MAX_PROXIES = 16
MIN_Z = 3.0
CLOSE_PARTNERS = 3
CLOSE_R = 0.8
PROXY_R = 0.95
# Where LD is costly to read, close partners are sought among this many variants on either side.
NEARBY = 256
# More faults than a few, and than this share of what was checked, condemn the whole.
FEW = 3
MAX_SHARE = 0.1
MAX_MISMATCHED = 100
# A prediction takes the signals and some partners, and allows for LD from a few hundred other people.
MAX_SIGNALS = 20
SIGNAL_Z = 5.0
PARTNERS = 8
MIN_R = 0.3
RIDGE = 0.02
SMALL_REFERENCE = 400
MISFIT_SDS = 6.0
MIRROR_TOLERANCE = 0.25


class LdFit(NamedTuple):
    """`mismatched` marks the variants to drop. If not `fits`, the LD as a whole must not be used."""

    mismatched: Bools
    fits: bool
    checked: int
    wrong_signs: int

    def require(self, ld_name: str, trait: str) -> Bools:
        """The mismatched variants, or the refusal with its cause."""
        require(self.fits, self.complaint(ld_name, trait))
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


def check_ld(z: Floats, ld_rows: LdRows, n: Floats | None = None, nearby: LdBlock | None = None) -> LdFit:
    """Finds the variants whose z-scores contradict their LD. Those with NaN are passed over.

    Args:
        n: Sample sizes. A variant with under half of the largest is passed over: its z is rightly smaller.
        nearby: The same LD, of variants that are in position order. It spares the reading of whole rows.
    """
    usable = np.isfinite(z)
    if n is not None:
        usable &= ~(n < 0.5 * np.fmax.reduce(n, initial=0))
    region = _Region(np.where(usable, z, 0.0), usable, remembered(ld_rows))
    whole = region.check_whole(nearby)
    if not whole.fits:
        return whole
    mismatched, wrong_signs = np.zeros(len(z), bool), 0
    strong = int(np.count_nonzero(np.abs(region.z) >= MIN_Z))
    # A wrong variant makes its partners look wrong too, so only the worst goes at a time.
    while (worst := region.worst_misfit()) is not None:
        mismatched[worst.variant], usable[worst.variant] = True, False
        wrong_signs += worst.mirrored
        if mismatched.sum() > max(2 * FEW, min(MAX_SHARE * strong, MAX_MISMATCHED)):
            return LdFit(mismatched, False, max(strong, int(mismatched.sum())), wrong_signs)
    return LdFit(mismatched, True, strong, wrong_signs)


def select_signals(z: Floats, usable: Bools, rows: RememberedRows) -> tuple[list[int], float]:
    """Forward selection, until no variant is left unexplained. Also gives the χ² that the signals explain."""
    signals: list[int] = []
    factor, explained = np.empty((MAX_SIGNALS, len(z))), 0.0
    left, unexplained = z * usable, np.ones(len(z))
    while len(signals) < MAX_SIGNALS and len(left):
        misfit = np.abs(left) * usable / _error(unexplained, 0.0)
        misfit[signals] = 0
        variant, k = int(misfit.argmax()), len(signals)
        if misfit[variant] < (SIGNAL_Z if signals else MIN_Z):
            break
        pivot = np.sqrt(max(unexplained[variant], 0) + RIDGE)
        factor[k] = (rows(np.array([variant]))[0] - factor[:k, variant] @ factor[:k]) / pivot
        step = left[variant] / pivot
        left, unexplained = left - step * factor[k], unexplained - factor[k] ** 2
        signals.append(variant)
        explained += float(step) ** 2
    return signals, explained


class _Misfit(NamedTuple):
    sds: float
    variant: int
    mirrored: bool


class _Region(NamedTuple):
    z: Floats
    usable: Bools
    rows: RememberedRows

    def check_whole(self, nearby: LdBlock | None) -> LdFit:
        """Counts the variants that would have to go for the close pairs to agree."""
        strong = np.flatnonzero(np.abs(self.z) >= MIN_Z)
        strong = strong[np.argsort(-np.abs(self.z[strong]), kind="stable")]
        sample = np.concatenate([strong[:SAMPLE], strong[SAMPLE :: max(1, len(strong) // SAMPLE)]])
        variants, partners, r = self._close_pairs(np.sort(sample), nearby)
        own, expected = self.z[partners], r * self.z[variants]
        mirrored = _mirrors(own, expected, 0.4) & (np.abs(own - expected) > 5)
        clashing = mirrored | (np.abs(r) >= PROXY_R) & _far_apart(own, expected)
        pairs = np.sort([variants, partners], axis=0)
        conflicts = dict(
            zip(map(tuple, pairs.T[clashing].tolist()), mirrored[clashing].tolist(), strict=True)
        )
        faulty, wrong_signs = np.zeros(len(self.z), bool), 0
        rare = len(conflicts) <= MAX_SHARE * len(set((pairs[0] * len(self.z) + pairs[1]).tolist()))
        while conflicts:
            ((variant, _),) = Counter(member for pair in conflicts for member in pair).most_common(1)
            faulty[variant] = True
            wrong_signs += any(mirrored for pair, mirrored in conflicts.items() if variant in pair)
            conflicts = {pair: mirrored for pair, mirrored in conflicts.items() if variant not in pair}
        return LdFit(faulty, rare or int(faulty.sum()) <= FEW, len(set(pairs.ravel().tolist())), wrong_signs)

    def worst_misfit(self) -> _Misfit | None:
        signals, _ = select_signals(self.z, self.usable, self.rows)
        misfits = [misfit for variant in signals if (misfit := self._judge(variant, signals))]
        if not misfits:
            return None
        # Of two variants that contradict each other, the one that fits the rest less well is at fault.
        worst = max(misfits)
        rivals = self._partners(worst.variant, self.rows(np.array([worst.variant]))[0], CLOSE_R, 2).tolist()
        return max([worst, *(misfit for rival in rivals if (misfit := self._judge(rival, signals)))])

    def _close_pairs(self, sample: Ints, nearby: LdBlock | None) -> tuple[Ints, Ints, Floats]:
        """Each variant with its proxies, or else its few closest partners, and their r."""
        found = [(sample[:0], sample[:0], np.empty(0))]
        for run in np.split(sample, np.flatnonzero(np.diff(sample // NEARBY)) + 1) if len(sample) else []:
            if nearby is None:
                columns, block = np.arange(len(self.z)), np.array(self.rows(run))
            else:
                columns = np.arange(max(run[0] - NEARBY, 0), min(run[-1] + NEARBY + 1, len(self.z)))
                block = nearby(run, columns)
            row, column = np.nonzero((np.abs(block) >= CLOSE_R) & self.usable[columns])
            found.append((run[row], columns[column], block[row, column]))
        variants, partners, r = map(np.concatenate, zip(*found, strict=True))
        order = np.lexsort((-np.abs(r), variants))
        order = order[(variants != partners)[order]]
        rank = np.arange(len(order)) - np.searchsorted(variants[order], variants[order])
        kept = order[rank < np.where(np.abs(r[order]) >= PROXY_R, MAX_PROXIES, CLOSE_PARTNERS)]
        return variants[kept], partners[kept], r[kept]

    def _judge(self, variant: int, signals: list[int]) -> _Misfit | None:
        (row,), own = self.rows(np.array([variant])), self.z[variant]
        partners = self._partners(variant, row, MIN_R, PARTNERS)
        if len(partners) == 0:
            return None
        # Agreement with the closest partners spares the reading of their rows.
        proxied, alone = abs(row[partners[0]]) >= PROXY_R, (row * self.z)[partners[:CLOSE_PARTNERS]]
        if not (own * alone < 0).any() and not (proxied and _far_apart(own, alone).any()):
            return None
        given = np.setdiff1d(np.union1d(partners, signals), [variant])
        among = np.array([other[given] for other in self.rows(given)]) + RIDGE * np.eye(len(given))
        weights, joint = np.linalg.lstsq(among, np.column_stack([row[given], self.z[given]]))[0].T
        expected, known = weights @ self.z[given], weights @ row[given]
        sds = float(abs(own - expected) / _error(1 - known, abs(joint @ self.z[given])))
        # Among a few weakly linked variants, opposite effects are as likely real.
        informed = known >= CLOSE_R**2 or (known >= 0.3 and len(partners) == PARTNERS)
        mirrored = bool(informed and _mirrors(own, expected, MIRROR_TOLERANCE))
        deserted = proxied and _far_apart(own, expected) and _far_apart(own, alone[0])
        return _Misfit(sds, variant, mirrored) if sds > MISFIT_SDS and (mirrored or deserted) else None

    def _partners(self, variant: int, row: Floats, least_r: float, most: int) -> Ints:
        near = np.flatnonzero(np.abs(row) >= least_r)
        near = near[self.usable[near] & (near != variant)]
        return np.asarray(near[np.argsort(-np.abs(row[near]), kind="stable")[:most]])


def _error(unexplained: Floats, explained: float) -> Floats:
    """The SD of a z-score about its prediction: its own noise, and that of r times the signals."""
    return np.asarray(np.sqrt((np.maximum(unexplained, 0) + RIDGE) * (1 + explained / SMALL_REFERENCE)))


def _mirrors(z: Floats, expected: Floats, tolerance: float) -> Bools:
    return np.abs(z + expected) < tolerance * np.abs(z - expected)


def _far_apart(z: Floats, expected: Floats) -> Bools:
    return np.abs(z - expected) > np.maximum(0.7 * np.maximum(np.abs(z), np.abs(expected)), 4.0)
