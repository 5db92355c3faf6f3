"""Take a variable apart into the distributions and operations that its density is made of."""

from collections.abc import Collection, Iterator
from typing import Any

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from pytensor.graph import Constant, Variable, rewrite_graph
from pytensor.graph.traversal import walk

from twinbayes._normalisation.catalogue import Kind, kind_of
from twinbayes._runtime.pymc_internals import (
    AutoRegressiveRV,
    CheckAndRaise,
    DimShuffle,
    Elemwise,
    EulerMaruyamaRV,
    MinibatchRandomVariable,
    RandomType,
    RandomVariable,
    RandomWalkRV,
    Scan,
    Shape,
    Shape_i,
    SpecifyShape,
    TruncatedRV,
    scalar,
)

DISTRIBUTIONS = (RandomVariable, pm.SymbolicRandomVariable, MinibatchRandomVariable)
CLIPS = (scalar.Clip, scalar.Maximum, scalar.Minimum)
ROUNDINGS = (
    scalar.Ceil,
    scalar.Floor,
    scalar.RoundHalfAwayFromZero,
    scalar.RoundHalfToEven,
    scalar.Trunc,
)
COPIES = (scalar.Cast, scalar.Identity, CheckAndRaise, SpecifyShape)
_CHOICES = (scalar.Switch, pt.basic.Join, pt.basic.MakeVector)
# PyMC's change of variables is right for these whatever the support is. It is not for log or
# sqrt, which lose the mass below 0, or for arctan, whose density it repeats along the line.
_CHANGES_OF_VARIABLE = (
    *(
        scalar.Add,
        scalar.Sub,
        scalar.Neg,
        scalar.Mul,
        scalar.TrueDiv,
        scalar.Reciprocal,
        scalar.Abs,
        scalar.Sqr,
    ),
    *(scalar.Exp, scalar.Sigmoid, scalar.Sinh, scalar.ArcSinh, scalar.Tanh),
    *(DimShuffle, Scan, pt.extra_ops.CumOp, pt.subtensor.Subtensor),
)
_START_POSITIONS = {AutoRegressiveRV: 2, EulerMaruyamaRV: 0, RandomWalkRV: 0}


def kinds_of(model: pm.Model, rv: Variable) -> frozenset[Kind]:
    """The kinds of all that is inside ``rv``, given the model's other variables."""
    kinds = frozenset(_kinds(rv, set(model.basic_RVs) - {rv}))
    return kinds if is_float(rv) else kinds - {Kind.POINT_MASSES}


def has_point_masses(x: Variable) -> bool:
    """Whether a graph whose parents have been fixed gives any value a probability above 0."""
    return Kind.POINT_MASSES in _kinds(x, ())


def is_float(x: Variable) -> bool:
    return bool(x.dtype.startswith("float"))


def is_random(x: Variable, given: Collection[Variable]) -> bool:
    """Whether its value, and not only its shape, is still random once ``given`` is known."""

    def is_known(y: Variable) -> bool:
        return y in given or not y.owner or isinstance(y.owner.op, Shape | Shape_i)

    return any(
        isinstance(y.type, RandomType)
        or (not is_known(y) and isinstance(y.owner.op, DISTRIBUTIONS))
        for y in walk([x], lambda y: [] if is_known(y) else y.owner.inputs)
    )


def reads(x: Variable, source: Variable) -> bool:
    """Whether ``x`` depends on the value of ``source``, and not only on its shape."""

    def inputs(y: Variable) -> list[Variable]:
        return y.owner.inputs if y.owner and not isinstance(y.owner.op, Shape | Shape_i) else []

    return source in walk([x], inputs)


def operation(x: Variable) -> Any:
    """What made ``x``; for an elementwise operation, what it does to each element."""
    return x.owner.op.scalar_op if isinstance(x.owner.op, Elemwise) else x.owner.op


def inlined(x: Variable) -> Variable:
    """The graph from which PyMC derives the density of ``x``."""
    return x.owner.op.fgraph.bind(x.owner.inputs)[x.index]


def distributions_in(x: Variable, given: Collection[Variable]) -> Iterator[Variable]:
    """``x`` and the distributions inside it, such as a mixture's components."""
    if not isinstance(x.type, pt.TensorType) or not x.owner or not is_random(x, given):
        return
    parts = x.owner.inputs
    if isinstance(x.owner.op, DISTRIBUTIONS):
        yield x
        if kind_of(x.owner.op) is Kind.DERIVED:
            parts = [inlined(x)]
    for part in parts:
        yield from distributions_in(part, given)


def start_of(rv: Variable) -> Variable | None:
    """The distribution of a time series' first values."""
    position = _START_POSITIONS.get(type(rv.owner.op))
    return None if position is None else rv.owner.inputs[position]


def _has_default_start(rv: Variable) -> bool:
    """Whether it starts from N(0, 100), which PyMC supplies when there is no ``init_dist``."""
    start = start_of(rv)
    if start is None or not isinstance(start.owner.op, pm.Normal | pm.MvNormal):
        return False
    parameters = start.owner.op.dist_params(start.owner)
    mean, spread = rewrite_graph(list(parameters), ("ShapeOpt", "canonicalize"), clone=True)
    if not isinstance(mean, Constant) or not isinstance(spread, Constant):
        return False
    unit = np.eye(spread.data.shape[-1]) if start.owner.op.ndim_supp else 1
    return bool(np.all(mean.data == 0) and np.all(spread.data == 100 * unit))


def _kinds(x: Variable, given: Collection[Variable]) -> Iterator[Kind]:
    if not isinstance(x.type, pt.TensorType) or not is_random(x, given):
        return
    if not is_float(x):
        yield Kind.POINT_MASSES
    op = operation(x)
    if not isinstance(op, DISTRIBUTIONS):
        yield from _kinds_of_operation(x, given)
    elif (kind := kind_of(op)) is Kind.DERIVED:
        yield from _kinds(inlined(x), given)
    elif isinstance(op, TruncatedRV):
        # A derived distribution is truncated by a logcdf that may be the user's own.
        base = kind_of(op.base_rv_op)
        yield Kind.UNKNOWN if base is Kind.DERIVED else base
    else:
        yield kind
        if _has_default_start(x):
            yield Kind.DEFAULT_START
        if kind is not Kind.UNKNOWN:
            for part in x.owner.inputs:
                yield from _kinds(part, given)


def _kinds_of_operation(x: Variable, given: Collection[Variable]) -> Iterator[Kind]:
    op = operation(x)
    parts = [*x.owner.inputs, *(op.fgraph.outputs if isinstance(op, Scan) else ())]
    if isinstance(op, scalar.Switch):
        parts = parts[1:]
    inside = {kind for part in parts for kind in _kinds(part, given)}
    yield from inside
    constant_choice = isinstance(op, _CHOICES) and not all(is_random(y, given) for y in parts)
    if constant_choice or isinstance(op, (*CLIPS, *ROUNDINGS, scalar.LogicalComparison)):
        yield Kind.POINT_MASSES
    elif Kind.SINGULAR in inside or not isinstance(op, _CHANGES_OF_VARIABLE + COPIES + _CHOICES):
        yield Kind.UNKNOWN
