"""The Gaussian prior that early stopping stands for."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from twinbayes import models
from twinbayes.cases._mathematics._linear import Setting
from twinbayes.cases._mathematics.notation import number
from twinbayes.values.exposition import Exposition, Step

_SHARE = Step(
    r"\frac{\tau_j^2 s_j^2}{1 + \tau_j^2 s_j^2} = 1 - (1 - \eta s_j^2)^t",
    "Along each direction the posterior mean covers this share of least squares (left), as t "
    "steps of gradient descent do (right). The prior is chosen to make the two equal.",
)


def explain(data: Mapping[str, Any]) -> Exposition:
    setting = Setting.of(data)
    table = "the centred X" if setting.flat else "X"
    prior = [
        Step(
            r"v_j^\top w \sim \operatorname{Normal}(0, \sigma^2 \tau_j^2)",
            f"along a singular vector v of {table}",
        ),
        Step(r"\tau_j^2 = \frac{(1 - \eta s_j^2)^{-t} - 1}{s_j^2}", "s is its singular value"),
        Step(rf"\eta = {number(data['step_size'])}, \quad t = {data['steps']}", "step size, steps"),
    ]
    derivation = [_SHARE, *setting.gaussian(r"m = 0, \qquad P = \sum_j v_j v_j^\top / \tau_j^2")]
    shown = setting.exposition(prior, derivation, models.early_stopping.plain)
    if setting.flat:
        return shown
    lines = shown.source.replace("centred.T @ centred", "X.T @ X").splitlines()
    return replace(shown, source="\n".join(line for line in lines if "centred" not in line))
