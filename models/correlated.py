"""A part of the twins of ridge and early stopping: a multivariate normal given by square roots.

It serves priors that are too ill-conditioned for ``pm.MvNormal``, which multiplies a factor out and
factors the product again, and so squares the condition number.
"""

from typing import Any, NamedTuple

import numpy as np
import pymc as pm
import pytensor.tensor as pt

from twinbayes._runtime.pymc_internals import _logprob
from twinbayes.values import Array


class Correlated(NamedTuple):
    """root @ (w − mean) is standard normal. ``inverse`` and ``log_det`` are those of ``root``."""

    mean: Array
    root: Array
    inverse: Array
    log_det: float


def dist(prior: Correlated, unit: Any) -> Any:
    """The distribution, stretched by ``unit`` about its mean. Its parts become ``pm.Data``."""
    parts = [pm.Data(f"prior_{name}", part) for name, part in prior._asdict().items()]
    size = prior.mean.size
    inputs = [pm.Normal.dist(shape=size), *parts, pt.as_tensor(unit, dtype="float64")]
    z, mean, _, inverse, _, stretch = inner = [x.type() for x in inputs]
    draw = pt.specify_shape(mean + stretch * pt.dot(inverse, z), size)
    return CorrelatedRV(inner, [draw], ndim_supp=1)(*inputs)


class CorrelatedRV(pm.SymbolicRandomVariable):  # type: ignore[misc]
    """mean + unit · inverse @ z."""

    _print_name = ("CorrelatedNormal", "\\operatorname{CorrelatedNormal}")


def _log_density(op: Any, values: Any, *inputs: Any, **_: Any) -> Any:
    __, mean, root, __, log_det, unit = inputs
    z = pt.dot(root, values[0] - mean) / unit
    return log_det - pt.sum(z**2 + pt.log(2 * np.pi * unit**2)) / 2


_logprob.register(CorrelatedRV, _log_density)
