"""The coin: under a Beta prior, a mixture, or any density."""

from collections.abc import Mapping
from typing import Any

from twinbayes import models
from twinbayes.cases._mathematics import _priors
from twinbayes.cases._mathematics.notation import law, number, plain_source
from twinbayes.values import Prior
from twinbayes.values.exposition import Exposition, Step
from twinbayes.values.prior import Mixture, PointMass

_KERNEL = r"\theta^h (1 - \theta)^t"
_POINT_MASSES = [
    'k = pm.Categorical("component", p=weights)',
    "# One row a component: a and b, then where its point mass is, or 0 if it has none.",
    "a, b, at = (pm.math.as_tensor(components)[k, j] for j in range(3))",
    'free = pm.Beta("free_theta", alpha=a, beta=b)',
    'theta = pm.Deterministic("theta", pm.math.switch(at > 0, at, free))',
]


def explain(data: Mapping[str, Any]) -> Exposition:
    heads, tails, prior = data["heads"], data["tails"], data["prior"]
    counts = Step(rf"h = {heads}, \quad t = {tails}", "heads and tails")
    changes: dict[str, list[str]] = {}
    if data["sequence"]:
        likelihood, orders = Step(rf"p(D \mid \theta) = {_KERNEL}", "one sequence of tosses"), ""
        changes["heads"] = ['pm.Bernoulli("tosses", p=theta, observed=tosses)']
    else:
        likelihood = Step(r"h \sim " + law("Binomial", "h + t", r"\theta"), "the data D")
        orders = r"\binom{h + t}{h}"

    plain: Any = models.coin.plain
    derivation: tuple[Step, ...]
    if isinstance(prior, Prior):
        belief = _priors.any_prior(r"\theta", prior)
        derivation = _priors.by_quadrature(r"\theta", "D", f"{orders} {_KERNEL}", "1")
        changes["theta"] = _priors.built("theta")
    elif isinstance(prior, Mixture):
        belief, plain = _priors.mixture(r"\theta", prior, _law), models.mixture.plain
        points = any(isinstance(part, PointMass) for part in prior.components)
        derivation = _mixture(orders, points)
        changes |= {"theta": _POINT_MASSES} if points else {}
    else:
        belief = Step(rf"\theta \sim {_law(prior)}", "the prior, Beta(a, b)")
        derivation = _conjugate(law("Beta", prior.a + heads, prior.b + tails), orders)
    return Exposition((belief, likelihood, counts), derivation, *plain_source(plain, **changes))


def _law(part: Any) -> str:
    return rf"\delta_{{{number(part.at)}}}" if isinstance(part, PointMass) else law("Beta", *part)


def _conjugate(posterior: str, orders: str) -> tuple[Step, ...]:
    return (
        Step(
            r"p(\theta \mid D) \propto \theta^{a + h - 1} (1 - \theta)^{b + t - 1}",
            "Prior times likelihood: the counts add to the exponents.",
        ),
        Step(
            rf"\theta \mid D \sim {law('Beta', 'a + h', 'b + t')} \qquad = {posterior}",
            "That is a Beta density again.",
        ),
        Step(
            rf"p(D) = {orders} \frac{{{law('B', 'a + h', 'b + t')}}}{{{law('B', 'a', 'b')}}}",
            "The evidence is the ratio of the two normalising constants, the beta function B.",
        ),
    )


def _mixture(orders: str, points: bool) -> tuple[Step, ...]:
    after = "a_k + h", "b_k + t"
    beta = Step(
        rf"p_k = {law('Beta', *after)}, \qquad "
        rf"Z_k = {orders} \frac{{{law('B', *after)}}}{{{law('B', 'a_k', 'b_k')}}}",
        "Each Beta component has its own conjugate posterior, and its own evidence Z.",
    )
    point = Step(
        rf"p_k = \delta_c, \qquad Z_k = {orders} c^h (1 - c)^t",
        "A point mass at c stays there, and its evidence is the likelihood.",
    )
    return beta, *[point] * points, *_priors.mixture_update(r"\theta", "D")
