"""Counts of events with a gamma prior on their rate."""

from typing import Any

import numpy as np
import pymc as pm

from twinbayes.models._extensions.large_counts import precise
from twinbayes.values import Array


def plain(counts: np.ndarray, a: float, b: float, exposure: np.ndarray | float = 1.0) -> pm.Model:
    """rate ~ Gamma(shape a, rate b), and countᵢ ~ Poisson(rate · exposureᵢ)."""
    with pm.Model(coords={"row": range(len(counts))}) as model:
        rate = pm.Gamma("rate", alpha=a, beta=b)
        pm.Poisson("counts", mu=rate * exposure, observed=counts, dims="row")
    return model


def build(prior: tuple[float, float], counts: Array, exposure: Array) -> pm.Model:
    """λ ~ Gamma(shape, rate), observed through the counts."""
    with pm.Model() as model:
        a, b = pm.Data("prior_shape", float(prior[0])), pm.Data("prior_rate", float(prior[1]))
        observe(precise(pm.Gamma, prior[0])("rate", alpha=a, beta=b), counts, exposure)
    return model


def observe(rate: Any, counts: Array, exposure: Array) -> None:
    """Add the likelihood countᵢ ~ Poisson(rate · exposureᵢ) to the open model."""
    # Floats, because PyMC casts integer data to 32 bits without a warning.
    events = pm.Data("events", np.asarray(counts, dtype=float))
    expected = rate * pm.Data("exposure", np.asarray(exposure, dtype=float))
    precise(pm.Poisson, np.sum(counts, dtype=float))("counts", expected, observed=events)
