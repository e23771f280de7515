"""From rows to a checked locus."""

import gc
import threading
import weakref

import numpy as np
import pandas as pd
import polars as pl
import pytest

import omicmr
from omicmr.commands.designs.transcriptome import OUTCOME_STATS
from omicmr.harmonisation import align, check_file
from omicmr.io.sumstats import ReadOptions, stream_sumstats
from omicmr.scan import outcomes as scanned
from omicmr.scan.checks import CONTRADICTS_LD
from omicmr.scan.driver import open_scan
from omicmr.scan.execution import Execution
from omicmr.store.store import Store
from omicmr.studies.inputs import LdInput, Needs, Statistics
from omicmr.studies.scope import Scope
from tests.studies import WINDOW, assert_same_tables, with_swapped_alleles


@pytest.fixture(scope="module")
def outcomes(study):
    return omicmr.convert(study.folder / OUTCOME_STATS).sumstats.drop(columns="neg_log10_p")


def run(command, study, outcomes, stats, **more):
    if command == "link":
        return study.link(exposure_stats=stats)
    common = {"reference": study.reference, "genes": study.genes, "window": WINDOW, "maf": 0.01}
    if command in ("cis", "coloc"):
        methods = "abf" if command == "coloc" else ["ivw", "abf"]
        more = {"exposure_stats": stats, "outcome_stats": outcomes, "methods": methods} | more
    else:
        more = {"sumstats": stats} | more
    return getattr(omicmr, command)(**common | more)


COMMANDS = ["cis", "link", "coloc", "finemap", "cojo", "clump"]


def test_every_command_drops_the_same_flipped_rows(study, outcomes):
    stats = study.stats.copy()
    strongest = (stats.beta / stats.se).abs().groupby(stats.trait).rank(ascending=False, method="first")
    planted = (strongest == 3) & ((stats.beta / stats.se).abs() > 12)
    stats.loc[planted, "beta"] *= -1
    dropped = []
    for command in COMMANDS:
        rows = run(command, study, outcomes, stats).dropped
        dropped.append(set(rows[rows.reason == CONTRADICTS_LD][["trait", "variant"]].itertuples(index=False)))
    assert len(dropped[0]) >= planted.sum() / 2 > 1
    assert dropped[0] <= set(stats[planted][["trait", "variant"]].itertuples(index=False))
    assert all(own == dropped[0] for own in dropped)


@pytest.mark.parametrize("command", COMMANDS)
def test_every_command_refuses_random_signs(command, study, outcomes):
    stats = study.stats.assign(
        beta=study.stats.beta * np.random.default_rng(0).choice([-1, 1], len(study.stats))
    )
    with pytest.raises(omicmr.InputError, match=r"does not fit the summary statistics.*opposite"):
        run(command, study, outcomes, stats)


def messy_outcomes(outcomes, count):
    """Outcomes that differ in their variants, alleles, frequencies and sample sizes, some with repeated rows."""
    base = outcomes[outcomes.trait == outcomes.trait.iloc[0]].drop(columns="trait").reset_index(drop=True)
    for number in range(count):
        random = np.random.default_rng(number)
        rows = base.assign(beta=random.normal(size=len(base)) * base.se / 2, n=1000.0 + number)
        kind = number % 6
        if kind == 1:
            rows["eaf"] = (rows.eaf + random.normal(0, 0.01 + 0.3 * (random.random(len(rows)) < 0.01))).clip(
                0, 1
            )
        elif kind == 2:
            rows = with_swapped_alleles(rows, random.random(len(rows)) < 0.5).sample(frac=0.8, random_state=0)
        elif kind == 3:
            rows = pd.concat([rows, rows.iloc[::90], rows.iloc[5::90].assign(beta=0.001)])
        elif kind == 4:
            rows = rows.assign(
                eaf=rows.eaf.where(random.random(len(rows)) < 0.9), n=random.integers(900, 999, len(rows))
            )
        elif kind == 5:
            flipped = random.random(len(rows)) < 0.3
            for allele in ("effect_allele", "other_allele"):
                rows.loc[flipped, allele] = rows[allele].str.translate(str.maketrans("ACGT", "TGCA"))
        yield rows.assign(trait=f"o{number:02}")


def effects_of(locus, threads):
    effects, names = locus.outcomes.effects, np.array(locus.outcomes.names)
    outcome, variant = np.nonzero(effects.present)
    columns = {name: getattr(effects, name)[outcome, variant] for name in ("beta", "se", "eaf", "n")}
    return {
        "effects": pl.DataFrame(
            {"trait": names[outcome], "variant": locus.variants["variant"][variant], **columns}
        )
    }


