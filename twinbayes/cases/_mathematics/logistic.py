"""Logistic regression."""

from collections.abc import Mapping
from typing import Any

from twinbayes import models
from twinbayes.cases._mathematics import _priors
from twinbayes.cases._mathematics.notation import law, number, numbers, plain_source, squared
from twinbayes.values import Prior
from twinbayes.values.exposition import Exposition, Step
from twinbayes.values.shrinkage import GPrior, Horseshoe, Ridge, SpikeAndSlab


def explain(data: Mapping[str, Any]) -> Exposition:
    offset, (beliefs, w) = data["intercept"], _coefficients(data["prior"], data["intercept"])
    model = [
        Step(rf"y_i \sim {law('Bernoulli', r'1 / (1 + e^{-\eta_i})')}", "an outcome"),
        Step(rf"\eta_i = {r'\alpha + ' * (offset is not None)}x_i \cdot w", "its log odds"),
        *beliefs,
    ]
    intercept = "0"
    if offset == "flat":
        model.append(Step(r"p(\alpha) = 1", "the intercept, whose prior is improper"))
        intercept = 'pm.Flat("intercept")'
    elif offset:
        normal = law("Normal", offset[0], squared(number(offset[1])))
        model.append(Step(rf"\alpha \sim {normal}", "the intercept"))
        intercept = 'pm.Normal("intercept", mu={!r}, sigma={!r})'.format(*offset)
    derivation = (
        Step(
            r"p(y_i \mid \eta_i) \approx c_i \, e^{-\lambda_i (\eta_i - z_i)^2 / 2}",
            "No prior is conjugate. Expectation propagation fits a Gaussian to each row's "
            "likelihood, which turns the model into a weighted linear regression.",
        ),
        _priors.by_importance(
            r"\theta",
            "y",
            "a proposal q for all the unknowns θ, which mixes that regression's posterior with "
            "wider copies of it, and each point is weighed by the true likelihood",
        ),
    )
    source = plain_source(models.logistic.plain, intercept=[f"intercept = {intercept}"], w=w)
    return Exposition(tuple(model), derivation, *source)


def _coefficients(prior: Any, intercept: Any) -> tuple[list[Step], list[str]]:
    """The prior of w, as steps and as lines of PyMC."""
    match prior:
        case Ridge(mean, sd):
            normal = law("Normal", numbers(mean, "m_j"), squared(numbers(sd, "s_j")))
            line = 'w = pm.Normal("w", mu=prior_mean, sigma=prior_sd, dims="column")'
            return [Step(rf"w_j \sim {normal}", "a coefficient")], [line]
        case Horseshoe(scale):
            free = isinstance(scale, Prior)
            return [
                Step(rf"w_j \sim {law('Normal', 0, r'\lambda_j^2 \tau^2')}", "the horseshoe"),
                Step(r"\lambda_j \sim \operatorname{HalfCauchy}(1)", "a local scale"),
                _priors.any_prior(r"\tau", scale)
                if isinstance(scale, Prior)
                else Step(rf"\tau = {number(scale)}", "the global scale"),
            ], [
                *['scale = scale_prior.build("global_scale")'] * free,
                'local = pm.HalfCauchy("local_scale", beta=1, dims="column")',
                'w = pm.Normal("w", mu=0, sigma=scale * local, dims="column")',
            ]
        case SpikeAndSlab(sd):
            (chosen, included), variance = _priors.inclusion(prior), squared(numbers(sd, "s_j"))
            return [
                chosen,
                Step(rf"w_j \sim \gamma_j {law('Normal', 0, variance)}", "a coefficient"),
            ], [
                included,
                'slab = pm.Normal("slab", mu=0, sigma=slab_sd, dims="column")',
                'w = pm.Deterministic("w", included * slab, dims="column")',
            ]
        case GPrior(g, width, _):
            rate = rf"n \cdot {squared(number(width or 1))} / 2"
            of_g = f"g = {number(g)}" if g else rf"g \sim {law('InverseGamma', '1/2', rate)}"
            columns = "X" if intercept is None else "X - X.mean(axis=0)"
            return [
                Step(rf"w \sim {law('Normal', 0, r'4 g (X^\top X)^{-1}')}", "the g-prior"),
                Step(of_g, "its scale" + ", for the centred columns" * (intercept is not None)),
            ], [
                *['g = pm.InverseGamma("g", alpha=0.5, beta=len(y) * scale**2 / 2)'] * (not g),
                f"columns = {columns}",
                'w = pm.MvNormal("w", mu=0, tau=columns.T @ columns / (4 * g), dims="column")',
            ]
    return [_priors.any_prior("w_j", prior)], ['w = prior.build("w", shape=X.shape[1])']
