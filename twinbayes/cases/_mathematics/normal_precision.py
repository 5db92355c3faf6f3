"""The normal with an unknown precision."""

from collections.abc import Callable, Mapping
from typing import Any

from twinbayes import models
from twinbayes.cases._mathematics.notation import number, plain_source, vector
from twinbayes.values.exposition import Exposition, Step

WISHART = Step(r"\Lambda \sim \operatorname{Wishart}(\nu, V)", "the prior, with mean νV")
ROW = r"x_i \sim \operatorname{Normal}(\mu, \Lambda^{-1})"
RATIO = r"\frac{\Gamma_d(\nu_n/2) \, |V_n|^{\nu_n/2}}{\Gamma_d(\nu/2) \, |V|^{\nu/2}}"

_DERIVATION = (
    Step(
        r"S = \sum_i (x_i - \mu)(x_i - \mu)^\top",
        "The likelihood depends on the rows only through their scatter about the mean.",
    ),
    Step(
        r"\Lambda \mid x \sim \operatorname{Wishart}(\nu_n, V_n), \qquad \nu_n = \nu + n, \qquad "
        r"V_n^{-1} = V^{-1} + S",
        "Times the prior it is a Wishart density again.",
    ),
    Step(
        rf"p(x) = \pi^{{-nd/2}} \, {RATIO}",
        "The evidence is the ratio of the two normalising constants.",
    ),
)


def explain(data: Mapping[str, Any]) -> Exposition:
    (rows, columns), nu = data["data"].shape, data["prior"].nu
    model = (
        WISHART,
        Step(ROW, "a row; μ is known"),
        Step(rf"\nu = {number(nu)}, \quad \mu = {vector(data['mean'])}"),
        Step(rf"n = {rows}, \quad d = {columns}", "rows and columns"),
    )
    return Exposition(model, _DERIVATION, *wishart_source(models.normal_precision.plain, nu))


def wishart_source(plain: Callable[..., Any], nu: float) -> tuple[str, str]:
    """As ``plain_source``, with a warning where PyMC's own Wishart cannot take ``nu``."""
    source, remark = plain_source(plain)
    fraction = " That form also takes a fractional ν, as here; `pm.Wishart` does not."
    return source, remark + fraction * bool(nu % 1)
