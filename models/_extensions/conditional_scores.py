"""A change of variable that takes the funnel out of a hierarchical model.

The sampler moves each group's effect as a standard score under its posterior given the
hyperparameters. That is the non-centred form where a group has few data, and the centred form where
it has many (Papaspiliopoulos, Roberts and Sköld 2007). The effect stays the model's free variable.
"""

from collections.abc import Callable
from typing import Any

import pytensor.tensor as pt
from pymc.distributions.transforms import Transform


class ConditionalScores(Transform):  # type: ignore[misc]
    """``bulk`` gives a centre and a spread, from the two parameters of the variable's prior.

    With ``logit`` they are those of the log odds.
    """

    name = "scores"
    ndim_supp = 0

    def __init__(self, bulk: Callable[[Any, Any], tuple[Any, Any]], *, logit: bool = False) -> None:
        self.bulk, self.logit = bulk, logit

    def forward(self, value: Any, *inputs: Any) -> Any:
        centre, spread = self.bulk(*inputs[-2:])
        return ((pt.log(value) - pt.log1p(-value) if self.logit else value) - centre) / spread

    def backward(self, value: Any, *inputs: Any) -> Any:
        centre, spread = self.bulk(*inputs[-2:])
        moved = pt.specify_shape(centre + spread * value, value.type.shape)
        return pt.sigmoid(moved) if self.logit else moved

    def log_jac_det(self, value: Any, *inputs: Any) -> Any:
        centre, spread = self.bulk(*inputs[-2:])
        moved = centre + spread * value
        of_sigmoid = -pt.softplus(moved) - pt.softplus(-moved)
        return pt.log(spread) + (of_sigmoid if self.logit else pt.zeros_like(value))
