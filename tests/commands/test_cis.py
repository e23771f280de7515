import signal
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import omicmr
from omicmr.analyses.scans.registry import SUMMARY_METHODS
from omicmr.commands.designs.transcriptome import OUTCOME_STATS, SUMSTATS
from omicmr.methods import ColocSettings, SmrSettings
from tests.scan.test_execution import KILLED_AFTER_ONE_UNIT
from tests.studies import WINDOW, assert_same_tables, reshuffled, with_swapped_alleles

KEYS = ["exposure", "outcome", "method"]
ESTIMATORS = [name for name, method in SUMMARY_METHODS.items() if method.table == "estimates"]


@pytest.fixture(scope="module")
def outcomes(study):
    return omicmr.convert(study.folder / OUTCOME_STATS).sumstats.drop(columns="neg_log10_p")


@pytest.fixture(scope="module")
def cis(study, outcomes):
    inputs = {"exposure_stats": study.stats, "outcome_stats": outcomes, "reference": study.reference}
    return lambda **settings: omicmr.cis(**inputs | {"genes": study.genes, "window": WINDOW} | settings)


@pytest.fixture(scope="module")
def expected(cis):
    return cis(methods="all", threads=1)


@pytest.fixture(scope="module")
def gene(expected):
    """The one with the most instruments."""
    return expected.instruments.exposure.value_counts().sort_index().idxmax()


def figures(result, columns=("status", "beta", "se", "p"), **labels):
    table = result.estimates
    for name, value in labels.items():
        table = table[table[name].isin(np.atleast_1d(value))]
    return table.set_index(KEYS).sort_index()[list(columns)]


@pytest.mark.parametrize("case", ["yes_causal", "non_causal"])
def test_the_command_line_gives_mr_link_2s_results(case, shared, cli, tmp_path):
    folder = shared / "oracles/mrlink2"
    words = ["cis", "--reference", shared / "data/mrlink/reference_cohort", "--out", tmp_path]
    words += ["--ld-people", 0, "--no-report"]
    words += [
        word
        for side in ("exposure", "outcome")
        for word in (f"--{side}-stats", folder / f"{case}_{side}.txt.gz")
    ]
    oracle = pd.read_csv(folder / "expected.tsv", sep="\t").query("case == @case")
    flags = {0: ["--methods", "link2,sparse"], 4: ["--methods", "link2", "--region", oracle.region.iloc[4]]}
    for row, more in flags.items():
        assert cli(*words, *more).exit_code == 0
        found = omicmr.load(tmp_path).estimates.set_index("method")
        ours = found.loc["link2", ["n_variants", "beta_sd", "h2_exposure", "h2_pleiotropy"]].astype(float)
        assert_allclose(ours, oracle[["m_snps_overlap", "alpha", "sigma_x", "sigma_y"]].iloc[row], rtol=2e-5)
        assert_allclose(found.p["link2"], oracle["p(alpha)"].iloc[row], rtol=1e-4)
        if row == 0:
            assert (found.p["sparse"] < 1e-4) == (case == "yes_causal")
            assert found.prob_pleiotropy["sparse"] > 0.99


def test_every_gene_outcome_and_method_has_one_row_and_causal_genes_lead(study, expected):
    estimates = expected.estimates
    assert len(estimates) == len(estimates[KEYS].drop_duplicates()) == 12 * 3 * len(ESTIMATORS)
    assert (estimates.p.notna() == (estimates.status == "ok")).all()
    assert set(estimates.query("n_instruments == 1 and method == 'egger'").status) == {"too_few_instruments"}
    effects = study.truth.set_index("gene").effect
    mean = estimates.query("method == 'sparse'").groupby("exposure").beta.mean()
    assert_allclose(mean[effects != 0], effects[effects != 0], atol=0.2)


