"""Linear regression with a Gaussian prior, and a known noise sd σ or an inverse gamma on σ².

With β = (intercept, w), the prior β ~ Normal(m, σ² (RᵀR)⁻¹) acts as more rows of data, R β ≈ R m.
The posterior mean is the least-squares fit to all the rows, and its R is their QR factor.
"""

from functools import partial
from typing import Any, NamedTuple

import numpy as np
from scipy import linalg

from twinbayes.analytic._distributions import inverse_gamma
from twinbayes.analytic._distributions.inverse_gamma import InverseGamma, NoiseSd
from twinbayes.analytic.gaussian_weights import Gaussian
from twinbayes.analytic.rows import Rows, triangle
from twinbayes.values import Array, Estimate, InputError, Marginal, Point, Reference, validate

# Singular values below this, times the number of columns, count as 0: ten times the tolerance of
# numpy.linalg.matrix_rank, as a margin for the rounding of the factorisations before.
_RANK_TOLERANCE = 10 * np.finfo(float).eps


class RidgeFit(NamedTuple):
    """A posterior, its log evidence, and the least value of ‖X β − y‖² + ‖R (β − m)‖²."""

    posterior: Gaussian
    log_evidence: float
    misfit: float


def fit(prior: Gaussian, rows: Rows) -> RidgeFit:
    """The posterior and the evidence, which come from the same factorisation."""
    if not rows.n:
        return RidgeFit(prior, 0.0, 0.0)
    design, target = _condensed(prior, rows)
    mean = prior.mean
    for _ in range(2):  # the second pass is iterative refinement: it fits the first's residuals
        residuals = np.append(target - design @ mean, prior.root @ (prior.mean - mean))
        factor = triangle(np.column_stack([np.vstack([design, prior.root]), residuals]))
        root, misfit = factor[:-1, :-1], float(factor[-1, -1] ** 2)
        mean = mean + linalg.solve_triangular(root, factor[:-1, -1])

    n = rows.n - prior.flat
    # The log Occam factor (MacKay 1992): the posterior's volume over the prior's.
    occam = np.log(np.diag(prior.root)[int(prior.flat) :]).sum() - np.log(np.diag(root)).sum()
    noise = prior.noise
    if isinstance(noise, InverseGamma):
        log_fit = float(inverse_gamma.log_evidence(noise, n, misfit))
        noise = inverse_gamma.update(noise, n, misfit)
    else:
        log_fit = -n * np.log(np.sqrt(2 * np.pi) * noise) - misfit / noise / noise / 2
    return RidgeFit(
        prior._replace(mean=mean, root=root, noise=noise), float(occam + log_fit), misfit
    )


def update(prior: Gaussian, rows: Rows) -> Gaussian:
    """The posterior."""
    return fit(prior, rows).posterior


def log_evidence(prior: Gaussian, rows: Rows) -> float:
    """log Normal(y; X m, σ² (I + X (RᵀR)⁻¹ Xᵀ)), averaged over σ if that is unknown.

    >>> prior = Gaussian(mean=np.zeros(1), root=np.eye(1), noise=1.0, has_intercept=False)
    >>> rows = tb.analytic.rows.summarise(np.array([[-1], [0], [1]]), np.array([-1, 0, 2]))
    >>> round(log_evidence(prior, rows), 6)
    -4.306122
    """
    return fit(prior, rows).log_evidence


def mle(prior: Gaussian, rows: Rows) -> Point | None:
    """Least squares. None if the columns are dependent, or fit y exactly while σ is unknown."""
    free_noise = isinstance(prior.noise, InverseGamma)
    factor = triangle(np.column_stack(_condensed(prior, rows)))
    if not rows.n or not _independent(factor if free_noise else factor[:-1, :-1], rows.n):
        return None
    point = prior.split(linalg.solve_triangular(factor[:-1, :-1], factor[:-1, -1]))
    return point | ({"noise_sd": np.asarray(factor[-1, -1] / rows.n**0.5)} if free_noise else {})


def mode(posterior: Gaussian) -> Point:
    """The MAP estimate: the mean of β, with the joint mode of σ (not of σ²)."""
    point, noise = posterior.split(posterior.mean), posterior.noise
    if isinstance(noise, InverseGamma):
        variance = 2 * noise.scale / (2 * noise.shape + 1 + posterior.mean.size)
        point["noise_sd"] = np.asarray(np.sqrt(variance))
    return point


