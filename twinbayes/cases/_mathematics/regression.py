"""Linear regression under any prior on the coefficients."""

from collections.abc import Mapping
from typing import Any

from twinbayes import models
from twinbayes.cases._mathematics import _priors
from twinbayes.cases._mathematics._linear import Setting, averaged_over
from twinbayes.cases._mathematics.notation import law, number, numbers, squared
from twinbayes.values import Prior
from twinbayes.values.exposition import Exposition, Step
from twinbayes.values.shrinkage import GPrior, Horseshoe, SpikeAndSlab

_SELECTED = 'w = pm.Deterministic("w", included * slab, dims="column")'
_SUBSETS = Step(
    r"p(y) = \sum_\gamma p(\gamma) \, Z_\gamma, \qquad "
    r"p(\gamma \mid y) = \frac{p(\gamma) \, Z_\gamma}{p(y)}",
    "Every subset is enumerated. The posterior is their mixture, under these weights.",
)


def explain(data: Mapping[str, Any]) -> Exposition:
    setting, prior = Setting.of(data), data["prior"]
    if isinstance(prior, SpikeAndSlab):
        return _spike_and_slab(prior, setting)
    if isinstance(prior, Horseshoe):
        return _horseshoe(prior, setting)
    if isinstance(prior, GPrior):
        return _zellner(prior, setting)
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
    scale: Any = prior.scale
    free, variance = isinstance(scale, Prior), setting.variance(r"\tau")
    beliefs = [
        _priors.any_prior(r"\tau", scale) if free else Step(rf"\tau = {number(scale)}", "global"),
        Step(r"\lambda_j \sim \operatorname{HalfCauchy}(1)", "a local scale"),
        Step(r"w_j \sim " + law("Normal", 0, rf"\lambda_j^2 \, {variance}"), "the horseshoe"),
    ]
    unit = setting.scale(r"\tau")
    marginal = Step(
        rf"p(w_j \mid {unit}) = \frac{{e^u E_1(u)}}{{{unit} \sqrt{{2 \pi^3}}}}, \qquad "
        rf"u = \frac{{w_j^2}}{{2 {variance}}}",
        "Each local scale integrates out, to an exponential integral.",
    )
    w = [
        *_priors.built("global_scale") * free,
        'local = pm.HalfCauchy("local_scale", beta=1, dims="column")',
        f'w = pm.Normal("w", mu=0, sigma={setting.code("global_scale * local")}, dims="column")',
    ]
    derivation = [marginal, *_integral(setting, *[r"\tau"] * free)]
    return setting.exposition(beliefs, derivation, models.ridge.plain, w)


def _integral(setting: Setting, *scales: str) -> list[Step]:
    """Over the coefficients, any unknown ``scales`` of their prior, and any unknown noise."""
    noise = [r"\sigma"] * (not setting.known)
    others = [*scales, *noise]
    priors = "".join(rf"p({symbol}) \, " for symbol in others)
    given = rf" \mid {', '.join(others)}" * bool(others)
    joint = Step(
        rf"p({', '.join(['y', 'w', *others])}) = p(y \mid {', '.join(['w', *noise])}) \qquad "
        rf"{priors} \prod_j p(w_j{given})",
        "The likelihood is Gaussian in w"
        + " once the intercept is integrated out" * isinstance(setting.intercept, tuple)
        + ", but times this prior it has no integral in closed form.",
    )
    proposal = "a proposal q that draws each coefficient in turn, given those before it"
    return [*setting.centring(), joint, _priors.by_importance(["w", *others], "y", proposal)]


def _zellner(prior: GPrior, setting: Setting) -> Exposition:
    """Zellner's g-prior, with g known or under the prior of Zellner and Siow."""
    mixed, optional = prior.g is None, bool((prior.inclusion < 1).any())
    X, w = (r"X_\gamma", r"w_\gamma") if optional else ("X", "w")
    centred = ", X centred" * setting.flat
    normal = law("Normal", 0, rf"g \, \sigma^2 ({X}^\top {X})^{{-1}}")
    beliefs = [
        Step(rf"{w} \sim {normal}", ("the rest are 0" if optional else "Zellner's") + centred)
    ]
    table = "X - X.mean(axis=0)" if setting.flat else "X"
    lines = [f"Z = {table}", "precision = Z.T @ Z / (g * noise_sd**2)"]
    if optional:
        chosen, included = _priors.inclusion(prior)
        beliefs.insert(0, chosen)
        lines += [
            included,
            "idle = (1 - included) * np.eye(X.shape[1])  # any proper prior serves for these",
            "precision = precision * included * included[:, None] + idle",
            'slab = pm.MvNormal("slab", mu=0, tau=precision, dims="column")',
            _SELECTED,
        ]
    else:
        lines.append('w = pm.MvNormal("w", mu=0, tau=precision, dims="column")')
    if mixed:
        law_of_g = law("InverseGamma", "1/2", rf"{squared(number(prior.scale))} \, n / 2")
        beliefs.insert(0, Step(rf"g \sim {law_of_g}", "Zellner and Siow's"))
        lines.insert(0, 'g = pm.InverseGamma("g", alpha=0.5, beta=len(y) * scale**2 / 2)')
    else:
        beliefs.insert(0, Step(f"g = {number(prior.g)}"))
    shrinkage = Step(
        r"m_n = \frac{g}{1 + g} \, w_\text{LS}, \qquad \frac{|P|}{|P_n|} = (1 + g)^{-k}",
        "With this P and k columns, the mean is least squares, shrunk by one factor.",
    )
    derivation = [*setting.gaussian(r"m = 0, \qquad P = X^\top X / g", "g" * mixed), shrinkage]
    derivation += [averaged_over("g")] * mixed
    if optional:
        each = "That is for one subset of the columns; call its evidence Z. "
        each += "Any subset of dependent columns is ruled out, and p(γ) renormalised. "
        derivation.append(Step(_SUBSETS.formula, each + _SUBSETS.words))
    return setting.exposition(beliefs, derivation, models.ridge.plain, lines)


def _spike_and_slab(prior: SpikeAndSlab, setting: Setting) -> Exposition:
    variance = setting.variance(numbers(prior.slab_sd, r"\tau_j"))
    chosen, included = _priors.inclusion(prior)
    beliefs = [
        chosen,
        Step(rf"u_j \sim {law('Normal', 0, variance)}", "the slab, of sd τ"),
        Step(r"w_j = \gamma_j u_j", "a coefficient"),
    ]
    derivation = [
        *setting.centring(),
        Step(
            r"Z_\gamma = p(y \mid \gamma)",
            "Given the subset of columns that are in, the model is a ridge regression, whose "
            "posterior and evidence Z are closed forms.",
        ),
        _SUBSETS,
    ]
    w = [
        included,
        f'slab = pm.Normal("slab", mu=0, sigma={setting.code("slab_sd")}, dims="column")',
        _SELECTED,
    ]
    return setting.exposition(beliefs, derivation, models.ridge.plain, w)
