"""The values that a finite discrete variable can take."""

from typing import Any

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from pytensor.graph import Variable
from pytensor.graph.traversal import ancestors


def bounds(model: pm.Model, rv: Variable) -> list[Variable]:
    """The lowest and highest value. NaN if there are none, or if other variables set them."""
    op = rv.owner.op
    ends: tuple[Any, ...] = (np.nan, np.nan)
    if isinstance(op, pm.Bernoulli):
        ends = (0, 1)
    elif isinstance(op, pm.Categorical):
        ends = (0, op.dist_params(rv.owner)[0].shape[-1] - 1)
    elif isinstance(op, pm.DiscreteUniform | pm.Binomial | pm.BetaBinomial):
        first, second = op.dist_params(rv.owner)[:2]
        ends = (first, second) if isinstance(op, pm.DiscreteUniform) else (0, first)
        if set(model.free_RVs).intersection(ancestors(map(pt.as_tensor, ends))):
            ends = (np.nan, np.nan)
    return model.replace_rvs_by_values([pt.as_tensor(end).astype("float64") for end in ends])
