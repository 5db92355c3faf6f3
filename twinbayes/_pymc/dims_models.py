"""A model that was written with ``pymc.dims``, as the plain model that it stands for.

PyTensor lowers arithmetic on named dimensions by itself. What is added here is that each random
variable ends as the distribution, with the transform, that a plain model would have had.
"""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np
import pymc as pm
import pytensor
import pytensor.tensor as pt
import xarray as xr
from pymc.distributions import transforms
from pytensor.compile import SharedVariable, ViewOp
from pytensor.graph import Apply, Constant, FunctionGraph, Variable, rewrite_graph, vectorize_graph
from pytensor.graph.traversal import ancestors

from twinbayes._pymc import copies, graphs
from twinbayes._runtime import pymc_internals as internals
from twinbayes._runtime.pymc_internals import ChainedTransform, DimShuffle, RandomType
from twinbayes.values import InputError

_REORDERED = "_reordered"


def uses_dims(model: pm.Model) -> bool:
    """Whether any of it has named dimensions."""
    return any(map(_is_named, ancestors(copies.graphs_of(model))))


def as_plain(model: pm.Model) -> pm.Model:
    """It has the same variables, with their axes in the same order.

    A plain multivariate distribution has its own axes last. A free variable that was declared
    otherwise is a Deterministic here, of a free one whose name ends in ``_reordered``.
    """
    old = copies.graphs_of(model)
    new = dict(zip(old, _lowered(old), strict=True))
    for x in old:
        new[x].name = x.name
        vars(new[x].tag).update(vars(x.tag))
    reordered = {rv: new[rv] for rv in model.basic_RVs if isinstance(new[rv].owner.op, DimShuffle)}
    dims = {rv: getattr(rv.type, "dims", ()) for rv in model.basic_RVs}
    for rv, transposed in reordered.items():
        inverse = np.argsort(transposed.owner.op.new_order).tolist()
        new[rv], dims[rv] = transposed.owner.inputs[0], tuple(dims[rv][i] for i in inverse)
        new[rv].name = rv.name + _REORDERED * (rv in model.free_RVs)
        if rv in model.observed_RVs:
            new[model.rvs_to_values[rv]] = new[model.rvs_to_values[rv]].transpose(inverse)
    by_rv = {rv: _plain_transform(model.rvs_to_transforms[rv], dims[rv]) for rv in model.free_RVs}
    plain = copies.assembled(model, new, by_rv)
    for rv, transposed in reordered.items():
        plain.named_vars_to_dims[new[rv].name] = dims[rv]
        if rv in model.free_RVs:
            pm.Deterministic(rv.name, transposed, model=plain, dims=rv.type.dims)
    return plain


def with_plain_axes(tree: xr.DataTree, plain: pm.Model) -> xr.DataTree:
    """The draws and their record of the data, with the variables that ``as_plain`` reordered."""
    for group, variables in {
        "posterior": plain.free_RVs,
        "observed_data": plain.observed_RVs,
    }.items():
        found = tree[group].to_dataset() if group in tree.children else {}
        for rv in variables:
            name, dims = rv.name.removesuffix(_REORDERED), plain.named_vars_to_dims.get(rv.name, ())
            if name in found and set(dims) <= set(found[name].dims):
                tree[group][rv.name] = found[name].transpose(..., *dims)
    return tree


def _is_named(x: Variable) -> bool:
    return hasattr(x.type, "dims")


def _plain(x: Variable) -> Variable:
    if isinstance(x.owner_op, internals.XTensorFromTensor):
        return x.owner.inputs[0]
    return x.values if _is_named(x) else x


def _aligned(x: Variable, dims: Sequence[str]) -> Variable:
    """As a plain variable that broadcasts against these dimensions."""
    return internals.lower_aligned(x, dims) if x.ndim and _is_named(x) else _plain(x)


def _like(plain: Variable, x: Variable) -> Variable:
    """A plain variable, with the dimensions of ``x`` if that has any."""
    return internals.as_xtensor(plain, dims=x.type.dims) if _is_named(x) else plain


def _plain_leaves(outputs: Sequence[Variable]) -> dict[Variable, Variable]:
    """Plain constants, data and random streams, each in the guise of the one that it replaces."""
    leaves = {}
    for x in ancestors(outputs):
        if isinstance(x, Constant) and _is_named(x):
            leaves[x] = _like(pt.constant(x.data), x)
        elif isinstance(x, SharedVariable) and _is_named(x):
            leaves[x] = _like(pytensor.shared(x.get_value(), x.name, shape=x.type.shape), x)
        elif isinstance(x, SharedVariable) and isinstance(x.type, internals.XRandomGeneratorType):
            leaves[x] = internals.as_rng(pytensor.shared(x.get_value()))
    return leaves


