"""Find the peaks of a density on a few unbounded coordinates, and how wide each is."""

from itertools import combinations

import numpy as np
from scipy import optimize
from scipy.special import softmax

from twinbayes.numerics import sobol
from twinbayes.numerics.importance import Bump
from twinbayes.numerics.log_density import LogDensity
from twinbayes.values import Array

_SEARCH_RADII = (2.0, 10.0, 100.0, 1e4)
_STARTS_PER_RADIUS = 16
_NEGLIGIBLE = 1e-12
_STEPS = 2.0 ** np.arange(-60, 61)


def find(log_density: LogDensity, start: Array) -> list[Bump]:
    """The peaks reached from ``start`` and from points around it, the heaviest first.

    Each one's ``share`` is that of its Laplace approximation. A peak with a small basin of
    attraction can be missed, as by any search.
    """
    reached = [_climb(log_density, x) for x in _starts(log_density, start)]
    peaks: list[Bump] = []
    for x in sorted(reached, key=lambda x: -log_density(x[None])[0]):
        if not any(_same_hill(log_density, x, peak.centre) for peak in peaks):
            peak = _polish(log_density, x)
            if not any(_same_hill(log_density, peak.centre, other.centre) for other in peaks):
                peaks.append(peak)
    if not peaks:
        return []
    shares = softmax([log_density(peak.centre[None])[0] + peak.log_volume for peak in peaks])
    return [
        peaks[i]._replace(share=shares[i]) for i in np.argsort(-shares) if shares[i] > _NEGLIGIBLE
    ]


def _starts(log_density: LogDensity, start: Array) -> Array:
    """In boxes of growing size: the first points with any density, and the best of many."""
    box = 2 * sobol.stream(start.size, np.random.default_rng(0))(4096) - 1
    starts = [start[None]]
    for radius in _SEARCH_RADII:
        points = start + radius * box
        heights = log_density(points)
        starts += [points[heights > -np.inf][:_STARTS_PER_RADIUS], points[[heights.argmax()]]]
    points = np.concatenate(starts)
    return points[log_density(points) > -np.inf]


def _climb(log_density: LogDensity, start: Array, root: Array | None = None) -> Array:
    """By Nelder-Mead, which neither a kink nor a cliff can stop."""
    axes = 0.5 * np.eye(start.size) if root is None else root.T
    found = optimize.minimize(
        lambda x: -log_density(x[None])[0],
        start,
        method="Nelder-Mead",
        options={
            "initial_simplex": np.vstack([start, start + axes]),
            "xatol": np.inf,
            "fatol": 1e-3 if root is None else 1e-8,
            "maxfev": 300 * start.size,
        },
    )
    return found.x


def _same_hill(log_density: LogDensity, a: Array, b: Array) -> bool:
    heights = log_density(np.linspace(a, b, 33))
    return bool(heights.min() > heights[[0, -1]].min() - 0.5)


def _polish(log_density: LogDensity, centre: Array) -> Bump:
    root = np.eye(centre.size)
    for _ in range(4):
        root = _rescale(log_density, centre, _rotate(log_density, centre, root))
        centre = _climb(log_density, centre, root)
    return Bump(centre, root)


def _rescale(log_density: LogDensity, centre: Array, root: Array) -> Array:
    """Stretch each column to where the density has fallen as a normal's does in one sd."""
    steps = np.einsum("s,k,dc->cskd", [-1, 1], _STEPS, root)
    heights = log_density((centre + steps).reshape(-1, centre.size)).reshape(steps.shape[:-1])
    within = heights.max(1) > log_density(centre[None])[0] - 0.5
    return root * _STEPS[np.minimum(np.cumprod(within, axis=1).sum(1), _STEPS.size - 1)]


def _rotate(log_density: LogDensity, centre: Array, root: Array) -> Array:
    """Turn the columns to the principal axes of the curvature, by finite differences."""
    root = _rescale(log_density, centre, root)

    def fall(step: Array) -> float:
        return float(log_density(centre + np.outer([0, -1, 1], step)) @ [2, -1, -1])

    curvature = np.diag([fall(column) for column in root.T])
    for i, j in combinations(range(centre.size), 2):
        mixed = (fall(root[:, i] + root[:, j]) - fall(root[:, i] - root[:, j])) / 4
        curvature[i, j] = curvature[j, i] = mixed
    return root @ np.linalg.eigh(curvature)[1] if np.isfinite(curvature).all() else root
