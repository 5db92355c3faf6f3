"""The gradient of a log density is finite, and agrees with central differences.

Each difference is taken along the line from one draw of an input to another. That line stays on a
simplex, among the positive-definite matrices and within any bounds, so no transform is needed.
"""

from collections.abc import Callable, Sequence

import numpy as np
import pytensor
from pytensor.gradient import NullTypeGradError
from pytensor.graph import Variable

from twinbayes._audit.rounding import extreme, rounding_error, saturated
from twinbayes._normalisation.measure.conditional import Conditional
from twinbayes._normalisation.measure.observations import Observation
from twinbayes._pymc import graphs
from twinbayes.values import Array, Point

_STEPS = 10.0 ** -np.arange(3, 10)
_SINGLE_PRECISION_STEPS = 3.0 ** -np.arange(3, 9)
_TOLERANCE = 1e-3  # relative; PyTensor's series for incomplete gamma and beta are good to 1e-6
_LOWEST_TERM = -200  # far out in a tail, overflow is no fault of the gradient's
_DIFFERENCED_VALUES = 2
_VALUE = ""  # the key of the value among its parents, which no variable can have as its name


def inspect(
    variable: Conditional,
    given: Point,
    others: Sequence[Point],
    values: Sequence[Array],
    *,
    free: bool,
) -> Observation:
    """At the ``values``, with respect to the parents and, if it is ``free``, to the value itself.

    ``others`` are other draws of the parents.
    """
    inputs = [x for x in [*variable.parents, *[variable.value] * free] if x.dtype[0] == "f"]
    if not inputs:
        return Observation("gradient", "none")

    def build() -> tuple[list[Variable], list[Variable]]:
        total = graphs.stabilise(variable.terms).sum()
        derivatives = pytensor.grad(total, inputs, disconnected_inputs="ignore")
        return [variable.value], graphs.stabilise(derivatives)

    try:
        gradient = variable.function("gradient", build)
    except (NotImplementedError, NullTypeGradError):
        return Observation("gradient", "none")

    def terms(point: Point) -> Array:
        return variable.log_density(point, np.asarray(point[_VALUE])[None])[0]

    compared = 0
    for index, value in enumerate(values):
        here = {**given, _VALUE: value}
        there = {**others[0], _VALUE: values[index - 1]}
        logs = terms(here)
        if not (np.isfinite(logs).all() and logs.min() > _LOWEST_TERM * value.size / logs.size):
            continue
        derivatives = gradient(given, np.asarray(value, variable.value.dtype))
        agreed = False
        for x, derivative in zip(inputs, derivatives, strict=True):
            key, name = (_VALUE, "its value") if x is variable.value else (x.name, x.name)
            if not np.isfinite(derivative).all():
                if extreme(value) or saturated(variable, given, others):
                    continue
                where = f" where it is {value.item():.4g}" if value.size == 1 else ""
                return Observation(
                    "gradient", "fail", f"has a gradient in {name} that is not finite{where}"
                )
            if compared < _DIFFERENCED_VALUES:
                direction = there[key] - here[key]
                stated, scale = np.sum(derivative * direction), np.abs(derivative * direction).sum()
                noise = np.finfo(x.dtype).eps * np.abs(derivative * here[key]).sum()
                found, error = _difference(terms, here, key, direction, noise)
                if abs(found - stated) > _TOLERANCE * scale + 10 * error:
                    noise += rounding_error(variable, given, value)  # dear, and seldom needed
                    found, error = _difference(terms, here, key, direction, noise)
                if not error < 10 * _TOLERANCE * max(scale, abs(found)):
                    agreed |= bool(found == stated == 0 and direction.any())
                elif abs(found - stated) <= _TOLERANCE * scale + 10 * error:
                    agreed = True
                else:
                    detail = f"has a gradient in {name} of {stated:.5g}, not {found:.5g}"
                    return Observation("gradient", "fail", detail)
        compared += agreed
    if not compared:
        return Observation("gradient", "untested", "has a gradient that differences cannot resolve")
    return Observation("gradient", "pass")


def _difference(
    terms: Callable[[Point], Array], point: Point, key: str, direction: Array, noise: float
) -> tuple[float, float]:
    """The derivative along a direction, at the step where it is steadiest, and its error.

    ``noise`` is what rounding can do to the log density.
    """
    best, previous = (np.nan, np.inf), np.nan
    precision, length = np.finfo(point[key].dtype).eps, np.abs(direction).max()
    rounding = precision * np.abs(point[key]).max()  # of the step itself, from a large value
    steps = _STEPS if point[key].dtype == float else _SINGLE_PRECISION_STEPS
    for step in steps[steps * length > 100 * rounding]:
        ahead, behind = (
            terms({**point, key: np.asarray(point[key] + h * direction, point[key].dtype)})
            for h in (step, -step)
        )
        derivative = np.sum(ahead - behind) / (2 * step)
        error = abs(derivative - previous) + 10 * precision * (1 + np.abs(ahead)).sum() / step
        error += max(abs(derivative) * rounding / length, noise) / step
        best, previous = (derivative, error) if error < best[1] else best, derivative
        if best[1] < _TOLERANCE / 100 * abs(best[0]):
            break
    return best
