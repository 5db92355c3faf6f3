"""One variable's distribution given its parents, as vectorised NumPy functions."""

from collections.abc import Callable, Hashable, Sequence
from contextlib import suppress
from functools import cached_property, partial
from typing import Any

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from pytensor.graph import Variable, rewrite_graph, vectorize_graph
from pytensor.graph.rewriting.basic import in2out, node_rewriter
from pytensor.graph.traversal import ancestors, toposort

from twinbayes._normalisation.factors import DISTRIBUTIONS
from twinbayes._normalisation.measure.weights import split
from twinbayes._pymc import graphs
from twinbayes._pymc.generators import seeded
from twinbayes._runtime.pymc_internals import (
    Blockwise,
    CheckAndRaise,
    Elemwise,
    Join,
    OpFromGraph,
    Scan,
    change_dist_size,
)
from twinbayes.values import Array, Point

type Function = Callable[..., list[Array]]
"""Takes the parents' values, and then the arguments of its own."""

_NUMBERS_A_CALL = 2**20  # keeps each intermediate array near 8 MB
_ROWS_A_BLOCK, _NUMBERS_A_BLOCK = 2**11, 2**16  # of the draws that a generator is asked for at once
_FEW_ROWS = 64
_MOST_SINGLE_DRAWS = 8192  # from a generator that cannot be asked for many at once


