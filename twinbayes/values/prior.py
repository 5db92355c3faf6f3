"""Priors beyond the conjugate ones, as both twins are given them."""

from collections.abc import Callable
from dataclasses import KW_ONLY, dataclass, field
from typing import Any

import numpy as np

from twinbayes.values.arrays import Array


@dataclass(frozen=True, eq=False)
class Prior:
    """Any continuous prior: its density for the reference, and its variable for the PyMC twin.

    ``tb.check`` holds the two to each other.

    Attributes
    ----------
    log_density
        The normalised log density, element by element, on NumPy arrays.
    build
        ``build(name)`` adds the variable to the open PyMC model and returns it. For a vector of
        independent values, such as regression coefficients, the call is ``build(name, shape=n)``.
    support
        ``(lower, upper)``, either of which may be infinite. By default, the parameter's range.
    knots
        Where the density has a spike too narrow to be found by search. Kinks and jumps need none.
    name
        What reports call it.

    Examples
    --------
    >>> import pymc as pm
    >>> rising = tb.Prior(lambda x: np.log(2 * x), lambda name: pm.Beta(name, 2, 1))
    >>> round(float(tb.cases.coin(1, 1, prior=rising).exact.mean["theta"]), 9)
    0.6
    """

    log_density: Callable[[Array], Array] = field(repr=False)
    build: Callable[..., Any] = field(repr=False)
    _: KW_ONLY
    support: tuple[float, float] | None = None
    knots: tuple[float, ...] = field(default=(), repr=False)
    name: str = "custom"


@dataclass(frozen=True)
class PointMass:
    """All the probability on one value."""

    at: float


@dataclass(frozen=True, eq=False)
class Mixture:
    """A prior or posterior made of conjugate parts. In logs, no weight can round to 0 for good."""

    log_weights: Array
    components: tuple[Any, ...]

    @property
    def weights(self) -> Array:
        """The probability of each component."""
        return np.exp(self.log_weights)


@dataclass(frozen=True, eq=False)
class LogisticNormal:
    """Probabilities softmax(z), with z ~ N(mean, cov).

    ``mean`` may be one number for all categories, and ``cov`` one variance or one for each.
    """

    mean: Array
    cov: Array
