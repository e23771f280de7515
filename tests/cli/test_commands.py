import ast
import inspect
import subprocess
import sys

import pytest

import omicmr
from omicmr.commands.flags import split_docstring
from omicmr.commands.registry import COMMANDS, MODULE_OF


@pytest.mark.parametrize("name", COMMANDS)
def test_every_flag_has_help(name, cli):
    description, help_of = split_docstring(getattr(omicmr, name))
    assert description
    assert [flag for flag, text in help_of.items() if not text] == []
    assert "--threads" in cli(name, "--help").output


def test_the_overview_lists_every_command_and_imports_no_library(cli):
    words = [sys.executable, "-X", "importtime", "-m", "omicmr", "--help"]
    done = subprocess.run(words, capture_output=True, text=True, check=True)
    assert all(f"\n  {name} " in done.stdout for name in COMMANDS)
    assert done.stdout == cli("--help").output
    assert not any(library in done.stderr for library in ("click", "numpy", "polars"))


def test_an_unknown_command_is_answered_with_the_known_ones(cli):
    done = cli("lnik")
    assert done.exit_code == 2
    assert "link, cis" in done.output


def test_the_version_names_the_simd_path(cli):
    assert cli("--version").output.startswith(f"omicmr {omicmr.__version__} (")


def test_type_checkers_see_the_names_that_are_loaded_lazily():
    imports = (
        node for node in ast.walk(ast.parse(inspect.getsource(omicmr))) if isinstance(node, ast.ImportFrom)
    )
    typed = {name.asname: node.module for node in imports for name in node.names if name.asname}
    assert typed == {name: f"omicmr.{module}" for name, module in MODULE_OF.items()}


def test_the_library_prints_nothing(study):
    script = "import omicmr, sys; omicmr.cojo(sumstats=sys.argv[1], reference=sys.argv[2])"
    inputs = [study.folder / "exposure_stats.tsv.zst", study.folder / "reference"]
    done = subprocess.run([sys.executable, "-c", script, *inputs], capture_output=True, check=True)
    assert done.stdout + done.stderr == b""
