"""Pairs the twins of a linear regression under any prior on its coefficients."""

import inspect
import reprlib
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from twinbayes import analytic, models
from twinbayes.analytic.linear import Problem
from twinbayes.cases import linear
from twinbayes.cases._lasso import with_columns
from twinbayes.cases.case import Case
from twinbayes.cases.prior_input import checked_prior, is_density
from twinbayes.values import Array, InputError, Reference
from twinbayes.values.shrinkage import Horseshoe, SpikeAndSlab


def regression(
    X: Any,
    y: Any = None,
    *,
    prior: Any,
    noise_sd: float,
    intercept: Any = "flat",
    pointwise: bool | None = None,
) -> Case:
    """y ~ Normal(``intercept`` + X ``w``, ``noise_sd``), with ``prior`` on each coefficient.

    Parameters
    ----------
    X, y, intercept, pointwise
        As for ``ridge``.
    prior
        A frozen SciPy distribution, a ``tb.Prior``, or one of ``student_t``, ``elastic_net``,
        ``horseshoe`` and ``spike_and_slab`` from ``tb.priors``.
    noise_sd
        Known.

    Examples
    --------
    >>> from scipy import stats
    >>> case = regression([[1]], [0], prior=stats.expon(), noise_sd=1, intercept=None)
    >>> case.exact.mean["w"].round(3)
    array([0.525])
    """
    data = with_columns(linear.table(X, y, pointwise=pointwise))
    sd, offset = float(linear.scale("noise_sd", noise_sd, 0)), linear.intercept(intercept)
    prior, name, solve = _solver(prior, data)
    return Case(
        name="regression",
        build=lambda: models.regression.build(prior, data.design(), sd, offset),
        reference=lambda: solve(Problem(data.rows, sd, offset, data.names)),
        data={**data.data, "prior": prior, "noise": sd, "intercept": offset},
        description=(
            f"Linear regression with {name} priors on {linear.describe(data, sd, offset)}. "
            "The evidence is that of y given X."
        ),
        labels=data.labels,
        improper=data.improper(offset),
    )


def _solver(
    prior: Any, data: linear.RegressionData
) -> tuple[Any, str, Callable[[Problem], Reference]]:
    """The prior as checked, its name, and the route to its reference."""
    if isinstance(prior, SpikeAndSlab):
        if data.columns > (most := analytic.spike_and_slab.MOST_COLUMNS):
            raise InputError(
                f"X has {data.columns} columns, and spike and slab enumerates their subsets; "
                f"give {most} at most, or use tb.priors.horseshoe."
            )
        name = f"spike-and-slab(sd {_brief(prior.slab_sd)}, inclusion {_brief(prior.inclusion)})"
        prior = SpikeAndSlab(*(data.per_column(*field) for field in vars(prior).items()))
        return prior, name, partial(analytic.spike_and_slab.reference, prior)
    if isinstance(prior, Horseshoe):
        name, density = f"horseshoe({prior.scale:g})", analytic.regression.horseshoe(prior.scale)
        return prior, name, partial(analytic.regression.reference, density)
    if not is_density(prior):
        raise InputError(
            f"prior is {reprlib.repr(prior)}; give a frozen SciPy distribution, a tb.Prior, or "
            "student_t, elastic_net, horseshoe or spike_and_slab from tb.priors."
        )
    prior = checked_prior(prior, "w", (-np.inf, np.inf))
    try:
        inspect.signature(prior.build).bind("w", shape=data.columns)
    except TypeError:
        raise InputError(
            'prior.build cannot be called as build("w", shape=columns); give a function such as '
            "lambda name, shape=(): pm.Logistic(name, shape=shape)."
        ) from None
    return prior, prior.name, partial(analytic.regression.reference, prior)


def _brief(values: Array) -> str:
    return f"{values.min():g}" + (f" to {values.max():g}" if np.ptp(values) else "")
