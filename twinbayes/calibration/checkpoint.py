"""A sweep's finished replications on disk: a header line, then one JSON line for each.

A change to the layout takes a new ``FORMAT_VERSION``, a way to read the last one, and a saved
sample in the tests.
"""

import json
import os
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import asdict
from pathlib import Path

from filelock import FileLock, Timeout

from twinbayes.calibration.replication import Replication, Settings
from twinbayes.runtime.versions import versions
from twinbayes.values import InputError

FORMAT_VERSION = 1


def read(path: Path, settings: Settings) -> Iterator[Replication]:
    """The replications in the order in which they finished. A line cut by a kill is passed over."""
    with path.open("rb") as file:
        _require_settings(path, file.readline(), settings)
        for number, line in enumerate(file, 2):
            if not line.endswith(b"\n"):
                return
            try:
                yield Replication(**json.loads(line))
            except (ValueError, TypeError):
                raise InputError(f"Line {number} of {path} is damaged; delete that line.") from None


@contextmanager
def appending(path: Path, settings: Settings) -> Iterator[Callable[[Replication], None]]:
    """Start or reopen a checkpoint, for this process alone. Gives the function that saves one."""
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        lock = FileLock(path.with_name(f".{path.name}.lock"), timeout=0).acquire()
    except Timeout:
        raise InputError(f"Another sweep is writing to {path}; wait for it to end.") from None
    except OSError as error:
        raise InputError(f"Could not write to {path.parent}: {error.strerror}.") from None
    with lock, path.open("a+b", buffering=0) as file:

        def save(record: object) -> None:
            try:
                line = json.dumps(record).encode() + b"\n"
                while line:
                    line = line[file.write(line) :]
            except OSError as error:
                raise InputError(
                    f"Could not write to {path}: {error.strerror}. The same command resumes."
                ) from None

        if file.seek(0, os.SEEK_END):
            file.truncate(_length_of_whole_lines(path, settings))
        else:
            header = {"format_version": FORMAT_VERSION, "settings": asdict(settings)}
            save(header | {"versions": versions()})
        yield lambda replication: save(asdict(replication))


def _length_of_whole_lines(path: Path, settings: Settings) -> int:
    with path.open("rb") as file:
        _require_settings(path, header := file.readline(), settings)
        if json.loads(header).get("versions") != versions():
            warnings.warn(f"{path} was begun with other library versions.", stacklevel=1)
        return len(header) + sum(len(line) for line in file if line.endswith(b"\n"))


def _require_settings(path: Path, header: bytes, settings: Settings) -> None:
    try:
        content = json.loads(header)
        version, saved = content["format_version"], dict(content["settings"])
    except (ValueError, KeyError, TypeError):
        raise InputError(f"{path} is not a sweep of twinbayes's; give another folder.") from None
    if version != FORMAT_VERSION:
        raise InputError(f"{path} has format version {version!r}; upgrade twinbayes to read it.")
    differences = [
        f"{name} {saved.get(name)!r}, not {value!r}"
        for name, value in asdict(settings).items()
        if saved.get(name) != value
    ]
    if differences:
        raise InputError(
            f"{path} holds a sweep with {'; '.join(differences)}. Resume it with its own "
            "settings, or give another folder."
        )
