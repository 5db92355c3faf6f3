"""The normal with an unknown mean."""

from collections.abc import Mapping
from typing import Any

from twinbayes import models
from twinbayes.cases._mathematics.notation import plain_source, vector
from twinbayes.values.exposition import Exposition, Step

_DERIVATION = (
    Step(
        r"V_n^{-1} = V^{-1} + n \Sigma^{-1}",
        "Prior times likelihood is the exponential of a quadratic in μ, so the precisions add.",
    ),
    Step(
        r"\mu \mid x \sim \operatorname{Normal}(m_n, V_n), \qquad "
        r"m_n = V_n (V^{-1} m + n \Sigma^{-1} \bar{x})",
        "The mean is the average of the prior's and the data's, weighted by precision.",
    ),
    Step(
        r"p(x) = \frac{p(x \mid \mu) \, p(\mu)}{p(\mu \mid x)}",
        "Bayes' rule, at any one value of μ, gives the evidence from three normal densities.",
    ),
)


def explain(data: Mapping[str, Any]) -> Exposition:
    rows, columns = data["data"].shape
    model = (
        Step(r"\mu \sim \operatorname{Normal}(m, V)", "the prior"),
        Step(r"x_i \sim \operatorname{Normal}(\mu, \Sigma)", "a row; Σ is known"),
        Step(rf"m = {vector(data['prior'].mean)}"),
        Step(rf"n = {rows}, \quad d = {columns}", "rows and columns"),
    )
    return Exposition(model, _DERIVATION, *plain_source(models.normal_mean.plain))
