"""The simplex's stick-breaking transform, whose coordinates are independent under a Dirichlet.

That is the neutrality of Connor and Mosimann (1969). PyMC's own transform uses centred log ratios,
each of which involves all the elements. Where an empty category sits beside large counts these are
strongly correlated: NUTS slows down from counts in the hundreds, and in the end cannot move.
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
