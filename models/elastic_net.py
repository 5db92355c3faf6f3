"""The elastic net prior (Li and Lin 2010), whose density is ∝ exp(−|w| / b − w² / 2s²).

It is a truncated normal, mirrored about 0. ``build`` adds the prior alone, for regression.py.
"""

from typing import Any

import numpy as np
import pymc as pm
import pytensor.tensor as pt

from twinbayes._runtime.pymc_internals import normalize_rng_param, normalize_size_param


def plain(
    X: np.ndarray, y: np.ndarray, laplace_scale: float, normal_sd: float, noise_sd: float
) -> pm.Model:
    """y ~ Normal(intercept + X w, noise_sd), with the elastic net as the prior of each wⱼ."""
    coords = {"row": range(X.shape[0]), "column": range(X.shape[1])}
    with pm.Model(coords=coords) as model:
        intercept = pm.Flat("intercept")
        shift = normal_sd**2 / laplace_scale
        negative = pm.TruncatedNormal.dist(mu=shift, sigma=normal_sd, upper=0)
        positive = pm.TruncatedNormal.dist(mu=-shift, sigma=normal_sd, lower=0)
        halves = [negative, positive]  # they cover the line, so w needs no transform
        w = pm.Mixture("w", [0.5, 0.5], halves, default_transform=None, dims="column")
        pm.Normal("y", mu=intercept + X @ w, sigma=noise_sd, observed=y, dims="row")
    return model


def build(name: str, b: float, s: float, shape: int | tuple[int, ...] = ()) -> Any:
    """Add such a variable to the open model."""
    laplace_scale, normal_sd = pm.Data(f"{name}_prior_scale", b), pm.Data(f"{name}_prior_sd", s)
    return ElasticNet(name, laplace_scale, normal_sd, shape=shape)


class ElasticNetRV(pm.SymbolicRandomVariable):  # type: ignore[misc]
    """The generator: a random sign, and a magnitude by the inverse CDF."""

    name = "elastic_net"
    extended_signature = "[rng],[size],(),()->[rng],()"
    _print_name = ("ElasticNet", "\\operatorname{ElasticNet}")

    @classmethod
    def rv_op(cls, b: Any, s: Any, *, size: Any = None, rng: Any = None) -> Any:
        inputs = [normalize_rng_param(rng), normalize_size_param(size), b, s]
        next_rng, u = pt.random.uniform(-1, 1, size=inputs[1], rng=inputs[0], return_next_rng=True)
        log_tail = pt.log(pt.abs(u)) + pm.logcdf(pm.Normal.dist(), -s / b)
        return cls(inputs, [next_rng, -pt.sign(u) * s * (pt.ndtri_exp(log_tail) + s / b)])(*inputs)


class ElasticNet(pm.Continuous):  # type: ignore[misc]
    """The elastic net prior. A ``CustomDist`` would compile anew for each model."""

    rv_type = ElasticNetRV
    rv_op = ElasticNetRV.rv_op

    @classmethod
    def dist(cls, b: Any, s: Any, /, **kwargs: Any) -> Any:
        return super().dist([pt.as_tensor(x, dtype="float64") for x in (b, s)], **kwargs)

    @staticmethod
    def support_point(rv: Any, size: Any, b: Any, s: Any) -> Any:
        return pt.zeros_like(rv)

    @staticmethod
    def logp(value: Any, b: Any, s: Any) -> Any:
        half_mass = s * np.sqrt(np.pi / 2) * pt.erfcx(s / b / np.sqrt(2))
        return -pt.abs(value) / b - (value / s) ** 2 / 2 - pt.log(2 * half_mass)
