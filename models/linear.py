"""A part of the regressions' twins: the whitened coefficients, the intercept and the likelihood.

A twin calls ``add_noise``, ``add_coefficients`` with its own prior, and ``observe``: see ridge.py.
"""

from typing import Any, Literal, NamedTuple

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from scipy import linalg

from twinbayes._runtime.threads import one_thread
from twinbayes.models import potentials
from twinbayes.models._extensions.whitening import whitened, whitened_flat
from twinbayes.models.compression import Design
from twinbayes.models.noise import Noise
from twinbayes.values import Array


class Tilted(NamedTuple):
    """intercept | w ~ Normal(mean − slope · w, sd), as in a posterior that serves as a prior."""

    mean: float
    sd: float
    slope: Array | float = 0.0


type Intercept = Literal["flat"] | tuple[float, float] | Tilted | None


def add_coefficients(
    prior: Any, design: Design, noise: Noise, intercept: Intercept, mean: Array, root: Array
) -> Any:
    """Add ``w``, whose ``prior`` is a ``.dist()``. It is None if X has no columns.

    The sampler sees ``w`` in coordinates that would be standard normal under a Gaussian prior with
    this ``mean`` and precision rootᵀ root, in the priors' unit. An approximation is enough.
    """
    if not mean.size:
        return None
    unit, p = noise.known or 1.0, mean.size
    # Least squares in (b + x₀ · w − y₀, w). Without an intercept the first is set by w.
    table = np.vstack([design.factor / unit, np.column_stack([np.zeros(p), root, root @ mean])])
    if intercept is None:
        table = table[:, 1:] + np.outer(table[:, 0], design.origin)
    elif intercept != "flat":
        b = Tilted(*intercept)
        belief = np.r_[1, b.slope - design.origin[:-1], b.mean - design.origin[-1]]
        table = np.vstack([table, belief / b.sd])
    factor = np.linalg.qr(table, mode="r")[-p - 1 : -1, -p - 1 :]
    whiten, target = factor[:, :-1], factor[:, -1]
    centre = pm.Data("w_centre", linalg.solve_triangular(whiten, target))
    with one_thread():  # BLAS's other threads would go on spinning while the chains run
        colour = pm.Data("w_colour", linalg.solve_triangular(whiten, np.eye(p)))
    return whitened("w", prior, centre, noise.unit, (pm.Data("w_whiten", whiten), colour))


def observe(design: Design, noise: Noise, intercept: Intercept, w: Any) -> None:
    """Add the intercept and y ~ Normal(intercept + X w, noise sd).

    A design that has kept its rows gives an observed ``y``; any other gives an equal Potential.
    """
    w = pt.zeros(0) if w is None else w
    b = _add_intercept(design, noise, intercept, w)
    if design.rows is not None:
        X, y = pm.Data("X", design.rows[0]), pm.Data("y_data", design.rows[1])
        pm.Normal("y", b + pt.dot(X, w), noise.sd, observed=y, shape=X.shape[0])
        return
    n, factor = pm.Data("n_rows", float(design.n)), pm.Data("rows_factor", design.factor)
    x0, y0 = pm.Data("x_origin", design.origin[:-1]), pm.Data("y_origin", design.origin[-1])
    residual = factor[:, 0] * (b + pt.dot(x0, w) - y0) + pt.dot(factor[:, 1:-1], w) - factor[:, -1]
    misfit = pt.sum(residual**2) / noise.sd**2
    potentials.likelihood("y", -(misfit + n * pt.log(2 * np.pi * noise.sd**2)) / 2)


def _add_intercept(design: Design, noise: Noise, intercept: Intercept, w: Any) -> Any:
    """The intercept, sampled relative to its best value for the current ``w``."""
    if intercept is None or (intercept == "flat" and not design.n):
        return 0.0  # with no data a flat prior stays improper, and cannot be sampled
    means = design.origin + design.factor[0, 1:] / (design.factor[0, 0] or 1)
    n = pm.Data("intercept_rows", float(design.n))
    fitted = pm.Data("y_mean", means[-1]) - pt.dot(pm.Data("x_mean", means[:-1]), w)
    if intercept == "flat":
        return whitened_flat("intercept", fitted, noise.sd / pt.sqrt(n))
    b = Tilted(*intercept)
    slope = pm.Data("intercept_slope", np.full(means.size - 1, b.slope))
    mean = pm.Data("intercept_mean", float(b.mean)) - pt.dot(slope, w)
    sd = pm.Data("intercept_sd", float(b.sd)) * noise.unit
    prior_rows = (noise.sd / sd) ** 2
    centre = (n * fitted + prior_rows * mean) / (n + prior_rows)
    spread = noise.sd / pt.sqrt(n + prior_rows)
    return whitened("intercept", pm.Normal.dist(mean, sd), centre, spread)
