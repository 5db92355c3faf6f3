"""Groups whose true effects share a normal distribution."""

from collections.abc import Mapping
from typing import Any

from twinbayes import models
from twinbayes.cases._mathematics import _priors
from twinbayes.cases._mathematics.notation import law, number, plain_source, squared
from twinbayes.values import Prior
from twinbayes.values.exposition import Exposition, Step


def explain(data: Mapping[str, Any]) -> Exposition:
    mean, scale = data["mean_prior"], data["scale_prior"]
    free, flat = isinstance(scale, Prior), mean == "flat"
    of_mean = (
        r"p(\mu) = 1" if flat else rf"\mu \sim {law('Normal', mean[0], squared(number(mean[1])))}"
    )
    model = (
        Step(rf"y_j \sim {law('Normal', r'\theta_j', 's_j^2')}", "a group's estimate, of known sd"),
        Step(rf"\theta_j \sim {law('Normal', r'\mu', r'\tau^2')}", "its true effect"),
        Step(of_mean, "their mean" + ", whose prior is improper" * flat),
        _priors.any_prior(r"\tau", scale) if free else Step(rf"\tau = {number(scale)}", "their sd"),
    )
    derivation = [
        Step(
            rf"y_j \mid \mu, \tau \sim {law('Normal', r'\mu', r's_j^2 + \tau^2')}",
            "Each effect integrates out. So given τ, μ is normal about a precision-weighted mean, "
            "and the evidence p(y | τ) is a closed form.",
        ),
        Step(
            r"\operatorname{E}(\theta_j \mid \mu, \tau, y) = "
            r"\frac{\tau^2 y_j + s_j^2 \mu}{\tau^2 + s_j^2}",
            "Each effect is normal too, and is drawn from its estimate toward μ.",
        ),
    ]
    if free:
        derivation.append(
            Step(
                r"p(y) = \int_0^\infty p(y \mid \tau) \, p(\tau) \, d\tau",
                "Adaptive quadrature gives the evidence and the marginal of τ. Every other "
                "marginal is a mixture of normals, one for each of its nodes.",
            )
        )
    mu = 'pm.Flat("mu")' if flat else 'pm.Normal("mu", mu={!r}, sigma={!r})'.format(*mean)
    tau = 'scale_prior.build("tau")' if free else repr(scale)
    source = plain_source(models.hierarchical_normal.plain, mu=[f"mu = {mu}"], tau=[f"tau = {tau}"])
    return Exposition(model, tuple(derivation), *source)
