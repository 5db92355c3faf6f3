"""What a transform of a whole vector reaches, and the prior probability of being in order."""

from typing import NamedTuple

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from pytensor.graph import Variable
from scipy.special import logsumexp

from twinbayes._normalisation import transforms
from twinbayes._normalisation.measure import line
from twinbayes._normalisation.measure.line import LogDensities
from twinbayes._normalisation.terms import DensityTerm
from twinbayes._numerics import panels
from twinbayes._runtime.pymc_internals import Ordered
from twinbayes.values import Array

_LANDMARKS = 128
_SETTLED = 1e-9  # the change in a log probability at which the panels are halved no further
_MOST_VALUES = 2**24  # of the log densities, at once


class PriorProbes(NamedTuple):
    """Values of one variable, their log prior, and whether the transform can give them."""

    values: Array
    log_prior: Array
    reached: Array

    @property
    def all_reached(self) -> bool:
        return bool(self.reached[np.isfinite(self.log_prior)].all())


def scatter(variable: DensityTerm, rng: np.random.Generator) -> tuple[Array, int]:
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


def probe(variable: DensityTerm, values: Array) -> PriorProbes:
    """A value is reached if it survives a round trip through the transform."""
    transform = variable.transform

    def graph(rv: Variable, value: Variable) -> list[Variable]:
        back = transform.backward(transform.forward(value, *rv.owner.inputs), *rv.owner.inputs)
        reached = pt.abs(back - value).max() <= 1e-3 * pt.abs(value).max()
        return [pm.logp(rv, value, warn_rvs=False).sum(), reached]

    return PriorProbes(values, *variable.at_draws("probe", graph, values))


def classify(
    variable: DensityTerm, probes: PriorProbes, rng: np.random.Generator
) -> tuple[int, bool]:
    """1 or −1 if it reaches just the rising or falling values; and if they are exchangeable."""
    last = transforms.steps(variable.transform)[-1]
    if not isinstance(last, Ordered):
        return 0, False
    sign = 1 if last.ascending else -1

    def in_order(values: Array) -> Array:
        return (sign * np.diff(values) > 0).reshape(len(values), -1).all(axis=1)

    ordered = probe(variable, sign * np.sort(sign * probes.values))
    shuffled = probe(variable, rng.permuted(probes.values, axis=-1))
    for tried in (probes, ordered, shuffled):
        if np.any((tried.reached != in_order(tried.values)) & np.isfinite(tried.log_prior)):
            return 0, False
    same = (np.allclose(x.log_prior, probes.log_prior, 1e-12, 1e-12) for x in (ordered, shuffled))
    return sign, all(same)


def log_probability(
    log_density: LogDensities, landmarks: Array, length: int, direction: int
) -> tuple[float, float]:
    """That each run of ``length`` independent values is in order, and the error of that.

    If G(x) is the probability that the first k − 1 rise and end below x, then that of the first k
    is the running integral of G times the k-th density. The panels are those on which the sum of
    the densities is smooth, and they are halved until the answer settles.
    """
    size = landmarks.shape[1]

    def each(x: Array) -> Array:
        return log_density(np.broadcast_to(x[:, :1], (len(x), size)))

    def on(edges: Array) -> float:
        low, high = (np.broadcast_to(x, (size, len(x))) for x in (edges[:-1], edges[1:]))
        runs = panels.evaluate(each, low, high).reshape(-1, length, len(edges) - 1, panels.NODES)
        total = 0.0
        for run in runs[:, ::direction]:
            log_running = np.zeros(run.shape[1:])
            for log_values in run:
                log_running = panels.PanelIntegral(edges, log_values + log_running).log_running
            total += log_running[-1, -1]
        return total

    marks = np.unique(landmarks)
    table = line.integrate(
        lambda x: logsumexp(each(x), axis=1, keepdims=True),
        marks[:: 1 + len(marks) // _LANDMARKS, None],
        discrete=False,
    )
    edges = table.knots[:, 0]
    # What lies nearer to 0 than the panels go, or further out, is in no known order.
    near_zero = np.ptp(table.mass[np.abs(edges) <= line.SMALLEST])
    doubt = float(near_zero + table.error[0] + table.total[0] - np.ptp(table.mass))
    value, change = on(edges), np.inf
    while not change < max(_SETTLED, doubt) and 2 * edges.size * panels.NODES * size < _MOST_VALUES:
        edges = np.union1d(edges, line.middle(edges[:-1], edges[1:], discrete=False))
        value, change = (finer := on(edges)), abs(finer - value)
    return value, change + doubt
