"""The symbolic functions of a model, with its data as explicit inputs."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
import pymc as pm
import pytensor
import pytensor.tensor as pt
from pytensor.gradient import NullTypeGradError
from pytensor.graph import Variable, graph_replace, rewrite_graph, vectorize_graph
from pytensor.graph.rewriting.basic import node_rewriter, out2in
from pytensor.graph.traversal import ancestors

from twinbayes.runtime.pymc_internals import (
    get_mode,
    replace_rvs_by_values,
    transformed_conditional_logp,
)
from twinbayes.values import Array


class Slot(NamedTuple):
    """Where a free variable lies in the flat vector, and its shape there."""

    name: str
    shape: tuple[int, ...]
    slice: slice
    discrete: bool


@node_rewriter([pt.add, pt.mul])  # type: ignore[untyped-decorator]
def _halve_wide_node(_: Any, node: Any) -> list[Variable] | None:
    """NumPy's ufuncs take at most 32 operands."""
    if len(node.inputs) < 30:
        return None
    return [node.op(node.op(*node.inputs[::2]), node.op(*node.inputs[1::2]))]


_NUMPY = get_mode("FAST_COMPILE").register((out2in(_halve_wide_node), 99))


def _without_c() -> Any:
    """PyTensor would hand the inner graphs of distributions to a C compiler, a second a node."""
    return pytensor.config.change_flags(cxx="")


def interpret(inputs: Sequence[Variable], outputs: Sequence[Variable]) -> Callable[..., Any]:
    """A function that runs on NumPy, node by node: slow to call, but with no wait to compile."""
    # An open model of the user's could switch the bounds checks off.
    with pm.Model(model=None), _without_c():
        function = pm.compile(list(inputs), list(outputs), mode=_NUMPY, on_unused_input="ignore")

    def call(*arguments: Any) -> Any:
        with np.errstate(all="ignore"), _without_c():
            return function(*arguments)

    return call


def interpret_batches(
    inputs: Sequence[Variable], data: Sequence[Variable], outputs: Sequence[Variable]
) -> Callable[[Sequence[Array], Sequence[Array]], list[Array]]:
    """Like ``interpret``, for ``inputs`` that come with a leading axis of draws."""
    batches = [pt.tensor(shape=(None, *x.type.shape), dtype=x.dtype) for x in inputs]
    try:
        batched = vectorize_graph(list(outputs), dict(zip(inputs, batches, strict=True)))
    except NotImplementedError:
        return _draw_by_draw(interpret([*inputs, *data], outputs))
    function = interpret([*batches, *data], batched)

    def call(draws: Sequence[Array], values: Sequence[Array]) -> list[Array]:
        return [
            np.repeat(result[None], len(draws[0]), 0) if result.ndim == output.ndim else result
            for result, output in zip(function(*draws, *values), outputs, strict=True)
        ]

    return call


def _draw_by_draw(
    function: Callable[..., Any],
) -> Callable[[Sequence[Array], Sequence[Array]], list[Array]]:
    def call(draws: Sequence[Array], values: Sequence[Array]) -> list[Array]:
        rows = [function(*draw, *values) for draw in zip(*draws, strict=True)]
        return [np.stack(column) for column in zip(*rows, strict=True)]

    return call


def substitute(graphs: Sequence[Variable], replacements: dict[Variable, Variable]) -> list[Any]:
    """The graphs with those of the replacements made that occur in them."""
    return list(graph_replace(list(graphs), replacements, strict=False))


def stabilise(graph: Variable) -> Variable:
    """Rewrite for numerical stability, and turn failed parameter checks into −∞."""
    stages = ("canonicalize", "stabilize", "local_check_parameter_to_ninf_switch")
    return rewrite_graph(graph, include=stages, clone=True)


def unflatten(flat: Variable, part: slice, shape: tuple[int, ...], dtype: str) -> Variable:
    """One array out of a flat vector."""
    return (flat[part].reshape(shape) if shape else flat[part.start]).astype(dtype)


def gradient(log_density: Variable, values: Sequence[Variable]) -> Variable | None:
    """The flat gradient, zero along discrete variables. None if some operation has none."""
    continuous = [value for value in values if value.dtype.startswith("float")]
    try:
        slopes = pytensor.grad(log_density, continuous, disconnected_inputs="ignore")
    except (NotImplementedError, NullTypeGradError):
        return None
    found = dict(zip(continuous, slopes, strict=True))
    parts = [found[x] if x in found else pt.zeros(x.shape) for x in values]
    return pt.concatenate([part.ravel() for part in parts]) if parts else pt.zeros(0)


def natural_log_joint(model: pm.Model, points: dict[Variable, Variable]) -> Variable:
    """The log joint density of the free variables as they are declared: no transforms."""
    values = {**model.rvs_to_values, **points}
    terms = replace_rvs_by_values(model.potentials, rvs_to_values=values)
    if model.basic_RVs:
        terms += transformed_conditional_logp(
            model.basic_RVs, rvs_to_values=values, rvs_to_transforms={}
        )
    return pt.sum([term.sum() for term in terms])


def forward_transforms(model: pm.Model, points: dict[Variable, Variable]) -> list[Variable]:
    """Each free variable in the unconstrained space. A bound may depend on other variables."""
    values = {**model.rvs_to_values, **points}
    outputs = [
        points[rv] if transform is None else transform.forward(points[rv], *rv.owner.inputs)
        for rv in model.free_RVs
        for transform in [model.rvs_to_transforms[rv]]
    ]
    return list(replace_rvs_by_values(outputs, rvs_to_values=values))


def rounding_effects(total: Variable, dtype: str) -> list[Variable]:
    """ε · x · ∂total/∂x for each intermediate result x of this type: what its rounding can do."""
    floats = [
        x
        for x in ancestors([total])
        if isinstance(x.type, pt.TensorType) and x.dtype == dtype and x.owner
    ]
    eps = np.finfo(dtype).eps
    try:
        slopes = pytensor.grad(total, floats, disconnected_inputs="ignore")
    except (NotImplementedError, NullTypeGradError):
        return [eps * x for x in floats if x.ndim == 0]
    return [eps * x * slope for x, slope in zip(floats, slopes, strict=True)]
