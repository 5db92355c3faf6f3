"""Nothing is lost: not the last report, and not a file of the user's."""

import errno
import itertools
from pathlib import Path

import pytest

import twinbayes as tb
from twinbayes._records import publish

OLD = {"README.md": b"old", "old.png": b"old", "draws.nc": b"twinbayes_format old"}
NEW = {"README.md": b"new", "new.png": b"new", "draws.nc": b"new"}


class Killed(BaseException):
    pass


def visible(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir() if path.name[0] != "."}


def failing_at(step, function, error):
    calls = itertools.count()

    def call(*arguments, **options):
        if next(calls) == step:
            raise error
        return function(*arguments, **options)

    return call


@pytest.fixture
def folder(tmp_path):
    publish.publish(tmp_path, OLD)
    return tmp_path


def test_our_old_files_go_and_the_users_stay(folder):
    (folder / "notes.txt").write_bytes(b"mine")
    publish.publish(folder, NEW)
    assert visible(folder) == NEW | {"notes.txt": b"mine"}


@pytest.mark.parametrize("name", ["new.png", "README.md", "draws.nc"])
def test_a_file_that_we_did_not_write_is_not_overwritten(folder, name):
    (folder / name).write_bytes(b"mine")
    with pytest.raises(tb.InputError, match=f"{name} is not as twinbayes wrote it"):
        publish.publish(folder, NEW)
    assert visible(folder) == OLD | {name: b"mine"}


def test_an_edited_file_is_not_removed(folder):
    (folder / "old.png").write_bytes(b"mine")
    publish.publish(folder, NEW)
    assert visible(folder) == NEW | {"old.png": b"mine"}


@pytest.mark.parametrize("step", range(4))
def test_a_full_disk_leaves_the_last_report_whole(folder, monkeypatch, step):
    full = OSError(errno.ENOSPC, "No space left on device")
    monkeypatch.setattr(publish, "_write", failing_at(step, publish._write, full))
    with pytest.raises(tb.InputError, match="No space left"):
        publish.publish(folder, NEW)
    assert visible(folder) == OLD
    assert len(list(folder.iterdir())) == len(OLD) + 1


@pytest.mark.parametrize("step", range(4))
def test_a_swap_that_was_killed_is_completed(folder, monkeypatch, step):
    monkeypatch.setattr(Path, "replace", failing_at(step, Path.replace, Killed()))
    with pytest.raises(Killed):
        publish.publish(folder, NEW)
    publish.finish(folder)
    assert visible(folder) == NEW
    publish.publish(folder, OLD)
    assert visible(folder) == OLD


def test_a_file_is_no_folder(folder):
    with pytest.raises(tb.InputError, match="is not a folder"):
        publish.publish(folder / "README.md" / "report", NEW)
