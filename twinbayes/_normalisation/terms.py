"""One variable's term of the joint density, at a few posterior draws."""

from collections.abc import Callable, Hashable, Sequence
from functools import cached_property

import numpy as np
from pytensor.graph import Variable

from twinbayes._normalisation import factors, observed
from twinbayes._normalisation.catalogue import Kind
from twinbayes._normalisation.measure.conditional import Conditional
from twinbayes._normalisation.measure.spread import spread_rows
from twinbayes._pymc import Density, graphs, precision
from twinbayes._runtime.pymc_internals import replace_rvs_by_values
from twinbayes.values import Array, Point

type Graph = Callable[..., Sequence[Variable]]

DRAWS = 24  # at which each term is examined; an even number, for probes come in opposite pairs


class DensityTerm:
    """Evaluates graphs of a variable, with its parents fixed at one of the ``draws``."""

    def __init__(self, density: Density, rv: Variable, draws: Callable[[], Point]) -> None:
        self.density, self.rv, self._draws = density, rv, draws
        self.name: str = rv.name
        self.is_free = rv in density.model.free_RVs
        self.transform = density.model.rvs_to_transforms[rv]
        self.kinds: frozenset[Kind] = self.cached(
            "kinds", lambda: factors.kinds_of(density.model, rv)
        )

    @cached_property
    def values(self) -> Array:
        """The variable itself at each draw; for an observed one, its data as the only row."""
        if self.is_free:
            return np.asarray(self._draws()[self.name])
        return observed.values(self.density)[self.name][None]

    @cached_property
    def conditional(self) -> Conditional:
        """Its distribution, to be measured. Its functions take what ``given`` returns."""
        others = {x: x.type(name=x.name) for x in self.density.model.basic_RVs if x is not self.rv}
        return Conditional(self.rv, self.values.shape[1:], others)

    def given(self, draw: int) -> Point:
        """The values of all the variables, observed ones too."""
        point = {name: x[draw] for name, x in self._draws().items()} | observed.values(self.density)
        return {x.name: np.asarray(point[x.name], x.dtype) for x in self.density.model.basic_RVs}

    def spanning(self, count: int, rng: np.random.Generator) -> list[int]:
        """The numbers of a few draws that span the range of its parents."""
        draws = self._draws()
        parents = [draws[x.name] for x in self.conditional.parents if x.name in draws]
        return spread_rows(parents, DRAWS, count, rng).tolist()

    def cached[T](self, name: Hashable, build: Callable[[], T]) -> T:
        """Build once for this variable in all models of this structure."""
        return self.density.cached((name, self.name), build)

    def function(
        self, name: Hashable, graph: Graph, *types: Variable
    ) -> Callable[..., list[Array]]:
        """``graph(distribution, *inputs)``, as a function of a draw's number and of the inputs."""
        model = self.density.model

        def build() -> tuple[list[Variable], list[Variable]]:
            points = {rv: rv.type() for rv in model.free_RVs}
            given = {**model.rvs_to_values, **points}
            parents = {rv: value for rv, value in given.items() if rv is not self.rv}
            (distribution,) = precision.doubled(graphs.substitute([self.rv], parents))
            inputs = [x.type() for x in types]
            # A user's function can close over other variables, too.
            outputs = replace_rvs_by_values(graph(distribution, *inputs), rvs_to_values=given)
            return [*points.values(), *inputs], precision.doubled(outputs)

        compiled = self.density.over_data((name, self.name), build)

        def call(draw: int, *arguments: Array) -> list[Array]:
            point = (self._draws()[rv.name][draw] for rv in model.free_RVs)
            typed = (np.asarray(x, like.dtype) for x, like in zip(arguments, types, strict=True))
            return compiled(*point, *typed)

        return call

    def at_draws(self, name: Hashable, graph: Graph, *arguments: Array) -> list[Array]:
        """``graph`` of row i of each argument, an array of the variable's values, at draw i."""
        function = self.function(name, graph, *[self.rv] * len(arguments))
        rows = [function(i, *row) for i, row in enumerate(zip(*arguments, strict=True))]
        return [np.array(column) for column in zip(*rows, strict=True)]
