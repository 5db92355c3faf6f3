"""Linear regression under any prior on the coefficients."""

from collections.abc import Mapping
from typing import Any

from twinbayes import models
from twinbayes.cases._mathematics import _priors
from twinbayes.cases._mathematics._linear import Setting
from twinbayes.cases._mathematics.notation import law, number, numbers
from twinbayes.values import Prior
from twinbayes.values.exposition import Exposition, Step
from twinbayes.values.shrinkage import Horseshoe, SpikeAndSlab


def explain(data: Mapping[str, Any]) -> Exposition:
    setting, prior = Setting.of(data), data["prior"]
    if isinstance(prior, SpikeAndSlab):
        return _spike_and_slab(prior, setting)
    if isinstance(prior, Horseshoe):
        return _horseshoe(prior, setting)
    return _independent(prior, setting)


def _independent(prior: Prior, setting: Setting) -> Exposition:
    belief = _priors.any_prior("w_j" if setting.known else r"w_j / \sigma", prior)
    w = _priors.built("w", ", shape=X.shape[1]")
    if not setting.known:
        w = [
            *_priors.built("unscaled", ", shape=X.shape[1]"),
            'w = pm.Deterministic("w", noise_sd * unscaled, dims="column")',
        ]
    return setting.exposition([belief], _integral(setting), models.ridge.plain, w)


def _horseshoe(prior: Horseshoe, setting: Setting) -> Exposition:
    beliefs = [
        Step(r"\lambda_j \sim \operatorname{HalfCauchy}(1)", "a local scale"),
        Step(
            r"w_j \sim " + law("Normal", 0, rf"\lambda_j^2 \, {setting.variance(r'\tau')}"),
            "the horseshoe",
        ),
        Step(rf"\tau = {number(prior.scale)}", "the global scale"),
    ]
    unit = setting.scale(r"\tau")
    marginal = Step(
        rf"p(w_j) = \frac{{e^u E_1(u)}}{{{unit} \sqrt{{2 \pi^3}}}}, \qquad "
        rf"u = \frac{{w_j^2}}{{2 {setting.variance(r'\tau')}}}",
        "Each local scale integrates out, to an exponential integral.",
    )
    w = [
        'local = pm.HalfCauchy("local_scale", beta=1, dims="column")',
        f'w = pm.Normal("w", mu=0, sigma={setting.code("scale * local")}, dims="column")',
    ]
    return setting.exposition(beliefs, [marginal, *_integral(setting)], models.ridge.plain, w)


def _integral(setting: Setting) -> list[Step]:
    unknowns = "w" if setting.known else r"w, \sigma"
    noise = "" if setting.known else r"p(\sigma) \,"
    given = "" if setting.known else r" \mid \sigma"
    joint = Step(
        rf"p(y, {unknowns}) = p(y \mid {unknowns}) \, {noise} \prod_j p(w_j{given})",
        "The likelihood is Gaussian in w"
        + " once the intercept is integrated out" * isinstance(setting.intercept, tuple)
        + ", but times this prior it has no integral in closed form.",
    )
    proposal = "a proposal q that draws each coefficient in turn, given those before it"
    point = unknowns if setting.known else f"({unknowns})"
    return [*setting.centring(), joint, _priors.by_importance(point, "y", proposal)]


def _spike_and_slab(prior: SpikeAndSlab, setting: Setting) -> Exposition:
    variance = setting.variance(numbers(prior.slab_sd, r"\tau_j"))
    beliefs = [
        Step(
            rf"\gamma_j \sim {law('Bernoulli', numbers(prior.inclusion, r'\pi_j'))}",
            "whether a column is in",
        ),
        Step(rf"u_j \sim {law('Normal', 0, variance)}", "the slab, of sd τ"),
        Step(r"w_j = \gamma_j u_j", "a coefficient"),
    ]
    derivation = [
        *setting.centring(),
        Step(
            r"Z_\gamma = \int p(y \mid w) \, p(w \mid \gamma) \, dw",
            "Given the subset of columns that are in, the model is a ridge regression, whose "
            "posterior and evidence Z are closed forms.",
        ),
        Step(
            r"p(y) = \sum_\gamma p(\gamma) \, Z_\gamma, \qquad "
            r"p(\gamma \mid y) = \frac{p(\gamma) \, Z_\gamma}{p(y)}",
            "Every subset is enumerated. The posterior is their mixture, under these weights.",
        ),
    ]
    w = [
        'included = pm.Bernoulli("included", p=inclusion, dims="column")',
        f'slab = pm.Normal("slab", mu=0, sigma={setting.code("slab_sd")}, dims="column")',
        'w = pm.Deterministic("w", included * slab, dims="column")',
    ]
    return setting.exposition(beliefs, derivation, models.ridge.plain, w)
