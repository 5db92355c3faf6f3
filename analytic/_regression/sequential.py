"""An importance sampler for a Gaussian likelihood times independent priors, with even weights.

1. Expectation propagation (Minka 2001) puts a Gaussian "site" in the place of each prior.
2. The coefficients are drawn one by one from that Gaussian's conditionals, each with its own site
   swapped back for the true prior. Only the priors still to come are approximated.

The weights are the exact target over the exact density of these steps, so a poor fit costs
precision and adds no bias.

Unknown noise is one more coordinate. With t = 1/σ and v = w/σ the posterior is again a Gaussian
in (v, t) times independent factors, and t is drawn first.
"""

from collections.abc import Callable
from typing import NamedTuple, Protocol

import numpy as np
from scipy import linalg, special

from twinbayes.analytic._distributions.special import gamma_remainder
from twinbayes.values import Array

# A site has lighter tails than its prior, so taking a share off its precision trims the largest
# weights. What that costs adds up over the coefficients. Both values were found by trial.
_MOST_RELIEF, _TOTAL_RELIEF = 0.3, 1.2


class CoefficientConditional(Protocol):
    """A tilted prior, or a distribution close to it, for each of an array of shifts."""

    def ppf(self, q: Array, /) -> Array: ...
    def logpdf(self, v: Array, /) -> Array: ...


type Step = Callable[[Array], CoefficientConditional]


class Priors(Protocol):
    """One prior a coefficient. To tilt it is to multiply it by exp(−precision v²/2 + shift v)."""

    def bulk(self) -> tuple[Array, Array]:
        """A rough centre and width of each prior."""

    def log_density(self, v: Array) -> Array:
        """Of each coefficient (last axis)."""

    def tilted_moments(self, precision: Array, shift: Array) -> tuple[Array, Array]:
        """The mean and variance of each tilted prior."""

    def step(self, column: int, precision: float, shift: float, spread: float) -> Step:
        """One coefficient's tilted prior, for shifts that scatter by ``spread`` about ``shift``."""


class RegressionTarget(NamedTuple):
    """exp(−‖design v − t response‖²/2) Π prior(vⱼ), at t = 1 if ``noise`` is None.

    Otherwise ``noise`` is (shape, rate), and the factor t^(2 shape − 1) exp(−rate t²) joins it.
    """

    design: Array
    response: Array
    priors: Priors
    noise: tuple[float, float] | None = None

    def log_density(self, v: Array, t: Array) -> Array:
        """Not normalised."""
        return self.priors.log_density(v).sum(-1) + self.log_likelihood(v, t)

    def log_likelihood(self, v: Array, t: Array) -> Array:
        """All the factors but the priors of v."""
        residual = v @ self.design.T - t[..., None] * self.response
        value = -np.square(residual).sum(-1) / 2
        if self.noise is None:
            return value
        shape, rate = self.noise
        return value + special.xlogy(2 * shape - 1, t) - rate * t**2


class Sites(NamedTuple):
    """exp(−precision v²/2 + shift v) in each prior's place, and the moments that this gives."""

    precision: Array
    shift: Array
    mean: Array
    var: Array


class _SiteGaussian(NamedTuple):
    """The target with sites for priors: root v ~ N(t slope + offset, I), given t."""

    root: Array
    slope: Array
    offset: Array
    misfit: float
    """The coefficient of −t²/2 that is left when v is integrated out."""


class SequentialProposal(NamedTuple):
    """The fitted sampler. Its arrays are in ``order``, which is drawn from last to first."""

    target: RegressionTarget
    order: Array
    gaussian: _SiteGaussian
    site_shift: Array
    steps: tuple[Step, ...]


def fit(target: RegressionTarget, sites: Sites) -> SequentialProposal:
    """The sampler that looks ahead through these sites."""
    precision, shift, mean, var = sites
    relief = min(_MOST_RELIEF, _TOTAL_RELIEF / np.sqrt(mean.size or 1)) * precision
    precision, shift = precision - relief, shift - relief * mean
    # The priors that weigh most go first, so that no other coefficient rests on their sites.
    order = np.argsort(precision * var, kind="stable")
    precision, shift = precision[order], shift[order]
    gaussian = _combine(target.design[:, order], target.response, precision, shift)
    t, t_sd = _noise_bulk(target, gaussian)
    inverse = _inverse(gaussian.root)
    diagonal = np.diag(gaussian.root)
    # How each coefficient's conditional mean moves with t and with the earlier innovations.
    centre = inverse @ (t * gaussian.slope + gaussian.offset)
    spread = np.hypot(np.linalg.norm(np.triu(inverse, 1), axis=1), t_sd * inverse @ gaussian.slope)
    cavity = np.maximum(diagonal**2 - precision, 0), diagonal**2 * centre - shift
    steps = map(target.priors.step, order, *cavity, diagonal**2 * spread)
    return SequentialProposal(target, order, gaussian, shift, tuple(steps))


def transport(proposal: SequentialProposal, uniforms: Array) -> tuple[Array, Array, Array]:
    """v, t and the sampler's log density. Each takes the next column of uniforms as it is drawn."""
    target, columns = proposal.target, iter(uniforms.T)
    t = _noise_proposal(proposal).ppf(next(columns)) if target.noise else np.ones(len(uniforms))
    v, log_density = _walk(proposal, t, lambda _, conditional: conditional.ppf(next(columns)))
    return v, t, log_density


