"""Ridge regression: under independent normal priors, or under an earlier posterior."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from twinbayes import models
from twinbayes.analytic.gaussian_weights import Gaussian
from twinbayes.cases._mathematics import _priors
from twinbayes.cases._mathematics._linear import Setting, averaged_over, row_count
from twinbayes.cases._mathematics.notation import law, numbers
from twinbayes.values import Array, Prior
from twinbayes.values.exposition import Exposition, Step


def explain(data: Mapping[str, Any]) -> Exposition:
    prior = data["prior"]
    if not isinstance(prior, Gaussian):
        return _independent(prior.mean, prior.sd, Setting.of(data))
    noise = tuple(prior.noise) if isinstance(prior.noise, tuple) else prior.noise
    setting = Setting(noise, None, row_count(data))
    if np.triu(prior.root, 1).any():
        return _continued(prior, setting)
    with np.errstate(divide="ignore"):
        sds = (1 if isinstance(noise, tuple) else noise) / np.abs(np.diag(prior.root))
    if prior.has_intercept:
        setting = replace(setting, intercept="flat" if prior.flat else (prior.mean[0], sds[0]))
    first = int(prior.has_intercept)
    return _independent(prior.mean[first:], sds[first:], setting)


def _independent(mean: Array, sd: Array | Prior, setting: Setting) -> Exposition:
    unit, centre = r"\sigma^2" if setting.known else "1", "prior_mean" if mean.any() else "0"
    precision = rf"P = \operatorname{{diag}}({unit} / \tau_j^2)"
    w = [f'w = pm.Normal("w", mu={centre}, sigma={setting.code("prior_sd")}, dims="column")']
    if isinstance(sd, Prior):
        beliefs, spread = [_priors.any_prior(r"\tau", sd)], r"\tau"
        precision += r", \qquad \tau_j = \tau \text{ for each coefficient}"
        derivation = [*setting.gaussian(precision, given=spread), averaged_over(spread)]
        w = _priors.built("prior_sd") + w
    else:
        beliefs, spread, derivation = [], numbers(sd, r"\tau_j"), setting.gaussian(precision)
        w = [] if setting.known and centre == "0" else w
    normal = law("Normal", numbers(mean, "m_j"), setting.variance(spread))
    beliefs.append(Step(rf"w_j \sim {normal}", "mean m, sd τ"))
    return setting.exposition(beliefs, derivation, models.ridge.plain, w)


def _continued(prior: Gaussian, setting: Setting) -> Exposition:
    """The intercept is correlated with the coefficients by now, so it counts as one of them."""
    joined = "; the intercept is its first element" * prior.has_intercept
    belief = Step(
        r"w \sim \operatorname{Normal}(m, \sigma^2 P^{-1})", f"an earlier posterior{joined}"
    )
    w = 'w = pm.MvNormal("w", mu=m, tau=P / noise_sd**2, dims="column")'
    shown = setting.exposition([belief], setting.gaussian("")[1:], models.ridge.plain, [w])
    ones = " Here X begins with a column of ones." * prior.has_intercept
    return replace(shown, remark=shown.remark + ones)
