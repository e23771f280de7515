"""Every example in the README and the manual, and the Snakemake workflow."""

import contextlib
import re
import shlex
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest

import omicmr
from omicmr.cli.commands import build_command

ROOT = Path(__file__).resolve().parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]


def text_of(page):
    return page.read_text(encoding="utf-8").replace("\\\n", " ")


def examples_of(page):
    return re.findall(r"^```(sh|python)\n(.*?)^```", text_of(page), re.MULTILINE | re.DOTALL)


@pytest.fixture(scope="module")
def demo(tmp_path_factory):
    folder = tmp_path_factory.mktemp("examples") / "demo"
    omicmr.demo(out=folder, report=False)
    return folder


@pytest.mark.parametrize("page", [page for page in PAGES if examples_of(page)], ids=lambda page: page.stem)
def test_a_pages_examples_run_in_order(page, demo, cli, tmp_path):
    (tmp_path / "demo").symlink_to(demo)
    namespace = {}
    with contextlib.chdir(tmp_path):
        for language, code in examples_of(page):
            if language == "python":
                exec(compile(code, page.name, "exec"), namespace)
                continue
            for program, *words in filter(
                None, (shlex.split(line, comments=True) for line in code.splitlines())
            ):
                assert program == "omicmr"
                done = cli(*words)
                assert done.exit_code == 0, done.output


def test_the_commands_too_long_to_run_here_have_valid_flags():
    indented = (re.findall(r"^    omicmr (\w+ .*)", text_of(page), re.MULTILINE) for page in PAGES)
    lines = [line for found in indented for line in found]
    assert lines
    for name, *words in (shlex.split(line, comments=True) for line in lines):
        build_command(name).make_context(name, words)


def test_the_snakemake_workflow_finds_only_causal_genes(tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", str(Path(sys.executable).parent), prepend=":")
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    words = ["--snakefile", ROOT / "examples/snakemake/Snakefile", "--directory", tmp_path, "--cores", "2"]
    done = subprocess.run([sys.executable, "-m", "snakemake", *words], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    agreed = set(pd.read_csv(tmp_path / "results/agreed.tsv", sep="\t").exposure)
    assert agreed
    assert agreed <= set(omicmr.load(tmp_path / "data").truth.query("effect != 0").gene)
