"""Which transforms need examining, what they reach, and whether a user's own is consistent."""

import math
import warnings
from functools import partial
from typing import Any

import numpy as np
import pytensor.tensor as pt
from pytensor.graph import Variable

from twinbayes._normalisation.catalogue import is_of_a_twin
from twinbayes._normalisation.measure import jacobians
from twinbayes._normalisation.measure.observations import TOLERANCE, Observation, merged
from twinbayes._normalisation.terms import DensityTerm
from twinbayes._runtime.pymc_internals import (
    ChainedTransform,
    CircularTransform,
    Ordered,
    _default_transform,
    equal_computations,
)
from twinbayes.values import Array
from twinbayes.values.findings import Finding

_POINTS = 4


def default_of(rv: Variable) -> Any:
    """The transform that PyMC gives this distribution."""
    with warnings.catch_warnings(action="ignore"):  # a Mixture has said already if it has none
        return _default_transform(rv.owner.op, rv)


def covers_support(variable: DensityTerm) -> bool:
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


def ends(variable: DensityTerm) -> tuple[Array, Array] | None:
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


def examine_own(variable: DensityTerm, rng: np.random.Generator) -> list[Finding]:
    """Check a transform from outside PyMC: that it is one-to-one, and its Jacobian is right."""
    transform, name = variable.transform, variable.name
    if all(is_of_a_twin(x) or type(x).__module__.startswith("pymc.") for x in steps(transform)):
        return []

    shape = next(slot.shape for slot in variable.density.slots if slot.name == name)
    on_surface = math.prod(shape) != variable.values[0].size

    def graph(rv: Variable, free: Variable) -> list[Variable]:
        inputs = rv.owner.inputs
        value = transform.backward(free, *inputs)
        log_jacobian = pt.as_tensor(transform.log_jac_det(free, *inputs)).sum()
        again = transform.forward(value, *inputs)
        # The default transform says what the distribution takes the volume on its surface to be.
        if on_surface and (default := default_of(rv)) is not None:
            value = default.forward(value, *inputs)
            log_jacobian -= pt.as_tensor(default.log_jac_det(value, *inputs)).sum()
        return [value, log_jacobian, again]

    function = variable.function("own transform", graph, pt.tensor(shape=shape, dtype="float64"))

    def backward(draw: int, point: Array) -> tuple[Array, Array]:
        value, log_jacobian, _ = function(draw, point)
        return np.array(value), np.array(log_jacobian)

    points = rng.normal(size=(_POINTS // 2, *shape))
    found = []
    for draw, point in enumerate([*points, *-points]):
        if np.allclose(function(draw, point)[2], point, atol=TOLERANCE):
            found.append(jacobians.inspect(partial(backward, draw), np.asarray(point), rng))
        else:
            found.append(Observation("transform", "fail", "has a transform that is not one-to-one"))
    result = merged(found)
    if result.outcome == "pass":
        return []
    consequence = "is not the one" if result.outcome == "fail" else "may not be the one"
    return [
        Finding(
            f"The prior of {name} {result.detail}, so it {consequence} declared; mend the "
            "transform, or use one of PyMC's."
        )
    ]
