"""The conjugate prior of any exponential family with one natural parameter η.

p(x | η) = h(x) exp(η T(x) − A(η)) and p(η) = exp(η χ − ν A(η)) / Z(χ, ν). The posterior has
χ + Σ T(xᵢ) and ν + n, and the evidence is Π h(xᵢ) times the ratio of the two normalisers Z.
Z is found by quadrature, so a family needs no formula for it. This is the conjugate prior of
Diaconis and Ylvisaker (1979).
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from twinbayes._numerics import line
from twinbayes.values import Array, Estimate, Fingerprint, Point, Reference


@dataclass(frozen=True)
class Family:
    """A likelihood h(x) exp(η T(x) − A(η)). The functions work on NumPy arrays, element by element.

    Attributes
    ----------
    statistic
        The sufficient statistic T(x).
    log_base_measure
        log h(x), which is −inf where x is impossible.
    log_normalizer
        A(η).
    support
        The range of η on which A is finite.
    variable
        The name of η in the reference and in the PyMC model.
    """

    statistic: Callable[[Array], ArrayLike]
    log_base_measure: Callable[[Array], ArrayLike]
    log_normalizer: Callable[[Array], ArrayLike]
    support: tuple[float, float] = (-np.inf, np.inf)
    variable: str = "eta"


class Conjugate(NamedTuple):
    """A prior or posterior: as if ``nu`` observations whose statistics sum to ``chi`` were seen."""

    chi: float
    nu: float


def normalise(family: Family, prior: Conjugate) -> line.Posterior:
    """The distribution of η. Its ``log_evidence()`` is log Z, and not reliable if Z is infinite."""

    def log_kernel(eta: Array) -> Array:
        return eta * prior.chi - prior.nu * np.asarray(family.log_normalizer(eta))

    return line.normalise(log_kernel, family.support)


def update(prior: Conjugate, data: Array, family: Family) -> Conjugate:
    """The posterior."""
    return Conjugate(prior.chi + _total(family.statistic, data), prior.nu + data.size)


def log_evidence(prior: Conjugate, data: Array, family: Family) -> Estimate:
    """Σ log h(xᵢ) + log Z(χ + Σ T(xᵢ), ν + n) − log Z(χ, ν), with the quadratures' errors."""
    if not data.size:
        return Estimate(0.0)
    before = normalise(family, prior).log_evidence()
    after = normalise(family, update(prior, data, family)).log_evidence()
    return Estimate(
        _total(family.log_base_measure, data) + after.value - before.value,
        se=before.se + after.se,
        method="ratio of normalisers, by quadrature",
        reliable=before.reliable and after.reliable,
        warnings=after.warnings or before.warnings,
    )


def mle(data: Array, family: Family) -> Point | None:
    """The η at which the mean of T equals that in the data. None if that η is infinite."""
    if not data.size:
        return None
    likelihood = normalise(family, update(Conjugate(0, 0), data, family))
    return mode(likelihood, family) if likelihood.log_evidence().reliable else None


def mode(distribution: line.Posterior, family: Family) -> Point | None:
    """The MAP estimate of η."""
    best = distribution.mode()
    return None if best is None else {family.variable: np.asarray(best)}


def predictive(posterior: Conjugate, family: Family, x: ArrayLike) -> Array:
    """The probability, or density, of each value of a further observation."""
    x = np.asarray(x, dtype=float)
    log_z = normalise(family, posterior).log_evidence().value

    def probability(one: Array) -> float:
        log_base = _total(family.log_base_measure, one)
        if not log_base > -np.inf:
            return 0.0
        after = normalise(family, update(posterior, one, family)).log_evidence()
        return float(np.exp(log_base + after.value - log_z)) if after.reliable else np.nan

    return np.reshape([probability(one) for one in x.reshape(-1, 1)], x.shape)


def reference(prior: Conjugate, data: Array, family: Family) -> Reference:
    """The posterior, evidence and predictive in one record."""
    posterior, name = update(prior, data, family), family.variable
    eta = normalise(family, posterior)
    return Reference(
        marginals={name: eta},
        log_evidence=replace(log_evidence(prior, data, family), data=_fingerprint(data)),
        log_density=lambda point: eta.logpdf(point[name]),
        sample=lambda size, rng: {name: eta.ppf(rng.random(size))},
        cdf_error=eta.error,
        mle=mle(data, family),
        map=mode(eta, family),
        predictive=lambda x: predictive(posterior, family, x),
        posterior=posterior,
    )


def _fingerprint(data: Array) -> Fingerprint:
    """Whole numbers may be counts or measurements, so their reference measure is left unknown."""
    found = Fingerprint.of(data)
    return found if np.any(data % 1) else replace(found, measure=None)


def _total(function: Callable[[Array], ArrayLike], data: Array) -> float:
    with np.errstate(all="ignore"):
        return float(np.broadcast_to(function(data), data.shape).sum(dtype=float))
