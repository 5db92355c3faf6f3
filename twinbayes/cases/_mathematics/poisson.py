"""Counts of events: under a gamma prior, a mixture of them, or any density."""

from collections.abc import Mapping
from typing import Any

from twinbayes import models
from twinbayes.cases._mathematics import _priors
from twinbayes.cases._mathematics.notation import law, number, plain_source
from twinbayes.values import Prior
from twinbayes.values.exposition import Exposition, Step
from twinbayes.values.prior import Mixture

_RATE = r"\lambda"
_LIKELIHOOD = Step(
    r"p(y \mid \lambda) = C \, \lambda^S e^{-\lambda T}, \qquad "
    r"C = \prod_i \frac{t_i^{y_i}}{y_i!}",
    "The likelihood depends on the rate only through the two totals.",
)


def explain(data: Mapping[str, Any]) -> Exposition:
    prior, events, exposure = data["prior"], data["counts"].sum(dtype=float), data["exposure"].sum()
    observed = (
        Step(r"y_i \sim " + law("Poisson", r"\lambda t_i"), "a count in an exposure t"),
        Step(rf"S = {number(events)}, \quad T = {number(exposure)}", "the totals of y and t"),
    )
    changes: dict[str, list[str]] = {}
    derivation: tuple[Step, ...]
    if isinstance(prior, Prior):
        belief = _priors.any_prior(_RATE, prior)
        derivation = _priors.by_quadrature(_RATE, "y", r"p(y \mid \lambda)", r"\infty")
        changes["rate"] = _priors.built("rate")
    elif isinstance(prior, Mixture):
        belief = _priors.mixture(_RATE, prior, lambda part: law("Gamma", *part))
        each = Step(
            rf"p_k = {law('Gamma', 'a_k + S', 'b_k + T')}, \qquad Z_k = {_evidence('a_k', 'b_k')}",
            "Each component, of shape a and rate b, has its own posterior and evidence Z.",
        )
        derivation = each, *_priors.mixture_update(_RATE, "y")
        changes["rate"] = ['rate = pm.Mixture("rate", weights, pm.Gamma.dist(alpha=a, beta=b))']
    else:
        belief = Step(rf"\lambda \sim {law('Gamma', *prior)}", "the prior: shape a, rate b")
        posterior = law("Gamma", prior.shape + events, prior.rate + exposure)
        derivation = (
            Step(
                rf"\lambda \mid y \sim {law('Gamma', 'a + S', 'b + T')} \qquad = {posterior}",
                "Times the prior it is a gamma density again.",
            ),
            Step(
                f"p(y) = {_evidence('a', 'b')}",
                "The evidence is the ratio of the two normalising constants.",
            ),
        )
    source = plain_source(models.poisson.plain, **changes)
    return Exposition((belief, *observed), (_LIKELIHOOD, *derivation), *source)


def _evidence(a: str, b: str) -> str:
    return (
        rf"C \, \frac{{\Gamma({a} + S)}}{{\Gamma({a})}} \, "
        rf"\frac{{{b}^{{{a}}}}}{{({b} + T)^{{{a} + S}}}}"
    )
