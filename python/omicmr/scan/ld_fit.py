"""Measures how far a study's reference has drifted from it, at a few of its strongest loci."""

from collections import defaultdict
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple

import numpy as np

from omicmr.base.defaults import COMMON_MAF
from omicmr.base.errors import listing, require
from omicmr.methods.aligned_rows import stacked
from omicmr.methods.drift import Misfit, drift_of, misfits
from omicmr.scan.aligning import Aligner, Unused
from omicmr.scan.outcomes import read_traits
from omicmr.studies.reference import NOWHERE
from omicmr.studies.study import Study

# Within Europe drift reaches about 0.02, and a reference that is half of another continent has 0.05.
MAX_DRIFT = 0.03
_LOCI, _FLANK = 12, 500_000


class Drift(NamedTuple):
    """What it adds to the variance of a correlation, for the file that has most."""

    variance: float = 0.0
    note: str | None = None


def measure_drift(study: Study, threads: int) -> Drift:
    """Refuses a reference of another ancestry."""
    reference = study.reference
    if not reference.has_ld or reference.is_exact:
        return Drift()
    aligner = Aligner(Unused(COMMON_MAF), None, True)
    traits = {series: trait for trait in study.traits for series in trait.series}

    def measure(stretch: int) -> tuple[Misfit, Misfit, Misfit] | None:
        lead, trait = int(study.lead[stretch]), traits[int(study.series[stretch])]
        region = reference.region(reference.interval(lead, lead).widened(_FLANK), threads)
        rows = read_traits(study, [trait], np.array([region.hull]), False).rows
        aligned = aligner(rows, [trait.name], region)[0]
        effects = stacked(aligned, np.zeros(1, np.int64), np.array([trait.binary]), threads)[0].traits(0)
        if not region.ld or not effects.present.any():
            return None
        by_frequency, doubting, trusting = misfits(effects, region.ld)
        # A matrix's frequencies may be the exposures' own, and a filtered file lacks the rows that fit.
        unknown = Misfit(np.nan, np.nan, np.nan)
        by_signal = (unknown, unknown) if trait.significant_only else (doubting, trusting)
        return by_frequency if reference.panel else unknown, *by_signal

    is_distinct, by_file, distinct = dict(_strongest_loci(study)), defaultdict(list), []
    # Published matrices are too large for two to be held at once.
    with ThreadPoolExecutor(threads if reference.genotypes else 1) as pool:
        for stretch, own in zip(is_distinct, pool.map(measure, is_distinct), strict=True):
            if own:
                by_file[study.store.files[study.file[stretch]].label].append(own)
                if is_distinct[stretch]:
                    distinct.append(own)
    # Files share the reference's error at one place, so together they count it once.
    if len(by_file) > 1 and distinct:
        by_file[listing(by_file, 2)] = distinct
    estimates = ((*drift_of(loci), label) for label, loci in by_file.items())
    drift, evidence, is_sure, label = max(estimates, default=(0.0, "", False, ""))
    if not drift:
        return Drift()
    found = f"By their {evidence}, {label} and {reference.label} differ by a drift of {drift:.2g}"
    require(
        drift <= MAX_DRIFT or not is_sure,
        f"{found}. Above {MAX_DRIFT}, they are of different ancestries or one is a mixture, and the LD would give "
        "false signals. Choose the study's population with `keep`, or give each study its own LD with "
        "`exposure_reference` and `outcome_reference`.",
    )
    people = reference.ld_of(np.empty(0, np.int64), 1).with_error(drift).people
    return Drift(
        drift, f"{found}, so the LD is trusted only as far as that of {people:,} of the study's people."
    )


def _strongest_loci(study: Study) -> Iterator[tuple[int, bool]]:
    """Stretches whose regions are apart within a file, and whether each is apart from the other files' too.

    Each file has one before any has two, and it is at a new place if it can be.
    """
    which = np.flatnonzero((study.lead != NOWHERE) & study.store.chosen[study.series])
    left = which[np.lexsort((study.lead[which], -study.store.stretches["lead_z"][which]))]
    turns, is_seen = np.zeros(len(study.store.files), np.int64), np.zeros(len(left), bool)
    while len(left) and turns.sum() < _LOCI:
        at = (2 * turns[study.file[left]] + is_seen).argmin()
        yield (stretch := int(left[at])), not is_seen[at]
        turns[study.file[stretch]] += 1
        is_near = np.abs(study.lead[left] - study.lead[stretch]) < 2 * _FLANK
        stays = ~is_near | (study.file[left] != study.file[stretch])
        left, is_seen = left[stays], (is_seen | is_near)[stays]
