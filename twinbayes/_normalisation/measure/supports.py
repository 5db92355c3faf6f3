"""The supports that a scalar ``logp`` may be meant to have.

A ``logp`` often has no test of its support, which is harmless if a transform or the data keep the
value inside. And a ``CustomDist`` of counts is often left with a floating-point type.
"""

from collections.abc import Iterator, Sequence
from itertools import islice, product
from typing import Any, NamedTuple

import numpy as np
from pytensor.compile import SharedVariable
from pytensor.graph import Constant, Variable
from pytensor.graph.traversal import ancestors, toposort

from twinbayes._normalisation.measure.conditional import Conditional
from twinbayes._normalisation.measure.line import LARGEST, SMALLEST
from twinbayes._runtime.pymc_internals import DenseTensorType
from twinbayes.values import Array, Point

_USUAL = {"0 up": (0, np.inf), "0 to 1": (0, 1)}
_COUNT_RANGES = _USUAL | {"1 up": (1, np.inf)}
_INTERVALS = _USUAL | {"−π to π": (-np.pi, np.pi), "0 to 2π": (0, 2 * np.pi)}
_MOST_FROM_DATA = 12  # each costs an integral, and a wrong density is tried on them all
_CERTAIN = 1e-3  # a log probability that is taken for 0


class Support(NamedTuple):
    """Whether to sum, and between which ``limits``: two rows, with a column for each element."""

    discrete: bool
    limits: Array
    words: str = ""
    guessed: bool = False


def candidates(
    whole: Conditional, given: Point, kinds: Sequence[bool], data: Array | None, reach: Array | None
) -> Iterator[Support]:
    """The plainest first. ``reach`` has the ends of the transform's range, if there is one."""

    def limits(low: Array | float, high: Array | float) -> Array:
        return np.array([np.broadcast_to(end, whole.size) for end in (low, high)], float)

    for discrete in kinds:
        yield Support(discrete, limits(-np.inf, np.inf))
        if reach is not None:
            yield Support(discrete, reach, " over its transform's range")
        for words, (low, high) in (_COUNT_RANGES if discrete else _INTERVALS).items():
            if data is not None and low <= data.min() and data.max() <= high:
                yield Support(discrete, limits(low, high), f" over the values from {words}", True)
    if data is not None:
        for ends, discrete in product(_truncations(whole, given, data.ravel()), kinds):
            yield Support(discrete, limits(*ends), " between bounds that it reads", True)


def censored(whole: Conditional, given: Point, support: Support) -> Array:
    """Which terms may be probabilities of censored values: those that are 1 at an end.

    If all are, it is likelier that a density has lost its constant.
    """
    if support.discrete:
        return np.zeros(whole.size, bool)
    ends = np.clip(support.limits, -LARGEST, LARGEST)
    inside = ends + np.maximum(4 * np.spacing(np.abs(ends)), SMALLEST) * [[1], [-1]]
    certain = (np.abs(whole.log_density(given, inside)) < _CERTAIN).any(axis=0)
    return (
        certain if certain.size == whole.size and not certain.all() else np.zeros(whole.size, bool)
    )


def _truncations(
    whole: Conditional, given: Point, data: Array
) -> Iterator[tuple[Array | float, Array | float]]:
    """Pairs of bounds on the data from among the constants of the ``logp``, as times of entry."""
    found = whole.function("constants", lambda: ([], _constants(whole.terms, whole.value.ndim)))
    arrays = [np.ravel(x).astype(float) for x in found(given)]
    # Without a parameter to vary, some constant could make up for a slip by chance.
    sizes = (whole.size, 1) if whole.parents else (whole.size,) * (whole.size > 1)
    distinct = {x.tobytes(): x for size in sizes for x in arrays if x.size == size}
    bounds = [
        x for x in distinct.values() if np.isfinite(x).all() and x.any() and (x != data).any()
    ]
    lows: list[Any] = [
        *(x for x in bounds if np.all(x <= data)),
        *[0.0] * bool(data.min() >= 0),
        -np.inf,
    ]
    highs: list[Any] = [np.inf, *(x for x in bounds if np.all(x >= data))]
    pairs = [pair for pair in product(lows, highs) if any(map(np.ndim, pair))]
    pairs.sort(key=lambda pair: -sum(np.size(end) for end in pair))
    return islice(pairs, _MOST_FROM_DATA)


def _constants(terms: Variable, most_dimensions: int) -> list[Variable]:
    fixed = dict.fromkeys(x for x in ancestors([terms]) if isinstance(x, Constant | SharedVariable))
    fixed = {
        x: None for x in fixed if isinstance(x, Constant) or isinstance(x.type, DenseTensorType)
    }
    for node in toposort([terms]):
        if all(x in fixed for x in node.inputs):
            fixed |= dict.fromkeys(node.outputs)
    arrays = (x for x in fixed if isinstance(x.type, DenseTensorType))
    return [x for x in arrays if x.ndim <= most_dimensions and x.dtype != "bool"]
