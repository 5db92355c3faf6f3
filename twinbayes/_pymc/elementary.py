"""exp, log and their kin as plain arithmetic, which the processor does on many elements at once.

A call to the C library takes one element at a time, and is most of the cost of a likelihood. These
have no call and no branch, so the compiler vectorises the loops that they are in. Each reduces its
argument exactly and sums a series (Cody and Waite 1980), and is right to an ulp or two.
"""

import math
from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np
import pytensor.tensor as pt
from pytensor.graph import Apply, Op, Variable, rewrite_graph
from pytensor.graph.rewriting.basic import (
    MergeOptimizer,
    SequentialGraphRewriter,
    node_rewriter,
    out2in,
)

from twinbayes._runtime.pymc_internals import numba_njit, register_funcify_default_op_cache_key
from twinbayes.values import Array

_VERSION = 1  # the key of PyTensor's cache on disk: raise it when a function changes
_SHORTEST = 1024  # elements, for which the gain repays the compiling
_LN2_HIGH = math.ldexp(round(math.ldexp(math.log(2), 32)), -32)  # its multiples are exact
_LN2_LOW = -4.2009150726810846e-11
_ROUNDER = 1.5 * 2.0**52  # adding it leaves the nearest integer in the lowest bits
_EXP_SERIES = tuple(1 / math.factorial(n) for n in reversed(range(14)))
_ATANH_SERIES = tuple(2 / n for n in reversed(range(3, 23, 2)))
_ROOT_HALF = np.float64(math.sqrt(0.5)).view(np.int64)

# The order of the sums matters, so the compiler may not change it.
_exactly = partial(numba_njit, fastmath={"contract"}, error_model="numpy", forceinline=True)


@_exactly
def _exp(x: float) -> float:
    """2ᵏ exp(r). The power comes in two halves, so that only a result too large overflows."""
    x = -746.0 if x < -746 else 710.0 if x > 710 else x
    rounded = x * (1 / math.log(2)) + _ROUNDER
    k = rounded - _ROUNDER
    r, total = x - k * _LN2_HIGH - k * _LN2_LOW, 0.0
    for coefficient in _EXP_SERIES:
        total = total * r + coefficient
    biased = np.float64(rounded).view(np.int64) + 2 * 1023
    half = np.int64(biased >> 1 << 52).view(np.float64)
    return total * half * np.int64(biased + 1 >> 1 << 52).view(np.float64)


@_exactly
def _log(x: float) -> float:
    """k log 2 + log(1 + f), where the second is 2 atanh(s) for s = f / (2 + f)."""
    tiny = x < 1e-300
    bits = np.float64(x * 2.0**64 if tiny else x).view(np.int64)
    power = bits - _ROOT_HALF >> 52
    f = np.int64(bits - (power << 52)).view(np.float64) - 1
    k, s, total = np.int32(power) - (64.0 if tiny else 0.0), f / (2 + f), 0.0
    for coefficient in _ATANH_SERIES:
        total = (total + coefficient) * (s * s)
    found = k * _LN2_HIGH + (f + (k * _LN2_LOW - s * (f - total)))
    return found if (x > 0) & (x < np.inf) else -np.inf if x == 0 else np.nan if x < 0 else x


@_exactly
def _log1p(x: float) -> float:
    """The second term makes up for the rounding of 1 + x."""
    u = 1 + x
    return _log(u) + ((x - (u - 1)) / u if (u > 0) & (u < np.inf) else 0.0)


class Elementary(Op):  # type: ignore[misc]
    """One of those functions of each element, in a loop of its own."""

    __props__ = ("function",)

    def __init__(self, function: str) -> None:
        self.function = function

    def make_node(self, x: Variable) -> Apply:
        return Apply(self, [x], [x.type()])

    def infer_shape(self, *given: Any) -> Any:
        return given[-1]

    def perform(self, _: Apply, inputs: list[Array], outputs: list[list[Array]]) -> None:
        outputs[0][0] = getattr(np, self.function)(*inputs)


def vectorised(outputs: Sequence[Variable]) -> list[Variable]:
    """The same graphs, with these functions in place of the library's on all but short arrays."""
    rewrites = SequentialGraphRewriter(out2in(_replace), MergeOptimizer())
    return list(rewrite_graph(outputs, (), rewrites, clone=True))


@node_rewriter([pt.exp, pt.log, pt.log1p, pt.softplus, pt.sigmoid])  # type: ignore[untyped-decorator]
def _replace(_: Any, node: Apply) -> list[Variable] | None:
    (x,) = node.inputs
    if x.dtype != "float64" or None in x.type.shape or math.prod(x.type.shape) < _SHORTEST:
        return None
    if node.op not in (pt.softplus, pt.sigmoid):
        return [Elementary(str(node.op.scalar_op))(x)]
    # A logistic likelihood has both of these, of x and of −x, and all four share one exp.
    small = Elementary("exp")(-abs(x.owner.inputs[0] if x.owner and x.owner.op == pt.neg else x))
    if node.op == pt.softplus:
        return [pt.switch(x > 0, x, 0) + Elementary("log1p")(small)]
    return [pt.switch(x > 0, 1, small) / (1 + small)]


@register_funcify_default_op_cache_key(Elementary)  # type: ignore[untyped-decorator]
def _compiled(op: Elementary, **_: Any) -> Any:
    function = {"exp": _exp, "log": _log, "log1p": _log1p}[op.function]

    def loop(x: Array) -> Array:
        result = np.empty(x.shape)
        for i in range(x.size):
            result.flat[i] = function(x.flat[i])
        return result

    return numba_njit(loop, fastmath=False), _VERSION