def test_instruments_are_cojos_and_ivw_takes_their_ld(study, expected, gene):
    chosen = expected.instruments.query("exposure == @gene and outcome == 'outcome'")
    inputs = {"sumstats": study.stats, "reference": study.reference, "genes": study.genes, "window": WINDOW}
    joint = omicmr.cojo(**inputs, exposures=gene).instruments
    assert chosen.variant.tolist() == joint.variant.tolist()
    assert_allclose(chosen.beta, joint.beta)
    panel = study.reference.subset(variants=chosen.variant.tolist())
    signs = np.where(panel.variants.effect_allele.to_numpy() == chosen.effect_allele.to_numpy(), 1, -1)
    scale = signs * chosen.outcome_se.to_numpy()
    weighted = np.linalg.solve(np.asarray(panel.ld()) * np.outer(scale, scale), chosen.marginal_beta)
    slope = weighted @ chosen.outcome_beta / (weighted @ chosen.marginal_beta)
    assert figures(expected).beta[gene, "outcome", "ivw"] == pytest.approx(slope, rel=1e-6)


def test_alleles_order_and_threads_change_nothing(study, outcomes, cis, expected):
    assert_same_tables(cis(methods="all", threads=3), expected, exact=True)
    random = np.random.default_rng(0)
    exposure_stats, outcome_stats = (
        with_swapped_alleles(table, random.random(len(table)) < 0.5).sample(frac=1, random_state=1)
        for table in (study.stats, outcomes)
    )
    reference = reshuffled(study.reference, 2)
    found = cis(
        exposure_stats=exposure_stats, outcome_stats=outcome_stats, reference=reference, methods="all"
    )
    pd.testing.assert_frame_equal(figures(found), figures(expected), rtol=1e-5)
    assert_same_tables(found, expected, ["coloc"])


def test_a_pair_does_not_depend_on_the_other_traits(cis, outcomes, expected, gene):
    thinned = outcomes[(outcomes.trait != "outcome3") | (np.arange(len(outcomes)) % 4 > 0)]
    found = cis(outcome_stats=thinned, outcome=["outcome2", "outcome3"], exposures=gene, methods="all")
    own = {"outcome": "outcome2", "method": [name for name in ESTIMATORS if name != "joint"]}
    pd.testing.assert_frame_equal(figures(found, **own), figures(expected, exposure=gene, **own))
    assert set(found.dropped.query("trait == 'outcome3'").reason) == {"not in this outcome"}


@pytest.mark.parametrize("form", ["ld.tsv.gz", "ld.parquet", "ld.npy", "ld.npz", "array"])
def test_a_matrix_in_any_form_gives_what_its_genotypes_do(form, study, cis, expected, gene, tmp_path):
    stats = study.stats.query("trait == @gene")
    panel = reshuffled(study.reference.subset(variants=stats.variant.tolist()), 1)
    ld, labels, path = np.asarray(panel.ld()), panel.variants, tmp_path / form
    table = pd.DataFrame(ld, columns=labels.variant)
    if form == "ld.npz":
        np.savez(path, ld=ld, **{name: column.to_numpy(str) for name, column in labels.items()})
    else:
        writers = {
            "ld.tsv.gz": lambda: table.to_csv(path, sep="\t", index=False),
            "ld.npy": lambda: np.save(path, ld),
        }
        (writers | {"ld.parquet": lambda: table.to_parquet(path), "array": list})[form]()
    given = {"ld": ld if form == "array" else path, "ld_variants": None if form == "ld.npz" else labels}
    methods = ["sparse", "link2", "ivw", "cond"]
    found = cis(exposure_stats=stats, reference=None, ld_people=700, methods=methods, **given)
    # The frequency filters use the study's frequencies here, and the reference's there.
    for method, tolerance in (("ivw", 1e-4), ("link2", 0.02), ("sparse", 0.05)):
        wanted = figures(expected, exposure=gene, method=method)
        assert_allclose(figures(found, method=method).beta, wanted.beta, atol=tolerance)


