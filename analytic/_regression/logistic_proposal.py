"""An importance proposal for logistic regression, from linear regressions on ``pseudo_data``.

Each component is the posterior under the true priors and a Gaussian likelihood. The logistic
likelihood has exponential tails, and under separation a whole cone on which it is nearly 1. So the
mixture is defensive (Hesterberg 1995): it also has flattened copies of that Gaussian, and copies
stretched along the cone. A pilot run sets their shares, to minimise the weights' variance.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy import special

from twinbayes.analytic._regression import mixture_proposal
from twinbayes.analytic._regression.conjugate_priors import NormalPriors
from twinbayes.analytic._regression.mixture_proposal import RegressionProposal, ScaledPoints
from twinbayes.analytic._regression.pseudo_data import PseudoData
from twinbayes.values import Array

type LogTarget = Callable[[Array, Array], Array]
"""From the intercepts and the coefficients, to the log of all factors but the latter's prior."""

# The (power, stretch) of each copy, chosen by trial. They decide only the precision.
_USUAL = ((1.0, 1.0), (0.55, 1.0))
_FURTHER = ((0.2, 1.0), (1.0, 0.5), (1.0, 2.0), (1.0, 5.0), (1.0, 20.0), (1.0, 100.0), (1e-6, 1.0))
_EVEN_ENOUGH = 0.8  # the effective share of the pilot from which the usual copies suffice
_LEAST_SHARE, _DEFENSIVE_SHARE = 0.01, 0.04
_PILOT_POINTS = 1024  # of each component


class LogisticComponent(NamedTuple):
    data: PseudoData
    sampler: RegressionProposal

    def intercept(self, v: Array) -> NormalPriors:
        return NormalPriors(self.data.offset - v @ self.data.slope, np.asarray(self.data.sd))

    def log_intercept(self, b: Array, v: Array) -> Array | float:
        return self.intercept(v).logpdf(b) if self.data.sd else 0.0


class Defensive(NamedTuple):
    """The first uniform picks the component, and the second gives the intercept."""

    components: tuple[LogisticComponent, ...]
    shares: Array

    def transport(self, uniforms: Array) -> tuple[Array, ScaledPoints, Array, Array]:
        """Intercepts, points, and the log densities of the mixture and of its first component."""
        picks, _ = mixture_proposal.pick(self.shares, uniforms)
        b, points, each = self.draw(picks, uniforms[:, 1:])
        return b, points, special.logsumexp(each, 0, self.shares[:, None]), each[0]

    def log_prior(self, points: ScaledPoints) -> Array:
        return self.components[0].sampler.log_prior(points)

    def draw(self, picks: Array, uniforms: Array) -> tuple[Array, ScaledPoints, Array]:
        """From the components that ``picks`` names, with the log density of each at every point."""
        size, p = picks.size, self.components[0].data.slope.size
        b, points = np.empty(size), ScaledPoints(np.empty((size, p)), *np.ones((2, size)))
        each = np.empty((len(self.components), size))
        for k in np.unique(picks):
            own, component = picks == k, self.components[k]
            drawn, each[k, own] = component.sampler.transport(uniforms[own, 1:])
            points.v[own], points.scale[own] = drawn.v, drawn.scale
            b[own] = component.intercept(drawn.v).ppf(uniforms[own, 0])
        for k, component in enumerate(self.components):
            if (others := picks != k).any():
                each[k, others] = component.sampler.log_density(points.at(others))
            each[k] += component.log_intercept(b, points.v)
        return b, points, each


def fit(
    copy: Callable[[float, float], LogisticComponent],
    log_target: LogTarget,
    dimension: int,
    *,
    costly: bool,
) -> Defensive:
    """``copy(power, stretch)`` makes a component. If those are ``costly``, few more are tried."""
    usual = tuple(copy(*kind) for kind in _USUAL)
    found, effective_share = _weighed(usual, log_target, dimension)
    if effective_share >= _EVEN_ENOUGH or (costly and effective_share >= _EVEN_ENOUGH / 4):
        return found
    further = tuple(copy(*kind) for kind in _FURTHER[:: 2 if costly else 1])
    return _weighed(usual + further, log_target, dimension)[0]


def _weighed(
    components: tuple[LogisticComponent, ...], log_target: LogTarget, dimension: int
) -> tuple[Defensive, float]:
    """The best mixture, and its effective sample size as a share of its points."""
    count = len(components)
    even = Defensive(components, np.full(count, 1 / count))
    uniforms = np.random.default_rng(0).random((count * _PILOT_POINTS, dimension - 1))
    b, points, each = even.draw(np.repeat(np.arange(count), _PILOT_POINTS), uniforms)
    of_pilot = special.logsumexp(each, 0) - np.log(count)
    log_joint = log_target(b, points.v) + even.log_prior(points)
    weights = special.softmax(mixture_proposal.log_ratio(log_joint, of_pilot))
    ratios, weights = np.exp(each[:, weights > 0] - of_pilot[weights > 0]), weights[weights > 0]

    # The second moment Σ w²/(shares · ratios) is convex, and these are its multiplicative updates.
    shares = even.shares
    for _ in range(200):
        shares = shares * np.sqrt(ratios @ (weights / (shares @ ratios)) ** 2)
        shares = np.maximum(shares / shares.sum(), 1e-9)
    shares[1] = max(shares[1], _DEFENSIVE_SHARE)
    # The flattest copy bounds the weights, however little of it a pilot asks for.
    shares[-1] = max(shares[-1], _LEAST_SHARE)
    shares = np.where(shares >= _LEAST_SHARE / 4, shares, 0)
    shares /= shares.sum()
    second_moment = len(uniforms) * np.sum(weights**2 / np.maximum(shares @ ratios, 1e-300))
    kept = tuple(component for component, share in zip(components, shares, strict=True) if share)
    return Defensive(kept, shares[shares > 0]), float(1 / second_moment)
