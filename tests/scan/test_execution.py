import errno
import os
import signal
import subprocess
import sys
import threading
import time
from pathlib import Path

import numpy as np
import pytest

import omicmr
from omicmr import _core
from omicmr.analyses.scans.pair_analysis import PairAnalysis
from omicmr.commands.designs.transcriptome import OUTCOME_STATS
from omicmr.io.run_folder import CHECKPOINTS, RunFolder, claim_folder
from omicmr.scan.execution import Execution, run_units
from omicmr.scan.parts import Parts
from omicmr.scan.work_unit import UnitAnalysis
from tests.studies import WINDOW, assert_same_tables


@pytest.fixture(scope="module")
def study(study):
    return study.changed(model="sparse")


@pytest.fixture(scope="module")
def expected(study):
    return study.link(threads=1)


@pytest.fixture
def analysed(monkeypatch):
    """The first exposure of each unit that methods are run on in this process."""
    calls, analyse = [], UnitAnalysis.__call__

    def counting(self, unit, threads):
        calls.extend([unit.windows[0].exposure.name] if getattr(self.analysis, "methods", None) else [])
        return analyse(self, unit, threads)

    monkeypatch.setattr(UnitAnalysis, "__call__", counting)
    return calls


@pytest.fixture
def n_units(study, analysed):
    study.link()
    count = len(analysed)
    analysed.clear()
    assert count > 2
    return count


def checkpoints(folder, suffix="json"):
    return sorted((folder / CHECKPOINTS).glob(f"*/pairs-*.{suffix}"))


def fill_the_disk_after(units, monkeypatch):
    write, written = Path.write_text, []

    def write_text(path, *text, **how):
        if path.name.startswith(".pairs-"):
            if len(written) == units:
                raise OSError(errno.ENOSPC, "No space left on device")
            written.append(path)
        return write(path, *text, **how)

    monkeypatch.setattr(Path, "write_text", write_text)


def stop_after(units, study, folder, **settings):
    with pytest.MonkeyPatch.context() as patch, pytest.raises(omicmr.InputError, match="No space left"):
        fill_the_disk_after(units, patch)
        study.link(out=folder, threads=1, **settings)


@pytest.mark.parametrize("finished", [0, 1, 2])
def test_after_a_full_disk_the_rerun_repeats_no_finished_unit(
    finished, study, expected, analysed, n_units, tmp_path
):
    stop_after(finished, study, tmp_path)
    assert len(checkpoints(tmp_path)) == finished
    assert not list(tmp_path.glob("*.tsv"))
    analysed.clear()
    assert_same_tables(study.link(out=tmp_path, threads=2), expected, exact=True)
    assert len(analysed) == n_units - finished
    assert not (tmp_path / CHECKPOINTS).exists()


def test_other_settings_inputs_or_a_damaged_checkpoint_are_never_used(
    study, expected, analysed, n_units, tmp_path
):
    doubled = study.phenotype.assign(outcome=study.phenotype.outcome * 2)
    for number, other in enumerate(({"maf": 0.2}, {"phenotype": doubled}, {})):
        stop_after(2, study, folder := tmp_path / str(number), **other)
        for path in [] if other else checkpoints(folder, "parquet"):
            content = bytearray(path.read_bytes())
            content[200] ^= 1
            path.write_bytes(content)
        before = len(analysed)
        assert_same_tables(study.link(out=folder), expected, exact=True)
        assert len(analysed) - before == n_units


KILLED_AFTER_ONE_UNIT = """
import os, signal, sys
from omicmr.cli.group import main
from omicmr.scan.parts import Parts
def killing(parts, *arguments, add=Parts.add):
    add(parts, *arguments)
    if parts._resumable:
        os.kill(os.getpid(), signal.SIGKILL)
Parts.add = killing
main(sys.argv[1:])
"""


def test_a_killed_run_resumes_to_the_same_files(study, cli, analysed, n_units, tmp_path):
    words = study.link_words("--threads", 1, "--out", tmp_path / "killed")
    assert subprocess.run([sys.executable, "-c", KILLED_AFTER_ONE_UNIT, *words]).returncode == -signal.SIGKILL
    assert f"1 of {n_units} work units" in cli(*words).output
    assert len(analysed) == n_units - 1
    cli(*study.link_words("--out", tmp_path / "whole"))
    for table in (tmp_path / "whole").glob("*.tsv"):
        assert (tmp_path / "killed" / table.name).read_bytes() == table.read_bytes()


def test_a_second_run_on_a_folder_is_refused(study, tmp_path):
    with (
        claim_folder(RunFolder(tmp_path, "link", "first")),
        pytest.raises(omicmr.InputError, match="Another run"),
    ):
        study.link(out=tmp_path)


