"""One variable's distribution given its parents, as NumPy functions. Nothing is compiled."""

from collections.abc import Callable, Hashable, Sequence
from contextlib import suppress
from functools import cached_property
from typing import Any

import numpy as np
import pymc as pm
import pytensor
import pytensor.tensor as pt
from pytensor.graph import Variable, vectorize_graph
from pytensor.graph.traversal import ancestors

from twinbayes.density import graphs
from twinbayes.runtime.pymc_internals import RandomType, change_dist_size
from twinbayes.values import Array, Point

type Function = Callable[..., list[Array]]
"""Takes the parents' values, and then the arguments of its own."""

_NUMBERS_A_CALL = 2**20  # keeps each intermediate array near 8 MB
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

    def like(self, rv: Variable, shape: tuple[int, ...], *inputs: Variable) -> "Conditional":
        """Another variable with the same parents, and further named ``inputs``."""
        return Conditional(rv, shape, self._stand_ins | {x: x for x in inputs})

    def logp(self, value: Variable) -> Variable:
        """The graph of the log density, a term for each independent member."""
        return self._open([pm.logp(self.rv, value, warn_rvs=False)])[0]

    @cached_property
    def terms(self) -> Variable:
        """``logp`` of ``self.value``."""
        return self.logp(self.value)

    @cached_property
    def parents(self) -> list[Variable]:
        """The inputs on which the generator or the log density depends."""
        roots = [self.rv]
        with suppress(Exception):  # a missing logp is reported where it is tested
            roots.append(self.terms)
        return self._inputs(roots)

    def function(
        self, name: Hashable, build: Callable[[], tuple[Sequence[Variable], Sequence[Variable]]]
    ) -> Function:
        """Interpret the (arguments, outputs) that ``build`` makes, once for each name."""
        if name not in self._functions:
            arguments, outputs = build()
            outputs = self._open(outputs)
            inputs = self._inputs(outputs)
            self._functions[name] = inputs, graphs.interpret([*inputs, *arguments], outputs)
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
            (one,) = self._open([build(argument)])
            many = vectorize_graph(graphs.stabilise(one), {argument: rows})
            many = (
                pt.broadcast_to(many, (rows.shape[0], *one.shape))
                if many.ndim == one.ndim
                else many
            )
            return [rows], [graphs.stabilise(many)]

        def call(given: Point, points: Array) -> Array:
            points = points.astype(argument.dtype)
            parts = np.array_split(points, -(-points.size // _NUMBERS_A_CALL) or 1)
            if (name, "by row") not in self._functions:
                with suppress(Exception):  # not every operation can be vectorised
                    function = self.function((name, "batched"), batched)
                    return np.concatenate([function(given, part)[0] for part in parts if len(part)])
            function = self.function((name, "by row"), single)
            return np.stack([function(given, np.asarray(row))[0] for row in points])

        return call

    def log_density(self, given: Point, points: Array) -> Array:
        """The terms of the log density at each row, with NaN as −∞, as a sampler takes it."""
        logp = self.over_rows("logp", self.value, lambda _: self.terms)
        terms = logp(given, points.reshape(-1, *self.shape)).reshape(len(points), -1)
        return np.where(np.isnan(terms), -np.inf, terms).astype(float)

    def draw_one(self, given: Point, rng: np.random.Generator) -> Array:
        """One draw. Raises NotImplementedError if there is no generator."""
        return np.asarray(self._generator("one", lambda: ([], self.rv), rng)(given)[0])

    def draw(self, given: Point, count: int, rng: np.random.Generator) -> Array:
        """Independent draws, a row each; fewer than ``count`` if each takes a call of its own."""

        def many() -> tuple[list[Variable], Variable]:
            rows = pt.lscalar("rows")
            return [rows], change_dist_size(self.rv, (rows,), expand=True)

        with suppress(Exception):  # a user's generator need not honour `size`
            draws = self._generator("many", many, rng)(given, count)[0]
            if draws.shape == (count, *self.shape):
                return draws
        single = self._generator("one", lambda: ([], self.rv), rng)
        draws = [np.array(single(given)[0]) for _ in range(min(count, _MOST_SINGLE_DRAWS))]
        return np.reshape(draws, (-1, *self.shape))

    def _generator(
        self,
        name: str,
        build: Callable[[], tuple[list[Variable], Variable]],
        rng: np.random.Generator,
    ) -> Function:
        """Seeded from ``rng``, through streams of its own: the model's are left as they were."""
        streams = self._functions.setdefault((name, "streams"), [])

        def with_own_streams() -> tuple[list[Variable], list[Variable]]:
            arguments, rv = build()
            (rv,) = self._open([rv])
            old = [x for x in ancestors([rv]) if isinstance(x.type, RandomType) and not x.owner]
            streams[:] = [pytensor.shared(np.random.default_rng(0)) for _ in old]
            return arguments, graphs.substitute([rv], dict(zip(old, streams, strict=True)))

        function = self.function(name, with_own_streams)
        for stream in streams:
            stream.set_value(rng.spawn(1)[0], borrow=True)
        return function

    def _open(self, outputs: Sequence[Variable]) -> list[Variable]:
        """A user's function can close over the model's variables, so any graph may hold some."""
        present = set(ancestors(outputs, blockers=list(self._stand_ins)))
        found = {x: new for x, new in self._stand_ins.items() if x in present and x is not new}
        return graphs.substitute(outputs, found) if found else list(outputs)

    def _inputs(self, outputs: Sequence[Variable]) -> list[Variable]:
        present = set(ancestors(outputs))
        return [x for x in self._stand_ins.values() if x in present]
