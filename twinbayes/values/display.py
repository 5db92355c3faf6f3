"""A reference's short summary."""

import math
from typing import TYPE_CHECKING

import numpy as np

from twinbayes._records.blocks import Block, Tabular, Text

if TYPE_CHECKING:
    from twinbayes.values.reference import Reference

_HEADER = ["", "mean", "sd", "2.5%", "97.5%"]
_MOST_ROWS = 12  # of one variable


def blocks(reference: "Reference") -> list[Block]:
    """A table of the marginals, and the notes under it."""
    return [Tabular("The posterior", _HEADER, _rows(reference)), *map(Text, _notes(reference))]


def _rows(reference: "Reference") -> list[list[str]]:
    rows = []
    for name, marginal in reference.marginals.items():
        columns = np.broadcast_arrays(
            marginal.mean(), marginal.std(), marginal.ppf(0.025), marginal.ppf(0.975)
        )
        shape, size = columns[0].shape, columns[0].size
        for _, index in zip(range(_MOST_ROWS), np.ndindex(shape), strict=False):
            label = f"{name}[{', '.join(map(str, index))}]" if index else name
            rows.append([label, *_cells([float(column[index]) for column in columns])])
        if size > _MOST_ROWS:
            rows.append([f"and {size - _MOST_ROWS:,} more of {name}", *[""] * len(columns)])
    return rows


def _cells(values: list[float]) -> list[str]:
    """To about a hundredth of the posterior's width, however far from 0 that lies."""
    width, size = values[3] - values[2], max(abs(values[2]), abs(values[3]))
    digits = 3 + max(0, math.ceil(math.log10(size / width))) if 0 < width < math.inf else 6
    return [f"{value:.{3 if i == 1 else min(digits, 15)}g}" for i, value in enumerate(values)]


def _notes(reference: "Reference") -> list[str]:
    notes = f"Log evidence: {reference.log_evidence}".splitlines()
    if reference.cdf_error:
        notes.append(f"The CDFs have a standard error of at most {reference.cdf_error:.2g}.")
    return notes + ["The posterior is not reliable."] * (not reference.reliable)
