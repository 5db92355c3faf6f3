"""The coin, the categories and the Poisson counts under mixtures of their conjugate priors.

The component is a variable of its own only where there is a point mass, which has no density.
"""

import numpy as np
import pymc as pm

from twinbayes.models import auxiliary
from twinbayes.models import categorical as conjugate_categorical
from twinbayes.models import coin as conjugate_coin
from twinbayes.models import poisson as conjugate_poisson
from twinbayes.values import Array
from twinbayes.values.prior import Mixture, PointMass


def plain(heads: int, tails: int, weights: np.ndarray, a: np.ndarray, b: np.ndarray) -> pm.Model:
    """The coin, with θ ~ Σₖ weightsₖ · Beta(aₖ, bₖ)."""
    with pm.Model() as model:
        theta = pm.Mixture("theta", w=weights, comp_dists=pm.Beta.dist(alpha=a, beta=b))
        pm.Binomial("heads", n=heads + tails, p=theta, observed=heads)
    return model


def coin(prior: Mixture, heads: int, tails: int, *, sequence: bool = False) -> pm.Model:
    """θ ~ Σ weight · Beta(a, b), where some components may be point masses."""
    fixed = [part.at if isinstance(part, PointMass) else 0.0 for part in prior.components]
    # Under a point mass the likelihood ignores `free_theta`, so any proper prior on it gives the
    # same θ and evidence: a pseudo-prior (Carlin and Chib 1995). The posterior from half the tosses
    # covers the full one, which lets the chain move between components after any number of them.
    pseudo = (heads / 2 + 1, tails / 2 + 1)
    shapes = np.array([pseudo if isinstance(x, PointMass) else x for x in prior.components])
    with pm.Model() as model:
        weights = pm.Data("prior_weights", prior.weights)
        a, b = pm.Data("prior_a", shapes[:, 0]), pm.Data("prior_b", shapes[:, 1])
        if any(fixed):
            k = pm.Categorical("component", weights)
            points = pm.Data("prior_point", np.array(fixed))
            at = points[k]
            free = pm.Beta("free_theta", a[k], b[k])
            theta = pm.Deterministic("theta", pm.math.switch(at > 0, at, free))
            on_point = pm.math.eq(points, theta) & (points > 0)
            off_point = pm.math.switch(points > 0, -np.inf, pm.logp(pm.Beta.dist(a, b), theta))
            log_chance = pm.math.switch(on_point.any(), pm.math.log(1.0 * on_point), off_point)
            auxiliary.declare(k, auxiliary.categorical, pm.math.log(weights) + log_chance)
            auxiliary.declare(free, auxiliary.beta_unless, pm.math.eq(at, 0), theta, a[k], b[k])
        else:
            theta = pm.Mixture("theta", weights, pm.Beta.dist(a, b))
        conjugate_coin.observe(theta, heads, tails, sequence=sequence)
    return model


def categorical(prior: Mixture, counts: Array, *, sequence: bool = False) -> pm.Model:
    """θ ~ Σ weight · Dirichlet(α)."""
    with pm.Model() as model:
        alpha = pm.Data("prior_alpha", np.array([part.alpha for part in prior.components]))
        weights = pm.Data("prior_weights", prior.weights)
        theta = pm.Mixture("theta", weights, pm.Dirichlet.dist(alpha))
        conjugate_categorical.observe(theta, counts, sequence=sequence)
    return model


def poisson(prior: Mixture, counts: Array, exposure: Array) -> pm.Model:
    """λ ~ Σ weight · Gamma(shape, rate)."""
    shapes, rates = np.array(prior.components).T
    with pm.Model() as model:
        parts = pm.Gamma.dist(pm.Data("prior_shape", shapes), pm.Data("prior_rate", rates))
        rate = pm.Mixture("rate", pm.Data("prior_weights", prior.weights), parts)
        conjugate_poisson.observe(rate, counts, exposure)
    return model
