"""The symbolic functions of a model, with its data as explicit inputs."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import cache
from typing import Any, NamedTuple

import numpy as np
import pymc as pm
import pytensor
import pytensor.tensor as pt
from pytensor.compile import ViewOp
from pytensor.gradient import NullTypeGradError
from pytensor.graph import Variable, graph_replace, rewrite_graph, vectorize_graph
from pytensor.graph.rewriting.basic import node_rewriter, out2in
from pytensor.graph.traversal import ancestors, toposort

from twinbayes._pymc import precision
from twinbayes._runtime.pymc_internals import (
    Blockwise,
    CheckAndRaise,
    DenseTensorType,
    DimShuffle,
    Dot,
    Elemwise,
    RandomType,
    Shape,
    Shape_i,
    get_mode,
    replace_rvs_by_values,
    transformed_conditional_logp,
)
from twinbayes._runtime.threads import PYTENSOR_LOCK
from twinbayes.values import Array, InputError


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


@node_rewriter([ViewOp])  # type: ignore[untyped-decorator]
def _drop_view(_: Any, node: Any) -> list[Variable]:
    """Each Deterministic ends in one, which in a batch would be a Python loop over the draws."""
    return list(node.inputs)


@node_rewriter([pt.softplus, pt.clip, pt.log1mexp])  # type: ignore[untyped-decorator]
def _as_ufuncs(_: Any, node: Any) -> list[Variable]:
    """These have no ufunc of their own, and would be a Python loop over the elements."""
    x, *bounds = node.inputs
    if bounds:
        low, high = bounds  # they may cross: PyMC writes a missing one as x itself
        found = pt.switch(x < low, low, pt.switch(x > high, high, x))
    elif node.op == pt.softplus:
        found = pt.maximum(x, 0) + pt.log1p(pt.exp(-abs(x)))
    else:
        near, far = pt.log(-pt.expm1(x)), pt.log1p(-pt.exp(x))
        found = pt.switch(x > -np.log(2), near, far)
    return [found.astype(node.outputs[0].dtype)]


@node_rewriter([Blockwise])  # type: ignore[untyped-decorator]
def _as_one_product(_: Any, node: Any) -> list[Variable] | None:
    """A fixed matrix times each vector of a batch, which NumPy would take one at a time."""
    if not isinstance(node.op.core_op, Dot) or node.outputs[0].ndim != 3:
        return None
    left, right = node.inputs
    if left.type.shape[0] == right.type.shape[2] == 1:
        return [pt.dot(right[:, :, 0], left[0].T)[:, :, None]]
    if right.type.shape[0] == left.type.shape[1] == 1:
        return [pt.dot(left[:, 0], right[0])[:, None]]
    return None


_SHAPE_BLIND = (CheckAndRaise, DimShuffle, Elemwise, pt.elemwise.CAReduce)
_NUMPY = get_mode("FAST_COMPILE").register(
    (out2in(_halve_wide_node, _as_ufuncs, _as_one_product), 99)
)


@contextmanager
def _without_c() -> Iterator[None]:
    """PyTensor would hand the inner graphs of distributions to a C compiler, a second a node."""
    with PYTENSOR_LOCK, pytensor.config.change_flags(cxx=""):
        yield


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
    """Like ``interpret``, for ``inputs`` that come with a leading axis of draws.

    Where an output's shape differs from draw to draw, its result is an array of objects.
    """
    batches = [pt.tensor(shape=(None, *x.type.shape), dtype=x.dtype) for x in inputs]
    outputs = rewrite_graph(list(outputs), (), out2in(_drop_view), clone=True)
    fixed_shapes = not _values_set_shapes(inputs, outputs)

    @cache
    def function(*, batched: bool) -> Callable[..., Any]:
        if not batched:
            return interpret([*inputs, *data], outputs)
        replacements = dict(zip(inputs, batches, strict=True))
        return interpret([*batches, *data], vectorize_graph(list(outputs), replacements))

    def call(draws: Sequence[Array], values: Sequence[Array]) -> list[Array]:
        if fixed_shapes:
            with suppress(Exception):  # PyTensor fails in many ways on what it cannot batch
                pairs = zip(function(batched=True)(*draws, *values), outputs, strict=True)
                return [
                    np.repeat(result[None], len(draws[0]), 0) if result.ndim == x.ndim else result
                    for result, x in pairs
                ]
        rows = [function(batched=False)(*draw, *values) for draw in zip(*draws, strict=True)]
        return [_stacked(column) for column in zip(*rows, strict=True)]

    return call


def vectorises(point: Variable, outputs: Sequence[Variable]) -> bool:
    """Whether NumPy can take a batch of the ``point`` with no Python loop over it."""
    batch = pt.matrix(shape=(None, *point.type.shape), dtype=point.dtype)
    try:
        nodes = toposort(vectorize_graph(list(outputs), {point: batch}))
    except NotImplementedError:
        return False
    blockwise = (node for node in nodes if isinstance(node.op, Blockwise))
    loops = (node for node in blockwise if not isinstance(node.op.core_op, Dot | ViewOp))
    return not any(batch in ancestors(node.inputs) for node in loops)


def _values_set_shapes(inputs: Sequence[Variable], outputs: Sequence[Variable]) -> bool:
    """Whether a mask or a length depends on the inputs. In a batch, a short one is broadcast."""
    varying = set(inputs)
    for node in toposort(outputs):
        moving = varying.intersection(node.inputs)
        if not moving or isinstance(node.op, Shape | Shape_i):
            continue
        varying.update(node.outputs)
        kinds = {np.dtype(getattr(x.type, "dtype", int)).kind for x in moving}
        if isinstance(node.op, pt.subtensor.AdvancedSubtensor):
            kinds -= {"i", "u"}
        if kinds - {"f"} and not isinstance(node.op, _SHAPE_BLIND):
            return True
    return False


def _stacked(arrays: Sequence[Array]) -> Array:
    if len({array.shape for array in arrays}) > 1:
        return np.fromiter(arrays, object)
    return np.stack(arrays)


def substitute(graphs: Sequence[Variable], replacements: dict[Variable, Variable]) -> list[Any]:
    """The graphs with those of the replacements made that occur in them."""
    return list(graph_replace(list(graphs), replacements, strict=False))


def stabilise(graph: Variable) -> Variable:
    """Rewrite for numerical stability, and turn failed parameter checks into −∞."""
    stages = ("canonicalize", "stabilize", "local_check_parameter_to_ninf_switch")
    return rewrite_graph(graph, include=stages, clone=True)


def shape_of(x: Variable) -> Variable:
    """The shape of ``x``, inferred so that ``x`` itself need not be computed or drawn."""
    return rewrite_graph(x.shape, ("ShapeOpt", "canonicalize"), clone=True)


def needs_a_draw(x: Variable) -> bool:
    """Whether computing it takes a random number."""
    return any(isinstance(y.type, RandomType) for y in ancestors([x]))


def unflatten(flat: Variable, part: slice, shape: tuple[int, ...], dtype: str) -> Variable:
    """One array out of a flat vector."""
    return (flat[part].reshape(shape) if shape else flat[part.start]).astype(dtype)


def gradient(log_density: Variable, values: Sequence[Variable]) -> Variable | None:
    """The flat gradient, zero along discrete variables. None if some operation has none."""
    continuous = [value for value in values if value.dtype.startswith("float")]
    try:
        derivatives = pytensor.grad(log_density, continuous, disconnected_inputs="ignore")
    except (NotImplementedError, NullTypeGradError):
        return None
    found = dict(zip(continuous, derivatives, strict=True))
    parts = [found[x] if x in found else pt.zeros(x.shape) for x in values]
    return pt.concatenate([part.ravel() for part in parts]) if parts else pt.zeros(0)


@contextmanager
def deriving() -> Iterator[None]:
    """Report PyMC's failure to derive a log density as the model's fault."""
    try:
        yield
    except (AttributeError, RuntimeError, TypeError, ValueError) as error:
        raise InputError(f"PyMC cannot work out this model's density: {error}") from error


def log_joint(
    model: pm.Model, points: dict[Variable, Variable] | None = None, *, double: bool = True
) -> Variable:
    """The log joint density of the model's value variables, Jacobians included.

    Given ``points`` for the free variables, it is that of those as declared: no transforms.
    """
    values = {**model.rvs_to_values, **(points or {})}
    factors = [*model.basic_RVs, *model.potentials]
    # Before the density is derived, too: PyMC folds the constants in parameters as it does so.
    new = dict(zip(factors, precision.doubled(factors) if double else factors, strict=True))
    transforms = model.rvs_to_transforms if points is None else {}
    maps = {
        "rvs_to_values": {new[rv]: values[rv] for rv in model.basic_RVs},
        "rvs_to_transforms": {new[rv]: transforms.get(rv) for rv in model.basic_RVs},
    }
    with deriving():
        terms = replace_rvs_by_values([new[x] for x in model.potentials], **maps)
        if model.basic_RVs:
            terms += transformed_conditional_logp([new[rv] for rv in model.basic_RVs], **maps)
    sums = [term.sum() for term in terms] or [pt.constant(0.0, dtype="float64")]
    total = pt.add(*sums) if len(sums) > 1 else sums[0]
    return precision.doubled([total])[0] if double else total


def additive_terms(log_density: Variable) -> Variable:
    """One vector of the terms that a sum is made of, with no checks of their parameters."""

    def split(x: Variable) -> list[Variable]:
        op = x.owner and x.owner.op
        if isinstance(op, pt.math.Sum | ViewOp) or (isinstance(op, DimShuffle) and not x.ndim):
            return split(x.owner.inputs[0])
        if x.ndim or not isinstance(op, Elemwise):
            return [x]
        if op == pt.add:
            return [term for part in x.owner.inputs for term in split(part)]
        if op == pt.neg:
            return [-term for term in split(x.owner.inputs[0])]
        if op == pt.mul and len(x.owner.inputs) == 2:
            scale, terms = sorted(map(split, x.owner.inputs), key=lambda x: max(y.ndim for y in x))
            return [pt.add(0.0, *(y.sum() for y in scale)) * term for term in terms]
        return [x]

    unchecked = rewrite_graph(log_density, ("local_remove_check_parameter",), clone=True)
    return stabilise(pt.concatenate([term.ravel() for term in split(unchecked)]))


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
        if isinstance(x.type, DenseTensorType) and x.dtype == dtype and x.owner
    ]
    eps = np.finfo(dtype).eps
    try:
        derivatives = pytensor.grad(total, floats, disconnected_inputs="ignore")
    except (NotImplementedError, NullTypeGradError):
        return [eps * x for x in floats if x.ndim == 0]
    return [eps * x * dx for x, dx in zip(floats, derivatives, strict=True)]


def arithmetic(graph: Variable) -> list[Variable]:
    """The results of the operations on the way to it that can overflow."""
    ops = pt.exp, pt.expm1, pt.pow, pt.sqr, pt.mul, pt.true_div, pt.reciprocal, pt.cosh, pt.gamma
    return [x for x in ancestors([graph]) if x.owner and x.owner.op in ops]
