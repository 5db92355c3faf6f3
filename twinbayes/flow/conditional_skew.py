"""Mend a Laplace approximation's mean, spread, skew and tails, coordinate by coordinate.

A standard normal y becomes z = a + exp(b + c y / 2) sinh(h y) / h, where h² = c²/4 + k. That is
about a + eᵇ (y + c y² / 2 + k y³ / 6). The four parameters are linear in the regressors of the
outer coordinates, and k is kept above 0, so that both tails are heavier than normal.

If the score's residual is Σ rₙ Heₙ(y), in Hermite polynomials, the map y + Σ rₙ Heₙ(y) / (n + 1)
removes it to first order. So one regression is a natural-gradient step.
"""

from typing import NamedTuple

import numpy as np

from twinbayes.values import Array

_TAIL_COST = 0.1  # the variance that the least k adds to the log weights, at ⅔ k² a coordinate
_MOST_REGRESSORS = 9  # with more outer coordinates, their slopes would be mostly noise
_MOST_RESIDUAL = 5.0
_MOST_CHANGE = 0.7  # of a coefficient in one step, beyond which first order will not do
_MOST_SKEW, _MOST_TAIL = 0.8, 1.0


class Skew(NamedTuple):
    """``weights[parameter, regressor, coordinate]``, for the parameters a, b, c and k."""

    weights: Array

    @classmethod
    def identity(cls, regressors: int, size: int) -> "Skew":
        """No correction yet, but for the heavier tails."""
        return cls(np.zeros((4, regressors if regressors <= _MOST_REGRESSORS else 1, size)))

    def forward(self, design: Array, y: Array) -> tuple[Array, Array, Array]:
        """z, z′ and z″ at ``y[s, which]``."""
        shift, scale, up, down = self._parameters(design)
        rising, falling = scale * np.exp(up * y), scale * np.exp(-down * y)
        bend = up**2 * rising - down**2 * falling
        return shift + rising - falling, up * rising + down * falling, bend

    def inverse(self, design: Array, z: Array) -> Array:
        """y, by bisection between ±64."""
        y = np.zeros_like(z)
        for step in 64 / 2.0 ** np.arange(1, 24):
            y += step * np.sign(z - self.forward(design, y)[0])
        return y

    def refitted(self, design: Array, y: Array, residuals: Array, weights: Array) -> "Skew":
        """One step, from the score ``residuals`` at ``y`` and a weight for each s."""
        design = design[:, : self.weights.shape[1]]
        residuals = np.clip(np.nan_to_num(residuals), -_MOST_RESIDUAL, _MOST_RESIDUAL)
        hermite = (1, y, (y**2 - 1) / 2, y * (y**2 - 3) / 6)  # each over n!
        r0, r1, r2, r3 = ((residuals * polynomial).mean(axis=1) for polynomial in hermite)
        _, log_scale, _, tail = design @ self.weights
        # k has a floor, and a step that the floor stops must not move b either.
        r3 = np.maximum(r3, -tail / 1.5)
        shift = np.exp(log_scale) * (r0 - r2 / 3)
        changes = np.stack([shift, r1 / 2 - 3 * r3 / 4, 2 * r2 / 3, 1.5 * r3])
        weighted = design.T * (weights / weights.sum())
        step = np.linalg.solve(weighted @ design + 0.01 * np.eye(len(weighted)), weighted @ changes)
        step[1:] = np.clip(step[1:], -_MOST_CHANGE, _MOST_CHANGE)
        # First order overshoots, by about twofold at a skew of ½, and would swing to and fro.
        skew = np.maximum(np.abs(self.weights[2, 0]), np.abs(step[2, 0]))
        return Skew(self.weights + step / (1 + 2 * skew))

    def _parameters(self, design: Array) -> tuple[Array, Array, Array, Array]:
        """Those of z = shift + scale · (exp(up y) − exp(−down y))."""
        parameters = design[:, : self.weights.shape[1]] @ self.weights
        shift, log_scale, skew, tail = parameters[:, :, None]
        skew = np.clip(skew, -_MOST_SKEW, _MOST_SKEW)
        least = np.sqrt(1.5 * _TAIL_COST / max(self.weights.shape[2], 4))
        h = np.sqrt(skew**2 / 4 + least + np.clip(tail, 0, _MOST_TAIL))
        return shift, np.exp(log_scale) / (2 * h), h + skew / 2, h - skew / 2
