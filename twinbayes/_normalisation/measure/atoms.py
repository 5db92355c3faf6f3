"""Where a scalar log density does something particular, and where it is a point mass.

PyMC returns a density and a mass through the one ``logp``, as for a censored or hurdle variable, so
the point masses have to be recognised.
"""

import numpy as np
import pytensor.tensor as pt
from pytensor.graph import Variable
from pytensor.graph.traversal import toposort

from twinbayes._normalisation.measure.conditional import Conditional
from twinbayes._normalisation.measure.line import SMALLEST, LogDensities
from twinbayes._runtime.pymc_internals import DimShuffle, Elemwise
from twinbayes.values import Array, Point

_MOST_LANDMARKS = 64
_MOST_REPEATED, _LEAST_REPEATS = 16, 3


def landmarks(variable: Conditional, given: Point) -> Array:
    """Rows of all that the log density compares with its value, or subtracts from it."""

    def build() -> tuple[list[Variable], list[Variable]]:
        itself, depending, found = {variable.value}, {variable.value}, []
        for node in toposort([variable.terms]):
            if not depending.intersection(node.inputs):
                continue
            depending.update(node.outputs)
            if isinstance(node.op, DimShuffle) and node.inputs[0] in itself:
                itself.add(node.outputs[0])
            elif isinstance(node.op, Elemwise) and len(node.inputs) == 2:
                for value, other in (node.inputs, node.inputs[::-1]):
                    if value in itself and other not in depending:
                        found.append(pt.broadcast_arrays(other, value)[0])
        return [variable.value], found

    zeros = np.zeros(variable.shape, variable.value.dtype)
    found = variable.function("landmarks", build)(given, zeros)
    rows = [np.zeros((1, variable.size)), *(x.reshape(variable.size, -1).T for x in found)]
    distinct = np.unique(np.vstack(rows).astype(float), axis=0)
    return distinct[:: -(-len(distinct) // _MOST_LANDMARKS)]


def repeated(draws: Array) -> Array:
    """Rows of each column's most repeated values, padded with NaN."""
    rows = np.full((_MOST_REPEATED, draws.shape[1]), np.nan)
    for column, values in enumerate(draws.T):
        distinct, counts = np.unique(values, return_counts=True)
        common = np.argsort(-counts)[: min(_MOST_REPEATED, np.sum(counts >= _LEAST_REPEATS))]
        rows[: len(common), column] = distinct[common]
    return rows[~np.isnan(rows).all(axis=1)]


def point_masses(log_density: LogDensities, places: Array) -> tuple[Array, Array, Array]:
    """The places in order, the mass that is surely at each, and the mass that may be.

    A value that differs from the limits on both sides is a mass. One that continues the density up
    to an edge of the support may be: an Exponential(1) censored above has exactly that.
    """
    places = np.sort(np.where(np.isfinite(places) & (np.abs(places) > SMALLEST), places, 0), axis=0)
    step = np.maximum(4 * np.spacing(np.abs(places)), SMALLEST)
    around = places + np.arange(-2, 3)[:, None, None] * step
    far_left, left, at, right, far_right = log_density(around.reshape(-1, places.shape[1])).reshape(
        around.shape
    )

    def continues(near: Array, far: Array) -> Array:
        return np.abs(at - near) <= 1e-6 + 100 * np.nan_to_num(np.abs(near - far), posinf=0)

    first = np.diff(places, axis=0, prepend=-np.inf) > 0
    mass = np.where(first & (at <= np.log(2)), np.exp(at), 0)
    isolated = ~continues(left, far_left) & ~continues(right, far_right)
    edge = np.isneginf(left) != np.isneginf(right)
    return places, mass * isolated, mass * (edge & ~isolated)