def _lowered(outputs: Sequence[Variable]) -> list[Variable]:
    """The graphs without named dimensions. They share their plain leaves with the old ones."""
    outputs = graphs.substitute(outputs, _plain_leaves(outputs))
    graph = FunctionGraph(outputs=list(map(_plain, outputs)), copy_inputs=False)
    for rule in (_transpose_parameters, _lower_distribution, _transpose_parameters):
        rewrite_graph(graph, include=("lower_xtensor",))
        # Not as one of PyTensor's rewrites, which log an error and leave the graph half done.
        for node in graph.toposort():
            if node in graph.apply_nodes and (new := rule(graph, node)):
                graph.replace_all(list(zip(node.outputs, new, strict=True)), import_missing=True)
    return list(graph.outputs)


def _on_axes(
    function: Callable[..., Variable], arguments: Sequence[Variable], ranks: Sequence[int]
) -> Variable:
    """The lowered result of a function that names its arguments' last axes, so many of each."""
    padded = [pt.atleast_Nd(x, n=n) for x, n in zip(arguments, ranks, strict=True)]
    stand_ins = {
        pt.tensor(dtype=x.dtype, shape=x.type.shape[x.ndim - n :]): x
        for x, n in zip(padded, ranks, strict=True)
    }
    (result,) = _lowered([function(*stand_ins)])
    batched = any(x.ndim > core.ndim for core, x in stand_ins.items())
    return (
        vectorize_graph(result, stand_ins) if batched else graphs.substitute([result], stand_ins)[0]
    )


def _lower_distribution(_: FunctionGraph, node: Apply) -> list[Variable] | None:
    """The operations that PyTensor has no rule for."""
    out = node.outputs[0]
    if isinstance(node.op, ViewOp) and _is_named(out):
        return [_like(node.op(_plain(node.inputs[0])), out)]
    if isinstance(node.op, internals.DimCensoredRV):
        dist, *bounds, stream = node.inputs
        censored = pm.Censored.dist(_plain(dist), *(_aligned(x, dist.dims) for x in bounds))
        return [_like(censored, out), stream]
    if isinstance(node.op, internals.DimSymbolicRandomVariable):
        return [_like(_custom(node), out), node.inputs[-1]]
    return None


def _custom(node: Apply) -> Variable:
    """A ``pm.CustomDist`` that calls the functions of a ``pymc.dims.CustomDist``.

    A parameter's dimensions that the variable lacks are its core dimensions.
    """
    op, out = node.op, node.outputs[0]
    given, lengths = node.inputs[: op.n_params], node.inputs[op.n_params : -1]
    cores = [tuple(dim for dim in x.dims if dim not in out.dims) for x in given]
    layouts = [out.dims + core for core in cores]
    sizes = {dim: _plain(size) for x in given for dim, size in x.sizes.items()}
    sizes |= dict(zip(op.extra_dims, lengths, strict=True))
    if missing := set(out.dims) - set(sizes):
        raise InputError(f"Give {type(op).__name__} the dimensions {sorted(missing)} in its dims.")

    def wrapped(function: Callable[..., Variable]) -> Callable[..., Variable]:
        """Of a plain value and plain parameters, given one of the original's value and inputs."""

        def call(value: Variable, *parameters: Variable) -> Variable:
            named = [
                internals.as_xtensor(plain, dims=dims)
                .isel({dim: 0 for dim in dims if dim not in x.dims})
                .transpose(*x.dims)
                for x, dims, plain in zip(given, layouts, parameters, strict=True)
            ]
            extra = [value.shape[out.dims.index(dim)] for dim in op.extra_dims]
            stream = internals.as_rng(pytensor.shared(np.random.default_rng(0)))
            return _aligned(function(_like(value, out), *named, *extra, stream), out.dims)

        return lambda *arguments: _on_axes(call, arguments, [out.ndim, *map(len, layouts)])

    def blank(size: Variable) -> Variable:
        """A value that gives only its shape. PyMC first calls with no size, to learn the rank."""
        return pt.zeros([1] * out.ndim if internals.rv_size_is_none(size) else size, out.dtype)

    draw = wrapped(lambda _, *inputs: op.fgraph.bind(inputs)[0])
    start = wrapped(partial(internals._support_point, op))
    logp = wrapped(lambda value, *inputs: internals._logprob(op, (value,), *inputs))
    # Without a dist function, the inner graph is only a placeholder.
    draws = not any(isinstance(x.op, internals.CustomDistRV) for x in op.fgraph.toposort())
    has_cdf = type(op) in internals._logcdf.registry
    axes = (",".join(f"n{list(sizes).index(dim)}" for dim in core) for core in cores)
    return pm.CustomDist.dist(
        *map(internals.lower_aligned, given, layouts),
        dist=(lambda *x: draw(blank(x[-1]), *x[:-1])) if draws else None,
        logp=None if op.inline_logprob else logp,
        logcdf=wrapped(partial(internals._logcdf, op)) if has_cdf else None,
        support_point=lambda _, size, *parameters: start(blank(size), *parameters),
        size=[sizes[dim] for dim in out.dims],
        signature=",".join(f"({x})" for x in axes) + "->()",
        dtype=out.dtype,
        class_name=type(op).__name__,
    )


