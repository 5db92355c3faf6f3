"""A part of the regressions' twins: a known noise sd, or one whose square is inverse gamma."""

from typing import Any, NamedTuple

import pymc as pm
import pytensor.tensor as pt

from twinbayes._runtime.pymc_internals import (
    PositiveContinuous,
    normalize_rng_param,
    normalize_size_param,
)


class Noise(NamedTuple):
    """The noise sd; the unit of the priors (that sd if it is free, else 1); the sd if known."""

    sd: Any
    unit: Any
    known: float | None


def add_noise(noise: float | tuple[float, float]) -> Noise:
    """Add a known sd, or ``noise_sd`` with this (shape, scale), to the open model."""
    if not isinstance(noise, tuple):
        return Noise(pm.Data("known_noise_sd", float(noise)), 1.0, noise)
    shape, scale = pm.Data("noise_shape", float(noise[0])), pm.Data("noise_scale", float(noise[1]))
    sd = RootInverseGamma("noise_sd", shape, scale)
    return Noise(sd, sd, None)


class RootInverseGammaRV(pm.SymbolicRandomVariable):  # type: ignore[misc]
    """The generator: a gamma precision, to the power −1/2."""

    name = "root_inverse_gamma"
    extended_signature = "[rng],[size],(),()->[rng],()"
    _print_name = ("RootInverseGamma", "\\operatorname{RootInverseGamma}")

    @classmethod
    def rv_op(cls, shape: Any, scale: Any, *, size: Any = None, rng: Any = None) -> Any:
        inputs = [normalize_rng_param(rng), normalize_size_param(size), shape, scale]
        next_rng, precision = pt.random.gamma(
            shape, scale=1 / scale, size=inputs[1], rng=inputs[0], return_next_rng=True
        )
        return cls(inputs, [next_rng, precision**-0.5])(*inputs)


class RootInverseGamma(PositiveContinuous):  # type: ignore[misc]
    """The square root of an inverse gamma. A ``CustomDist`` would compile anew for each model."""

    rv_type = RootInverseGammaRV
    rv_op = RootInverseGammaRV.rv_op

    @classmethod
    def dist(cls, shape: Any, scale: Any, /, **kwargs: Any) -> Any:
        return super().dist([pt.as_tensor(shape), pt.as_tensor(scale)], **kwargs)

    @staticmethod
    def support_point(rv: Any, size: Any, shape: Any, scale: Any) -> Any:
        return pt.full_like(rv, pt.sqrt(scale / shape))

    @staticmethod
    def logp(value: Any, shape: Any, scale: Any) -> Any:
        density = pm.logp(pm.InverseGamma.dist(shape, scale), value**2) + pt.log(2 * value)
        return pt.switch(value > 0, density, -float("inf"))
