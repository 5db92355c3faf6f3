"""A model whose likelihood can be switched off row by row, with one compilation for all subsets."""

import math
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import numpy as np
import pymc as pm
import pytensor
import pytensor.tensor as pt
from pytensor.graph import Variable, rewrite_graph
from pytensor.graph.traversal import ancestors
from scipy.sparse import csr_array

from twinbayes._integrate import Structure
from twinbayes._pymc import copies, graphs, pickling, substitution
from twinbayes._pymc.density import Density, compile_density
from twinbayes._pymc.dependence import TooDenseError, dependence
from twinbayes.values import Array, InputError

_SWAPS = 6  # of a random half of the values, to see whether the other rows' terms move


@dataclass(frozen=True, eq=False)
class MaskedModel:
    """The observed variable ``name`` has become a Potential, with a term for each row in a mask.

    The rows are the terms of its log density, which have this ``shape``: the elements of a
    univariate variable, or the vectors of a multivariate one. ``values`` are its data.
    """

    model: pm.Model
    mask: Any
    name: str
    shape: tuple[int, ...]
    values: Array
    _dependence: list[Any] = field(default_factory=list, init=False)  # the same for every mask

    def __reduce__(self) -> tuple[Any, ...]:
        parts = self.model, self.mask, self.name, self.shape, self.values
        return pickling.rebuild, (MaskedModel, pickling.dumps(*parts))

    @classmethod
    def of(cls, model: pm.Model, var_name: str | None) -> "MaskedModel":
        """Refuses a likelihood that does not split into rows."""
        rv = _observed(model, var_name)
        data = model.rvs_to_values[rv]
        shape, values = _rows(model, rv)
        mask = pytensor.shared(np.ones(math.prod(shape), bool), shape=(math.prod(shape),))
        old = [x for x in copies.graphs_of(model) if x is not rv]
        masked = copies.assembled(
            model, dict(zip(old, substitution.downstream(old, {rv: data}), strict=True))
        )
        terms = pt.where(mask, _log_density(model, rv, data).ravel(), 0)
        terms.name = rv.name
        masked.add_named_variable(terms)
        masked.potentials.insert(0, terms)  # so its rows are the first of the density's terms
        return cls(masked, mask, rv.name, shape, values)

    @property
    def count(self) -> int:
        """Of the rows."""
        return math.prod(self.shape)

    def density(self, kept: Array) -> Density:
        """With only the rows for which ``kept`` is true."""
        self.mask.set_value(kept)
        return compile_density(self.model)

    def structure(self, density: Density) -> Structure:
        """The terms of one of its densities, rows first, and what each depends on.

        Coordinates interact here if they share a term, whatever the derivatives are.
        """

        def read() -> tuple[csr_array, list[Array]]:
            point, data, _, terms = density._with_terms
            values = [density.initial_point(0, 0.1), *density._data]
            try:
                return dependence(point, data, terms, values)
            except TooDenseError:
                (found,) = graphs.interpret([point, *data], [terms])(*values)
                return csr_array((found.size, density.size), dtype=bool), [np.arange(density.size)]

        if not self._dependence:
            self._dependence.extend(read())
        incidence, sums = self._dependence
        terms = partial(density.log_terms, count=incidence.shape[0])
        return Structure(csr_array(incidence.T @ incidence), sums, terms, incidence)


def _observed(model: pm.Model, var_name: str | None) -> Variable:
    observed = {rv.name: rv for rv in model.observed_RVs}
    if not observed:
        raise InputError(
            "The model has no observed variable, so it has no rows to leave out. Write a "
            "likelihood that is a Potential as a pm.CustomDist with observed=."
        )
    if var_name is None and len(observed) == 1:
        (var_name,) = observed
    # PyMC renames the observed part of a variable with missing values.
    known = [x for x in (var_name, f"{var_name}_observed") if isinstance(x, str) and x in observed]
    if not known:
        raise InputError(
            f"var_name is {var_name!r}; give the observed variable to score, of {list(observed)}."
        )
    rv = observed[known[0]]
    others = [x for x in [*model.basic_RVs, *model.potentials] if x is not rv]
    if users := [x.name for x in others if rv in set(ancestors([x]))]:
        raise InputError(
            f"The density of {', '.join(users)} depends on the values of {rv.name}, so a row of "
            f"{rv.name} cannot be left out by itself. Score the variable that comes last."
        )
    return rv


def _log_density(model: pm.Model, rv: Variable, value: Variable) -> Variable:
    """In terms of the model's own variables, which PyMC would copy while it derives a density."""
    standing_in = {x: x.type() for x in model.basic_RVs if x is not rv}
    (alone,) = substitution.downstream([rv], standing_in)
    with graphs.deriving():
        terms = pm.logp(alone, value, warn_rvs=False)
    return substitution.downstream([terms], {new: old for old, new in standing_in.items()})[0]


def _rows(model: pm.Model, rv: Variable) -> tuple[tuple[int, ...], Array]:
    """The shape of the terms, and the data, once each term is seen to be of its own row alone."""
    given, value = substitution.constants(model, substitution.example(model)), rv.type()
    (terms,) = substitution.downstream([_log_density(model, rv, value)], given)
    terms = rewrite_graph(terms, ("local_remove_check_parameter",), clone=True)
    function = graphs.interpret([value], [terms])
    (values,) = graphs.interpret([], [given[rv].astype(rv.dtype)])()
    (base,) = function(values)
    splits = base.size > 1 and values.shape[: base.ndim] == base.shape
    if splits:
        rng, rows = np.random.default_rng(0), values.reshape(base.size, -1)
        for _ in range(_SWAPS):
            still = rng.random(base.size) < 0.5
            swapped = np.where(still[:, None], rows, rng.permutation(rows))
            (found,) = function(swapped.reshape(values.shape))
            splits &= np.allclose(found.ravel()[still], base.ravel()[still], equal_nan=True)
    if not splits:
        kind = getattr(rv.owner.op, "_print_name", [type(rv.owner.op).__name__])[0]
        raise InputError(
            f"The likelihood of {rv.name}, a {kind}, does not split into independent rows: it is "
            "one observation, such as a total, a series or a correlated vector. Give each row a "
            "term of its own, with any dependence in latent variables, or compare by the evidence."
        )
    return base.shape, values
