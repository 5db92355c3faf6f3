import errno
import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from distributed import Client, LocalCluster

import twinbayes as tb
from twinbayes._calibrate import checkpoint, families
from twinbayes._calibrate.replication import FamilySettings, Replication
from twinbayes._calibrate.report import sweep_report
from twinbayes._calibrate.sweep import sweep

COIN = FamilySettings("coin", draws=400)
COUNT = 24


def saved(path, settings=COIN):
    return sorted(checkpoint.read(path, settings), key=lambda replication: replication.index)


@pytest.fixture(scope="module")
def serial(tmp_path_factory):
    path = tmp_path_factory.mktemp("sweep") / "replications.jsonl"
    sweep(COIN, COUNT, path, jobs=1)
    return path


def test_two_workers_give_the_results_of_one(serial, tmp_path):
    sweep(COIN, COUNT, tmp_path / "sweep", jobs=2)
    assert saved(tmp_path / "sweep") == saved(serial)


@pytest.mark.slow
def test_a_cluster_gives_the_same_results_though_a_worker_is_killed(serial, tmp_path):
    options = {"host": "127.0.0.1", "dashboard_address": None, "scheduler_port": 0}
    with (
        LocalCluster(n_workers=2, threads_per_worker=1, **options) as cluster,
        Client(cluster) as client,
    ):
        victim = next(iter(cluster.workers.values())).process.process._process

        def kill_on_the_way(tally):
            if tally.counts.total() == 3:
                victim.kill()

        address = client.scheduler.address
        sweep(COIN, COUNT, tmp_path / "sweep", scheduler=address, progress=kill_on_the_way)
        assert victim.exitcode == -9
    assert saved(tmp_path / "sweep") == saved(serial)


def test_an_interrupted_sweep_resumes_past_a_torn_line(serial, tmp_path):
    def interrupt(tally):
        if tally.counts.total() == 3:
            raise KeyboardInterrupt

    path, totals = tmp_path / "sweep", []
    with pytest.raises(KeyboardInterrupt):
        sweep(COIN, 6, path, jobs=1, progress=interrupt)
    path.write_bytes(path.read_bytes() + b'{"index": 3, "outc')
    sweep(COIN, 6, path, jobs=1, progress=lambda tally: totals.append(tally.counts.total()))
    assert totals == [3, 4, 5, 6]
    assert saved(path) == saved(serial)[:6]


def test_other_settings_and_other_files_are_refused_and_left_alone(serial, tmp_path):
    before = serial.read_bytes()
    with pytest.raises(tb.InputError, match="seed 1, not 2"):
        sweep(replace(COIN, seed=2), COUNT, serial)
    assert serial.read_bytes() == before
    (tmp_path / "notes").write_text("mine")
    with pytest.raises(tb.InputError, match="is not a sweep"):
        sweep(COIN, 1, tmp_path / "notes")
    assert (tmp_path / "notes").read_text() == "mine"


def test_two_sweeps_cannot_share_a_checkpoint(serial):
    with checkpoint.appending(serial, COIN), pytest.raises(tb.InputError, match="Another sweep"):
        sweep(COIN, COUNT + 1, serial)


def test_a_replication_that_raises_is_counted_and_shown(tmp_path, monkeypatch):
    monkeypatch.setitem(families.FAMILIES, "coin", lambda rng: 1 / 0)
    tally = sweep(COIN, 2, tmp_path / "sweep", jobs=1)
    report = sweep_report(COIN, tally)
    assert (tally.counts["error"], report.verdict) == (2, "fail")
    assert "ZeroDivisionError" in str(report.blocks)


def test_the_report_has_the_rates_and_the_ranks(serial):
    tally = sweep(COIN, COUNT, serial)
    report = sweep_report(COIN, tally)
    assert set(tally.ranks) == {"theta", "log likelihood"}
    assert "95% interval" in str(report.blocks)
    assert "ranks.png" in str(report.blocks)


def test_format_version_1_resumes(tmp_path):
    sample = Path(__file__).parents[1] / "data" / "formats" / "sweep-1.jsonl"
    path = shutil.copy(sample, tmp_path / "sweep")
    assert sweep(FamilySettings("coin"), 4, path, jobs=1).counts.total() == 4
    assert path.read_bytes().startswith(sample.read_bytes())


@pytest.fixture
def sample(tmp_path):
    """A checkpoint of three replications of the coin."""
    source = Path(__file__).parents[1] / "data" / "formats" / "sweep-1.jsonl"
    return Path(shutil.copy(source, tmp_path / "sweep"))


def stub(index):
    return Replication(index, "pass", ranks={"theta": 1})


def test_a_read_only_checkpoint_gives_its_result_or_says_why_not(sample, monkeypatch):
    def read_only(path, mode="r", *arguments, original=Path.open, **options):
        if mode != "rb":  # the mode of a file does not stop root
            raise PermissionError(errno.EACCES, "Permission denied")
        return original(path, mode, *arguments, **options)

    before = sample.read_bytes()
    monkeypatch.setattr(Path, "open", read_only)
    assert sweep(FamilySettings("coin"), 3, sample).counts["pass"] == 3
    with pytest.raises(tb.InputError, match=r"Could not write to .*Permission denied"):
        sweep(FamilySettings("coin"), 4, sample)
    assert sample.read_bytes() == before


@pytest.mark.parametrize(
    "line",
    [
        b"\x00\xff garbage",
        b"[]",
        b'{"index": "1", "outcome": "pass"}',
        b'{"index": -1, "outcome": "pass"}',
        b'{"index": 1, "outcome": "passed"}',
        b'{"index": 1, "outcome": "pass", "ranks": [1]}',
        b'{"index": 1, "outcome": "pass", "ranks": {"theta": 100}}',
    ],
)
def test_a_damaged_line_is_kept_and_its_replication_runs_again(sample, line):
    lines = sample.read_bytes().splitlines(keepends=True)
    sample.write_bytes(damaged := b"".join([*lines[:2], line + b"\n", *lines[3:]]))
    with pytest.warns(UserWarning, match="Line 3 .* is damaged"):
        tally = sweep(FamilySettings("coin"), 3, sample, work=stub, jobs=1)
    assert np.flatnonzero(tally.ranks["theta"]).tolist() == [1, 28, 39]
    assert sample.read_bytes().startswith(damaged)


def test_a_damaged_header_or_a_folder_is_refused_and_left_alone(sample, tmp_path):
    sample.write_bytes(cut := sample.read_bytes()[5:])
    with pytest.raises(tb.InputError, match="first line is damaged"):
        sweep(FamilySettings("coin"), 4, sample)
    assert sample.read_bytes() == cut
    with pytest.raises(tb.InputError, match="Could not read"):
        sweep(FamilySettings("coin"), 4, tmp_path)
