"""What holds for all commands: no unit moves a probability, and no run loses a file."""

import functools
import json
import subprocess
import sys

import pandas as pd
import pytest

import omicmr
from omicmr.commands import command
from omicmr.commands.registry import COMMANDS
from omicmr.io.run_folder import LOCK
from tests.calls import ANALYSES, NAMES, UNITLESS, Inputs


@pytest.fixture(scope="module")
def inputs(tmp_path_factory):
    return Inputs.simulate(tmp_path_factory.mktemp("inputs"))


@pytest.fixture(scope="module")
def in_own_units(inputs):
    return functools.cache(inputs.run)


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file() and path.name != LOCK}


def test_every_command_has_a_call(inputs):
    assert {called for called, _ in inputs.calls().values()} | {"demo", "index"} == set(COMMANDS)


@pytest.mark.parametrize("units", [(1e-6, 1), (1e6, 1), (1, 1e-6), (1, 1e6)], ids=str)
@pytest.mark.parametrize("name", ANALYSES)
def test_no_p_value_or_probability_moves_with_a_unit(inputs, in_own_units, name, units):
    expected, found = in_own_units(name), inputs.in_units(*units).run(name)
    assert list(found.tables) == list(expected.tables)
    compared = 0
    for table in expected.tables:
        kept = UNITLESS + "|^(status|verdict|variant|exposure|neg_log10_p)$"
        own, other = (result.tables[table].filter(regex=kept) for result in (expected, found))
        pd.testing.assert_frame_equal(other, own, rtol=1e-4, atol=1e-9, obj=table)
        compared += own.count().sum()
    assert compared


@pytest.mark.parametrize("name", NAMES)
def test_a_run_leaves_its_inputs_and_a_users_files_as_they_were(inputs, name, tmp_path, monkeypatch):
    saved = inputs.saved_in(tmp_path)
    mine = contents(tmp_path)
    saved.run(name, out=tmp_path)
    saved.run(name, out=tmp_path)
    assert mine.items() <= contents(tmp_path).items()

    written = contents(tmp_path).keys() - mine.keys()
    for path in written:
        path.unlink()
    monkeypatch.setattr(command, "running_in", functools.partial(refuse_work, command.running_in))
    for path in (path for path in written if not path.name.startswith(".")):
        path.write_text("mine")
        with pytest.raises(omicmr.InputError, match=f"{path.name} was not written by omicmr"):
            saved.run(name, out=tmp_path)
        assert contents(tmp_path) == mine | {path: b"mine"}
        path.unlink()


def refuse_work(running_in, folder):
    assert folder is None, "The work began. registry.TABLES must list every table of the command."
    return running_in(folder)


@pytest.mark.parametrize("name", ["comparison.tsv", "data/genes/cohort.bed"])
def test_the_demo_leaves_a_users_files_as_they_were(name, tmp_path):
    (path := tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
    path.write_text("mine")
    with pytest.raises(omicmr.InputError, match=f"{path.name} was not written by omicmr"):
        omicmr.demo(out=tmp_path, report=False)
    assert path.read_text() == "mine"


@pytest.mark.parametrize("name", ["store.json", "segment-000000"])
def test_index_leaves_a_users_files_as_they_were(inputs, name, tmp_path):
    saved = inputs.saved_in(tmp_path)
    (tmp_path / name).write_text("mine")
    mine = contents(tmp_path)
    with pytest.raises(omicmr.InputError):
        omicmr.index(saved.exposure_stats, out=tmp_path)
    assert mine.items() <= contents(tmp_path).items()


def test_a_small_run_without_a_report_imports_no_slow_library(inputs, tmp_path):
    calls = inputs.saved_in(tmp_path).calls()
    names = ["bma", "mr", "link", "cis", "coloc", "finemap", "cojo", "clump", "harmonise", "assoc", "convert"]
    program = """import json, sys, omicmr
for name, arguments in json.loads(sys.argv[1]).items():
    repr(getattr(omicmr, name)(**arguments))
    assert not (slow := {"matplotlib", "pandas", "pyarrow", "scipy"} & set(sys.modules)), (name, slow)
"""
    chosen = {name: {k: v for k, v in calls[name][1].items() if k != "methods"} for name in names}
    words = [sys.executable, "-c", program, json.dumps(chosen, default=str)]
    done = subprocess.run(words, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
