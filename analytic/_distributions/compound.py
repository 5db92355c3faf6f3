"""Compound distributions: a family of distributions, averaged over the nodes of a quadrature rule.

A sum over hundreds of nodes is too slow for every draw of every element. So on first use each
element's CDF is tabulated: see ``score_spline``.
"""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple, Protocol

import numpy as np
from numpy.typing import ArrayLike
from scipy import special

from twinbayes._numerics import line
from twinbayes.analytic._distributions.score_spline import TABULATION_ERROR, Spline, tabulate
from twinbayes.values import Array

_NUMBERS_AT_A_TIME = 2**18


class Components(Protocol):
    """Distributions on the whole line. Arrays are indexed by node and element."""

    def bulk(self) -> tuple[Array, Array]:
        """A rough centre and width of each."""

    def moments(self) -> tuple[Array, Array]:
        """The mean and variance of each."""

    def cdf_and_pdf(self, x: Array) -> tuple[Array, Array]:
        """At one value for each element."""


class TComponents(NamedTuple):
    """Student-t components, which are normal if ``df`` is infinite."""

    loc: Array
    scale: Array
    df: float = np.inf

    def bulk(self) -> tuple[Array, Array]:
        return self.loc, self.scale

    def moments(self) -> tuple[Array, Array]:
        inflation = 1 / (1 - 2 / self.df) if self.df > 2 else np.inf
        return self.loc * (1 if self.df > 1 else np.nan), inflation * self.scale**2

    def cdf_and_pdf(self, x: Array) -> tuple[Array, Array]:
        z, df = (x - self.loc) / self.scale, self.df
        if np.isinf(df):
            return special.ndtr(z), np.exp(-(z**2) / 2) / (np.sqrt(2 * np.pi) * self.scale)
        log_kernel = -(df + 1) / 2 * np.log1p(z**2 / df) - special.betaln(0.5, df / 2)
        return special.stdtr(df, z), np.exp(log_kernel) / (np.sqrt(df) * self.scale)


@dataclass(frozen=True, eq=False)
class Compound:
    """The average of ``components`` under ``weights``, with the methods of a SciPy distribution.

    ``layout`` has the variable's shape, and says which element of the components each of its own
    is. ``cdf_error`` includes the quadrature's error, which only the caller knows. Nor can finitely
    many nodes show that a variance is infinite: ``finite_variance`` says so.
    """

    weights: Array = field(repr=False)
    components: Components = field(repr=False)
    layout: Array = field(repr=False, default_factory=lambda: np.zeros((), int))
    cdf_error: float = TABULATION_ERROR
    finite_variance: bool | Array = field(repr=False, default=True)

    def mean(self) -> Array:
        return self._moments[0][self.layout]

    def std(self) -> Array:
        return np.sqrt(self.var())

    def var(self) -> Array:
        return np.where(self.finite_variance, self._moments[1][self.layout], np.inf)[()]

    def cdf(self, x: ArrayLike) -> Array:
        return special.ndtr(self._spline.score(*self._paired(x))[0])

    def pdf(self, x: ArrayLike) -> Array:
        """From the sum itself, which keeps its digits far out in the tails too."""
        values, elements = self._paired(x)
        count = 1 + values.size * self.weights.size // _NUMBERS_AT_A_TIME
        blocks = zip(*(np.array_split(a.ravel(), count) for a in (values, elements)), strict=True)
        found = [self.weights @ self._of(which).cdf_and_pdf(at)[1] for at, which in blocks]
        return np.concatenate(found).reshape(values.shape)[()]

    def ppf(self, q: ArrayLike) -> Array:
        return self._spline.inverse(*self._paired(special.ndtri(q)))

    def interval(self, probability: float) -> tuple[Array, Array]:
        """Equal-tailed."""
        return self.ppf((1 - probability) / 2), self.ppf((1 + probability) / 2)

    def rough_quantiles(self) -> Array:
        """A row of points for each of several levels, without the cost of tabulating the CDFs.

        They are the same quantile of the components' centres, and of a normal about that.
        """
        centres, widths = np.broadcast_arrays(*self.components.bulk())
        scores = np.linspace(-2, 2, 9)
        options: Any = {"axis": 0, "weights": self.weights, "method": "inverted_cdf"}
        between = np.quantile(centres, special.ndtr(scores), **options)
        return between + scores[:, None] * np.quantile(widths, 0.5, **options) / 2

    def _of(self, elements: Array) -> Components:
        """The components, which are named tuples, with only these columns of their arrays."""
        given: Any = self.components
        return given._make(part[:, elements] if np.ndim(part) else part for part in given)

    def _paired(self, x: ArrayLike) -> tuple[Array, ...]:
        return np.broadcast_arrays(np.asarray(x, dtype=float), self.layout)

    @cached_property
    def _moments(self) -> tuple[Array, Array]:
        means, variances = self.components.moments()
        mean = self.weights @ means
        return mean, self.weights @ (variances + np.nan_to_num(means - mean) ** 2)

    @cached_property
    def _spline(self) -> Spline:
        centres, widths = self.components.bulk()
        centre = self.weights @ centres
        width = np.exp(self.weights @ np.log(np.hypot(widths, centres - centre)))
        return tabulate(
            lambda x: self.weights @ np.array(self.components.cdf_and_pdf(x)), centre, width
        )