def _transpose_parameters(graph: FunctionGraph, node: Apply) -> list[Variable] | None:
    """A distribution whose batch axes are transposed is that of its transposed parameters."""
    if not isinstance(node.op, DimShuffle):
        return None
    (rv,), order = node.inputs, list(node.op.new_order)
    if order == list(range(rv.ndim)):
        return [rv]
    op, sole_use = rv.owner_op, len(graph.clients[rv]) == 1 and node.op.is_transpose
    if not (isinstance(op, internals.RandomVariable | pm.SymbolicRandomVariable) and sole_use):
        return None
    batch = rv.ndim - op.ndim_supp
    if order[batch:] != list(range(batch, rv.ndim)):
        return None

    def transposed(x: Variable, core: int) -> Variable:
        x = pt.atleast_Nd(x, n=batch + core)
        return x.transpose(*order[:batch], *range(batch, x.ndim))

    parameters = list(map(transposed, op.dist_params(rv.owner), op.ndims_params))
    size = op.size_param(rv.owner)
    size = None if internals.rv_size_is_none(size) else [size[axis] for axis in order[:batch]]
    if isinstance(op, pm.SymbolicRandomVariable):
        return [op.rebuild_rv(*parameters, size=size)]
    (stream,) = (x for x in rv.owner.inputs if isinstance(x.type, RandomType))
    return [op.make_node(stream, size, *parameters).outputs[rv.index]]


def _plain_transform(transform: Any, dims: Sequence[str]) -> Any:
    """PyMC's own for each of those that it provides, since much is known about them."""
    named = internals.transforms
    match transform:
        case ChainedTransform():
            return ChainedTransform([_plain_transform(x, dims) for x in transform.transform_list])
        case named.LogTransform():
            return transforms.log
        case named.LogOddsTransform():
            return transforms.logodds
        case named.CircularTransform():
            return transforms.circular
        case named.SimplexTransform() if transform.core_dim == dims[-1]:
            return transforms.simplex
        case named.ZeroSumTransform():
            return transforms.ZeroSumTransform([dims.index(x) - len(dims) for x in transform.dims])
        case named.IntervalTransform():
            ends = (transform.lower, transform.upper)
            lower, upper = (
                None if np.all(np.isinf(x.data)) else _lowered([_aligned(x, dims)])[0] for x in ends
            )
            unbounded = lower is None and upper is None
            return None if unbounded else transforms.Interval(bounds_fn=lambda *_: (lower, upper))
        case named.DimTransform():
            return _NamedTransform(transform, tuple(dims))
    return transform


class _NamedTransform(transforms.Transform):  # type: ignore[misc]
    """A user's transform of named dimensions, applied to plain axes."""

    def __init__(self, transform: Any, dims: tuple[str, ...]) -> None:
        self.transform, self.dims, self.name = transform, dims, transform.name

    def forward(self, value: Variable, *_: Variable) -> Variable:
        return self._apply(self.transform.forward, value)

    def backward(self, value: Variable, *_: Variable) -> Variable:
        return self._apply(self.transform.backward, value)

    def log_jac_det(self, value: Variable, *_: Variable) -> Variable:
        return self._apply(self.transform.log_jac_det, value)

    def _apply(self, method: Callable[[Variable], Variable], value: Variable) -> Variable:
        def call(plain: Variable) -> Variable:
            result = method(internals.as_xtensor(plain, dims=self.dims))
            return result.transpose(*(dim for dim in self.dims if dim in result.dims))

        return _on_axes(call, [pt.as_tensor(value)], [len(self.dims)])
