"""What a transform of a whole vector reaches, and the prior probability of being in order."""

import math
from typing import NamedTuple

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from pytensor.graph import Variable
from pytensor.graph.traversal import ancestors

from twinbayes._normalisation import transforms
from twinbayes._normalisation.conditional import Conditional
from twinbayes._runtime.pymc_internals import Ordered, change_dist_size
from twinbayes.values import Array

_PRIOR_DRAWS = 2**18  # for an error of about 2e-3
_FEWEST_HITS = 100


class Probes(NamedTuple):
    """Values of one variable, their log prior, and whether the transform can give them."""

    values: Array
    log_prior: Array
    reached: Array

    @property
    def all_reached(self) -> bool:
        return bool(self.reached[np.isfinite(self.log_prior)].all())


def scatter(variable: Conditional, rng: np.random.Generator) -> tuple[Array, int]:
    """Values near the draws and far from them, and the dimension of the prior's support."""

    def graph(rv: Variable, value: Variable, step: Variable) -> list[Variable]:
        default, inputs = transforms.default_of(rv), rv.owner.inputs
        free = value if default is None else default.forward(value, *inputs)
        noise = step.ravel()[: free.size].reshape(free.shape, ndim=free.ndim)
        if default is None:
            return [value + noise * (1 + pt.abs(value).max()), free.size]
        # Further out than this, a value may round to its bound.
        return [default.backward(free + pt.arcsinh(noise), *inputs), free.size]

    own = variable.values
    steps = (rng.normal(size=own.T.shape) * np.geomspace(0.1, 1e4, len(own))).T
    steps[1::2] = -steps[::2]
    values, sizes = variable.at_draws("scatter", graph, own, steps)
    return values, int(sizes[0])


def probe(variable: Conditional, values: Array) -> Probes:
    """A value is reached if it survives a round trip through the transform."""
    transform = variable.transform

    def graph(rv: Variable, value: Variable) -> list[Variable]:
        back = transform.backward(transform.forward(value, *rv.owner.inputs), *rv.owner.inputs)
        reached = pt.abs(back - value).max() <= 1e-3 * pt.abs(value).max()
        return [pm.logp(rv, value, warn_rvs=False).sum(), reached]

    return Probes(values, *variable.at_draws("probe", graph, values))


def ordered_mass(
    variable: Conditional, probes: Probes, rng: np.random.Generator
) -> tuple[float, float] | None:
    """If the transform reaches exactly the sorted values: the log probability of those, ± se."""
    last = transforms.steps(variable.transform)[-1]
    if not isinstance(last, Ordered):
        return None
    sign = 1 if last.ascending else -1

    def in_order(values: Array) -> Array:
        return (sign * np.diff(values) > 0).reshape(len(values), -1).all(axis=1)

    ordered = probe(variable, sign * np.sort(sign * probes.values))
    shuffled = probe(variable, rng.permuted(probes.values, axis=-1))
    for tried in (probes, ordered, shuffled):
        if np.any((tried.reached != in_order(tried.values)) & np.isfinite(tried.log_prior)):
            return None
    *rows, length = probes.values.shape[1:]
    if all(np.allclose(x.log_prior, probes.log_prior, 1e-12, 1e-12) for x in (ordered, shuffled)):
        return -math.prod(rows) * math.lgamma(length + 1), 0.0  # all orders are equally likely
    rv = variable.rv
    if set(variable.density.model.basic_RVs).intersection(ancestors(rv.owner.inputs)):
        return None
    try:
        many = change_dist_size(rv, _PRIOR_DRAWS, expand=True)
        hits = in_order(pm.draw(many, random_seed=rng, mode="FAST_COMPILE")).sum()
    except NotImplementedError:
        return None
    share = hits / _PRIOR_DRAWS
    return (math.log(share), math.sqrt((1 - share) / hits)) if hits >= _FEWEST_HITS else None
