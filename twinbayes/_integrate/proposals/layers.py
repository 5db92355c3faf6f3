"""Invertible maps that bend a standard normal into the shape of a posterior.

Each has ``forward`` and ``inverse``, which both also return log |det| of the forward map, and
``trace``, the forward map with the derivatives that training needs. ``labels`` are features of
each point's discrete states, with a leading row of ones.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import NamedTuple, Protocol

import numpy as np
from scipy.special import ndtri

from twinbayes.values import Array

NO_LABELS = np.ones((1, 1))

type Pullback = Callable[[Array], tuple[Array, Array]]
"""From a gradient in a layer's output to the gradients in its input and in its weights."""


class Trace(NamedTuple):
    """A layer's output, and the score (∇ log density) there, given the score of its input."""

    y: Array
    log_det: Array
    score: Array
    pullback: Pullback


class Bijection(Protocol):
    """All that drawing and weighing points need of a layer."""

    def forward(self, x: Array, labels: Array) -> tuple[Array, Array]: ...
    def inverse(self, y: Array, labels: Array) -> tuple[Array, Array]: ...


class Layer(Bijection, Protocol):
    """``pace`` scales each weight's training steps to a like effect on the density."""

    @property
    def weights(self) -> Array: ...
    @property
    def pace(self) -> Array | float: ...
    def trace(self, x: Array, labels: Array, score: Array) -> Trace: ...


@dataclass(frozen=True)
class Affine:
    """y = b + A x, with ``weights`` = [b, A]."""

    weights: Array
    pace: Array | float = 0.0

    @cached_property
    def _log_det(self) -> Array:
        return np.linalg.slogdet(self.weights[:, 1:]).logabsdet

    @cached_property
    def _inverse(self) -> Array:
        return np.linalg.inv(self.weights[:, 1:])

    def forward(self, x: Array, labels: Array) -> tuple[Array, Array]:
        return self.weights[:, 1:] @ x + self.weights[:, :1], self._log_det

    def inverse(self, y: Array, labels: Array) -> tuple[Array, Array]:
        return self._inverse @ (y - self.weights[:, :1]), self._log_det

    def trace(self, x: Array, labels: Array, score: Array) -> Trace:
        def pullback(g: Array) -> tuple[Array, Array]:
            return self.weights[:, 1:].T @ g, np.column_stack([g.sum(axis=1), g @ x.T])

        return Trace(*self.forward(x, labels), self._inverse.T @ score, pullback)


@dataclass(frozen=True)
class Placement:
    """y = m + exp(s) x, where [m; s] = ``weights`` @ labels: each state has its place and scale."""

    weights: Array
    pace: Array | float = 0.0

    def forward(self, x: Array, labels: Array) -> tuple[Array, Array]:
        shift, log_scale = _halves(self.weights @ labels)
        return shift + np.exp(log_scale) * x, log_scale.sum(axis=0)

    def inverse(self, y: Array, labels: Array) -> tuple[Array, Array]:
        shift, log_scale = _halves(self.weights @ labels)
        return (y - shift) * np.exp(-log_scale), log_scale.sum(axis=0)

    def trace(self, x: Array, labels: Array, score: Array) -> Trace:
        shift, log_scale = _halves(self.weights @ labels)
        scale = np.exp(log_scale)

        def pullback(g: Array) -> tuple[Array, Array]:
            inward = g * scale
            every = np.broadcast_to(labels, (len(labels), g.shape[1]))
            return inward, np.vstack([g, inward * x]) @ every.T

        return Trace(shift + scale * x, log_scale.sum(axis=0), score / scale, pullback)


