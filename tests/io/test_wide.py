import numpy as np
import pandas as pd
import pytest
from scipy.stats import norm

from omicmr import InputError
from omicmr.io.effect_matrix import read_effect_matrix
from omicmr.io.wide import read_wide


@pytest.fixture
def table():
    columns = {"Variant": ["a", "b"], "n_genes": [1, 2], "BETA_x_1": [0.1, 0.2], "beta_y": [0.3, None]}
    return pd.DataFrame(columns | {"SE_Y": [0.5, 0.6], "EAF": [0.2, 0.9]})


def test_statistics_are_matched_to_traits(table):
    wide = read_wide(table)
    assert (wide.variants, wide.traits, wide.index("Y")) == (["a", "b"], ["x_1", "y"], 1)
    np.testing.assert_array_equal(wide.beta, [[0.1, 0.3], [0.2, np.nan]])
    np.testing.assert_array_equal(wide.se, [[np.nan, 0.5], [np.nan, 0.6]])
    assert wide.eaf.tolist() == [0.2, 0.9]
    assert wide.annotation.columns == ["variant", "n_genes"]


def test_exact_repeats_collapse_and_others_are_refused(table):
    assert read_wide(pd.concat([table, table])).variants == ["a", "b"]
    with pytest.raises(InputError, match="differing rows for a, b"):
        read_wide(pd.concat([table, table.assign(BETA_x_1=1)]))


@pytest.mark.parametrize(
    ("column", "value"), [("SE_Y", 0), ("SE_Y", np.inf), ("beta_y", -np.inf), ("EAF", 20)]
)
def test_impossible_values_are_refused(table, column, value):
    table.loc[1, column] = value
    with pytest.raises(InputError, match=f"{column} is {value} for b"):
        read_wide(table)


def test_the_public_tables_are_read(shared):
    assert read_wide(shared / "data/amd/amd_49.tsv").beta.shape == (148, 50)
    assert "amd" in read_wide(shared / "data/nmr118/variants_outcomes.tsv").traits


@pytest.mark.parametrize(
    "reader", [lambda path: read_wide(path).variants, lambda path: read_effect_matrix(path)[0].variants]
)
def test_row_names_are_the_variants_unless_they_are_numbers(tmp_path, reader):
    (path := tmp_path / "t").write_text('"beta_a" "beta_b"\n"rs1" 0.1 0.2\n"rs2" 0.3 0.4\n')
    assert list(reader(path)) == ["rs1", "rs2"]
    path.write_text(path.read_text().replace("rs", ""))
    with pytest.raises(InputError, match="no column named variant"):
        reader(path)


def test_row_numbers_are_no_exposure(tmp_path):
    (tmp_path / "t").write_text("variant a b\n1 rs1 0.1 0.2\n2 rs2 0.3 0.4\n")
    assert list(read_effect_matrix(tmp_path / "t")[0].exposures) == ["a", "b"]


def small_table():
    z = np.linspace(2, 8, 30)
    columns = {"beta_LDL": 0.02 * z, "se_LDL": 0.02, "beta_SBP": 0.01 * z, "se_SBP": 0.03}
    return pd.DataFrame({"SNP": [f"rs{i}" for i in range(30)], **columns, "p_LDL": 2 * norm.sf(z)})


def test_mvmrs_layouts_are_read():
    table = small_table().drop(columns="p_LDL")
    expected = read_wide(table)
    for names, traits in [
        (["LDL_beta", "LDL_se", "SBP_beta", "SBP_SE"], ["LDL", "SBP"]),
        (["betaX1", "sebetaX1", "betaYG", "sebetaYG"], ["X1", "YG"]),
    ]:
        found = read_wide(table.set_axis(["SNP", *names], axis=1))
        assert found.traits == traits
        np.testing.assert_array_equal([found.beta, found.se], [expected.beta, expected.se])


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"beta_LDL": lambda t: np.exp(t.beta_LDL)}, "beta_LDL holds odds ratios"),
        ({"se_LDL": 0.02**2}, "se_LDL holds variances"),
        ({"beta_SBP": lambda t: np.exp(t.beta_SBP - 0.05)}, "beta_SBP holds odds ratios"),
    ],
)
def test_a_column_that_is_wrong_as_a_whole_is_refused(change, cause):
    with pytest.raises(InputError, match=cause):
        read_wide(small_table().assign(**change))


def correlations(matrix, names=("SBP", "ldl", "HDL")):
    return pd.DataFrame(matrix, columns=list(names)).assign(trait=names).iloc[::-1, ::-1]


def test_an_error_correlation_is_matched_by_name_and_mended():
    table = small_table().assign(beta_HDL=0.1)
    matrix, _ = read_wide(table, correlations([[1, 0.2, 0.3], [0.2, 1, 0.4], [0.3, 0.4, 1]])).errors_of(
        [0, 2], 1
    )
    assert matrix.tolist() == [[1, 0.4, 0.2], [0.4, 1, 0.3], [0.2, 0.3, 1]]
    impossible = np.array([[1, 0.9, 0.9], [0.9, 1, 0.6], [0.9, 0.6, 1]])
    matrix, notes = read_wide(table, correlations(impossible)).errors_of([1, 0], 2)
    assert np.linalg.eigvalsh(matrix)[0] > 9e-4
    np.testing.assert_allclose(matrix, impossible, atol=0.01)
    assert "not positive definite" in notes[-1]
    partial = read_wide(table, correlations([[1, np.nan], [0.5, 1]], ["LDL", "HDL"]))
    assert partial.errors_of([0, 2], 1)[0].tolist() == [[1, 0.5, 0], [0.5, 1, 0], [0, 0, 1]]
    with pytest.raises(InputError, match="no row for SBP"):
        partial.errors_of([1], 0)


def test_an_error_correlation_may_have_other_columns_in_any_order_and_case():
    given = pd.DataFrame({"sbp": [0.3, 1], "trait": ["LDL", "SBP"], "remark": "x", "ldl": [1, 0.3]})
    assert read_wide(small_table(), given).errors_of([0], 1)[0].tolist() == [[1, 0.3], [0.3, 1]]


@pytest.mark.parametrize(
    ("matrix", "cause"),
    [([[2, 0], [0, 2]], "not between"), ([[0.5, 0], [0, 1]], "must be 1"), ([[1, 0.1], [0.3, 1]], "mirror")],
)
def test_other_matrices_are_no_error_correlation(matrix, cause):
    with pytest.raises(InputError, match=cause):
        read_wide(small_table(), correlations(matrix, ["LDL", "SBP"]))
