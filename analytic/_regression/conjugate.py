"""Posteriors that are mixtures of conjugate regressions: over subsets, or over a prior's scale.

Given its component, w is normal, and an unknown noise variance is inverse gamma. The component
enters the latter only through its misfit: the least value of the penalised sum of squares.
"""

from collections.abc import Callable, Iterable
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from scipy import special

from twinbayes.analytic._distributions import normal_mixture
from twinbayes.analytic._distributions.compound import (
    Compound,
    Deferred,
    TComponents,
    Transformed,
    WithAtom,
)
from twinbayes.analytic._distributions.inverse_gamma import NoiseSd
from twinbayes.analytic._distributions.mixtures import Atom
from twinbayes.analytic._distributions.normal_mixture import POOLING_ERROR, NormalMixture, Parts
from twinbayes.analytic._distributions.score_spline import TABULATION_ERROR
from twinbayes.analytic.linear import LinearProblem
from twinbayes.values import Array, Point
from twinbayes.values.marginals import Stack

MOST_PARTS = 1024  # in one marginal, before nearly equal ones are pooled
_NOISE_POOL_WIDTH = 0.02  # in sds of log σ²; pooling then moves a CDF by about 1e-5


class Fits(NamedTuple):
    """A row for each component, and a column for each linear function f · w.

    ``variances`` are in the square of the priors' unit, which is σ² if that is unknown.
    """

    weights: Array
    misfits: Array
    means: Array
    variances: Array


type Fitter = Callable[[Array], Iterable[Fits]]
"""From a row for each linear function to the components, some at a time."""


def log_integral_over_noise(problem: LinearProblem, misfit: Array) -> Array:
    """log ∫ exp(−misfit t²/2) times the noise's factor in the kernel; at t = 1 if it is known."""
    if problem.kernel.noise is None:
        return -misfit / 2
    shape, rate = problem.kernel.noise
    return special.gammaln(shape) - np.log(2) - shape * np.log(rate + misfit / 2)


def typical_variance(problem: LinearProblem, misfit: Array) -> Array:
    """1/E[t²], which stands for the square of the priors' unit in a Student-t marginal."""
    if problem.kernel.noise is None:
        return np.ones(np.shape(misfit))
    shape, rate = problem.kernel.noise
    return (rate + misfit / 2) / shape


def point(
    problem: LinearProblem, mean: Array, deviation: Array, misfit: Array, rng: np.random.Generator
) -> Point:
    """Draws of all the variables, from draws of a component and of w's standardised deviation."""
    unit = np.ones(len(mean))
    if problem.kernel.noise is not None:
        shape, rate = problem.kernel.noise
        unit = np.sqrt((rate + misfit / 2) / rng.gamma(shape, size=len(mean)))
    w = mean + unit[:, None] * deviation
    return problem.point(w, problem.noise_sd or unit, rng.standard_normal(len(mean)))


def mode(problem: LinearProblem, w: Array, misfit: float) -> Point:
    """The joint MAP estimate of a single component, whose posterior mean is w."""
    _, rate = problem.kernel.noise or (0, 0)
    return problem.point(w, problem.noise_sd or np.sqrt((2 * rate + misfit) / problem.mode_power))


def coefficients(problem: LinearProblem, fitter: Fitter, pool: bool) -> Stack:
    """The marginals of w. One that is left out of some components has a point mass at 0."""
    return Stack(_linear(problem, fitter(np.eye(problem.data.columns)), 0, 0, pool))


def intercept(problem: LinearProblem, fitter: Fitter, pool: bool) -> Any:
    """Its marginal."""
    offset, slope, sd = problem.given_w
    return _linear(problem, fitter(-slope[None]), offset, sd, pool)[0]


def predictive(
    problem: LinearProblem, fitter: Fitter, pool: bool, X: Any, *, noise: bool = True
) -> Stack:
    """The distribution of y at each new row; or, without ``noise``, of intercept + X w."""
    offset, slope, sd = problem.given_w
    fits = fitter(problem.new_rows(X) - slope)
    return Stack(_linear(problem, fits, offset, np.hypot(sd, noise), pool))


