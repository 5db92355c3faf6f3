"""K categories with a Dirichlet prior."""

from typing import Any

import numpy as np
import pymc as pm

from twinbayes._runtime.pymc_internals import logpow
from twinbayes.models import potentials
from twinbayes.models._extensions import large_counts
from twinbayes.values import Array

# The largest total of counts and concentrations that is left to PyMC's own simplex transform. A
# round number, below the counts at which NUTS slows down on it: see _extensions/stick_breaking.py.
_SMALL_TOTAL = 100


def plain(counts: np.ndarray, alpha: np.ndarray | float = 1.0) -> pm.Model:
    """θ ~ Dirichlet(α), and the counts are multinomial."""
    with pm.Model(coords={"category": range(len(counts))}) as model:
        theta = pm.Dirichlet("theta", a=np.full(len(counts), alpha), dims="category")
        pm.Multinomial("counts", n=np.sum(counts), p=theta, observed=counts, dims="category")
    return model


def build(alpha: Array, counts: Array, *, sequence: bool = False) -> pm.Model:
    """θ ~ Dirichlet(α), observed through the counts."""
    alpha = np.asarray(alpha, dtype=float)
    with pm.Model() as model:
        small = alpha.sum() + np.sum(counts) <= _SMALL_TOTAL
        dirichlet = pm.Dirichlet if small else large_counts.Dirichlet
        theta = dirichlet("theta", pm.Data("prior_alpha", alpha))
        observe(theta, counts, sequence=sequence)
    return model


def observe(theta: Any, counts: Array, *, sequence: bool) -> None:
    """Add the likelihood of the counts, or of one order of them, to the open model."""
    # Floats, because PyMC casts integer data to 32 bits without a warning.
    tally = pm.Data("tally", np.asarray(counts, dtype=float))
    if sequence:
        potentials.likelihood("observations", logpow(theta, tally).sum())
    else:
        total = tally.sum().astype("int64")
        multinomial = large_counts.precise(pm.Multinomial, np.sum(counts))
        multinomial("counts", total, theta, observed=tally)
