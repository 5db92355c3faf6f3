"""A curve for the distance from the origin: the layer for coordinates that go far out together."""

from dataclasses import dataclass

import numpy as np

from twinbayes.flow.layers import Trace
from twinbayes.flow.warp import Warp
from twinbayes.values import Array


@dataclass(frozen=True)
class Radial:
    """Keeps each point's direction, and warps u = √(2d) log(|x|/√d), which starts near N(0, 1)."""

    weights: Array
    pace: Array | float

    @classmethod
    def identity(cls) -> "Radial":
        warp = Warp.identity(1)
        return cls(warp.weights, warp.pace)

    def forward(self, x: Array, labels: Array) -> tuple[Array, Array]:
        u, unit, _ = _polar(x)
        moved, log_slope = Warp(self.weights, self.pace).forward(u, labels)
        log_scale = (moved - u)[0] * unit
        return x * np.exp(log_scale), log_slope + len(x) * log_scale

    def inverse(self, y: Array, labels: Array) -> tuple[Array, Array]:
        moved, unit, _ = _polar(y)
        u, log_slope = Warp(self.weights, self.pace).inverse(moved, labels)
        log_scale = (moved - u)[0] * unit
        return y * np.exp(-log_scale), log_slope + len(y) * log_scale

    def trace(self, x: Array, labels: Array, score: Array) -> Trace:
        u, unit, square = _polar(x)
        outward = (x * score).sum(axis=0)
        along = Warp(self.weights, self.pace).trace(u, labels, (outward + len(x))[None] * unit)
        log_scale = (along.y - u)[0] * unit
        scale = np.exp(log_scale)

        def with_outward(vector: Array, old: Array, new: Array) -> Array:
            """The vector with its inner product with x changed from ``old`` to ``new``."""
            return vector + x * ((new - old) / square)

        def pullback(g: Array) -> tuple[Array, Array]:
            inward = g * scale
            old = (x * inward).sum(axis=0)
            by_u, by_weights = along.pullback(old[None] * unit)
            return with_outward(inward, old, by_u[0] / unit), by_weights

        score = with_outward(score, outward, along.score[0] / unit - len(x)) / scale
        return Trace(x * scale, along.log_det + len(x) * log_scale, score, pullback)


def _polar(x: Array) -> tuple[Array, float, Array]:
    """u as a row, the change in log |x| for a unit of u, and |x|²."""
    square, unit = np.einsum("ij,ij->j", x, x), 1 / np.sqrt(2 * len(x))
    return np.log(square / len(x))[None] / (2 * unit), unit, square
