"""The Bayesian lasso."""

from collections.abc import Mapping
from typing import Any

from twinbayes import models
from twinbayes.cases._mathematics import _priors
from twinbayes.cases._mathematics._linear import Setting
from twinbayes.cases._mathematics.notation import law, numbers
from twinbayes.values.exposition import Exposition, Step


def explain(data: Mapping[str, Any]) -> Exposition:
    setting = Setting.of(data)
    scale = setting.scale(numbers(data["prior_scale"], "s_j"))
    belief = Step(rf"w_j \sim {law('Laplace', 0, scale)}", "a coefficient, of scale s")
    residual = r"y - \alpha - X w" if isinstance(setting.intercept, tuple) else "y - X w"
    given = r"\alpha, " * isinstance(setting.intercept, tuple) + r"\sigma, " * (not setting.known)
    orthogonal = (
        " With orthogonal columns each coefficient is two truncated normals, joined at 0, and "
        "no more is needed. Otherwise the integral has no closed form."
    )
    derivation = [
        *setting.centring(),
        Step(
            rf"-\log \, p(w \mid {given} y) = \qquad "
            rf"\frac{{\lVert {residual} \rVert^2}}{{2 \sigma^2}}"
            rf" + \sum_j \frac{{|w_j|}}{{{setting.scale('s_j')}}} + \text{{const}}",
            "Prior times likelihood is the lasso's objective." + orthogonal * setting.known,
        ),
        _priors.by_importance(
            "w" if setting.known else r"(w, \sigma)",
            "y",
            "a proposal q that draws each coefficient in turn, from two truncated normals",
        ),
    ]
    w = 'w = pm.Laplace("w", mu=0, b=prior_scale * noise_sd, dims="column")'
    return setting.exposition([belief], derivation, models.lasso.plain, [w] * (not setting.known))
