"""One hyperparameter's posterior by quadrature, and the rule that averages the rest over it."""

from collections.abc import Callable

import numpy as np

from twinbayes._numerics import line
from twinbayes.analytic import univariate
from twinbayes.values import Array, Prior

_NEGLIGIBLE = 1e-13  # a node's weight; a few thousand such add up to less than any stated error


def update(prior: Prior, log_likelihood: Callable[[Array], Array]) -> line.Posterior:
    """The posterior."""
    known = remembered(log_likelihood)
    return univariate.update(prior, lambda place: known(place.x))


def remembered(function: Callable[[Array], Array]) -> Callable[[Array], Array]:
    """A costly function of a vector, which keeps its values: quadrature comes back to its nodes."""
    known: dict[float, float] = {}

    def at(x: Array) -> Array:
        listed = np.ravel(x).tolist()
        if new := list({value for value in listed if value not in known and value == value}):
            known.update(zip(new, function(np.array(new)).tolist(), strict=True))
        return np.reshape([known.get(value, np.nan) for value in listed], np.shape(x))

    return at


def rule(posterior: line.Posterior) -> tuple[Array, Array]:
    """The quadrature's nodes, as values of the hyperparameter, and their weights.

    A node of next to no weight stays if it counts in a finite variance, as in a heavy tail.
    """
    weights = posterior.integral.weights.ravel()
    nodes = posterior.axis.place(posterior.integral.nodes.ravel()).x
    squares = weights * nodes**2 * np.isfinite(posterior.std())
    kept = (weights > _NEGLIGIBLE) | (squares > _NEGLIGIBLE * squares.sum())
    return nodes[kept], weights[kept] / weights[kept].sum()