class Conditional:
    """``stand_ins`` maps each of the model's variables to the input that takes its place.

    Every function takes ``given``, the values of those inputs by name.
    """

    def __init__(
        self, rv: Variable, shape: tuple[int, ...], stand_ins: dict[Variable, Variable]
    ) -> None:
        self.shape, self._stand_ins = shape, stand_ins
        self.size = int(np.prod(shape))
        self.rv = self._open([rv])[0]
        self.discrete = not rv.dtype.startswith("float")
        self.value = pt.tensor("value", shape=shape, dtype="int64" if self.discrete else "float64")
        self._functions: dict[Hashable, Any] = {}
        self._by_row: set[Hashable] = set()

    def like(self, rv: Variable, shape: tuple[int, ...], *inputs: Variable) -> "Conditional":
        """Another variable with the same parents, and further named ``inputs``."""
        return Conditional(rv, shape, self._stand_ins | {x: x for x in inputs})

    def logp(self, value: Variable) -> Variable:
        """The graph of the log density, a term for each independent member, without weights."""
        return self._weighted(value)[1]

    @cached_property
    def terms(self) -> Variable:
        """``logp`` of ``self.value``."""
        return self.logp(self.value)

    def weights(self, given: Point) -> Array:
        """The factors by which the variable's own ``logp`` multiplies its ``terms``."""
        factor = self._weighted(self.value)[0]
        return (
            np.ones(())
            if factor is None
            else self.function("weights", lambda: ([], [factor]))(given)[0]
        )

    def elements(self, index: Variable) -> "Conditional":
        """The density alone of the elements at these flat positions, if it acts on each apart."""
        few = self.like(self.rv, index.type.shape, index)
        moving, new = {self.value}, {self.value: few.value}

        def picked(x: Variable) -> Variable:
            return new[x] if x in moving else pt.broadcast_to(x, self.shape).ravel()[index]

        for node in toposort([self.terms]):
            if moving.isdisjoint(node.inputs):
                continue
            if isinstance(node.op, Elemwise):
                new[node.outputs[0]] = node.op(*map(picked, node.inputs))
            elif isinstance(node.op, CheckAndRaise) and moving.isdisjoint(node.inputs[1:]):
                new[node.outputs[0]] = node.op(picked(node.inputs[0]), *node.inputs[1:])
            else:
                raise NotImplementedError
            moving.add(node.outputs[0])
        few.terms = picked(self.terms)
        return few

    @cached_property
    def parents(self) -> list[Variable]:
        """The inputs on which the generator or the log density depends."""
        roots = [self.rv]
        with suppress(Exception):  # a missing logp is reported where it is tested
            roots.append(self.terms)
        return self._inputs(roots)

    def function(
        self,
        name: Hashable,
        build: Callable[[], tuple[Sequence[Variable], Sequence[Variable]]],
        *,
        often: bool = False,
        random: bool = False,
    ) -> Function:
        """Interpret the (arguments, outputs) that ``build`` makes, once for each name.

        A graph with a loop that will be called ``often`` is the one kind that repays compiling.
        A ``random`` function takes a NumPy generator as its last argument.
        """
        if name not in self._functions:
            arguments, outputs = build()
            outputs = self._open(outputs)
            inputs = self._inputs(outputs)
            make: Any = _compiled if often and _loops(outputs) else graphs.interpret
            make = partial(seeded, make=make) if random else make
            self._functions[name] = inputs, make([*inputs, *arguments], outputs)
        inputs, function = self._functions[name]
        return lambda given, *own: function(*(given[x.name] for x in inputs), *own)

    def over_rows(
        self, name: Hashable, argument: Variable, build: Callable[[Variable], Variable]
    ) -> Callable[[Point, Array], Array]:
        """The function that ``build`` makes of one ``argument``, for each row of an array."""

        def single() -> tuple[list[Variable], list[Variable]]:
            return [argument], [graphs.stabilise(self._open([build(argument)])[0])]

        def batched() -> tuple[list[Variable], list[Variable]]:
            rows = pt.tensor(shape=(None, *argument.type.shape), dtype=argument.dtype)
            one = _rewritten(single()[1][0], _inline)
            one = rewrite_graph(one, include=("ShapeOpt", "canonicalize"))
            if _loops([one]):
                raise NotImplementedError("PyTensor would run the loop anew for each row.")
            many = vectorize_graph(one, {argument: rows})
            if many.ndim == one.ndim:
                many = pt.broadcast_to(many, (rows.shape[0], *one.shape))
            return [rows], [_rewritten(many, _join_rows, "specialize")]

        def call(given: Point, points: Array) -> Array:
            points = points.astype(argument.dtype)
            parts = np.array_split(points, min(len(points), 1 + points.size // _NUMBERS_A_CALL))
            if name not in self._by_row:
                with suppress(Exception):  # not every operation can be vectorised
                    function = self.function((name, "batched"), batched)
                    return np.concatenate([function(given, part)[0] for part in parts])
            often = len(points) > _FEW_ROWS
            function = self.function((name, often), single, often=often)
            results = np.stack([np.array(function(given, np.asarray(row))[0]) for row in points])
            self._by_row.add(name)
            return results

        return call

    def log_density(self, given: Point, points: Array) -> Array:
        """The terms of the log density at each row, with NaN as −∞, as a sampler takes it."""
        logp = self.over_rows("logp", self.value, lambda _: self.terms)
        terms = logp(given, points.reshape(-1, *self.shape)).reshape(len(points), -1)
        return np.where(np.isnan(terms), -np.inf, terms).astype(float)

    def draw_one(self, given: Point, rng: np.random.Generator, *, often: bool = False) -> Array:
        """One draw. Raises NotImplementedError if there is no generator."""
        one = self.function(("one", often), lambda: ([], [self.rv]), often=often, random=True)
        return np.array(one(given, rng)[0])

    def draw(self, given: Point, count: int, rng: np.random.Generator) -> Array:
        """Independent draws, a row each; fewer than ``count`` if each takes a call of its own."""
        block = int(np.clip(_NUMBERS_A_BLOCK // self.size, 2, _ROWS_A_BLOCK))

        def resized() -> tuple[list[Variable], list[Variable]]:
            (many,) = self._open([change_dist_size(self.rv, block, expand=True)])
            # PyMC resizes a CustomDist with its first parameters, which in a copied model are gone.
            strangers = set(ancestors([many])) - set(ancestors([self.rv]))
            if any(
                x.name not in (None, self.rv.name)
                and x.owner
                and isinstance(x.owner.op, DISTRIBUTIONS)
                for x in strangers
            ):
                raise NotImplementedError
            return [], [many]

        with suppress(Exception):  # a user's generator need not honour `size`
            many = self.function("many", resized, random=True)
            blocks = [np.array(many(given, rng)[0]) for _ in range(-(-count // block))]
            if blocks[0].shape == (block, *self.shape):
                return np.concatenate(blocks)[:count]
        draws = [
            self.draw_one(given, rng, often=True) for _ in range(min(count, _MOST_SINGLE_DRAWS))
        ]
        return np.reshape(draws, (-1, *self.shape))

    def _weighted(self, value: Variable) -> tuple[Variable | None, Variable]:
        parents = [new for x, new in self._stand_ins.items() if new is not x]
        return split(self._open([pm.logp(self.rv, value, warn_rvs=False)])[0], value, parents)

    def _open(self, outputs: Sequence[Variable]) -> list[Variable]:
        """A user's function can close over the model's variables, so any graph may hold some."""
        present = set(ancestors(outputs, blockers=list(self._stand_ins)))
        found = {x: new for x, new in self._stand_ins.items() if x in present and x is not new}
        return graphs.substitute(outputs, found) if found else list(outputs)

    def _inputs(self, outputs: Sequence[Variable]) -> list[Variable]:
        present = set(ancestors(outputs))
        return [x for x in self._stand_ins.values() if x in present]


@node_rewriter([OpFromGraph])  # type: ignore[untyped-decorator]
def _inline(_: Any, node: Any) -> list[Variable] | None:
    """PyTensor vectorises an operation that is itself a graph by a Python loop."""
    if isinstance(node.op, pm.SymbolicRandomVariable):
        return None
    inner = node.op.fgraph
    return list(inner.bind(dict(zip(inner.inputs, node.inputs, strict=True))))


@node_rewriter([Blockwise])  # type: ignore[untyped-decorator]
def _join_rows(_: Any, node: Any) -> list[Variable] | None:
    """It also loops to join rows with a constant, as the simplex's transform does."""
    if not isinstance(node.op.core_op, Join) or node.op.batch_ndim(node) != 1:
        return None
    rows = pt.max([x.shape[0] for x in node.inputs])
    parts = [pt.broadcast_to(x, (rows, *tuple(x.shape)[1:])) for x in node.inputs]
    joined = pt.join(node.op.core_op.axis + 1, *parts)
    return [pt.specify_shape(joined, node.outputs[0].type.shape)]


def _rewritten(graph: Variable, rewriter: Any, *more: str) -> Variable:
    """Known shapes are folded first, or arithmetic on them would be repeated for each row."""
    stages = ("ShapeOpt", "canonicalize", "stabilize", *more)
    return rewrite_graph(
        graph, stages, in2out(rewriter), clone=True, exclude=("blas_opt", "cxx_only")
    )


def _loops(outputs: Sequence[Variable]) -> bool:
    ops = {x.owner.op for x in ancestors(outputs) if x.owner}
    inner = (op.inner_outputs for op in ops if isinstance(op, OpFromGraph))
    return any(isinstance(op, Scan) for op in ops) or any(map(_loops, inner))


def _compiled(inputs: Sequence[Variable], outputs: Sequence[Variable]) -> Callable[..., Any]:
    return pm.compile(list(inputs), list(outputs), mode="NUMBA", on_unused_input="ignore")
