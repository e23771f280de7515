"""Sentences on the verdicts of the joint model."""

from collections.abc import Iterator, Mapping
from typing import Any

import polars as pl

from omicmr.base.defaults import FDR_LEVEL
from omicmr.report.findings.sentences import NAMED, effect, effect_name, interval
from omicmr.report.run import Run
from omicmr.report.select import has_values
from omicmr.report.verdicts import IS_FINDING, Verdicts, names_of
from omicmr.report.wording import count, figure, joined, p_value, probability

_MIN_TABLE_ROWS, _TABLE_ROWS, _TOLD = 4, 12, 2
# From fewer loci, the priors have moved little from their defaults.
_MANY_LOCI = 50
_CLAIMS = {
    "causal": f"causal at a false discovery rate of {FDR_LEVEL:.0%}",
    "colocalised": "colocalised, and so causal unless the same variant acts by another route",
    "shared": "in a set that likely holds a causal gene, though the data cannot tell which",
    "linked": "only linked to the outcome, through other variants or another gene",
}


def _subjects(verdicts: Verdicts, pairs: pl.DataFrame) -> list[str]:
    """Genes, with their outcomes if the run has several."""
    if len(verdicts.outcomes) == 1:
        return names_of(pairs)
    return [f"{name} for {outcome}" for name, outcome in zip(names_of(pairs), pairs["outcome"], strict=True)]


def headline(verdicts: Verdicts) -> str:
    totals = verdicts.by_outcome.drop("outcome").sum().row(0, named=True)
    if not totals["tested"]:
        return "No exposure could be tested. The status column of evidence says why."
    leaders, outcomes = verdicts.leaders, verdicts.outcomes
    tested = f"Of {count(totals['tested'], 'exposure')} tested for {outcomes[0]}"
    if outcomes[1:] and verdicts.n_exposures == 1:
        tested = f"Of {count(totals['tested'], 'effect')} of {leaders['name'][0]} that could be tested"
    elif outcomes[1:]:
        grid = f"{count(verdicts.n_exposures, 'exposure')} and {len(outcomes):,} outcomes"
        tested = f"Of {count(totals['tested'], 'pair')} tested among {grid}"

    def named(verdict: str) -> str:
        own = leaders.filter(verdict=verdict).head(NAMED if len(outcomes) == 1 else 3)
        return f": {joined(_subjects(verdicts, own), total=totals[verdict])}" if len(own) else ""

    counts = {verdict: totals[verdict] for verdict in _CLAIMS if totals[verdict]}
    if totals["tested"] == 1:
        name, verdict = leaders["name"][0], leaders["verdict"][0]
        claim = _CLAIMS.get(verdict, "neither causal nor colocalised")
        return f"{name}, the only exposure tested for {leaders['outcome'][0]}, is {claim}."
    claims = [] if totals["findings"] else ["none is causal or colocalised."]
    for verdict, number in counts.items():
        names = named(verdict) if verdict != "linked" or number <= 3 or not totals["findings"] else ""
        claims.append(f"{number:,} {'is' if number == 1 else 'are'} {_CLAIMS[verdict]}{names}.")
    return f"{tested}, {' '.join(claims)}"


def leading_findings(verdicts: Verdicts) -> Iterator[str]:
    """A sentence on each of the first few findings, or else on the likeliest gene."""
    found = verdicts.leaders.filter(IS_FINDING).head(_TOLD)
    if found.is_empty() and has_values(verdicts.leaders, "pip"):
        best = verdicts.leaders.sort("pip", descending=True, nulls_last=True).head(1)
        yield f"The highest pip is {probability(best['pip'][0])}, for {_subjects(verdicts, best)[0]}."
    for row, subject in enumerate(_subjects(verdicts, found)):
        own, pair = found[row], found.row(row, named=True)
        parts = [] if pair["pip"] is None else [f"a pip of {probability(pair['pip'])}"]
        parts += [] if pair["beta"] is None else [f"an {effect_name(own)} per unit of {effect(own)}"]
        if instruments := pair.get("n_instruments"):
            strength = f" (F = {figure(pair['f'])})" if pair.get("f") else ""
            parts.append(count(int(instruments), "instrument") + strength)
        if pair["verdict"] == "colocalised" and pair.get("signal_pip") is not None:
            parts.append(
                f"a probability of {probability(pair['signal_pip'])} that its signal drives the outcome"
            )
        if pair["verdict"] == "shared" and pair.get("set_pip") is not None:
            parts.append(f"a probability of {probability(pair['set_pip'])} that a gene of its set is causal")
        rivals = f" Its rivals: {pair['rivals']}." if pair.get("rivals") else ""
        if parts:
            yield f"{subject} has {joined(parts)}.{rivals}"


def priors(run: Run) -> Iterator[str]:
    rates: Mapping[str, Any] = run.details.get("priors") or {}
    if "gene" in rates:
        parts = [f"{rates['gene']:.2g} that a gene is causal"]
        claims = {
            "eqtl": "that a gene's QTL also acts by another route",
            "hidden": "that an unmeasured mediator shares a gene's QTLs",
            "variant": "that any other variant acts directly",
        }
        parts += [f"{rates[name]:.2g} {claim}" for name, claim in claims.items() if name in rates]
        source = "set beforehand"
        if rates.get("learned"):
            how = "learned from" if rates["loci"] >= _MANY_LOCI else "the defaults as updated by"
            source = f"{how} {count(rates['loci'], 'locus', 'loci')}"
        yield f"The prior probabilities, {source}, are {joined(parts)}."


def explained(run: Run, verdicts: Verdicts) -> Iterator[str]:
    """A share of no signal would mean nothing."""
    share = run.details.get("explained_by_genes")
    if isinstance(share, float) and (verdicts.leaders["verdict"] != "none").any():
        yield f"The measured genes explain {share:.0%} of the outcome's signal in the regions analysed."


def verdict_table(verdicts: Verdicts) -> pl.DataFrame:
    """The leading pairs as text. Those with no evidence only fill a table that would be very short."""
    shown = verdicts.leaders.head(_TABLE_ROWS)
    shown = shown.head(max(_MIN_TABLE_ROWS, int((shown["verdict"] != "none").sum())))
    rows = []
    for row, (pair, name) in enumerate(zip(shown.iter_rows(named=True), names_of(shown), strict=True)):
        size, bounds = interval(shown[row])
        size = "OR " * (effect_name(shown[row]) != "effect") + size + f" ({bounds})" * bool(bounds)
        chances = {
            key: None if pair.get(key) is None else probability(pair[key]) for key in ("pip", "fdr", "pp4")
        }
        rows.append(
            {
                "exposure": name,
                "outcome": pair["outcome"] if verdicts.outcomes[1:] else None,
                "verdict": pair["verdict"],
                "pip": chances["pip"],
                "fdr": chances["fdr"],
                "effect (95% interval)": size or None,
                "p": None if pair["p"] is None else p_value(pair["p"]).removeprefix("p ").removeprefix("= "),
                "pp4": chances["pp4"],
                "rivals": pair.get("rivals"),
                "status": None if pair.get("status") == "ok" else pair.get("status"),
            }
        )
    return pl.DataFrame([column for column in pl.DataFrame(rows) if column.count()])


def joint_methods(run: Run) -> Iterator[str]:
    yield (
        "The genes of each locus were fitted together with direct effects of variants, by Bayesian model averaging "
        "over uncertain instruments. This gave each gene's posterior probability of being causal (pip). The false "
        "discovery rate of a set of genes is their mean of 1 − pip, over all pairs of traits."
    )
    yield from priors(run)
