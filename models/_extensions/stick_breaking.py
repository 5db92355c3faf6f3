"""Coordinates on the simplex that are independent under any Dirichlet.

PyMC's own mix all the elements. Where an empty category sits beside large counts, that leaves a
thin slanted ridge: NUTS slows down from counts in the hundreds, and in the end cannot move.
"""

from typing import Any

import pytensor.tensor as pt
from pymc.distributions.transforms import Transform


class StickBreaking(Transform):  # type: ignore[misc]
    """The log odds of each element against those after it."""

    name = "stick-breaking"
    ndim_supp = 1

    def forward(self, value: Any, *inputs: Any) -> Any:
        after = pt.cumsum(value[..., :0:-1], axis=-1)[..., ::-1]
        return pt.log(value[..., :-1]) - pt.log(after)

    def backward(self, value: Any, *inputs: Any) -> Any:
        return pt.exp(self._logs(value))

    def log_jac_det(self, value: Any, *inputs: Any) -> Any:
        return self._logs(value).sum(-1)

    def _logs(self, value: Any) -> Any:
        left = -pt.cumsum(pt.softplus(value), axis=-1)  # the log of what remains after each break
        return pt.concatenate([left + value, left[..., -1:]], axis=-1)