@pytest.mark.parametrize("stored", [False, True])
@pytest.mark.parametrize("kinds", [range(6), [0], [1]])
def test_stacked_outcomes_are_each_as_if_aligned_alone(study, outcomes, stored, kinds, tmp_path, monkeypatch):
    monkeypatch.setattr("omicmr.scan.outcomes.BLOCK_CELLS", 2000)
    monkeypatch.setattr("omicmr.scan.outcomes.UNIT_OUTCOMES", 2)
    tables = [table for number, table in enumerate(messy_outcomes(outcomes, 18)) if number % 6 in kinds]
    sources = tables
    if stored:
        omicmr.index(tables, out=(sources := tmp_path / "store"))
    needs = Needs("A test", ("beta", "se"))
    with open_scan(
        exposures=Statistics(study.stats, ReadOptions(), needs),
        outcomes=Statistics(sources, ReadOptions(), needs),
        ld=LdInput(study.reference),
        scope=Scope.of(study.genes, None, WINDOW),
        execution=Execution(2),
    ) as scan:
        found = scan.run("effects", effects_of).table("effects").unique().sort("trait", "variant")
    frequencies = study.reference.frequencies()
    target, expected = study.reference.variant_table.with_columns(eaf=frequencies), []
    for table in tables:
        (batch,) = stream_sumstats(table)
        kept = align(batch.rows, target, check_file(batch.rows, target)).kept
        own = frequencies[kept["target_row"]]
        expected.append(
            kept.with_columns(pl.col("eaf").fill_null(pl.Series(own))).filter((own > 0) & (own < 1))
        )
    expected = pl.concat(expected).select(found.columns).sort("trait", "variant")
    pd.testing.assert_frame_equal(
        found.to_pandas(), expected.to_pandas(), check_exact=not stored, rtol=1e-5, atol=1e-6
    )


def test_outcomes_in_many_units_give_the_tables_of_one(study, outcomes, monkeypatch):
    many = pd.concat([outcomes, *messy_outcomes(outcomes, 2)])
    expected = run("cis", study, many, study.stats)
    monkeypatch.setattr("omicmr.scan.outcomes.UNIT_OUTCOMES", 1)
    monkeypatch.setattr("omicmr.scan.outcomes.UNIT_CELLS", 4000)
    monkeypatch.setattr("omicmr.scan.outcomes.BLOCK_CELLS", 1000)
    assert_same_tables(run("cis", study, many, study.stats), expected)


def test_one_block_of_outcomes_is_in_memory_at_a_time_and_no_tile_is_decoded_twice(
    study, outcomes, monkeypatch
):
    one = outcomes[outcomes.trait == outcomes.trait.iloc[0]]
    many = pd.concat(one.assign(trait=f"outcome{number}") for number in range(6))
    stacked, alive, decoded = [], [], []
    stack, tile = scanned.stacked, Store._tile

    def watched_stack(*given):
        alive.append(sum(earlier() is not None for earlier in stacked))
        effects, faults = stack(*given)
        stacked.append(weakref.ref(effects.beta))
        return effects, faults

    def watched_tile(store, number, page, with_p):
        if threading.current_thread().name.startswith("work unit") and not with_p:
            decoded.append(number)
        return tile(store, number, page, with_p)

    monkeypatch.setattr("omicmr.scan.outcomes.BLOCK_CELLS", 500)
    monkeypatch.setattr(scanned, "stacked", watched_stack)
    monkeypatch.setattr(Store, "_tile", watched_tile)
    gc.disable()
    try:
        run("cis", study, many, study.stats, exposures="GENE01", methods="sparse", joint=False, threads=1)
    finally:
        gc.enable()
    assert len(alive) > 1 and not any(alive)
    assert len(decoded) == len(set(decoded)) > 0


def test_a_window_that_moves_17_megabases_between_builds_is_kept(study, outcomes, monkeypatch):
    def moved(table, start, columns=("pos",)):
        return table.assign(chrom="9", **{name: table[name] + start for name in columns})

    monkeypatch.setattr("omicmr.studies.opening.MAX_LISTED", 100)
    reference = omicmr.Genotypes(study.reference.read(), moved(study.reference.variants, 61_000_000))
    there = study.changed(reference=reference, genes=moved(study.genes, 61_000_000, ("start", "end")))
    found, expected = (
        run("cis", there, moved(outcomes, start), moved(study.stats, 61_000_000))
        for start in (44_000_000, 61_000_000)
    )
    assert (expected.estimates.status == "ok").any()
    assert_same_tables(found, expected, ["estimates", "coloc"])