@dataclass(frozen=True)
class Coupling:
    """Rows ``moved`` become m + exp(s) x, where m and s are smooth functions of rows ``given``.

    This is what straightens a funnel or a banana. [m; s] = ``weights`` @ features, and each given
    coordinate u has the features u and √(1 + (u − k)²) for each of the ``knots`` k. They grow
    linearly, so a far point is not thrown much further.
    """

    weights: Array
    pace: Array | float
    given: slice | Array
    moved: slice | Array
    knots: tuple[float, ...]

    @classmethod
    def identity(
        cls, size: int, given: slice | Array, moved: slice | Array, knots: tuple[float, ...]
    ) -> "Coupling":
        n_features = len(np.arange(size)[given]) * (1 + len(knots))
        weights = np.zeros((2 * len(np.arange(size)[moved]), n_features))
        return cls(weights, 1.3 / np.sqrt(n_features), given, moved, knots)

    def forward(self, x: Array, labels: Array) -> tuple[Array, Array]:
        shift, log_scale = _halves(self._coefficients @ self._features(x))
        y = x.copy()
        y[self.moved] = shift + np.exp(log_scale) * x[self.moved]
        return y, log_scale.sum(axis=0)

    def inverse(self, y: Array, labels: Array) -> tuple[Array, Array]:
        shift, log_scale = _halves(self._coefficients @ self._features(y))
        x = y.copy()
        x[self.moved] = (y[self.moved] - shift) * np.exp(-log_scale)
        return x, log_scale.sum(axis=0)

    def trace(self, x: Array, labels: Array, score: Array) -> Trace:
        u, features = x[self.given], self._features(x)
        slopes = self._slopes(u, features[len(u) : -1].reshape(-1, *u.shape))
        shift, log_scale = _halves(self._coefficients @ features)
        scale = np.exp(log_scale)
        scaled = scale * x[self.moved]

        def to_given(g: Array) -> Array:
            by_feature = (self._coefficients[:, :-1].T @ g).reshape(-1, *u.shape)
            return by_feature[0] + (by_feature[1:] * slopes).sum(axis=0)

        def pullback(g: Array) -> tuple[Array, Array]:
            outer = np.vstack([g[self.moved], g[self.moved] * scaled])
            inward = g.copy()
            inward[self.moved] *= scale
            inward[self.given] += to_given(outer)
            return inward, outer @ features.T @ self._whitener.T

        y, score = x.copy(), score.copy()
        y[self.moved] = shift + scaled
        score[self.moved] /= scale
        score[self.given] -= to_given(
            np.vstack([score[self.moved], score[self.moved] * scaled + 1])
        )
        return Trace(y, log_scale.sum(axis=0), score, pullback)

    def regressors(self, x: Array) -> Array:
        """What the ``weights`` multiply."""
        return self._whitener @ self._features(x)

    def _features(self, x: Array) -> Array:
        """(feature · coordinate, point), with a last row of ones."""
        return hyperbolas(x[self.given], self.knots)

    def _slopes(self, u: Array, curved: Array) -> Array:
        """The derivatives in u of the features other than u itself."""
        return (u - np.reshape(self.knots, (-1, 1, 1))) / curved

    @cached_property
    def _coefficients(self) -> Array:
        return self.weights @ self._whitener

    @property
    def _whitener(self) -> Array:
        return _whitener(self.knots, self.weights.shape[1] // (1 + len(self.knots)))


def hyperbolas(u: Array, knots: tuple[float, ...]) -> Array:
    """The rows of u, then those of √(1 + (u − k)²) for each of the knots k, then a row of ones."""
    features = np.ones(((1 + len(knots)) * len(u) + 1, u.shape[1]))
    curved = features[len(u) : -1].reshape(len(knots), *u.shape)
    features[: len(u)] = u
    np.square(np.subtract(u, np.reshape(knots, (-1, 1, 1)), out=curved), out=curved)
    np.sqrt(np.add(curved, 1, out=curved), out=curved)
    return features


@lru_cache(maxsize=16)
def _whitener(knots: tuple[float, ...], coordinates: int) -> Array:
    """The weights act on centred, uncorrelated features, which train faster. This makes them."""
    u = 1.3 * ndtri(np.linspace(0, 1, 202)[1:-1])
    raw = hyperbolas(u[None], knots)[:-1]
    mixing = np.linalg.inv(np.linalg.cholesky(np.cov(raw)))
    constant = np.repeat(-mixing @ raw.mean(axis=1), coordinates)
    return np.column_stack([np.kron(mixing, np.eye(coordinates)), constant])


def _halves(array: Array) -> tuple[Array, Array]:
    return array[: len(array) // 2], array[len(array) // 2 :]
