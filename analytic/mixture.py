"""A mixture of conjugate priors, which is conjugate too.

Each component is updated as if it were alone, and its weight is multiplied by its evidence
(Diaconis and Ylvisaker 1985).
"""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from scipy import stats
from scipy.special import log_softmax, logsumexp, softmax

from twinbayes._numerics import line
from twinbayes.analytic import categorical as conjugate_categorical
from twinbayes.analytic import coin as conjugate_coin
from twinbayes.analytic import poisson as conjugate_poisson
from twinbayes.analytic._distributions import orders, special
from twinbayes.analytic._distributions.mixtures import Atom, CountMixture, DensityMixture
from twinbayes.values import Array, Estimate, Point, Reference, validate
from twinbayes.values.prior import Mixture, PointMass

# For the MAP estimate alone, in round figures: the steps of EM, the gap in log density within
# which two modes tie, and the distance within which two runs have reached the same mode.
_EM_STEPS, _TIE, _SAME_MODE = 200, 1e-9, 1e-4


def coin(prior: Mixture, heads: int, tails: int, *, sequence: bool = False) -> Reference:
    """Under Beta components and point masses."""
    parts = [
        (_known_coin if isinstance(part, PointMass) else conjugate_coin.reference)(
            part, heads, tails
        )
        for part in prior.components
    ]
    data = conjugate_coin.fingerprint(heads, tails, sequence=sequence)
    return orders.restate(_combine(prior, parts), np.array([heads, tails]), sequence, data)


def categorical(prior: Mixture, counts: Array, *, sequence: bool = False) -> Reference:
    """Under Dirichlet components."""
    parts = [conjugate_categorical.reference(part, counts) for part in prior.components]
    data = conjugate_categorical.fingerprint(counts, sequence=sequence)
    return orders.restate(_combine(prior, parts), counts, sequence, data)


def poisson(prior: Mixture, counts: Array, exposure: Array) -> Reference:
    """Under gamma components."""
    parts = [conjugate_poisson.reference(part, counts, exposure) for part in prior.components]
    return _combine(prior, parts)


def _known_coin(prior: PointMass, heads: int, tails: int) -> Reference:
    log_evidence = special.log_multinomial([heads, tails], [prior.at, 1 - prior.at])
    return Reference(
        marginals={"theta": Atom(prior.at)},
        log_evidence=Estimate(float(log_evidence)),
        sample=lambda size, rng: {"theta": np.full(size, prior.at)},
        mle=conjugate_coin.mle(heads, tails),
        predictive=lambda tosses=1: stats.binom(validate.whole("tosses", tosses), prior.at),
        posterior=prior,
    )


def _combine(prior: Mixture, parts: Sequence[Reference]) -> Reference:
    (name,) = parts[0].marginals
    log_joint = prior.log_weights + [part.log_evidence.value for part in parts]
    posterior = Mixture(log_softmax(log_joint), tuple(part.posterior for part in parts))
    marginal = DensityMixture(posterior.weights, [part.marginals[name] for part in parts])
    densities: list[Any] = [part.log_density for part in parts]
    samplers: list[Any] = [part.sample for part in parts]
    predictives: list[Any] = [part.predictive for part in parts]

    def log_density(point: Point) -> Array:
        each = np.stack([density(point) for density in densities], axis=-1)
        return logsumexp(each + posterior.log_weights, axis=-1)

    def sample(size: int, rng: np.random.Generator) -> Point:
        counts = zip(samplers, rng.multinomial(size, posterior.weights), strict=True)
        return {name: rng.permutation(np.concatenate([draw(n, rng)[name] for draw, n in counts]))}

    def predictive(*args: Any, **kwargs: Any) -> CountMixture:
        return CountMixture(posterior.weights, [each(*args, **kwargs) for each in predictives])

    if marginal.atoms:  # a probability cannot be compared with a density
        mode = None
    elif np.ndim(marginal.mean()):
        mode = _simplex_mode(posterior, densities)
    else:
        mode = _scalar_mode(marginal, lambda x: log_density({name: x}))
    total = logsumexp(log_joint) - logsumexp(prior.log_weights)
    return Reference(
        marginals={name: marginal},
        log_evidence=Estimate(float(total), data=parts[0].log_evidence.data),
        log_density=None if marginal.atoms else log_density,
        sample=sample,
        mle=parts[0].mle,
        map=None if mode is None else {name: np.asarray(mode)},
        predictive=predictive,
        posterior=posterior,
    )


def _scalar_mode(marginal: DensityMixture, log_density: Callable[[Array], Array]) -> float | None:
    knots = np.concatenate([part.ppf([0.01, 0.5, 0.99]) for part in marginal.parts])
    support = marginal.parts[0].support()
    return line.normalise(log_density, support, knots).mode()


def _simplex_mode(posterior: Mixture, densities: Sequence[Callable[[Point], Array]]) -> Any:
    """The mode, by EM from each Dirichlet's own. None if one is unbounded, or two modes tie."""
    excess = np.array([part.alpha for part in posterior.components]) - 1
    if excess.min() < 0 or not excess.any():
        return None
    theta = excess[excess.any(1)]
    for _ in range(_EM_STEPS):
        theta = theta / theta.sum(-1, keepdims=True)
        logs = np.stack([each({"theta": theta}) for each in densities], -1) + posterior.log_weights
        reached, theta = theta, softmax(logs, -1) @ excess
    log_values = logsumexp(logs, -1)
    best = reached[log_values >= log_values.max() - _TIE]
    return best[0] if np.allclose(best, best[0], atol=_SAME_MODE) else None
