"""Discrete and continuous variables together. The peers cannot take these."""

from itertools import product

import numpy as np
import pymc as pm
from scipy import stats
from scipy.special import gammaln, logsumexp

from twinbayes.testing._targets.specimen import Specimen
from twinbayes.values import Array


def change_point() -> Specimen:
    """Forty counts whose rate drops once."""
    counts = np.random.default_rng(8).poisson(np.repeat([3.0, 1.2], 20))
    with pm.Model() as model:
        change = pm.DiscreteUniform("change", 0, 40)
        early, late = pm.Exponential("early", 1), pm.Exponential("late", 1)
        pm.Poisson("y", pm.math.switch(np.arange(40) < change, early, late), observed=counts)

    def log_segment(part: Array) -> float:
        total = part.sum() + 1
        return gammaln(total) - total * np.log(len(part) + 1) - gammaln(part + 1).sum()

    splits = [log_segment(counts[:k]) + log_segment(counts[k:]) for k in range(41)]
    return Specimen(model, logsumexp(splits) - np.log(41))


def spike_and_slab() -> Specimen:
    """Which of six correlated columns enter a regression?"""
    rng = np.random.default_rng(9)
    X = rng.normal(size=(20, 6)) + 0.5 * rng.normal(size=(20, 1))
    y = X @ [1, -0.5, 0.3, 0, 0, 0] + rng.normal(size=20)
    with pm.Model() as model:
        included = pm.Bernoulli("included", 0.5, shape=6)
        pm.Normal("y", X @ (included * pm.Normal("w", shape=6)), 1, observed=y)
    subsets = [
        stats.multivariate_normal(cov=np.eye(20) + (X * included) @ X.T).logpdf(y)
        for included in product([0, 1], repeat=6)
    ]
    return Specimen(model, logsumexp(subsets) - 6 * np.log(2))


SPECIMENS = (change_point, spike_and_slab)
