"""Picks each variant's additive effect from the rows that PLINK and REGENIE write for one site."""

from collections.abc import Iterator

import polars as pl

from omicmr.base.errors import InputError
from omicmr.data.recoding import distinct, recode

_ADDITIVE = ["ADD", "ADD-WGR", "ADD-WGR-LR", "ADD-WGR-FIRTH", "ADD-WGR-SPA", "ADD-CONDTL"]


def additive_rows(batches: Iterator[pl.DataFrame], label: str) -> Iterator[pl.DataFrame]:
    """Leaves out the rows of covariates and other tests, and marks those that cannot be used."""
    held = next(batches, None)
    for batch in batches:
        assert held is not None
        if held.height and {"test", "alt"} & {*held.columns}:
            # The rows of one site are judged together, so the last site waits for the next batch.
            n_last = held.select(pl.struct(_site(held)).rle().struct.field("len").last()).item()
            held, batch = held.head(-n_last), pl.concat([held.tail(n_last), batch], how="vertical_relaxed")
        yield _of_whole_sites(held, label)
        held = batch
    if held is not None:
        yield _of_whole_sites(held, label)


def _site(raw: pl.DataFrame) -> list[str]:
    return [name for name in ("variant", "chrom", "pos") if name in raw.columns] or raw.columns


def _of_whole_sites(raw: pl.DataFrame, label: str) -> pl.DataFrame:
    if "test" in raw.columns and (distinct(raw["test"]) != ["ADD"] or raw["test"].has_nulls()):
        raw = _additive_tests(raw.with_columns(recode(raw["test"], str.upper)), label)
    if {"ref", "alt", "effect_allele"} <= {*raw.columns} and raw["alt"].str.contains(",", literal=True).any():
        raw = _against_baseline(raw)
    return raw


def _additive_tests(raw: pl.DataFrame, label: str) -> pl.DataFrame:
    """A variant with no additive test keeps one row, so that it is dropped with a reason."""
    for test in distinct(raw["test"]):
        if test.startswith("ADDX") or test == "DOMDEV":
            raise InputError(
                f"{label} has rows of the test {test.replace('ADDX', 'ADDx')}, so its ADD rows are not the variants' "
                "additive effects, but one term of a model with an interaction or with dominance. "
                "Run PLINK again without interaction or genotypic."
            )
    additive = pl.col("test").is_in(_ADDITIVE).fill_null(False)
    untested = (~additive.any() & (pl.int_range(pl.len()) == 0)).over(_site(raw))
    return raw.filter(additive | untested).with_columns(not_additive=~additive)


def _against_baseline(raw: pl.DataFrame) -> pl.DataFrame:
    """At a site of several alleles, PLINK 2 compares each with the one that has no row, which need not be REF."""
    is_multiallelic = pl.col("alt").str.contains(",", literal=True).fill_null(False)
    ref_has_row = (pl.col("effect_allele") == pl.col("ref")).any().over(_site(raw))
    stated = pl.col("other_allele") if "other_allele" in raw.columns else pl.lit(None, pl.String)
    baseline = pl.when(is_multiallelic & ~stated.str.contains(",", literal=True)).then(stated)
    return raw.with_columns(
        baseline=baseline, baseline_unknown=is_multiallelic & ref_has_row & baseline.is_null()
    )
