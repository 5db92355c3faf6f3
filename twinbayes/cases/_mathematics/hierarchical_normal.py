"""Groups whose true effects share a normal distribution."""

from collections.abc import Mapping
from typing import Any

from twinbayes import models
from twinbayes.cases._mathematics import _priors
from twinbayes.cases._mathematics.notation import law, number, plain_source, squared
from twinbayes.values import Prior
from twinbayes.values.exposition import Exposition, Step
from twinbayes.values.shrinkage import JEFFREYS

_MEANS = Step(
    r"y_j = \frac{1}{n_j} \sum_i y_{ij}, \qquad s_j^2 = \sigma^2 / n_j",
    "Given σ, a group's mean is an estimate of known sd. The sum of squares within the groups "
    "speaks of σ alone.",
)


def explain(data: Mapping[str, Any]) -> Exposition:
    mean, scale, noise = data["mean_prior"], data["scale_prior"], data.get("noise_prior")
    free, flat = isinstance(scale, Prior), mean == "flat"
    of_mean = (
        r"p(\mu) = 1" if flat else rf"\mu \sim {law('Normal', mean[0], squared(number(mean[1])))}"
    )
    model = [
        Step(rf"y_j \sim {law('Normal', r'\theta_j', 's_j^2')}", "a group's estimate, of known sd"),
        Step(rf"\theta_j \sim {law('Normal', r'\mu', r'\tau^2')}", "its true effect"),
        Step(of_mean, "their mean" + ", whose prior is improper" * flat),
        _priors.any_prior(r"\tau", scale) if free else Step(rf"\tau = {number(scale)}", "their sd"),
    ]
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
    mu = 'pm.Flat("mu")' if flat else 'pm.Normal("mu", mu={!r}, sigma={!r})'.format(*mean)
    tau = 'scale_prior.build("tau")' if free else repr(scale)
    plain: Any = models.hierarchical_normal.plain
    changes, unknown = {"mu": [f"mu = {mu}"], "tau": [f"tau = {tau}"]}, [r"\tau"] * free
    if noise is not None:
        plain, unknown = models.hierarchical_normal.plain_rows, [*unknown, r"\sigma"]
        of_noise, lines = _noise(noise)
        row = law("Normal", r"\theta_j", r"\sigma^2")
        model = [Step(rf"y_{{ij}} \sim {row}", "a row of group j"), *model[1:], of_noise]
        changes |= lines
        derivation.insert(0, _MEANS)
    if unknown:
        priors = "".join(rf"\, p({x})" for x in unknown) + "".join(rf" \, d{x}" for x in unknown)
        derivation.append(
            Step(
                rf"p(y) = \int p(y \mid {', '.join(unknown)}) {priors}",
                "Adaptive quadrature gives the evidence and the marginal of each scale. Every "
                "other marginal is a mixture of normals, one for each of its nodes.",
            )
        )
    return Exposition(tuple(model), tuple(derivation), *plain_source(plain, **changes))


def _noise(prior: Prior | tuple[float, float]) -> tuple[Step, dict[str, list[str]]]:
    """The prior of σ, and the lines of ``plain_rows`` that change."""
    if isinstance(prior, Prior):
        lines = ['noise_sd = noise_prior.build("noise_sd")']
        return _priors.any_prior(r"\sigma", prior), {"log_noise_variance": [], "noise_sd": lines}
    if prior == JEFFREYS:
        return Step(r"p(\log \sigma^2) = 1", "Jeffreys' prior, which is improper"), {}
    variance = 'pm.InverseGamma("noise_variance", alpha={!r}, beta={!r})'.format(*prior)
    return Step(rf"\sigma^2 \sim {law('InverseGamma', *prior)}", "the noise"), {
        "log_noise_variance": [f"noise_variance = {variance}"],
        "noise_sd": ['noise_sd = pm.Deterministic("noise_sd", pm.math.sqrt(noise_variance))'],
    }
