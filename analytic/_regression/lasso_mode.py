"""The lasso's MAP estimate, with exact zeros and no tolerance to choose."""

import numpy as np
from scipy import optimize

from twinbayes.values import Array


def minimise(design: Array, response: Array, rate: Array) -> Array:
    """A v that minimises ‖design v − response‖²/2 + Σ rateⱼ |vⱼ|.

    The fit f = design v is the shortest vector with |designᵀ (response − f)| ≤ rate. Non-negative
    least squares solves that in finitely many steps, and its multipliers are v's positive and
    negative parts (least distance programming; Lawson and Hanson 1974).

    >>> minimise(np.eye(2), np.array([3.0, 0.5]), np.ones(2)).round(12)
    array([2., 0.])
    """
    size, lengths = np.linalg.norm(response) or 1.0, _lengths(design)
    columns = np.hstack([design / lengths, -design / lengths])
    slack = (columns.T @ response - np.tile(rate / lengths, 2)) / size
    multipliers, _ = optimize.nnls(
        np.vstack([columns, slack]), np.append(np.zeros(len(design)), 1), maxiter=50 * slack.size
    )
    above, below = np.split(multipliers / (1 - slack @ multipliers), 2)
    return (above - below) * size / lengths


def is_unique(design: Array, response: Array, rate: Array, v: Array) -> bool:
    """Whether the columns at their bound are independent, which duplicated ones are not."""
    tied = (v != 0) | (np.abs(design.T @ (response - design @ v)) > rate * (1 - 1e-9))
    columns = (design / _lengths(design))[:, tied]
    return not tied.any() or bool(np.linalg.matrix_rank(columns, rtol=1e-13) == tied.sum())


def best_inverse_sd(
    design: Array, response: Array, rate: Array, power: float, noise_rate: float
) -> float:
    """The t that maximises power log t − noise_rate t² − (that minimum, for the response times t).

    This is concave in t, so its slope has one root.
    """

    def slope(log_t: float) -> float:
        t = np.exp(log_t)
        residual = t * response - design @ minimise(design, t * response, rate)
        return float(power - 2 * noise_rate * t**2 - t * response @ residual)

    # The roots for a fit that explains nothing, and for one that explains all.
    total = response @ response
    low, high = np.log(power / (2 * noise_rate + total * np.array([1, 1e-24]))) / 2
    return float(np.exp(optimize.brentq(slope, low - 0.1, high + 0.1, xtol=1e-13)))


def _lengths(design: Array) -> Array:
    lengths = np.linalg.norm(design, axis=0)
    return np.where(lengths > 0, lengths, 1)
