"""Pairs the twins of the Bayesian lasso."""

from typing import TYPE_CHECKING, Any

from twinbayes import analytic, models
from twinbayes.cases import linear, unknowns
from twinbayes.cases.case import Case
from twinbayes.values import InputError, Prior
from twinbayes.values.shrinkage import JEFFREYS, Lasso

if TYPE_CHECKING:
    import pymc as pm


def lasso(
    X: Any,
    y: Any = None,
    *,
    prior_scale: Any,
    noise_sd: float | None = None,
    noise_prior: tuple[float, float] | str | None = None,
    intercept: Any = "flat",
    pointwise: bool | None = None,
) -> Case:
    """y ~ Normal(``intercept`` + X ``w``, ``noise_sd``), with a Laplace prior on each coefficient.

    Parameters
    ----------
    X, y, pointwise
        As for ``ridge``.
    prior_scale
        The b of the density exp(−|w| / b) / 2b: one number, or one for each column. Or the prior of
        one b for all, such as ``scipy.stats.halfcauchy()``, which makes it a variable.
    noise_sd, noise_prior
        As for ``regression``. With ``noise_prior``, ``prior_scale`` and the intercept's sd are in
        units of the noise sd.
    intercept
        ``"flat"`` (not penalised, and counted as density 1), ``(mean, sd)`` or None.

    Examples
    --------
    >>> exact = lasso(np.eye(2), [3, 0.5], prior_scale=1, noise_sd=1, intercept=None).exact
    >>> exact.map["w"].round(6), exact.mean["w"].round(3)
    (array([2., 0.]), array([2.026, 0.241]))
    """
    data = with_columns(linear.table(X, y, pointwise=pointwise))
    scale, offset = unknowns.scale("prior_scale", prior_scale, data), linear.intercept(intercept)
    noise = unknowns.noise(noise_sd, noise_prior, data, offset)
    of_scale = f" of a {scale.name} scale" if isinstance(scale, Prior) else ""

    def build() -> "pm.Model":
        if isinstance(scale, Prior) or noise == JEFFREYS:
            return models.regression.build(Lasso(scale), data.design(), noise, offset)
        return models.lasso.build(scale, data.design(), noise, offset)

    return Case(
        name="lasso",
        build=build,
        reference=lambda: analytic.lasso.reference(
            scale, analytic.linear.LinearProblem(data.rows, noise, offset, data.names)
        ),
        data={**data.data, "prior_scale": scale, "noise": noise, "intercept": offset},
        description=(
            f"Linear regression with Laplace priors{of_scale} on "
            f"{linear.describe(data, noise, offset)}. The evidence is that of y given X."
        ),
        labels=data.labels,
        improper=unknowns.improper(data, noise, offset),
    )


def with_columns(data: linear.RegressionData) -> linear.RegressionData:
    """A prior on the coefficients needs some."""
    if not data.columns:
        raise InputError("X has no columns; for an intercept alone, use tb.cases.ridge.")
    return data
