"""The normal with an unknown mean and precision."""

from collections.abc import Mapping
from typing import Any

from twinbayes import models
from twinbayes.cases._mathematics.normal_precision import RATIO, ROW, WISHART, wishart_source
from twinbayes.cases._mathematics.notation import number, vector
from twinbayes.values.exposition import Exposition, Step

_DERIVATION = (
    Step(
        r"\kappa_n = \kappa + n, \qquad \nu_n = \nu + n, \qquad "
        r"m_n = \frac{\kappa m + n \bar{x}}{\kappa_n}",
        "Completing the square in μ leaves the prior's form, with n more rows behind it.",
    ),
    Step(
        r"V_n^{-1} = V^{-1} + \sum_i (x_i - \bar{x})(x_i - \bar{x})^\top \qquad "
        r"{} + \frac{\kappa n}{\kappa_n} (\bar{x} - m)(\bar{x} - m)^\top",
        "The scale takes in the rows' scatter, and how far their mean is from the prior's.",
    ),
    Step(
        rf"p(x) = \pi^{{-nd/2}} (\kappa / \kappa_n)^{{d/2}} \qquad {{}} \times {RATIO}",
        "The evidence is the ratio of the two normalising constants.",
    ),
)


def explain(data: Mapping[str, Any]) -> Exposition:
    (rows, columns), prior = data["data"].shape, data["prior"]
    model = (
        WISHART,
        Step(r"\mu \sim \operatorname{Normal}(m, (\kappa \Lambda)^{-1})", "worth κ rows"),
        Step(ROW, "a row"),
        Step(
            rf"\nu = {number(prior.nu)}, \quad \kappa = {number(prior.kappa)}, \qquad "
            rf"m = {vector(prior.mean)}"
        ),
        Step(rf"n = {rows}, \quad d = {columns}", "rows and columns"),
    )
    return Exposition(model, _DERIVATION, *wishart_source(models.normal_wishart.plain, prior.nu))
