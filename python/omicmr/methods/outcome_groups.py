"""Prepares phenotypes for regression on genotypes: who counts, and with the covariates projected out."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from omicmr import _core
from omicmr.base.types import Bools, Floats, Ints
from omicmr.methods.log_odds import working_response

# A sum of squares that shrinks by this factor was all explained, and what is left is rounding error.
_VANISHING = 1e-18


@dataclass(frozen=True)
class OutcomeGroup:
    """Outcomes that were measured in the same people. Arrays have a row for every genotyped person.

    Attributes:
        columns: Which of all the outcomes these are.
        residuals: Centred, with the covariates projected out, and 0 outside `members`.
        basis: An orthonormal basis of the centred covariates, and 0 outside `members`.
    """

    columns: Ints
    members: Bools
    residuals: Floats
    basis: Floats

    @cached_property
    def people(self) -> int:
        return int(self.members.sum())

    @cached_property
    def yty(self) -> Floats:
        squares: Floats = np.einsum("ij,ij->j", self.residuals, self.residuals)
        return squares

    @cached_property
    def cohort(self) -> _core.Cohort:
        return _core.Cohort(self.members)

    @cached_property
    def core(self) -> _core.Outcomes:
        return _core.Outcomes(self.cohort, np.hstack([self.residuals, self.basis]), self.yty)

    def __reduce__(self) -> tuple[Any, ...]:
        return OutcomeGroup, (self.columns, self.members, self.residuals, self.basis)


def group_outcomes(
    values: Floats, covariates: Floats | None, members: Bools, case_control: Bools | None = None
) -> tuple[list[OutcomeGroup], dict[int, str]]:
    """Groups the columns of `values` by who has them. Also gives the status of each that cannot be used.

    The columns that `case_control` marks hold 0 and 1, and are put on the scale of log odds.
    """
    covariates = np.empty((len(values), 0)) if covariates is None else covariates
    case_control = np.zeros(values.shape[1], bool) if case_control is None else case_control
    measured = ~np.isnan(values) & (members & ~np.isnan(covariates).any(axis=1))[:, None]
    by_people: dict[bytes, list[int]] = {}
    for column in range(values.shape[1]):
        by_people.setdefault(np.packbits(measured[:, column]).tobytes(), []).append(column)
    groups = []
    statuses: dict[int, str] = {}
    for columns in map(np.array, by_people.values()):
        people = measured[:, columns[0]]
        if people.sum() < covariates.shape[1] + 3:
            statuses |= dict.fromkeys(columns.tolist(), "too_few_people")
            continue
        basis = _orthonormal(covariates.compress(people, axis=0))
        raw = values[:, columns].compress(people, axis=0)
        reasons = dict.fromkeys(columns.tolist(), "phenotype_does_not_vary")
        for at in np.flatnonzero(case_control[columns] & raw.any(axis=0) & ~raw.all(axis=0)):
            response = working_response(raw[:, at], basis)
            raw[:, at] = 0 if response is None else response
            reasons[columns[at]] = "covariates_decide_the_cases"
        residuals = raw - raw.mean(axis=0)
        residuals -= basis @ (basis.T @ residuals)
        varies = np.sum(residuals**2, axis=0) > _VANISHING * np.sum(raw**2, axis=0)
        statuses |= {column: reasons[column] for column in columns[~varies].tolist()}
        if varies.any():
            groups.append(
                OutcomeGroup(
                    columns[varies], people, _spread(residuals[:, varies], people), _spread(basis, people)
                )
            )
    return groups, statuses


def _orthonormal(covariates: Floats) -> Floats:
    """A basis of the centred covariates. Constant and redundant ones add nothing to it."""
    centred = covariates - covariates.mean(axis=0)
    squares = np.sum(centred**2, axis=0)
    varying = squares > _VANISHING * np.sum(covariates**2, axis=0)
    left, singular, _ = np.linalg.svd(centred[:, varying] / np.sqrt(squares[varying]), full_matrices=False)
    basis: Floats = left[:, singular > 1e-7]
    return basis


def _spread(values: Floats, people: Bools) -> Floats:
    spread = np.zeros((len(people), values.shape[1]), order="F")
    for column, own in zip(spread.T, values.T, strict=True):
        column[people] = own
    return spread
