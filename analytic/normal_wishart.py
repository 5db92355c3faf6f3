"""A multivariate normal with neither its mean μ nor its precision Λ known.

Λ ~ Wishart(ν, V), μ | Λ ~ N(m, (κΛ)⁻¹) and each row ~ N(μ, Λ⁻¹). The posterior has the same form:
κ′ = κ + n, ν′ = ν + n, m′ = (κ m + n x̄) / κ′ and
V′⁻¹ = V⁻¹ + Σ (xᵢ − x̄)(xᵢ − x̄)ᵀ + (κ n / κ′)(x̄ − m)(x̄ − m)ᵀ.
"""

from functools import partial
from typing import NamedTuple

import numpy as np

from twinbayes.analytic._distributions import wishart
from twinbayes.analytic._distributions.multivariate_t import MultivariateT
from twinbayes.analytic._distributions.student_t import student_t
from twinbayes.analytic._distributions.wishart_elements import WishartElements
from twinbayes.values import Array, Estimate, Fingerprint, Point, Reference


class NormalWishart(NamedTuple):
    """A prior or posterior, worth ``kappa`` rows for the mean and ``nu`` for the precision."""

    mean: Array
    kappa: float
    nu: float
    scale: Array
    columns: tuple[str, ...] = ()


def update(prior: NormalWishart, data: Array) -> NormalWishart:
    """The posterior."""
    if not len(data):
        return prior
    kappa = prior.kappa + len(data)
    mean = prior.kappa / kappa * prior.mean + len(data) / kappa * data.mean(axis=0)
    scale = wishart.updated_scale(prior.scale, _deviations(prior, data))
    return NormalWishart(mean, kappa, prior.nu + len(data), scale, prior.columns)


def log_evidence(prior: NormalWishart, data: Array) -> float:
    """log [Γ_d(ν′/2) |V′|^(ν′/2)] / [Γ_d(ν/2) |V|^(ν/2)] + (d/2) log(κ/κ′) − (n d / 2) log π.

    >>> round(log_evidence(NormalWishart(np.zeros(1), 1, 1, np.eye(1)), np.array([[0.0]])), 6)
    -1.491303
    """
    n, d = data.shape
    if not n:
        return 0.0
    of_precision = wishart.log_evidence(prior.nu, prior.scale, _deviations(prior, data), n)
    return float(of_precision - d / 2 * np.log1p(n / prior.kappa))


def mle(data: Array) -> Point | None:
    """The mean and the inverse covariance of the rows. None where that has no inverse."""
    if len(data) <= data.shape[1]:
        return None
    shifted = data - data[0]  # makes a constant column exactly 0
    precision = wishart.mle(shifted - shifted.mean(axis=0))
    return None if precision is None else {"mu": data.mean(axis=0), "precision": precision}


def mode(posterior: NormalWishart) -> Point | None:
    """The joint MAP estimate, m and (ν − d) V. None unless ν > d."""
    excess = posterior.nu - posterior.mean.size
    return {"mu": posterior.mean, "precision": excess * posterior.scale} if excess > 0 else None


def log_density(posterior: NormalWishart, point: Point) -> Array:
    """The log posterior density."""
    mean, kappa, nu, scale, _ = posterior
    roots = wishart.roots(point["precision"])
    squares = np.sum(np.vecmat(np.asarray(point["mu"]) - mean, roots) ** 2, axis=-1)
    of_mean = mean.size * np.log(kappa / (2 * np.pi)) + wishart.log_det(roots) - kappa * squares
    joint = wishart.log_density(nu, scale, roots) + of_mean / 2
    return np.where(np.isnan(joint), -np.inf, joint)


def sample(posterior: NormalWishart, size: int, rng: np.random.Generator) -> Point:
    """Independent draws."""
    roots = wishart.sample_roots(posterior.nu, posterior.scale, size, rng)
    noise = rng.standard_normal((size, posterior.mean.size, 1)) / np.sqrt(posterior.kappa)
    mu = posterior.mean + np.linalg.solve(roots.mT, noise)[..., 0]
    return {"mu": mu, "precision": roots @ roots.mT}


def predictive(posterior: NormalWishart) -> MultivariateT:
    """The Student t distribution of a further row, with ν − d + 1 degrees of freedom."""
    return _student(posterior, 1 + 1 / posterior.kappa)


def reference(prior: NormalWishart, data: Array) -> Reference:
    """The posterior, evidence and predictive in one record."""
    posterior = update(prior, data)
    mu = _student(posterior, 1 / posterior.kappa)
    return Reference(
        marginals={
            "mu": student_t(mu.df, mu.loc, np.sqrt(np.diag(mu.shape))),
            "precision": WishartElements(posterior.nu, posterior.scale),
        },
        log_evidence=Estimate(log_evidence(prior, data), data=Fingerprint.of(data)),
        log_density=partial(log_density, posterior),
        sample=partial(sample, posterior),
        mle=mle(data),
        map=mode(posterior),
        predictive=partial(predictive, posterior),
        posterior=posterior,
    )


def _deviations(prior: NormalWishart, data: Array) -> Array:
    """Rows whose scatter is V′⁻¹ − V⁻¹."""
    centre, weight = data.mean(axis=0), len(data) * (prior.kappa / (prior.kappa + len(data)))
    return np.vstack([data - centre, np.sqrt(weight) * (centre - prior.mean)])


def _student(posterior: NormalWishart, spread: float) -> MultivariateT:
    """N(m, spread · Λ⁻¹), averaged over Λ."""
    df = posterior.nu - (posterior.mean.size - 1)
    return MultivariateT(df, posterior.mean, spread / df * wishart.inverse(posterior.scale))
