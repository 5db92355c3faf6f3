"""What a marginal posterior offers, and the tabulated ones that a reference is saved with."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any, Protocol

import numpy as np
from numpy.typing import ArrayLike

from twinbayes.values.arrays import Array


class Marginal(Protocol):
    """One variable's marginal posterior, element by element, as a frozen SciPy distribution is.

    ``mean()`` has the variable's shape, and ``cdf`` and ``ppf`` broadcast against that shape.
    A discrete variable takes whole numbers and also has ``pmf``. A continuous one may have
    ``pdf``; if it has point masses too, it lists where they are in an attribute ``atoms``.
    """

    def mean(self) -> Any: ...
    def std(self) -> Any: ...
    def cdf(self, x: Any, /) -> Any: ...
    def ppf(self, q: Any, /) -> Any: ...


@dataclass(frozen=True, eq=False)
class Stack:
    """The marginals of an array's elements, as one marginal that broadcasts against its ``shape``.

    By default the array is a vector.
    """

    parts: Sequence[Any] = field(repr=False)
    shape: tuple[int, ...] | None = None

    def mean(self) -> Array:
        return self._shaped([part.mean() for part in self.parts])

    def std(self) -> Array:
        return self._shaped([part.std() for part in self.parts])

    def var(self) -> Array:
        return self.std() ** 2

    def interval(self, probability: float) -> tuple[Array, Array]:
        """Equal-tailed."""
        return self.ppf((1 - probability) / 2), self.ppf((1 + probability) / 2)

    @property
    def mean_error(self) -> Array:
        """The standard error of each mean."""
        return self._shaped([getattr(part, "mean_error", 0.0) for part in self.parts])

    @property
    def cdf_error(self) -> float:
        """The largest error of any element's CDF."""
        return max((getattr(part, "cdf_error", 0.0) for part in self.parts), default=0.0)

    @property
    def atoms(self) -> tuple[float, ...]:
        """Where any element has a point mass."""
        return tuple({at for part in self.parts for at in getattr(part, "atoms", ())})

    def cdf(self, x: ArrayLike) -> Array:
        return self._each([part.cdf for part in self.parts], x)

    @property
    def pdf(self) -> Callable[[ArrayLike], Array]:
        """The density. If some element has none, neither has the stack this attribute."""
        return partial(self._each, [part.pdf for part in self.parts])

    def ppf(self, q: ArrayLike) -> Array:
        return self._each([part.ppf for part in self.parts], q)

    def _shaped(self, elements: Sequence[float]) -> Array:
        return np.reshape(elements, -1 if self.shape is None else self.shape)[()]

    def _each(self, methods: Sequence[Callable[[Array], Array]], x: ArrayLike) -> Array:
        full = np.asarray(x, dtype=float) + self._shaped([0.0] * len(methods))
        columns = np.reshape(full, (-1, len(methods))).T.copy()
        for column, method in zip(columns, methods, strict=True):
            column[:] = method(column)
        return columns.T.reshape(np.shape(full))[()]


@dataclass(frozen=True, eq=False)
class Histogram:
    """One number's distribution: its CDF at some ``edges``, with straight lines between.

    A point mass is a step between two adjacent floats. ``cdf_error`` is a standard error.
    """

    edges: Array = field(repr=False)
    levels: Array = field(repr=False)
    moments: tuple[float, float]
    cdf_error: float

    @property
    def atoms(self) -> tuple[float, ...]:
        """Where it has a point mass."""
        steps = (np.nextafter(self.edges[:-1], np.inf) == self.edges[1:]) & (
            np.diff(self.levels) > 0
        )
        return tuple(self.edges[1:][steps].tolist())

    def mean(self) -> float:
        return self.moments[0]

    def std(self) -> float:
        return self.moments[1]

    def cdf(self, x: ArrayLike) -> Array:
        return np.interp(np.asarray(x, dtype=float), self.edges, self.levels, left=0, right=1)

    def ppf(self, q: ArrayLike) -> Array:
        q = np.asarray(q, dtype=float)
        right = np.clip(np.searchsorted(self.levels, q), 1, self.edges.size - 1)
        low, high = self.edges[right - 1], self.edges[right]
        with np.errstate(invalid="ignore", divide="ignore"):
            short = (self.levels[right] - q) / (self.levels[right] - self.levels[right - 1])
        inside = high - np.clip(np.nan_to_num(short), 0, 1) * (high - low)
        return np.where(np.nextafter(low, np.inf) == high, high, inside)


class Steps(Stack):
    """The marginals of whole numbers. A state that no point fell on is rare, not impossible."""

    def pmf(self, x: ArrayLike) -> Array:
        return np.maximum(self.cdf(x) - self.cdf(np.subtract(x, 1)), np.finfo(float).eps)

    def ppf(self, q: ArrayLike) -> Array:
        return np.ceil(super().ppf(q))
