"""Replace our files in a folder all together or not at all, and touch no one else's.

The new files are written to a hidden folder beside the old ones. Renaming that folder is the
commit: before it the old set is whole, and after it ``finish`` swaps the new set in, at once or,
following a kill, when the folder is next read or written. A manifest lists which files are ours.
"""

import hashlib
import json
import os
import shutil
import tempfile
from collections.abc import Iterable, Mapping
from pathlib import Path

from twinbayes._errors import InputError

MANIFEST = ".twinbayes.json"
_PARTIAL, _READY = ".twinbayes-partial-", ".twinbayes-ready"
# These stay out of version control, so after a checkout they differ from what the manifest saw.
# A mark inside stands for their digest.
_MARKS = {".html": b'<meta name="generator" content="twinbayes">', ".nc": b"twinbayes_format"}


def publish(directory: Path, files: Mapping[str, bytes]) -> None:
    """Make ``files`` the whole of our share of ``directory``."""
    require_free(directory, files)
    manifest = {"format_version": 1, "files": {name: _digest(name, x) for name, x in files.items()}}
    try:
        directory.mkdir(parents=True, exist_ok=True)
        for abandoned in directory.glob(f"{_PARTIAL}*"):
            shutil.rmtree(abandoned, ignore_errors=True)
        partial = Path(tempfile.mkdtemp(prefix=_PARTIAL, dir=directory))
        try:
            for name, content in {
                **files,
                MANIFEST: json.dumps(manifest, indent=1).encode(),
            }.items():
                _write(partial / name, content)
            partial.rename(directory / _READY)
        finally:
            shutil.rmtree(partial, ignore_errors=True)
    except OSError as error:
        raise InputError(
            f"Could not write to {directory}: {error.strerror}. What was there is unchanged."
        ) from error
    finish(directory)


def publish_file(path: Path, content: bytes) -> None:
    """Write one file beside ``path`` and then rename it, so that a failure leaves the old one."""
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(prefix=_PARTIAL, dir=path.parent) as folder:
            _write(Path(folder, "file"), content)
            Path(folder, "file").replace(path)
    except OSError as error:
        raise InputError(f"Could not write {path}: {error.strerror}.") from None


def finish(directory: Path) -> None:
    """Swap in a committed set of files, if one is waiting. It can be interrupted and run again."""
    ready = directory / _READY
    if not ready.is_dir():
        return
    if (ready / MANIFEST).exists():
        for name in _ours(directory) - _listed(ready).keys():
            (directory / name).unlink()
        for path in sorted(ready.iterdir(), key=lambda path: path.name == MANIFEST):
            path.replace(directory / path.name)
    ready.rmdir()


def require_free(directory: Path, names: Iterable[str]) -> None:
    """Raise unless each name is unused in ``directory``, or is a file of ours."""
    try:
        nearest = next(path for path in (directory, *directory.parents) if os.path.lexists(path))
        if not nearest.is_dir():
            raise InputError(f"{nearest} is not a folder; give a folder for the report.")
        if not os.access(nearest, os.W_OK):
            raise InputError(f"{nearest} is not writable; give another folder for the report.")
        finish(directory)
        ours = _ours(directory)
    except OSError as error:
        raise InputError(f"Could not use {directory}: {error.strerror}.") from error
    for name in names:
        if name not in ours and os.path.lexists(directory / name):
            raise InputError(
                f"{directory / name} is not as twinbayes wrote it, so it will not be overwritten; "
                "move it away, or give another folder."
            )


def _ours(directory: Path) -> set[str]:
    listed = _listed(directory)
    paths = [path for path in directory.iterdir() if path.name in listed] if listed else []
    return {
        path.name
        for path in paths
        if path.is_file()
        and not path.is_symlink()
        and listed[path.name] == _digest(path.name, path.read_bytes())
    }


def _listed(directory: Path) -> dict[str, str]:
    path = directory / MANIFEST
    try:
        return dict(json.loads(path.read_bytes())["files"]) if path.exists() else {}
    except (ValueError, KeyError, TypeError):
        raise InputError(f"{path} is damaged; give another folder, or empty this one.") from None


def _digest(name: str, content: bytes) -> str:
    mark = _MARKS.get(Path(name).suffix)
    return "marked" if mark and mark in content else hashlib.sha256(content).hexdigest()[:16]


def _write(path: Path, content: bytes) -> None:
    with path.open("xb") as file:
        file.write(content)
        file.flush()
        os.fsync(file.fileno())
