"""K categories with a Dirichlet prior."""

from typing import Any

import numpy as np
import pymc as pm

from twinbayes.models._extensions import large_counts
from twinbayes.runtime.pymc_internals import logpow
from twinbayes.values import Array

_FEW = 100  # beyond this total NUTS needs the stick-breaking coordinates of large_counts.Dirichlet


def build(alpha: Array, counts: Array, *, sequence: bool = False) -> pm.Model:
    """θ ~ Dirichlet(α), observed through the counts."""
    alpha = np.asarray(alpha, dtype=float)
    with pm.Model() as model:
        dirichlet = pm.Dirichlet if alpha.sum() + np.sum(counts) <= _FEW else large_counts.Dirichlet
        theta = dirichlet("theta", pm.Data("prior_alpha", alpha))
        observe(theta, counts, sequence=sequence)
    return model


def observe(theta: Any, counts: Array, *, sequence: bool) -> None:
    """Add the likelihood of the counts, or of one order of them, to the open model."""
    # Floats, because PyMC casts integer data to 32 bits without a warning.
    tally = pm.Data("tally", np.asarray(counts, dtype=float))
    if sequence:
        pm.Potential("observations", logpow(theta, tally).sum())
    else:
        total = tally.sum().astype("int64")
        multinomial = large_counts.precise(pm.Multinomial, np.sum(counts))
        multinomial("counts", total, theta, observed=tally)
