"""Pairs the twins of the prior that early stopping stands for."""

from typing import Any

import numpy as np

from twinbayes import analytic, models
from twinbayes.cases import linear
from twinbayes.cases.case import Case
from twinbayes.values import Array, InputError, validate

_LARGEST_LOG_SD = 300  # the square of a larger sd would come close to overflowing


def early_stopping(
    X: Any,
    y: Any = None,
    *,
    step_size: float,
    steps: int,
    noise_sd: float | None = None,
    noise_prior: tuple[float, float] | None = None,
    intercept: Any = "flat",
) -> Case:
    """The regression whose posterior mean of ``w`` is where gradient descent from zero stops.

    Parameters
    ----------
    X, y, noise_sd, noise_prior
        As for ``ridge``.
    step_size, steps
        A step is w ← w + step_size · Xᵀ(y − X w). ``step_size`` must be below 1/s², for the
        largest singular value s of X: a longer step overshoots, which no Gaussian prior does.
    intercept
        ``"flat"`` to descend on centred X and y, or None.

    Examples
    --------
    >>> case = early_stopping([[1]], [8], step_size=0.5, steps=3, noise_sd=1, intercept=None)
    >>> case.exact.mean["w"].round(6)
    array([7.])
    """
    data, noise = linear.table(X, y), linear.noise(noise_sd, noise_prior)
    if isinstance(offset := linear.intercept(intercept), tuple):
        raise InputError(f'intercept is {offset}; give "flat" or None.')
    if not data.columns:
        raise InputError("X has no columns, so there is nothing to descend; give at least one.")
    step_size, steps = (
        float(linear.scale("step_size", step_size, 0)),
        validate.whole("steps", steps, 1),
    )
    singular_values, directions = analytic.early_stopping.spectrum(data.rows, offset)
    sd = _prior_sd(singular_values, step_size, steps) * (1 if isinstance(noise, tuple) else noise)
    belief = analytic.gaussian_weights.independent(np.zeros_like(sd), sd, noise, offset)
    belief = belief._replace(names=data.names)
    return Case(
        name="early_stopping",
        build=lambda pointwise=None: models.early_stopping.build(
            directions, sd, data.design(pointwise), noise, offset
        ),
        reference=lambda: analytic.early_stopping.reference(belief, directions, data.rows),
        data={
            **data.data,
            "directions": directions,
            "prior_sd": sd,
            "step_size": step_size,
            "steps": steps,
            "noise": noise,
            "intercept": offset,
        },
        description=(
            f"Regression with the prior of {steps:,} gradient steps of size {step_size:.3g}, "
            f"on {linear.describe(data, noise, offset)}. The evidence is that of y given X."
        ),
        labels=data.labels,
        improper=data.improper(offset),
    )


def _prior_sd(singular_values: Array, step_size: float, steps: int) -> Array:
    """In units of the noise sd."""
    if step_size * singular_values[0] ** 2 >= 1:
        raise InputError(
            f"step_size is {step_size:g}; give one below {singular_values[0] ** -2:.6g}, which is "
            "1/s² for the largest singular value s of X. A longer step overshoots."
        )
    log_sd = analytic.early_stopping.log_prior_sd(singular_values, step_size, steps)
    if log_sd[0] > _LARGEST_LOG_SD:
        raise InputError(
            f"steps is {steps}, for which a prior sd, exp({log_sd[0]:.0f}), is too wide "
            f"for float64; give at most about {0.9 * steps * _LARGEST_LOG_SD / log_sd[0]:.0f}."
        )
    return np.exp(log_sd)