def marginals(posterior: Gaussian) -> dict[str, Marginal]:
    """Normal for known noise, and otherwise Student-t."""
    spreads = posterior.split(posterior.spread(np.eye(posterior.mean.size)))
    means = posterior.split(posterior.mean)
    found = {name: posterior.around(means[name], spreads[name]) for name in means}
    if isinstance(posterior.noise, InverseGamma):
        found["noise_sd"] = NoiseSd(*posterior.noise)
    return found


def log_density(posterior: Gaussian, point: Point) -> Array:
    """The log posterior density."""
    noise: Any = posterior.noise
    of_noise: Any = 0.0
    if isinstance(noise, InverseGamma):
        sd = np.asarray(point["noise_sd"])
        noise, of_noise = np.where(sd > 0, sd, 1.0), NoiseSd(*noise).logpdf(sd)
    distance = np.linalg.norm((posterior.join(point) - posterior.mean) @ posterior.root.T, axis=-1)
    log_volume = posterior.mean.size * np.log(np.sqrt(2 * np.pi) * noise)
    return (
        of_noise + np.log(np.diag(posterior.root)).sum() - log_volume - (distance / noise) ** 2 / 2
    )


def sample(posterior: Gaussian, size: int, rng: np.random.Generator) -> Point:
    """Independent draws."""
    noise, z = posterior.noise, rng.standard_normal((posterior.mean.size, size))
    offsets = linalg.solve_triangular(posterior.root, z).T
    if not isinstance(noise, InverseGamma):
        return posterior.split(posterior.mean + noise * offsets)
    sd = np.sqrt(noise.scale / rng.gamma(noise.shape, size=size))
    return posterior.split(posterior.mean + sd[:, None] * offsets) | {"noise_sd": sd}


def predictive(posterior: Gaussian, X: Any, *, noise: bool = True) -> Any:
    """The distribution of y at each new row; or, without ``noise``, of intercept + X w.

    >>> exact = tb.cases.ridge([[99], [100], [101]], [-1, 0, 2], prior_sd=1, noise_sd=1).exact
    >>> exact.predictive([[100], [0]]).var().round(2).tolist()
    [1.33, 3334.67]
    """
    if posterior.flat:
        raise InputError("A flat intercept predicts nothing without data; give it a (mean, sd).")
    rows = validate.finite("X", X, 2)
    posterior.require_columns(rows.shape[1], getattr(X, "columns", None))
    design = posterior.design(rows)
    spread = np.hypot(posterior.spread(design), float(noise))
    # SciPy takes no scale of 0, which a row of zeros gives when there is no intercept or noise.
    return posterior.around(design @ posterior.mean, np.maximum(spread, 1e-150))


def reference(prior: Gaussian, rows: Rows) -> Reference:
    """The posterior, evidence and predictive in one record."""
    return report(fit(prior, rows), rows, flat_prior=prior.flat)


def report(fitted: RidgeFit, rows: Rows, *, flat_prior: bool) -> Reference:
    """The record of a fit. An intercept that is still flat has no marginal, and is left out."""
    posterior = proper = fitted.posterior
    if posterior.flat:
        proper = Gaussian(posterior.mean[1:], posterior.root[1:, 1:], posterior.noise, False)
    improper = ("intercept",) if flat_prior and rows.n else ()
    return Reference(
        marginals=marginals(proper),
        log_evidence=Estimate(fitted.log_evidence, improper=improper, data=rows.fingerprint),
        log_density=partial(log_density, proper),
        sample=partial(sample, proper),
        mle=mle(posterior, rows),
        map=mode(proper),
        predictive=partial(predictive, posterior),
        posterior=posterior,
    )


def _condensed(prior: Gaussian, rows: Rows) -> tuple[Array, Array]:
    """p + 2 rows with the data's sums of squares: one for the means, and the centred factor."""
    table = np.vstack([np.sqrt(rows.n) * rows.mean, rows.root])
    ones = np.sqrt(rows.n) * np.eye(len(table), int(prior.has_intercept))
    return np.column_stack([ones, table[:, :-1]]), table[:, -1]


def _independent(factor: Array, n: int) -> bool:
    """Whether the columns are independent beyond rounding, whatever their scales."""
    lengths = np.linalg.norm(factor, axis=0)
    if not lengths.all() or n < lengths.size:
        return False
    return bool(np.all(linalg.svdvals(factor / lengths) > lengths.size * _RANK_TOLERANCE))
