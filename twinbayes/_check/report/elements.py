"""The few scalars that a result's figures show, out of however many the model has."""

from collections.abc import Iterable, Iterator
from itertools import islice
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from twinbayes._check.report.order import AT_A_GLANCE, Order
from twinbayes._verdict.variables import variables_of
from twinbayes.values import Array

if TYPE_CHECKING:
    from twinbayes._check.result import Result


_FEWEST_OTHERS = 4  # panels for the worst of those that do not lead


class ElementDraws(NamedTuple):
    """One column of a variable. ``draws`` has shape (chain, draw)."""

    name: str
    variable: str
    column: int
    draws: Array

    @property
    def moving(self) -> bool:
        """Whether every chain takes more than one value."""
        return bool(np.all(np.ptp(self.draws, axis=1) > 0))

    @property
    def whole(self) -> bool:
        """Whether the draws are whole numbers."""
        return bool(np.all(self.draws % 1 == 0))


def elements_of(result: "Result", names: Iterable[str]) -> Iterator[ElementDraws]:
    """Those of the ``names`` that have finite draws. Only as many are read as are asked for."""
    # As derived ones they are only named, and spared the diagnostics of a check.
    every = result.variables
    variables = variables_of(result.idata, dict.fromkeys(every), result.labels, every)
    columns = {name: (v, j) for v in variables for j, name in enumerate(v.names)}
    for name in filter(columns.__contains__, names):
        variable, column = columns[name]
        draws = variable.columns[..., column].astype(float)
        if np.isfinite(draws).all():
            yield ElementDraws(name, variable.name, column, draws)


def pictured(result: "Result", order: Order) -> tuple[list[ElementDraws], list[ElementDraws]]:
    """The continuous elements of the opening picture: the leading ones, and the worst others."""
    discrete = {name for name, rows in order.rows.items() if rows[0].statistic == "probability"}

    def first(names: list[str], most: int) -> list[ElementDraws]:
        elements = elements_of(result, (name for name in names if name not in discrete))
        return list(islice((x for x in elements if np.ptp(x.draws) and not x.whole), most))

    leading = first(order.leading, AT_A_GLANCE)
    return leading, first(order.rest, max(AT_A_GLANCE - len(leading), _FEWEST_OTHERS))
