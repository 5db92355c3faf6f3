"""Conversions between a regression's penalty λ, in three conventions, and its prior.

The penalised fit is the MAP estimate under the prior. σ is the noise sd and n the number of rows.

| Convention         | Minimises               | Prior on each coefficient |
|--------------------|-------------------------|---------------------------|
| ``log_likelihood`` | −log likelihood + λ‖w‖² | Normal, sd 1/√(2λ)        |
| ``mean_square``    | RSS/n + λ‖w‖²           | Normal, sd σ/√(nλ)        |
| ``sklearn``        | RSS + λ‖w‖²             | Normal, sd σ/√λ           |
| ``log_likelihood`` | −log likelihood + λ‖w‖₁ | Laplace, scale 1/λ        |
| ``mean_square``    | RSS/n + λ‖w‖₁           | Laplace, scale 2σ²/(nλ)   |
| ``sklearn``        | RSS/(2n) + λ‖w‖₁        | Laplace, scale σ²/(nλ)    |
"""

from typing import Any, Literal

import numpy as np

from twinbayes.values import Array, InputError, validate

__all__ = ["lasso_penalty", "lasso_prior_scale", "ridge_penalty", "ridge_prior_sd"]

type Convention = Literal["log_likelihood", "mean_square", "sklearn"]


def ridge_prior_sd(
    penalty: Any, convention: Convention, *, noise_sd: float | None = None, n: int | None = None
) -> Array:
    """The sd of the normal prior that an L2 penalty stands for.

    >>> float(ridge_prior_sd(4.0, "sklearn", noise_sd=54))
    27.0
    """
    weight = _weight(convention, noise_sd, n, lasso=False)
    return np.sqrt(weight / (2 * validate.positive("penalty", penalty)))


def ridge_penalty(
    prior_sd: Any, convention: Convention, *, noise_sd: float | None = None, n: int | None = None
) -> Array:
    """The L2 penalty that a normal prior stands for.

    >>> float(ridge_penalty(27.0, "sklearn", noise_sd=54))
    4.0
    """
    weight = _weight(convention, noise_sd, n, lasso=False)
    return weight / (2 * validate.positive("prior_sd", prior_sd) ** 2)


def lasso_prior_scale(
    penalty: Any, convention: Convention, *, noise_sd: float | None = None, n: int | None = None
) -> Array:
    """The scale of the Laplace prior that an L1 penalty stands for.

    >>> float(lasso_prior_scale(0.5, "sklearn", noise_sd=10, n=100))
    2.0
    """
    return _weight(convention, noise_sd, n, lasso=True) / validate.positive("penalty", penalty)


def lasso_penalty(
    prior_scale: Any, convention: Convention, *, noise_sd: float | None = None, n: int | None = None
) -> Array:
    """The L1 penalty that a Laplace prior stands for.

    >>> float(lasso_penalty(2.0, "sklearn", noise_sd=10, n=100))
    0.5
    """
    weight = _weight(convention, noise_sd, n, lasso=True)
    return weight / validate.positive("prior_scale", prior_scale)


def _weight(convention: str, noise_sd: float | None, n: int | None, *, lasso: bool) -> float:
    """The convention's loss, as a multiple of the negative log likelihood RSS/(2σ²)."""
    if convention not in ("log_likelihood", "mean_square", "sklearn"):
        raise InputError(
            f'convention is {convention!r}; give "log_likelihood", "mean_square" or "sklearn".'
        )
    if convention == "log_likelihood":
        return 1.0
    of_rss = 2 * float(validate.positive("noise_sd", noise_sd, 0)) ** 2
    if convention == "mean_square":
        return of_rss / validate.whole("n", n, 1)
    return of_rss / (2 * validate.whole("n", n, 1)) if lasso else of_rss
