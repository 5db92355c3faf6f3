"""Draw from a graph with a seed of one's own, and leave the model's random streams as they were."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import pytensor
from pytensor.graph import Variable
from pytensor.graph.traversal import ancestors

from twinbayes._pymc import graphs
from twinbayes._runtime.pymc_internals import RandomType


def seeded(
    inputs: Sequence[Variable],
    outputs: Sequence[Variable],
    make: Callable[[Sequence[Variable], Sequence[Variable]], Callable[..., Any]] = graphs.interpret,
) -> Callable[..., Any]:
    """A function of the ``inputs`` and, last, of the generator that decides its draws."""
    old = [x for x in ancestors(outputs) if isinstance(x.type, RandomType) and not x.owner]
    streams = [pytensor.shared(np.random.default_rng(0)) for _ in old]
    function = make(inputs, graphs.substitute(outputs, dict(zip(old, streams, strict=True))))

    def draw(*arguments: Any) -> Any:
        *values, rng = arguments
        for stream, child in zip(streams, rng.spawn(len(streams)), strict=True):
            stream.set_value(child, borrow=True)
        return function(*values)

    return draw
