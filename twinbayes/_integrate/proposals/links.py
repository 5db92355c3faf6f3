"""Fixed curves for single coordinates, which undo a known distortion."""

from dataclasses import dataclass

import numpy as np

from twinbayes._integrate.proposals.layers import Trace
from twinbayes.values import Array

# These were set by judgement.
_MARGIN = 2.0  # logits beyond the outermost draws
_FURTHEST = 20.0  # a logit beyond which tanh(y/2) keeps too few digits to invert
_HEAVY = 8.0  # interquartile ranges from the median; a normal's draws stay within 4


@dataclass(frozen=True)
class _Link:
    """A rising curve for each of ``rows``, set by that row of ``weights``. It is not trained."""

    weights: Array
    rows: Array
    pace: float = 0.0

    def forward(self, x: Array, labels: Array) -> tuple[Array, Array]:
        y = x.copy()
        y[self.rows], slope, _ = self._curve(x[self.rows])
        return y, np.log(slope).sum(axis=0)

    def inverse(self, y: Array, labels: Array) -> tuple[Array, Array]:
        x = y.copy()
        x[self.rows] = self._undo(y[self.rows])
        return x, self.forward(x, labels)[1]

    def trace(self, x: Array, labels: Array, score: Array) -> Trace:
        y, score = x.copy(), score.copy()
        y[self.rows], slope, bend = self._curve(x[self.rows])
        score[self.rows] = score[self.rows] / slope - bend

        def pullback(g: Array) -> tuple[Array, Array]:
            inward = g.copy()
            inward[self.rows] *= slope
            return inward, np.zeros_like(self.weights)

        return Trace(y, np.log(slope).sum(axis=0), score, pullback)

    def _curve(self, x: Array) -> tuple[Array, Array, Array]:
        """The value y, the slope, and the derivative in y of the log slope."""
        raise NotImplementedError

    def _undo(self, y: Array) -> Array:
        raise NotImplementedError


class Logit(_Link):
    """y = 2 artanh(x): from bounded variables to the logits that a sampler works on.

    A likelihood has its structure (a rotation, a sphere, a parabola) in the variables as they were
    declared, and the logit bends it. Beyond the two values of y in ``weights`` the curve goes on
    straight, so that it maps the whole line onto itself.
    """

    @classmethod
    def around(cls, draws: Array, rows: Array) -> "Logit":
        ends = draws[rows].min(axis=1) - _MARGIN, draws[rows].max(axis=1) + _MARGIN
        return cls(np.clip(np.column_stack(ends), -_FURTHEST, _FURTHEST), rows)

    def _curve(self, x: Array) -> tuple[Array, Array, Array]:
        inside = np.clip(x, *np.hsplit(np.tanh(self.weights / 2), 2))
        slope = 2 / (1 - inside**2)
        return 2 * np.arctanh(inside) + slope * (x - inside), slope, inside * (x == inside)

    def _undo(self, y: Array) -> Array:
        inside = np.clip(y, *np.hsplit(self.weights, 2))
        x = np.tanh(inside / 2)
        return x + (y - inside) * (1 - x**2) / 2


class Sinh(_Link):
    """y = m + s sinh(x), with ``weights`` = [m, s]: from exponential tails to a power law's."""

    @classmethod
    def for_heavy_tails(cls, draws: Array) -> "Sinh":
        lower, median, upper = np.quantile(draws, [0.25, 0.5, 0.75], axis=1)
        weights = np.column_stack([median, upper - lower])
        reach = np.abs(draws - weights[:, :1]).max(axis=1)
        rows = np.flatnonzero((reach > _HEAVY * (upper - lower)) & (upper > lower))
        return cls(weights[rows], rows)

    def _curve(self, x: Array) -> tuple[Array, Array, Array]:
        centre, scale = np.hsplit(self.weights, 2)
        slope = scale * np.cosh(x)
        return centre + scale * np.sinh(x), slope, np.tanh(x) / slope

    def _undo(self, y: Array) -> Array:
        centre, scale = np.hsplit(self.weights, 2)
        return np.arcsinh((y - centre) / scale)
