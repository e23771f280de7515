import numpy as np
import pandas as pd
import polars as pl
import pytest

from omicmr import InputError
from omicmr.io.phenotypes import covariate_losses, read_covariates, read_phenotypes

PEOPLE = pl.DataFrame({"FID": ["f"] * 4, "IID": ["01", "02", "03", "04"]})
NAN = np.nan


@pytest.fixture
def saved(tmp_path):
    def save(*lines):
        (tmp_path / "people.txt").write_text("\n".join(lines))
        return tmp_path / "people.txt"

    return save


def test_people_are_matched_by_id(saved):
    traits = read_phenotypes(
        saved("#IID,bmi,ldl", "04,4.5,", "99,9,9", "01,1.5,-9", "02,NA,0.2", "02,NA,0.2"), PEOPLE
    )
    np.testing.assert_array_equal(traits.values, [[1.5, NAN], [NAN, 0.2], [NAN, NAN], [4.5, NAN]])
    assert traits.names == ["bmi", "ldl"]
    assert not traits.case_control.any()
    assert "1 of the 4 genotyped people" in traits.notes[1]
    assert "repeat an earlier one" in traits.notes[0]


def test_every_coding_of_cases_gives_the_same(saved):
    path = saved("FID IID a b c", "f 01 1 2 Case", "f 02 0 1 control", "f 03 -9 -9 NA", "f 04 0 1 control")
    traits = read_phenotypes(path, PEOPLE)
    np.testing.assert_array_equal(traits.values.T, [[1, 0, NAN, 0]] * 3)
    assert traits.case_control.all()


def test_only_the_traits_asked_for_must_be_numbers(saved):
    assert read_phenotypes(saved("IID town BMI", "01 Leeds 20", "02 York 25"), PEOPLE, ["bmi"]).names == [
        "BMI"
    ]


def test_minus_nine_among_its_neighbours_is_a_value(saved):
    assert read_phenotypes(saved("IID change", "01 -8", "02 -9", "03 -10"), PEOPLE).values[1, 0] == -9


def test_plink_files_need_no_header(saved):
    traits = read_phenotypes(saved("f 02 0.2", "f 01 0.1"), PEOPLE)
    np.testing.assert_array_equal(traits.values[:, 0], [0.1, 0.2, NAN, NAN])


def test_families_tell_repeated_ids_apart():
    people = pl.DataFrame({"FID": ["1", "2"], "IID": ["7", "7"]})
    table = pd.DataFrame({"FID": [2, 1], "IID": [7.0, 7.0], "y": [0.2, 0.1]})
    assert read_phenotypes(table, people).values[:, 0].tolist() == [0.1, 0.2]
    with pytest.raises(InputError, match="needs an FID column"):
        read_phenotypes(table.drop(columns="FID"), people)


def test_words_become_indicators(saved):
    covariates = read_covariates(saved("IID sex age", "01 M 30", "02 f 40", "03 NA 50", "04 F 60"), PEOPLE)
    assert covariates.names == ["sex=m", "age"]
    np.testing.assert_array_equal(covariates.values.T, [[1, 0, NAN, 0], [30, 40, 50, 60]])


@pytest.mark.parametrize(
    ("read", "lines", "message"),
    [
        (read_phenotypes, ["IID y", "1 0.1", "2 0.2"], "share no person. Its ids begin 1, 2"),
        (read_phenotypes, ["IID y", "01 0.1", "01 0.2"], "differing rows for 01"),
        (read_phenotypes, ["IID y", "01 0.1", "02 inf"], "y is infinite for 02"),
        (read_phenotypes, ["IID y", "01 0", "02 1", "03 2"], "holds 0, 1 and 2"),
        (read_phenotypes, ["IID steps", "01 8.500", "02 950"], "the point may mark thousands"),
        (read_phenotypes, ["who y", "01 0.1"], "no IID column"),
        (read_phenotypes, ["FID IID", "f 01"], "no phenotype column"),
        (read_covariates, ["IID age", "01 30", "02 4O", "03 50"], "person 02: age is '4O'"),
        (read_covariates, ["IID name", "01 a", "02 b", "03 c", "04 d"], "too many for categories"),
    ],
)
def test_refusals(saved, read, lines, message):
    with pytest.raises(InputError, match=message):
        read(saved(*lines), PEOPLE)


def test_idle_columns_are_left_out_with_a_note(saved):
    path = saved("IID,remark,x,", "01,checked,0.1,", "02,checked,0.2,")
    for read in (read_phenotypes, read_covariates):
        assert read(path, PEOPLE).names == ["x"]
        assert "left out: remark" in read(path, PEOPLE).notes[-1]


RANDOM = np.random.default_rng(1)
COHORT = pl.DataFrame({"FID": "f", "IID": [f"p{i}" for i in range(1000)]})
MEASURES = {
    "bmi": RANDOM.normal(27, 4, 1000),
    "standardised": RANDOM.normal(size=1000),
    "age": RANDOM.integers(40, 70, 1000),
    "days a week": RANDOM.integers(0, 8, 1000),
    "case": RANDOM.integers(0, 2, 1000),
}


def column_of(values):
    return COHORT.with_columns(y=np.asarray(values, float))


@pytest.mark.parametrize("read", [read_phenotypes, read_covariates])
@pytest.mark.parametrize("code", [-1, -3, -99, -999, 999, 9999])
@pytest.mark.parametrize("name", MEASURES)
def test_a_code_is_not_a_measurement(read, code, name):
    with pytest.raises(InputError, match=f"y is {code} for 20 people"):
        read(column_of(np.where(np.arange(1000) < 20, code, MEASURES[name])), COHORT)


@pytest.mark.parametrize(
    "values",
    [
        *MEASURES.values(),
        RANDOM.integers(-3, 4, 1000),
        RANDOM.choice([-1, 1], 1000),
        RANDOM.choice([-1, 0, 1], 1000),
        RANDOM.normal(0, 15, 1000).round(),
        RANDOM.normal(0, 1, 1000).round(1),
        RANDOM.normal(3, 1.5, 1000).round(),
        RANDOM.normal(2.5, 1, 1000).round(1),
        RANDOM.negative_binomial(1, 0.01, 1000),
        np.r_[99, 99, RANDOM.integers(40, 98, 998)],
    ],
)
def test_a_measurement_is_not_a_code(values):
    np.testing.assert_array_equal(read_covariates(column_of(values), COHORT).values[:, 0], values)


def test_people_lost_to_covariates_are_counted_or_refused():
    cases = read_phenotypes(column_of(np.arange(1000) < 100), COHORT)

    def losses(missing):
        covariates = COHORT.with_columns(age=50.5, bmi=np.where(missing, NAN, 25))
        return covariate_losses(cases, read_covariates(covariates, COHORT))

    assert losses(np.zeros(1000, bool)) == []
    assert "bmi (100)" in losses(np.arange(1000) % 10 == 0)[0]
    with pytest.raises(InputError, match=r"600 of the 1,000 people .* bmi \(600\)"):
        losses(np.arange(1000) >= 400)
    with pytest.raises(InputError, match="90 of the 100 cases of y"):
        losses(np.arange(1000) < 90)


def test_na_can_be_a_persons_id(saved):
    people = pl.DataFrame({"FID": "f", "IID": ["NA", "nan"]})
    assert read_phenotypes(saved("IID y", "nan 0.2", "NA 0.1"), people).values[:, 0].tolist() == [0.1, 0.2]
