"""Pairs the twins of Bayesian ridge regression."""

import reprlib
from typing import TYPE_CHECKING, Any

import numpy as np
from scipy import linalg

from twinbayes import analytic, models
from twinbayes.analytic._distributions.inverse_gamma import InverseGamma
from twinbayes.analytic.gaussian_weights import Gaussian, independent
from twinbayes.analytic.rows import Intercept
from twinbayes.cases import linear, unknowns
from twinbayes.cases.case import Case
from twinbayes.models.compression import Design
from twinbayes.values import InputError, Prior, validate
from twinbayes.values.shrinkage import JEFFREYS, Ridge

if TYPE_CHECKING:
    import pymc as pm


def ridge(
    X: Any,
    y: Any = None,
    *,
    prior_sd: Any = None,
    prior_mean: Any = 0.0,
    noise_sd: float | None = None,
    noise_prior: tuple[float, float] | str | None = None,
    intercept: Any = "flat",
    prior: Gaussian | None = None,
    pointwise: bool | None = None,
) -> Case:
    """y ~ Normal(``intercept`` + X ``w``, ``noise_sd``), with a normal prior on each coefficient.

    Parameters
    ----------
    X, y
        A row for each observation; a DataFrame's names label ``w``. Or ``in_chunks(...)`` as X.
    prior_sd, prior_mean
        One number, or one for each column. ``prior_sd`` may also be the prior of one sd for all,
        such as ``scipy.stats.halfcauchy()``, which makes it a variable.
    noise_sd, noise_prior
        Give one: the known sd, or the (shape, scale) of an inverse gamma prior on the variance, or
        ``"jeffreys"``. With ``noise_prior``, the priors' sds are in units of the noise sd.
    intercept
        ``"flat"`` (not penalised, and counted as density 1), ``(mean, sd)`` or None.
    prior
        An earlier ``case.exact.posterior``, in place of all the priors above.
    pointwise
        Whether the twin observes ``y`` row by row, as predictive checks and PSIS-LOO need. By
        default it does up to 1,000 rows; beyond, it has an equal but cheaper Potential.

    Examples
    --------
    >>> case = ridge([[-1], [0], [1]], [-1, 0, 2], prior_sd=1, noise_sd=1, intercept=None)
    >>> case.exact.mean["w"].round(6), round(case.exact.log_evidence.value, 6)
    (array([1.]), -4.306122)
    """
    data = linear.table(X, y, pointwise=pointwise)
    if prior is None:
        if prior_sd is None:
            raise InputError("prior_sd is None; give the coefficients' prior sd, or else prior=.")
        mean = data.per_column("prior_mean", validate.finite("prior_mean", prior_mean))
        sd, offset = unknowns.scale("prior_sd", prior_sd, data), linear.intercept(intercept)
        noise = unknowns.noise(noise_sd, noise_prior, data, offset)
        if isinstance(sd, Prior) or noise == JEFFREYS:
            return _by_quadrature(Ridge(mean, sd), data, noise, offset)
        belief = independent(mean, sd, noise, offset)
        about = f"Gaussian priors on {linear.describe(data, noise, offset)}"

        def build() -> "pm.Model":
            return models.ridge.build(
                models.ridge.Independent(mean, sd), data.design(), noise, offset
            )
    else:
        belief = _earlier_posterior(prior, data)
        _require_nothing_else(belief, prior_sd, prior_mean, noise_sd, noise_prior, intercept)
        about = f"an earlier posterior as the prior, on a {data.n:,} × {data.columns:,} table"

        def build() -> "pm.Model":
            return _continued_twin(belief, data.design())

    belief = belief._replace(names=data.names or belief.names)
    return Case(
        name="ridge",
        build=build,
        reference=lambda: analytic.ridge.reference(belief, data.rows),
        data={**data.data, "prior": belief},
        description=f"Linear regression with {about}. The evidence is that of y given X.",
        labels={"w": belief.names} if belief.names else {},
        improper=data.improper("flat" if belief.flat else None),
    )


def _by_quadrature(
    prior: Ridge, data: linear.RegressionData, noise: unknowns.Noise, offset: Intercept
) -> Case:
    """The cases whose posterior is no prior for a later one."""
    of_sd = f" of a {prior.sd.name} sd" if isinstance(prior.sd, Prior) else ""
    given = {"prior": prior, "prior_sd": prior.sd, "noise": noise, "intercept": offset}
    return Case(
        name="ridge",
        build=lambda: models.regression.build(prior, data.design(), noise, offset),
        reference=lambda: analytic.hierarchical_ridge.reference(
            prior, analytic.linear.LinearProblem(data.rows, noise, offset, data.names)
        ),
        data={**data.data, **given},
        description=(
            f"Linear regression with Gaussian priors{of_sd} on "
            f"{linear.describe(data, noise, offset)}. The evidence is that of y given X."
        ),
        labels=data.labels,
        improper=unknowns.improper(data, noise, offset),
    )


def _earlier_posterior(prior: Any, data: linear.RegressionData) -> Gaussian:
    if not isinstance(prior, Gaussian):
        raise InputError(
            f"prior is {reprlib.repr(prior)}; give an earlier ridge's case.exact.posterior. "
            "For a normal prior use prior_sd, and for any other tb.cases.regression."
        )
    prior.require_columns(data.columns, data.names)
    return prior


def _require_nothing_else(
    prior: Gaussian, sd: Any, mean: Any, noise_sd: Any, noise_prior: Any, intercept: Any
) -> None:
    """The posterior settles them all. Repeating what it says of the model does no harm."""
    agree = {
        "prior_sd": sd is None,
        "prior_mean": np.array_equal(mean, 0),
        "noise_sd": noise_sd is None or np.array_equal(noise_sd, prior.noise),
        "noise_prior": noise_prior is None,
        "intercept": linear.intercept(intercept) in ("flat", prior.has_intercept or None),
    }
    for name in (name for name, ok in agree.items() if not ok):
        raise InputError(f"{name} is given, but prior settles it already; leave {name} out.")


def _continued_twin(prior: Gaussian, design: Design) -> "pm.Model":
    """Being triangular, the root factors the prior into w, and the intercept given w."""
    first = int(prior.has_intercept)
    root = prior.root / (1 if isinstance(prior.noise, InverseGamma) else prior.noise)
    mean, of_w = prior.mean[first:], root[first:, first:]
    inverse = linalg.solve_triangular(of_w, np.eye(prior.columns))
    w = models.correlated.Correlated(mean, of_w, inverse, np.log(np.diag(of_w)).sum())
    offset: models.linear.Intercept = "flat" if prior.flat else None
    if prior.has_intercept and not prior.flat:
        slope = root[0, 1:] / root[0, 0]
        offset = models.linear.Tilted(prior.mean[0] + slope @ mean, 1 / root[0, 0], slope)
    return models.ridge.build(w, design, prior.noise, offset)
