"""The coin and the Poisson counts under a prior that builds its own variable."""

from typing import Any

import pymc as pm

from twinbayes.models import coin as conjugate_coin
from twinbayes.models import poisson as conjugate_poisson
from twinbayes.values import Array, InputError, Prior


def plain(heads: int, tails: int, a: float = 2.0, b: float = 5.0) -> pm.Model:
    """The coin under one prior that is not conjugate: θ ~ Kumaraswamy(a, b)."""
    with pm.Model() as model:
        theta = pm.Kumaraswamy("theta", a=a, b=b)
        pm.Binomial("heads", n=heads + tails, p=theta, observed=heads)
    return model


def coin(prior: Prior, heads: int, tails: int, *, sequence: bool = False) -> pm.Model:
    """θ from the prior, observed through the tosses."""
    with pm.Model() as model:
        conjugate_coin.observe(_variable(prior, "theta"), heads, tails, sequence=sequence)
    return model


def poisson(prior: Prior, counts: Array, exposure: Array) -> pm.Model:
    """λ from the prior, observed through the counts."""
    with pm.Model() as model:
        conjugate_poisson.observe(_variable(prior, "rate"), counts, exposure)
    return model


def _variable(prior: Prior, name: str) -> Any:
    variable = prior.build(name)
    if variable is None or pm.modelcontext(None).named_vars.get(name) is not variable:
        raise InputError(
            f"prior.build({name!r}) returned {variable!r}; it must return the model's variable of "
            "that name, as lambda name: pm.Beta(name, 2, 2) does."
        )
    return variable