def log_proposal(proposal: SequentialProposal, v: Array, t: Array) -> Array:
    """The sampler's log density at any points."""
    return _walk(proposal, t, lambda column, _: v[:, column])[1]


def typical_t(target: RegressionTarget, sites: Sites) -> float:
    """The mode of log t, as a t, with these sites for priors."""
    return _noise_bulk(target, _combine(target.design, target.response, *sites[:2]))[0]


def best_t(noise: tuple[float, float], misfit: Array, linear: Array) -> tuple[Array, Array]:
    """The mode in log t of the noise's factor times exp(linear t − misfit t²/2), and t's spread."""
    shape, rate = noise
    quadratic = 2 * rate + misfit
    radical = np.sqrt(linear**2 + 8 * shape * quadratic) + np.abs(linear)
    t = np.where(linear > 0, radical / (2 * quadratic), 4 * shape / radical)
    return t, t / np.sqrt(2 * shape + quadratic * t**2)


def _walk(
    proposal: SequentialProposal, t: Array, choose: Callable[[int, CoefficientConditional], Array]
) -> tuple[Array, Array]:
    """Choose each coefficient in turn, and add up the log densities of the choices."""
    target, order, (root, slope, offset, _), site_shift, steps = proposal
    chosen = np.empty((order.size, t.size))
    total = _noise_proposal(proposal).logpdf(t) if target.noise else np.zeros(t.size)
    for j in reversed(range(order.size)):
        pull = t * slope[j] + offset[j] - root[j, j + 1 :] @ chosen[j + 1 :]
        conditional = steps[j](root[j, j] * pull - site_shift[j])
        chosen[j] = choose(order[j], conditional)
        total += conditional.logpdf(chosen[j])
    return chosen[np.argsort(order)].T, total


def propagate(target: RegressionTarget, sweeps: int = 60, damping: float = 0.7) -> Sites:
    """Expectation propagation, with all sites updated at once."""
    mean, sd = target.priors.bulk()
    precision, shift = sd**-2, mean * sd**-2
    for _ in range(sweeps):
        gaussian = _combine(target.design, target.response, precision, shift)
        inverse = _inverse(gaussian.root)
        mean = inverse @ (_noise_bulk(target, gaussian)[0] * gaussian.slope + gaussian.offset)
        var = np.square(inverse).sum(1)
        cavity_precision, cavity_shift = np.maximum(1 / var - precision, 0), mean / var - shift
        true_mean, true_var = target.priors.tilted_moments(cavity_precision, cavity_shift)
        # A prior that widens its coefficient would need a negative precision: match its mean only.
        wanted = np.maximum(1 / true_var - cavity_precision, 0)
        moved = np.abs(wanted - precision) * var + np.abs(true_mean - mean) / np.sqrt(var)
        if moved.max(initial=0) < 1e-3:
            break
        shift += damping * (true_mean * (cavity_precision + wanted) - cavity_shift - shift)
        precision += damping * (wanted - precision)
    return Sites(precision, shift, mean, var)


def _combine(design: Array, response: Array, precision: Array, shift: Array) -> _SiteGaussian:
    p = precision.size
    sites = np.diag(np.append(np.sqrt(precision), 0))
    triangle = np.linalg.qr(np.vstack([np.column_stack([design, response]), sites]), mode="r")
    root = triangle[:p, :p]
    offset = linalg.solve_triangular(root, shift, trans="T", check_finite=False)
    return _SiteGaussian(root, triangle[:p, p], offset, triangle[p, p] ** 2)


def _inverse(root: Array) -> Array:
    return linalg.solve_triangular(root, np.eye(len(root)), check_finite=False)


def _noise_bulk(target: RegressionTarget, gaussian: _SiteGaussian) -> tuple[float, float]:
    """The mode of log t under the sites, as a t, and the spread of t about it."""
    if target.noise is None:
        return 1.0, 0.0
    t, sd = best_t(target.noise, np.asarray(gaussian.misfit), gaussian.slope @ gaussian.offset)
    return float(t), float(sd)


class _GeneralisedGamma(NamedTuple):
    """The distribution of mode · (G / shape)^(1 / power), where G ~ Gamma(shape)."""

    mode: float
    shape: float
    power: float

    def ppf(self, q: Array) -> Array:
        gamma = np.maximum(special.gammaincinv(self.shape, q), 1e-100)
        return self.mode * (gamma / self.shape) ** (1 / self.power)

    def logpdf(self, t: Array) -> Array:
        log_ratio = self.power * np.log(t / self.mode)
        kernel = self.shape * (log_ratio - np.expm1(log_ratio)) - gamma_remainder(self.shape)
        return kernel + np.log(self.power / t)


def _noise_proposal(proposal: SequentialProposal) -> _GeneralisedGamma:
    """With the target's mode and spread in t."""
    shape, _ = proposal.target.noise or (0, 0)
    t, t_sd = _noise_bulk(proposal.target, proposal.gaussian)
    dof = 2 * shape
    power = min((t / t_sd) ** 2 / dof, 2)
    # Two degrees of freedom fewer reach far enough toward 0 to average σ² = 1/t² too.
    return _GeneralisedGamma(t, max(dof - 2, dof / 2) / power, power)
