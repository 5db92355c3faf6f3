"""Steps that hold for any family: under a mixture of conjugate priors, and under any density."""

from collections.abc import Callable
from typing import Any

import numpy as np

from twinbayes.cases._mathematics.notation import law, number, numbers
from twinbayes.values import Prior
from twinbayes.values.exposition import Step, as_latex
from twinbayes.values.prior import Mixture
from twinbayes.values.shrinkage import GPrior, SpikeAndSlab

_LISTED = 4  # components; more would crowd out the rest of the model


def any_prior(symbol: str, prior: Prior) -> Step:
    """A prior that is known by its name."""
    name = r", \qquad ".join(map(as_latex, prior.name.split(", ")))
    return Step(rf"{symbol} \sim {name}", f"prior: {prior.name.partition('(')[0]}")


def built(name: str, arguments: str = "") -> list[str]:
    """The lines in which such a prior makes its own variable."""
    return [
        "# prior is this case's, as a tb.Prior.",
        f'{name} = prior.build("{name}"{arguments})',
    ]


def mixture(symbol: str, prior: Mixture, law_of: Callable[[Any], str]) -> Step:
    """The weighted sum of the components, with the middle of a long one left out."""
    pairs = zip(prior.weights, prior.components, strict=True)
    terms = [rf"{number(weight)}\,{law_of(part)}" for weight, part in pairs]
    if len(terms) > _LISTED:
        terms[2:-1] = [r"\cdots"]
    return Step(rf"{symbol} \sim " + r" \qquad {} + ".join(terms), "a mixture prior")


def mixture_update(symbol: str, data: str) -> tuple[Step, Step]:
    """From each component's evidence Zₖ and posterior pₖ to the mixture's."""
    return (
        Step(
            rf"p({data}) = \sum_k \pi_k Z_k",
            "The evidence is the components' average, under their prior weights π.",
        ),
        Step(
            rf"p({symbol} \mid {data}) = \sum_k \frac{{\pi_k Z_k}}{{p({data})}}"
            rf" \, p_k({symbol} \mid {data})",
            "The posterior is a mixture again, with each weight multiplied by its evidence.",
        ),
    )


def by_quadrature(symbol: str, data: str, likelihood: str, upper: str) -> tuple[Step, Step]:
    """For one parameter between 0 and ``upper``."""
    return (
        Step(
            rf"p({data}) = \int_0^{{{upper}}} {likelihood} \, p({symbol}) \, d{symbol}",
            "The evidence is an integral in one dimension, which adaptive quadrature finds.",
        ),
        Step(
            rf"p({symbol} \mid {data}) = \frac{{p({data} \mid {symbol}) \, p({symbol})}}"
            rf"{{p({data})}}",
            "Bayes' rule gives the density, and the same quadrature its moments and quantiles.",
        ),
    )


def by_importance(symbol: str | list[str], data: str, proposal: str) -> Step:
    """Over one unknown or several. ``proposal`` says what q is."""
    point = ", ".join(f"{x}^{{(i)}}" for x in ([symbol] if isinstance(symbol, str) else symbol))
    return Step(
        rf"p({data}) \approx \frac{{1}}{{N}} \sum_{{i=1}}^N "
        rf"\frac{{p({data}, {point})}}{{q({point})}}",
        f"Quasi-Monte Carlo integrates it, with no Markov chain: N Sobol points follow {proposal}. "
        "The terms of this sum, as weights, give the marginals, and independent scrambles of the "
        "points give the errors.",
    )


def inclusion(prior: SpikeAndSlab | GPrior) -> tuple[Step, str]:
    """Which columns are in, as a step and as the line that makes ``included``."""
    formula = rf"\gamma_j \sim {law('Bernoulli', numbers(prior.inclusion, r'\pi_j'))}"
    if prior.terms is None or np.unique(prior.terms).size == prior.terms.size:
        line = 'included = pm.Bernoulli("included", p=inclusion, dims="column")'
        return Step(formula, "column j is in"), line
    line = 'included = pm.Bernoulli("included", p=inclusion_of_term)[term_of_column]'
    return Step(formula, "column j is in; the columns of one term share their γ"), line
