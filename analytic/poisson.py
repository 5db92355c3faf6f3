"""Counts of events with a gamma prior on their rate.

λ ~ Gamma(shape, rate) and countᵢ ~ Poisson(λ · exposureᵢ), so
λ | data ~ Gamma(shape + Σ counts, rate + Σ exposures).
"""

from functools import partial
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from twinbayes.analytic._distributions import beta_gamma, count_predictives, special
from twinbayes.values import Array, Estimate, Fingerprint, Point, Reference, validate


class Gamma(NamedTuple):
    """A prior or posterior: as if ``shape`` events had been seen in an exposure of ``rate``."""

    shape: float
    rate: float


def update(prior: Gamma, counts: Array, exposure: Array) -> Gamma:
    """The posterior."""
    return Gamma(prior.shape + float(counts.sum(dtype=float)), prior.rate + float(exposure.sum()))


def log_evidence(prior: Gamma, counts: Array, exposure: Array) -> float:
    """log [Γ(a′) / b′^a′] / [Γ(a) / b^a] + Σ log (exposure^count / count!), primes after the data.

    >>> round(log_evidence(Gamma(1, 1), np.array([2]), np.array([1.0])), 6)
    -2.079442
    """
    return float(special.log_gamma_poisson(counts, exposure, *prior))


def mle(counts: Array, exposure: Array) -> Point | None:
    """Events per unit of exposure. None without data."""
    if not exposure.any():
        return None
    return {"rate": np.asarray(counts.sum(dtype=float) / exposure.sum())}


def mode(posterior: Gamma) -> Point:
    """The MAP estimate, which is 0 unless the shape exceeds 1."""
    return {"rate": np.asarray(max(posterior.shape - 1, 0) / posterior.rate)}


def log_density(posterior: Gamma, point: Point) -> Array:
    """The log posterior density."""
    return special.log_gamma_density(point["rate"], *posterior)


def sample(posterior: Gamma, size: int, rng: np.random.Generator) -> Point:
    """Independent draws."""
    return {"rate": rng.gamma(posterior.shape, 1 / posterior.rate, size)}


def predictive(posterior: Gamma, exposure: ArrayLike = 1.0) -> Any:
    """The negative binomial distribution of the count in a further exposure."""
    mean = validate.positive("exposure", exposure) * posterior.shape / posterior.rate
    return count_predictives.negative_binomial(posterior.shape, mean)


def reference(prior: Gamma, counts: Array, exposure: Array) -> Reference:
    """The posterior, evidence and predictive in one record."""
    posterior = update(prior, counts, exposure)
    return Reference(
        marginals={"rate": beta_gamma.gamma(posterior.shape, scale=1 / posterior.rate)},
        log_evidence=Estimate(log_evidence(prior, counts, exposure), data=Fingerprint.of(counts)),
        log_density=partial(log_density, posterior),
        sample=partial(sample, posterior),
        mle=mle(counts, exposure),
        map=mode(posterior),
        predictive=partial(predictive, posterior),
        posterior=posterior,
    )
