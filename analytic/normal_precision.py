"""The precision matrix of a multivariate normal whose mean μ is known.

Λ ~ Wishart(ν, V), with mean ν V, and each row ~ N(μ, Λ⁻¹). The posterior is Wishart(ν + n, V′)
with V′⁻¹ = V⁻¹ + Σ (xᵢ − μ)(xᵢ − μ)ᵀ. In d dimensions ν is any real number above d − 1.
"""

from functools import partial
from typing import NamedTuple

import numpy as np

from twinbayes.analytic._distributions import wishart
from twinbayes.analytic._distributions.multivariate_t import MultivariateT
from twinbayes.analytic._distributions.wishart_elements import WishartElements
from twinbayes.values import Array, Estimate, Fingerprint, Point, Reference


class Wishart(NamedTuple):
    """A prior or posterior: as if ``nu`` rows with a scatter of ``scale``⁻¹ had been seen."""

    nu: float
    scale: Array
    columns: tuple[str, ...] = ()


def update(prior: Wishart, data: Array, mean: Array) -> Wishart:
    """The posterior."""
    scale = wishart.updated_scale(prior.scale, data - mean)
    return Wishart(prior.nu + len(data), scale, prior.columns)


def log_evidence(prior: Wishart, data: Array, mean: Array) -> float:
    """log [Γ_d(ν′/2) |V′|^(ν′/2)] / [Γ_d(ν/2) |V|^(ν/2)] − (n d / 2) log π.

    >>> round(log_evidence(Wishart(1, np.eye(1)), np.array([[1.0]]), np.zeros(1)), 6)  # a Cauchy
    -1.837877
    """
    return wishart.log_evidence(prior.nu, prior.scale, data - mean, len(data))


def mle(data: Array, mean: Array) -> Point | None:
    """The inverse of the mean scatter. None where the rows do not span every direction."""
    precision = wishart.mle(data - mean)
    return None if precision is None else {"precision": precision}


def mode(posterior: Wishart) -> Point | None:
    """The MAP estimate (ν − d − 1) V. None unless ν > d + 1: else no interior point is highest."""
    excess = posterior.nu - len(posterior.scale) - 1
    return {"precision": excess * posterior.scale} if excess > 0 else None


def log_density(posterior: Wishart, point: Point) -> Array:
    """The log posterior density."""
    return wishart.log_density(posterior.nu, posterior.scale, wishart.roots(point["precision"]))


def sample(posterior: Wishart, size: int, rng: np.random.Generator) -> Point:
    """Independent draws."""
    roots = wishart.sample_roots(posterior.nu, posterior.scale, size, rng)
    return {"precision": roots @ roots.mT}


def predictive(posterior: Wishart, mean: Array) -> MultivariateT:
    """The Student t distribution of a further row, with ν − d + 1 degrees of freedom."""
    df = posterior.nu - (mean.size - 1)
    return MultivariateT(df, mean, wishart.inverse(posterior.scale) / df)


def reference(prior: Wishart, data: Array, mean: Array) -> Reference:
    """The posterior, evidence and predictive in one record."""
    posterior = update(prior, data, mean)
    return Reference(
        marginals={"precision": WishartElements(posterior.nu, posterior.scale)},
        log_evidence=Estimate(log_evidence(prior, data, mean), data=Fingerprint.of(data)),
        log_density=partial(log_density, posterior),
        sample=partial(sample, posterior),
        mle=mle(data, mean),
        map=mode(posterior),
        predictive=partial(predictive, posterior, mean),
        posterior=posterior,
    )
