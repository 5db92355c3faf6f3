"""The mean of a multivariate normal whose covariance Σ is known.

μ ~ N(m, S) and each row ~ N(μ, Σ). The posterior is normal: precisions add, S′⁻¹ = S⁻¹ + n Σ⁻¹,
and the mean is the precision-weighted average m′ = S′ (S⁻¹ m + n Σ⁻¹ x̄).
"""

from functools import partial
from typing import Any, NamedTuple

import numpy as np
from scipy import linalg, stats

from twinbayes.values import Array, Estimate, Fingerprint, Point, Reference


class Normal(NamedTuple):
    """A prior or posterior, over the means of the ``columns`` if those have names."""

    mean: Array
    cov: Array
    columns: tuple[str, ...] = ()


def update(prior: Normal, data: Array, cov: Array) -> Normal:
    """The posterior."""
    if not len(data):
        return prior
    # Least squares by QR, from the data's mean: summing two precisions could lose the smaller.
    centre = data.mean(axis=0)
    prior_rows, data_rows = _whitener(prior.cov), np.sqrt(len(data)) * _whitener(cov)
    q, r = linalg.qr(np.vstack([prior_rows, data_rows]), mode="economic")
    root = linalg.solve_triangular(r, np.eye(centre.size))
    pull = root @ q[: centre.size].T @ prior_rows @ (prior.mean - centre)
    return Normal(centre + pull, root @ root.T, prior.columns)


def log_evidence(prior: Normal, data: Array, cov: Array) -> float:
    """Σ log N(xᵢ | x̄, Σ) − log N(x̄ | x̄, Σ/n) + log N(x̄ | m, S + Σ/n).

    >>> round(log_evidence(Normal(np.zeros(1), np.eye(1)), np.array([[1.0]]), np.eye(1)), 6)
    -1.515512
    """
    if not len(data):
        return 0.0
    centre, cov_of_centre = data.mean(axis=0), cov / len(data)
    scatter = _log_normal(data - centre, cov).sum() - _log_normal(0 * centre, cov_of_centre)
    return float(scatter + _log_normal(centre - prior.mean, prior.cov + cov_of_centre))


def mle(data: Array) -> Point | None:
    """The mean of the rows. None without data."""
    return {"mu": data.mean(axis=0)} if len(data) else None


def mode(posterior: Normal) -> Point:
    """The MAP estimate, which is the posterior mean."""
    return {"mu": posterior.mean}


def log_density(posterior: Normal, point: Point) -> Array:
    """The log posterior density."""
    return _log_normal(np.asarray(point["mu"]) - posterior.mean, posterior.cov)


def sample(posterior: Normal, size: int, rng: np.random.Generator) -> Point:
    """Independent draws."""
    return {"mu": rng.multivariate_normal(posterior.mean, posterior.cov, size, method="cholesky")}


def predictive(posterior: Normal, cov: Array) -> Any:
    """The distribution of a further row, N(m′, S′ + Σ)."""
    root = np.linalg.cholesky(posterior.cov + cov)
    return stats.multivariate_normal(posterior.mean, stats.Covariance.from_cholesky(root))


def reference(prior: Normal, data: Array, cov: Array) -> Reference:
    """The posterior, evidence and predictive in one record."""
    posterior = update(prior, data, cov)
    return Reference(
        marginals={"mu": stats.norm(posterior.mean, np.sqrt(np.diag(posterior.cov)))},
        log_evidence=Estimate(log_evidence(prior, data, cov), data=Fingerprint.of(data)),
        log_density=partial(log_density, posterior),
        sample=partial(sample, posterior),
        mle=mle(data),
        map=mode(posterior),
        predictive=partial(predictive, posterior, cov),
        posterior=posterior,
    )


def _whitener(cov: Array) -> Array:
    return linalg.solve_triangular(np.linalg.cholesky(cov), np.eye(len(cov)), lower=True)


def _log_normal(deviations: Array, cov: Array) -> Array:
    whitener = _whitener(cov)
    squares = np.sum((deviations @ whitener.T) ** 2, axis=-1)
    return np.log(np.diag(whitener)).sum() - (squares + len(cov) * np.log(2 * np.pi)) / 2
