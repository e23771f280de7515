"""COJO with LD from genotypes or from a matrix."""

from dataclasses import replace

import numpy as np

from omicmr import _core
from omicmr.base.types import Floats
from omicmr.ld.access import Linkage, MatrixPanel
from omicmr.methods.cojo import CojoSettings, JointEffects, Statistics, select_jointly


def select_instruments(ld: Linkage, trait: Statistics, settings: CojoSettings, threads: int) -> JointEffects:
    if not isinstance(ld, MatrixPanel):
        return select_jointly(ld, [trait], settings, threads)[0]
    # COJO reads only the LD of the variants that it selects, so a few made-up people can supply that.
    own = replace(trait, variants=np.arange(len(trait.variants)))
    exact = np.array([np.abs(trait.beta / trait.se).argmax()])
    while True:
        rows = ld.correlations(trait.variants[exact], trait.variants, threads).T
        (joint,) = select_jointly(_stand_in(rows, rows[:, exact], trait.frequency), [own], settings, threads)
        if np.isin(joint.selected, exact).all():
            return joint
        exact = np.union1d(exact, joint.selected)


def _stand_in(rows: Floats, among: Floats, frequency: Floats) -> _core.Panel:
    """Dosages in which some variants have these correlations with all. The rest of the LD is arbitrary."""
    values, vectors = np.linalg.eigh(among)
    shared = (vectors[:, values > 1e-6] / np.sqrt(values[values > 1e-6])).T @ rows
    directions = np.vstack([shared, np.sqrt(np.maximum(1 - (shared**2).sum(0), 0))])
    deviations = directions / np.linalg.norm(directions, axis=0) * np.sqrt(2 * frequency * (1 - frequency))
    dosages = np.ascontiguousarray(1 + np.vstack([deviations, -deviations]).T, np.float32)
    everyone = _core.Cohort(np.ones(dosages.shape[1], bool))
    return _core.Panel(_core.Store.counts(dosages, 1), np.arange(len(dosages)), everyone, 1)