@dataclass(frozen=True, eq=False)
class Transformed:
    """The distribution of an increasing function of ``base``, with its mean and sd given."""

    base: Any
    forward: Callable[[Any], Array]
    inverse: Callable[[Any], Array]
    inverse_slope: Callable[[Any], Array]
    moments: tuple[Array, Array]

    @property
    def cdf_error(self) -> float:
        return float(getattr(self.base, "cdf_error", 0.0))

    def mean(self) -> Array:
        return self.moments[0]

    def std(self) -> Array:
        return self.moments[1]

    def cdf(self, x: ArrayLike) -> Array:
        with np.errstate(divide="ignore", over="ignore"):
            return self.base.cdf(self.inverse(np.clip(x, *self._ends)))

    def pdf(self, x: ArrayLike) -> Array:
        x = np.asarray(x, dtype=float)
        with np.errstate(divide="ignore", invalid="ignore"):
            density = self.base.pdf(self.inverse(x)) * self.inverse_slope(x)
        return np.where((self._ends[0] < x) & (x < self._ends[1]), density, 0.0)

    def ppf(self, q: ArrayLike) -> Array:
        with np.errstate(divide="ignore"):
            return self.forward(self.base.ppf(q))

    @property
    def _ends(self) -> Array:
        with np.errstate(divide="ignore"):
            return self.forward(np.array([-np.inf, np.inf]))


def logarithm(positive: line.Posterior, power: float) -> Transformed:
    """The distribution of the log of a power of a positive variable, such as log σ² from σ."""
    weights = positive.integral.weights
    logs = power * positive.axis.place(positive.integral.nodes).log_above_lower
    mean = np.asarray((weights * logs).sum())
    return Transformed(
        positive,
        lambda x: power * np.log(np.maximum(x, 0)),
        lambda log: np.exp(log / power),
        lambda log: np.exp(log / power) / power,
        (mean, np.sqrt((weights * (logs - mean) ** 2).sum())),
    )


@dataclass(frozen=True, eq=False)
class WithAtom:
    """One number that follows ``rest`` with probability ``share``, and else is exactly 0.

    ``pdf`` leaves the point mass out.
    """

    share: float
    rest: Any

    @property
    def atoms(self) -> tuple[float, ...]:
        return (0.0,) if self.share < 1 else ()

    @property
    def cdf_error(self) -> float:
        return float(self.rest.cdf_error)

    def mean(self) -> float:
        return float(self.share * self.rest.mean())

    def std(self) -> float:
        between = (1 - self.share) * np.nan_to_num(self.rest.mean()) ** 2
        return float(np.sqrt(self.share * (self.rest.std() ** 2 + between)))

    def cdf(self, x: ArrayLike) -> Array:
        return self.share * self.rest.cdf(x) + (1 - self.share) * np.greater_equal(x, 0)

    def pdf(self, x: ArrayLike) -> Array:
        return self.share * self.rest.pdf(x)

    def ppf(self, q: ArrayLike) -> Array:
        q, below = np.asarray(q, dtype=float), self.share * self.rest.cdf(0.0)
        within = np.where(q > below, 1 - (1 - q) / self.share, q / self.share)
        on_atom = (below < q) & (q <= below + (1 - self.share))
        return np.where(on_atom, 0.0, self.rest.ppf(np.clip(within, 0, 1)))


@dataclass(frozen=True, eq=False)
class Deferred:
    """A marginal that is worked out on first use, so that an evidence need not wait for it."""

    make: Callable[[], Any]

    @cached_property
    def _made(self) -> Any:
        return self.make()

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(name)
        return getattr(self._made, name)
