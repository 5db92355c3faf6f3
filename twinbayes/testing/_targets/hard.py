"""The field's standard hard problems for evidence estimation.

Each has a uniform prior on a box, and its likelihood in a Potential. The funnel, banana, Cauchy and
ring are Jia and Seljak's (2020); the shells and the egg-box are Feroz, Hobson and Bridges's (2009).
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from scipy import stats
from scipy.integrate import cumulative_trapezoid
from scipy.special import erf, gammaln, logsumexp

from twinbayes.models import potentials
from twinbayes.values import Array, Seed

type Generator = Callable[[np.random.Generator, int], Array]
"""Gives that many independent posterior draws, one a row."""


class Problem(NamedTuple):
    """A model of one vector ``x``, with its true log evidence and a source of posterior draws."""

    model: pm.Model
    log_evidence: float
    generate: Generator

    def sample(self, seed: Seed, chains: int = 4, draws: int = 3000) -> dict[str, Array]:
        """Independent posterior draws, as ``{"x": array[chain, draw, coordinate]}``."""
        rows = self.generate(np.random.default_rng(seed), chains * draws)
        return {"x": rows.reshape(chains, draws, -1)}


def funnel(size: int = 16) -> Problem:
    """The first coordinate is the log variance of all the others."""
    limits = np.r_[4.0, np.full(size - 1, 30.0)]

    def log_likelihood(x: Any) -> Any:
        spread = pm.logp(pm.Normal.dist(0, pt.exp(x[0] / 2)), x[1:]).sum()
        return pm.logp(pm.Normal.dist(), x[0]) + spread

    def unbounded(rng: np.random.Generator, n: int) -> Array:
        neck = rng.normal(size=(n, 1))
        return np.hstack([neck, np.exp(neck / 2) * rng.normal(size=(n, size - 1))])

    nodes, weights = _gauss_legendre(-4, 4)
    inside = erf(30 / np.sqrt(2 * np.exp(nodes))) ** (size - 1)
    log_integral = np.log(weights @ (stats.norm.pdf(nodes) * inside))
    return _in_box(-limits, limits, log_likelihood, log_integral, unbounded)


def banana(size: int = 32, rotation_seed: int = 0) -> Problem:
    """Pairs of coordinates that each follow a narrow parabola, turned by a random rotation.

    The box is taken to cut nothing off: at the default size it cuts less than 1e-6.
    """
    rotation = stats.special_ortho_group.rvs(size, random_state=rotation_seed)
    limits = np.full(size, 15.0)

    def log_likelihood(x: Any) -> Any:
        y = rotation @ x
        return -((y[::2] ** 2 - y[1::2]) ** 2 / 0.01 + (y[::2] - 1) ** 2).sum()

    def unbounded(rng: np.random.Generator, n: int) -> Array:
        along = rng.normal(1, np.sqrt(0.5), (n, size // 2))
        across = rng.normal(along**2, np.sqrt(0.005))
        return np.stack([along, across], axis=-1).reshape(n, size) @ rotation

    return _in_box(-limits, limits, log_likelihood, size / 2 * np.log(0.1 * np.pi), unbounded)


def cauchy(size: int = 48) -> Problem:
    """Every coordinate has two modes and heavy tails."""
    limits = np.full(size, 100.0)

    def log_likelihood(x: Any) -> Any:
        return pt.log((1 / (1 + (x + 5) ** 2) + 1 / (1 + (x - 5) ** 2)) / (2 * np.pi)).sum()

    def generate(rng: np.random.Generator, n: int) -> Array:
        right = 5 + np.tan(rng.uniform(np.arctan(-105), np.arctan(95), (n, size)))
        return right * rng.choice([-1, 1], (n, size))

    inside = (np.arctan(105) + np.arctan(95)) / np.pi
    return _in_box(-limits, limits, log_likelihood, size * np.log(inside), generate)


def ring(size: int = 64) -> Problem:
    """Each coordinate and the next lie near a circle, and the last is next to the first.

    The integral is the trace of a power of the transfer operator. The draws come from the same
    operator on a grid, and Metropolis sweeps then remove the grid's error.
    """
    limits = np.full(size, 5.0)

    def log_link(x: Any, y: Any) -> Any:
        return -((x**2 + y**2 - 2) ** 2)

    def generate(rng: np.random.Generator, n: int) -> Array:
        grid, width = np.linspace(0.02, 2.54, 64, retstep=True)
        cells = _cyclic_chain(np.exp(log_link(grid[:, None], grid)), size, n, rng)
        x = grid[cells] + width * rng.uniform(-0.5, 0.5, cells.shape)
        for i in np.tile(np.arange(size), 8):
            neighbours, step = x[[i - 1, (i + 1) % size]], x[i] + rng.normal(0, 2 * width, n)
            gain = (log_link(neighbours, step) - log_link(neighbours, x[i])).sum(axis=0)
            x[i] = np.where(rng.exponential(size=n) > -gain, step, x[i])
        return x.T * rng.choice([-1, 1], (n, size))

    nodes, weights = _gauss_legendre(-5, 5)
    operator = np.exp(log_link(nodes[:, None], nodes)) * np.sqrt(np.outer(weights, weights))
    log_trace = np.log(np.sum(np.linalg.eigvalsh(operator) ** size))
    return _in_box(-limits, limits, lambda x: log_link(x, pt.roll(x, 1)).sum(), log_trace, generate)


def shells(size: int = 30) -> Problem:
    """Two thin spherical shells, far apart. The box cuts off less than 1e-7 of them."""
    limits, centre = np.full(size, 6.0), 3.5 * np.eye(size)[0]
    thickness = stats.norm(2, 0.1)

    def log_likelihood(x: Any) -> Any:
        radii = (pt.sqrt(((x - c) ** 2).sum()) for c in (centre, -centre))
        return pt.logaddexp(*(pm.logp(pm.Normal.dist(2, 0.1), radius) for radius in radii))

    radii = np.linspace(1, 3.5, 20_001)
    mass = cumulative_trapezoid(radii ** (size - 1) * thickness.pdf(radii), radii, initial=0)

    def generate(rng: np.random.Generator, n: int) -> Array:
        directions = stats.uniform_direction(size).rvs(n, random_state=rng)
        radius = np.interp(rng.random((n, 1)), mass / mass[-1], radii)
        return radius * directions + centre * rng.choice([-1, 1], (n, 1))

    log_sphere = np.log(2) + size / 2 * np.log(np.pi) - gammaln(size / 2)
    return _in_box(-limits, limits, log_likelihood, np.log(2 * mass[-1]) + log_sphere, generate)


def egg_box() -> Problem:
    """Eighteen narrow modes, ten of them cut by the edges of the box."""
    side = 10 * np.pi

    def log_likelihood(x: Any) -> Any:
        return (2 + np.cos(x[0] / 2) * np.cos(x[1] / 2)) ** 5

    def generate(rng: np.random.Generator, n: int) -> Array:
        """By rejection, from squares that hold all but exp(−45) of each mode."""
        peaks = np.array([(i, j) for i in range(6) for j in range(i % 2, 6, 2)]) * 2 * np.pi
        x = rng.choice(peaks, 100 * n) + rng.uniform(-1, 1, (100 * n, 2))
        return x[rng.exponential(size=len(x)) > 3**5 - log_likelihood(x.T)]

    # The function is even about each edge, so the midpoint rule converges geometrically.
    middles = (np.arange(1000) + 0.5) * side / 1000
    log_integral = logsumexp(log_likelihood(np.meshgrid(middles, middles))) + 2 * np.log(side / 1e3)
    return _in_box(np.zeros(2), np.full(2, side), log_likelihood, log_integral, generate)


def _in_box(
    lower: Array,
    upper: Array,
    log_likelihood: Callable[[Any], Any],
    log_integral: float,
    generate: Generator,
) -> Problem:
    """``log_integral`` is the likelihood's over the box. Draws outside the box are replaced."""
    with pm.Model() as model:
        potentials.likelihood("likelihood", log_likelihood(pm.Uniform("x", lower, upper)))

    def inside(rng: np.random.Generator, n: int) -> Array:
        rows = np.empty((0, len(lower)))
        while len(rows) < n:
            more = generate(rng, n)
            rows = np.vstack([rows, more[((lower < more) & (more < upper)).all(axis=1)]])
        return rows[:n]

    return Problem(model, float(log_integral - np.log(upper - lower).sum()), inside)


def _gauss_legendre(lower: float, upper: float) -> tuple[Array, Array]:
    nodes, weights = np.polynomial.legendre.leggauss(300)
    return lower + (nodes + 1) * (upper - lower) / 2, weights * (upper - lower) / 2


def _cyclic_chain(link: Array, length: int, n: int, rng: np.random.Generator) -> Array:
    """States (position, draw) with probability ∝ ∏ link[state, next state], around a cycle."""
    link = link / np.linalg.eigvalsh(link)[-1]

    def choose(masses: Array) -> Array:
        totals = masses.cumsum(axis=1)
        return (totals < rng.random((n, 1)) * totals[:, -1:]).sum(axis=1)

    states = [choose(np.diag(np.linalg.matrix_power(link, length))[None])]
    for left in range(length - 1, 0, -1):
        states.append(choose(link[states[-1]] * np.linalg.matrix_power(link, left)[states[0]]))
    return np.array(states)


PROBLEMS: dict[str, Callable[[], Problem]] = {
    build.__name__: build for build in (funnel, banana, cauchy, ring, shells, egg_box)
}
