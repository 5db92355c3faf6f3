"""Gradient descent from zero, stopped early, as the posterior mean under a Gaussian prior.

A step of size η on RSS/2 is w ← w + η Xᵀ(y − X w). Along a right singular vector of X with singular
value s, t steps cover the share 1 − (1 − ηs²)ᵗ of the way to least squares. A normal prior of sd τ
covers τ²s² / (σ² + τ²s²) of it. The two agree if

    τ² = σ² ((1 − ηs²)⁻ᵗ − 1) / s²,

which depends on X and never on y. As s → 0 it tends to σ²ηt, as for ridge with alpha = 1/(ηt).
Santos (1996) shows the equivalence, and Ali, Kolter and Tibshirani (2019) compare it with ridge.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from twinbayes.analytic import ridge
from twinbayes.analytic.gaussian_weights import Gaussian
from twinbayes.analytic.rows import Intercept, Rows, likelihood, triangle
from twinbayes.values import Array, Reference


class Spectrum(NamedTuple):
    """X's singular values, largest first, and its right singular vectors as rows."""

    singular_values: Array
    directions: Array


def spectrum(rows: Rows, intercept: Intercept) -> Spectrum:
    """That of X, centred if there is a flat intercept."""
    return Spectrum(*np.linalg.svd(likelihood(rows, intercept).design)[1:])


def descend(X: Array, y: Array, step_size: float, steps: int) -> Array:
    """The iterates themselves, one a row, starting with zero.

    >>> descend(np.array([[1.0]]), np.array([8.0]), step_size=0.5, steps=3).ravel()
    array([0., 4., 6., 7.])
    """
    path = np.zeros((steps + 1, X.shape[1]))
    for t in range(steps):
        path[t + 1] = path[t] + step_size * X.T @ (y - X @ path[t])
    return path


def shrinkage(singular_values: ArrayLike, step_size: float, steps: ArrayLike) -> Array:
    """The share of the least-squares coefficient reached: 1 − (1 − ηs²)ᵗ."""
    gain = step_size * np.square(singular_values)
    # Equal forms: for a small gain 1 − gain would round, and for one above 1 it has no log.
    slow = -np.expm1(np.multiply(steps, np.log1p(-np.minimum(gain, 0.5))))
    return np.where(gain < 0.5, slow, 1 - np.power(1 - gain, steps))


def ridge_shrinkage(singular_values: ArrayLike, alpha: ArrayLike) -> Array:
    """The same for ridge with scikit-learn's ``alpha``: s² / (s² + alpha)."""
    return np.square(singular_values) / (np.square(singular_values) + alpha)


def log_prior_sd(singular_values: ArrayLike, step_size: float, steps: int) -> Array:
    """log τ/σ along each direction, for ηs² < 1. It grows linearly in t, so τ soon overflows."""
    gain = np.maximum(step_size * np.square(singular_values), 1e-200)  # avoids 0/0; same limit
    growth = -steps * np.log1p(-gain)
    return (growth + np.log(-np.expm1(-growth) / gain * step_size)) / 2


def reference(prior: Gaussian, directions: Array, rows: Rows) -> Reference:
    """Ridge, with a ``prior`` on the coordinates of w along the ``directions``.

    The sds can span a hundred orders of magnitude, which only a diagonal matrix holds safely. So
    the data are rotated to the prior's axes, and the posterior is rotated back.
    """
    p = prior.columns
    with_y, with_intercept = np.eye(p + 1), np.eye(prior.mean.size)
    with_y[:-1, :-1] = with_intercept[-p:, -p:] = directions
    fit = ridge.fit(prior, rows._replace(mean=with_y @ rows.mean, root=rows.root @ with_y.T))
    mean, root = fit.posterior.mean @ with_intercept, fit.posterior.root @ with_intercept
    posterior = fit.posterior._replace(mean=mean, root=triangle(root))
    return ridge.report(fit._replace(posterior=posterior), rows, flat_prior=prior.flat)
