"""Pairs the twins of logistic regression."""

import reprlib
from typing import Any

import numpy as np

from twinbayes import analytic, models
from twinbayes.cases import coefficient_priors, linear
from twinbayes.cases.case import Case
from twinbayes.cases.coefficient_priors import Checked, brief
from twinbayes.values import Array, InputError, validate
from twinbayes.values.shrinkage import GPrior, Ridge

_DEFAULT_SD = 10.0


def logistic(X: Any, y: Any, prior: Any = None, intercept: Any = (0, 10)) -> Case:
    """y ~ Bernoulli, with the log odds ``intercept`` + X ``w`` and ``prior`` on the coefficients.

    Parameters
    ----------
    X
        A row for each observation; a DataFrame's names label ``w``. With no columns, the model has
        the intercept alone.
    y
        Zeros and ones, or booleans.
    prior
        Any that ``regression`` takes; by default ``scipy.stats.norm(0, 10)``. A normal one may have
        a mean and sd for each column. A g-prior is N(0, 4g (XᵀX)⁻¹), and takes no ``inclusion``.
    intercept
        ``(mean, sd)``, ``"flat"`` (counted as density 1) or None.

    Examples
    --------
    >>> case = logistic([[-1], [1]], [0, 1], intercept=None)
    >>> round(float(case.exact.mean["w"][0]), 1)  # separated data: near the prior's upper half
    8.5
    """
    _require_two_values(y)
    data, offset = linear.table(X, y), linear.intercept(intercept)
    if not data.n or not (data.columns or offset):
        raise InputError(
            f"X is {data.n} × {data.columns}; give at least one row, and a column or an intercept."
        )
    matrix, outcome = data.data["X"], data.data["y"].astype(np.int64)
    if offset == "flat" and not np.ptp(outcome):
        raise InputError(
            f"y is {outcome[0]} in every row, so under a flat intercept the posterior is improper; "
            "give intercept=(mean, sd)."
        )
    given, name = _prior(prior, data, centred=offset is not None)
    about = {"flat": "a flat intercept (counted as density 1)", None: "no intercept"}
    of_intercept = (
        "a Normal({:g}, {:g}) intercept".format(*offset)
        if isinstance(offset, tuple)
        else about[offset]
    )
    return Case(
        name="logistic",
        build=lambda: models.logistic.build(given, matrix, outcome, offset),
        reference=lambda: analytic.logistic.reference(
            given, matrix, outcome, offset, names=data.names
        ),
        data={"X": matrix, "y": outcome, "prior": given, "intercept": offset},
        description=(
            f"Logistic regression with {name} priors on a {data.n:,} × {data.columns:,} table, "
            f"with {of_intercept}. The evidence is that of y given X."
        ),
        labels=data.labels,
        improper=data.improper(offset),
    )


def _require_two_values(y: Any) -> None:
    values = np.asarray(y)
    if values.ndim != 1 or (values.dtype.kind in "biuf" and not np.isfinite(values).all()):
        validate.finite("y", y, 1)
    if not set(distinct := list(dict.fromkeys(values.tolist()))) <= {0, 1}:
        raise InputError(
            f"y takes {len(distinct)} values, {reprlib.repr(distinct)}; logistic regression needs "
            "an outcome with two, given as 0 and 1 or as booleans, such as y == value."
        )


def _prior(
    prior: Any, data: linear.RegressionData, *, centred: bool
) -> tuple[Checked | Ridge, str]:
    if prior is None or getattr(getattr(prior, "dist", None), "name", "") == "norm":
        mean, sd = (np.zeros(()), np.asarray(_DEFAULT_SD)) if prior is None else _normal(prior)
        name = f"Normal({brief(mean)}, {brief(sd)})" if mean.size and sd.size else "no"
        return Ridge(data.per_column("prior's mean", mean), data.per_column("prior's sd", sd)), name
    checked, name = coefficient_priors.checked(prior, data, centred=centred)
    if isinstance(checked, GPrior) and np.any(checked.inclusion < 1):
        raise InputError(
            "inclusion is below 1, but logistic regression averages over subsets only under "
            "tb.priors.spike_and_slab; use that."
        )
    return (checked if data.columns else Ridge(np.zeros(0), np.ones(0))), name


def _normal(frozen: Any) -> tuple[Array, Array]:
    given = (
        {"loc": 0, "scale": 1}
        | dict(zip(("loc", "scale"), frozen.args, strict=False))
        | frozen.kwds
    )
    return validate.finite("prior's mean", given["loc"]), linear.scale("prior's sd", given["scale"])
