"""A part of other twins: the variables that a twin samples and its exact answer integrates out.

``to_datatree`` must give them too, or PyMC would draw them from the prior and predict from that.
Given the twin's other variables they are independent of the data, so each has a short conditional.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
from scipy.special import softmax

from twinbayes.values import Array


def declare(variable: Any, draw: Callable[..., Array], *arguments: Any) -> None:
    """``draw(rng, *arguments)`` gives the variable, from the arguments' values at some draws.

    They may depend on the exact answer's variables, and on those declared earlier in the model.
    """
    variable.tag.conditional, variable.tag.arguments = draw, arguments


def as_it_is(rng: np.random.Generator, value: Array) -> Array:
    """A variable that the others determine."""
    return value


def standard_normal_unless(rng: np.random.Generator, used: Array, value: Array) -> Array:
    """An element that is not ``used`` keeps its prior."""
    return np.where(used, value, rng.normal(size=value.shape))


def beta_unless(rng: np.random.Generator, used: Array, value: Array, a: Array, b: Array) -> Array:
    """The same for a beta prior."""
    return np.where(used, value, rng.beta(a, b))


def categorical(rng: np.random.Generator, log_weights: Array) -> Array:
    """One index for each row."""
    return rng.multinomial(1, softmax(log_weights, axis=-1)).argmax(axis=-1)


def horseshoe_scale(rng: np.random.Generator, x: Array) -> Array:
    """λ given x, where x ~ Normal(0, λ) and λ is half Cauchy.

    With m = x²/2, t = m/λ² has a density proportional to exp(−t)/(m + t). It is drawn by rejection,
    under 1/(m + t) up to 1, and exp(−t)/(m + 1) beyond.
    """
    half_squares = np.maximum(x**2 / 2, np.finfo(float).tiny)
    t = np.full(x.shape, np.nan)
    while (left := np.isnan(t)).any():
        m = half_squares[left]
        side, place, test = rng.random((3, m.size))
        inner, outer = np.log1p(1 / m), np.exp(-1) / (m + 1)
        near = side * (inner + outer) < inner
        proposed = np.where(near, m * np.expm1(place * inner), 1 - np.log1p(-place))
        chance = np.where(near, np.exp(-proposed), (m + 1) / (m + proposed))
        t[left] = np.where(test < chance, proposed, np.nan)
    return np.sqrt(half_squares / t)
