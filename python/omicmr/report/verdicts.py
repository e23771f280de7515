"""One verdict for each exposure and outcome. Sentences and plots both read it, so they cannot disagree."""

from functools import cached_property
from typing import Any
from weakref import WeakKeyDictionary

import polars as pl

from omicmr.base.defaults import FDR_LEVEL
from omicmr.base.errors import listing, require
from omicmr.report.run import Run, matching

# From the strongest. `passes` stands in where a method has only a p-value, as in `mr` or a run without `evidence`.
MEANINGS = {
    "causal": f"Picked by the joint model at a false discovery rate of {FDR_LEVEL:.0%}.",
    "colocalised": "The gene's signal drives the outcome and no measured gene is a rival, but another route from "
    "the same variant cannot be ruled out.",
    "shared": "One of a set of genes is likely causal, and the data cannot tell which.",
    "passes": f"Passes a false discovery rate of {FDR_LEVEL:.0%}.",
    "linked": "The gene's QTLs are associated with the outcome, but through other variants or another gene.",
    "none": "No evidence, or not tested.",
}
FINDINGS = ("causal", "colocalised", "shared", "passes")
IS_FINDING = pl.col("verdict").is_in(FINDINGS)
IS_TESTED = pl.col("p").is_not_null() | pl.col("pip").is_not_null() | (pl.col("verdict") != "none")
# In the order in which one is taken to speak for a pair, if the run names no default.
UNIVARIABLE = ("ivw", "wald", "divw", "raps", "cml", "median", "presso", "mode", "egger", "lda_egger")

STRENGTH = (
    pl.col("verdict").replace_strict(
        {name: rank for rank, name in enumerate(MEANINGS)}, default=len(MEANINGS)
    ),
    -pl.col("pip").fill_null(-1),
    pl.col("p").fill_null(2),
    pl.col("exposure"),
    pl.col("outcome"),
)
_MAX_LEADERS = 5_000


def strongest(pairs: pl.LazyFrame, count: int) -> pl.DataFrame:
    return ranked(pairs.bottom_k(count, by=STRENGTH).collect(engine="streaming"))


def ranked(pairs: pl.DataFrame) -> pl.DataFrame:
    return pairs.sort(STRENGTH)


class Verdicts:
    """The `evidence` table, or one method's estimates in its form.

    Attributes:
        pairs: Has at least exposure, outcome, name (the gene's symbol, if known), verdict, pip, fdr, p and beta.
        joint: Whether the verdicts are those of `evidence`.
        method: The method whose estimates stand in, if the table names one.
        raw: Whether the p-values are those of a ridge that could not be calibrated.
    """

    def __init__(self, run: Run, method: str | None = None) -> None:
        self.methods: list[str] = run.distinct("estimates", "method")
        if method is not None:
            require(self.methods, "This result has no choice of method.")
            require(
                method in self.methods,
                f"There is no method {method!r}. Choose from: {listing(self.methods)}.",
            )
        default = _default_method(run, self.methods)
        self.method = method or default
        self.joint = run.has("evidence") and self.method == default
        pairs = run.scan("evidence") if self.joint else matching(run.scan("estimates"), method=self.method)
        columns = pairs.collect_schema()
        self.raw = False
        if "p_raw" in columns:
            calibrated, raw = pairs.select(pl.col("p", "p_raw").count()).collect(engine="streaming").row(0)
            self.raw = raw > 0 and not calibrated
        absent = {
            name: pl.lit(None, pl.Float64) for name in ("pip", "fdr", "p", "beta") if name not in columns
        }
        pairs = pairs.with_columns(**absent, **({} if "outcome" in columns else {"outcome": pl.lit("")}))
        if self.raw:
            pairs = pairs.with_columns(p="p_raw")
        if not self.joint:
            passes = pl.when(pl.col("fdr") <= FDR_LEVEL).then(pl.lit("passes"))
            pairs = pairs.with_columns(verdict=passes.otherwise(pl.lit("none")))
        names = [pl.col(name).cast(pl.String) for name in ("gene", "exposure") if name in columns]
        self.pairs = pairs.with_columns(name=pl.coalesce(names))

    @cached_property
    def leaders(self) -> pl.DataFrame:
        """The strongest pairs, which is all of them unless the run is large."""
        return strongest(self.pairs, _MAX_LEADERS)

    @cached_property
    def by_outcome(self) -> pl.DataFrame:
        """How many pairs were tested and have each verdict, from the outcome with the most findings."""
        counts = [(pl.col("verdict") == name).sum().alias(name) for name in MEANINGS]
        table = self.pairs.group_by("outcome").agg(
            *counts, tested=IS_TESTED.sum(), findings=IS_FINDING.sum(), pip=pl.max("pip"), p=pl.min("p")
        )
        return table.collect(engine="streaming").sort(
            "findings", "pip", "p", "outcome", descending=[True, True, False, False], nulls_last=True
        )

    @cached_property
    def outcomes(self) -> list[str]:
        return self.by_outcome["outcome"].to_list()

    @cached_property
    def n_exposures(self) -> int:
        """How many were tested."""
        return len(self.pairs.filter(IS_TESTED).select("exposure").unique().collect(engine="streaming"))

    @cached_property
    def leading_exposure(self) -> dict[str, Any]:
        """The strongest pair of the exposure with the most findings."""
        findings = IS_FINDING.sum().over("exposure")
        return self.leaders.sort(findings, descending=True, maintain_order=True).row(0, named=True)

    def of(self, **values: object) -> pl.DataFrame:
        """The pairs with these values, from the strongest."""
        return ranked(matching(self.pairs, **values).collect(engine="streaming"))

    def exposure_named(self, name: str | None) -> str | None:
        """The exposure itself, if `name` is its gene's symbol."""
        if name is None or len(self.of(exposure=name)):
            return name
        own = self.of(name=name)
        return str(own["exposure"][0]) if len(own) else name


# Each plot asks again, and in a large run an answer costs a pass over a file.
_KNOWN: "WeakKeyDictionary[Run, dict[str | None, Verdicts]]" = WeakKeyDictionary()


def verdicts_of(run: Run, method: str | None = None) -> Verdicts:
    known = _KNOWN.setdefault(run, {})
    if method not in known:
        known[method] = Verdicts(run, method)
    return known[method]


def names_of(pairs: pl.DataFrame) -> list[str]:
    """Symbols, unless two exposures share one, as a gene's tissues do."""
    is_alone = pl.col("exposure").n_unique().over("name") == 1
    return pairs.select(pl.when(is_alone).then("name").otherwise("exposure")).to_series().to_list()


def _default_method(run: Run, methods: list[str]) -> str | None:
    if run.analysis != "mr" or not methods:
        return next(iter(methods), None)
    tested = run.scan("estimates").drop_nulls("p").select("method").unique().collect()["method"]
    order = [run.details.get("default_method"), *UNIVARIABLE, *methods]
    return next((name for name in order if name in tested), methods[0])
