"""K categories with a Dirichlet prior.

θ ~ Dirichlet(α) and counts ~ Multinomial(n, θ), so θ | data ~ Dirichlet(α + counts).
"""

from functools import partial
from typing import NamedTuple

import numpy as np

from twinbayes.analytic._distributions import beta_gamma, special
from twinbayes.analytic._distributions.count_predictives import DirichletMultinomial
from twinbayes.values import Array, Estimate, Fingerprint, Point, Reference, validate


class Dirichlet(NamedTuple):
    """A prior or posterior: ``alpha`` acts as counts already seen in the categories ``labels``."""

    alpha: Array
    labels: tuple[str, ...] = ()


def update(prior: Dirichlet, counts: Array) -> Dirichlet:
    """The posterior."""
    return Dirichlet(prior.alpha + counts, prior.labels)


def log_evidence(prior: Dirichlet, counts: Array, *, sequence: bool = False) -> float:
    """log B(α + counts) / B(α), plus the multinomial coefficient unless ``sequence``.

    >>> round(log_evidence(Dirichlet(np.ones(3)), np.array([2, 0, 1])), 6)
    -2.302585
    """
    of_counts = special.log_dirichlet_multinomial(counts, prior.alpha)
    orders = special.log_multinomial_coefficient(counts) if sequence else 0
    return float(of_counts - orders)


def mle(counts: Array) -> Point | None:
    """Each category's share of the counts. None without data."""
    return {"theta": counts / counts.sum()} if counts.any() else None


def mode(posterior: Dirichlet) -> Point | None:
    """The MAP estimate. None where the density is flat, or infinite along a face."""
    excess = posterior.alpha - 1
    if excess.size == 2 and excess.min() < 0 <= excess.max():  # that face is a single point
        return {"theta": (excess >= 0).astype(float)}
    return {"theta": excess / excess.sum()} if excess.min() >= 0 and excess.any() else None


def log_density(posterior: Dirichlet, point: Point) -> Array:
    """The log posterior density."""
    return special.log_dirichlet(point["theta"], posterior.alpha)


def sample(posterior: Dirichlet, size: int, rng: np.random.Generator) -> Point:
    """Independent draws."""
    return {"theta": rng.dirichlet(posterior.alpha, size)}


def predictive(posterior: Dirichlet, observations: int = 1) -> DirichletMultinomial:
    """The distribution of further counts. For one observation its mean is each category's chance.

    >>> predictive(Dirichlet(np.array([3.0, 1.0, 4.0]))).mean()
    array([0.375, 0.125, 0.5  ])
    """
    return DirichletMultinomial(validate.whole("observations", observations), posterior.alpha)


def fingerprint(counts: Array, *, sequence: bool) -> Fingerprint:
    """Identifies the data as a Categorical or a Multinomial model would observe them."""
    return Fingerprint.of_tally(counts) if sequence else Fingerprint.of(counts)


def reference(prior: Dirichlet, counts: Array, *, sequence: bool = False) -> Reference:
    """The posterior, evidence and predictive in one record."""
    posterior = update(prior, counts)
    others = special.sum_of_others(posterior.alpha)
    return Reference(
        marginals={"theta": beta_gamma.beta(posterior.alpha, others)},
        log_evidence=Estimate(
            log_evidence(prior, counts, sequence=sequence),
            method=f"closed form, of {'one sequence' if sequence else 'the counts'}",
            data=fingerprint(counts, sequence=sequence),
        ),
        log_density=partial(log_density, posterior),
        sample=partial(sample, posterior),
        mle=mle(counts),
        map=mode(posterior),
        predictive=partial(predictive, posterior),
        posterior=posterior,
    )
