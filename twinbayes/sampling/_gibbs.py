"""Gibbs sampling on the compiled density, for models that NUTS cannot take.

PyMC's own Gibbs step calls back into Python for every state: 85 ms a draw on 5,000 hypotheses.
"""

from typing import Any

import numpy as np
import pymc as pm
import xarray as xr

from twinbayes._pymc import Density, compile_density
from twinbayes._pymc.prior_draws import finite_start
from twinbayes._runtime.native import compiled
from twinbayes.sampling.interface import of_any_model
from twinbayes.sampling.trees import labelled
from twinbayes.values import Array, InputError

_MOST_STATES = 1_000_000  # a wider discrete variable is slice sampled instead of enumerated
_MOST_STEPS_OUT = 50  # m in Neal (2003), figure 3; any value leaves the posterior invariant
_ADAPTATION_ROUNDS = 4  # times that the widths are set anew during warm-up


@of_any_model
def gibbs(
    model: pm.Model,
    *,
    seed: int | None = None,
    draws: int = 1000,
    chains: int = 4,
    tune: int = 400,
    thin: int = 3,
) -> xr.DataTree:
    """Update one coordinate at a time, and keep every ``thin``-th sweep.

    A finite discrete coordinate is drawn from its full conditional. Any other is slice sampled
    (Neal 2003), with a width learnt during warm-up.
    """
    density = compile_density(model)
    if not density.size:
        raise InputError("The model has no free variable to sample.")
    streams = np.random.default_rng(seed).spawn(chains)
    points = np.stack([_chain(density, rng, draws, tune, thin) for rng in streams])
    log_density = density.log_density(points.reshape(-1, density.size)).reshape(chains, draws)
    return labelled(density, points, {"lp": log_density}, "gibbs")


def possible_start(density: Density, rng: np.random.Generator) -> Array:
    """A start with a finite density. PyMC's own can be a hypothesis that the data rule out."""
    point = density.initial_point(rng)
    _sweeps(density, point, np.ones(density.size), rng, 1, 2)
    return point if np.isfinite(density.log_density(point[None])[0]) else finite_start(density, rng)


def _chain(density: Density, rng: np.random.Generator, draws: int, tune: int, thin: int) -> Array:
    point, widths = possible_start(density, rng), np.ones(density.size)
    for _ in range(_ADAPTATION_ROUNDS):
        warm_up = _sweeps(density, point, widths, rng, max(2, tune // _ADAPTATION_ROUNDS), thin)
        spread = 3 * np.abs(np.diff(warm_up, axis=0)).mean(axis=0)
        widths = np.where(spread > 0, spread, widths)
    return _sweeps(density, point, widths, rng, draws, thin)


def _sweeps(
    density: Density, point: Array, widths: Array, rng: np.random.Generator, draws: int, thin: int
) -> Array:
    """Move ``point`` in place, and return the kept sweeps."""
    kernel, constants = density.native
    whole = density.discrete
    low, high = density.supports().T
    states = np.where(high - low < _MOST_STATES, high - low + 1, 0).astype(np.int64)
    target = (constants, point, np.empty(density.size), np.empty(1))
    return _run(kernel.ctypes, target, whole, low.copy(), states, widths, rng, draws, thin)


@compiled
def _run(
    kernel: Any,
    target: Any,
    whole: Array,
    low: Array,
    states: Array,
    widths: Array,
    rng: Any,
    draws: int,
    thin: int,
) -> Array:
    point = target[1]
    kept = np.empty((draws, point.size))
    cumulative = np.empty(0)
    for sweep in range(draws * thin):
        for i in range(point.size):
            if not states[i]:
                _slice_step(kernel, target, i, widths[i], whole[i], rng)
                continue
            if point.size > 1 or sweep == 0:  # a lone variable's conditional never changes
                cumulative = _conditional(kernel, target, i, low[i], states[i])
            point[i] = low[i] + np.searchsorted(cumulative, rng.random() * cumulative[-1], "right")
        kept[sweep // thin] = point
    return kept


@compiled
def _conditional(kernel: Any, target: Any, i: int, low: float, states: int) -> Array:
    """Cumulative weights of the states; equal ones if all are impossible, so as to search on."""
    logs = np.empty(states)
    for state in range(states):
        logs[state] = _at(kernel, target, i, low + state, True)
    return np.cumsum(np.exp(logs - logs.max()) if logs.max() > -np.inf else np.ones(states))


@compiled
def _slice_step(kernel: Any, target: Any, i: int, width: float, whole: bool, rng: Any) -> None:
    """Step out, then shrink. A whole number is treated as the floor of a continuous one."""
    start = target[1][i] + (rng.random() if whole else 0.0)
    level = _at(kernel, target, i, start, whole) - rng.exponential()
    left = start - width * rng.random()
    right = left + width
    steps_left = int(_MOST_STEPS_OUT * rng.random())
    steps_right = _MOST_STEPS_OUT - 1 - steps_left
    while steps_left and _at(kernel, target, i, left, whole) > level:
        left, steps_left = left - width, steps_left - 1
    while steps_right and _at(kernel, target, i, right, whole) > level:
        right, steps_right = right + width, steps_right - 1
    while True:
        proposal = left + (right - left) * rng.random()
        if _at(kernel, target, i, proposal, whole) >= level or proposal == start:
            return
        left, right = (proposal, right) if proposal < start else (left, proposal)


@compiled
def _at(kernel: Any, target: Any, i: int, value: float, whole: bool) -> float:
    """Move coordinate i to ``value``, and return the log density there."""
    constants, point, gradient, out = target
    point[i] = np.floor(value) if whole else value
    kernel(point.size, point.ctypes, gradient.ctypes, out.ctypes, constants.ctypes)
    return -np.inf if np.isnan(out[0]) else out[0]
