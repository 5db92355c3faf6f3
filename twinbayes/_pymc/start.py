"""A model's size and starting point, found before anything is compiled."""

import math

import pymc as pm
from pytensor.graph import Variable
from pytensor.graph.traversal import ancestors

from twinbayes._pymc import graphs
from twinbayes._runtime.pymc_internals import RandomType, make_initial_point_expression
from twinbayes.values import InputError

_MOST_VALUES = 10**7  # 4 × 1,000 draws of so many would fill 320 GB


def require_small(model: pm.Model) -> None:
    """Refuse a variable whose draws could not be held, without making one."""
    for rv in model.free_RVs:
        shape = rv.type.shape
        if None in shape:
            (shape,) = graphs.interpret([], [graphs.shape_of(rv)])()
        if math.prod(map(int, shape)) > _MOST_VALUES:
            raise InputError(
                f"{rv.name} has {' × '.join(f'{n:,}' for n in shape)} values, and the limit is "
                f"{_MOST_VALUES:,}; check its shape, or integrate it out."
            )


def expression(model: pm.Model) -> tuple[list[Variable], list[Variable]]:
    """Random generators as inputs, and PyMC's unconstrained starting values.

    The generators serve a start that is drawn from the prior, as with ``initval="prior"``.
    """
    start = make_initial_point_expression(
        free_rvs=model.free_RVs,
        rvs_to_transforms=model.rvs_to_transforms,
        initval_strategies=model.rvs_to_initial_values,
        return_transformed=True,
    )
    streams = [x for x in ancestors(start) if isinstance(x.type, RandomType) and not x.owner]
    inputs = {x: x.type() for x in streams}
    return list(inputs.values()), graphs.substitute(start, inputs)
