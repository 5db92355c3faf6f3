"""Send a model to another process. joblib's own pickler fails on a model's variables."""

from typing import Any

import cloudpickle
import pymc as pm
from pytensor.graph.traversal import ancestors

from twinbayes._runtime import pymc_internals

_DISPATCHED = ("_logprob", "_logcdf", "_support_point")


def dumps(model: pm.Model, *more: Any) -> bytes:
    """A ``CustomDist`` registers its functions with PyMC, so those are sent along."""
    custom = (pymc_internals.CustomDistRV, pymc_internals.CustomSymbolicDistRV)
    kinds = {type(x.owner.op) for x in ancestors(model.basic_RVs) if x.owner}
    methods = [
        (name, kind, registry[kind])
        for name in _DISPATCHED
        for registry in [getattr(pymc_internals, name).registry]
        for kind in kinds
        if issubclass(kind, custom) and kind in registry
    ]
    return cloudpickle.dumps((methods, model, *more))


def loads(pickled: bytes) -> list[Any]:
    """The model, and whatever was sent with it."""
    methods, *sent = cloudpickle.loads(pickled)
    for name, kind, method in methods:
        getattr(pymc_internals, name).register(kind, method)
    return sent


def rebuild[T](kind: type[T], pickled: bytes) -> T:
    """For the ``__reduce__`` of a class whose first argument is a model."""
    return kind(*loads(pickled))
