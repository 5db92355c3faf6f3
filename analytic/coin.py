"""A coin with a Beta prior.

θ ~ Beta(a, b) and heads ~ Binomial(heads + tails, θ), so θ | data ~ Beta(a + heads, b + tails).
"""

from functools import partial
from typing import Any, NamedTuple

import numpy as np

from twinbayes.analytic._distributions import special
from twinbayes.analytic._distributions.beta_quantiles import QuickBeta
from twinbayes.values import Array, Estimate, Fingerprint, Point, Reference, validate


class Beta(NamedTuple):
    """A prior or posterior: ``a`` and ``b`` act as counts of heads and tails already seen."""

    a: float
    b: float


def update(prior: Beta, heads: int, tails: int) -> Beta:
    """The posterior."""
    return Beta(prior.a + heads, prior.b + tails)


def log_evidence(prior: Beta, heads: int, tails: int, *, sequence: bool = False) -> float:
    """log B(a + heads, b + tails) / B(a, b), plus the binomial coefficient unless ``sequence``.

    >>> round(log_evidence(Beta(1, 1), 2, 8), 6)
    -2.397895
    """
    of_counts = special.log_dirichlet_multinomial([heads, tails], prior)
    orders = special.log_multinomial_coefficient([heads, tails]) if sequence else 0
    return float(of_counts - orders)


def log_bayes_factor_against_fair(prior: Beta, heads: int, tails: int) -> float:
    """Log evidence for an unknown θ minus that for θ = 1/2. Counts and sequence give the same."""
    return log_evidence(prior, heads, tails) - float(special.log_multinomial([heads, tails], 0.5))


def mle(heads: int, tails: int) -> Point | None:
    """The share of heads. None without data."""
    return {"theta": np.asarray(heads / (heads + tails))} if heads + tails else None


def mode(posterior: Beta) -> Point | None:
    """The MAP estimate. None where the density is flat or peaks at both ends."""
    a, b = posterior
    if a > 1 and b > 1:
        return {"theta": np.asarray((a - 1) / ((a - 1) + (b - 1)))}
    if a == b or max(a, b) < 1:
        return None
    return {"theta": np.asarray(float(a > b))}


def log_density(posterior: Beta, point: Point) -> Array:
    """The log posterior density."""
    theta = np.asarray(point["theta"], dtype=float)
    return special.log_dirichlet(np.stack([theta, 1 - theta], axis=-1), posterior)


def sample(posterior: Beta, size: int, rng: np.random.Generator) -> Point:
    """Independent draws."""
    return {"theta": rng.beta(*posterior, size)}


def predictive(posterior: Beta, tosses: int = 1) -> Any:
    """The beta-binomial distribution of the number of heads in further tosses."""
    from twinbayes.analytic._distributions.count_predictives import beta_binomial

    return beta_binomial(validate.whole("tosses", tosses), *posterior)


def fingerprint(heads: int, tails: int, *, sequence: bool) -> Fingerprint:
    """Identifies the data as a Bernoulli or a Binomial model would observe them."""
    if sequence:
        return Fingerprint.of_tally([tails, heads])
    return Fingerprint.of(heads, trials=heads + tails)


def reference(prior: Beta, heads: int, tails: int, *, sequence: bool = False) -> Reference:
    """The posterior, evidence and predictive in one record."""
    posterior = update(prior, heads, tails)
    return Reference(
        marginals={"theta": QuickBeta(*posterior)},
        log_evidence=Estimate(
            log_evidence(prior, heads, tails, sequence=sequence),
            method=f"closed form, of {'one sequence' if sequence else 'the counts'}",
            data=fingerprint(heads, tails, sequence=sequence),
        ),
        log_density=partial(log_density, posterior),
        sample=partial(sample, posterior),
        mle=mle(heads, tails),
        map=mode(posterior),
        predictive=partial(predictive, posterior),
        posterior=posterior,
    )
