"""Whether a discrepancy is double precision's failure, and not the distribution's."""

from collections.abc import Sequence

import numpy as np
from pytensor.graph import Variable
from pytensor.graph.traversal import ancestors

from twinbayes._normalisation.measure.conditional import Conditional
from twinbayes._pymc import graphs
from twinbayes.values import Array, Point


def saturated(variable: Conditional, given: Point, others: Sequence[Point]) -> bool:
    """Whether a parameter has rounded to 0 or 1 or overflowed, as a probit's does in its tail.

    One that is the same at all the ``others``, such as the effect of a dose of 0, has not rounded.
    """

    def build() -> tuple[list[Variable], list[Variable]]:
        def computed(x: Variable) -> bool:
            return not (graphs.needs_a_draw(x) or set(variable.parents).isdisjoint(ancestors([x])))

        return [], [x for x in variable.rv.owner.inputs if computed(x) and x.dtype[0] == "f"]

    parameters = variable.function("parameters", build)
    here, elsewhere = parameters(given), [parameters({**given, **other}) for other in others]
    return any(
        extreme(p) or np.any(((p == 0) | (p == 1)) & np.any(p != np.array(rest), axis=0))
        for p, *rest in zip(here, *elsewhere, strict=True)
    )


def rounding_error(variable: Conditional, given: Point, value: Array) -> float:
    """What rounding each intermediate result can do to the log density, as to 1 − p near p = 1."""

    def build() -> tuple[list[Variable], list[Variable]]:
        return [variable.value], graphs.rounding_effects(variable.terms.sum(), "float64")

    effects = variable.function("rounding", build)(given, np.asarray(value, variable.value.dtype))
    return float(sum(np.abs(x[np.isfinite(x)]).sum() for x in map(np.asarray, effects)))


def extreme(values: Array) -> bool:
    """Whether some are so large or small that products of a few of them overflow."""
    size = np.abs(values[values != 0])
    return bool(np.any((size < 1e-30) | (size > 1e30)))
