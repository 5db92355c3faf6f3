"""A sweep's finished replications on disk: a header line, then one JSON line for each.

A change to the layout takes a new ``FORMAT_VERSION``, a way to read the last one, and a saved
sample in the tests.
"""

import json
import os
import warnings
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import asdict
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from twinbayes._calibrate.ranks import RANKS
from twinbayes._calibrate.replication import OUTCOMES, FamilySettings, ModelSettings, Replication
from twinbayes._runtime.versions import versions
from twinbayes.values import InputError

FORMAT_VERSION = 1


def saved_settings(path: Path) -> dict[str, Any]:
    """Those that the sweep at ``path`` was begun with; empty if none was."""
    header = next(_lines(path), None)
    return {} if header is None else _header(path, header)["settings"]


def read(path: Path, settings: FamilySettings | ModelSettings) -> Iterator[Replication]:
    """The replications in the order in which they finished.

    A line that a kill has cut, or that is damaged, is passed over, so its replication runs again.
    """
    for number, line in enumerate(_lines(path), 1):
        if number == 1:
            _require_settings(path, line, settings)
        elif replication := _parsed(line):
            yield replication
        elif line.endswith(b"\n"):
            warnings.warn(f"Line {number} of {path} is damaged, and is passed over.", stacklevel=1)


@contextmanager
def appending(
    path: Path, settings: FamilySettings | ModelSettings
) -> Iterator[Callable[[Replication], None]]:
    """Start or reopen a checkpoint, for this process alone. Gives the function that saves one."""

    def save(record: object) -> None:
        with _writing(path):
            line = json.dumps(record).encode() + b"\n"
            while line:
                line = line[file.write(line) :]

    with ExitStack() as held:
        with _writing(path):
            path.parent.mkdir(parents=True, exist_ok=True)
            held.enter_context(FileLock(path.with_name(f".{path.name}.lock"), timeout=0))
            file = held.enter_context(path.open("a+b", buffering=0))
            if begun := file.seek(0, os.SEEK_END):
                file.truncate(_length_of_whole_lines(path, settings))
        if not begun:
            header = {"format_version": FORMAT_VERSION, "settings": asdict(settings)}
            save(header | {"versions": versions()})
        yield lambda replication: save(asdict(replication))


@contextmanager
def _writing(path: Path) -> Iterator[None]:
    try:
        yield
    except Timeout:
        raise InputError(f"Another sweep is writing to {path}; wait for it to end.") from None
    except OSError as error:
        raise InputError(
            f"Could not write to {path}: {error.strerror}. What it holds is kept, and the sweep "
            "resumes once it can be written, or from a copy in another folder."
        ) from None


def _lines(path: Path) -> Iterator[bytes]:
    try:
        with path.open("rb") as file:
            yield from file
    except FileNotFoundError:
        return
    except OSError as error:
        raise InputError(f"Could not read {path}: {error.strerror}.") from None


def _parsed(line: bytes) -> Replication | None:
    try:
        found = Replication(**json.loads(line))
        numbers = [found.index, *found.ranks.values()]
        sound = all(type(x) is int and x >= 0 for x in numbers) and max([0, *numbers[1:]]) < RANKS
    except (ValueError, TypeError, AttributeError, RecursionError):
        return None
    sound &= found.outcome in OUTCOMES and isinstance(found.reason, str)
    return found if sound and line.endswith(b"\n") else None


def _length_of_whole_lines(path: Path, settings: FamilySettings | ModelSettings) -> int:
    lines = _lines(path)
    if _require_settings(path, header := next(lines), settings).get("versions") != versions():
        warnings.warn(f"{path} was begun with other library versions.", stacklevel=1)
    return len(header) + sum(len(line) for line in lines if line.endswith(b"\n"))


def _header(path: Path, line: bytes) -> dict[str, Any]:
    try:
        header = json.loads(line if line.endswith(b"\n") else b"")
        version, saved = header["format_version"], dict(header["settings"])
    except (ValueError, KeyError, TypeError, RecursionError):
        raise InputError(
            f"{path} is not a sweep of twinbayes's, or its first line is damaged; give another "
            "folder."
        ) from None
    if version != FORMAT_VERSION:
        raise InputError(f"{path} has format version {version!r}; upgrade twinbayes to read it.")
    return header | {"settings": saved}


def _require_settings(
    path: Path, line: bytes, settings: FamilySettings | ModelSettings
) -> dict[str, Any]:
    header = _header(path, line)
    differences = [
        f"{name} {header['settings'].get(name)!r}, not {value!r}"
        for name, value in asdict(settings).items()
        if header["settings"].get(name) != value
    ]
    if differences:
        raise InputError(
            f"{path} holds a sweep with {'; '.join(differences)}. Resume it with its own "
            "settings, or give another folder."
        )
    return header
