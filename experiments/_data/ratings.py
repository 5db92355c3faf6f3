"""Reads people's ratings in the number game."""

import re
from pathlib import Path

import numpy as np
import pandas as pd

from twinbayes import tables
from twinbayes.analytic.number_spaces import LARGEST
from twinbayes.values import Array, InputError

_RANGE = f"whole numbers from 1 to {LARGEST}"


def read_ratings(path: Path) -> pd.DataFrame:
    """The columns ``examples`` (tuples), ``target`` and ``mean``, the share who said yes.

    The file has a row for each set of examples and target number: ``examples`` (as in
    ``16 8 2``), ``target``, and either ``yes`` and ``n`` or ``mean``.
    """
    try:
        with tables.open_table(path, tables.Settings(), ["examples", "target"]) as table:
            examples = _examples(table)
            target, mean = _answers(table)
            if all(number in shown for number, shown in zip(target, examples, strict=True)):
                raise InputError("every target is one of its examples; add ratings of new numbers.")
    except InputError as error:
        if "--" not in str(error):
            raise
        raise InputError(
            f"{error} With --ratings, change the file: it has no such option."
        ) from None
    return pd.DataFrame({"examples": examples, "target": target, "mean": mean})


def _examples(table: tables.Table) -> list[tuple[int, ...]]:
    column, sets = table.find("examples"), []
    for block in table.blocks():
        cells, codes = block.columns[column].distinct()
        parsed = [_set(cell) for cell in cells]
        for row, code in zip(block.rows, codes, strict=True):
            if not parsed[code]:
                raise InputError(
                    f"row {row}, column 'examples' holds {cells[code][:60]!r}; give {_RANGE} with "
                    "spaces between them, as in 16 8 2."
                )
            sets.append(parsed[code])
    return sets


def _set(cell: str) -> tuple[int, ...]:
    """Empty if the cell is no list of numbers."""
    words = re.split(r"[\s,;_]+", tables.fold_label(cell).strip("{}[]() "))
    valid = all(re.fullmatch("[0-9]{1,3}", word) and 1 <= int(word) <= LARGEST for word in words)
    return tuple(map(int, words)) if valid else ()


def _answers(table: tables.Table) -> tuple[Array, Array]:
    known = set(map(tables.fold_label, table.names.values()))
    counted = {"yes", "n"} <= known
    if not counted and "mean" not in known:
        raise InputError(f"it has the columns {table.listed()}; add 'yes' and 'n', or 'mean'.")
    names = ["target", "yes", "n"] if counted else ["target", "mean"]
    blocks = list(tables.numbers(table, [table.find(name) for name in names]))
    for block in blocks:
        target, answer, *asked = block.values.T
        block.require(0, np.isin(target, range(1, LARGEST + 1)), f"give {_RANGE}")
        if counted:
            block.require_counts(1)
            block.require_counts(2)
            block.require(
                2, asked[0] >= np.maximum(answer, 1), "give at least 1, and at least 'yes'"
            )
        else:
            block.require(1, (answer >= 0) & (answer <= 1), "give a share from 0 to 1")
    values = np.concatenate([block.values for block in blocks])
    return values[:, 0].astype(int), values[:, 1] / (values[:, 2] if counted else 1)
