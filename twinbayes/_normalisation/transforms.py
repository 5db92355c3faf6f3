"""Which transforms need examining, what they reach, and whether a user's own is consistent."""

import warnings
from typing import Any

import numpy as np
import pytensor.tensor as pt
from pytensor.graph import Variable

from twinbayes._normalisation.catalogue import is_of_a_twin
from twinbayes._normalisation.conditional import Conditional
from twinbayes._runtime.pymc_internals import (
    ChainedTransform,
    CircularTransform,
    Ordered,
    _default_transform,
    equal_computations,
)
from twinbayes.values import Array
from twinbayes.values.findings import Finding

_MOST_DIFFERENCED = 256  # coordinates: each costs two evaluations at each point
_POINTS = 4
_STEP = 1e-5
_TOLERANCE = 1e-4  # well above the error of central differences with that step


def default_of(rv: Variable) -> Any:
    """The transform that PyMC gives this distribution."""
    with warnings.catch_warnings(action="ignore"):  # a Mixture has said already if it has none
        return _default_transform(rv.owner.op, rv)


def covers_support(variable: Conditional) -> bool:
    """Whether the transform is PyMC's default, which reaches all of the support."""
    rv, used, default = variable.rv, variable.transform, default_of(variable.rv)
    if used is default or type(used) is not type(default):
        return used is default
    return bool(equal_computations(*([t.forward(rv, *rv.owner.inputs)] for t in (used, default))))


def steps(transform: Any) -> list[Any]:
    """The transforms that it is a chain of, from the variable's own space outwards."""
    if isinstance(transform, ChainedTransform):
        return [step for link in transform.transform_list for step in steps(link)]
    return [] if transform is None else [transform]


def ends(variable: Conditional) -> tuple[Array, Array] | None:
    """The lowest and highest value of each element at each draw, leaving any ordering aside.

    None unless the transform acts element by element.
    """
    chain = [step for step in steps(variable.transform) if not isinstance(step, Ordered)]
    if not chain or not all(map(_is_elementwise, chain)):
        return None

    def graph(rv: Variable, value: Variable) -> list[Variable]:
        pair = [pt.full_like(value, end) for end in (-np.inf, np.inf)]
        for step in reversed(chain):
            if isinstance(step, CircularTransform):
                pair = [pt.clip(end, -np.pi, np.pi) for end in pair]
            else:
                pair = [step.backward(end, *rv.owner.inputs) for end in pair]
        return [pt.minimum(*pair), pt.maximum(*pair)]

    low, high = variable.at_draws("ends", graph, variable.values)
    usable = low.shape == variable.values.shape and np.all(low < high)
    return (low, high) if usable else None


def _is_elementwise(step: Any) -> bool:
    """A user's transform need not say; ``examine_own`` then checks it as a whole."""
    return not step.ndim_supp


def examine_own(variable: Conditional, rng: np.random.Generator) -> list[Finding]:
    """Check a transform from outside PyMC: that it is one-to-one, and its Jacobian is right."""
    transform, name = variable.transform, variable.name
    if all(is_of_a_twin(x) or type(x).__module__.startswith("pymc.") for x in steps(transform)):
        return []

    def graph(rv: Variable, free: Variable) -> list[Variable]:
        value = transform.backward(free, *rv.owner.inputs)
        log_jacobian = pt.as_tensor(transform.log_jac_det(free, *rv.owner.inputs)).sum()
        return [value.ravel(), transform.forward(value, *rv.owner.inputs), log_jacobian]

    density = variable.density
    shape = next(slot.shape for slot in density.slots if slot.name == name)
    size = int(np.prod(shape))
    if size != variable.values[0].size or size > _MOST_DIFFERENCED:
        message = f"The transform of {name} is not PyMC's own, and its Jacobian is taken on trust."
        return [Finding(message, harmless=True)]
    function = variable.function("own transform", graph, pt.tensor(shape=shape, dtype="float64"))
    points = rng.normal(size=(_POINTS // 2, *shape))
    for draw, point in enumerate([*points, *-points]):
        _, back, log_jacobian = function(draw, point)
        slopes = [
            (function(draw, point + step)[0] - function(draw, point - step)[0]) / (2 * _STEP)
            for step in _STEP * np.eye(size).reshape(size, *shape)
        ]
        gap = np.linalg.slogdet(slopes)[1] - log_jacobian
        if not (abs(gap) < _TOLERANCE * size and np.allclose(back, point, atol=_TOLERANCE)):
            return [
                Finding(
                    f"The transform of {name} is not one-to-one, or its log_jac_det is not that of "
                    "its backward map, so the prior is not the one declared; mend the transform."
                )
            ]
    return []
