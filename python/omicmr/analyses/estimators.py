"""Every summary-statistics method, on one exposure's region."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from math import nan
from typing import NamedTuple

import numpy as np
from scipy.special import ndtri

from omicmr.base.defaults import COMMON_MAF
from omicmr.base.errors import require
from omicmr.base.types import Floats, Ints
from omicmr.data.marginals import Marginals
from omicmr.ld.access import Linkage, MatrixPanel, remembered, rows_of_panel
from omicmr.methods.classical.instrument_effects import InstrumentEffects
from omicmr.methods.classical.univariable import UNIVARIABLE
from omicmr.methods.cojo import CojoSettings, JointEffects, cojo
from omicmr.methods.coloc import ColocSettings, coloc
from omicmr.methods.joint_selection import as_ld, clump_owners
from omicmr.methods.link.sparse import DEFAULT_SPARSE, SparseSettings
from omicmr.methods.link.summary_sparse import fit_summary_sparse
from omicmr.methods.link2 import DEFAULT_MAF, VAR_EXPLAINED, Link2Fit, Link2Settings, link2
from omicmr.methods.study_ld import ASSUMED_PEOPLE, study_ld

ESTIMATORS = ("sparse", "link2", *UNIVARIABLE)
# MR-link-2's own rule for its region: a flank on either side of each variant that is left by this clumping.
LINK2_FLANK, _LEAD_R2, _LEAD_WINDOW = 500_000, 0.01, 500_000


@dataclass(frozen=True)
class CisSettings:
    """
    Attributes:
        maf: For instruments and the sparse model; `link2_maf` for MR-link-2.
        ld_people: How many people the LD is from, or 0 if it is the outcome study's own.
    """

    cojo: CojoSettings = field(default_factory=CojoSettings)
    coloc: ColocSettings = field(default_factory=ColocSettings)
    maf: float = COMMON_MAF
    link2_maf: float = DEFAULT_MAF
    flank: int = LINK2_FLANK
    var_explained: float = VAR_EXPLAINED
    ld_people: int = ASSUMED_PEOPLE

    def __post_init__(self) -> None:
        share = self.var_explained
        require(0 < share < 1, f"--var-explained must lie between 0 and 1, not {share}.")


class CisEstimate(NamedTuple):
    """In outcome units per exposure unit. What a method does not give is NaN or None.

    Attributes:
        pleiotropy_p: Cochran's Q for IVW, the intercept's test for Egger, PRESSO's global test, or MR-link-2's.
        prob_pleiotropy: The sparse model's posterior that a variant acts on the outcome directly.
        log10_p_se: The Monte Carlo error of the sparse model's p.
        beta_sd: MR-link-2's estimate in SDs per SD, beside its two regional heritabilities.
    """

    status: str = "ok"
    beta: float = nan
    se: float = nan
    p: float = nan
    n_instruments: int | None = None
    n_variants: int | None = None
    ci_low: float = nan
    ci_high: float = nan
    pleiotropy_p: float = nan
    prob_pleiotropy: float = nan
    log10_p_se: float = nan
    beta_sd: float = nan
    h2_exposure: float = nan
    h2_pleiotropy: float = nan


class Colocalisation(NamedTuple):
    pp: Floats
    hit1: int
    hit2: int
    best_shared: int
    best_shared_pp: float


class CisRegion:
    """One exposure at the variants that some outcomes have too. They share its instruments, LD and signals.

    An outcome is given at the same variants, which are places in `ld`.
    """

    def __init__(
        self,
        ld: Linkage,
        variants: Ints,
        positions: Ints,
        exposure: Marginals,
        settings: CisSettings,
        threads: int,
    ) -> None:
        self.ld, self.variants, self.positions, self.exposure = ld, variants, positions, exposure
        self.settings, self.threads = settings, threads
        self._rows = remembered(rows_of_panel(ld, variants, threads))
        self.own_ld = (
            None
            if isinstance(ld, MatrixPanel) and ld.r is None
            else as_ld(ld, settings.ld_people).take(variants).with_positions(positions)
        )

    def ld_rows(self, variants: Ints) -> Floats:
        return np.array(self._rows(variants)).reshape(len(variants), len(self.variants))

    @cached_property
    def common(self) -> Ints:
        return np.flatnonzero(self.ld.is_common(self.settings.maf)[self.variants])

    @cached_property
    def _joint(self) -> JointEffects:
        """Counted among the common variants."""
        if not len(self.common):
            return JointEffects(self.common, np.empty(0), np.empty((0, 0)))
        return cojo(
            self.exposure.take(self.common), self.own_ld.take(self.common), self.settings.cojo, self.threads
        )

    @cached_property
    def instruments(self) -> JointEffects:
        return self._joint._replace(selected=self.common[self._joint.selected])

    def classical(self, method: str, outcome: Marginals, seed: int) -> CisEstimate:
        """On the marginal effects and LD of the instruments."""
        at, x = self.instruments.selected, self.exposure
        effects = InstrumentEffects(
            x.beta[at], x.se[at], outcome.beta[at], outcome.se[at], self.ld_rows(at)[:, at]
        )
        fit = UNIVARIABLE[method](effects, seed, self.threads)
        return CisEstimate(
            fit.status, fit.beta, fit.se, fit.p, fit.n_instruments, pleiotropy_p=fit.pleiotropy_p
        )

    def sparse(
        self, outcome: Marginals, seed: int, settings: SparseSettings = DEFAULT_SPARSE
    ) -> tuple[CisEstimate, dict[int, float]]:
        """Also gives the variants that may act on the outcome directly, with their probabilities."""
        if not (count := len(self._joint.selected)):
            return CisEstimate("no_instruments", n_instruments=0), {}
        outcome, variants = outcome.take(self.common), self.variants[self.common]
        ld = study_ld(self.ld, variants, outcome, self._common_rows, self.settings.ld_people)
        fit = fit_summary_sparse(outcome, ld, self._joint, settings, seed, self.threads)
        if fit is None:
            return CisEstimate("no_exposure_signal", n_instruments=count), {}
        figures = fit.beta, fit.se, fit.p, count, len(self.common), fit.ci_low, fit.ci_high
        carriers = zip(self.common[fit.carriers].tolist(), fit.carrier_probabilities.tolist(), strict=True)
        return CisEstimate("ok", *figures, nan, fit.pleiotropy, fit.log10_p_se), dict(carriers)

    def coloc(
        self,
        method: str,
        exposure: Marginals,
        outcome: Marginals,
        sds: tuple[float | None, float | None] = (None, None),
    ) -> list["Colocalisation"]:
        found = coloc(exposure, outcome, self.own_ld, method, self.settings.coloc, sds)
        columns = found.pp, found.hit1, found.hit2, found.best_shared, found.best_shared_pp
        return [Colocalisation(*row) for row in zip(*columns, strict=True)]

    def leads(self, among: Ints, r2: float, window: int) -> Ints:
        """The significant variants that clumping leaves. A matrix, which has no haplotypes, leaves all."""
        strength = np.abs(self.exposure.z)
        strong = among[strength[among] >= -ndtri(self.settings.cojo.p_threshold / 2)]
        if not len(strong) or isinstance(self.ld, MatrixPanel):
            return strong
        variants, positions = self.variants[strong], self.positions[strong]
        owners = clump_owners(self.ld, variants, positions, strength[strong], r2, window, self.threads)
        return np.compress(owners == np.arange(len(strong)), strong)

    def link2_variants(self) -> Ints:
        """Those near a lead variant. A matrix is a region that the user has chosen, so there all count."""
        usable = np.flatnonzero(self.ld.is_common(self.settings.link2_maf)[self.variants])
        leads = self.positions[self.leads(usable, _LEAD_R2, _LEAD_WINDOW)]
        if len(leads) and isinstance(self.ld, MatrixPanel):
            return usable
        return np.compress(
            (np.abs(self.positions[usable, None] - leads) <= self.settings.flank).any(1), usable
        )

    def _common_rows(self, places: Ints) -> list[Floats]:
        return [row[self.common] for row in self._rows(self.common[places])]


def link2_estimates(
    ld: Linkage,
    variants: Ints,
    exposures: Sequence[Marginals],
    outcomes: Sequence[Marginals],
    var_explained: float,
    threads: int,
) -> list[list[CisEstimate]]:
    """Every exposure against every outcome. All are given at `variants`, with NaN for an absent effect."""

    own = as_ld(ld).take(variants)
    fits = link2(
        Marginals.stack(exposures), Marginals.stack(outcomes), own, Link2Settings(var_explained), threads
    )
    return [[link2_estimate(fit) for fit in row] for row in fits]


def link2_estimate(fit: Link2Fit) -> CisEstimate:
    if fit.status != "ok":
        return CisEstimate(fit.status, n_variants=len(fit.variants))
    return CisEstimate(
        "ok",
        fit.beta,
        fit.se,
        fit.p,
        n_variants=len(fit.variants),
        pleiotropy_p=fit.pleiotropy_p,
        beta_sd=fit.beta_sd,
        h2_exposure=fit.h2_exposure,
        h2_pleiotropy=fit.h2_pleiotropy,
    )
