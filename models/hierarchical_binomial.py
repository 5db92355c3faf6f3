"""Groups of trials whose chances of success share a Beta distribution."""

from typing import Any

import numpy as np
import pymc as pm
import pytensor.tensor as pt

from twinbayes.models._extensions.conditional_scores import ConditionalScores
from twinbayes.values import Array, Prior


def plain(successes: np.ndarray, trials: np.ndarray) -> pm.Model:
    """Each group's chance is Beta, with an unknown mean and concentration."""
    with pm.Model(coords={"group": range(len(trials))}) as model:
        mean = pm.Beta("mean", alpha=1, beta=1)
        concentration = pm.Pareto("concentration", alpha=1.5, m=1)
        theta = pm.Beta(
            "theta", alpha=mean * concentration, beta=(1 - mean) * concentration, dims="group"
        )
        pm.Binomial("successes", n=trials, p=theta, observed=successes, dims="group")
    return model


def build(
    successes: Array, trials: Array, mean_prior: Prior, concentration_prior: Prior
) -> pm.Model:
    """The same under any priors. Each θ's log odds is sampled as a standard score."""
    with pm.Model() as model:
        # Floats, because PyMC casts integer data to 32 bits without a warning.
        hits = pm.Data("n_successes", successes.astype(float))
        tries = pm.Data("n_trials", trials.astype(float))
        mean, concentration = mean_prior.build("mean"), concentration_prior.build("concentration")

        def bulk(a: Any, b: Any) -> tuple[Any, Any]:
            (first, one), (second, other) = _log_gamma(a + hits), _log_gamma(b + tries - hits)
            return first - second, pt.sqrt(one + other)

        theta = pm.Beta(
            "theta",
            mean * concentration,
            (1 - mean) * concentration,
            shape=trials.size,
            default_transform=ConditionalScores(bulk, logit=True),
        )
        pm.Binomial("successes", tries.astype("int64"), theta, observed=hits)
    return model


def _log_gamma(shape: Any) -> tuple[Any, Any]:
    """Roughly, the mean and variance of the log of a gamma variable: digamma and trigamma."""
    return pt.log(shape + 0.5) - 1 / shape, 1 / (shape + 0.5) + shape**-2
