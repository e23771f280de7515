import polars as pl

import omicmr
from omicmr.commands.demo import screen_proteins


def test_ivw_and_coloc_call_bystanders_that_the_joint_model_does_not_on_other_seeds(tmp_path):
    pairs = pl.concat(screen_proteins(tmp_path / "screen", {"seed": seed})[0] for seed in (101, 102, 103))
    causal, bystanders = (pairs.filter(role=role) for role in ("causal", "bystander"))
    assert ((bystanders["ivw_fdr"] <= 0.05) & (bystanders["pp4"] >= 0.8)).mean() > 0.6
    assert (causal["verdict"] == "causal").mean() > 0.6
    # Two of the proteins have one pQTL, which cannot show proportion.
    assert (
        causal.filter(~pl.col("exposure").is_in(["PROT5A", "PROT6A"]))["verdict"] == "causal"
    ).mean() > 0.75
    assert causal["verdict"].is_in(["causal", "colocalised", "shared"]).all()
    assert (pairs.filter(verdict="causal")["true_effect"] == 0).mean() < 0.15


def test_the_demo_keeps_its_inputs_prints_its_tables_figures_and_can_skip_the_reports(cli, tmp_path):
    done = cli("demo", "--no-report", "--out", tmp_path)
    assert done.exit_code == 0, done.output
    assert not list(tmp_path.rglob("report.html"))
    released = "exposure_stats.tsv.zst outcome_stats.tsv.zst cohort.bed reference.bed phenotype.tsv genes.tsv"
    assert all((tmp_path / "data/genes" / name).exists() for name in released.split())
    result = omicmr.load(tmp_path)
    called = len(result.proteins.query("role == 'bystander' and ivw_fdr <= 0.05"))
    assert f"IVW calls {called}," in " ".join(done.output.split())
    assert set(result.comparison.method) == {"bma", "link"}
    assert [line.split()[:3] for line in done.output.splitlines() if line.startswith("cis ")][:2] == [
        ["cis", "PROT1A", "causal"],
        ["cis", "PROT1B", "bystander"],
    ]
