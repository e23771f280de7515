import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import omicmr
from tests.reference.finemapping import enumerate_configurations
from tests.studies import WINDOW, assert_same_tables, reshuffled, with_swapped_alleles


def test_the_command_line_equals_enumeration(shared, cli, tmp_path):
    stats, ld = (shared / "oracles/coloc" / name for name in ("S1.tsv", "ld_S1_S2.tsv.gz"))
    settings = ["--max-causal", 3, "--prior-z", 7, "--ld-people", 0, "--out", tmp_path]
    assert cli("finemap", "--sumstats", stats, "--ld", ld, *settings).exit_code == 0
    found, table = omicmr.load(tmp_path), pd.read_csv(stats, sep="\t")
    z = (table.beta / np.sqrt(table.varbeta + table.beta**2 / table.n)).to_numpy()
    pip, posterior = enumerate_configurations(z, pd.read_csv(ld, sep="\t").to_numpy(), 3, 49)
    assert_allclose(found.variants.set_index("variant").pip[table.snp], pip, rtol=1e-8)
    assert found.configurations.variants[0] == "s15,s55"
    assert found.configurations.posterior[0] == pytest.approx(posterior[14, 54], rel=1e-8)


@pytest.mark.parametrize(
    ("name", "pair", "causal"), [("D1", "D1_D2", {"s105"}), ("S2", "S1_S2", {"s30", "s55"})]
)
def test_each_known_causal_variant_has_a_set(name, pair, causal, shared):
    folder = shared / "oracles/coloc"
    found = omicmr.finemap(sumstats=folder / f"{name}.tsv", ld=folder / f"ld_{pair}.tsv.gz", ld_people=0)
    assert len(found.credible_sets) == len(causal)
    assert found.variants.set_index("variant").credible_set[list(causal)].nunique() == len(causal)


def test_alleles_order_and_threads_change_nothing(study):
    where = {"genes": study.genes, "window": WINDOW, "exposures": study.genes.gene[:4].tolist()}
    expected = omicmr.finemap(sumstats=study.stats, reference=study.reference, threads=1, **where)
    swapped = with_swapped_alleles(study.stats, np.arange(len(study.stats)) % 3 == 0).sample(
        frac=1, random_state=0
    )
    found = omicmr.finemap(sumstats=swapped, reference=reshuffled(study.reference, 3), threads=3, **where)
    assert len(expected.credible_sets) >= 4
    assert_same_tables(found, expected, ["credible_sets", "configurations", "exposures", "sharing"])


def test_the_survey_tells_shared_instruments_from_linked_ones(study):
    panel = study.reference.subset(variants=slice(400))
    ld, frequency = np.asarray(panel.ld()), panel.panel(1).frequencies
    alone = (np.sort(ld**2)[:, -2] < 0.95) & (np.minimum(frequency, 1 - frequency) > 0.05)
    first, linked = np.argwhere((ld**2 > 0.55) & (ld**2 < 0.9) & alone & alone[:, None])[0]
    apart = np.flatnonzero((ld[[first, linked]] ** 2 < 0.1).all(0) & alone)[0]
    se = (2 * 5000 * frequency * (1 - frequency)) ** -0.5
    stats = pd.concat(
        panel.variants.assign(trait=trait, eaf=frequency, beta=20 * ld[causal] * se, se=se, n=5000)
        for trait, causal in zip("abcd", (first, first, linked, apart), strict=True)
    )
    found = omicmr.finemap(sumstats=stats, reference=panel, ld_people=0)
    assert found.sharing.source.tolist() == ["cojo", "cojo", "finemap", "finemap"]
    assert found.sharing.share.tolist() == [0.5, 0.75] * 2
    assert found.exposures.finemap_shared_with.fillna("").tolist() == ["b", "a", "", ""]


@pytest.mark.parametrize(
    ("settings", "cause"),
    [({"reference": None}, "needs LD"), ({"max_causal": 31}, "max_causal"), ({"ld_variants": "x"}, "`ld`")],
)
def test_bad_arguments_are_refused(settings, cause, study):
    with pytest.raises(omicmr.InputError, match=cause):
        omicmr.finemap(**{"sumstats": study.stats, "reference": study.reference} | settings)
