"""A coin with a Beta prior."""

from typing import Any

import pymc as pm

from twinbayes._runtime.pymc_internals import logpow
from twinbayes.models import potentials
from twinbayes.models._extensions.large_counts import precise


def plain(heads: int, tails: int, a: float = 1.0, b: float = 1.0) -> pm.Model:
    """θ ~ Beta(a, b), and the number of heads is binomial."""
    with pm.Model() as model:
        theta = pm.Beta("theta", alpha=a, beta=b)
        pm.Binomial("heads", n=heads + tails, p=theta, observed=heads)
    return model


def build(
    prior: tuple[float, float], heads: int, tails: int, *, sequence: bool = False
) -> pm.Model:
    """θ ~ Beta(a, b), observed through the tosses."""
    with pm.Model() as model:
        a, b = pm.Data("prior_a", float(prior[0])), pm.Data("prior_b", float(prior[1]))
        theta = precise(pm.Beta, sum(prior))("theta", a, b)
        observe(theta, heads, tails, sequence=sequence)
    return model


def observe(theta: Any, heads: int, tails: int, *, sequence: bool) -> None:
    """Add the likelihood of the counts, or of one order of them, to the open model."""
    # Floats, because PyMC casts integer data to 32 bits without a warning.
    n_heads = pm.Data("n_heads", float(heads))
    n_tails = pm.Data("n_tails", float(tails))
    if sequence:
        potentials.likelihood("tosses", logpow(theta, n_heads) + logpow(1 - theta, n_tails))
    else:
        tosses = (n_heads + n_tails).astype("int64")
        precise(pm.Binomial, heads + tails)("heads", tosses, theta, observed=n_heads)
