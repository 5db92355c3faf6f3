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

_TAIL_COST = 0.05  # the variance that the least k adds to the log weights, at ⅔ k² a coordinate
_MOST_REGRESSORS = 9  # with more outer coordinates, their coefficients would be mostly noise
_MOST_RESIDUAL = 5.0
_MOST_CHANGE = 0.7  # of a coefficient in one step, beyond which first order will not do
_MOST_SKEW, _MOST_TAIL = 0.8, 1.0


class Curves(NamedTuple):
    """z = shift + scale · (exp(up y) − exp(−down y)), for each point and coordinate."""

    shift: Array
    scale: Array
    up: Array
    down: Array

    def forward(self, y: Array) -> tuple[Array, Array, Array]:
        """z, z′ and z″."""
        rising, falling = self.scale * np.exp(self.up * y), self.scale * np.exp(-self.down * y)
        z = self.shift + rising - falling
        rising *= self.up
        falling *= self.down
        return z, rising + falling, self.up * rising - self.down * falling

    def inverse(self, z: Array) -> Array:
        """y, by Newton's method on arsinh((z − shift) / 2 scale), which is nearly straight."""
        wanted, y = np.arcsinh((z - self.shift) / (2 * self.scale)), np.zeros(z.shape)
        for _ in range(8):
            found, slope, _ = self.forward(y)
            found = (found - self.shift) / (2 * self.scale)
            y -= (np.arcsinh(found) - wanted) * np.hypot(1, found) * 2 * self.scale / slope
        return y


class Skew(NamedTuple):
    """``weights[parameter, regressor, coordinate]``, for the parameters a, b, c and k."""

    weights: Array

    @classmethod
    def identity(cls, regressors: int, size: int) -> "Skew":
        """No correction yet, but for the heavier tails."""
        return cls(np.zeros((4, regressors if regressors <= _MOST_REGRESSORS else 1, size)))

    def curves(self, design: Array) -> Curves:
        """Those at the rows of regressors in ``design``."""
        regressors, size = self.weights.shape[1:]
        design = design[:, :regressors] if regressors > 1 else design[:1, :1]
        shift, log_scale, skew, tail = design @ self.weights
        skew = np.clip(skew, -_MOST_SKEW, _MOST_SKEW)
        least = np.sqrt(1.5 * _TAIL_COST / max(size, 4))
        h = np.sqrt(skew**2 / 4 + least + np.clip(tail, 0, _MOST_TAIL))
        return Curves(shift, np.exp(log_scale) / (2 * h), h + skew / 2, h - skew / 2)

    def refitted(self, design: Array, y: Array, residuals: Array, gain: float) -> "Skew":
        """A share ``gain`` of one step, from the score's ``residuals`` at ``y``."""
        design = design[:, : self.weights.shape[1]]
        r = np.clip(np.nan_to_num(residuals), -_MOST_RESIDUAL, _MOST_RESIDUAL)
        r0, r1, r2, r3 = r, r * y, r * (y**2 - 1) / 2, r * y * (y**2 - 3) / 6  # each over n!
        _, log_scale, _, tail = design @ self.weights
        # k has a floor, and a step that the floor stops must not move b either.
        r3 += np.maximum(-(tail / 1.5 + r3).mean(axis=0), 0)
        shift = np.exp(log_scale) * (r0 - r2 / 3)
        changes = np.stack([shift, r1 / 2 - 3 * r3 / 4, 2 * r2 / 3, 1.5 * r3])
        inverse = np.linalg.inv(design.T @ design + 0.01 * len(y) * np.eye(design.shape[1]))
        step = inverse @ design.T @ changes
        # Noise in thousands of coefficients would add up, so each is shrunk toward those of the
        # other coordinates (empirical Bayes).
        noise = np.diag(inverse)[:, None] * changes.var(axis=1, keepdims=True)
        common = step.mean(axis=2, keepdims=True)
        signal = np.maximum((step.var(axis=2) - noise.mean(axis=2))[..., None], 0)
        step = common + (step - common) * np.nan_to_num(signal / (signal + noise))
        step[1:] = np.clip(step[1:], -_MOST_CHANGE, _MOST_CHANGE)
        # First order overshoots, by about twofold at a skew of ½, and would swing to and fro.
        skew = np.maximum(np.abs(self.weights[2, 0]), np.abs(step[2, 0]))
        return Skew(self.weights + gain * step / (1 + 2 * skew))
