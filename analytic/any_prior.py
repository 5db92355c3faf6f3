"""The coin and the Poisson counts under any continuous prior, by adaptive quadrature."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from scipy import stats

from twinbayes._numerics import line
from twinbayes._numerics.axis import Place
from twinbayes.analytic import coin as conjugate_coin
from twinbayes.analytic import poisson as conjugate_poisson
from twinbayes.analytic import univariate
from twinbayes.analytic._distributions import orders, special
from twinbayes.values import Array, Estimate, Fingerprint, Point, Prior, Reference, validate


def coin(prior: Prior, heads: int, tails: int, *, sequence: bool = False) -> Reference:
    """The evidence is ∫ Binomial(heads | heads + tails, θ) prior(θ) dθ."""
    _, upper = prior.support or (0, 1)

    def log_likelihood(at: Place) -> Array:
        chances = np.stack([at.x, 1 - upper + np.exp(at.log_below_upper)], axis=-1)
        return special.log_multinomial([heads, tails], chances)

    posterior = univariate.update(prior, log_likelihood)
    estimate = posterior.log_evidence()
    estimate = estimate if heads + tails else replace(estimate, value=0.0)
    mle = conjugate_coin.mle(heads, tails)
    of_counts = _reference("theta", posterior, estimate, mle, partial(_more_heads, posterior))
    data = conjugate_coin.fingerprint(heads, tails, sequence=sequence)
    return orders.restate(of_counts, [heads, tails], sequence, data)


def poisson(prior: Prior, counts: Array, exposure: Array) -> Reference:
    """The evidence is ∫ Π Poisson(countᵢ | λ · exposureᵢ) prior(λ) dλ."""
    events, total = counts.sum(dtype=float), exposure.sum()
    posterior = univariate.update(prior, lambda at: -special.deviance(events, at.x * total))
    fitted = exposure * (events / total if total else 0)
    at_mle = -(special.deviance(counts, fitted) + special.factorial_remainder(counts)).sum()
    relative = posterior.log_evidence()
    value = relative.value + float(at_mle) if total else 0.0
    log_evidence = replace(relative, value=value, data=Fingerprint.of(counts))
    mle = conjugate_poisson.mle(counts, exposure)
    return _reference("rate", posterior, log_evidence, mle, partial(_more_events, posterior))


def _reference(
    name: str,
    posterior: line.Posterior,
    log_evidence: Estimate,
    mle: Point | None,
    predictive: Callable[..., Any],
) -> Reference:
    mode = posterior.mode()
    return Reference(
        marginals={name: posterior},
        log_evidence=log_evidence,
        log_density=lambda point: posterior.logpdf(point[name]),
        sample=lambda size, rng: {name: posterior.ppf(rng.random(size))},
        cdf_error=posterior.error,
        mle=mle,
        map=None if mode is None else {name: np.asarray(mode)},
        predictive=predictive,
        posterior=posterior,
    )


def _more_heads(posterior: line.Posterior, tosses: int = 1) -> Any:
    """The distribution of the number of heads in further tosses."""
    n = validate.whole("tosses", tosses)
    mean, variance = posterior.mean(), posterior.std() ** 2
    moments = n * mean, n * mean * (1 - mean) + n * (n - 1) * variance
    return _averaged(posterior, stats.binom, lambda theta: (n, theta), moments, largest=n)


def _more_events(posterior: line.Posterior, exposure: float = 1.0) -> Any:
    """The distribution of the count in a further exposure."""
    length = float(validate.positive("exposure", exposure, 0))
    mean = length * posterior.mean()
    moments = mean, mean + (length * posterior.std()) ** 2
    return _averaged(posterior, stats.poisson, lambda rate: (rate * length,), moments, np.inf)


def _averaged(
    posterior: line.Posterior,
    family: Any,
    arguments: Callable[[Array], tuple[Any, ...]],
    moments: tuple[float, float],
    largest: float,
) -> Any:
    """A SciPy count distribution, averaged over the posterior: one quadrature a probability."""

    def log_average(log_probability: Any, counts: Array) -> Array:
        def at_count(k: float) -> float:
            return posterior.log_expectation(lambda at: log_probability(k, *arguments(at.x)))

        return np.vectorize(at_count, otypes=[float])(counts)

    class Averaged(stats.rv_discrete):  # type: ignore[misc]
        def _logpmf(self, k: Array) -> Array:
            return log_average(family.logpmf, k)

        def _pmf(self, k: Array) -> Array:
            return np.exp(self._logpmf(k))

        def _cdf(self, k: Array) -> Array:
            return np.exp(log_average(family.logcdf, k))

        def _stats(self) -> tuple[Any, ...]:
            return *moments, None, None

        def _rvs(self, size: Any = None, random_state: Any = None) -> Array:
            parameter = posterior.ppf(random_state.random(size))
            return family.rvs(*arguments(parameter), random_state=random_state)

    return Averaged(a=0, b=largest, name="predictive")()
