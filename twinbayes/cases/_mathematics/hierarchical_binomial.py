"""Groups whose chances of success share a Beta distribution."""

from collections.abc import Mapping
from typing import Any

from twinbayes import models
from twinbayes.cases._mathematics import _priors
from twinbayes.cases._mathematics.notation import law, plain_source
from twinbayes.values.exposition import Exposition, Step

_PLAIN_PRIORS = {"mean": "beta(a=1, b=1)", "concentration": "pareto(b=1.5)"}


def explain(data: Mapping[str, Any]) -> Exposition:
    model = (
        Step(rf"y_j \sim {law('Binomial', 'n_j', r'\theta_j')}", "a group's successes"),
        Step(rf"\theta_j \sim {law('Beta', 'a', 'b')}", "its chance"),
        Step(r"a = \phi \kappa, \qquad b = (1 - \phi) \kappa", "the mean φ and concentration κ"),
        _priors.any_prior(r"\phi", data["mean_prior"]),
        _priors.any_prior(r"\kappa", data["concentration_prior"]),
    )
    derivation = (
        Step(
            rf"\theta_j \mid \phi, \kappa, y \sim {law('Beta', 'a + y_j', 'b + n_j - y_j')}",
            "Given φ and κ, each group is a coin with a Beta prior.",
        ),
        Step(
            r"p(y_j \mid \phi, \kappa) = \binom{n_j}{y_j} "
            r"\frac{B(a + y_j, b + n_j - y_j)}{B(a, b)}",
            "Its evidence is the beta-binomial.",
        ),
        Step(
            r"p(y) = \iint p(\phi) \, p(\kappa) \prod_j p(y_j \mid \phi, \kappa)"
            r" \, d\phi \, d\kappa",
            "The trapezoidal rule gives the evidence, on a grid that is refined until it settles. "
            "Each group's marginal is a mixture of Betas, one for each node.",
        ),
    )
    changes = {
        name: [f'{name} = {name}_prior.build("{name}")']
        for name, usual in _PLAIN_PRIORS.items()
        if data[f"{name}_prior"].name != usual
    }
    return Exposition(
        model, derivation, *plain_source(models.hierarchical_binomial.plain, **changes)
    )
