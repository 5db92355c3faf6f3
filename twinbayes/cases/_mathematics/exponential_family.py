"""A user's exponential family. Its PyMC model is the user's too, so there is no source to show."""

from collections.abc import Mapping
from typing import Any

from twinbayes.cases._mathematics.notation import number
from twinbayes.values.exposition import Exposition, Step, as_latex

_DERIVATION = (
    Step(
        r"\chi_n = \chi + \sum_i T(x_i), \qquad \nu_n = \nu + n",
        "Prior times likelihood has the prior's form, with the data added to its two numbers.",
    ),
    Step(
        r"Z(\chi, \nu) = \int e^{\eta \chi - \nu A(\eta)} \, d\eta",
        "Adaptive quadrature finds the normalising constant of each.",
    ),
    Step(
        r"p(x) = \frac{Z(\chi_n, \nu_n)}{Z(\chi, \nu)} \prod_i h(x_i)",
        "The evidence is their ratio, times the base measure.",
    ),
)


def explain(data: Mapping[str, Any]) -> Exposition:
    chi, nu = map(number, data["prior"])
    model = (
        Step(r"p(\eta) \propto e^{\eta \chi - \nu A(\eta)}", "the conjugate prior"),
        Step(r"p(x_i \mid \eta) = h(x_i) \, e^{\eta T(x_i) - A(\eta)}", "an observation"),
        Step(rf"\chi = {chi}, \quad \nu = {nu}, \quad n = {data['data'].size}"),
        Step(rf"\eta = {as_latex(data['family'].variable)}", "its name in PyMC"),
    )
    return Exposition(model, _DERIVATION)