def test_ctrl_c_stops_kernels_on_other_threads(tmp_path):
    columns = 45
    gram = np.eye(columns) * 100
    endless = _core.Regression(gram, np.ones(columns), 100.0, 100, np.ones(columns), np.full(columns, -2.0))
    finished = []
    threading.Timer(0.2, signal.raise_signal, [signal.SIGINT]).start()
    with pytest.raises(KeyboardInterrupt):
        run_units(
            Parts(tmp_path, "endless"),
            [1] * 4,
            int,
            lambda _, threads: finished.append(endless.enumerate((0, 14), 1, threads)),
            Execution(2),
        )
    assert not finished


def test_a_gene_that_fails_stops_nothing(study, expected, monkeypatch):
    analyse = PairAnalysis.__call__

    def failing(self, locus, threads):
        if any(exposure.name == "GENE06" for exposure in locus.exposures):
            raise np.linalg.LinAlgError("planted")
        return analyse(self, locus, threads)

    monkeypatch.setattr(PairAnalysis, "__call__", failing)
    result = study.link(outcome="outcome")
    estimates = result.estimates.set_index("exposure")
    assert estimates.status["GENE06"] == "failed"
    assert any("GENE06 failed" in note and "planted" in note for note in result.notes)
    others = expected.estimates.query("outcome == 'outcome' and exposure != 'GENE06'")
    assert estimates.beta[others.exposure].tolist() == pytest.approx(others.beta.tolist())


def test_rows_that_spill_to_disk_in_many_chunks_come_back_whole(study, expected, monkeypatch):
    monkeypatch.setattr("omicmr.io.dataframes.BATCH_ROWS", 300)
    sizes = {
        "writing.MAX_CHUNK_ROWS": 700,
        "query.HELD_ROWS": 1000,
        "writing.BIN_BITS": 15,
        "tiles.MAX_TILE_ROWS": 20,
    }
    for name, size in sizes.items():
        monkeypatch.setattr(f"omicmr.store.{name}", size)
    assert_same_tables(
        study.link(exposure_stats=study.stats.sample(frac=1, random_state=1)), expected, exact=True
    )


def test_a_cluster_gives_the_same_tables_even_if_it_loses_a_worker(study, expected, monkeypatch, tmp_path):
    from distributed import Client, LocalCluster

    save, killed = Parts.add, []
    with LocalCluster(n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None) as cluster:
        assert_same_tables(study.link(scheduler=cluster.scheduler_address), expected, exact=True)
        with Client(cluster) as client:
            victim = next(iter(client.run(os.getpid).values()))

            def save_and_kill(*arguments):
                save(*arguments)
                if not killed:
                    killed.append(os.kill(victim, signal.SIGKILL))
                    time.sleep(0.1)

            monkeypatch.setattr("omicmr.scan.cluster._MIN_IN_FLIGHT", 1)
            monkeypatch.setattr(Parts, "add", save_and_kill)
            assert_same_tables(study.link(scheduler=client, out=tmp_path), expected, exact=True)
    assert killed


def test_a_scheduler_that_is_not_an_address_is_refused(study):
    with pytest.raises(omicmr.InputError, match="Cannot reach a dask scheduler"):
        study.link(scheduler="nonsense://127.0.0.1:1")


def test_two_workers_give_the_tables_of_threads_for_stores_and_many_outcomes(study, monkeypatch, tmp_path):
    from distributed import Client

    omicmr.index(study.stats, out=tmp_path / "exposures")
    omicmr.index(study.folder / OUTCOME_STATS, out=tmp_path / "outcomes")
    monkeypatch.setattr("omicmr.scan.outcomes.UNIT_OUTCOMES", 1)
    monkeypatch.setattr("omicmr.scan.outcomes.UNIT_CELLS", 1)
    inputs = {"exposure_stats": tmp_path / "exposures", "outcome_stats": tmp_path / "outcomes"}
    inputs |= {"reference": study.folder / "reference", "genes": study.genes, "window": WINDOW}
    with Client(n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None) as client:
        assert_same_tables(omicmr.cis(**inputs, scheduler=client), omicmr.cis(**inputs), exact=True)


def test_a_table_on_disk_may_have_more_parts_than_the_shell_allows_open_files(tmp_path):
    program = """import pathlib, resource, sys, polars as pl
from omicmr.scan.parts import Parts, lasting
resource.setrlimit(resource.RLIMIT_NOFILE, (50, resource.getrlimit(resource.RLIMIT_NOFILE)[1]))
parts = Parts(pathlib.Path(sys.argv[1]), "many")
for unit in range(100):
    parts.add(unit, {"rows": pl.DataFrame({"part": [1]})})
print(lasting(parts.lazy("rows")).sum().collect().item())
"""
    assert subprocess.check_output([sys.executable, "-c", program, tmp_path]).split() == [b"100"]