def test_one_bad_variant_or_missing_call_costs_no_region(study, cis, expected, gene):
    stats = study.stats.query("trait == @gene").reset_index(drop=True)
    panel = study.reference.subset(variants=stats.variant.tolist())
    z, ld = (stats.beta / stats.se).abs(), np.abs(np.asarray(panel.ld()))
    flipped = int((z * (np.sort(ld)[:, -4] > 0.8)).idxmax())
    stats.loc[flipped, "beta"] *= -1
    stats.loc[0, ["effect_allele", "other_allele"]] = "AT", "ATT"
    stats.loc[1, "se"] = np.nan
    counts = panel.read()
    counts[0, z.idxmax()] = np.nan
    found = cis(exposure_stats=stats, reference=omicmr.Genotypes(counts, panel.variants), methods="all")
    assert set(found.dropped.query("trait == @gene").variant) == set(stats.variant[[0, 1, flipped]])
    assert figures(found).status.equals(figures(expected, exposure=gene).status)


def test_a_gene_that_does_not_fit_the_ld_has_a_status_and_a_file_that_does_not_is_refused(study, cis, gene):
    turned = study.stats.beta * np.random.default_rng(0).choice([-1, 1], len(study.stats))
    found = cis(
        exposure_stats=study.stats.assign(beta=turned.where(study.stats.trait == gene, study.stats.beta))
    )
    assert set(found.estimates.query("status == 'ld_mismatch'").exposure) == {gene}
    with pytest.raises(omicmr.InputError, match="do not follow the effect alleles"):
        cis(exposure_stats=study.stats.assign(beta=turned))


@pytest.mark.parametrize("command", ["cis", "coloc", "finemap"])
def test_cd40s_unaligned_ld_is_refused_with_the_cause(command, shared, cli):
    folder = shared / "data/real_cis/cd40_unaligned_ld"
    sides = {"--exposure-": "Prot", "--outcome-": "HF"} if command != "finemap" else {"--": "Prot"}
    words = [command, "--ld", folder / "ld.txt.gz"]
    for prefix, trait in sides.items():
        words += ["--sumstats" if prefix == "--" else f"{prefix}stats", folder / "sumstats.tsv"]
        words += [f"{prefix}columns", f"beta=beta_{trait},se=se_{trait}"]
    done = cli(*words)
    assert done.exit_code == 2
    assert "signs of the LD do not follow the effect alleles" in " ".join(done.output.split())


def test_real_genotypes_with_singular_ld_are_not_refused(shared):
    folder = shared / "data/real_cis"
    where = {"genes": folder / "genes.tsv", "window": 100_000}
    people = {"phenotype": folder / "expression.tsv", "covariates": folder / "covariates.tsv"}
    stats = omicmr.assoc(genotypes=folder / "geuvadis", **people, **where).sumstats
    where["reference"], strongest = folder / "geuvadis", "ENSG00000166750"
    doubled = stats.query("trait == @strongest").assign(trait="y").eval("beta = 2 * beta\nse = 2 * se")
    found = omicmr.cis(exposure_stats=stats, outcome_stats=doubled, methods="all", ld_people=0, **where)
    assert not {"failed", "ld_mismatch"} & set(found.estimates.status)
    assert figures(found).beta[strongest, "y", "ivw"] == pytest.approx(2)
    leads = pd.read_csv(folder / "published_leads.tsv", sep="\t").iloc[:, 0]
    mapped = omicmr.finemap(sumstats=stats, ld_people=0, exposures=[strongest, *leads[:9]], **where)
    assert set(mapped.exposures.status) == {"ok"}
    assert "chr17_35244527_G_A" in mapped.credible_sets.query("exposure == @strongest").variants.iloc[0]


def test_a_killed_scan_resumes_to_the_same_files(study, cli, tmp_path):
    files = {
        "exposure-stats": SUMSTATS,
        "outcome-stats": OUTCOME_STATS,
        "reference": "reference",
        "genes": "genes.tsv",
    }
    words = [
        "cis",
        *(f"--{flag}={study.folder / name}" for flag, name in files.items()),
        f"--window={WINDOW}",
        "--no-report",
    ]
    killed = [*words, "--threads=1", f"--out={tmp_path / 'killed'}"]
    assert (
        subprocess.run([sys.executable, "-c", KILLED_AFTER_ONE_UNIT, *killed]).returncode == -signal.SIGKILL
    )
    assert "1 of 2 work units" in cli(*killed).output
    cli(*words, "--out", tmp_path / "whole")
    files = list((tmp_path / "whole").glob("*.tsv"))
    assert len(files) == 10
    assert all((tmp_path / "killed" / table.name).read_bytes() == table.read_bytes() for table in files)


