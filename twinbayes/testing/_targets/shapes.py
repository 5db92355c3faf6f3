"""Posteriors that are far from Gaussian, each in one way."""

import numpy as np
import pymc as pm
from scipy import stats

from twinbayes.models import potentials
from twinbayes.testing._targets.specimen import Specimen, grid_draws, log_integral
from twinbayes.values import Array, Point


def skewed() -> Specimen:
    """Three probit observations along oblique, orthogonal directions: each has probability ½."""
    directions = stats.ortho_group.rvs(6, random_state=7)[:3]
    with pm.Model() as model:
        x = pm.Normal("x", shape=6)
        potentials.likelihood("y", pm.logcdf(pm.Normal.dist(), 4 * directions @ x))

    def generate(size: int, rng: np.random.Generator) -> Point:
        """Along each direction the posterior is a skew normal, and across them it is the prior."""
        x, along = (
            rng.normal(size=(size, 6)),
            stats.skewnorm.rvs(4, size=(size, 3), random_state=rng),
        )
        return {"x": x + (along - x @ directions.T) @ directions}

    return Specimen(model, 3 * np.log(0.5), generate=generate)


def heavy_tails() -> Specimen:
    """Five locations with Cauchy priors and one Cauchy observation each: tails like t with 3 df."""
    y = np.array([0.0, 0.5, -1, 1.5, 2])
    with pm.Model() as model:
        pm.Cauchy("y", pm.Cauchy("x", 0, 1, shape=5), 1, observed=y)

    def generate(size: int, rng: np.random.Generator) -> Point:
        """The prior is uniform in the angle arctan x."""

        def angles(observed: float) -> Array:
            def log_likelihood(angle: Array) -> Array:
                return stats.cauchy.logpdf(observed, np.tan(angle))

            return grid_draws(log_likelihood, size, rng, (-np.pi / 2, np.pi / 2, 4001))[0]

        return {"x": np.tan(np.column_stack([angles(observed) for observed in y]))}

    return Specimen(model, stats.cauchy.logpdf(y, 0, 2).sum(), generate=generate)


def student_t() -> Specimen:
    """A correlated multivariate t with 5 df, whose coordinates are all far out together."""
    with pm.Model() as model:
        pm.MvStudentT("x", nu=5, mu=np.zeros(8), scale=0.5 + 0.5 * np.eye(8))
    exact = stats.multivariate_t(shape=0.5 + 0.5 * np.eye(8), df=5)
    return Specimen(
        model, 0.0, generate=lambda size, rng: {"x": exact.rvs(size, rng).reshape(size, 8)}
    )


def banana() -> Specimen:
    """Only a + b² is observed."""
    with pm.Model() as model:
        pm.Normal("y", pm.Normal("a") + pm.Normal("b") ** 2, 0.5, observed=1.0)

    def log_joint(b: Array) -> Array:
        return stats.norm.logpdf(b) + stats.norm.logpdf(1, b**2, np.hypot(1, 0.5))

    def generate(size: int, rng: np.random.Generator) -> Point:
        (b,) = grid_draws(log_joint, size, rng, axis)
        return {"a": rng.normal(0.8 * (1 - b**2), np.sqrt(0.2)), "b": b}

    axis = (-6, 6, 601)
    return Specimen(model, log_integral(log_joint, axis), target_accept=0.95, generate=generate)


SPECIMENS = (skewed, heavy_tails, student_t, banana)
