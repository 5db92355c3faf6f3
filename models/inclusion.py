"""A part of the twins that average over subsets: which terms, and so which columns, are in."""

from typing import Any

import numpy as np
import pymc as pm
import pytensor.tensor as pt

from twinbayes.models import auxiliary, potentials
from twinbayes.values import Array

_DEPENDENT = 1e-7  # a singular value whose square a Cholesky factor of XᵀX cannot tell from 0


def add(chances: Array, terms: Array | None, independent: Array | None = None) -> Any:
    """Add ``included``, with an element for each term. Returns 1 for each column that is in.

    ``independent`` has columns of length 1. A subset in which they are dependent is ruled out.
    """
    terms = np.arange(chances.size) if terms is None else terms
    chances = chances[np.unique(terms, return_index=True)[1]]
    optional = np.flatnonzero(chances < 1)
    allowed = np.ones(1, dtype=bool)
    if independent is not None:
        allowed = _allowed(independent, chances[terms] == 1, [terms == j for j in optional])
    start = None if allowed.all() else (chances == 1).astype(int)
    included = pm.Bernoulli(
        "included", pm.Data("inclusion", chances), shape=chances.size, initval=start
    )
    taken = included[pm.Data("term_of_column", terms)].astype("float64")
    if allowed.all():
        return taken
    mass: Any = allowed.astype(float)
    for chance in chances[optional]:
        mass = [1 - chance, chance] @ mass.reshape(2, -1)
    number = pt.dot(pt.clip(included[optional], 0, 1), 2 ** np.arange(optional.size)[::-1])
    is_allowed = pm.Data("allowed_subsets", allowed.astype(float))[number]
    potentials.prior("independent_columns", pt.log(is_allowed / pm.Data("allowed_mass", mass[0])))
    return taken * is_allowed  # so that what follows stays finite where the density is 0


def declare_given(w: Any) -> None:
    """The exact answer has no ``included``: a term is in if its coefficients are not 0."""
    model = pm.modelcontext(None)
    included, terms = model["included"], model["term_of_column"].get_value()
    firsts = np.unique(terms, return_index=True)[1]
    auxiliary.declare(included, auxiliary.as_it_is, pt.neq(w[firsts], 0).astype(included.dtype))


def _allowed(columns: Array, taken: Array, rest: list[Array]) -> Array:
    """For each way to add some of the terms in ``rest``: whether the columns are independent."""

    def are_independent(which: Array) -> bool:
        return (
            not which.any() or np.linalg.matrix_rank(columns[:, which], _DEPENDENT) == which.sum()
        )

    if not (independent := are_independent(taken)) or are_independent(np.any([taken, *rest], 0)):
        return np.full(2 ** len(rest), independent)
    halves = (_allowed(columns, chosen, rest[1:]) for chosen in (taken, taken | rest[0]))
    return np.concatenate([*halves])