def test_a_cluster_gives_the_same_tables(study, cis, expected):
    from distributed import Client

    matrix = {
        "reference": None,
        "ld": np.asarray(study.reference.ld()),
        "ld_variants": study.reference.variants,
    }
    mapping = {"sumstats": study.stats, "genes": study.genes, "window": WINDOW, "max_causal": 2, **matrix}
    with Client(
        n_workers=1, processes=False, host="127.0.0.1", protocol="tcp", dashboard_address=None
    ) as client:
        assert_same_tables(cis(methods="all", scheduler=client), expected, exact=True)
        assert_same_tables(omicmr.finemap(**mapping, scheduler=client), omicmr.finemap(**mapping), exact=True)


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"reference": None}, "needs LD"),
        ({"ld": np.eye(2)}, "not both"),
        ({"reference": None, "ld": np.eye(2)}, "2 rows without labels"),
        ({"methods": "ridge"}, "Choose from: joint, sparse, link2"),
        ({"flank": 1}, "`flank` has no effect on joint"),
        ({"methods": "link2", "var_explained": 1.0}, "var_explained"),
        ({"methods": "ivw", "p12": 1e-6}, "It is for colocalisation"),
        ({"joint": False, "sample_overlap": 0.2}, "which this run does not fit"),
        ({"settings": SmrSettings()}, "holds a SmrSettings, but this run takes"),
        ({"settings": ColocSettings(p1=1e-5), "p12": 1e-6}, "another argument sets one of its fields"),
        ({"replication": "outcome=asthma"}, "FIRST=SECOND"),
        ({"binary": "asthma", "exposures": "GENE01"}, "`binary` names asthma"),
        ({"outcome": "asthma"}, "no trait named asthma"),
        ({"maf": 0.5}, "`maf`"),
    ],
)
def test_bad_arguments_are_refused(settings, cause, cis):
    with pytest.raises(omicmr.InputError, match=cause):
        cis(**settings)


def test_bad_outcomes_are_refused_and_absent_ones_have_a_status(cis, outcomes):
    with pytest.raises(omicmr.InputError, match="outcome_sample_size"):
        cis(outcome_stats=outcomes.drop(columns="n"), methods="link2")
    with pytest.raises(omicmr.InputError, match="share no variant"):
        cis(outcome_stats=outcomes.assign(chrom="9", variant="x" + outcomes.variant))
    early = outcomes.drop(columns=["n", "eaf"]).query("trait != 'outcome2' or pos < 100_000")
    statuses = figures(cis(outcome_stats=early), exposure="GENE12").status
    assert statuses.tolist() == ["ok", "no_outcome_variants", "ok"]


def test_smr_and_heidi_give_the_programs_results(shared):
    folder = shared / "oracles/smr"
    stats, oracle = (pd.read_csv(folder / name, sep="\t") for name in ("stats.tsv.gz", "expected.tsv"))

    def side(letter, study):
        variants = stats.iloc[:, :5].assign(eaf=stats[f"eaf_{study}"], n=5000)
        return pd.concat(
            variants.assign(trait=name, beta=stats[f"{name}_beta_{letter}"], se=stats[f"{name}_se_{letter}"])
            for name in oracle.probeID
        )

    found = (
        omicmr.cis(
            exposure_stats=side("x", "exposure"),
            outcome_stats=side("y", "outcome"),
            reference=shared / "data/mrlink/reference_cohort",
            ld_people=0,
            methods="smr",
        )
        .estimates.query("exposure == outcome")
        .set_index("exposure")
        .loc[oracle.probeID]
    )
    assert_allclose(found[["beta", "se"]], oracle[["b_SMR", "se_SMR"]], rtol=1e-5)
    assert_allclose(found.pleiotropy_p, oracle.p_HEIDI, rtol=0.01)
