"""One model's log density, bound to its current data."""

from collections.abc import Callable, Hashable, Sequence
from functools import cached_property, partial
from typing import Any, NamedTuple

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from pytensor.compile import SharedVariable
from pytensor.graph import Variable, clone, rewrite_graph
from pytensor.graph.traversal import ancestors, toposort

from twinbayes._pymc import cost, graphs, kernel, pickling, precision, products, start, supports
from twinbayes._pymc.digests import digest
from twinbayes._pymc.graphs import Slot
from twinbayes._pymc.structure import cache_for, structure_of
from twinbayes._runtime.pymc_internals import CheckAndRaise
from twinbayes._runtime.threads import PYTENSOR_LOCK
from twinbayes.values import Array, InputError, Point, Seed

_FEWEST_BATCHED, _BATCH = 8, 128  # rows


def compile_density(model: pm.Model) -> "Density":
    """The model's density with the data that it holds now. Each part compiles on first use.

    It reads the model's constants for as long as it lives, so one that a result keeps should be of
    a ``copies.private_copy``.
    """
    if not isinstance(model, pm.Model):
        raise InputError(f"model is a {type(model).__name__}; give a pm.Model.")
    return Density(model)


class Program(NamedTuple):
    """The graphs of a log density and a vector, and how to compute what the data alone fix."""

    point: Variable
    outputs: list[Variable]
    fixed: list[Variable]
    precompute: Callable[..., Any]
    differentiable: bool = True


