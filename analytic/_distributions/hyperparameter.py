"""One hyperparameter's posterior by quadrature, and the rule that averages the rest over it."""

from collections.abc import Callable

import numpy as np

from twinbayes.analytic import univariate
from twinbayes.values import Array, Prior

_NEGLIGIBLE = 1e-13  # a node's weight; a few thousand such add up to less than any stated error


def update(prior: Prior, log_likelihood: Callable[[Array], Array]) -> univariate.Posterior:
    """The posterior. Adaptive quadrature comes back to its nodes, so their values are kept."""
    known: dict[float, float] = {}

    def remembered(x: Array) -> Array:
        listed = np.ravel(x).tolist()
        if new := list({value for value in listed if value not in known and value == value}):
            known.update(zip(new, log_likelihood(np.array(new)).tolist(), strict=True))
        return np.reshape([known.get(value, np.nan) for value in listed], np.shape(x))

    return univariate.update(prior, lambda place: remembered(place.x))


def rule(posterior: univariate.Posterior) -> tuple[Array, Array]:
    """The quadrature's nodes, as values of the hyperparameter, and their weights."""
    weights = posterior.integral.weights.ravel()
    kept = weights > _NEGLIGIBLE
    nodes = posterior.axis.place(posterior.integral.nodes.ravel()[kept]).x
    return nodes, weights[kept] / weights[kept].sum()
