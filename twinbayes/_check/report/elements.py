"""The few scalars that a result's figures show, out of however many the model has."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
import xarray as xr

from twinbayes._check.report.findings import worst_first
from twinbayes._verdict.variables import variables_of
from twinbayes.values import Array

if TYPE_CHECKING:
    from twinbayes._check.result import Result

MOST_DENSITIES = 12  # panels in the opening picture


class Element(NamedTuple):
    """One column of a variable. ``draws`` has shape (chain, draw)."""

    name: str
    variable: str
    column: int
    draws: Array
    place: int  # in the model's own order

    @property
    def moving(self) -> bool:
        """Whether every chain takes more than one value."""
        return bool(np.all(np.ptp(self.draws, axis=1) > 0))

    @property
    def whole(self) -> bool:
        """Whether the draws are whole numbers."""
        return bool(np.all(self.draws % 1 == 0))


def elements_of(result: "Result", tree: xr.DataTree) -> Iterator[Element]:
    """Those with finite draws, worst first. Only as many are read as are asked for."""
    # As derived ones they are only named, and spared the diagnostics of a check.
    variables = variables_of(tree, dict.fromkeys(result.variables), result.labels, result.variables)
    columns = [(name, v, j) for v in variables for j, name in enumerate(v.names)]
    ranks: dict[str, int] = {}
    for rank, name in enumerate(worst_first(result)):
        ranks.setdefault(name, rank)
        ranks.setdefault(name.partition(" = ")[0], rank)  # a discrete one is listed by its states
    values = {variable.name: variable.columns for variable in variables}
    for place in np.argsort([ranks.get(name, np.inf) for name, _, _ in columns], kind="stable"):
        name, variable, column = columns[place]
        draws = values[variable.name][..., column].astype(float)
        if np.isfinite(draws).all():
            yield Element(name, variable.name, column, draws, place)
