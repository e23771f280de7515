"""Runs methods on the replicates of the link design."""

from collections.abc import Sequence
from dataclasses import dataclass

import pandas as pd

from omicmr.base.seeds import named_seed
from omicmr.simulation.link_design import VARIATIONS, Scenario, draw_replicates
from omicmr.simulation.link_methods import METHODS
from omicmr.simulation.link_population import Population
from omicmr.simulation.link_runs import Run

# The genotypes are decoded once for this many replicates.
REPLICATES_AT_ONCE = 64

_LABELS = ("variation", "causal_variants", *Scenario._fields, "method", "replicate", "n_instruments")


def replicate_seed(seed: int, variation: str, causal: int, number: int) -> int:
    return named_seed(seed, "link", variation, str(causal), str(number))


@dataclass(frozen=True)
class Task:
    variation: str
    causal: int
    scenarios: Sequence[Scenario]
    numbers: range
    methods: Sequence[str]

    def run(self, population: Population, seed: int) -> pd.DataFrame:
        """A row for each replicate, scenario and method, with or without an instrument."""
        seeds = [replicate_seed(seed, self.variation, self.causal, number) for number in self.numbers]
        replicates = draw_replicates(
            population, VARIATIONS[self.variation], self.causal, self.scenarios, seeds
        )
        rows = []
        for number, replicate in zip(self.numbers, replicates, strict=True):
            count = len(replicate.instruments.selected)
            for method in self.methods:
                runs = METHODS[method](replicate) if count else [Run()] * len(self.scenarios)
                rows += [
                    (self.variation, self.causal, *scenario, method, number, count, *run)
                    for scenario, run in zip(self.scenarios, runs, strict=True)
                ]
        return pd.DataFrame(rows, columns=[*_LABELS, *Run._fields])


def in_batches(numbers: range) -> list[range]:
    return [numbers[at : at + REPLICATES_AT_ONCE] for at in range(0, len(numbers), REPLICATES_AT_ONCE)]