def noise_sd(problem: LinearProblem, fitter: Fitter) -> Transformed:
    """The marginal of an unknown σ. Its ``base`` is that of log σ²."""
    shape, rate = problem.kernel.noise or (0, 0)
    found = [(x.weights, x.misfits) for x in fitter(np.empty((0, problem.data.columns)))]
    weights, misfits = np.hstack(found)
    weights, rates = weights / weights.sum(), rate + misfits / 2
    standard, root = NoiseSd(shape, 1.0), weights @ np.sqrt(rates)
    between = standard.mean() ** 2 * (weights @ (np.sqrt(rates) - root) ** 2) if shape > 1 else 0
    moments = standard.mean() * root, np.sqrt(standard.std() ** 2 * (weights @ rates) + between)
    log_rates = np.log(rates)
    if weights.size > MOST_PARTS:
        steps = np.round(log_rates * np.sqrt(shape) / _NOISE_POOL_WIDTH)
        _, cell = np.unique(steps, return_inverse=True)
        totals = np.bincount(cell, weights)
        weights, log_rates = totals, np.bincount(cell, weights * log_rates) / totals
    return Transformed(
        Compound(weights, _LogInverseGamma(shape, log_rates[:, None])),
        lambda x: np.exp(x / 2),
        lambda sd: 2 * np.log(sd),
        lambda sd: 2 / sd,
        moments,
    )


def marginals(problem: LinearProblem, fitter: Fitter, pool: bool) -> dict[str, Any]:
    """Of ``w``, the intercept and the noise, as far as the problem has them."""
    found: dict[str, Any] = {}
    if problem.data.columns:
        found["w"] = Deferred(partial(coefficients, problem, fitter, pool))
    if problem.has_intercept:
        found["intercept"] = Deferred(partial(intercept, problem, fitter, pool))
    if problem.noise_sd is None:
        found["noise_sd"] = sd = Deferred(partial(noise_sd, problem, fitter))
        if problem.derived:
            found["log_noise_variance"] = Deferred(lambda: sd.base)
    return found


def cdf_error(pool: bool) -> float:
    """What ``marginals`` add to the error of the components' weights."""
    return POOLING_ERROR if pool else TABULATION_ERROR


def _linear(
    problem: LinearProblem, found: Iterable[Fits], offset: float, spread: float, pool: bool
) -> list[Any]:
    """Of offset + f · w + a normal of ``spread`` noise sds, for each function f."""
    extra = (spread * (problem.noise_sd or 1)) ** 2
    condensed = normal_mixture.pooled if pool else lambda parts: parts

    def columns(fits: Fits) -> list[Parts]:
        unit = typical_variance(problem, fits.misfits)
        pairs = zip(fits.means.T, fits.variances.T, strict=True)
        return [condensed(Parts(fits.weights, offset + m, (extra + v) * unit)) for m, v in pairs]

    pieces = zip(*map(columns, found), strict=True)
    return [_mixture(problem, condensed(Parts(*np.hstack(x))), pool) for x in pieces]


def _mixture(problem: LinearProblem, parts: Parts, pool: bool) -> Any:
    if problem.kernel.noise is None:
        return NormalMixture(parts, POOLING_ERROR * pool)
    weights, means, variances = (part[parts.variances > 0] for part in parts)
    if not weights.size:
        return Atom(0.0)
    components = TComponents(
        means[:, None], np.sqrt(variances)[:, None], 2 * problem.kernel.noise[0]
    )
    rest = Compound(weights / weights.sum(), components, cdf_error=cdf_error(pool))
    return WithAtom(1 - parts.weights[parts.variances == 0].sum(), rest)


class _LogInverseGamma(NamedTuple):
    """log σ², where σ² ~ InverseGamma(shape, rate), as ``compound.Components``."""

    shape: float
    log_rate: Array

    def bulk(self) -> tuple[Array, Array]:
        mean, variance = self.moments()
        return mean, np.sqrt(variance)

    def moments(self) -> tuple[Array, Array]:
        variance = np.full(self.log_rate.shape, special.zeta(2, self.shape))
        return self.log_rate - special.digamma(self.shape), variance

    def cdf_and_pdf(self, x: Array) -> tuple[Array, Array]:
        standard, sd = NoiseSd(self.shape, 1.0), np.exp(np.clip(x - self.log_rate, -600, 600) / 2)
        return standard.cdf(sd), standard.pdf(sd) * sd / 2
