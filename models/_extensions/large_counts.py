"""PyMC's count distributions and their priors, with log densities that hold at counts of 1e12.

PyMC subtracts log-gamma terms of size n log n, which costs 0.01 nats there. Each density here is
written with Poisson probabilities instead, each as its value at mean = count minus a deviance:
the saddle-point form of Loader (2000). Ordinary counts get PyMC's own distributions.
"""

from typing import Any

import numpy as np
import pymc as pm
import pytensor.tensor as pt

from twinbayes._runtime.pymc_internals import _default_transform
from twinbayes.models._extensions.stick_breaking import StickBreaking

LARGE = 1e5  # below it PyMC's rounding error stays under 1e-9
_STIRLING_FROM = 1000  # from here the series' first omitted term, 1 / 360n³, is under 3e-12


def precise(distribution: Any, total: float) -> Any:
    """The PyMC distribution to use when its counts or concentrations add up to ``total``."""
    return _FOR_LARGE_COUNTS[distribution] if total >= LARGE else distribution


def _log_peak(count: Any) -> Any:
    """log Poisson(count | mean count), for any real count ≥ 0."""
    small, large = pt.clip(count, 1e-300, _STIRLING_FROM), pt.maximum(count, _STIRLING_FROM)
    direct = small * pt.log(small) - small - pt.gammaln(small + 1)
    stirling = -pt.log(2 * np.pi * large) / 2 - 1 / (12 * large)
    return pt.switch(count < _STIRLING_FROM, direct, stirling)


def _log_poisson(count: Any, scale: Any, share: Any) -> Any:
    """log Poisson(count | mean scale · share). The log of a share that underflows stays finite."""
    count = pt.cast(count, "float64")
    nonzero = pt.switch(count > 0, count, 1)
    ratio = scale * share / nonzero
    # Two equal forms: `near` does not cancel at a ratio near 1, and `far` is finite near 0.
    excess = pt.maximum(ratio - 1, -0.5)  # also stops PyTensor from regrouping the next line
    near = pt.log1p(excess) - excess
    far = pt.log(share) + pt.log(scale / nonzero) + 1 - ratio
    below_peak = count * pt.switch(ratio > 0.5, near, far)
    return pt.switch(count > 0, _log_peak(count) + below_peak, -scale * share)


def _log_gamma(x: Any, shape: Any, rate: Any) -> Any:
    return _log_poisson(shape, rate, x) + pt.log(shape) - pt.log(x)


def _inside(condition: Any, log_density: Any) -> Any:
    return pt.switch(condition, log_density, -np.inf)


def _beta(x: Any, a: Any, b: Any) -> Any:
    parts = _log_gamma(x, a, a + b) + _log_gamma(1 - x, b, a + b)
    return _inside((x >= 0) & (x <= 1), parts - _log_peak(a + b) - pt.log(a + b))


def _dirichlet(x: Any, alpha: Any) -> Any:
    total = alpha.sum(-1)
    parts = _log_gamma(x, alpha, total[..., None]).sum(-1)
    return _inside(pt.all(x >= 0, axis=-1), parts - _log_peak(total) - pt.log(total))


def _gamma(x: Any, shape: Any, scale: Any) -> Any:
    return _inside(x >= 0, _log_gamma(x, shape, 1 / scale))


def _binomial(k: Any, n: Any, p: Any) -> Any:
    parts = _log_poisson(k, n, p) + _log_poisson(n - k, n, 1 - p)
    return _inside((k >= 0) & (k <= n), parts - _log_peak(n))


def _multinomial(k: Any, n: Any, p: Any) -> Any:
    parts = _log_poisson(k, n[..., None], p).sum(-1)
    return _inside(pt.all(k >= 0, axis=-1) & pt.eq(k.sum(-1), n), parts - _log_peak(n))


def _poisson(k: Any, mean: Any) -> Any:
    return _inside((k >= 0) & (mean >= 0), _log_poisson(k, 1.0, mean))


def _with_log_density(distribution: Any, logp: Any) -> Any:
    """The same distribution and draws, with another way to its log density."""
    name = f"Precise{distribution.__name__}"
    op = type(f"{name}RV", (type(distribution.rv_op),), {"__module__": __name__})()
    return type(distribution)(name, (distribution,), {"rv_op": op, "logp": logp})


_FOR_LARGE_COUNTS = {
    distribution: _with_log_density(distribution, logp)
    for distribution, logp in [
        (pm.Beta, _beta),
        (pm.Dirichlet, _dirichlet),
        (pm.Gamma, _gamma),
        (pm.Binomial, _binomial),
        (pm.Multinomial, _multinomial),
        (pm.Poisson, _poisson),
    ]
}
Dirichlet = _FOR_LARGE_COUNTS[pm.Dirichlet]
_default_transform.register(Dirichlet.rv_type, lambda op, variable: StickBreaking())
