"""A transform inverts, reaches all of the support, and states its own Jacobian."""

from functools import partial
from typing import Any

import numpy as np
import pytensor.tensor as pt
from pytensor.graph import Variable

from twinbayes._normalisation.measure import jacobians
from twinbayes._normalisation.measure.conditional import Conditional
from twinbayes._normalisation.measure.observations import TOLERANCE, Observation, merged
from twinbayes._runtime.pymc_internals import Ordered
from twinbayes.values import Array, Point

_POINTS = 4
_COVERAGE_NUMBERS = 2**14


class Mapped:
    """A variable with its transform, as NumPy functions of one value."""

    def __init__(self, variable: Conditional, transform: Any) -> None:
        self.variable, self.transform = variable, transform
        self._inputs = variable.rv.owner.inputs
        steps = getattr(transform, "transform_list", [transform])
        self.orders = any(isinstance(step, Ordered) for step in steps)

    def forward(self, given: Point, values: Array) -> Array:
        """The unconstrained image of each row."""
        function = self.variable.over_rows(
            "unconstrain", self.variable.value, lambda x: self.transform.forward(x, *self._inputs)
        )
        return function(given, values)

    def restore(self, given: Point, points: Array) -> Array:
        """The value at each row of unconstrained points."""
        point = pt.tensor(shape=points.shape[1:], dtype="float64")
        function = self.variable.over_rows(
            "restore", point, lambda y: self.transform.backward(y, *self._inputs)
        )
        return function(given, points)

    def backward(self, given: Point, point: Array) -> tuple[Array, Array]:
        """The value at one unconstrained point, and the stated log Jacobian there."""

        def build() -> tuple[list[Variable], list[Variable]]:
            y = pt.tensor(shape=point.shape, dtype="float64")
            methods = (self.transform.backward, self.transform.log_jac_det)
            return [y], [pt.as_tensor(method(y, *self._inputs)) for method in methods]

        value, log_jacobian = self.variable.function("constrain", build)(given, np.asarray(point))
        return np.array(value), np.array(log_jacobian)

    def limits(self, given: Point) -> Array | None:
        """Rows of the lowest and highest value of each element, if it is mapped on its own."""
        shape = self.variable.shape
        if getattr(self.transform, "ndim_supp", 0):
            return None
        far = [self.backward(given, np.full(shape, y))[0] for y in (-1e300, -1e299, 1e299, 1e300)]
        ends = np.reshape(far, (4, -1))
        ends = np.where(np.abs(ends) > 1e290, ends * np.inf, ends)
        settled = np.array_equal(ends[[0, 3]], ends[[1, 2]]) and (ends[0] != ends[3]).all()
        return np.sort(ends[[0, 3]], axis=0) if settled else None


def inspect(
    mapped: Mapped, given: Point, example: Array, generates: bool, rng: np.random.Generator
) -> Observation:
    """The finding at one value of the parents. ``example`` has the variable's shape."""
    shape = mapped.forward(given, example[None]).shape[1:]
    found = []
    for point in rng.normal(0, 1, (_POINTS, *shape)):
        value = mapped.backward(given, point)[0]
        again = mapped.backward(given, mapped.forward(given, value[None])[0])[0]
        if np.isfinite(value).all() and not np.allclose(again, value, rtol=1e-6, atol=1e-9):
            gap = np.abs(again - value).max()
            detail = f"has a transform whose backward does not undo its forward (off by {gap:.3g})"
            return Observation("transform", "fail", detail)
        found.append(jacobians.inspect(partial(mapped.backward, given), point, rng))
        if found[-1].outcome == "fail":
            return found[-1]
    if mapped.orders:
        detail = "is cut by an ordered transform, which neither renormalises it nor sorts its draws"
        return Observation("transform", "untested", detail)
    if generates and (lost := _uncovered(mapped, given, rng)) > 0:
        return Observation(
            "transform", "fail", f"has {lost:.2g} of its draws outside its transform's range"
        )
    return merged(found)


def _uncovered(mapped: Mapped, given: Point, rng: np.random.Generator) -> float:
    """The share of draws that no unconstrained point gives. An infinite one has only rounded."""
    draws = mapped.variable.draw(given, max(4, _COVERAGE_NUMBERS // mapped.variable.size), rng)
    images = mapped.forward(given, draws)
    again = mapped.restore(given, images)
    draws, images, again = (x.reshape(len(x), -1) for x in (draws, images, again))
    rounded = ~np.isfinite(draws).all(axis=1) | np.isinf(images).any(axis=1)
    rounded |= (draws == 0).any(axis=1) & np.isnan(images).any(axis=1)  # a simplex's ∞ − ∞
    size = np.abs(draws).max(axis=1, keepdims=True) + np.median(np.abs(draws))
    share = np.mean(~rounded & ~(np.abs(again - draws) <= 10 * TOLERANCE * size).all(axis=1))
    return float(share) if share > 0.01 else 0.0
