"""A noisy curve and its polynomial features, which the experiments on overfitting share."""

from typing import Any

import numpy as np

from twinbayes._check.result import Result
from twinbayes.analytic import ridge
from twinbayes.cases.case import Case
from twinbayes.reports import EXACT, SAMPLED
from twinbayes.values import Array

DEGREE, TRUE_DEGREE, NOISE_SD, ROWS = 14, 2, 2.0, 21
X = np.linspace(-1, 1, ROWS)
GRID = np.linspace(-1, 1, 201)


def truth(x: Array) -> Array:
    """A parabola."""
    return -4 + 5 * x + 10 * x**2


def observe(rng: np.random.Generator, repeats: int | None = None) -> Array:
    """y at ``X``: one data set, or one a row."""
    return truth(X) + rng.normal(0, NOISE_SD, ROWS if repeats is None else (repeats, ROWS))


def features(x: Array, degree: int = DEGREE) -> Array:
    """x, x², … up to the ``degree``. The intercept stands for the constant."""
    return x[:, None] ** np.arange(1, degree + 1)


def error_on_new_data(fitted: Array) -> Array:
    """The expected squared error on new points, of a curve given on ``GRID`` (last axis)."""
    return np.mean((fitted - truth(GRID)) ** 2, axis=-1) + NOISE_SD**2


def sampled_curves(result: Result, design: Array) -> Array:
    """intercept + design @ w, a row for each of PyMC's draws."""
    w = result.draws["w"].reshape(-1, design.shape[1])
    return result.draws["intercept"].reshape(-1, 1) + w @ design.T


def draw_fit(axis: Any, y: Array, case: Case, result: Result, on_grid: Array) -> None:
    """The data, and the posterior of the curve by both routes. ``on_grid`` is its design."""
    exact = ridge.predictive(case.exact.posterior, on_grid, noise=False)
    band = np.quantile(sampled_curves(result, on_grid), [0.025, 0.975], axis=0)
    axis.fill_between(GRID, *band, color=SAMPLED, alpha=0.3, lw=0, label="PyMC's 95% band")
    axis.plot(GRID, exact.mean(), c=EXACT, label="exact mean and band")
    axis.plot(GRID, np.transpose(exact.interval(0.95)), c=EXACT, lw=0.7)
    axis.plot(GRID, truth(GRID), ":", c="black", lw=1, label="true curve")
    axis.plot(X, y, "o", c="black", ms=3)
    axis.set(xlabel="x", ylim=(-14, 20))