def test_there_is_no_limit_of_a_thousand_outcomes(study, outcomes):
    one = outcomes[(outcomes.trait == outcomes.trait.iloc[0]) & (outcomes.pos < 30_000)]
    many = (
        pl.from_pandas(one)
        .drop("trait")
        .join(pl.DataFrame({"trait": np.arange(1100).astype(str)}), how="cross")
    )
    found = run("coloc", study, many, study.stats, exposures="GENE01").coloc
    assert len(found) == 1100
    assert found.pp4.to_numpy() == pytest.approx(
        run("coloc", study, one, study.stats, exposures="GENE01").coloc.pp4[0]
    )


def test_a_file_for_each_gene_gives_the_tables_of_one_file_and_a_bad_one_is_named(study, outcomes, tmp_path):
    for gene, rows in study.stats.groupby("trait"):
        rows.drop(columns="trait").to_csv(tmp_path / f"{gene}.tsv", sep="\t", index=False)
    expected = run("cojo", study, outcomes, study.stats)
    assert_same_tables(run("cojo", study, outcomes, tmp_path), expected)
    rows.drop(columns="trait").assign(eaf=1 - rows.eaf).to_csv(
        tmp_path / f"{gene}.tsv", sep="\t", index=False
    )
    with pytest.raises(omicmr.InputError, match=f"{gene}.tsv are inverted"):
        run("cojo", study, outcomes, tmp_path)


def test_two_studies_of_a_trait_stay_apart_even_beside_parts_of_others(study, outcomes, tmp_path):
    stats, last = study.stats, study.stats.trait == "GENE12"
    halves = stats.pos // 10_000 % 2 == 0
    stats[halves | last].to_csv(tmp_path / "first.tsv", sep="\t", index=False)
    stats[~halves & ~last].to_csv(tmp_path / "second.tsv", sep="\t", index=False)
    assert_same_tables(run("cojo", study, outcomes, tmp_path), run("cojo", study, outcomes, stats))
    apart = run("cojo", study, outcomes, [stats[halves], stats[~halves].assign(n=stats.n * 2)])
    assert len(apart.exposures) == 24
    stats[last].to_csv(tmp_path / "third.tsv", sep="\t", index=False)
    assert {"GENE12@first", "GENE12@third"} <= set(run("cojo", study, outcomes, tmp_path).exposures.exposure)


def test_significant_rows_alone_serve_instruments_but_not_colocalisation(study, outcomes):
    significant = study.stats[(study.stats.beta / study.stats.se).abs() > 4.4]
    found = run("cis", study, outcomes, significant)
    assert set(found.coloc.status) == {"significant_only"}
    assert (found.estimates.status == "ok").mean() > 0.8
    weak_gone = outcomes[(outcomes.beta / outcomes.se).abs() > 1.96]
    assert "ok" not in set(run("coloc", study, weak_gone, study.stats).coloc.status)


def test_each_file_is_parsed_once_without_a_reference(study, outcomes, monkeypatch):
    from omicmr.io.sumstats import DatasetReader

    read, sides = DatasetReader.read, []
    monkeypatch.setattr(
        DatasetReader, "read", lambda self, one: sides.append(self.options.side) or read(self, one)
    )
    omicmr.coloc(exposure_stats=study.stats, outcome_stats=outcomes)
    assert sides == ["exposure", "outcome"]


def test_rows_far_from_every_gene_are_counted_in_a_note_and_change_nothing(study, outcomes, monkeypatch):
    for module in ("studies.opening", "scan.left_out"):
        monkeypatch.setattr(f"omicmr.{module}.MAX_LISTED", 100)
    far = study.stats.assign(pos=study.stats.pos + 50_000_000, variant=study.stats.variant + "far")
    found = run("cojo", study, outcomes, pd.concat([study.stats, far]))
    assert_same_tables(found, run("cojo", study, outcomes, study.stats), exact=True)
    assert any("outside the gene's window" in note for note in found.notes)


def test_a_region_in_which_every_variant_is_significant_is_not_taken_as_filtered(shared):
    case = shared / "cases/reference-ld/finemap-strong-signal"
    found = omicmr.finemap(sumstats=case / "z128.tsv", reference=case / "ref")
    assert found.exposures.status.tolist() == ["ok"]
