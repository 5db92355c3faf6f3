"""Categories: under a Dirichlet prior, a mixture of them, or a logistic-normal."""

from collections.abc import Mapping
from typing import Any

from twinbayes import models
from twinbayes.cases._mathematics import _priors
from twinbayes.cases._mathematics.notation import law, numbers, plain_source, vector
from twinbayes.values.exposition import Exposition, Step
from twinbayes.values.prior import LogisticNormal, Mixture

_KERNEL = r"\prod_j \theta_j^{n_j}"
_MIXTURE = 'theta = pm.Mixture("theta", weights, pm.Dirichlet.dist(alphas), dims="category")'
_SEQUENCE = (
    'pm.Categorical("observations", p=theta, observed=np.repeat(range(len(counts)), counts))'
)


def explain(data: Mapping[str, Any]) -> Exposition:
    counts, prior = data["counts"], data["prior"]
    seen = Step(f"n = {vector(counts)}", "the counts, N in all")
    changes: dict[str, list[str]] = {}
    if data["sequence"]:
        likelihood, orders = Step(rf"p(D \mid \theta) = {_KERNEL}", "one sequence"), ""
        changes["counts"] = [_SEQUENCE]
    else:
        likelihood = Step(r"n \sim " + law("Multinomial", "N", r"\theta"), "the data D")
        orders = r"\frac{N!}{\prod_j n_j!} \,"

    plain: Any = models.categorical.plain
    if isinstance(prior, LogisticNormal):
        mean = numbers(prior.mean, "m")
        beliefs = [
            Step(r"z \sim " + law("Normal", mean, r"\Sigma"), "the prior"),
            Step(r"\theta = " + law("softmax", "z"), "the probabilities"),
        ]
        derivation, plain = _logistic_normal(orders), models.logistic_normal.plain
    elif isinstance(prior, Mixture):
        beliefs, derivation = [_priors.mixture(r"\theta", prior, _law)], _mixture(orders)
        changes["theta"] = [_MIXTURE]
    else:
        beliefs = [Step(rf"\theta \sim {_law(prior)}", "the prior, Dirichlet(α)")]
        derivation = _conjugate(vector(prior.alpha + counts), orders)
    return Exposition((*beliefs, likelihood, seen), derivation, *plain_source(plain, **changes))


def _law(prior: Any) -> str:
    return rf"\operatorname{{Dirichlet}}{vector(prior.alpha)}"


def _ratio(alpha: str) -> str:
    return rf"\frac{{{law('B', f'{alpha} + n')}}}{{{law('B', alpha)}}}"


def _conjugate(posterior: str, orders: str) -> tuple[Step, ...]:
    alpha = r"\alpha"
    return (
        Step(
            r"p(\theta \mid D) \propto \prod_j \theta_j^{\alpha_j + n_j - 1}",
            "Prior times likelihood: the counts add to the exponents.",
        ),
        Step(
            rf"\theta \mid D \sim \operatorname{{Dirichlet}}(\alpha + n), \qquad "
            rf"\alpha + n = {posterior}",
            "That is a Dirichlet density again.",
        ),
        Step(
            rf"p(D) = {orders} {_ratio(alpha)}, \qquad "
            r"\operatorname{B}(\alpha) = \frac{\prod_j \Gamma(\alpha_j)}{\Gamma(\sum_j \alpha_j)}",
            "The evidence is the ratio of the two normalising constants.",
        ),
    )


def _mixture(orders: str) -> tuple[Step, ...]:
    alpha = r"\alpha_k"
    each = Step(
        rf"p_k = {law('Dirichlet', f'{alpha} + n')}, \qquad Z_k = {orders} {_ratio(alpha)}",
        "Each component has its own conjugate posterior, and its own evidence Z; "
        "B is the multivariate beta function.",
    )
    return each, *_priors.mixture_update(r"\theta", "D")


def _logistic_normal(orders: str) -> tuple[Step, ...]:
    return (
        Step(
            r"u_j = \log(\theta_j / \theta_K) = z_j - z_K",
            "Only the log ratios to the last category matter, and their prior is normal.",
        ),
        Step(
            rf"p(D, u) = {orders} p(u) {_KERNEL}",
            "Prior times likelihood is log-concave in u, but has no integral in closed form.",
        ),
        _priors.by_importance("u", "D", "a proposal q about the mode"),
    )
