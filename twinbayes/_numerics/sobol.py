"""Randomised Sobol points, which every quasi-Monte Carlo estimate here is made from.

Scrambling (Matoušek 1998) makes each point uniform and leaves the sequence as even as it was. So
does a random digital shift, which is cheaper: copies shifted independently give independent,
unbiased estimates, whose spread is the standard error (L'Ecuyer and Lemieux 2002).
"""

from collections.abc import Callable

import numpy as np
from scipy.stats import qmc

from twinbayes.values import Array

type Stream = Callable[[int], Array]
"""Gives the next n points of each copy, one a row and copy after copy, strictly within (0, 1)."""

_BITS = 30  # SciPy's default, which allows 10⁹ points


def stream(dimension: int, rng: np.random.Generator, copies: int = 1) -> Stream:
    """A scrambled sequence, or several digitally shifted ``copies`` of one."""
    engine = qmc.Sobol(dimension, bits=_BITS, rng=rng)
    shifts = np.zeros((dimension, 1, 1), np.uint32)
    if copies > 1:
        shifts = rng.integers(2**_BITS, size=(dimension, copies, 1), dtype=np.uint32)

    def next_points(n: int) -> Array:
        digits = (engine.random(n).T * 2.0**_BITS).astype(np.uint32)
        # Half a step of the lattice keeps the points off 0.
        return ((digits[:, None] ^ shifts).reshape(dimension, copies * n).T + 0.5) / 2.0**_BITS

    return next_points


def padded(leading: int, others: int, rng: np.random.Generator, copies: int = 1) -> Stream:
    """Sobol points in the ``leading`` dimensions, and Latin hypercubes in the others (Owen 1994).

    A few thousand Sobol points in many dimensions leave some pairs of them almost dependent, which
    can make one marginal far noisier than plain Monte Carlo would. A Latin hypercube never does.
    """
    first = stream(leading, rng, copies)

    def next_points(n: int) -> Array:
        return np.hstack([first(n), latin_hypercubes(n, others, rng, copies)])

    return next_points


def latin_hypercubes(n: int, dimension: int, rng: np.random.Generator, copies: int = 1) -> Array:
    """Independent ones of n points each, laid out as a ``Stream`` gives them."""
    strata = rng.permuted(np.tile(np.arange(n), (dimension, copies, 1)), axis=2)
    inside = (rng.integers(2**_BITS, size=strata.shape) + 0.5) / 2.0**_BITS
    return ((strata + inside) / n).reshape(dimension, copies * n).T
