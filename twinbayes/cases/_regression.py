"""Pairs the twins of a linear regression under any prior on its coefficients."""

from typing import Any

import numpy as np

from twinbayes import analytic, models
from twinbayes.analytic.linear import LinearProblem
from twinbayes.cases import coefficient_priors, linear, unknowns
from twinbayes.cases._lasso import with_columns
from twinbayes.cases.case import Case
from twinbayes.values import InputError, Reference
from twinbayes.values.shrinkage import GPrior, Ridge, SpikeAndSlab


def regression(
    X: Any,
    y: Any = None,
    *,
    prior: Any,
    noise_sd: float | None = None,
    noise_prior: tuple[float, float] | str | None = None,
    intercept: Any = "flat",
    pointwise: bool | None = None,
) -> Case:
    """y ~ Normal(``intercept`` + X ``w``, ``noise_sd``), with ``prior`` on the coefficients.

    Parameters
    ----------
    X, y, intercept, pointwise
        As for ``ridge``. If the noise is unknown, an X with no columns gives the intercept alone.
    prior
        A frozen SciPy distribution or a ``tb.Prior``, for each coefficient. Or from ``tb.priors``:
        ``student_t``, ``elastic_net``, ``horseshoe``, ``spike_and_slab``, ``g_prior`` or
        ``zellner_siow``.
    noise_sd, noise_prior
        Give one: the known sd; or the variance's prior, as the (shape, scale) of an inverse gamma
        or as ``"jeffreys"``, the improper density 1/variance. The g-priors default to the last.
        With ``noise_prior``, ``prior`` and the intercept's sd are in units of the noise sd.

    Examples
    --------
    >>> from scipy import stats
    >>> case = regression([[1]], [0], prior=stats.expon(), noise_sd=1, intercept=None)
    >>> case.exact.mean["w"].round(3)
    array([0.525])
    """
    data, offset = linear.table(X, y, pointwise=pointwise), linear.intercept(intercept)
    zellner = isinstance(prior, GPrior)
    if zellner and isinstance(offset, tuple):
        raise InputError(f'intercept is {offset}; under a g-prior give "flat" or None.')
    if zellner and noise_sd is None and noise_prior is None:
        noise_prior = "jeffreys"
    if noise_prior is None and not (zellner and offset):
        with_columns(data)
    prior, name = coefficient_priors.checked(prior, data, centred=offset == "flat")
    bounded = zellner and prior.g is not None
    noise = unknowns.noise(noise_sd, noise_prior, data, offset, may_fit_exactly=bounded)
    given = prior if data.columns or zellner else Ridge(np.zeros(0), np.ones(0))
    return Case(
        name="regression",
        build=lambda: models.regression.build(given, data.design(), noise, offset),
        reference=lambda: _reference(given, LinearProblem(data.rows, noise, offset, data.names)),
        data={**data.data, "prior": prior, "noise": noise, "intercept": offset},
        description=(
            f"Linear regression with {name} priors on {linear.describe(data, noise, offset)}. "
            "The evidence is that of y given X."
        ),
        labels=data.labels,
        improper=unknowns.improper(data, noise, offset),
    )


def _reference(prior: coefficient_priors.Checked | Ridge, problem: LinearProblem) -> Reference:
    match prior:
        case SpikeAndSlab():
            return analytic.spike_and_slab.reference(prior, problem)
        case GPrior():
            return analytic.g_prior.reference(prior, problem)
        case Ridge():
            return analytic.hierarchical_ridge.reference(prior, problem)
    return analytic.regression.reference(prior, problem)
