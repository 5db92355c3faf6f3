"""Turn what a user gives as ``prior=`` into a Prior that is known to be one."""

import reprlib
from collections.abc import Callable
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import scipy  # loads scipy.stats on first use, which a conjugate prior never makes

from twinbayes import analytic, models
from twinbayes._numerics.axis import Axis
from twinbayes.values import InputError, Prior, Reference, validate
from twinbayes.values.prior import Mixture

_MASS_TOLERANCE = 1e-6
_KNOT_QUANTILES = (1e-6, 0.01, 0.5, 0.99, 1 - 1e-6)


class Twins(NamedTuple):
    """A family's two halves under one kind of prior, waiting to be called."""

    prior: Any
    name: str
    build: Callable[[], Any]
    reference: Callable[[], Reference]


def mixture_name(prior: Mixture, name_of: Callable[[Any], str]) -> str:
    """Such as ``0.5 · Beta(1, 1) + 0.5 · Beta(20, 20)``."""
    terms = zip(prior.weights, prior.components, strict=True)
    return " + ".join(f"{weight:.3g} · {name_of(part)}" for weight, part in terms)


def is_density(prior: Any) -> bool:
    """Whether ``prior`` is meant as a distribution, and not as a conjugate prior's numbers."""
    return isinstance(prior, Prior) or hasattr(prior, "cdf") or callable(prior)


def checked_prior(prior: Any, variable: str, bounds: tuple[float, float]) -> Prior:
    """A Prior with a support inside ``bounds``, the range of ``variable``, and a mass of 1."""
    if not isinstance(prior, Prior):
        prior = _from_scipy(prior)
    lower, upper = _support(prior, bounds)
    slack = 1e-12 * (upper - lower) if np.isfinite(upper - lower) else 0  # loc + a * scale rounds
    if lower < bounds[0] - slack or upper > bounds[1] + slack:
        raise InputError(
            f"prior {prior.name} has mass from {lower:g} to {upper:g}, but {variable} lies between "
            f"{bounds[0]:g} and {bounds[1]:g}; truncate it, as tb.priors.truncated_normal does."
        )
    knots = tuple(validate.finite("prior.knots", prior.knots, 1))
    axis = Axis(max(lower, bounds[0]), min(upper, bounds[1]))
    prior = replace(prior, support=(axis.lower, axis.upper), knots=knots)
    _require_functions(prior, axis)
    _require_unit_mass(prior, axis)
    return prior


def _from_scipy(frozen: Any) -> Prior:
    if not isinstance(getattr(frozen, "dist", None), scipy.stats.rv_continuous):
        raise InputError(
            f"prior is {reprlib.repr(frozen)}; give a frozen continuous SciPy distribution, such "
            "as scipy.stats.lognorm(0.5, scale=2), or a tb.Prior(log_density, build)."
        )
    family = frozen.dist.name
    names = [*(frozen.dist.shapes or "").replace(",", " ").split(), "loc", "scale"]
    given = dict(zip(names, frozen.args, strict=False)) | frozen.kwds
    if any(np.ndim(value) for value in given.values()):
        raise InputError(f"prior {family} has an array among its parameters; give single numbers.")
    name = f"{family}({', '.join(f'{key}={value:g}' for key, value in given.items())})"
    with np.errstate(all="ignore"):
        lower, upper = map(float, frozen.support())
    if not lower < upper:
        raise InputError(f"prior is {name}; give parameters that scipy.stats.{family} accepts.")
    parameters = {"loc": 0.0, "scale": 1.0} | given

    def build(name: str, shape: int | tuple[int, ...] = ()) -> Any:
        return models.scipy_priors.build(family, parameters, (lower, upper), name, shape)

    knots = tuple(x for x in frozen.ppf(_KNOT_QUANTILES) if np.isfinite(x))
    return Prior(frozen.logpdf, build, support=(lower, upper), knots=knots, name=name)


def _support(prior: Prior, bounds: tuple[float, float]) -> tuple[float, float]:
    try:
        lower, upper = map(float, bounds if prior.support is None else prior.support)
    except (TypeError, ValueError):
        lower = upper = np.nan
    if not lower < upper:
        raise InputError(f"prior.support is {prior.support!r}; give (lower, upper), in that order.")
    return lower, upper


def _require_functions(prior: Prior, axis: Axis) -> None:
    if not callable(prior.build):
        raise InputError(
            f"prior.build is {reprlib.repr(prior.build)}; give a function such as "
            "lambda name, **shape: pm.Beta(name, 2, 2, **shape)."
        )
    points = axis.place(np.linspace(-1, 1, 5)).x
    mend = "prior.log_density must take a NumPy array and give one number for each element"
    try:
        with np.errstate(all="ignore"):
            shape = np.asarray(prior.log_density(points), dtype=float).shape
    except (TypeError, ValueError) as error:
        raise InputError(f"{mend}, but it raised: {error}") from error
    if shape != points.shape:
        raise InputError(f"{mend}, but for 5 points it gave shape {shape}.")


def _require_unit_mass(prior: Prior, axis: Axis) -> None:
    mass = analytic.univariate.update(prior).log_evidence()
    if abs(mass.value) <= _MASS_TOLERANCE + min(3 * mass.se, 0.01):
        return
    lower, upper = axis
    with np.errstate(over="ignore"):
        total = f"{np.exp(mass.value):.7g}" if mass.reliable else "no definite number"
    raise InputError(
        f"prior {prior.name} integrates to {total} between {lower:g} and {upper:g}; it must "
        "integrate to 1. Check its normalising constant, and that it has no mass outside that "
        "range. If it has a very narrow spike, say where in `knots`."
    )