class Density:
    """The log joint density over a flat vector of all free variables, unconstrained.

    Discrete variables take slots too, holding whole numbers, with gradient 0.
    """

    def __init__(self, model: pm.Model) -> None:
        self.model = model
        self._structure = structure_of(model)
        self._data = [shared.get_value() for shared in self._structure.data]
        self._cache = cache_for(self._structure)
        self._memo = self._cache.entries
        values = self.cached("start", self._build_start)(*self._data)
        ends = np.cumsum([value.size for value in values], dtype=int).tolist()
        self.slots = tuple(
            Slot(rv.name, value.shape, slice(end - value.size, end), value.dtype.kind != "f")
            for rv, value, end in zip(model.free_RVs, values, ends, strict=True)
        )
        # PyMC can start on a bound, as for a Cauchy truncated at its centre.
        self._start = np.nan_to_num(_flatten(values), posinf=0, neginf=0)
        self.size = self._start.size
        # Data can set a variable's length, so only now is the structure fully known.
        self._memo = self.cached(tuple(slot.shape for slot in self.slots), dict)

    def __reduce__(self) -> tuple[Any, ...]:
        """Machine code does not travel, so a worker compiles its own."""
        return pickling.rebuild, (Density, pickling.dumps(self.model))

    def cached[T](self, name: Hashable, build: Callable[[], T]) -> T:
        """Build once for all models of this structure. The result must not depend on the data."""
        with PYTENSOR_LOCK:
            if name not in self._memo:
                self._cache.sources[id(self._structure)] = self._structure
                self._memo[name] = build()
        return self._memo[name]

    def over_data(
        self, name: Hashable, build: Callable[[], tuple[Sequence[Variable], Sequence[Variable]]]
    ) -> Callable[..., list[Array]]:
        """Interpret the (inputs, outputs) that ``build`` makes of the model, with today's data."""

        def build_function() -> Callable[..., Any]:
            inputs, outputs = build()
            data, outputs = self._open(outputs)
            return graphs.interpret([*inputs, *data], outputs)

        function = self.cached(name, build_function)
        return lambda *arguments: function(*arguments, *self._data)

    def initial_point(self, seed: Seed = None, jitter: float = 1.0) -> Array:
        """PyMC's starting point, with uniform jitter on the continuous variables."""
        noise = np.random.default_rng(seed).uniform(-jitter, jitter, self.size)
        return self._start + noise * ~self.discrete

    @cached_property
    def discrete(self) -> Array:
        """Whether each coordinate is discrete."""
        kinds = np.array([slot.discrete for slot in self.slots], bool)
        return kinds.repeat([slot.slice.stop - slot.slice.start for slot in self.slots])

    def supports(self) -> Array:
        """Rows (lowest, highest) for each coordinate; NaN unless it is discrete and finite."""

        def build() -> tuple[list[Variable], list[Variable]]:
            point, values = self._flat_values()
            ends = [x for rv in self.model.free_RVs for x in supports.bounds(self.model, rv)]
            return [point], graphs.substitute(ends, values)

        ends = iter(self.over_data("supports", build)(self._start))
        table = np.empty((self.size, 2))
        for slot in self.slots:
            for side in (0, 1):
                table[slot.slice, side] = np.broadcast_to(next(ends), slot.shape).ravel()
        return table

    @property
    def current(self) -> bool:
        """False once the model has other data, by ``pm.set_data`` or by an array that changed."""
        same_data = digest(self._structure.data) == digest(self._data)
        return same_data and digest(self._structure.contents) == self._structure.digest

    @property
    def identity(self) -> Hashable:
        """Equal for two densities only if both their structure and their data are."""
        return self._structure.key, tuple(map(digest, self._data))

    @property
    def differentiable(self) -> bool:
        """False if the model has an operation without a gradient; gradients are then NaN."""
        return self._program.differentiable

    @property
    def operations(self) -> list[Any]:
        """The operations in one evaluation of the density and its gradient."""
        return [node.op for node in toposort(self._program.outputs)]

    @cached_property
    def cost(self) -> float:
        """The arithmetic operations in one evaluation of the density and its gradient."""
        _, outputs, fixed, precompute, _ = self._program
        return cost.operations(outputs, dict(zip(fixed, precompute(*self._data), strict=True)))

    @cached_property
    def native(self) -> tuple[Any, Array]:
        """The compiled C function, and the buffer of constants that it reads."""
        return self._compiled("gradient", self._program)

    def log_density(self, points: Array) -> Array:
        """The log density, Jacobians included, at each row. NaN where the model gives NaN."""
        if len(points) >= _FEWEST_BATCHED and self._batched:
            return self.log_density_and_gradient(points)[0]
        return kernel.evaluate(
            *self.native, self._rows(points), np.empty((1, self.size)), self.cost
        )

    def log_density_and_gradient(self, points: Array) -> tuple[Array, Array]:
        """The log density and its gradient at each row."""
        rows = self._rows(points)
        if len(rows) >= _FEWEST_BATCHED and self._batched:
            parts = (self._batched([rows[i : i + _BATCH]]) for i in range(0, len(rows), _BATCH))
            values, gradients = map(np.concatenate, zip(*parts, strict=True))
            return values, gradients
        gradients = np.full(rows.shape, np.nan)
        return kernel.evaluate(*self.native, rows, gradients, self.cost), gradients

    def log_density_alone(self, points: Array) -> Array:
        """As ``log_density``, by code that leaves the gradient out and is compiled for that."""
        if self._batched:
            return self.log_density(points)
        return kernel.evaluate(
            *self._without_gradient, self._rows(points), np.empty((1, 0)), self.cost
        )

    def log_terms(self, points: Array, count: int) -> Array:
        """The ``count`` additive terms at each row. An invalid parameter spoils only its own."""
        rows = self._rows(points)
        terms = np.full((len(rows), count), np.nan)
        kernel.evaluate(*self._of_terms, rows, terms, self.cost)
        return terms

    def _flat_graph(self, *, terms: bool) -> tuple[Variable, list[Variable], Variable, Variable]:
        """The flat point, the data, the log density, and its gradient or its additive ``terms``."""
        point, values = self._flat_values()
        data, (log_density,) = self._open([graphs.log_joint(self.model)])
        if singles := [x for x in values if precision.is_single(x)]:
            wide = {x: x.type.clone(dtype="float64")() for x in singles}
            (log_density,) = precision.doubled([log_density], wide)
            values = dict(
                zip(
                    [wide.get(x, x) for x in values],
                    precision.doubled([*values.values()]),
                    strict=True,
                )
            )
        if terms:
            vector: Variable = graphs.additive_terms(log_density)
        else:
            log_density = graphs.stabilise(log_density)
            vector = graphs.gradient(log_density, list(values))
        outputs = [log_density] if vector is None else [log_density, vector]
        outputs = graphs.substitute([x.astype("float64") for x in outputs], values)
        return point, data, outputs[0], None if vector is None else outputs[1]

    def constrain(self, points: Array, *, deterministics: bool = True) -> dict[str, Array]:
        """The model's variables at each row, as they are declared."""
        variables = self.model.free_RVs + (self.model.deterministics if deterministics else [])

        def build() -> Any:
            point, values = self._flat_values()
            natural = graphs.substitute(self.model.replace_rvs_by_values(variables), values)
            return graphs.interpret_batches([point], *self._open(natural))

        results = self.cached(("constrain", deterministics), build)([points], self._data)
        for x, result in zip(variables, results, strict=True):
            if result.dtype == object:
                raise InputError(
                    f"The shape of {x.name} changes from draw to draw, so its draws make no array; "
                    "reduce it to a fixed shape, or do not make it a pm.Deterministic."
                )
        return {x.name: result for x, result in zip(variables, results, strict=True)}

    def unconstrain(self, draws: Point) -> Array:
        """The rows for ``draws`` of the free variables, each with one leading axis."""

        def build() -> Any:
            points = self._natural_points()
            outputs = graphs.forward_transforms(self.model, points)
            return graphs.interpret_batches(list(points.values()), *self._open(outputs))

        parts = self.cached("unconstrain", build)(self._free_values(draws), self._data)
        return np.hstack([part.reshape(len(part), -1) for part in parts], dtype=float)

    def log_joint(self, draws: Point) -> Array:
        """The log joint density, without transforms, at each of a few draws. Nothing compiles."""
        rows = self._natural("log joint", lambda total: [graphs.stabilise(total)], draws)
        return np.array(rows, dtype=float)[:, 0]

    def log_joint_rounding(self, draws: Point, dtype: str = "float64") -> Array:
        """A first-order bound on the error of the log joint from its arithmetic in ``dtype``.

        For single precision that is PyMC's own arithmetic, as ``log_joint`` works in double.
        """

        def effects(total: Variable) -> list[Variable]:
            # Stabilising folds constants, and with them any trace of single precision.
            stable = graphs.stabilise(total) if dtype == "float64" else total
            return graphs.rounding_effects(stable, dtype)

        rows = self._natural(dtype, effects, draws, double=dtype == "float64")
        terms = np.abs([_flatten(row) for row in rows])
        # The branch of a switch that is not taken can hold an infinity or a NaN.
        return terms.sum(axis=1, where=np.isfinite(terms))

    def rounding(self, point: Array) -> float:
        """A bound on the rounding error of the log density near one flat point."""
        rows = np.reshape(point, (1, self.size))
        draw = self.constrain(rows, deterministics=False) if self.size else {}
        bound = self.log_joint_rounding(draw)
        if self.cached("single", lambda: precision.remains_single(self.model)):
            bound += self.log_joint_rounding(draw, "float32")
        return float(bound[0])

    def overflows(self, point: Array) -> bool:
        """Whether some step of the arithmetic at one flat point gives +∞, as no bound does."""
        draw = self.constrain(np.reshape(point, (1, self.size)), deterministics=False)
        return bool(np.isposinf(_flatten(self._natural("steps", graphs.arithmetic, draw)[0])).any())

    def _natural(
        self,
        name: str,
        outputs: Callable[[Variable], list[Variable]],
        draws: Point,
        *,
        double: bool = True,
    ) -> list[list[Array]]:
        """The ``outputs`` of the untransformed log joint, at each draw."""

        def build() -> tuple[list[Variable], list[Variable]]:
            points = self._natural_points()
            return list(points.values()), outputs(
                graphs.log_joint(self.model, points, double=double)
            )

        function = self.over_data(name, build)
        points = list(zip(*self._free_values(draws), strict=True)) or [()]
        try:
            return [function(*point) for point in points]
        except ValueError as error:
            terms = self.model.basic_RVs + self.model.potentials
            names = ", ".join(term.name for term in terms if not self._can_score(term))
            raise InputError(
                f"PyMC cannot evaluate the log density of {names or 'this model'}; see that the "
                f"shapes of its parameters and data agree. It says: {error}".splitlines()[0]
            ) from error

    def _can_score(self, term: Variable) -> bool:
        point, values = self._flat_values()
        score = graphs.interpret([point], graphs.substitute([self.model.logp(term)], values))
        try:
            score(self._start)
        except ValueError:
            return False
        return True

    def _build_start(self) -> Callable[..., Any]:
        start.require_small(self.model)
        with graphs.deriving():
            streams, values = start.expression(self.model)
        data, values = self._open(values)
        function = graphs.interpret([*streams, *data], values)
        # Fixed streams, so that only the caller's seed varies a start.
        return lambda *arrays: function(*map(np.random.default_rng, range(len(streams))), *arrays)

    @property
    def _program(self) -> Program:
        def build() -> Program:
            point, data, log_density, gradient = self._with_gradient
            vector = pt.full(self.size, np.nan, "float64") if gradient is None else gradient
            program = _optimised(point, data, [log_density, vector])
            return program._replace(differentiable=gradient is not None)

        return self.cached("graph", build)

    @property
    def _with_gradient(self) -> tuple[Variable, list[Variable], Variable, Variable]:
        return self.cached("with gradient", lambda: self._flat_graph(terms=False))

    @property
    def _with_terms(self) -> tuple[Variable, list[Variable], Variable, Variable]:
        return self.cached("with terms", lambda: self._flat_graph(terms=True))

    @cached_property
    def _batched(self) -> Callable[[list[Array]], list[Array]] | None:
        """NumPy's function of many rows, if reading large matrices is most of the work for one."""
        point, outputs, fixed, precompute, _ = self._program
        # An element counts as a quarter of an operation, so they are then most of the cost.
        if products.elements_read(outputs, point) < max(3 * self.cost, 2**19):
            return None
        # A failed assertion, or an index that is out of range, would stop a whole batch.
        if self.discrete.any() or any(isinstance(op, CheckAndRaise) for op in self.operations):
            return None

        def build() -> Any:
            inputs = [x.type() for x in fixed]
            opened = graphs.substitute(outputs, dict(zip(fixed, inputs, strict=True)))
            if graphs.vectorises(point, opened):
                return graphs.interpret_batches([point], inputs, opened)
            return None

        function = self.cached("batched", build)
        return function and partial(function, values=precompute(*self._data))

    @cached_property
    def _without_gradient(self) -> tuple[Any, Array]:
        point, data, log_density, _ = self._with_gradient
        program = self.cached("value", lambda: _optimised(point, data, [log_density, pt.zeros(0)]))
        return self._compiled("value", program)

    @cached_property
    def _of_terms(self) -> tuple[Any, Array]:
        point, data, _, terms = self._with_terms
        program = self.cached("terms", lambda: _optimised(point, data, [pt.zeros(()), terms]))
        return self._compiled("terms", program)

    def _compiled(self, name: str, program: Program) -> tuple[Any, Array]:
        point, outputs, fixed, precompute, _ = program
        values = precompute(*self._data)
        shapes = {x: value.shape for x, value in zip(fixed, values, strict=True)}
        key = ("kernel", name, *shapes.values())
        return self.cached(key, lambda: kernel.compile_kernel(point, outputs, shapes)), _flatten(
            values
        )

    def _open(self, outputs: Sequence[Variable]) -> tuple[list[Variable], list[Variable]]:
        """Inputs to stand for the data, and the outputs in terms of them."""
        inputs = {
            shared: pt.tensor(shared.name, dtype=shared.dtype, shape=value.shape)
            for shared, value in zip(self._structure.data, self._data, strict=True)
        }
        frozen = {x: x.type.make_constant(value) for x, value in self._structure.frozen.items()}
        # PyMC copies shared variables when it copies a graph; a copy keeps the same container.
        by_container = {id(x.container): new for x, new in (inputs | frozen).items()}
        shared = (x for x in ancestors(outputs) if isinstance(x, SharedVariable))
        found = {
            x: by_container[id(x.container)] for x in shared if id(x.container) in by_container
        }
        return list(inputs.values()), graphs.substitute(outputs, found)

    def _flat_values(self) -> tuple[Variable, dict[Variable, Variable]]:
        point = pt.vector("point", shape=(self.size,), dtype="float64")
        values = [self.model.rvs_to_values[rv] for rv in self.model.free_RVs]
        return point, {
            value: graphs.unflatten(point, slot.slice, slot.shape, value.dtype)
            for value, slot in zip(values, self.slots, strict=True)
        }

    def _natural_points(self) -> dict[Variable, Variable]:
        return {rv: rv.type(name=rv.name) for rv in self.model.free_RVs}

    def _free_values(self, draws: Point) -> list[Array]:
        return [np.asarray(draws[rv.name]).astype(rv.dtype) for rv in self.model.free_RVs]

    def _rows(self, points: Array) -> Array:
        rows = np.require(points, float, ["C", "W"])
        if rows.ndim != 2 or rows.shape[1] != self.size:
            raise ValueError(f"points have shape {rows.shape}, not (n, {self.size})")
        return rows


def _optimised(point: Variable, data: list[Variable], outputs: list[Variable]) -> Program:
    # The rewrites work in place, and the graphs are kept for other uses.
    outputs = rewrite_graph(
        clone([point, *data], outputs, copy_inputs=False, copy_orphans=False)[1],
        include=("ShapeOpt", "canonicalize", "stabilize", "specialize"),
        exclude=("blas_opt", "cxx_only"),
    )
    outputs = products.as_loops(outputs)
    fixed = kernel.invariants(outputs, point)
    return Program(point, outputs, fixed, graphs.interpret(data, fixed))


def _flatten(arrays: Sequence[Array]) -> Array:
    return np.concatenate([np.empty(0), *(np.ravel(array) for array in arrays)])
