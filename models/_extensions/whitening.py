"""Affine preconditioning, which lets NUTS sample a regression with nearly collinear columns.

The sampler moves z, and the variable is x = centre + spread · colour @ z. The colouring matrix is a
square root of a guess at the posterior covariance, and the whitening matrix is its inverse. The map
comes with its Jacobian, so it affects the sampler's efficiency and not its target; and x, with its
own prior, stays the model's free variable.

A PyMC transform may read only the inputs of its distribution. So the prior is wrapped in one that
has the map's parts as further inputs, and these may depend on data and on other variables.
"""

from typing import Any

import pymc as pm
import pytensor.tensor as pt
from pymc.distributions.transforms import Transform

from twinbayes._runtime.pymc_internals import FlatRV, _default_transform, _logprob, _support_point


class Whitening(Transform):  # type: ignore[misc]
    """Reads (centre, spread) off the last inputs, and for a vector (whiten, colour) before them."""

    name = "whitened"

    def forward(self, value: Any, *inputs: Any) -> Any:
        *_, centre, spread = inputs
        offset = (value - centre) / spread
        return pt.dot(inputs[-4], offset) if value.ndim else offset

    def backward(self, value: Any, *inputs: Any) -> Any:
        *_, centre, spread = inputs
        offset = pt.dot(inputs[-3], value) if value.ndim else value
        return pt.specify_shape(centre + spread * offset, value.type.shape)

    def log_jac_det(self, value: Any, *inputs: Any) -> Any:
        diagonal = pt.diagonal(inputs[-3]) if value.ndim else 1.0
        return pt.log(pt.abs(inputs[-1] * diagonal)).sum()


def whitened(name: str, prior: Any, centre: Any, spread: Any, matrices: Any = ()) -> Any:
    """Add a variable with this ``prior``, a ``.dist()`` on the whole real line, to the open model.

    A vector needs ``matrices``: (whiten, colour), both triangular, each the other's inverse.
    """
    inputs = [prior, *matrices, pt.as_tensor(centre), pt.as_tensor(spread, dtype="float64")]
    inner = [x.type() for x in inputs]
    variable = WhitenedRV(inner, [inner[0].copy()], ndim_supp=prior.ndim)(*inputs)
    return pm.modelcontext(None).register_rv(variable, name)


def whitened_flat(name: str, centre: Any, spread: Any) -> Any:
    """The same for a flat prior on a scalar. It remains a ``FlatRV``, and so known as improper."""
    _, variable = WhitenedFlatRV()(
        centre, spread, rng=pt.random.shared_rng(seed=None), return_next_rng=True
    )
    return pm.modelcontext(None).register_rv(variable, name)


class WhitenedRV(pm.SymbolicRandomVariable):  # type: ignore[misc]
    """Distributed as its first input."""

    _print_name = ("Whitened", "\\operatorname{Whitened}")


class WhitenedFlatRV(FlatRV):  # type: ignore[misc]
    """Flat, whatever its two parameters are."""

    signature = "(),()->()"

    @classmethod
    def rng_fn(cls, *_: Any) -> Any:
        raise NotImplementedError("A flat variable cannot be drawn.")


def _start_at_centre(op: Any, variable: Any, *inputs: Any) -> Any:
    return pt.specify_shape(inputs[-2], variable.type.shape)


for _kind in (WhitenedRV, WhitenedFlatRV):
    _default_transform.register(_kind, lambda op, variable: Whitening())
    _support_point.register(_kind, _start_at_centre)
_logprob.register(WhitenedRV, lambda op, values, prior, *_, **__: pm.logp(prior, *values).sum())
_logprob.register(WhitenedFlatRV, lambda op, values, *_, **__: pt.zeros_like(*values))
