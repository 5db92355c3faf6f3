"""Which label of a yes/no column counts as a success, and which of several is the baseline."""

from collections.abc import Collection
from typing import Protocol

import numpy as np

from twinbayes import tables
from twinbayes._cli.problem import Notes
from twinbayes.values import Array, InputError

_USUAL_PAIRS = {
    "1": "0", "true": "false", "yes": "no", "y": "n", "heads": "tails", "head": "tail", "h": "t",
    "success": "failure",
}  # fmt: skip
_OPPOSITE = _USUAL_PAIRS | {failure: success for success, failure in _USUAL_PAIRS.items()}
_LISTED = 8


class Sides(Protocol):
    """The options ``--success`` and ``--failure``."""

    @property
    def success(self) -> str | None: ...
    @property
    def failure(self) -> str | None: ...


def success_code(labels: "tables.Labels", given: Sides, notes: Notes, if_many: str) -> int:
    """The code of the label that counts as a success; −1 if no row has it.

    ``if_many`` is the advice for a column with more than two labels.
    """
    success, failure = given.success, given.failure
    codes = {tables.fold_label(label): code for label, code in labels.levels().items()}
    found = f"column {labels.name!r} holds {listed(labels.levels())}"
    if len(codes) > 2:
        raise InputError(f"{found}, and a yes/no outcome has two sides; mend them, or {if_many}.")
    usual = [x for x, other in _USUAL_PAIRS.items() if codes.keys() <= {x, other}]
    if success is None:
        if failure is not None or not usual:
            raise InputError(f"{found}; say which counts as a success with --success.")
        success = usual[0]
        if "--success" not in notes.defaults:  # each group of --by asks again
            notes.sentences.append(f"Default --success {success}.")
            notes.defaults["--success"] = success
    code = codes.pop(tables.fold_label(success), -1)
    if failure is not None:
        if [*codes] not in ([], [tables.fold_label(failure)]):
            raise InputError(f"{found}; give those labels as --success and --failure.")
    elif code < 0 and [*codes] != [_OPPOSITE.get(tables.fold_label(success))]:
        raise InputError(
            f"{found}, but not {success!r}; mend --success, or confirm that no row "
            "succeeded by naming the other label in --failure."
        )
    return code


def levels_among(
    labels: "tables.Labels", codes: Array, baseline: str | None = None
) -> dict[str, int]:
    """The levels that occur among ``codes``: sorted, with any ``baseline`` moved to the front."""
    present = set(np.unique(codes))
    levels = {label: code for label, code in labels.levels().items() if code in present}
    if baseline is None:
        return levels
    for label, code in levels.items():
        if tables.fold_label(label) == tables.fold_label(baseline):
            return {label: code} | levels
    raise InputError(
        f"column {labels.name!r} holds {listed(levels)}, but not {baseline!r}; mend --baseline."
    )


def listed(labels: Collection[str]) -> str:
    """The first few, for a message."""
    return ", ".join(map(repr, [*labels][:_LISTED])) + ", …" * (len(labels) > _LISTED)
