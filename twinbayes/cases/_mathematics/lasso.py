"""The Bayesian lasso."""

from collections.abc import Mapping
from typing import Any

from twinbayes import models
from twinbayes.cases._mathematics import _priors
from twinbayes.cases._mathematics._linear import Setting
from twinbayes.cases._mathematics.notation import law, numbers
from twinbayes.values import Prior
from twinbayes.values.exposition import Exposition, Step

_ORTHOGONAL = (
    " With orthogonal columns each coefficient is two truncated normals, joined at 0, and no more "
    "is needed. Otherwise the integral has no closed form."
)


def explain(data: Mapping[str, Any]) -> Exposition:
    setting, scale = Setting.of(data), data["prior_scale"]
    free = isinstance(scale, Prior)
    unknowns = ["s"] * free + [r"\sigma"] * (not setting.known)
    symbol = "s" if free else "s_j"
    laplace = law("Laplace", 0, setting.scale(symbol if free else numbers(scale, symbol)))
    beliefs = [_priors.any_prior("s", scale)] if free else []
    beliefs.append(Step(rf"w_j \sim {laplace}", "of scale s"))

    offset = isinstance(setting.intercept, tuple)
    given = ", ".join([*[r"\alpha"] * offset, *unknowns, "y"])
    residual = r"y - \alpha - X w" if offset else "y - X w"
    objective = Step(
        rf"-\log \, p(w \mid {given}) = \qquad \frac{{\lVert {residual} \rVert^2}}{{2 \sigma^2}}"
        rf" + \sum_j \frac{{|w_j|}}{{{setting.scale(symbol)}}} + \text{{const}}",
        "Prior times likelihood is the lasso's objective." + _ORTHOGONAL * (not unknowns),
    )
    proposal = "a proposal q that draws each coefficient in turn, given those before it"
    integral = _priors.by_importance(["w", *unknowns], "y", proposal)

    w = f'w = pm.Laplace("w", mu=0, b={setting.code("prior_scale")}, dims="column")'
    lines = _priors.built("prior_scale") * free + [w] * bool(unknowns)
    derivation = [*setting.centring(), objective, integral]
    return setting.exposition(beliefs, derivation, models.lasso.plain, lines)
