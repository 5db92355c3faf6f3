"""A part of the twins with unknown noise: Jeffreys' prior, of density 1/variance.

That is a flat prior on the log variance, and it is written as one. An evidence then names
``log_noise_variance`` as its improper prior, and a name always stands for a density of 1: a model
with a ``HalfFlat`` noise sd has another name, and is refused in a Bayes factor.
"""

import numpy as np
import pymc as pm
import pytensor.tensor as pt

from twinbayes.models import noise
from twinbayes.models._extensions.whitening import whitened_flat
from twinbayes.models.compression import Design
from twinbayes.values.shrinkage import JEFFREYS


def add_noise(given: float | tuple[float, float], design: Design) -> noise.Noise:
    """As ``noise.add_noise``, which it leaves every other prior to."""
    if given != JEFFREYS:
        return noise.add_noise(given)
    # Sampled about the residual variance of least squares, or if that is 0, the variance of y.
    rest = design.n - design.origin.size
    residual = design.factor[-1, -1] ** 2 / rest if rest > 0 else 0
    guess = residual or np.square(design.factor[:, -1]).sum() / design.n or design.origin[-1] ** 2
    return add_flat_log_variance(guess, design.n)


def add_flat_log_variance(guess: float, n: int) -> noise.Noise:
    """Sampled about a ``guess`` at the variance of n rows."""
    centre, spread = pm.Data("log_variance_guess", np.log(guess)), np.sqrt(2 / n)
    log_variance = whitened_flat("log_noise_variance", centre, pm.Data("log_variance_sd", spread))
    sd = pm.Deterministic("noise_sd", pt.exp(log_variance / 2))
    return noise.Noise(sd, sd, None)
