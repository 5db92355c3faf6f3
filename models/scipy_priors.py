"""A part of the twins that take any prior: frozen SciPy distributions as PyMC variables.

Their parameters go into ``pm.Data``.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
import pymc as pm
from pymc.distributions.transforms import Interval

from twinbayes.values import InputError

type Recipe = Callable[..., tuple[Any, dict[str, Any]]]

# Each recipe takes SciPy's parameters under SciPy's names, and gives PyMC's class and arguments.
_WITH_LOCATION: dict[str, Recipe] = {
    "cauchy": lambda loc, scale: (pm.Cauchy, {"alpha": loc, "beta": scale}),
    "gumbel_r": lambda loc, scale: (pm.Gumbel, {"mu": loc, "beta": scale}),
    "laplace": lambda loc, scale: (pm.Laplace, {"mu": loc, "b": scale}),
    "logistic": lambda loc, scale: (pm.Logistic, {"mu": loc, "s": scale}),
    "norm": lambda loc, scale: (pm.Normal, {"mu": loc, "sigma": scale}),
    "skewnorm": lambda a, loc, scale: (pm.SkewNormal, {"alpha": a, "mu": loc, "sigma": scale}),
    "t": lambda df, loc, scale: (pm.StudentT, {"nu": df, "mu": loc, "sigma": scale}),
    "triang": lambda c, loc, scale: (
        pm.Triangular,
        {"lower": loc, "c": loc + c * scale, "upper": loc + scale},
    ),
    "truncnorm": lambda loc, scale, a=None, b=None: (
        pm.TruncatedNormal,
        {
            "mu": loc,
            "sigma": scale,
            "lower": None if a is None else loc + a * scale,
            "upper": None if b is None else loc + b * scale,
        },
    ),
    "uniform": lambda loc, scale: (pm.Uniform, {"lower": loc, "upper": loc + scale}),
}
_WITH_SCALE: dict[str, Recipe] = {
    "chi2": lambda df, scale: (pm.Gamma, {"alpha": df / 2, "beta": 0.5 / scale}),
    "expon": lambda scale: (pm.Exponential, {"lam": 1 / scale}),
    "gamma": lambda a, scale: (pm.Gamma, {"alpha": a, "beta": 1 / scale}),
    "halfcauchy": lambda scale: (pm.HalfCauchy, {"beta": scale}),
    "halfnorm": lambda scale: (pm.HalfNormal, {"sigma": scale}),
    "invgamma": lambda a, scale: (pm.InverseGamma, {"alpha": a, "beta": scale}),
    "invgauss": lambda mu, scale: (pm.Wald, {"mu": mu * scale, "lam": scale}),
    "lognorm": lambda s, scale: (pm.LogNormal, {"mu": pm.math.log(scale), "sigma": s}),
    "pareto": lambda b, scale: (pm.Pareto, {"alpha": b, "m": scale}),
    "rayleigh": lambda scale: (pm.Weibull, {"alpha": 2.0, "beta": 2**0.5 * scale}),
    "weibull_min": lambda c, scale: (pm.Weibull, {"alpha": c, "beta": scale}),
}
_STANDARD: dict[str, Recipe] = {"beta": lambda a, b: (pm.Beta, {"alpha": a, "beta": b})}
_RECIPES = _WITH_LOCATION | _WITH_SCALE | _STANDARD


def build(
    family: str,
    parameters: dict[str, float],
    support: tuple[float, float],
    name: str,
    shape: int | tuple[int, ...] = (),
) -> Any:
    """Add ``scipy.stats.<family>(**parameters)`` to the open model, as the variable ``name``."""
    if family not in _RECIPES:
        raise InputError(
            f"prior is scipy.stats.{family}, which has no translation to PyMC here. Give a "
            f"tb.Prior(log_density, build), or one of: {', '.join(sorted(_RECIPES))}."
        )
    data = {
        key: pm.Data(f"{name}_prior_{key}", float(value))
        for key, value in parameters.items()
        if np.isfinite(value) or family != "truncnorm"  # PyMC takes None for an open end
    }
    loc = None if family in _WITH_LOCATION else data.pop("loc")
    scale = data.pop("scale") if family in _STANDARD else None
    distribution, arguments = _RECIPES[family](**data)
    if (loc is None or parameters["loc"] == 0) and (scale is None or parameters["scale"] == 1):
        return distribution(name, **arguments, shape=shape)

    def moved(loc: Any, scale: Any, *rest: Any) -> Any:
        *values, size = rest
        unmoved = distribution.dist(**dict(zip(arguments, values, strict=True)), size=size)
        return loc + scale * unmoved

    lower, upper = (end if np.isfinite(end) else None for end in support)
    return pm.CustomDist(
        name,
        loc,
        1.0 if scale is None else scale,
        *arguments.values(),
        dist=moved,
        shape=shape,
        default_transform=Interval(lower, upper),
    )
