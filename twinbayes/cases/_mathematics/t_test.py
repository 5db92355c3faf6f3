"""The Bayesian t-test."""

from collections.abc import Mapping
from typing import Any

from twinbayes import models
from twinbayes.cases._mathematics import _priors
from twinbayes.cases._mathematics.notation import law, number, plain_source
from twinbayes.values.exposition import Exposition, Step

_HALVES = {
    "greater": (r", \; \delta > 0", "lower=0"),
    "less": (r", \; \delta < 0", "upper=0"),
}


def explain(data: Mapping[str, Any]) -> Exposition:
    two, scale, mu = data["y"] is not None, data.get("scale"), data["mu"]
    prior = data.get("prior")
    effect = " + ".join([number(mu)] * bool(mu) + [r"\sigma \delta"])
    mean = rf"\alpha + ({effect}) \, c_i" if two else effect
    code = "; c is 1 in the first sample and 0 in the second, less its mean" * two
    half, bound = _HALVES.get(data["alternative"], ("", ""))
    belief = _priors.any_prior(r"\delta", prior).formula if prior else r"\delta = 0"
    if scale:
        belief = rf"\delta \sim {law('Cauchy', 0, scale)}"
    model = [
        Step(rf"y_i \sim {law('Normal', mean, r'\sigma^2')}", f"an observation{code}"),
        Step(belief + half * bool(scale or prior), "the effect size"),
        Step(rf"p({r'\alpha, ' * two}\log \sigma^2) = 1", "Jeffreys' prior, which is improper"),
    ]
    derivation = [
        Step(
            rf"p(y \mid \delta = 0) = \Gamma(m/2) \, (\pi S)^{{-m/2}}{r' / \sqrt{n}' * two}",
            f"The null's evidence is a gamma integral. Here m = n{' − 1' * two}, and S is the sum "
            "of squares about the null's fit.",
        )
    ]
    if scale or prior:
        derivation += [
            Step(
                r"\frac{p(y \mid \delta)}{p(y \mid 0)} = (1 + b^2)^{m/2} \, "
                r"\operatorname{E} \, e^{-(\sqrt{N} \delta - b r)^2 / 2}",
                "The data enter only through b = t/√df and the effective sample size N. The mean "
                "is over r ~ χ(m), which stands for 1/σ.",
            ),
            Step(
                r"B = \int \frac{p(y \mid \delta)}{p(y \mid 0)} \, p(\delta) \, d\delta",
                "Quadrature gives the Bayes factor and the marginal of δ. Integrating in the other "
                "order gives the marginal of σ, and the same Bayes factor a second time.",
            ),
        ]
    changes = {}
    if prior and bound:
        changes["effect_size"] = [
            "# prior is this case's, as a PyMC .dist().",
            f'effect_size = pm.Truncated("effect_size", prior, {bound})',
        ]
    elif prior:
        changes["effect_size"] = _priors.built("effect_size")
    elif not scale:
        changes["effect_size"] = ["effect_size = 0"]
    elif bound:
        changes["effect_size"] = [
            f'effect_size = pm.Truncated("effect_size", pm.Cauchy.dist(0, scale), {bound})'
        ]
    if mu:
        shifted = (
            f"mu + {mu!r} * (in_x - in_x.mean())" if two else f"{mu!r} + noise_sd * effect_size"
        )
        observed = "values" if two else "x"
        changes["y"] = [
            f'pm.Normal("y", {shifted}, noise_sd, observed={observed}, dims="observation")'
        ]
    plain = models.t_test.plain_two_samples if two else models.t_test.plain
    return Exposition(tuple(model), tuple(derivation), *plain_source(plain, **changes))
