"""Unconstrained coordinates for a multivariate variable, in which its density can be integrated."""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pytensor
import pytensor.tensor as pt
from pymc.distributions import transforms
from pytensor.gradient import NullTypeGradError
from pytensor.graph import Variable

from twinbayes._normalisation.measure.conditional import Conditional
from twinbayes._runtime.pymc_internals import _default_transform, _LKJCholeskyCovRV
from twinbayes.values import Array, Point

_NEAR_ZERO = 6  # sds from 0, within which draws that are all positive suggest a boundary there


class Chart(NamedTuple):
    """Functions of flat rows. ``log_density`` includes the Jacobian."""

    coordinates: Callable[[Array], Array]
    log_density: Callable[[Array], Array]
    gradient: Callable[[Array], Array] | None = None
    discrete: bool = False


def suitable(
    variable: Conditional, given: Point, own_transform: Any, seen: Array, rng: np.random.Generator
) -> Chart:
    """Through the distribution's transform, or one that suits the values ``seen``."""
    if variable.discrete:
        return _counts(variable, given, seen[0], rng)
    if isinstance(variable.rv.owner.op, _LKJCholeskyCovRV):
        return _scales_and_ratios(variable, given)
    transform = _default_transform(variable.rv.owner.op, variable.rv) or own_transform
    if transform is None and seen.min() >= 0 and seen.ndim > 1:
        if np.allclose(seen.sum(axis=-1), 1):
            transform = transforms.simplex
        elif len(seen) > 1 and np.all(seen.mean(axis=0) < _NEAR_ZERO * seen.std(axis=0)):
            transform = transforms.log
    return through(variable, given, transform, seen[0])


def through(variable: Conditional, given: Point, transform: Any, example: Array) -> Chart:
    """In a transform's coordinates, which cover only as much of the support as it reaches."""
    inputs = variable.rv.owner.inputs

    def coordinates(values: Array) -> Array:
        if transform is not None:
            forward = variable.over_rows(
                ("forward", transform), variable.value, lambda x: transform.forward(x, *inputs)
            )
            values = forward(given, values)
        return values

    shape = coordinates(example[None]).shape[1:]
    point = pt.tensor("point", shape=(int(np.prod(shape)),), dtype="float64")

    def value(flat: Variable) -> Variable:
        y = flat.reshape(shape)
        return y if transform is None else transform.backward(y, *inputs)

    def log_jacobian(flat: Variable) -> Variable:
        return transform.log_jac_det(flat.reshape(shape), *inputs).sum()

    def log_density(rows: Array) -> Array:
        values, total = rows, np.zeros(len(rows))
        if transform is not None:
            values = variable.over_rows(("backward", transform), point, value)(given, rows)
            total = variable.over_rows(("Jacobian", transform), point, log_jacobian)(given, rows)
        total = total + variable.log_density(given, values).sum(axis=1)
        return np.where(total < np.inf, total, -np.inf)

    def gradient_at(flat: Variable) -> Variable:
        total = variable.logp(value(flat)).sum()
        return pytensor.grad(total if transform is None else total + log_jacobian(flat), flat)

    chart = Chart(lambda x: coordinates(x).reshape(len(x), -1), log_density)
    gradient = partial(variable.over_rows(("gradient", transform), point, gradient_at), given)
    try:
        gradient(chart.coordinates(example[None]))
    except (NotImplementedError, NullTypeGradError):
        return chart
    return chart._replace(gradient=gradient)


def _scales_and_ratios(variable: Conditional, given: Point) -> Chart:
    """A packed Cholesky factor by its rows' log lengths, and its ratios to the diagonal.

    PyMC's own transform leaves a funnel, as each row is a multiple of its standard deviation.
    """
    row, column = np.tril_indices(int(np.sqrt(2 * variable.size)))
    diagonal = row == column
    in_row = row[:, None] == np.unique(row)

    def coordinates(values: Array) -> Array:
        packed = values.reshape(len(values), -1)
        log_lengths = np.log(packed**2 @ in_row) / 2
        return np.where(diagonal, log_lengths[:, row], packed / packed[:, diagonal][:, row])

    def log_density(rows: Array) -> Array:
        ratios = np.where(diagonal, 1, rows)
        log_diagonal = (rows[:, diagonal] - np.log(ratios**2 @ in_row) / 2)[:, row]
        terms = variable.log_density(given, ratios * np.exp(log_diagonal))
        total = terms.sum(axis=1) + log_diagonal.sum(axis=1)
        return np.where(total < np.inf, total, -np.inf)

    return Chart(coordinates, log_density)


def _counts(variable: Conditional, given: Point, example: Array, rng: np.random.Generator) -> Chart:
    """Each state is spread over its unit cube. If the total is fixed, the last count is implied."""
    state = example.ravel().astype(float)
    step = np.eye(len(state))[0]
    moved = variable.log_density(given, np.stack([state + step, state - step])).sum(axis=1)
    free = len(state) - bool(np.isneginf(moved).all() and len(state) > 1)

    def coordinates(values: Array) -> Array:
        kept = values.reshape(len(values), -1)[:, :free]
        return kept + rng.uniform(-0.5, 0.5, kept.shape)

    def log_density(rows: Array) -> Array:
        states = np.round(np.clip(rows, -1e15, 1e15))
        if free < len(state):
            states = np.column_stack([states, state.sum() - states.sum(axis=1)])
        return variable.log_density(given, states).sum(axis=1)

    return Chart(coordinates, log_density, discrete=True)
