"""``load``: open any saved record, whatever its kind."""

from os import PathLike
from pathlib import Path
from typing import Any

from twinbayes._records import store
from twinbayes.values import InputError, Reference


def load(directory: str | PathLike[str], title: str | None = None) -> Any:
    """Open a saved result, audit, calibration, curve or reference. Nothing is computed again.

    Parameters
    ----------
    directory
        What ``save``, ``--out`` or an experiment wrote: a folder, or the file of a reference.
    title
        An experiment saves several results. This picks one; the default is the first.

    Raises
    ------
    InputError
        If a file is missing or damaged, or if the draws are not those that the summary judged.
    """
    with store.opened(Path(directory)) as saved:
        kind = saved.kind
    if title is not None and kind != "result":
        raise InputError(f"{directory} holds one {kind}, and no results by title; leave title out.")
    # Each is imported only when it is wanted, since some wait for PyMC.
    match kind:
        case "result":
            from twinbayes._check.result import Result

            return Result.load(directory, title)
        case "audit":
            from twinbayes._audit.result import Audit

            return Audit.load(directory)
        case "calibration":
            from twinbayes._calibrate.result import Calibration

            return Calibration.load(directory)
        case "curve":
            from twinbayes._sensitivity.curve import Curve

            return Curve.load(directory)
        case "reference":
            return Reference.load(directory)
    raise InputError(f"{directory} holds a {kind!r}, which is unknown here; upgrade twinbayes.")
