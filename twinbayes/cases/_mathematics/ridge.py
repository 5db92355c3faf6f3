"""Ridge regression: under independent normal priors, or under an earlier posterior."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from twinbayes import models
from twinbayes.analytic.gaussian_weights import Gaussian
from twinbayes.cases._mathematics._linear import Setting, row_count
from twinbayes.cases._mathematics.notation import law, numbers
from twinbayes.values.exposition import Exposition, Step


def explain(data: Mapping[str, Any]) -> Exposition:
    prior = data["prior"]
    noise = tuple(prior.noise) if isinstance(prior.noise, tuple) else prior.noise
    setting = Setting(noise, None, row_count(data))
    if np.triu(prior.root, 1).any():
        return _continued(prior, setting)
    with np.errstate(divide="ignore"):
        sds = (noise if setting.known else 1) / np.abs(np.diag(prior.root))
    if prior.has_intercept:
        setting = replace(setting, intercept="flat" if prior.flat else (prior.mean[0], sds[0]))
    first = int(prior.has_intercept)
    mean, sd = numbers(prior.mean[first:], "m_j"), numbers(sds[first:], r"\tau_j")
    belief = Step(rf"w_j \sim {law('Normal', mean, setting.variance(sd))}", "mean m, sd τ")
    unit = r"\sigma^2" if setting.known else "1"
    derivation = setting.gaussian(rf"P = \operatorname{{diag}}({unit} / \tau_j^2)")
    centre = "prior_mean" if prior.mean[first:].any() else "0"
    w = f'w = pm.Normal("w", mu={centre}, sigma={setting.code("prior_sd")}, dims="column")'
    as_plain = setting.known and centre == "0"
    return setting.exposition([belief], derivation, models.ridge.plain, [] if as_plain else [w])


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
